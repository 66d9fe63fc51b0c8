"""Opens the database that the settings name, for commands with or without a model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from askhop.catalogue import Failure
from askhop.settings import Settings
from memory import calls, deliveries
from memory.database import FILE_NAME, Database, StorageError, open_database


@asynccontextmanager
async def open_storage(settings: Settings, *, create: bool = True) -> AsyncIterator[Database]:
    file = settings.data_dir / FILE_NAME
    if not create and not file.exists():
        raise Failure("no_database", file=file)
    try:
        async with open_database(settings.data_dir) as database:
            await prune(database)
            yield database
    except StorageError as error:
        raise Failure("database", file=file, cause=error) from None


async def prune(database: Database) -> None:
    async with database.write() as db:
        await calls.prune(db)
        await deliveries.prune(db)
