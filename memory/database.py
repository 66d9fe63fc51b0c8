"""What the rest of askhop knows of its database, whether that is SQLite or Postgres."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

T = TypeVar("T")
Connection = AsyncConnection
MemoryOwners = str | tuple[str, ...] | None
"""Whose rows a transaction changes: those of one scope, of several, or of anyone."""

ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,  # Keeps people's text out of error messages.
    "json_serializer": partial(json.dumps, ensure_ascii=False),
}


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
    """A scope has one writer at a time, across all processes. So a transaction may read and then write without a race.

    Example: `async with database.write(turn.memory_owner) as db: await facts.add(db, fact)`
    """

    def __init__(self, url: URL, **engine_options: Any) -> None:
        self.engine = create_async_engine(
            url,
            max_overflow=0,
            pool_timeout=None,
            pool_use_lifo=True,  # The connection used last has the warmest cache.
            **ENGINE_OPTIONS,
            **engine_options,
        )
        self.is_damaged = False
        """Whether any query has met a corrupt page."""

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
        """A transaction, on disk when the block ends. Await nothing slow inside: other writers wait.

        Leave `memory_owner` out only if it may change anyone's rows, since then it runs alone. A row that several
        owners share, as in `usage`, must be changed in one statement.
        """

    async def run_read(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Like `read`, for what every turn does. See `run_write`."""
        async with self.read() as db:
            return await work(db)

    async def run_write(self, memory_owner: MemoryOwners, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Like `write`, for what every turn does: it is several times quicker on SQLite.

        `work` may run on another thread, so it must not touch tasks, locks or clients of the caller's event loop.
        Once begun, it may commit although its caller is cancelled.
        """
        async with self.write(memory_owner) as db:
            return await work(db)

    async def aclose(self) -> None:
        await self.engine.dispose()

    async def _handle_error(self, error: StorageError) -> None:
        self.is_damaged |= isinstance(error, DatabaseDamaged)

    @abstractmethod
    def has_room_for(self, characters: int) -> bool:
        """Whether a text of this length can be stored and indexed, as far as can be told from here."""

    @abstractmethod
    async def try_writing(self) -> None:
        """Change nothing, yet write, since only a real write finds a full disk."""

    @abstractmethod
    async def checkpoint(self) -> None:
        """Let the write-ahead log reuse its space, without making anyone wait."""

    @abstractmethod
    async def scrub(self) -> None:
        """Leave as little as can be of what was deleted."""

    @abstractmethod
    async def back_up(self, file: Path) -> None:
        """Make a consistent copy as one SQLite file, while others read and write."""
