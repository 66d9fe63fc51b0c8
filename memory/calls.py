"""The calls table holds the results of a turn's model and tool calls, so that running it again costs nothing."""

import time
from typing import Any

from sqlalchemy import JSON, bindparam, insert, literal, select, text, update

from memory import turn_files
from memory.database import Connection
from memory.schema import calls

KEEP_SECONDS = 7 * 24 * 3600
TURNS_PER_BATCH = 20
"""One transaction deletes the calls of this many turns. They are few, since a call can hold whole pages."""
_EVIDENCE = "evidence"

Key = tuple[str, int]
"""A call's key is a digest of the request, and how often the turn had made that request before."""

# A worker that was taken for dead may bring a result that its successor has stored already.
# A turn that was erased while its call ran stores nothing.
_SAVE = text(
    "INSERT INTO calls (turn_id, digest, occurrence, result, made_at)"
    " SELECT id, :digest, :occurrence, :result, :made_at FROM turns WHERE id = :turn_id ON CONFLICT DO NOTHING"
).bindparams(bindparam("result", type_=JSON))


async def load(db: Connection, turn_id: int) -> dict[Key, Any]:
    rows = await db.execute(select(calls).where(calls.c.turn_id == turn_id))
    stored = {(row.digest, row.occurrence): row.result for row in rows}
    return dict(zip(stored, await turn_files.unpack(db, [turn_id], list(stored.values())), strict=True))


async def save(db: Connection, turn_id: int, results: dict[Key, Any]) -> None:
    """Store results. Any bytes in them become attachments of the turn, which `load` puts back."""
    shared = {"turn_id": turn_id, "made_at": time.time()}
    packed = zip(results, await turn_files.pack(db, turn_id, list(results.values())), strict=True)
    await db.execute(_SAVE, [shared | {"digest": key[0], "occurrence": key[1], "result": one} for key, one in packed])


async def empty(db: Connection, turn_id: int, key: Key) -> None:
    """Drop a result that has served its purpose. Its row stays, with its time."""
    await db.execute(update(calls).filter_by(turn_id=turn_id, digest=key[0], occurrence=key[1]).values(result={}))


async def copy(db: Connection, source: int, target: int) -> None:
    kept = select(literal(target), calls.c.digest, calls.c.occurrence, calls.c.result, calls.c.made_at)
    await db.execute(insert(calls).from_select(list(calls.c), kept.where(calls.c.turn_id == source)))
    await turn_files.copy(db, source, target, "held")


async def exist(db: Connection, turn_id: int) -> bool:
    """Return whether the calls that led to a turn's answer are still stored, so that a rerun can replay them.

    The evidence that was stored with the answer does not count, and nor do the later calls that checked it.
    """
    own = calls.c.turn_id == turn_id
    answered_at = await db.scalar(select(calls.c.made_at).where(own).filter_by(digest=_EVIDENCE, occurrence=turn_id))
    query = select(calls.c.turn_id).where(own, calls.c.digest != _EVIDENCE)
    if answered_at:
        query = query.where(calls.c.made_at <= answered_at)
    return await db.scalar(query.limit(1)) is not None
