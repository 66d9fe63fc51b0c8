"""This module runs work off to the side, in tasks that nobody waits for and in threads that may never return."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from threading import Thread
from typing import Any, TypeVar

from askhop.core.translator import Failure

log = logging.getLogger(__name__)

T = TypeVar("T")


class Background:
    """A Background keeps hold of the tasks that nobody waits for, logs their failures and cancels them at the end."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def finish(self) -> None:
        """Wait for all work, and for any that it starts."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.finish()

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("Background work failed: %s", error, exc_info=None if isinstance(error, Failure) else error)


async def run_in_own_thread(call: Callable[[], T]) -> T:
    """Run a blocking call. Unlike with `asyncio.to_thread`, a stuck one holds up neither other calls nor the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)
