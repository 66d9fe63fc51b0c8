"""Long work on the database, cut so small that no chat notices it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from sqlalchemy import Row, Select

from memory.database import Connection, Database

T = TypeVar("T")

ROWS = 100
"""To a transaction, of those that hold text."""
CALLING_TURNS = 20
"""A turn's stored calls can hold whole pages."""


@asynccontextmanager
async def write_batch(database: Database, memory_owner: str | None) -> AsyncIterator[Connection]:
    """A transaction of a long job. The checkpoint keeps the log small, and lets other processes write."""
    async with database.write(memory_owner) as db:
        yield db
    await database.checkpoint()


async def read_batches(database: Database, query: Select[Any], size: int = ROWS) -> AsyncIterator[list[int]]:
    """The ids that a query selects, again and again, until the caller has dealt with them all."""
    while ids := [row[0] for row in await read_rows(database, query.limit(size))]:
        yield ids


async def read_rows(database: Database, query: Select[Any]) -> Sequence[Row[Any]]:
    async with database.read() as db:
        return (await db.execute(query)).all()


def split(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
