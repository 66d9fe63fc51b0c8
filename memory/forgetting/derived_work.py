"""This module erases what other turns have drawn from a forgotten file or conversation. Their answers stay."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Text, cast, delete, or_, select, update

from askhop.core.records import Step
from askhop.core.strings import clip
from memory import transcript, turn_files
from memory.database import BATCH_ROWS, Connection, Database, read_rows, split, write_batch
from memory.forgetting import erasure_jobs
from memory.forgetting.hiding import hide_turns, owned_by
from memory.schema import calls, notes, turns
from memory.turns import Turn, by_id, change


async def erase_work(db: Connection, memory_owner: str, turn_ids: Collection[int]) -> None:
    """Hide from the model the turns that were shown a file, and erase their steps, quotes, calls and made files."""
    await erasure_jobs.add(db, memory_owner)
    shown = set(turn_ids)
    # A rerun or a continuation can replay what its original was shown.
    follows = or_(*(turns.c.options[(name, 0)].as_integer().is_not(None) for name in ("replaces", "continues")))
    followers = select(turns.c.id, turns.c.options).where(owned_by(memory_owner), follows)
    for row in await db.execute(followers.order_by(turns.c.id)):
        if shown.intersection([*row.options.get("replaces", []), *row.options.get("continues", [])]):
            shown.add(row.id)
    for batch in split(sorted(shown), 10 * BATCH_ROWS):
        await hide_turns(db, list(batch))
        await _clear(db, memory_owner, await by_id(db, list(batch)))


async def erase_late_work(db: Connection, ended: Collection[Turn]) -> None:
    """Erase what these turns have stored since a file that they were shown was forgotten, as they ran on meanwhile."""
    for turn in ended:
        if turn.saw_erased_file:
            await erasure_jobs.add(db, turn.memory_owner, keep_calls=True)
            await _clear(db, turn.memory_owner, [turn])


async def erase_recalled(database: Database, memory_owner: str, since: int) -> None:
    """Empty the steps that show what was recalled of other turns, since turns from the id `since` on are to go."""
    # A quotation mark inside a stored string is escaped, so this finds only the key.
    quoting = owned_by(memory_owner), turns.c.id > since, cast(turns.c.steps, Text).contains('"quotes_memory": true')
    for rows in split(await read_rows(database, select(turns.c.id).where(*quoting)), BATCH_ROWS):
        async with write_batch(database, memory_owner) as db:
            for turn in await by_id(db, [row.id for row in rows]):
                await change(db, turn.id, steps=tuple(map(_empty_if_recalled, turn.steps)))


def _empty_if_recalled(step: Step) -> Step:
    return replace(step, result="", quote="", quotes_memory=False) if step.quotes_memory else step


async def _clear(db: Connection, memory_owner: str, shown: list[Turn]) -> None:
    ids = [turn.id for turn in shown]
    await db.execute(update(turns).where(turns.c.id.in_(ids)).values(saw_erased_file=True, steps=[]))
    for turn in shown:
        if turn.claims:
            unquoted = [replace(one, quote="", before_quote="", after_quote="", other_quotes=()) for one in turn.claims]
            await change(db, turn.id, claims=tuple(unquoted))
    await transcript.remove(db, ids)
    await db.execute(delete(calls).where(calls.c.turn_id.in_(ids)))
    await turn_files.erase(db, ids)
    topics = [clip(turn.question, 300) for turn in shown]
    await db.execute(delete(notes).filter_by(memory_owner=memory_owner, kind="lesson").where(notes.c.topic.in_(topics)))
