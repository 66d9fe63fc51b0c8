"""A turn's life: `submit`, `answer`, `close`. No other module writes a turn's status or attempts.

`attempts` counts the runs that began and did not end cleanly. So it counts crashes, and the run in progress.
"""

import asyncio
import logging
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from askhop.core.context import Strategy
from askhop.core.translator import Failure, Translator
from askhop.engine import continuation, runner
from askhop.engine.journal import Journal
from askhop.engine.preparation import choose_strategy, open_context
from askhop.engine.result import CHECKING, Progress, Result
from askhop.engine.services import Services
from askhop.engine.turn_context import TurnContext
from askhop.features.claims.checking import save_evidence
from askhop.features.documents.attachments import Download, read_attachments
from askhop.features.documents.ingestion import store_upload
from askhop.features.schedules.scheduled_run import ScheduledRun
from askhop.settings import Settings
from memory import calls, turn_files, turns
from memory.database import Connection, Database, StorageError
from memory.search import index
from memory.turns import Question, Turn

log = logging.getLogger(__name__)

MAX_RESTARTS = 3


def max_paste_length(settings: Settings) -> int:
    """In characters. Any text beyond it is over a turn's budget of tokens."""
    return 4 * settings.budget.tokens


async def submit(db: Connection, question: Question, *, start: bool = False, original: Turn | None = None) -> Turn:
    """Store a question as a pending turn. It is accepted once the caller's transaction commits.

    With `start`, its first attempt is recorded too, and the caller runs it at once with `answer(started=True)`.
    `original` is the turn that it asks again.
    """
    sensed = tuple(step for step in original.steps if step.kind in runner.ATTACHMENT_STEPS) if original else ()
    turn = await turns.add(
        db, question, attempts=int(start), steps=sensed, hidden_from_model=bool(original and original.hidden_from_model)
    )
    if original and question.options.corrections:
        await calls.copy(db, original.id, turn.id)
    return turn


async def submit_answered(db: Connection, question: Question, answer: str) -> Turn:
    """Store a turn that needs no model, such as a reminder. Only its delivery is left."""
    return await turns.add(db, question, status="answered", answer=answer)


async def answer(
    services: Services, turn: Turn, progress: Progress, *, started: bool = False, download: Download | None = None
) -> Result:
    """Run a turn, and return its result once that is on disk. After a crash, call it again: no call is repeated.

    `download` fetches its attachments. If it is cancelled, or raises StorageError, the turn is still pending.
    """
    if turn.status != "pending":
        return await services.database.run_read(partial(_load_result, turn))
    crashes = turn.attempts - started
    async with services.quarantine if crashes >= 2 else nullcontext():
        return await _Attempt(services, turn, crashes).run(progress, started, download)


async def close(db: Connection, turn_ids: list[int], memory_owner: str | None = None) -> list[Turn]:
    """Nothing more is run or delivered for these turns, or those of them in `memory_owner`. Pending ones count as stopped."""
    closed = await turns.close(db, turn_ids, memory_owner)
    await index.add_finished_turns(db, closed)
    return closed


async def close_delivered(database: Database, turn: Turn) -> list[Turn]:
    """`close` in a transaction of its own. If the turn's group has moved meanwhile, that takes another lock."""
    closed = await database.run_write(turn.memory_owner, lambda db: close(db, [turn.id], turn.memory_owner))
    return closed or await database.run_write(None, lambda db: close(db, [turn.id]))


async def abandon(db: Connection, turn_id: int) -> None:
    """Like `close`, but with the smallest write and no index entry, for a database that takes no more."""
    await turns.close(db, [turn_id])


async def _load_result(turn: Turn, db: Connection) -> Result:
    return replace(Result.of(turn), files=await turn_files.of_turn(db, turn.id))


def _to_columns(result: Result) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if name != "files"}


