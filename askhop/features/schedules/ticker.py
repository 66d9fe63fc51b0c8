"""The ticker starts a turn for each schedule that is due. Any number of processes may tick at once."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, cast
from zoneinfo import ZoneInfo

from askhop.core.translator import Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.queues import Queue
from askhop.features.schedules import watch
from askhop.features.schedules.feature import Schedules
from askhop.features.schedules.timing import advance, note_leap, undo_leap
from askhop.settings import DisplayMode
from memory import preferences, schedules, turns
from memory.database import Connection, StorageError
from memory.schedules import Due, Schedule
from memory.turn_records import Options, Origin, Run
from memory.turns import Question, Turn

log = logging.getLogger(__name__)

BATCH = 20
LATE_SECONDS = 60
# Changes made here wake the ticker. It looks anyway, for those of other processes and for a clock that jumps.
LOCAL_SECONDS, SHARED_SECONDS = 10, 0.5
RESUBMIT_SECONDS = 10
# The share of Telegram's limit on sends that schedules may take. The rest is left to answers.
SEND_SHARE = 0.75

PauseCause = Literal["broken", "not_admitted"]


class _NotAdmitted(Exception):
    """A schedule is due whose owner may no longer use the bot there."""


@dataclass
class Ticker:
    app: App
    queue: Queue
    may_run: Callable[[Connection, Schedule], Awaitable[bool]]
    """This says whether a schedule's owner may still use the bot there."""
    is_congested: Callable[[], bool]
    """This says whether messages are already waiting to be sent."""
    report_paused: Callable[[Schedule, PauseCause], Awaitable[None]]
    """This tells a schedule's owner why it was paused. It stores no turn, since that may be what fails."""
    beat: Callable[[], None] = lambda: None
    """This is called for each round that went well."""
    _started_at: float = field(default_factory=time.time)
    _next_start: float = 0
    _latest_time: float = float("inf")

    @asynccontextmanager
    async def ticking(self) -> AsyncIterator[None]:
        self.beat()
        task = self.app.background.start(self._run())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _run(self) -> None:
        changed, resubmit_at = self.app.get_feature(Schedules).changed, float("inf") if self.queue.is_local else 0.0
        while True:
            changed.clear()
            try:
                if time.monotonic() > resubmit_at:
                    await self._resubmit()
                    resubmit_at = float("inf") if self.queue.is_local else time.monotonic() + RESUBMIT_SECONDS
                await self._follow_clock_back()
                wait = await self._start_due()
                self.beat()
            except StorageError as error:
                log.error("Schedules wait for the database: %s", error)
                wait, resubmit_at = 2, 0
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait, LOCAL_SECONDS if self.queue.is_local else SHARED_SECONDS)):
                    await changed.wait()

    async def _follow_clock_back(self) -> None:
        """At the start, and when the clock has been put back, restore what a clock that was ahead has moved on."""
        now = time.time()
        if now < self._latest_time:
            self._started_at = min(self._started_at, now)
            async with self.app.database.read() as db:
                leapt = [one for one in await schedules.list_leapt(db) if undo_leap(one, now) != one]
            for found in leapt:
                async with self.app.database.write(found.memory_owner) as db:
                    if schedule := await schedules.get(db, id=found.id):
                        await schedules.save(db, undo_leap(schedule, now))
        self._latest_time = now

    async def _start_due(self) -> float:
        """Start the schedules that are due, and return the seconds until the next one."""
        async with self.app.database.read() as db:
            upcoming = await schedules.upcoming(db, limit=BATCH)
        for due in upcoming:
            if (wait := due.next_at - time.time()) > 0:
                return wait
            await self._wait_for_room()
            await self._start(due)
        return 0 if upcoming else float("inf")

    async def _wait_for_room(self) -> None:
        """Wait for room to send, so that a burst waits in the table and not in front of people's questions."""
        interval = 1 / (SEND_SHARE * self.app.settings.telegram.sends_per_second)
        await asyncio.sleep(self._next_start - time.monotonic())
        while self.is_congested():
            self.beat()
            await asyncio.sleep(interval)
        self._next_start = time.monotonic() + interval

    async def _start(self, due: Due) -> None:
        try:
            async with self.app.database.write(due.memory_owner) as db:
                turn = await self._claim(due, db)
            if turn:
                self.queue.submit(turn)
        except StorageError:
            raise
        except _NotAdmitted:
            await self._pause(due, "not_admitted")
        except Exception:
            # It would be first in line for ever.
            log.exception("Schedule %d hit a bug, and is paused", due.id)
            await self._pause(due, "broken")

    async def _pause(self, due: Due, cause: PauseCause) -> None:
        async with self.app.database.write(due.memory_owner) as db:
            await schedules.pause(db, id=due.id)
        self.app.background.start(self._report(due, cause))

    async def _report(self, due: Due, cause: PauseCause) -> None:
        async with self.app.database.read() as db:
            schedule = await schedules.get(db, id=due.id, status="paused")
        if schedule:
            await self.report_paused(schedule, cause)

    async def _claim(self, due: Due, db: Connection) -> Turn | None:
        """Move a schedule on and store its turn in one transaction, so that only one process gets each time."""
        if not (schedule := await schedules.get(db, **vars(due), status="active")):
            return None
        if not await self.may_run(db, schedule):
            raise _NotAdmitted
        now, turn = time.time(), None
        self._latest_time = max(self._latest_time, now)
        following = advance(note_leap(schedule, now), now)
        # While Telegram or the model is away, runs do not pile up behind the first.
        if following.status == "done" or not await turns.filter_undelivered(db, [schedule.run_id]):
            due_at = float(schedule.seen.get("due_at", due.next_at))
            is_late = due_at < max(self._started_at, now - LATE_SECONDS)
            turn = await submit_run(db, self.app, schedule, Run(schedule.id, schedule.kind, due_at, is_late))
        await schedules.save(db, replace(following, run_id=turn.id) if turn else following)
        return turn

    async def _resubmit(self) -> None:
        """Queue stored runs again, since a process may have died or lost the database before it queued one."""
        async with self.app.database.read() as db:
            undelivered = await turns.undelivered(db)
        for turn in undelivered:
            if turn.origin.run:
                self.queue.submit(turn)


