import asyncio
import sqlite3
from contextlib import closing
from itertools import count

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from memory import preferences, schema, vacuums
from memory.backends import cluster
from memory.backends.sqlite import FILE_NAME, open_sqlite
from memory.database import StorageError
from memory.search import index_schema
from tests.conftest import on_both


@on_both
async def test_the_migrations_build_the_schema_that_the_code_uses(database):
    def differences(connection):
        ours = [schema.metadata, index_schema.metadata, cluster.metadata, vacuums.metadata]
        return compare_metadata(MigrationContext.configure(connection), ours)

    async with database.read() as db:
        assert await db.run_sync(differences) == []


@on_both
async def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError):
        async with database.write() as db:
            await preferences.save(db, "1", "colour", "red")
            raise ZeroDivisionError
    async with database.read() as db:
        assert await preferences.load(db, "1") == {}


@on_both
async def test_writers_lose_no_update_of_each_others(database):
    async def add_mark():
        async with database.write("1") as db:
            await preferences.save(db, "1", "marks", (await preferences.load(db, "1")).get("marks", "") + "x")

    await asyncio.gather(*(add_mark() for _ in range(20)))
    async with database.read() as db:
        assert await preferences.load(db, "1") == {"marks": "x" * 20}


@on_both
@pytest.mark.parametrize("cancellations", [1, 3])
async def test_a_write_that_is_cancelled_at_any_point_is_whole_or_absent_and_holds_nobody_up(database, cancellations):
    async def save_both(value):
        async with database.write("1") as db:
            await preferences.save(db, "1", "first", value)
            await preferences.save(db, "1", "second", value)

    # Each round cancels a little later, until the write gets through.
    for steps in count():
        task = asyncio.create_task(save_both(str(steps)))
        for _ in range(steps + steps**2 // 10):
            await asyncio.sleep(0)
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task])
        async with database.write("1") as db:
            saved = await preferences.load(db, "1")
        assert saved.get("first") == saved.get("second")
        if not task.cancelled():
            break
    assert task.exception() is None and saved["first"] == str(steps) and steps > 0


async def test_a_damaged_file_is_reported_and_left_as_it_is(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="not a database"):
        async with open_sqlite(tmp_path):
            pass
    assert (tmp_path / FILE_NAME).read_bytes() == b"not a database" * 100


async def test_a_database_from_a_newer_version_is_refused(database):
    with closing(sqlite3.connect(database.file)) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer askhop"):
        async with open_sqlite(database.file.parent):
            pass
