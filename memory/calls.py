"""The results of a turn's model and tool calls, kept so that running the turn again costs nothing."""

import time
from typing import Any

from sqlalchemy import delete, insert, select

from memory.database import Connection
from memory.schema import calls

KEEP_SECONDS = 7 * 24 * 3600

Key = tuple[str, int]
"""A digest of the request, and how often the turn had made that request before."""


async def load(db: Connection, turn_id: int) -> dict[Key, Any]:
    rows = await db.execute(select(calls).where(calls.c.turn_id == turn_id))
    return {(row.digest, row.occurrence): row.result for row in rows}


async def save(db: Connection, turn_id: int, key: Key, result: Any) -> None:
    row = {"turn_id": turn_id, "digest": key[0], "occurrence": key[1], "result": result, "made_at": time.time()}
    await db.execute(insert(calls), row)


async def prune(db: Connection) -> None:
    await db.execute(delete(calls).where(calls.c.made_at < time.time() - KEEP_SECONDS))
