"""These helpers store past turns directly, for tests that need more than a chat could give, and inspect the result."""

import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

from sqlalchemy import MetaData, select

from memory import conversations, turns
from memory.backends.copying import TABLES, copy
from memory.backends.postgres import Postgres
from memory.backends.sqlite import Sqlite
from memory.migrations import migrate
from memory.search import index

RELEASES_FOLDER = Path(__file__).with_name("releases")


async def store(database, said, **fields):
    """Store (asker, question) pairs. Each is asked in private, unless `fields` name a memory owner and a chat key."""
    async with database.write() as db:
        stored = []
        for asker, text in said:
            where = {"memory_owner": f"user:{asker}", "chat_key": f"{asker}:0", "day": ""} | fields
            turn = await turns.add(db, turns.Question(asker=str(asker), question=text, strategy="chat", **where))
            await turns.change(db, turn.id, status="answered", answer="Noted.")
            stored.append(turn)
        await index.add(db, map(index.entry_of, stored))
    return stored


async def start_afresh(database, asker):
    async with database.write() as db:
        await conversations.close(db, f"{asker}:0")


async def dump_rows(database):
    """Return every row as text. They become tuples first, since a Row's own text leaves out most of a long value."""
    async with database.read() as db:
        return str([list(map(tuple, await db.execute(select(table)))) for table in TABLES])


async def copy_unmigrated(file, database_url):
    """Give an empty Postgres the schema and the rows of a release's SQLite file, as if that release had run on it."""
    old = MetaData()
    async with (
        aclosing(Sqlite(file)) as stored,
        aclosing(Postgres(database_url)) as postgres,
        stored.read() as source,
        postgres.write() as target,
    ):
        version = (await source.exec_driver_sql("SELECT version_num FROM alembic_version")).scalar_one()
        await target.run_sync(migrate, version)
        await target.run_sync(old.reflect, only=lambda name, _: name != "alembic_version")
        await copy(source, target, old.sorted_tables)


def count_on_disk(database, word):
    """Count a word in the database's files.

    Another process reads them, since a close here would drop SQLite's locks.
    """
    code = (
        "import glob, sys; print(sum(open(f, 'rb').read().count(sys.argv[2].encode()) for f in glob.glob(sys.argv[1])))"
    )
    return int(subprocess.check_output([sys.executable, "-S", "-c", code, f"{database.file}*", word]))
