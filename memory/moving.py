"""This module moves a group's memory when the group becomes a supergroup and gets a new id."""

from sqlalchemy import func, update

from memory import conversations, people, preferences, schedules, schema
from memory.database import Connection
from memory.forgetting.erasure_jobs import trash_of
from memory.forgetting.hiding import owned_by
from memory.search import index


async def move_group(db: Connection, old: int, new: int) -> None:
    """Give all that a group has stored to its new id. Telegram announces that twice, so a repeat changes nothing."""
    before, after = f"group:{old}", f"group:{new}"
    if await conversations.current(db, f"{new}:0"):
        await conversations.close(db, f"{old}:0")
    for table, theirs in (
        (schema.turns, owned_by(before)),
        (schema.conversations, schema.conversations.c.memory_owner == before),
    ):
        chat_key = func.replace(table.c.chat_key, f"{old}:", f"{new}:")
        await db.execute(update(table).where(theirs).values(memory_owner=after, chat_key=chat_key))
    for table in (schema.facts, schema.documents, schema.attachments, schema.notes, schema.erasures):
        await db.execute(update(table).filter_by(memory_owner=before).values(memory_owner=after))
    for table in (schema.conversations, schema.documents):
        await db.execute(update(table).filter_by(memory_owner=trash_of(before)).values(memory_owner=trash_of(after)))
    await index.move_owner(db, before, after)
    await people.move(db, str(old), str(new))
    await preferences.move(db, before, after)
    await schedules.move(db, old, new)
