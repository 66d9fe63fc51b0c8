"""Runs a whole transaction on a thread that has a SQLite connection of its own.

aiosqlite makes four trips to its thread for each statement, which cost far more than the statement. Here the function
goes to the connection instead, so the queries are the same as everywhere else.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import sqlalchemy

from memory.database import Connection, as_storage_errors

T = TypeVar("T")


class ConnectionThread:
    """One thread, its connection and its event loop. All three start with the first transaction."""

    def __init__(self, engine: sqlalchemy.Engine, begin: str = "") -> None:
        self._engine, self._begin = engine, begin
        self._executor = ThreadPoolExecutor(1, "sqlite")
        self._runner = asyncio.Runner()
        self._connection: sqlalchemy.Connection | None = None

    async def run(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        return await asyncio.wrap_future(self._executor.submit(self._transact, work))

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._executor.submit(self._close))
        self._executor.shutdown(wait=False)

    def _transact(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        with as_storage_errors():
            connection = self._connection = self._connection or self._engine.connect()
            try:
                if self._begin:
                    connection.exec_driver_sql(self._begin)
                result = self._runner.get_loop().run_until_complete(work(cast(Connection, _Blocking(connection))))
                if self._begin:
                    connection.commit()
                return result
            finally:
                connection.rollback()

    def _close(self) -> None:
        self._runner.close()
        if self._connection:
            self._connection.close()


class _Blocking:
    """The part of an AsyncConnection that queries use, over a connection that blocks."""

    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self._connection, self.dialect = connection, connection.dialect

    async def execute(self, statement: sqlalchemy.Executable, parameters: Any = None) -> Any:
        return self._connection.execute(statement, parameters)

    async def scalar(self, statement: sqlalchemy.Executable, parameters: Any = None) -> Any:
        return self._connection.scalar(statement, parameters)

    async def scalars(self, statement: sqlalchemy.Executable, parameters: Any = None) -> Any:
        return self._connection.scalars(statement, parameters)

    async def exec_driver_sql(self, statement: str, parameters: Any = None) -> Any:
        return self._connection.exec_driver_sql(statement, parameters)
