"""Deletes the postings that removed entries have left in a scope's index, in short transactions."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, exists, func, select, tuple_

from memory.batches import write_batch
from memory.database import Connection, Database
from memory.search.index import owner_ids
from memory.search.index_schema import entries, memory_owners, postings, removals

# The most postings that one transaction reads through, and deletes.
SCANNED, DELETED = 50_000, 4000

Position = tuple[str, int]
"""A place among a scope's postings: a term and an entry's id."""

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
        """Where the next batch ends, which is None for the last, and whether it has any orphan."""
        end = await _find_nth(db, self.match(after), SCANNED)
        if not await _find_nth(db, orphans := self.match_orphans(after, end), 0):
            return end, False
        return await _find_nth(db, orphans, DELETED) or end, True


async def sweep(database: Database, memory_owner: str, owner: str) -> None:
    """`memory_owner` is the index's name for it, and `owner` the scope whose write lock it takes."""
    bounds = func.min(removals.c.first_entry_id), func.max(removals.c.last_entry_id), func.max(removals.c.id)
    pending = select(removals.c.owner_id, *bounds).where(removals.c.owner_id.in_(owner_ids(memory_owner)))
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
            async with write_batch(database, owner) as db:
                await db.execute(delete(postings).where(work.match_orphans(position, end)))
        position = end
    async with database.write(owner) as db:
        await db.execute(
            delete(removals).filter_by(owner_id=work.owner_id).where(removals.c.id <= work.last_removal_id)
        )
        unused = (~exists().where(table.c.owner_id == memory_owners.c.id) for table in (entries, postings, removals))
        await db.execute(delete(memory_owners).where(memory_owners.c.id == work.owner_id, *unused))


async def _find_nth(db: Connection, which: ColumnElement[bool], offset: int) -> Position | None:
    row = (await db.execute(select(*_KEY).where(which).order_by(*_KEY).offset(offset).limit(1))).first()
    return (row.term, row.entry_id) if row else None
