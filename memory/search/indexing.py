"""This module does the index's long jobs: it files new documents and stale entries, and sweeps up after removals.

Each job works in transactions so short that no chat notices, and after a crash it goes on where it was.
"""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, insert, select, tuple_, union, update

from memory import documents, schema, turns
from memory.database import Connection, Database, read_rows, write_batch
from memory.documents import Document, Excerpt
from memory.forgetting.erasure_jobs import TRASH
from memory.search import index
from memory.search.index import IndexEntry, owner_ids
from memory.search.index_schema import IS_STALE, entries, memory_owners, postings, removals, vectors

PASSAGES = 100
"""This many passages are analysed together. More would take less writing, but more memory."""
POSTINGS = 3000
"""One transaction stores about this many postings of a document."""
STALE_ENTRIES = 25
"""One transaction files this many stale entries anew."""
SCANNED, DELETED = 50_000, 4000
"""One transaction of a sweep reads through, and deletes, at most this many postings."""

Position = tuple[str, int]
"""A position among an owner's postings is a term and an entry's id."""
Bags = dict[int, dict[str, int]]
"""Bags say how often each passage holds each term, by the passage's id."""


async def finish_indexing(database: Database, lock: asyncio.Lock, memory_owner: str | None = None) -> None:
    """Index what is left of an owner's documents, or of all. `lock` keeps one batch in memory at a time."""
    while document := await _find_unindexed(database, memory_owner):
        async with lock:
            await _index_next_passages(database, document.id)


async def _find_unindexed(database: Database, memory_owner: str | None) -> Document | None:
    table = schema.documents
    owned = table.c.memory_owner == memory_owner if memory_owner else ~table.c.memory_owner.startswith(TRASH)
    rows = await read_rows(database, select(table).where(table.c.index_from >= 0, owned).limit(1))
    return Document(**rows[0]._asdict()) if rows else None


async def _index_next_passages(database: Database, document_id: int) -> None:
    async with database.read() as db:
        document = await documents.get(db, document_id)
        if not document or document.index_from is None:
            return
        excerpts = await documents.contents(db, document_id, start=document.index_from, limit=PASSAGES)
    rows, slices = await asyncio.to_thread(_analyze, document, excerpts)
    async with database.write(document.memory_owner) as db:
        if await documents.get(db, document_id) != document:
            return  # It was erased or moved meanwhile, or another process is further on.
        entry_ids = await index.insert_entries(db, document.memory_owner, "passage", rows) if rows else {}
    for bags in slices:
        async with write_batch(database, document.memory_owner) as db:
            await index.insert_postings(db, {entry_ids[ref]: bag for ref, bag in bags.items()})
    following = excerpts[-1].id + 1 if len(excerpts) == PASSAGES else None
    async with database.write(document.memory_owner) as db:
        await db.execute(update(schema.documents).filter_by(id=document_id).values(index_from=following))


def _analyze(document: Document, excerpts: Sequence[Excerpt]) -> tuple[list[dict[str, Any]], list[Bags]]:
    """Return the entries' rows, and their postings in slices. A slice is a range of terms, so it touches few pages."""
    rows, bags, holders = [], {}, Counter[str]()
    for excerpt in excerpts:
        row, bags[excerpt.id] = index.analyze(documents.entry_of(document.memory_owner, excerpt))
        rows.append(row)
        holders.update(bags[excerpt.id].keys())
    starts, size = [], POSTINGS
    for term in sorted(holders):
        if size >= POSTINGS:
            starts.append(term)
            size = 0
        size += holders[term]
    slices: list[Bags] = [{} for _ in starts]
    while bags:
        ref, bag = bags.popitem()
        for term, times in bag.items():
            slices[bisect_right(starts, term) - 1].setdefault(ref, {})[term] = times
    return rows, slices


async def refresh_index(database: Database) -> None:
    """File every stale entry anew, except those of owners who are being erased."""
    # Removals with no stale entry may be those of a refresh that a crash cut off before its sweep.
    unfinished = union(select(entries.c.owner_id).where(IS_STALE), select(removals.c.owner_id))
    owners = select(memory_owners.c.name).where(
        memory_owners.c.id.in_(unfinished), ~memory_owners.c.name.startswith(TRASH)
    )
    for row in await read_rows(database, owners):
        await refresh_owner(database, row.name)


