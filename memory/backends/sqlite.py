"""This module implements the default database, which is one SQLite file."""

import asyncio
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event

from memory import turns, vacuums
from memory.backends import sqlite_driver
from memory.database import Connection, Database, DiskFull, MemoryOwners, StorageError, as_storage_errors
from memory.migrations import migrate

log = logging.getLogger(__name__)

FILE_NAME = "askhop.db"
RESERVE_BYTES = 2**19
BUSY_SECONDS = 10
"""We wait this long for another program to release the database."""
SMALL_FILE_BYTES = 20 * 10**6
"""A file up to this size is vacuumed after every erasure, since that takes well under a second."""
QUIET_SECONDS = 10 * 60
"""A larger file is vacuumed once nobody has asked anything for this long."""
VACUUM_INTERVAL_SECONDS = 24 * 3600
OVERDUE_SECONDS = 7 * 24 * 3600
"""A vacuum that has been owed for this long no longer waits for a quiet time, which a busy bot may never have."""


class Sqlite(Database):
    """Sqlite is the database in one file. It has one writer at a time, whatever the memory owner."""

    def __init__(self, file: Path) -> None:
        # With no isolation level, the driver leaves it to us to begin transactions.
        options = {"isolation_level": None, "timeout": BUSY_SECONDS, "async_creator_fn": sqlite_driver.connect}
        super().__init__(URL.create("sqlite+aiosqlite", database=str(file)), connect_args=options)
        self.file = file
        # A queue here is fair, while SQLite's busy loop is not, and it leaves the pool to readers.
        self._writer = asyncio.Lock()
        event.listen(self.engine.sync_engine, "connect", _configure)

    @asynccontextmanager
    async def write(self, memory_owner: MemoryOwners = None) -> AsyncIterator[Connection]:
        async with self._writer, self.read() as db:
            await db.exec_driver_sql("BEGIN IMMEDIATE")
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
        """Empty the log of deleted rows, which `secure_delete` has zeroed in the file, and arrange for a vacuum.

        A row that has moved between pages may have left a stray copy in their unused space. Only VACUUM clears those.
        """
        async with self.write() as db:
            await vacuums.add_owed(db)
        await self._truncate_log()
        if self.file.stat().st_size <= SMALL_FILE_BYTES:
            await self._vacuum()

    async def vacuum_if_due(self) -> None:
        async with self.read() as db:
            owed_since, last_done_at = await vacuums.load_times(db)
            now = time.time()
            if owed_since is None or now - (last_done_at or 0) < VACUUM_INTERVAL_SECONDS:
                return
            is_quiet = await turns.is_quiet_since(db, now - QUIET_SECONDS)
        if is_quiet or now - owed_since > OVERDUE_SECONDS:
            await self._vacuum()

    async def back_up(self, file: Path) -> None:
        async with self.read() as db:
            await db.exec_driver_sql("VACUUM INTO ?", (str(file),))

    async def _vacuum(self) -> None:
        """Rewrite the file from its live rows. If that cannot be done now, the vacuum stays owed."""
        # SQLite builds a temporary copy, and writes that to the log.
        needed = 2 * self.file.stat().st_size
        if shutil.disk_usage(self.file.parent).free < needed:
            log.warning("The vacuum after an erasure is put off: it needs %.1f MB of free disk space", needed / 10**6)
            return
        try:
            async with self._writer, self.read() as db:
                last_owed_id = await vacuums.find_last_owed(db)
                if last_owed_id is None:
                    return
                self.is_vacuuming = True
                try:
                    await db.exec_driver_sql("VACUUM")
                finally:
                    self.is_vacuuming = False
            await self._truncate_log()
            async with self.write() as db:
                await vacuums.mark_done(db, last_owed_id)
        except StorageError as error:
            log.warning("The vacuum after an erasure is put off: %s", error)

    async def _truncate_log(self) -> None:
        """Copy the log into the file and cut it to nothing, or raise StorageError if SQLite does not confirm that."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            await self.checkpoint()  # This does most of the copying, while nobody waits.
            async with self._writer:
                if await asyncio.to_thread(_try_truncating_log, self.file):
                    return
            if time.monotonic() > deadline:
                raise StorageError("another program is reading it")
            await asyncio.sleep(0.05)

    async def _handle_error(self, error: StorageError) -> None:
        await super()._handle_error(error)
        if isinstance(error, DiskFull):
            await self._reclaim_log()

    async def _reclaim_log(self) -> None:
        """Free the space that a failed transaction took in the log. That takes room too, which the reserve gives."""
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


def _try_truncating_log(file: Path) -> bool:
    try:
        # Writers wait while a checkpoint waits for readers, so this connection soon gives up.
        with closing(sqlite3.connect(file, timeout=0.05)) as connection:
            is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        raise StorageError(str(error)) from None
    return not is_busy


def _get_reserve_path(file: Path) -> Path:
    return file.with_suffix(".reserve")


def _make_reserve(file: Path) -> None:
    """Hold some of the disk, unless that would take the last of it.

    The bytes are random, so none is compressed away.
    """
    with suppress(OSError):
        if not _get_reserve_path(file).exists() and shutil.disk_usage(file.parent).free > 2 * RESERVE_BYTES:
            _get_reserve_path(file).write_bytes(os.urandom(RESERVE_BYTES))


def _prepare(file: Path) -> None:
    """Refuse a file that was emptied or lost, which SQLite would silently take for a new database."""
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
