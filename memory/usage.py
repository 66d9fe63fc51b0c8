"""Tokens and their cost, by day (UTC), person and model."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, insert, select, update

from memory.database import Connection
from memory.schema import usage


@dataclass(frozen=True)
class Spent:
    model: str
    tokens: int
    cost: float
    """In dollars, or 0 where the price is unknown."""


async def add(db: Connection, asker: str, model: str, tokens: int, cost: float) -> None:
    key = {"day": _day(0), "asker": asker, "model": model}
    more = update(usage).filter_by(**key).values(tokens=usage.c.tokens + tokens, cost=usage.c.cost + cost)
    if not (await db.execute(more)).rowcount:
        await db.execute(insert(usage).values(**key, tokens=tokens, cost=cost))


async def spent(db: Connection, asker: str | None, days: int) -> list[Spent]:
    """Over so many days up to today. With no asker, by everyone."""
    query = select(usage.c.model, func.sum(usage.c.tokens), func.sum(usage.c.cost)).where(usage.c.day > _day(days))
    rows = await db.execute((query.where(usage.c.asker == asker) if asker else query).group_by(usage.c.model))
    return [Spent(*row) for row in rows]


def _day(days_ago: int) -> str:
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()
