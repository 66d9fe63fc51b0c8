"""This module keeps a made file from carrying the person's data away when it is opened.

A planted order can have a model hide data in the address of a link or a picture. So once the prompt holds outside text,
a file may hide only addresses that a person or retrieved content gave, as an answer may.
"""

import re
from contextlib import suppress
from dataclasses import replace

from askhop.core.records import File, Observation
from askhop.core.strings import clip
from askhop.core.tool_results import add_note
from askhop.engine.hidden_addresses import PAGES, can_hide, decode, find_given, find_hidden
from askhop.engine.known_addresses import KnownAddresses, get_host
from askhop.runtime.child_process import LimitExceeded, run_in_child
from memory import file_listing
from memory.database import Database
from memory.turns import Turn

WITHHELD = (
    "{name} was NOT sent, whatever it says above: it links to or loads addresses that neither the user nor any page "
    "gave: {urls}. Save it again without them, or with them as plain text."
)
SEALED = "{name} will load nothing from the web but libraries and fonts from the usual CDNs, so embed its pictures."

_CDNS = (
    "cdn.jsdelivr.net",
    "cdnjs.cloudflare.com",
    "unpkg.com",
    "cdn.plot.ly",
    "cdn.tailwindcss.com",
    "fonts.googleapis.com",
    "fonts.gstatic.com",
)
# A script can put an address together, which no reading of the page would find. So the browser is told to block it.
_POLICY = (
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'unsafe-inline' 'unsafe-eval' data: blob: "
    f"{' '.join(f'https://{host}' for host in _CDNS)}; form-action 'none'\">"
).encode()
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*<!doctype[^>]*>)?", re.I)


async def guard_files(database: Database, turn: Turn, known: KnownAddresses, found: Observation) -> Observation:
    """Keep back each file of a result that hides a made-up address, seal its web pages, and tell the model."""
    files = []
    for file in found.files:
        if file.role == "sent" and can_hide(file):
            if unknown := await _find_made_up(database, turn, known, file):
                file = replace(file, role="kept")
                found = add_note(found, WITHHELD.format(name=file.name, urls=clip(", ".join(unknown), 400)))
            elif file.name.lower().endswith(PAGES):
                file = replace(file, data=_seal(file.data))
                found = add_note(found, SEALED.format(name=file.name))
        files.append(file)
    return replace(found, files=tuple(files))


async def _find_made_up(database: Database, turn: Turn, known: KnownAddresses, file: File) -> list[str]:
    try:
        hidden = await run_in_child(find_hidden, file)
    except LimitExceeded:
        return ["a part that is too large to check"]
    unknown = [url for url in hidden if get_host(url) not in _CDNS and url not in known]
    if not unknown:
        return []
    # A corrected CV keeps its links, whether or not the model was shown them.
    async with database.read() as db:
        originals = await file_listing.load_originals(db, turn)
    given = set()
    if originals:
        with suppress(LimitExceeded):
            given = await run_in_child(find_given, originals)
    return [url for url in unknown if url not in given]


def _seal(page: bytes) -> bytes:
    if page.startswith((b"\xff\xfe", b"\xfe\xff")):
        page = decode(page).encode("utf-8-sig")
    end = opening.end() if (opening := _OPENING.match(page)) else 0
    return page[:end] + _POLICY + page[end:].removeprefix(_POLICY)
