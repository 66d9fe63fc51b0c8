"""Finishes erasures, in transactions so short that no chat notices. Any step may be repeated after a crash."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from sqlalchemy import Row, Select, Table, delete, exists, select, update

from memory import documents, erasure_jobs, facts, index, schema
from memory.conversations import as_title
from memory.database import Connection, Database
from memory.erasure import trash_conversations
from memory.erasure_jobs import Job, trash_of
from memory.schema import ASKED_IN_GROUP, calls, conversations, notes, passages, turns
from memory.withholding import drop_summaries, in_scope, unquote

T = TypeVar("T")

ROWS = 100
"""To a transaction, of those that hold text."""
INDEX_ROWS = 5000
CALLING_TURNS = 20
"""A turn's stored calls can hold whole pages."""


async def finish_erasures(database: Database, scopes: Collection[str] | None = None) -> None:
    """Do the pending work of these scopes, or of all, and then scrub the disk."""
    await scrub(database, await delete_rows(database, scopes))


async def delete_rows(database: Database, scopes: Collection[str] | None) -> list[Job]:
    """Returns the jobs, which stay pending until they are scrubbed."""
    done: list[Job] = []
    while True:
        async with database.read() as db:
            pending = await erasure_jobs.list_pending(db)
        # A job may add others, as it forgets a person's facts.
        if not (jobs := [job for job in pending if job not in done and (scopes is None or job.scope in scopes)]):
            return done
        for job in jobs:
            await _run(database, job)
        for scope in {job.scope for job in jobs}:
            await _sweep_index(database, scope)
        done += jobs


async def scrub(database: Database, jobs: list[Job]) -> None:
    if jobs:
        await database.scrub()
    for job in jobs:
        async with database.write(job.scope) as db:
            await erasure_jobs.remove(db, job)


@asynccontextmanager
async def write_batch(database: Database, scope: str | None) -> AsyncIterator[Connection]:
    """A transaction of a long job. The checkpoint keeps the log small, and lets other processes write."""
    async with database.write(scope) as db:
        yield db
    await database.checkpoint()


async def read_batches(database: Database, query: Select[Any], size: int = ROWS) -> AsyncIterator[list[int]]:
    """The ids that a query selects, again and again, until the caller has dealt with them all."""
    while ids := [row[0] for row in await _read(database, query.limit(size))]:
        yield ids


async def _run(database: Database, job: Job) -> None:
    if job.person:
        await _erase_from_group(database, job)
    doomed = select(conversations.c.id).filter_by(scope=job.scope).where(conversations.c.id <= job.last_conversation_id)
    async for ids in read_batches(database, doomed, 5 * ROWS):
        async with write_batch(database, job.scope) as db:
            await trash_conversations(db, job.scope, ids)
    await _empty_trash(database, job)
    finished = select(turns.c.id).where(in_scope(job.scope), turns.c.id <= job.last_turn_id, turns.c.delivered)
    calling = await _read(database, finished.where(exists().where(calls.c.turn_id == turns.c.id)))
    for rows in _split(calling, CALLING_TURNS):
        async with write_batch(database, job.scope) as db:
            await db.execute(delete(calls).where(calls.c.turn_id.in_(row.id for row in rows)))
    strays = select(index.entries.c.id).where(index.entries.c.scope_id.in_(index.scope_ids(job.index_scope)))
    async for ids in read_batches(database, strays):
        async with write_batch(database, job.scope) as db:
            await index.remove_entries(db, index.entries.c.id.in_(ids))
    await _sweep_index(database, job.index_scope)


async def _empty_trash(database: Database, job: Job) -> None:
    trash = trash_of(job.scope)
    async for emptied in read_batches(database, select(conversations.c.id).filter_by(scope=trash)):
        async for ids in read_batches(database, select(turns.c.id).where(turns.c.conversation_id.in_(emptied))):
            async with write_batch(database, job.scope) as db:
                await _delete_turns(db, job, ids)
        async with write_batch(database, job.scope) as db:
            await db.execute(delete(conversations).where(conversations.c.id.in_(emptied)))
    async for emptied in read_batches(database, select(schema.documents.c.id).filter_by(scope=trash)):
        async for ids in read_batches(database, select(passages.c.id).where(passages.c.document_id.in_(emptied))):
            async with write_batch(database, job.scope) as db:
                await index.remove(db, "passage", ids)
                await db.execute(delete(passages).where(passages.c.id.in_(ids)))
        async with write_batch(database, job.scope) as db:
            await db.execute(delete(schema.documents).where(schema.documents.c.id.in_(emptied)))


