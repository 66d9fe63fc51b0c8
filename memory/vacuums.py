"""The vacuums table records that erasures have made a vacuum of the SQLite file necessary, and when the last one ran.

It describes one file, so it is not copied to another database, and on Postgres it stays empty.
"""

import time

from sqlalchemy import Column, Double, Integer, MetaData, Table, delete, func, insert, select, update

from memory.database import Connection

metadata = MetaData()

vacuums = Table(
    "vacuums",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owed_at", Double, nullable=False),
    Column("done_at", Double),
)

_IS_OWED = vacuums.c.done_at.is_(None)


async def add_owed(db: Connection) -> None:
    await db.execute(insert(vacuums).values(owed_at=time.time()))


async def find_last_owed(db: Connection) -> int | None:
    last_id: int | None = await db.scalar(select(func.max(vacuums.c.id)).where(_IS_OWED))
    return last_id


async def load_times(db: Connection) -> tuple[float | None, float | None]:
    """Return since when a vacuum has been owed, and when the last one was done."""
    owed_since = await db.scalar(select(func.min(vacuums.c.owed_at)).where(_IS_OWED))
    return owed_since, await db.scalar(select(func.max(vacuums.c.done_at)))


async def mark_done(db: Connection, last_owed_id: int) -> None:
    """Record a vacuum. One that became owed after it began stays owed."""
    await db.execute(delete(vacuums).where(vacuums.c.id < last_owed_id))
    await db.execute(update(vacuums).filter_by(id=last_owed_id).values(done_at=time.time()))
