"""Removes stored calls, ids of updates, ended schedules, and what is older than `memory.keep_days`."""

import time

from sqlalchemy import ColumnElement, Table, delete, select, update

from memory import deliveries, schedules, schema
from memory.batches import CALLING_TURNS, read_batches, write_batch
from memory.calls import KEEP_SECONDS
from memory.database import Connection, Database
from memory.forgetting import erasure_jobs
from memory.forgetting.erasure import trash_conversations
from memory.forgetting.erasure_jobs import TRASH, trash_of
from memory.forgetting.hiding import drop_summaries
from memory.schema import calls, conversations, documents, facts, notes, turns


async def prune(database: Database, keep_days: int) -> None:
    """`purge` finishes what this starts. With `keep_days` at 0, what people said is kept."""
    async with database.write() as db:
        await deliveries.prune(db)
    stale = calls.c.made_at < time.time() - KEEP_SECONDS
    async for turn_ids in read_batches(database, select(calls.c.turn_id).where(stale), CALLING_TURNS):
        async with write_batch(database, None) as db:
            await db.execute(delete(calls).where(calls.c.turn_id.in_(turn_ids), stale))
    table, kept = schema.schedules, min(schedules.KEEP_SECONDS, keep_days * 24 * 3600 or schedules.KEEP_SECONDS)
    ended = table.c.status.in_(schedules.ENDED) & (table.c.saved_at < time.time() - kept)
    async for ids in read_batches(database, select(table.c.id).where(ended)):
        async with write_batch(database, None) as db:
            await db.execute(delete(table).where(table.c.id.in_(ids), ended))
    if keep_days:
        await _expire(database, time.time() - keep_days * 24 * 3600)


async def _expire(database: Database, before: float) -> None:
    """Start to erase the conversations last used before then, and the facts, notes and documents saved before then."""
    awaiting_answers = select(turns.c.conversation_id).where(~turns.c.delivered)
    idle = (conversations.c.updated_at < before) & conversations.c.id.not_in(awaiting_answers)
    for table in (conversations, documents, facts, notes):
        expired = idle if table is conversations else table.c.saved_at < before
        async with database.read() as db:
            memory_owners = list(
                await db.scalars(
                    select(table.c.memory_owner).where(expired, ~table.c.memory_owner.startswith(TRASH)).distinct()
                )
            )
        for memory_owner in memory_owners:
            async for ids in read_batches(
                database, select(table.c.id).where(table.c.memory_owner == memory_owner, expired)
            ):
                async with write_batch(database, memory_owner) as db:
                    await erasure_jobs.add(db, memory_owner, keep_calls=True)
                    await _remove(db, table, memory_owner, table.c.id.in_(ids) & expired)


async def _remove(db: Connection, table: Table, memory_owner: str, which: ColumnElement[bool]) -> None:
    if table is conversations:
        rows = (await db.execute(select(table.c.id, table.c.thread_id).where(which))).all()
        await trash_conversations(db, memory_owner, [row.id for row in rows])
        await drop_summaries(db, [row.thread_id for row in rows])
    elif table is documents:
        await db.execute(update(table).where(which).values(memory_owner=trash_of(memory_owner)))
    else:
        await db.execute(delete(table).where(which))
