"""The usage table counts tokens and their cost, by day (UTC), person and model."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, text

from memory.database import Connection
from memory.schema import usage


@dataclass(frozen=True)
class Spent:
    model: str
    tokens: int
    cost: float = 0
    """The cost is in dollars, or 0 where the price is unknown."""
    cached_tokens: int = 0
    thinking_tokens: int = 0


_AMOUNTS = ("tokens", "cost", "cached_tokens", "thinking_tokens")
_ADD = text(
    "INSERT INTO usage (day, asker, model, tokens, cost, cached_tokens, thinking_tokens)"
    " VALUES (:day, :asker, :model, :tokens, :cost, :cached_tokens, :thinking_tokens)"
    " ON CONFLICT (day, asker, model) DO UPDATE SET "
    + ", ".join(f"{name} = usage.{name} + excluded.{name}" for name in _AMOUNTS)
)


async def add(db: Connection, asker: str, charge: Spent) -> None:
    await db.execute(_ADD, {"day": _day(0), "asker": asker, **vars(charge)})


async def sum_by_model(db: Connection, asker: str | None, days: int) -> list[Spent]:
    """Add up what an asker, or with None everyone, has spent over so many days up to today."""
    query = select(usage.c.model, *(func.sum(usage.c[name]) for name in _AMOUNTS)).where(usage.c.day > _day(days))
    rows = await db.execute((query.where(usage.c.asker == asker) if asker else query).group_by(usage.c.model))
    return [Spent(*row) for row in rows]


def _day(days_ago: int) -> str:
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()
