"""Conversations. Each place, such as a chat or a topic, has at most one current conversation."""

import time

from sqlalchemy import insert, update

from memory.database import Connection
from memory.schema import conversations


async def touch(db: Connection, scope: str, place: str) -> int:
    """The id of the place's current conversation, which is started if there is none."""
    now = time.time()
    current = update(conversations).where(conversations.c.place == place, conversations.c.current)
    if found := await db.scalar(current.values(updated_at=now).returning(conversations.c.id)):
        return int(found)
    new = insert(conversations).values(scope=scope, place=place, current=True, started_at=now, updated_at=now)
    return int(await db.scalar(new.returning(conversations.c.id)) or 0)


async def close(db: Connection, place: str) -> None:
    """The next question in this place starts afresh."""
    await db.execute(update(conversations).where(conversations.c.place == place).values(current=False))
