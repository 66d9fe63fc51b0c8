"""This module builds the search index anew from the turns and documents, which fixes one that is damaged."""

from contextlib import aclosing
from pathlib import Path

from sqlalchemy import select, update

from memory import schema, turns
from memory.backends import copying
from memory.backends.sqlite import FILE_NAME, Sqlite, open_sqlite
from memory.database import Connection, Database, StorageError
from memory.migrations import migrate
from memory.search import index, index_schema

BATCH = 500


async def reindex_postgres(database: Database) -> None:
    """Rebuild the index in one transaction."""
    async with database.write() as db:
        await db.exec_driver_sql(f"TRUNCATE {', '.join(index_schema.metadata.tables)}")
        await _index_everything(db)


async def reindex_sqlite(folder: Path) -> None:
    """Rebuild the index in a new file, which then replaces the old, since SQLite cannot drop a damaged table."""
    file = folder / FILE_NAME
    new = file.with_suffix(".new")
    _delete(new)
    try:
        async with (
            open_sqlite(folder) as old,
            old.write() as source,
            aclosing(Sqlite(new)) as fresh,
            fresh.write() as target,
        ):
            await target.run_sync(migrate)
            await copying.copy(source, target, schema.metadata.sorted_tables)
            await _index_everything(target)
        _replace(file, new)
    finally:
        _delete(new)


async def _index_everything(db: Connection) -> None:
    finished = select(schema.turns).where(schema.turns.c.status.in_(["answered", "failed"])).order_by(schema.turns.c.id)
    last = 0
    while batch := await turns.fetch(db, finished.where(schema.turns.c.id > last).limit(BATCH)):
        await index.add_finished_turns(db, batch)
        last = batch[-1].id
    # The next start indexes these in the background.
    await db.execute(update(schema.documents).values(index_from=0))


def _replace(file: Path, new: Path) -> None:
    # The last connection to close takes the log away.
    if Path(f"{file}-wal").exists():
        raise StorageError("another program has it open")
    new.chmod(file.stat().st_mode)
    new.replace(file)


def _delete(file: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)