class _Attempt:
    """One run of a pending turn."""

    def __init__(self, services: Services, turn: Turn, crashes: int) -> None:
        self._services, self._turn, self._crashes = services, turn, crashes
        self._ctx: TurnContext | None = None
        self._scheduled = ScheduledRun.of(turn)

    async def run(self, progress: Progress, started: bool, download: Download | None) -> Result:
        database, turn = self._services.database, self._turn
        stored = (
            {} if started and not turn.options.corrections else await database.run_write(turn.memory_owner, self._begin)
        )
        journal = Journal(database, turn, stored, self._record_progress)
        try:
            result = await self._run_to_result(journal, progress, download)
            return await journal.commit(partial(self._finish, result))
        except (asyncio.CancelledError, StorageError):
            with suppress(StorageError):
                await journal.commit(self._suspend)
            raise

    async def _run_to_result(self, journal: Journal, progress: Progress, download: Download | None) -> Result:
        """This is where a failure outside the strategy is put into the asker's words."""
        services, translate = self._services, Translator(self._turn.language)
        try:
            if self._crashes > MAX_RESTARTS:
                raise Failure("gave_up")
            if self._turn.options.too_long:
                raise Failure("paste_long", limit=max_paste_length(services.settings))
            if download and (self._turn.origin.attachments or not self._turn.question):
                await self._read_files(download)
            if not self._turn.strategy:  # Its files only had to be stored.
                return Result("answered", "", self._turn.answer)
            strategy = await self._open_strategy(journal, progress)
        except Failure as failure:
            return Result("failed", self._turn.strategy, error=failure.explain(translate))
        assert self._ctx
        return await runner.run(strategy, self._ctx)

    async def _read_files(self, download: Download) -> None:
        reading = await read_attachments(self._services, self._turn, download)
        length = sum(len(text) for upload in reading.uploads.values() for _, text in upload.passages)
        # Once it is in the log, a file too large for the disk would stay there and block everyone.
        if length and not self._services.database.has_room_for(length):
            raise Failure("disk_full")
        async with self._services.database.write(self._turn.memory_owner) as db:
            # Someone may have erased all that they sent while we read it.
            if await turns.save_reading(db, reading.turn, self._turn.title):
                for upload in reading.uploads.values():
                    await store_upload(db, reading.turn, upload)
                if reading.images:
                    await calls.save_images(db, reading.turn.id, reading.images)
        self._turn = reading.turn
        if reading.uploads:
            # It goes on even if the turn is stopped.
            await asyncio.wait([self._services.start_indexing(self._turn.memory_owner)])

    async def _open_strategy(self, journal: Journal, progress: Progress) -> Strategy:
        services, turn = self._services, self._turn
        parts = await continuation.load_parts(services.database, turn) if turn.options.continues else []
        turn = continuation.as_first_asked(turn, parts[0]) if parts else turn
        self._ctx = await open_context(services, turn, journal, progress)
        return await choose_strategy(services, self._ctx, parts, self._scheduled)

    async def _begin(self, db: Connection) -> dict[calls.Key, object]:
        await turns.change(db, self._turn.id, attempts=self._crashes + 1)
        return await calls.load(db, self._turn.id)

    async def _record_progress(self, db: Connection) -> None:
        """A turn that gets further each time is not what kills the process."""
        if self._crashes:
            await turns.change(db, self._turn.id, attempts=1)

    async def _finish(self, result: Result, db: Connection) -> Result:
        turn, is_answered = self._turn, result.status == "answered"
        if not await turns.change_if(db, turn.id, ["pending"], **_to_columns(result), post_processed=not is_answered):
            # It was stopped or erased meanwhile, or another process has ended it.
            stored = await turns.get(db, turn.id)
            if stored and not stored.delivered:
                return await _load_result(stored, db)
            return Result("stopped", turn.strategy)
        await turn_files.add(db, turn.id, result.files)
        if turn.options.research and (newest := await turns.last_answered_id(db, turn.conversation_id)) > turn.id:
            await turns.change(db, turn.id, options=replace(turn.options, answered_after=newest))
        if self._scheduled:
            if not (told := await self._scheduled.settle(db, result)):
                return Result("stopped", turn.strategy)
            result = told
            await turns.change(db, turn.id, error=result.error)
        if self._ctx and CHECKING in result.notices:
            await save_evidence(db, result, self._ctx)
        for replaced in turn.options.replaces if is_answered else ():
            await turns.change(db, replaced, superseded=True)
        if turn.delivered:  # Its asker is waiting right here, so no delivery will close it.
            await close(db, [turn.id])
        return result

    async def _suspend(self, db: Connection) -> None:
        """A stop or a shutdown is no crash. Keep the work so far, and leave the status to whoever stopped us."""
        work = _to_columns(runner.get_partial_result(self._ctx, "pending")) if self._ctx else {}
        work = {name: value for name, value in work.items() if name != "status"}
        await turns.change_if(db, self._turn.id, ["pending", "stopped"], attempts=self._crashes, **work)
