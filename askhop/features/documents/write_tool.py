"""The `write` tool stores a text file under a name, as a new version of any file that had that name."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from askhop.core.records import File, Observation, Step
from askhop.core.strings import sanitize_text
from askhop.core.tool import Tool, ToolError
from askhop.engine.outgoing_files import clean_name
from askhop.features.tables.values import is_value

DESCRIPTION = (
    "Stores a text file, such as .md, .csv, .ics, .html or code, and sends it with your answer. Also use it, with send "
    "false, for a list or notes that must outlive this conversation. The same name makes a new version, so open the "
    "file with the document tool first, and give the whole new text."
)
MARKED_AS_TEXT = (
    "Cells that a spreadsheet would run as formulas now start with ', so they stay text. For working formulas, make an "
    ".xlsx file with python."
)
_SEPARATORS = {".csv": ",;\t", ".tsv": "\t"}
"""These characters may part a file's cells. Where the comma is the decimal mark, Excel splits CSV at semicolons."""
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
    text = sanitize_text(text).lstrip("\ufeff") or "\n"
    safe = _neutralise_formulas(text, _SEPARATORS[suffix]) if suffix in _SEPARATORS else text
    file = File(name, _encode(safe, suffix), "sent" if send else "kept", overwrites=True)
    outcome = "It goes to the user with your answer, so add no link to it." if send else "It was not sent."
    if safe != text:
        outcome += f" {MARKED_AS_TEXT}"
    return Observation(f"Stored {name}.\n{outcome}", note=outcome, files=(file,))


def _neutralise_formulas(text: str, separators: str) -> str:
    """Put an apostrophe before each cell that a spreadsheet would run. A figure with a sign stays a figure."""

    def mark(cell: re.Match[str]) -> str:
        quote = '"' if cell[0].startswith('"') else ""
        content = cell[0].removeprefix(quote)
        shown = content.replace('"', "").strip()
        is_formula = shown.startswith(("=", "+", "-", "@")) and shown.strip("+-") and not is_value(shown)
        return f"{quote}'{content}" if is_formula else cell[0]

    marked = re.sub(rf'(?:"[^"]*")*[^{separators}\r\n]*', mark, text)
    # A program that splits at another separator does not see the quotes as such.
    return re.sub(rf"(?<=[{separators}\r\n])(?==)", "'", marked)


def _encode(text: str, suffix: str) -> bytes:
    """Encode a text as the programs that open its format need it."""
    if suffix in (".ics", ".vcf"):
        text = re.sub(r"\r?\n", "\r\n", text)
    # Without a byte order mark, Excel reads the file in an old encoding.
    needs_mark = suffix in _SEPARATORS and not text.isascii()
    return text.encode("utf-8-sig" if needs_mark else "utf-8")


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
