"""The default database: one SQLite file."""

import asyncio
import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event

from memory.backends import scrubber
from memory.database import (
    Connection,
    Database,
    DiskFull,
    MemoryOwners,
    StorageError,
    as_storage_errors,
)
from memory.migrations import migrate

log = logging.getLogger(__name__)

FILE_NAME = "askhop.db"
RESERVE_BYTES = 2**19
_BEGIN = "BEGIN IMMEDIATE"


class Sqlite(Database):
    """It has one writer at a time, whatever the scope."""

    def __init__(self, file: Path) -> None:
        # With no isolation level, the driver leaves it to us to begin transactions.
        options = {"isolation_level": None, "timeout": 10}
        super().__init__(URL.create("sqlite+aiosqlite", database=str(file)), connect_args=options)
        self.file = file
        # A queue here is fair, while SQLite's busy loop is not, and it leaves the pool to readers.
        self._writer = asyncio.Lock()
        self._scrubbing = asyncio.Lock()
        event.listen(self.engine.sync_engine, "connect", _configure)

    @asynccontextmanager
    async def write(self, memory_owner: MemoryOwners = None) -> AsyncIterator[Connection]:
        async with self._writer, self.read() as db:
            await db.exec_driver_sql(_BEGIN)
            yield db
            await db.commit()

    async def check(self) -> None:
        """Read every page, and raise StorageError if one is damaged."""
        async with self.read() as db:
            verdict = (await db.exec_driver_sql("PRAGMA integrity_check(1)")).scalar_one()
        if verdict != "ok":
            raise StorageError(" ".join(verdict.split()))

    def has_room_for(self, characters: int) -> bool:
        # With its index a character takes about four bytes, and they are written twice: to the log, then the file.
        return shutil.disk_usage(self.file.parent).free > 8 * characters

    async def try_writing(self) -> None:
        async with self.write() as db:
            version = (await db.exec_driver_sql("PRAGMA user_version")).scalar_one()
            await db.exec_driver_sql(f"PRAGMA user_version = {version:d}")

    async def checkpoint(self) -> None:
        async with self.read() as db:
            await db.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    async def scrub(self) -> None:
        """Leave no byte of what was deleted in the file or its log."""
        async with self._scrubbing:
            command = sys.executable, "-I", "-S", scrubber.__file__, self.file
            child = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE)
            try:
                _, complaint = await child.communicate()
            finally:
                if child.returncode is None:
                    child.kill()
                    await child.wait()
        if child.returncode:
            raise StorageError(complaint.decode(errors="replace").strip())

    async def back_up(self, file: Path) -> None:
        async with self.read() as db:
            await db.exec_driver_sql("VACUUM INTO ?", (str(file),))

    async def _handle_error(self, error: StorageError) -> None:
        await super()._handle_error(error)
        if isinstance(error, DiskFull):
            await self._reclaim_log()

    async def _reclaim_log(self) -> None:
        """The log keeps the space that a failed transaction took. To empty it takes room too, hence the reserve."""
        with suppress(StorageError, OSError), as_storage_errors():
            _get_reserve_path(self.file).unlink(missing_ok=True)
            async with self.engine.connect() as db:
                await db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            await asyncio.to_thread(_make_reserve, self.file)


@asynccontextmanager
async def open_sqlite(folder: Path) -> AsyncIterator[Sqlite]:
    async with aclosing(Sqlite(folder / FILE_NAME)) as database:
        try:
            await asyncio.to_thread(_prepare, database.file)
        except OSError as error:
            raise StorageError(str(error)) from None
        async with database.write() as db:
            await db.run_sync(migrate)
        await asyncio.to_thread(_make_reserve, database.file)
        yield database


def _get_reserve_path(file: Path) -> Path:
    return file.with_suffix(".reserve")


def _make_reserve(file: Path) -> None:
    """Hold some of the disk, unless that would take the last of it. A disk may compress zeros away."""
    with suppress(OSError):
        if not _get_reserve_path(file).exists() and shutil.disk_usage(file.parent).free > 2 * RESERVE_BYTES:
            _get_reserve_path(file).write_bytes(os.urandom(RESERVE_BYTES))


def _prepare(file: Path) -> None:
    """SQLite takes a file that was emptied or lost for a new one. Nobody should find that out from an empty memory."""
    if not file.exists():
        if Path(f"{file}-wal").exists():
            raise StorageError(f"it is missing. Restore a backup, or delete {file.name}-wal to start afresh")
        log.warning("There is no database at %s, so a new one is made", file)
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    elif not file.stat().st_size:
        raise StorageError("the file is empty. Restore a backup, or delete it to start afresh")


def _configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
