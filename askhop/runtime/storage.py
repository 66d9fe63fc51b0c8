"""This module opens the database that the settings name, and keeps it clean while it is open."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from askhop.core.translator import Failure
from askhop.runtime.background import Background
from askhop.settings import Settings
from memory.backends.sqlite import FILE_NAME, open_sqlite
from memory.database import Database, StorageError
from memory.forgetting import erasure, erasure_jobs, purge
from memory.search import indexing, reindexing

if TYPE_CHECKING:
    from memory.backends.postgres import Postgres

log = logging.getLogger(__name__)

CLEANUP_SECONDS = 3600
VACUUM_CHECK_SECONDS = 600


@asynccontextmanager
async def open_storage(settings: Settings, *, create: bool = True) -> AsyncIterator[Database]:
    """Open the database. While it is open, expired data is erased, and unfinished erasures and indexing are finished.

    A command that only reads passes `create=False`. The first cleanup is then over before it reads.
    """
    file = settings.data_dir / FILE_NAME
    async with AsyncExitStack() as stack:
        stack.enter_context(_explain_errors(describe_location(settings)))
        database: Database
        if settings.database_url:
            database = postgres = await stack.enter_async_context(aclosing(_make_postgres(settings)))
            if await postgres.is_unused():
                if file.exists():
                    raise Failure("not_moved", file=file)
                log.warning("Nothing is stored yet at %s", describe_location(settings))
            await postgres.migrate()
        elif create or file.exists():
            database = await stack.enter_async_context(open_sqlite(settings.data_dir))
        else:
            raise Failure("no_database", file=file)
        background = await stack.enter_async_context(aclosing(Background()))
        with _postpone_on_error():
            await erasure.prune(database, settings.memory.keep_days)
            async with database.read() as db:
                if await erasure_jobs.list_pending(db):
                    background.start(_finish_erasures(database))
        if not create:
            await background.finish()
        background.start(_clean_up_hourly(database, settings.memory.keep_days))
        background.start(_vacuum_when_due(database))
        background.start(_refresh_index(database))
        yield database


async def move_to_postgres(settings: Settings) -> dict[str, int]:
    """Copy the SQLite store, all or nothing, and count the rows of each table. The file stays as it is."""
    if not settings.database_url:
        raise Failure("no_database_url")
    if not (file := settings.data_dir / FILE_NAME).exists():
        raise Failure("no_database", file=file)
    with _explain_errors(file), lock_data_dir(settings):
        async with open_sqlite(settings.data_dir) as source, aclosing(_make_postgres(settings)) as target:
            await source.check()
            with _explain_errors(describe_location(settings)):
                return await target.migrate(taking=source)


async def reindex(settings: Settings) -> None:
    file = settings.data_dir / FILE_NAME
    with _explain_errors(describe_location(settings)):
        if settings.database_url:
            async with aclosing(_make_postgres(settings)) as postgres:
                await postgres.migrate()
                await reindexing.reindex_postgres(postgres)
        elif file.exists():
            with lock_data_dir(settings):
                await reindexing.reindex_sqlite(settings.data_dir)
        else:
            raise Failure("no_database", file=file)


@contextmanager
def lock_data_dir(settings: Settings) -> Iterator[None]:
    """Hold the lock of the bot that runs on a SQLite file. A second bot would take up the same unfinished turns."""
    try:
        lock = FileLock(settings.data_dir / "askhop.lock", timeout=0).acquire()
    except Timeout:
        raise Failure("second_copy", folder=settings.data_dir) from None
    with lock:
        yield


def describe_location(settings: Settings) -> str:
    """Say where the database is, in a form with no password."""
    if not settings.database_url:
        return str(settings.data_dir / FILE_NAME)
    parts = urlsplit(settings.database_url)
    return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def _clean_up_hourly(database: Database, keep_days: int) -> None:
    while True:
        await asyncio.sleep(CLEANUP_SECONDS)
        with _postpone_on_error():
            await erasure.prune(database, keep_days)
        await _finish_erasures(database)


async def _vacuum_when_due(database: Database) -> None:
    while True:
        # The wait comes first, since messages that arrived during a restart are still to be fetched.
        await asyncio.sleep(VACUUM_CHECK_SECONDS)
        with _postpone_on_error():
            await database.vacuum_if_due()


async def _refresh_index(database: Database) -> None:
    while True:
        try:
            return await indexing.refresh_index(database)
        except StorageError as error:
            log.error("The search index could not be brought up to date (%s). The next try is within the hour", error)
        await asyncio.sleep(CLEANUP_SECONDS)


async def _finish_erasures(database: Database) -> None:
    with _postpone_on_error():
        await purge.finish_erasures(database)


@contextmanager
def _postpone_on_error() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        log.error("Old or erased data could not be removed (%s). The next try is within the hour", error)


def _make_postgres(settings: Settings) -> "Postgres":
    if not (find_spec("psycopg") and find_spec("dbos")):
        raise Failure("no_extra", extra="postgres")
    from memory.backends.postgres import Postgres

    return Postgres(settings.database_url)


@contextmanager
def _explain_errors(where: object) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise Failure("database", file=where, cause=error) from None
