"""The notes table holds what strategies keep between questions: Reflexion's lessons and Self-Discover's structures."""

import time
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from memory.database import Connection
from memory.schema import notes

MAX_PER_KIND = 200


@dataclass(frozen=True)
class StoredNote:
    id: int
    memory_owner: str
    kind: str
    topic: str
    text: str
    saved_at: float


async def of_owner(db: Connection, memory_owner: str) -> list[StoredNote]:
    """List an owner's notes, the newest first."""
    rows = await db.execute(select(notes).filter_by(memory_owner=memory_owner).order_by(notes.c.id.desc()))
    return [StoredNote(**row) for row in rows.mappings()]


async def remove(db: Connection, memory_owner: str, note_id: int) -> None:
    await db.execute(delete(notes).filter_by(memory_owner=memory_owner, id=note_id))


async def save(db: Connection, memory_owner: str, kind: str, topic: str, text: str) -> None:
    await db.execute(delete(notes).filter_by(memory_owner=memory_owner, kind=kind, topic=topic))
    await db.execute(
        insert(notes).values(memory_owner=memory_owner, kind=kind, topic=topic, text=text, saved_at=time.time())
    )
    oldest = (
        select(notes.c.id)
        .filter_by(memory_owner=memory_owner, kind=kind)
        .order_by(notes.c.id.desc())
        .offset(MAX_PER_KIND)
    )
    await db.execute(delete(notes).where(notes.c.id.in_(oldest)))
