"""This module tells /health whether the bot can do its work."""

import asyncio
import time

from memory.database import Database, StorageError

DATABASE_SECONDS = 3
TICKER_SECONDS = 30


class Health:
    """Health tracks the database, the ticker and the flow of updates.

    Whoever gets updates calls `beat` each time that they flow. `patience` seconds without it are a stall.
    """

    def __init__(self, database: Database, patience: float) -> None:
        self._database, self._patience = database, patience
        self._last_beat: float | None = None
        self._last_tick: float | None = None
        self._writing: asyncio.Task[str] | None = None

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    def tick(self) -> None:
        """Record that the ticker has checked for schedules that are due."""
        self._last_tick = time.monotonic()

    async def report(self) -> dict[str, str]:
        """Return the state of each part, which is "ok" if it works. The ticker is named only when it does not."""
        database = await self._check_database()
        if self._last_beat is None:
            return {"telegram": "connecting", "database": database}
        is_ticking = self._last_tick is None or time.monotonic() - self._last_tick < TICKER_SECONDS
        return {
            "telegram": "ok" if time.monotonic() - self._last_beat < self._patience else "stalled",
            "database": database,
        } | ({} if is_ticking else {"schedules": "stalled"})

    async def aclose(self) -> None:
        if self._writing:
            self._writing.cancel()
            await asyncio.wait([self._writing])

    async def _check_database(self) -> str:
        if self._database.is_damaged:
            return "damaged"
        if self._database.is_vacuuming:
            return "ok"  # Writers wait on purpose, and a supervisor's restart would only begin the vacuum again.
        # Callers share one trial, so that they cannot queue up in front of the bot's own writes.
        if not self._writing or self._writing.done():
            self._writing = asyncio.create_task(self._try_writing())
        done, _ = await asyncio.wait([self._writing], timeout=DATABASE_SECONDS)
        return done.pop().result() if done else "locked"

    async def _try_writing(self) -> str:
        try:
            await self._database.try_writing()
        except StorageError:
            return "unwritable"
        return "ok"
