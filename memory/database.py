"""Opens the database, brings it up to date, and hands out transactions."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event
from sqlalchemy.exc import DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from memory.migrations import NewerFormat, migrate

Connection = AsyncConnection

FILE_NAME = "askhop.db"


class StorageError(Exception):
    """The database is locked, full, damaged or out of reach. The message says which."""


class Database:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.engine = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(file)),
            # We begin transactions ourselves, and keep people's text out of error messages.
            connect_args={"isolation_level": None, "timeout": 10},
            hide_parameters=True,
            json_serializer=partial(json.dumps, ensure_ascii=False),
            max_overflow=0,
            pool_timeout=None,
        )
        event.listen(self.engine.sync_engine, "connect", _configure)
        # SQLite has one writer. A queue here is fair, while its own busy loop is not.
        self._writer = asyncio.Lock()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Connection]:
        with _explained():
            async with self.engine.connect() as db:
                yield db

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Connection]:
        """A transaction, on disk when the block ends. Await nothing slow inside: other writers wait."""
        async with self._writer, self.read() as db:
            await db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            await db.commit()

    async def scrub(self) -> None:
        """Rewrite the file and empty its log, so that nothing deleted can be read from the disk."""
        async with self._writer, self.read() as db:
            await db.exec_driver_sql("VACUUM")
            busy, *_ = (await db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")).one()
        if busy:
            raise StorageError("another program is reading it")

    async def copy(self, file: Path) -> None:
        """A consistent copy in one file, while others read and write."""
        async with self.read() as db:
            await db.exec_driver_sql("VACUUM INTO ?", (str(file),))


@asynccontextmanager
async def open_database(folder: Path) -> AsyncIterator[Database]:
    database = Database(folder / FILE_NAME)
    try:
        try:
            await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
            async with database.write() as db:
                await db.run_sync(migrate)
        except (OSError, NewerFormat) as error:
            raise StorageError(str(error)) from None
        yield database
    finally:
        await database.engine.dispose()


def _configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (IntegrityError, ProgrammingError):
        raise  # These are our own bugs, and waiting will not cure them.
    except DBAPIError as error:
        raise StorageError(str(error.orig)) from None
