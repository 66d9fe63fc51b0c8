"""These tables tell processes that share a Postgres which of them are alive, and which have just sent a message.

Times are the server's, since the machines' clocks may differ.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import (
    Column,
    Double,
    MetaData,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    extract,
    func,
    insert,
    select,
    text,
    update,
)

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

_CLOCK = "CAST(extract(epoch FROM clock_timestamp()) AS float)"
_WANTED = "json_to_recordset(:limits) AS wanted (key text, count int, seconds float)"
_WAITS = f"""
    SELECT least(min(until) - {_CLOCK}, wanted.seconds) FROM leases JOIN {_WANTED} USING (key)
    GROUP BY key, wanted.count, wanted.seconds HAVING count(*) >= wanted.count"""
# Every send of every process takes this lock. Sent as one message, these statements hold it for no trip at all.
_TAKE = text(f"""
    SET LOCAL synchronous_commit = off;
    SELECT pg_advisory_xact_lock(hashtext('askhop leases'));
    DELETE FROM leases WHERE until < {_CLOCK};
    INSERT INTO leases (holder, key, seconds, until)
    SELECT :holder, key, seconds, {_CLOCK} + {FLIGHT_SECONDS} + seconds FROM {_WANTED} WHERE NOT EXISTS ({_WAITS})
""").bindparams(*(bindparam(name, type_=Text, literal_execute=True) for name in ("holder", "limits")))
_FIND_WAIT = text(f"""
    SELECT CASE WHEN EXISTS (SELECT FROM leases WHERE holder = :holder) THEN 0 ELSE greatest(max(wait), 0.01) END
    FROM ({_WAITS}) AS waits (wait)""")
_RELEASE = text(
    f"SET LOCAL synchronous_commit = off; UPDATE leases SET until = {_CLOCK} + seconds WHERE holder = :holder"
).bindparams(bindparam("holder", type_=Text, literal_execute=True))


@dataclass(frozen=True)
class RateLimit:
    """A RateLimit allows at most `count` requests in any `seconds`."""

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


async def is_anyone_alive(db: Connection, seconds: float) -> bool:
    """Say whether any process has beaten within so many seconds. The row of one that was killed may still be there."""
    return await db.scalar(select(workers.c.id).where(workers.c.seen_at > _NOW - seconds).limit(1)) is not None


async def lease(db: Connection, holder: str, limits: Sequence[RateLimit]) -> float:
    """Take a slot under each of the limits and return 0, or take none and return how long to wait at least.

    Call it, and `release`, outside any transaction.
    """
    parameters = {"holder": holder, "limits": json.dumps([vars(limit) for limit in limits])}
    await db.execute(_TAKE, parameters)
    return float((await db.execute(_FIND_WAIT, parameters)).scalar_one())


async def release(db: Connection, holder: str) -> None:
    """Record that a request has been answered, so that its slots come free once their seconds have passed."""
    await db.execute(_RELEASE, {"holder": holder})
