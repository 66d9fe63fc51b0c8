"""A group that becomes a supergroup gets a new id. Its memory follows."""

from sqlalchemy import func, update

from memory import conversations, index, people, preferences, schema
from memory.database import Connection


async def move_group(db: Connection, old: int, new: int) -> None:
    """Telegram announces the change in both chats, so a second call changes nothing."""
    before, after = f"group:{old}", f"group:{new}"
    if await conversations.current(db, f"{new}:0"):
        await conversations.close(db, f"{old}:0")
    for table in (schema.conversations, schema.turns):
        place = func.replace(table.c.place, f"{old}:", f"{new}:")
        await db.execute(update(table).filter_by(scope=before).values(scope=after, place=place))
    for table in (schema.facts, schema.documents, schema.notes):
        await db.execute(update(table).filter_by(scope=before).values(scope=after))
    await index.move_scope(db, before, after)
    await people.move(db, str(old), str(new))
    await preferences.move(db, before, after)
