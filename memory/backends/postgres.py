"""This module implements the database that several machines can share. It needs the postgres extra."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from psycopg.abc import Buffer
from psycopg.errors import InsufficientPrivilege
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import event, exists, make_url, select
from sqlalchemy.exc import ProgrammingError

from memory.backends import copying
from memory.backends.sqlite import Sqlite
from memory.database import Connection, Database, MemoryOwners, StorageError
from memory.migrations import is_blank, migrate
from memory.schema import turns, usage

# A machine that vanishes must not keep its locks, nor leave us waiting on a dead connection.
_SESSION = "SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '30s'"
_NETWORK = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 20_000}
# Some connections are left to readers, even while every writer waits for a lock.
CONNECTIONS, WRITERS = 10, 8
_EVERYONE = "hashtext('askhop writer')"


class Postgres(Database):
    """Postgres is the database on a server. Writers take advisory locks in one order, so they cannot deadlock.

    First comes the lock on everyone, which writers that name their memory owners share. Then come the owners' own
    locks, by rising key.
    """

    def __init__(self, url: str) -> None:
        super().__init__(
            make_url(url).set(drivername="postgresql+psycopg"),
            connect_args={"client_encoding": "utf8", "prepare_threshold": None, **_NETWORK},
            pool_size=CONNECTIONS,
            # A read is then one trip to the server and not three. Writers begin their own transactions.
            isolation_level="AUTOCOMMIT",
        )
        event.listen(self.engine.sync_engine, "connect", _configure)
        self._writers = asyncio.Semaphore(WRITERS)
        # An owner's writers queue here first: they keep their order, and one busy owner holds one connection.
        self._queues = WeakValueDictionary[int, asyncio.Lock]()

    @asynccontextmanager
    async def write(self, memory_owner: MemoryOwners = None) -> AsyncIterator[Connection]:
        owners = (memory_owner,) if isinstance(memory_owner, str) else memory_owner or ()
        keys = sorted({zlib.crc32(owner.encode()) for owner in owners})
        locks = [f"pg_advisory_xact_lock{'_shared' if keys else ''}({_EVERYONE})"]
        locks += [f"pg_advisory_xact_lock(1, {key - 2**31:d})" for key in keys]
        async with AsyncExitStack() as stack:
            for key in keys:
                await stack.enter_async_context(self._queues.setdefault(key, asyncio.Lock()))
            async with self._writers, self.read() as db:
                await db.exec_driver_sql("; SELECT ".join(["BEGIN", *locks]))
                yield db
                await db.commit()

    @asynccontextmanager
    async def write_nondurable(self) -> AsyncIterator[Connection]:
        """Open a transaction that does not queue with the writers, for tables that they never touch."""
        async with self.read() as db:
            await db.exec_driver_sql("BEGIN; SET LOCAL synchronous_commit = off")
            yield db
            await db.commit()

    async def is_unused(self) -> bool:
        """Return whether nothing is stored yet. Tables alone say nothing, since any command makes them."""
        async with self.read() as db:
            return await db.run_sync(is_blank) or not await db.scalar(
                select(exists(select(usage.c.day)) | exists(select(turns.c.id)))
            )

    async def migrate(self, taking: Sqlite | None = None) -> dict[str, int]:
        """Bring the schema up to date. In the same transaction, take in another store, and count its rows by table."""
        try:
            async with self.write() as db:
                await db.run_sync(migrate)
                if not taking:
                    return {}
                # Its write lock keeps the source still.
                async with taking.write() as source:
                    return await copying.copy(source, db)
        except ProgrammingError as error:
            if isinstance(error.orig, InsufficientPrivilege):
                raise StorageError(error.orig.diag.message_primary) from None
            raise

    def has_room_for(self, characters: int) -> bool:
        return True

    async def try_writing(self) -> None:
        async with self.write("health") as db:
            await db.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")

    async def checkpoint(self) -> None:
        """Do nothing, since the server makes its own checkpoints."""

    async def scrub(self) -> None:
        """Free the deleted rows' space. Postgres overwrites it, and its log, in its own time."""
        async with self.read() as db:
            await db.exec_driver_sql(f"VACUUM {', '.join(table.name for table in copying.TABLES)}")

    async def vacuum_if_due(self) -> None:
        """Do nothing, since `scrub` puts nothing off here."""

    async def back_up(self, file: Path) -> None:
        async with aclosing(Sqlite(file)) as backup, backup.write() as target, self.read() as source:
            await target.run_sync(migrate)
            await source.execution_options(isolation_level="REPEATABLE READ")
            await copying.copy(source, target)


class _WithoutNul(StrDumperUnknown):
    """This dumper replaces NUL, which Postgres refuses in text, so that one pasted by chance blocks no chat."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\ufffd"))


def _configure(connection: Any, _: object) -> None:
    connection.driver_connection.adapters.register_dumper(str, _WithoutNul)
    connection.cursor().execute(_SESSION)
    connection.commit()