async def _delete_turns(db: Connection, job: Job, turn_ids: list[int]) -> None:
    if job.last_conversation_id or job.person:
        # A fact may have been drawn from one of them since the erasure began.
        await db.execute(delete(schema.facts).where(schema.facts.c.turn_id.in_(turn_ids)))
    await index.remove(db, "turn", turn_ids)
    await db.execute(delete(turns).where(turns.c.id.in_(turn_ids)))


async def _sweep_index(database: Database, scope: str) -> None:
    position: index.Position | None = index.START
    while position:
        async with database.read() as db:
            end, has_orphans = await index.find_orphans(db, scope, position, INDEX_ROWS)
        if has_orphans:
            async with write_batch(database, scope) as db:
                await index.remove_orphans(db, scope, position, end)
        position = end
    async with database.write(scope) as db:
        await index.remove_scope_if_empty(db, scope)


async def _erase_from_group(database: Database, job: Job) -> None:
    """Their turns go last, since after a crash it is by these that the rest is found."""
    for row in await _read(database, _stored_by(job, schema.facts)):
        async with write_batch(database, job.scope) as db:
            await facts.forget(db, facts.Fact(**row._asdict()))
    for row in await _read(database, _stored_by(job, schema.documents)):
        async with write_batch(database, job.scope) as db:
            await documents.remove(db, documents.Document(**row._asdict()))

    theirs = turns.c.asker == job.person, turns.c.scope == job.scope, ASKED_IN_GROUP, turns.c.id <= job.last_turn_id
    said = {row.id: row.question async for rows in _scan_turns(database, *theirs) for row in rows}
    if not said:
        return
    # Their words are also in what others asked again or quoted, in lessons, and in titles and summaries.
    async for rows in _scan_turns(database, in_scope(job.scope), turns.c.asker != job.person):
        quoting = await asyncio.to_thread(_find_quotes, rows, said.values())
        reruns = [row.id for row in rows if said.keys() & row.options.get("replaces", [])]
        for ids in _split(quoting, ROWS):
            async with write_batch(database, job.scope) as db:
                await unquote(db, list(ids))
        await _take_out_turns(database, job, reruns)
    async with write_batch(database, job.scope) as db:
        await db.execute(delete(notes).filter_by(scope=job.scope))
    await _take_out_turns(database, job, list(said))
    async with write_batch(database, job.scope) as db:
        summarized = select(conversations.c.chain).filter_by(scope=job.scope).where(conversations.c.summary != "")
        await drop_summaries(db, list(await db.scalars(summarized)))


async def _take_out_turns(database: Database, job: Job, turn_ids: list[int]) -> None:
    """Delete turns from conversations that others are in too."""
    for ids in _split(turn_ids, ROWS):
        async with write_batch(database, job.scope) as db:
            touched = await db.execute(
                select(conversations.c.id, conversations.c.chain).join(turns).where(turns.c.id.in_(ids)).distinct()
            )
            await _delete_turns(db, job, list(ids))
            for conversation_id, chain in touched.all():
                await drop_summaries(db, [chain])
                await _retitle_or_delete(db, conversation_id)


async def _retitle_or_delete(db: Connection, conversation_id: int) -> None:
    first = select(turns.c.question).filter_by(conversation_id=conversation_id).order_by(turns.c.id).limit(1)
    if (question := await db.scalar(first)) is None:
        await db.execute(delete(conversations).filter_by(id=conversation_id))
    else:
        await db.execute(update(conversations).filter_by(id=conversation_id).values(title=as_title(question)))


def _stored_by(job: Job, table: Table) -> Select[Any]:
    return select(table).filter_by(scope=job.scope, author=job.person).where(table.c.saved_at <= job.requested_at)


async def _scan_turns(database: Database, *conditions: Any) -> AsyncIterator[Sequence[Row[Any]]]:
    found = await _read(database, select(turns.c.id).where(*conditions))
    for rows in _split(found, 10 * ROWS):
        columns = select(turns.c.id, turns.c.question, turns.c.quoted, turns.c.options)
        yield await _read(database, columns.where(turns.c.id.in_(row.id for row in rows)))


def _find_quotes(rows: Sequence[Row[Any]], messages: Collection[str]) -> list[int]:
    return [row.id for row in rows if row.quoted and any(_overlaps(row.quoted, message) for message in messages)]


def _overlaps(quote: str, message: str) -> bool:
    """A quote may be a part of a message, or hold it after a command. A word or two in common is chance."""
    shorter, longer = sorted((quote, message), key=len)
    return shorter == longer or (len(shorter) >= 8 and shorter in longer)


async def _read(database: Database, query: Select[Any]) -> Sequence[Row[Any]]:
    async with database.read() as db:
        return (await db.execute(query)).all()


def _split(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
