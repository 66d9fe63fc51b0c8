"""This module hides turns from the model. They stay in the person's history."""

from sqlalchemy import ColumnElement, select, update

from memory.conversations import drop_titles
from memory.database import Connection
from memory.schema import conversations, turns
from memory.search import index


def owned_by(memory_owner: str) -> ColumnElement[bool]:
    """Return the condition for an owner's turns. It goes by their conversations, whose `memory_owner` has an index."""
    return turns.c.conversation_id.in_(select(conversations.c.id).filter_by(memory_owner=memory_owner))


async def hide_turns(db: Connection, turn_ids: list[int]) -> None:
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(hidden_from_model=True))
    await index.hide(db, "turn", turn_ids)
    # A title or a summary may have put the same thing in other words.
    await drop_titles(db, turn_ids)
    thread_ids = await db.scalars(
        select(conversations.c.thread_id).join(turns).where(turns.c.id.in_(turn_ids)).distinct()
    )
    await drop_summaries(db, list(thread_ids))


async def drop_summaries(db: Connection, thread_ids: list[str]) -> None:
    """Empty the summaries of threads. Each is written anew from the latest turns, after the next answer."""
    emptied = update(conversations).values(summary="", summarized_through=0)
    await db.execute(emptied.where(conversations.c.thread_id.in_(thread_ids)))
