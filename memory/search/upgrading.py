"""Files the entries of release 0.1.0 under today's terms, in transactions so short that no chat notices.

An entry is marked until its terms are replaced, so the work resumes after a crash. It keeps its id and its vector.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import bindparam, delete, select, update

from askhop.core.terms import CJK
from memory import documents, turns
from memory.batches import read_rows, write_batch
from memory.database import Connection, Database
from memory.forgetting.erasure_jobs import TRASH
from memory.search import index
from memory.search.index import IndexEntry, owner_ids
from memory.search.index_schema import IS_OUTDATED, entries, memory_owners, postings
from memory.search.old_terms import old_terms

ENTRIES = 50
"""Analysed together."""
POSTINGS = 3000
"""A transaction ends with the entry that takes it past so many."""

Change = tuple[set[str], Counter[str]]
"""An entry's terms to delete, and those to store."""

# Stop words, and the terms that `old_terms` leaves out.
_UNCHANGED = re.compile(rf"@?[_{CJK}]")
_DELETE = delete(postings).filter_by(
    owner_id=bindparam("memory_owner"), term=bindparam("old"), entry_id=bindparam("entry")
)


async def upgrade_index(database: Database) -> None:
    """Every scope, but for those that wait to be erased."""
    waiting = select(memory_owners.c.name).where(memory_owners.c.id.in_(select(entries.c.owner_id).where(IS_OUTDATED)))
    while rows := await read_rows(database, waiting.where(~memory_owners.c.name.startswith(TRASH))):
        for row in rows:
            await upgrade_owner(database, row.name)


async def upgrade_owner(database: Database, memory_owner: str) -> None:
    while True:
        async with database.read() as db:
            loaded = await _load_outdated(db, memory_owner)
        if not loaded:
            return
        for changes in await asyncio.to_thread(_plan_changes, loaded):
            async with write_batch(database, memory_owner) as db:
                await _apply(db, memory_owner, changes)


async def _load_outdated(db: Connection, memory_owner: str) -> dict[int, IndexEntry | None]:
    """By entry id, the newest first. None stands for an entry whose text is gone."""
    outdated = select(entries).where(entries.c.owner_id.in_(owner_ids(memory_owner)), IS_OUTDATED)
    rows = (await db.execute(outdated.order_by(entries.c.id.desc()).limit(ENTRIES))).all()
    said = await turns.by_id(db, [row.ref for row in rows if row.kind == "turn"])
    excerpts = await documents.excerpts(db, [row.ref for row in rows if row.kind == "passage"])
    found = [*map(index.entry_of, said), *(documents.entry_of(memory_owner, excerpt) for excerpt in excerpts)]
    by_ref = {(entry.kind, entry.ref): entry for entry in found}
    return {row.id: by_ref.get((row.kind, row.ref)) for row in rows}


def _plan_changes(loaded: dict[int, IndexEntry | None]) -> Sequence[dict[int, Change]]:
    """The changes for each transaction. Most English and Chinese entries need none."""
    batches: list[dict[int, Change]] = []
    size = POSTINGS
    for entry_id, entry in loaded.items():
        if size >= POSTINGS:
            batches.append({})
            size = 0
        old = {*old_terms(entry.text), *map(index.as_speaker, old_terms(entry.speaker))} if entry else set()
        bag = index.analyze(entry)[1] if entry else Counter()
        changed = old != {term for term in bag if not _UNCHANGED.match(term)}
        batches[-1][entry_id] = (old | bag.keys(), bag) if changed else (set(), Counter())
        size += len(batches[-1][entry_id][0])
    return batches


async def _apply(db: Connection, memory_owner: str, changes: dict[int, Change]) -> None:
    # An entry may have been erased, moved, or upgraded by another process since it was read.
    claim = update(entries).where(
        entries.c.id.in_(changes), entries.c.owner_id.in_(owner_ids(memory_owner)), IS_OUTDATED
    )
    claimed = (await db.execute(claim.values(outdated=False).returning(entries.c.id, entries.c.owner_id))).all()
    if stale := [
        {"memory_owner": row.owner_id, "old": old, "entry": row.id} for row in claimed for old in changes[row.id][0]
    ]:
        await db.execute(_DELETE, stale)
        await index.insert_postings(db, {row.id: changes[row.id][1] for row in claimed})
