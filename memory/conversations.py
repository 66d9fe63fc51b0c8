"""The conversations table groups turns. Each chat or topic has at most one current conversation."""

import time
import uuid
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from memory.database import Connection
from memory.schema import conversations, turns

IDLE_SECONDS = 6 * 3600
TITLE_LENGTH = 60
MODEL, SOMEONE = "model", "someone"
"""These stand in `titled_by` for the model, and for a person whose id is not known."""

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
    titled_by: str = ""
    """This is the id of the person who gave the title, MODEL, SOMEONE, or "" while it is a question's start."""
    titled_through: int = 0
    """This is the id of the last turn that the model read to write the title."""


@dataclass(frozen=True)
class Month:
    """A Month is a stretch of the list that `recent` gives."""

    name: str
    """This is the month as YYYY-MM."""
    offset: int
    count: int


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


async def rename(db: Connection, conversation_id: int, text: str, person: str) -> str:
    """Give a conversation a person's title, which the model never replaces, and return it as it is stored."""
    title = as_title(text)
    await change(db, conversation_id, title=title, titled_by=person)
    return title


async def reset_title(db: Connection, conversation_id: int) -> None:
    """Go back to the start of the first question that is not hidden. The model titles it after the next answer."""
    shown = select(turns.c.question).filter_by(conversation_id=conversation_id, hidden_from_model=False)
    question = await db.scalar(shown.where(turns.c.question != "").order_by(turns.c.id).limit(1))
    await change(db, conversation_id, title=as_title(question or ""), titled_by="", titled_through=0)


async def drop_titles(db: Connection, hidden_turn_ids: list[int]) -> None:
    """Reset the titles that were drawn from these turns, which are now hidden. A person's own title stays."""
    own = turns.alias()
    # Once the first turn is hidden, a later one may have given its question.
    is_first_hidden = select(own.c.hidden_from_model).where(own.c.conversation_id == conversations.c.id)
    is_first_hidden = is_first_hidden.order_by(own.c.id).limit(1)
    is_drawn = ((conversations.c.titled_by == MODEL) & (turns.c.id <= conversations.c.titled_through)) | (
        (conversations.c.titled_by == "") & is_first_hidden.scalar_subquery()
    )
    drawn = select(conversations.c.id).join(turns).where(turns.c.id.in_(hidden_turn_ids), is_drawn).distinct()
    for conversation_id in (await db.scalars(drawn)).all():
        await reset_title(db, conversation_id)


async def get(db: Connection, conversation_id: int) -> Conversation | None:
    return await _find_one(db, id=conversation_id)


async def by_id(db: Connection, memory_owner: str, ids: Collection[int]) -> dict[int, Conversation]:
    """Load those of these conversations that an owner has."""
    rows = await db.execute(select(conversations).where(conversations.c.id.in_(ids)))
    return {row["id"]: Conversation(**row) for row in rows.mappings() if row["memory_owner"] == memory_owner}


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


async def list_months(db: Connection, memory_owner: str, zone: tzinfo | None) -> list[Month]:
    """List the months in which an owner's conversations were last used, the latest first."""
    times = select(conversations.c.updated_at).filter_by(memory_owner=memory_owner)
    dates = (datetime.fromtimestamp(at, zone) for at in await db.scalars(times))
    months, offset = [], 0
    for (year, month), count in sorted(Counter((date.year, date.month) for date in dates).items(), reverse=True):
        months.append(Month(f"{year}-{month:02}", offset, count))
        offset += count
    return months


def as_title(text: str) -> str:
    title = " ".join(text.split())
    return title if len(title) <= TITLE_LENGTH else title[: TITLE_LENGTH - 1].rstrip() + "…"


async def _find_one(db: Connection, **wanted: object) -> Conversation | None:
    row = (await db.execute(select(conversations).filter_by(**wanted))).mappings().first()
    return Conversation(**row) if row else None