async def refresh_owner(database: Database, memory_owner: str) -> None:
    """Replace an owner's stale entries. Until its turn comes, an entry is found by the terms that it has."""
    stale = select(entries.c.id, entries.c.kind, entries.c.ref).where(
        entries.c.owner_id.in_(owner_ids(memory_owner)), IS_STALE
    )
    while batch := await read_rows(database, stale.order_by(entries.c.id).limit(STALE_ENTRIES)):
        async with database.read() as db:
            said = await turns.by_id(db, [row.ref for row in batch if row.kind == "turn"])
            excerpts = await documents.excerpts(db, [row.ref for row in batch if row.kind == "passage"])
        fresh = [*map(index.entry_of, said), *(documents.entry_of(memory_owner, one) for one in excerpts)]
        analyzed = await asyncio.to_thread(list, map(index.analyze, fresh))
        async with write_batch(database, memory_owner) as db:
            # An entry may have been erased, moved or replaced since it was read.
            unchanged = await db.execute(stale.where(entries.c.id.in_(row.id for row in batch)))
            old_ids = {(row.kind, row.ref): row.id for row in unchanged}
            await _replace_entries(db, memory_owner, old_ids, list(zip(fresh, analyzed, strict=True)))
    await sweep(database, memory_owner, memory_owner)


async def _replace_entries(
    db: Connection,
    memory_owner: str,
    old_ids: dict[tuple[str, int], int],
    fresh: list[tuple[IndexEntry, tuple[dict[str, Any], Counter[str]]]],
) -> None:
    """Put fresh entries in the place of old ones, which are given by kind and ref, and hand their vectors on."""
    theirs = vectors.c.owner_id.in_(owner_ids(memory_owner)), vectors.c.entry_id.in_(old_ids.values())
    old_vectors = (await db.execute(select(vectors).where(*theirs))).all()
    new_ids, bags = {}, {}
    for kind in ("turn", "passage"):
        chosen = {entry.ref: one for entry, one in fresh if entry.kind == kind and (kind, entry.ref) in old_ids}
        if chosen:
            inserted = await index.insert_entries(db, memory_owner, kind, [row for row, _ in chosen.values()])
            for ref, (_, bag) in chosen.items():
                new_ids[old_ids[kind, ref]] = inserted[ref]
                bags[inserted[ref]] = bag
    await index.insert_postings(db, bags)
    # Any old entry that is left has lost its text.
    await index.remove_entries(db, entries.c.id.in_(old_ids.values()))
    kept = [row._asdict() | {"entry_id": new_ids[row.entry_id]} for row in old_vectors if row.entry_id in new_ids]
    for model in {row["model"] for row in kept}:
        embedded = [row["entry_id"] for row in kept if row["model"] == model]
        await db.execute(update(entries).where(entries.c.id.in_(embedded)).values(embedded_by=model))
    if kept:
        await db.execute(insert(vectors), kept)


_KEY = postings.c.term, postings.c.entry_id


@dataclass(frozen=True)
class _Sweep:
    owner_id: int
    first_entry_id: int
    last_entry_id: int
    last_removal_id: int

    def match(self, after: Position, end: Position | None = None) -> ColumnElement[bool]:
        following = (postings.c.owner_id == self.owner_id) & (tuple_(*_KEY) > after)
        return following & (tuple_(*_KEY) <= end) if end else following

    def match_orphans(self, after: Position, end: Position | None) -> ColumnElement[bool]:
        # The range spares most postings the look-up.
        in_range = postings.c.entry_id.between(self.first_entry_id, self.last_entry_id)
        return self.match(after, end) & in_range & ~exists().where(entries.c.id == postings.c.entry_id)

    async def find_batch(self, db: Connection, after: Position) -> tuple[Position | None, bool]:
        """Return where the next batch ends, which is None for the last, and whether it has any orphan."""
        end = await _find_nth(db, self.match(after), SCANNED)
        if not await _find_nth(db, orphans := self.match_orphans(after, end), 0):
            return end, False
        return await _find_nth(db, orphans, DELETED) or end, True


async def sweep(database: Database, index_owner: str, memory_owner: str) -> None:
    """Delete the postings that removed entries have left under `index_owner`, holding the lock of `memory_owner`."""
    bounds = func.min(removals.c.first_entry_id), func.max(removals.c.last_entry_id), func.max(removals.c.id)
    pending = select(removals.c.owner_id, *bounds).where(removals.c.owner_id.in_(owner_ids(index_owner)))
    async with database.read() as db:
        row = (await db.execute(pending.group_by(removals.c.owner_id))).first()
    if not row:
        return
    work = _Sweep(*row)
    position: Position | None = ("", 0)
    while position:
        async with database.read() as db:
            end, has_orphans = await work.find_batch(db, position)
        if has_orphans:
            async with write_batch(database, memory_owner) as db:
                await db.execute(delete(postings).where(work.match_orphans(position, end)))
        position = end
    async with database.write(memory_owner) as db:
        await db.execute(
            delete(removals).filter_by(owner_id=work.owner_id).where(removals.c.id <= work.last_removal_id)
        )
        unused = (~exists().where(table.c.owner_id == memory_owners.c.id) for table in (entries, postings, removals))
        await db.execute(delete(memory_owners).where(memory_owners.c.id == work.owner_id, *unused))


async def _find_nth(db: Connection, which: ColumnElement[bool], offset: int) -> Position | None:
    row = (await db.execute(select(*_KEY).where(which).order_by(*_KEY).offset(offset).limit(1))).first()
    return (row.term, row.entry_id) if row else None
