"""This module finishes erasures, in transactions so short that no chat notices. Any step may repeat after a crash."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

from sqlalchemy import Row, Select, Table, delete, exists, func, select, update

from memory import attachments, documents, facts, schema, transcript
from memory.calls import TURNS_PER_BATCH
from memory.conversations import MODEL, SOMEONE, reset_title
from memory.database import BATCH_ROWS, Connection, Database, read_batches, read_rows, split, write_batch
from memory.forgetting import erasure_jobs
from memory.forgetting.derived_work import erase_recalled
from memory.forgetting.erasure import trash_conversations
from memory.forgetting.erasure_jobs import Job, trash_of
from memory.forgetting.hiding import drop_summaries, owned_by
from memory.forgetting.restatements import hide_restatements
from memory.schema import ASKED_IN_GROUP, calls, conversations, notes, passages, turns
from memory.search import index, index_schema
from memory.search.indexing import sweep
from memory.turns import by_id


async def finish_erasures(database: Database, memory_owners: Collection[str] | None = None) -> None:
    """Do the pending work of these memory owners, or of all, and then scrub the disk."""
    await scrub(database, await delete_rows(database, memory_owners))


async def delete_rows(database: Database, memory_owners: Collection[str] | None) -> list[Job]:
    """Delete the rows of pending jobs, and return the jobs, which stay pending until they are scrubbed."""
    done: list[Job] = []
    while True:
        async with database.read() as db:
            pending = await erasure_jobs.list_pending(db)
        done_ids = {job.id for job in done}
        # A job may add others, as it forgets a person's facts.
        jobs = [job for job in pending if job.id not in done_ids]
        if memory_owners is not None:
            jobs = [job for job in jobs if job.memory_owner in memory_owners]
        if not jobs:
            return done
        for job in jobs:
            await _run(database, job)
        for memory_owner in {job.memory_owner for job in jobs}:
            await sweep(database, memory_owner, memory_owner)
        done += jobs


async def scrub(database: Database, jobs: list[Job]) -> None:
    if jobs:
        await database.scrub()
    for job in jobs:
        async with database.write(job.memory_owner) as db:
            await erasure_jobs.remove(db, job)


async def _run(database: Database, job: Job) -> None:
    if job.person:
        await _erase_from_group(database, job)
    if job.terms:
        await hide_restatements(database, job)
    covered = (
        select(conversations.c.id)
        .filter_by(memory_owner=job.memory_owner)
        .where(conversations.c.id <= job.last_conversation_id)
    )
    async for ids in read_batches(database, covered, 5 * BATCH_ROWS):
        async with write_batch(database, job.memory_owner) as db:
            await trash_conversations(db, job.memory_owner, ids)
    await _empty_trash(database, job)
    async with write_batch(database, job.memory_owner) as db:
        await transcript.empty_recalled(db, job.memory_owner)
    finished = select(turns.c.id).where(owned_by(job.memory_owner), turns.c.id <= job.last_turn_id, turns.c.delivered)
    calling = await read_rows(database, finished.where(exists().where(calls.c.turn_id == turns.c.id)))
    for rows in split(calling, TURNS_PER_BATCH):
        async with write_batch(database, job.memory_owner) as db:
            await db.execute(delete(calls).where(calls.c.turn_id.in_(row.id for row in rows)))
    unused = select(schema.attachments.c.id).filter_by(memory_owner=job.memory_owner).where(attachments.IS_UNUSED)
    async for ids in read_batches(database, unused, 1):  # One file can be as large as a thousand turns.
        async with write_batch(database, job.memory_owner) as db:
            still_unused = unused.where(schema.attachments.c.id.in_(ids))
            await db.execute(delete(schema.attachments).where(schema.attachments.c.id.in_(still_unused)))
    strays = select(index_schema.entries.c.id).where(
        index_schema.entries.c.owner_id.in_(index.owner_ids(job.index_owner))
    )
    async for ids in read_batches(database, strays):
        async with write_batch(database, job.memory_owner) as db:
            await index.remove_entries(db, index_schema.entries.c.id.in_(ids))
    await sweep(database, job.index_owner, job.memory_owner)


async def _empty_trash(database: Database, job: Job) -> None:
    trash = trash_of(job.memory_owner)
    [(first_id,)] = await read_rows(database, select(func.min(turns.c.id)).where(owned_by(trash)))
    if first_id and job.last_turn_id:
        await erase_recalled(database, job.memory_owner, first_id)
    async for emptied in read_batches(database, select(conversations.c.id).filter_by(memory_owner=trash)):
        async for ids in read_batches(database, select(turns.c.id).where(turns.c.conversation_id.in_(emptied))):
            async with write_batch(database, job.memory_owner) as db:
                await _delete_turns(db, job, ids)
        async with write_batch(database, job.memory_owner) as db:
            await db.execute(delete(conversations).where(conversations.c.id.in_(emptied)))
    async for emptied in read_batches(database, select(schema.documents.c.id).filter_by(memory_owner=trash)):
        async for ids in read_batches(database, select(passages.c.id).where(passages.c.document_id.in_(emptied))):
            async with write_batch(database, job.memory_owner) as db:
                await index.remove(db, "passage", ids)
                await db.execute(delete(passages).where(passages.c.id.in_(ids)))
        async with write_batch(database, job.memory_owner) as db:
            await db.execute(delete(schema.documents).where(schema.documents.c.id.in_(emptied)))


async def _delete_turns(db: Connection, job: Job, turn_ids: list[int]) -> None:
    if job.last_conversation_id or job.person:
        # A fact may have been extracted from one of them since the erasure began.
        await db.execute(delete(schema.facts).where(schema.facts.c.turn_id.in_(turn_ids)))
    await index.remove(db, "turn", turn_ids)
    await db.execute(delete(turns).where(turns.c.id.in_(turn_ids)))


async def _erase_from_group(database: Database, job: Job) -> None:
    """Erase a person from a group. Their turns go last, since after a crash the rest is found by them."""
    async with write_batch(database, job.memory_owner) as db:
        # Bytes that another member has sent too stay, but no longer under this person's id.
        stored = update(schema.attachments).filter_by(memory_owner=job.memory_owner, author=job.person)
        await db.execute(stored.values(author=""))
        named = select(conversations.c.id).filter_by(memory_owner=job.memory_owner, titled_by=job.person)
        for conversation_id in (await db.scalars(named)).all():
            await reset_title(db, conversation_id)
    for row in await read_rows(database, _stored_by(job, schema.facts)):
        async with write_batch(database, job.memory_owner) as db:
            await facts.forget(db, facts.Fact(**row._asdict()))
    for row in await read_rows(database, _stored_by(job, schema.documents)):
        async with write_batch(database, job.memory_owner) as db:
            await documents.remove(db, documents.Document(**row._asdict()))

    theirs = (
        turns.c.asker == job.person,
        turns.c.memory_owner == job.memory_owner,
        ASKED_IN_GROUP,
        turns.c.id <= job.last_turn_id,
    )
    said = {row.id: row.question async for rows in _scan_turns(database, *theirs) for row in rows}
    if not said:
        return
    # Their words are also in what others asked again or quoted, in lessons, and in titles and summaries.
    async for rows in _scan_turns(database, owned_by(job.memory_owner), turns.c.asker != job.person):
        quoting = await asyncio.to_thread(_find_quotes, rows, said.values())
        reruns = [row.id for row in rows if said.keys() & row.options.get("replaces", [])]
        for ids in split(quoting, BATCH_ROWS):
            async with write_batch(database, job.memory_owner) as db:
                await _unquote(db, list(ids))
        await _take_out_turns(database, job, reruns)
    async with write_batch(database, job.memory_owner) as db:
        await db.execute(delete(notes).filter_by(memory_owner=job.memory_owner))
    await erase_recalled(database, job.memory_owner, min(said))
    await _take_out_turns(database, job, list(said))
    async with write_batch(database, job.memory_owner) as db:
        summarized = (
            select(conversations.c.thread_id)
            .filter_by(memory_owner=job.memory_owner)
            .where(conversations.c.summary != "")
        )
        await drop_summaries(db, list(await db.scalars(summarized)))


async def _unquote(db: Connection, turn_ids: list[int]) -> None:
    """Take the quoted text out of turns, and out of their index entries."""
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(quoted=""))
    await index.add(db, map(index.entry_of, await by_id(db, turn_ids)))


async def _take_out_turns(database: Database, job: Job, turn_ids: list[int]) -> None:
    """Delete turns from conversations that others are in too."""
    for ids in split(turn_ids, BATCH_ROWS):
        async with write_batch(database, job.memory_owner) as db:
            touched = await db.execute(
                select(conversations.c.id, conversations.c.thread_id).join(turns).where(turns.c.id.in_(ids)).distinct()
            )
            await _delete_turns(db, job, list(ids))
            for conversation_id, thread_id in touched.all():
                await drop_summaries(db, [thread_id])
                await _retitle_or_delete(db, conversation_id)


async def _retitle_or_delete(db: Connection, conversation_id: int) -> None:
    """Reset a title unless it is known to be another person's own, or delete a conversation that has no turn left."""
    if not await db.scalar(select(turns.c.id).filter_by(conversation_id=conversation_id).limit(1)):
        await db.execute(delete(conversations).filter_by(id=conversation_id))
    elif await db.scalar(select(conversations.c.titled_by).filter_by(id=conversation_id)) in ("", MODEL, SOMEONE):
        await reset_title(db, conversation_id)


def _stored_by(job: Job, table: Table) -> Select[Any]:
    return (
        select(table)
        .filter_by(memory_owner=job.memory_owner, author=job.person)
        .where(table.c.saved_at <= job.requested_at)
    )


async def _scan_turns(database: Database, *conditions: Any) -> AsyncIterator[Sequence[Row[Any]]]:
    found = await read_rows(database, select(turns.c.id).where(*conditions))
    for rows in split(found, 10 * BATCH_ROWS):
        columns = select(turns.c.id, turns.c.question, turns.c.quoted, turns.c.options)
        yield await read_rows(database, columns.where(turns.c.id.in_(row.id for row in rows)))


def _find_quotes(rows: Sequence[Row[Any]], messages: Collection[str]) -> list[int]:
    return [row.id for row in rows if row.quoted and any(_overlaps(row.quoted, message) for message in messages)]


def _overlaps(quote: str, message: str) -> bool:
    """Return whether a quote is part of a message, or holds it after a command. A word or two in common is chance."""
    shorter, longer = sorted((quote, message), key=len)
    return shorter == longer or (len(shorter) >= 8 and shorter in longer)
