"""The `write` tool stores a text file under a name, as a new version of any file that had that name."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from askhop.core.records import File, Observation, Step
from askhop.core.strings import sanitize_text
from askhop.core.tool import Tool, ToolError
from askhop.engine.outgoing_files import clean_name

DESCRIPTION = (
    "Stores a text file, such as .md, .csv, .ics, .html or code, and sends it with your answer. Also use it, with send "
    "false, for a list or notes that must outlive this conversation. The same name makes a new version, so open the "
    "file with the document tool first, and give the whole new text."
)
_NOT_TEXT = frozenset(".doc .docx .gif .jpeg .jpg .odp .ods .odt .pdf .png .ppt .pptx .webp .xls .xlsx .zip".split())  # noqa: SIM905


async def _write(
    name: Annotated[str, "with its extension"], text: str, send: Annotated[bool, "whether the user gets it now"] = True
) -> Observation:
    name = clean_name(PurePosixPath(name).name)
    name += "" if "." in name else ".txt"
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in _NOT_TEXT:
        raise ToolError(f"A {suffix} file is not text. Make it with python if that can, or else write .md or .csv.")
    # Telegram takes no empty file, and a list can become empty.
    file = File(name, _encode(sanitize_text(text) or "\n", suffix), "sent" if send else "kept", overwrites=True)
    outcome = "It goes to the user with your answer, so add no link to it." if send else "It was not sent."
    return Observation(f"Stored {name}.\n{outcome}", note=outcome, files=(file,))


def _encode(text: str, suffix: str) -> bytes:
    """Encode a text as the programs that open its format need it."""
    if suffix in (".ics", ".vcf"):
        text = re.sub(r"\r?\n", "\r\n", text)
    # Without a byte order mark, Excel reads the file in an old encoding.
    needs_mark = suffix in (".csv", ".tsv") and not text.isascii()
    return text.removeprefix("\ufeff").encode("utf-8-sig" if needs_mark else "utf-8")


WRITE = Tool(
    "write",
    DESCRIPTION,
    _write,
    approval="never",
    local=True,
    idempotent=True,
    outside_text=False,
    output="status",
    step=lambda call: Step("write", call["name"]),
    offer="last",
)
