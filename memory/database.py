"""This module is the database API that the rest of askhop uses, whether the database is SQLite or Postgres."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Row, Select
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

T = TypeVar("T")
Connection = AsyncConnection
MemoryOwners = str | tuple[str, ...] | None
"""A transaction names whose rows it changes: one memory owner's, several owners', or with None anyone's."""

BATCH_ROWS = 100
"""A long job changes this many rows of text in one transaction."""


class StorageError(Exception):
    """The database is locked, full, damaged or out of reach. The message says which."""


class DiskFull(StorageError):
    """A transaction did not fit. A smaller one may."""


class DatabaseDamaged(StorageError):
    """A page is corrupt. Waiting will not cure it."""


# By SQLite's result code, or Postgres's SQLSTATE. A quota or a limit on file size comes as a failed write.
_ERROR_TYPES: dict[int | str | None, type[StorageError]] = {
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, "53100"), DiskFull),
    **dict.fromkeys((sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CORRUPT_INDEX, "XX001", "XX002"), DatabaseDamaged),
}


@contextmanager
def as_storage_errors() -> Iterator[None]:
    try:
        yield
    except (DataError, IntegrityError, ProgrammingError):
        raise  # These are our own bugs, and waiting will not cure them.
    except DBAPIError as error:
        code = getattr(error.orig, "sqlite_errorcode", None) or getattr(error.orig, "sqlstate", None)
        raise _ERROR_TYPES.get(code, StorageError)(str(error.orig).partition("\n")[0]) from None


class Database(ABC):
    """A Database gives out connections to read with, and transactions to write in.

    A memory owner has one writer at a time, across all processes, so a transaction may read and then write without a
    race.

    Example: `async with database.write(turn.memory_owner) as db: await facts.add(db, fact)`
    """

    def __init__(self, url: URL, **engine_options: Any) -> None:
        self.engine = create_async_engine(
            url,
            max_overflow=0,
            pool_timeout=None,
            pool_use_lifo=True,  # The connection used last has the warmest cache.
            hide_parameters=True,  # This keeps people's text out of error messages.
            json_serializer=partial(json.dumps, ensure_ascii=False),
            **engine_options,
        )
        self.is_damaged = False
        """This becomes true once any query has met a corrupt page."""
        self.is_vacuuming = False
        """This is true while the file is being rewritten, during which writers wait."""

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Connection]:
        try:
            with as_storage_errors():
                async with self.engine.connect() as db:
                    yield db
        except StorageError as error:
            await self._handle_error(error)
            raise

    @abstractmethod
    def write(self, memory_owner: MemoryOwners = None) -> AbstractAsyncContextManager[Connection]:
        """Open a transaction, which is on disk when the block ends. An error or a cancellation rolls it back.

        Await nothing slow inside, since other writers wait. Leave `memory_owner` out only if the transaction may change
        anyone's rows, since it then runs alone. A row that several owners share, as in `usage`, must be changed in one
        statement.
        """

    async def aclose(self) -> None:
        await self.engine.dispose()

    async def _handle_error(self, error: StorageError) -> None:
        self.is_damaged |= isinstance(error, DatabaseDamaged)

    @abstractmethod
    def has_room_for(self, characters: int) -> bool:
        """Return whether a text of this length can be stored and indexed, as far as can be told from here."""

    @abstractmethod
    async def try_writing(self) -> None:
        """Make a write that changes nothing, since only a real write finds a full disk."""

    @abstractmethod
    async def checkpoint(self) -> None:
        """Let the write-ahead log reuse its space, without making anyone wait."""

    @abstractmethod
    async def scrub(self) -> None:
        """Remove from the disk as much as possible of the rows that were deleted."""

    @abstractmethod
    async def vacuum_if_due(self) -> None:
        """Do the slow part of scrubbing that `scrub` has put off, if now is a good time for it."""

    @abstractmethod
    async def back_up(self, file: Path) -> None:
        """Make a consistent copy as one SQLite file, while others read and write."""


@asynccontextmanager
async def write_batch(database: Database, memory_owner: str | None) -> AsyncIterator[Connection]:
    """Open one transaction of a long job. The checkpoint after it keeps the log small, and lets others write."""
    async with database.write(memory_owner) as db:
        yield db
    await database.checkpoint()


async def read_batches(database: Database, query: Select[Any], size: int = BATCH_ROWS) -> AsyncIterator[list[int]]:
    """Yield the ids that a query selects, again and again, until the caller has dealt with them all."""
    while ids := [row[0] for row in await read_rows(database, query.limit(size))]:
        yield ids


async def read_rows(database: Database, query: Select[*tuple[Any, ...]]) -> Sequence[Row[*tuple[Any, ...]]]:
    async with database.read() as db:
        return (await db.execute(query)).all()


def split(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