async def submit_run(db: Connection, app: App, schedule: Schedule, run: Run) -> Turn:
    """Store one run of a schedule as a turn, with its owner's choices of today."""
    chosen, settings = await preferences.load(db, schedule.owner), app.settings
    language = chosen.get("language") or schedule.language
    display = settings.telegram.group_display if schedule.chat < 0 else settings.telegram.display
    display = (
        cast(DisplayMode, chosen.get(f"display@{schedule.memory_owner}") or display)
        if schedule.kind == "ask"
        else "off"
    )
    is_rich = chosen.get(f"tables@{schedule.memory_owner}") == "rich"
    origin = Origin(schedule.chat, schedule.topic, schedule.message, display, is_rich, username=schedule.username)
    common: dict[str, Any] = {
        "memory_owner": schedule.memory_owner,
        "asker": schedule.owner,
        "speaker": schedule.speaker,
        "language": language,
        "day": datetime.now(ZoneInfo(schedule.zone)).date().isoformat(),
        "model": chosen.get("model", ""),
        "options": Options(zone=schedule.zone, extract_facts=False),
        "origin": replace(origin, run=run),
    }
    if schedule.kind == "remind":
        asked = Translator(language)("schedule.due", text=schedule.text)
        question = Question(**common, chat_key=schedule.chat_key, question=asked, strategy="")
        return await lifecycle.submit_answered(db, question, schedule.text, has_outside_text=schedule.has_outside_text)
    if schedule.kind == "watch":
        chat_key = f"{schedule.chat_key}:watch {schedule.id}"
        return await lifecycle.submit(
            db, Question(**common, chat_key=chat_key, question=schedule.text, strategy=watch.NAME)
        )
    name = app.default_strategy(chosen.get(f"strategy@{schedule.memory_owner}", "")).name
    return await lifecycle.submit(
        db, Question(**common, chat_key=schedule.chat_key, question=schedule.text, strategy=name)
    )
