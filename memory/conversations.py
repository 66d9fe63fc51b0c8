"""The conversations table groups turns. Each chat or topic has at most one current conversation."""

import time
import uuid
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from memory.database import Connection
from memory.schema import conversations

IDLE_SECONDS = 6 * 3600
TITLE_LENGTH = 60

_IS_HERE = (conversations.c.chat_key == bindparam("here")) & conversations.c.current
_TOUCH = (
    update(conversations).where(_IS_HERE, conversations.c.updated_at > bindparam("since")).returning(conversations.c.id)
)


@dataclass(frozen=True)
class Conversation:
    id: int
    memory_owner: str
    chat_key: str
    current: bool
    thread_id: str
    """Conversations that only idle time separates share a thread. To the model they are one conversation."""
    title: str
    summary: str
    summarized_through: int
    """This is the id of the last turn that the summary covers."""
    started_at: float
    updated_at: float


async def touch(db: Connection, memory_owner: str, chat_key: str, now: float, title: str) -> int:
    """Return the id of the conversation that a question asked here now belongs to. A new one gets the title."""
    if going_on := await db.scalar(_TOUCH, {"here": chat_key, "since": now - IDLE_SECONDS, "updated_at": now}):
        return int(going_on)
    if found := await current(db, chat_key):
        await close(db, chat_key)
    row = {
        "memory_owner": memory_owner,
        "chat_key": chat_key,
        "current": True,
        "thread_id": found.thread_id if found else uuid.uuid4().hex,
        "title": title,
        "summary": found.summary if found else "",
        "summarized_through": found.summarized_through if found else 0,
        "started_at": now,
        "updated_at": now,
    }
    return int((await db.execute(insert(conversations).returning(conversations.c.id), row)).scalar_one())


async def close(db: Connection, chat_key: str) -> None:
    """End a chat's current conversation, so that its next question starts afresh."""
    await db.execute(update(conversations).filter_by(chat_key=chat_key, current=True).values(current=False))


async def resume(db: Connection, conversation_id: int, chat_key: str) -> None:
    await close(db, chat_key)
    await change(db, conversation_id, chat_key=chat_key, current=True, updated_at=time.time())


async def remove(db: Connection, conversation_id: int) -> None:
    """Delete a conversation that was never shown or indexed, with its turns. Any other needs `erasure`."""
    await db.execute(delete(conversations).filter_by(id=conversation_id))


async def change(db: Connection, conversation_id: int, **values: Any) -> None:
    await db.execute(update(conversations).where(conversations.c.id == conversation_id), values)


async def get(db: Connection, conversation_id: int) -> Conversation | None:
    return await _find_one(db, id=conversation_id)


async def current(db: Connection, chat_key: str) -> Conversation | None:
    return await _find_one(db, chat_key=chat_key, current=True)


async def recent(
    db: Connection, memory_owner: str | None, limit: int | None = None, offset: int = 0
) -> list[Conversation]:
    """List an owner's conversations, or with None everyone's, the last used first."""
    query = select(conversations).order_by(conversations.c.updated_at.desc(), conversations.c.id.desc())
    rows = await db.execute(
        (query.filter_by(memory_owner=memory_owner) if memory_owner else query).limit(limit).offset(offset)
    )
    return [Conversation(**row) for row in rows.mappings()]


def as_title(text: str) -> str:
    title = " ".join(text.split())
    return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"


async def _find_one(db: Connection, **wanted: object) -> Conversation | None:
    row = (await db.execute(select(conversations).filter_by(**wanted))).mappings().first()
    return Conversation(**row) if row else None
