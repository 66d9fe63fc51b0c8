"""This module starts the erasure of a conversation, a group, a person, or whatever has expired.

Each start is quick, and leaves the long work to `purge`.
"""

import time

from sqlalchemy import ColumnElement, Table, delete, exists, or_, select, union, update

from memory import deliveries, sessions
from memory.attachments import IS_UNUSED
from memory.calls import KEEP_SECONDS, TURNS_PER_BATCH
from memory.conversations import IDLE_SECONDS, Conversation
from memory.database import Connection, Database, read_batches, read_rows, write_batch
from memory.forgetting import erasure_jobs
from memory.forgetting.erasure_jobs import TRASH, trash_of
from memory.forgetting.hiding import drop_summaries
from memory.schedules import ENDED
from memory.schedules import KEEP_SECONDS as KEEP_ENDED_SECONDS
from memory.schema import (
    ASKED_IN_GROUP,
    attachments,
    calls,
    conversations,
    documents,
    erasures,
    facts,
    notes,
    schedules,
    turns,
)
from memory.search import index
from memory.turns import TEMPORARY


async def delete_conversation(db: Connection, conversation: Conversation) -> None:
    await erasure_jobs.add(db, conversation.memory_owner)
    await trash_conversations(db, conversation.memory_owner, [conversation.id])
    await drop_summaries(db, [conversation.thread_id])


async def erase_owner(db: Connection, memory_owner: str) -> None:
    """Start to erase all of a memory owner. From here on, no prompt is told anything of its past."""
    job = await erasure_jobs.add(db, memory_owner, whole=True)
    await index.move_owner(db, memory_owner, job.index_owner)
    await db.execute(update(conversations).filter_by(memory_owner=memory_owner, current=True).values(current=False))
    await db.execute(update(documents).filter_by(memory_owner=memory_owner).values(memory_owner=trash_of(memory_owner)))
    for table in (schedules, facts, notes):
        await db.execute(delete(table).filter_by(memory_owner=memory_owner))


async def erase_person(db: Connection, person: str) -> list[str]:
    """Start to erase someone's own memory and what they said in groups, and return the memory owners to purge."""
    own = f"user:{person}"
    groups = await _find_groups(db, person)
    await erase_owner(db, own)
    await db.execute(delete(schedules).filter_by(owner=person))
    await sessions.end_all(db, person)
    for group in groups:
        await erasure_jobs.add(db, group, person=person)
    return [own, *groups]


async def has_data(db: Connection, memory_owner: str) -> bool:
    """Return whether anything is left to erase of a group, or of a person, also in groups."""
    tables = conversations, facts, notes, documents, attachments, schedules, erasures
    held = (exists().where(table.c.memory_owner == memory_owner) for table in tables)
    kind, _, person = memory_owner.partition(":")
    return bool(await db.scalar(select(or_(*held))) or (kind == "user" and await _find_groups(db, person)))


async def trash_conversations(db: Connection, memory_owner: str, conversation_ids: list[int]) -> None:
    chosen = update(conversations).where(conversations.c.id.in_(conversation_ids))
    await db.execute(chosen.values(memory_owner=trash_of(memory_owner), current=False))


async def _find_groups(db: Connection, person: str) -> list[str]:
    memory_owners = union(
        select(turns.c.memory_owner).where(turns.c.asker == person, ASKED_IN_GROUP),
        select(facts.c.memory_owner).filter_by(author=person),
        select(documents.c.memory_owner).filter_by(author=person),
        select(schedules.c.memory_owner).filter_by(owner=person),
        select(conversations.c.memory_owner).filter_by(titled_by=person),
        select(erasures.c.memory_owner).filter_by(person=person),
    )
    return [memory_owner for memory_owner in await db.scalars(memory_owners) if memory_owner.startswith("group:")]


async def prune(database: Database, keep_days: int) -> None:
    """Delete old calls, ids of updates and ended schedules, and start to erase what is older than `keep_days`.

    With `keep_days` at 0, what people said is kept.
    """
    async with database.write() as db:
        await deliveries.prune(db)
        await sessions.prune(db)
    # Only a crash leaves a temporary owner behind for so long.
    left = conversations.c.memory_owner.startswith(TEMPORARY), conversations.c.updated_at < time.time() - IDLE_SECONDS
    for (memory_owner,) in await read_rows(database, select(conversations.c.memory_owner).where(*left)):
        async with database.write(memory_owner) as db:
            await erase_owner(db, memory_owner)
    stale = calls.c.made_at < time.time() - KEEP_SECONDS
    async for turn_ids in read_batches(database, select(calls.c.turn_id).where(stale), TURNS_PER_BATCH):
        async with write_batch(database, None) as db:
            await db.execute(delete(calls).where(calls.c.turn_id.in_(turn_ids), stale))
    # A watch that had nothing to report has left no turn, but its calls may have held files.
    for (memory_owner,) in await read_rows(database, select(attachments.c.memory_owner).where(IS_UNUSED).distinct()):
        async with database.write(memory_owner) as db:
            await erasure_jobs.add(db, memory_owner, keep_calls=True)
    kept = min(KEEP_ENDED_SECONDS, keep_days * 24 * 3600) if keep_days else KEEP_ENDED_SECONDS
    ended = schedules.c.status.in_(ENDED) & (schedules.c.saved_at < time.time() - kept)
    async for ids in read_batches(database, select(schedules.c.id).where(ended)):
        async with write_batch(database, None) as db:
            await db.execute(delete(schedules).where(schedules.c.id.in_(ids), ended))
    if keep_days:
        await _expire(database, time.time() - keep_days * 24 * 3600)


async def _expire(database: Database, before: float) -> None:
    """Start to erase the conversations last used before then, and the facts, notes and documents saved before then."""
    awaiting_answers = select(turns.c.conversation_id).where(~turns.c.delivered)
    idle = (conversations.c.updated_at < before) & conversations.c.id.not_in(awaiting_answers)
    for table in (conversations, documents, facts, notes):
        expired = idle if table is conversations else table.c.saved_at < before
        owners = select(table.c.memory_owner).where(expired, ~table.c.memory_owner.startswith(TRASH)).distinct()
        for (memory_owner,) in await read_rows(database, owners):
            theirs = select(table.c.id).where(table.c.memory_owner == memory_owner, expired)
            async for ids in read_batches(database, theirs):
                async with write_batch(database, memory_owner) as db:
                    await erasure_jobs.add(db, memory_owner, keep_calls=True)
                    await _remove_expired(db, table, memory_owner, table.c.id.in_(ids) & expired)


async def _remove_expired(db: Connection, table: Table, memory_owner: str, which: ColumnElement[bool]) -> None:
    if table is conversations:
        rows = (await db.execute(select(table.c.id, table.c.thread_id).where(which))).all()
        await trash_conversations(db, memory_owner, [row.id for row in rows])
        await drop_summaries(db, [row.thread_id for row in rows])
    elif table is documents:
        await db.execute(update(table).where(which).values(memory_owner=trash_of(memory_owner)))
    else:
        await db.execute(delete(table).where(which))
