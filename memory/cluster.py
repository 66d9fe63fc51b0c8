"""What processes that share a Postgres know of each other: who is alive, and who has just sent a message.

Times are the server's, since the machines' clocks may differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Column, Double, MetaData, Table, Text, cast, delete, extract, func, insert, select, update

from memory.database import Connection

metadata = MetaData()

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("seconds", Double, nullable=False),
    Column("until", Double, nullable=False),
)

_NOW = cast(extract("epoch", func.clock_timestamp()), Double)
# How long a request may be on its way. After that its process is taken to have died.
FLIGHT_SECONDS = 5


@dataclass(frozen=True)
class Limit:
    """At most `count` requests in any `seconds`."""

    key: str
    count: int
    seconds: float


async def beat(db: Connection, worker: str) -> None:
    if not (await db.execute(update(workers).filter_by(id=worker).values(seen_at=_NOW))).rowcount:
        await db.execute(insert(workers).values(id=worker, seen_at=_NOW))


async def leave(db: Connection, worker: str) -> None:
    await db.execute(delete(workers).filter_by(id=worker))


async def drop_silent(db: Connection, seconds: float) -> None:
    await db.execute(delete(workers).where(workers.c.seen_at < _NOW - seconds))


async def alive(db: Connection) -> set[str]:
    return set(await db.scalars(select(workers.c.id)))


async def lease(db: Connection, holder: str, limits: Sequence[Limit]) -> float:
    """Take a place under each of the limits and return 0, or take none and return how long to wait at least."""
    await db.execute(select(func.pg_advisory_xact_lock(func.hashtext("askhop leases"))))
    await db.execute(delete(leases).where(leases.c.until < _NOW))
    taken = select(leases.c.key, func.count(), func.min(leases.c.until) - _NOW).group_by(leases.c.key)
    by_key = {limit.key: limit for limit in limits}
    rows = await db.execute(taken.where(leases.c.key.in_(by_key)))
    if waits := [min(wait, by_key[key].seconds) for key, count, wait in rows if count >= by_key[key].count]:
        return float(max(*waits, 0.01))
    until = _NOW + FLIGHT_SECONDS
    new = [{"holder": holder, "key": one.key, "seconds": one.seconds, "until": until + one.seconds} for one in limits]
    await db.execute(insert(leases).values(new))
    return 0


async def release(db: Connection, holder: str) -> None:
    """The request has been answered, so its places come free once their seconds have passed."""
    await db.execute(update(leases).filter_by(holder=holder).values(until=_NOW + leases.c.seconds))
