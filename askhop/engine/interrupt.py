"""Cuts off a turn's calls without ending the turn, which can then answer from what it has."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from askhop.core.translator import Failure


class Interrupt:
    """While it is set, calls fail: those under way, and new ones."""

    def __init__(self) -> None:
        self.is_set = False
        self._calls: set[asyncio.Timeout] = set()

    def set(self) -> None:
        self.is_set = True
        while self._calls:
            self._calls.pop().reschedule(0)

    def clear(self) -> None:
        self.is_set = False

    @asynccontextmanager
    async def guard(self) -> AsyncIterator[None]:
        if self.is_set:
            raise Failure("interrupted")
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                self._calls.add(timeout)
                yield
        except TimeoutError:
            if timeout.expired():
                raise Failure("interrupted") from None
            raise
        finally:
            self._calls.discard(timeout)
