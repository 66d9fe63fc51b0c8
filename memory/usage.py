"""The usage table counts tokens and their cost, by day (UTC), person and model.

The last days on which a person's daily limit was reached and lifted are two of their preferences.
"""

from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta

from sqlalchemy import bindparam, func, select, text

from memory import preferences
from memory.database import Connection
from memory.schema import preferences as preference_rows
from memory.schema import usage

EVERYONE = "*"
"""This stands in an asker's place for all people together."""


@dataclass(frozen=True)
class Spent:
    """Spent is what one call has used, or the sum of many calls to one model."""

    model: str
    tokens: int
    cost: float = 0
    """The cost is in dollars, or 0 where the price is unknown."""
    cached_tokens: int = 0
    thinking_tokens: int = 0
    cache_write_tokens: int = 0
    discount_tokens: int = 0
    """The tokens that no limit counts, since they were cheap or free. Writing to a cache can make this negative."""

    @property
    def counted_tokens(self) -> int:
        return self.tokens - self.discount_tokens


_AMOUNTS = [field.name for field in fields(Spent)[1:]]
_ADD = text(
    f"INSERT INTO usage (day, asker, model, {', '.join(_AMOUNTS)})"
    f" VALUES (:day, :asker, :model, :{', :'.join(_AMOUNTS)})"
    " ON CONFLICT (day, asker, model) DO UPDATE SET "
    + ", ".join(f"{name} = usage.{name} + excluded.{name}" for name in _AMOUNTS)
)
_COUNT_ALL = select(func.sum(usage.c.tokens - usage.c.discount_tokens)).where(usage.c.day == bindparam("day"))
_COUNT_ONE = _COUNT_ALL.where(usage.c.asker == bindparam("asker"))
_MARK_REACHED = text(
    "INSERT INTO preferences (owner, name, value) VALUES (:asker, 'limit_reached', :day)"
    " ON CONFLICT (owner, name) DO UPDATE SET value = :day WHERE preferences.value != :day RETURNING owner"
)


async def add(db: Connection, asker: str, charge: Spent) -> None:
    await db.execute(_ADD, {"day": today(), "asker": asker, **vars(charge)})


async def sum_by_model(db: Connection, asker: str, days: int) -> list[Spent]:
    """Add up what an asker has spent over so many days up to today."""
    period = usage.c.day.between(_day(days - 1), today())
    query = select(usage.c.model, *(func.sum(usage.c[name]) for name in _AMOUNTS)).where(period).group_by(usage.c.model)
    return [Spent(*row) for row in await db.execute(query if asker == EVERYONE else query.filter_by(asker=asker))]


async def count_today(db: Connection, asker: str) -> int:
    """Return the tokens that count against an asker's daily limit."""
    return await db.scalar(_COUNT_ALL if asker == EVERYONE else _COUNT_ONE, {"day": today(), "asker": asker}) or 0


async def mark_limit_reached(db: Connection, asker: str) -> bool:
    """Record that an asker's limit has stopped a call, and return whether that is the first time today."""
    return bool((await db.execute(_MARK_REACHED, {"asker": asker, "day": today()})).all())


async def lift_limit(db: Connection, asker: str) -> None:
    await preferences.save(db, asker, "limit_lifted", today())


async def is_lifted(db: Connection, asker: str) -> bool:
    return (await preferences.load(db, asker)).get("limit_lifted") == today()


async def list_stopped(db: Connection) -> list[str]:
    """List the askers who have reached their limit today, and for whom it is not lifted."""
    marked = select(preference_rows.c.owner).filter_by(value=today())
    query = marked.filter_by(name="limit_reached").except_(marked.filter_by(name="limit_lifted"))
    return sorted(await db.scalars(query))


def today() -> str:
    return _day(0)


def _day(days_ago: int) -> str:
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()
