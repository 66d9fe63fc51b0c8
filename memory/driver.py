"""aiosqlite, with one trip to its thread for each statement. As it comes, it makes four."""

import sqlite3
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import aiosqlite
from aiosqlite.context import contextmanager


class _Cursor(aiosqlite.Cursor):
    """Reads all its rows at once, which also leaves nothing to close."""

    async def execute(self, sql: str, parameters: Iterable[Any] | None = None) -> Self:
        bound = tuple(parameters or ())
        self._rows: list[sqlite3.Row] = await self._execute(lambda: self._cursor.execute(sql, bound).fetchall())  # type: ignore[no-untyped-call]
        return self

    async def fetchall(self) -> list[sqlite3.Row]:
        return self._rows

    async def close(self) -> None:
        pass


class _Connection(aiosqlite.Connection):
    @contextmanager
    async def cursor(self) -> aiosqlite.Cursor:
        return _Cursor(self, self._conn.cursor())

    async def rollback(self) -> None:
        if self.in_transaction:
            await super().rollback()


def connect(file: str, **options: Any) -> aiosqlite.Connection:
    return _Connection(partial(sqlite3.connect, file, **options | {"check_same_thread": False}), iter_chunk_size=64)
