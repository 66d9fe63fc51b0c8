"""The queue for one process is asyncio tasks, with a lock for each queue key."""

import asyncio
import logging
from collections.abc import Iterable
from weakref import WeakValueDictionary

from askhop.engine.queues import TURNS_AT_ONCE, Work
from memory.turns import Turn

log = logging.getLogger(__name__)


class LocalQueue:
    is_local = True

    def __init__(self, work: Work) -> None:
        self._work, self._room = work, asyncio.Semaphore(TURNS_AT_ONCE)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def submit(self, turn: Turn, *, started: bool = False) -> None:
        if running := self._tasks.get(turn_id := turn.id):
            if turn.options.taps:  # The run that asked for approval is about to end.
                running.add_done_callback(lambda task: None if task.cancelled() else self.submit(turn))
            return
        lock = self._locks.setdefault(turn.queue_key, asyncio.Lock())
        self._tasks[turn_id] = task = asyncio.create_task(self._run(lock, turn_id, turn if started else None))
        task.add_done_callback(lambda _: self._tasks.pop(turn_id))

    def cancel(self, turn_ids: Iterable[int]) -> None:
        for turn_id in turn_ids:
            if task := self._tasks.get(turn_id):
                task.cancel()

    async def aclose(self) -> None:
        self.cancel(self._tasks)
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _run(self, lock: asyncio.Lock, turn_id: int, started: Turn | None) -> None:
        if self._room.locked():
            started = None  # It may change while it waits.
        async with lock, self._room:
            try:
                await self._work(turn_id, started)
            except Exception:
                log.exception("Turn %d could not be finished", turn_id)
