"""The calls table holds the results of a turn's model and tool calls, so that running it again costs nothing."""

import time
from typing import Any

from sqlalchemy import JSON, bindparam, insert, literal, select, text

from memory.database import Connection
from memory.schema import calls

KEEP_SECONDS = 7 * 24 * 3600
TURNS_PER_BATCH = 20
"""One transaction deletes the calls of this many turns. They are few, since a call can hold whole pages."""
_IMAGES, _EVIDENCE = "images", "evidence"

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
    return {(row.digest, row.occurrence): row.result for row in rows}


async def save(db: Connection, turn_id: int, results: dict[Key, Any]) -> None:
    shared = {"turn_id": turn_id, "made_at": time.time()}
    rows = [shared | {"digest": key[0], "occurrence": key[1], "result": result} for key, result in results.items()]
    await db.execute(_SAVE, rows)


async def save_images(db: Connection, turn_id: int, urls: list[str]) -> None:
    """Store a question's pictures, as data: URLs. They are kept, and forgotten, like the result of a call."""
    await save(db, turn_id, {(_IMAGES, 0): urls})


async def load_images(db: Connection, turn_ids: list[int]) -> tuple[str, ...]:
    """Load the pictures from any of these runs of one question."""
    query = select(calls.c.result).where(calls.c.turn_id.in_(turn_ids), calls.c.digest == _IMAGES)
    return tuple(await db.scalar(query.limit(1)) or ())


async def copy(db: Connection, source: int, target: int) -> None:
    kept = select(literal(target), calls.c.digest, calls.c.occurrence, calls.c.result, calls.c.made_at)
    await db.execute(insert(calls).from_select(list(calls.c), kept.where(calls.c.turn_id == source)))


async def exist(db: Connection, turn_id: int) -> bool:
    """Return whether the calls that led to a turn's answer are still stored, so that a rerun can replay them.

    Its pictures do not count. Nor do the evidence that was stored with the answer, and the later calls that checked it.
    """
    own = calls.c.turn_id == turn_id
    answered_at = await db.scalar(select(calls.c.made_at).where(own).filter_by(digest=_EVIDENCE, occurrence=turn_id))
    query = select(calls.c.turn_id).where(own, calls.c.digest.not_in([_IMAGES, _EVIDENCE]))
    if answered_at:
        query = query.where(calls.c.made_at <= answered_at)
    return await db.scalar(query.limit(1)) is not None
