"""The preferences table holds small choices that outlive conversations, such as a person's strategy in a chat."""

from sqlalchemy import bindparam, delete, select, text

from memory.database import Connection
from memory.schema import preferences

_LOAD = select(preferences).where(preferences.c.owner == bindparam("owner"))
_SAVE = text(
    "INSERT INTO preferences (owner, name, value) VALUES (:owner, :name, :value)"
    " ON CONFLICT (owner, name) DO UPDATE SET value = excluded.value"
)


async def load(db: Connection, owner: str) -> dict[str, str]:
    rows = await db.execute(_LOAD, {"owner": owner})
    return {row.name: row.value for row in rows}


async def save(db: Connection, owner: str, name: str, value: str) -> None:
    await db.execute(_SAVE, {"owner": owner, "name": name, "value": value})


async def move(db: Connection, old: str, new: str) -> None:
    """Give a memory owner's preferences, and people's own preferences for its chat, to another owner."""
    at_home = (preferences.c.owner == old) | preferences.c.name.endswith(f"@{old}")
    for row in (await db.execute(delete(preferences).where(at_home).returning(preferences))).all():
        await save(db, new if row.owner == old else row.owner, row.name.replace(f"@{old}", f"@{new}"), row.value)
