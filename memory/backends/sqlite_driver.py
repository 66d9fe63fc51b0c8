"""This module adapts aiosqlite so that a statement makes one trip to the connection's thread, and not four.

SQLAlchemy opens a cursor, executes, fetches all rows and closes the cursor, and rolls back after each use of a
connection. A trip costs more than most statements, so only the calls that reach SQLite are sent to the thread.
"""

import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import aiosqlite
from aiosqlite.context import contextmanager


class _Cursor(aiosqlite.Cursor):
    _rows: Iterable[sqlite3.Row] = ()

    async def execute(self, sql: str, parameters: Any = None) -> Self:
        def run() -> list[sqlite3.Row]:
            try:
                return self._cursor.execute(sql, parameters or ()).fetchall()
            except sqlite3.Error:
                self._cursor.close()  # The traceback holds the cursor, whose statement would keep the file open.
                raise

        self._rows = await self._execute(run)  # type: ignore[no-untyped-call]
        return self

    async def fetchall(self) -> Iterable[sqlite3.Row]:
        return self._rows

    async def close(self) -> None:
        """Do nothing, since a statement whose rows were all fetched holds no lock."""


class _Connection(aiosqlite.Connection):
    @contextmanager
    async def cursor(self) -> aiosqlite.Cursor:
        return _Cursor(self, self._conn.cursor())

    async def rollback(self) -> None:
        if self.in_transaction:
            await super().rollback()


def connect(file: str, **options: Any) -> aiosqlite.Connection:
    connection = _Connection(
        partial(sqlite3.connect, file, **options | {"check_same_thread": False}), iter_chunk_size=64
    )
    connection._thread.daemon = True
    return connection
