"""The pacer keeps the bot within Telegram's rate limits, at the moment of sending."""

import asyncio
import math
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from askhop.settings import TelegramSettings
from memory.backends import cluster
from memory.backends.cluster import RateLimit
from memory.database import StorageError

if TYPE_CHECKING:
    from memory.backends.postgres import Postgres

LULL_SECONDS = 15
QUIET_SECONDS = 2
"""A burst is over after so long without a rush of messages. A shorter gap may only mean that the processor is busy."""


class Window:
    """A Window allows at most `count` requests in any `seconds`.

    A slot comes free that long after the response, so that delays on the way cannot bunch requests up at Telegram.
    """

    def __init__(self, count: int, seconds: float) -> None:
        self._slots = asyncio.Semaphore(count)
        self._count, self._seconds = count, seconds
        self._wanted = 0

    @property
    def load(self) -> float:
        """The load is 1 when every slot is taken, and more when requests are waiting."""
        return self._wanted / self._count

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        self._wanted += 1
        try:
            await self._slots.acquire()
        except asyncio.CancelledError:
            self._wanted -= 1
            raise
        try:
            yield
        finally:
            asyncio.get_running_loop().call_later(self._seconds, self._release)

    def _release(self) -> None:
        self._wanted -= 1
        self._slots.release()


class Pacer:
    def __init__(self, settings: TelegramSettings) -> None:
        self.interval = settings.chat_send_interval
        self._group_limit = settings.group_sends_per_minute
        self._overall = Window(settings.sends_per_second, 1)
        self._previews = Window(settings.sends_per_second, 1)
        # A window lives as long as a request or its timer refers to it.
        self._windows: WeakValueDictionary[tuple[str, int], Window] = WeakValueDictionary()
        self._held: dict[int, asyncio.Event] = {}
        self._rushed_at = -math.inf

    @asynccontextmanager
    async def sending(self, chat: int) -> AsyncIterator[None]:
        """Wait for the right to send or edit one message."""
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._window("chat", chat, 1, self.interval).slot())
            if chat < 0:
                await stack.enter_async_context(self._group(chat).slot())
            while chat in self._held:
                await self._held[chat].wait()
            await stack.enter_async_context(self._overall.slot())
            if self._overall.load > 0.5:
                self._rushed_at = time.monotonic()
            yield

    @asynccontextmanager
    async def previewing(self, chat: int) -> AsyncIterator[bool]:
        """Yield whether a draft or a typing sign may go now. These have a limit of their own, and never wait."""
        own = self._window("preview", chat, 1, self.interval * 0.8)
        if self.pressed(chat) or own.load or self._previews.load >= 1:
            yield False
        else:
            async with own.slot(), self._previews.slot():
                yield True

    def pressed(self, chat: int, load: float = 0.5) -> bool:
        """Say whether Telegram has told this chat to wait, or a limit that it shares is used beyond `load`."""
        return chat in self._held or self._overall.load > load or (chat < 0 and self._group(chat).load > load)

    @property
    def is_congested(self) -> bool:
        """The bot is congested when any message, to whichever chat, would have to wait."""
        return self._overall.load >= 1

    async def wait_for_lull(self) -> None:
        """Wait, for a while, until a burst of messages is over. Work that nobody waits for then does not slow it."""
        for _ in range(LULL_SECONDS):
            if time.monotonic() > self._rushed_at + QUIET_SECONDS:
                return
            await asyncio.sleep(1)

    def hold(self, chat: int, seconds: float) -> None:
        """Make this chat alone wait."""
        if chat not in self._held:
            self._held[chat] = asyncio.Event()
            asyncio.get_running_loop().call_later(seconds, lambda: self._held.pop(chat).set())

    def _group(self, chat: int) -> Window:
        return self._window("group", chat, self._group_limit, 60)

    def _window(self, kind: str, chat: int, count: int, seconds: float) -> Window:
        return self._windows.setdefault((kind, chat), Window(count, seconds))


class SharedPacer(Pacer):
    """A SharedPacer serves several processes on one token. Each send also takes its slots in the database."""

    def __init__(self, settings: TelegramSettings, database: "Postgres") -> None:
        super().__init__(settings)
        self._per_second, self._database = settings.sends_per_second, database

    @asynccontextmanager
    async def sending(self, chat: int) -> AsyncIterator[None]:
        limits = [RateLimit("all", self._per_second, 1), RateLimit(f"chat {chat}", 1, self.interval)]
        limits += [RateLimit(f"group {chat}", self._group_limit, 60)] if chat < 0 else []
        holder = uuid.uuid4().hex
        async with super().sending(chat):
            # While the database is away, this process's own limits are the best that we have.
            with suppress(StorageError):
                await self._lease(holder, limits)
            try:
                yield
            finally:
                with suppress(StorageError):
                    async with self._database.read() as db:
                        await cluster.release(db, holder)

    async def _lease(self, holder: str, limits: list[RateLimit]) -> None:
        while True:
            async with self._database.read() as db:
                wait = await cluster.lease(db, holder, limits)
            if not wait:
                return
            await asyncio.sleep(wait)
