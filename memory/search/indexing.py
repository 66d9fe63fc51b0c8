"""Indexes documents in transactions so short that no chat notices. After a crash it goes on where it was."""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update

from memory import documents, schema
from memory.batches import read_rows, write_batch
from memory.database import Database
from memory.documents import Document, Excerpt
from memory.forgetting.erasure_jobs import TRASH
from memory.search import index

PASSAGES = 100
"""Analysed together. More would take less writing, since each lot touches the whole index, but more memory."""
POSTINGS = 3000
"""To a transaction."""

Bags = dict[int, dict[str, int]]
"""How often each passage holds each term, by the passage's id."""


async def finish_indexing(database: Database, lock: asyncio.Lock, memory_owner: str | None = None) -> None:
    """Index what is left of this scope's documents, or of all. `lock` keeps one lot in memory at a time."""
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
    """The entries' rows, and their postings in slices. Each slice is a range of terms, so it touches few pages."""
    rows, bags, postings = [], {}, Counter[str]()
    for excerpt in excerpts:
        row, bags[excerpt.id] = index.analyze(documents.entry_of(document.memory_owner, excerpt))
        rows.append(row)
        postings.update(bags[excerpt.id].keys())
    starts, size = [], POSTINGS
    for term in sorted(postings):
        if size >= POSTINGS:
            starts.append(term)
            size = 0
        size += postings[term]
    slices: list[Bags] = [{} for _ in starts]
    while bags:
        ref, bag = bags.popitem()
        for term, times in bag.items():
            slices[bisect_right(starts, term) - 1].setdefault(ref, {})[term] = times
    return rows, slices
