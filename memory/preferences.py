"""Small choices that outlive conversations, such as a person's strategy in a chat."""

from sqlalchemy import delete, insert, select

from memory.database import Connection
from memory.schema import preferences


async def load(db: Connection, owner: str) -> dict[str, str]:
    rows = await db.execute(select(preferences).where(preferences.c.owner == owner))
    return {row.name: row.value for row in rows}


async def save(db: Connection, owner: str, name: str, value: str) -> None:
    await db.execute(delete(preferences).filter_by(owner=owner, name=name))
    await db.execute(insert(preferences).values(owner=owner, name=name, value=value))
