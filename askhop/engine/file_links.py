"""This module keeps a made file from carrying the person's data away when it is opened.

A planted order can have a model hide data in the address of a link or a picture. So once the prompt holds outside text,
a file may hide only addresses that a person or retrieved content gave, as an answer may.
"""

from contextlib import suppress
from dataclasses import replace

from askhop.core.records import Observation
from askhop.core.strings import clip
from askhop.core.tool_results import add_note
from askhop.engine.hidden_addresses import can_hide, find_given
from askhop.engine.known_addresses import KnownAddresses, get_host
from askhop.engine.page_policy import CDNS, scan_and_seal
from askhop.runtime.child_process import LimitExceeded, run_in_child
from memory import file_listing
from memory.database import Database
from memory.turns import Turn

WITHHELD = (
    "{name} was NOT sent, whatever it says above: it links to or loads addresses that neither the user nor any page "
    "gave: {urls}. Save it again without them, or with them as plain text."
)
SEALED = "{name} will load nothing from the web but libraries and fonts from the usual CDNs, so embed its pictures."


async def guard_files(database: Database, turn: Turn, known: KnownAddresses, found: Observation) -> Observation:
    """Keep back each file of a result that hides a made-up address, seal its web pages, and tell the model."""
    files = []
    for file in found.files:
        if file.role == "sent" and can_hide(file):
            try:
                hidden, sealed = await run_in_child(scan_and_seal, file)
                unknown = await _find_made_up(database, turn, known, hidden)
            except LimitExceeded:
                unknown, sealed = ["a part that is too large to check"], file.data
            if unknown:
                file = replace(file, role="kept")
                found = add_note(found, WITHHELD.format(name=file.name, urls=clip(", ".join(unknown), 400)))
            elif sealed != file.data:
                file = replace(file, data=sealed)
                found = add_note(found, SEALED.format(name=file.name))
        files.append(file)
    return replace(found, files=tuple(files))


async def _find_made_up(database: Database, turn: Turn, known: KnownAddresses, hidden: list[str]) -> list[str]:
    unknown = [url for url in hidden if get_host(url) not in CDNS and url not in known]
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
