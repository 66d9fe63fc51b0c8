"""This module shares something scarce, such as child processes, so that no one person can take all of it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

current_asker: ContextVar[str] = ContextVar("current_asker", default="")
"""The person for whom the running task works."""


class FairSlots:
    """FairSlots are a semaphore that leaves one slot to others, however many a person waits for.

    Example: `async with slots.hold(): ...`
    """

    def __init__(self, count: int) -> None:
        self._all, self._share = asyncio.Semaphore(count), count - 1
        self._own: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        own = self._own.setdefault(current_asker.get(), asyncio.Semaphore(self._share))
        async with own, self._all:
            yield
