"""A turn's life is `submit`, `answer` and `close`. One that waits for approval is answered again after `decide`.

`attempts` counts the runs that began and did not end cleanly. So it counts crashes, and the run in progress.
"""

import asyncio
import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from askhop.core import tokens
from askhop.core.context import Strategy
from askhop.core.model import ModelProfile
from askhop.core.records import ATTACHMENT_STEPS
from askhop.core.translator import Failure, Translator
from askhop.engine import approvals, runner
from askhop.engine.application import App
from askhop.engine.branches import run_branches
from askhop.engine.budget import Budget, to_limits
from askhop.engine.call_guard import AwaitingApproval, CallGuard, run_stored
from askhop.engine.feature import Download
from askhop.engine.journal import Journal
from askhop.engine.result import Progress, Result, Silent
from askhop.engine.toolkit import Toolkit
from askhop.engine.transcript import Entry, Transcript
from askhop.engine.trimming import load_transcript
from askhop.engine.turn_context import TurnContext
from askhop.models import Model
from askhop.runtime.fair_slots import current_asker
from askhop.settings import Settings
from memory import calls, effects, transcript, turn_files, turns
from memory.database import Connection, Database, StorageError
from memory.forgetting.derived_work import erase_late_work
from memory.search import index
from memory.transcript import Round
from memory.turns import Question, Turn

log = logging.getLogger(__name__)

MAX_RESTARTS = 3


def max_paste_length(settings: Settings) -> int:
    """Return the most characters that a question may have. A longer one is over a turn's budget of tokens."""
    return 4 * settings.budget.tokens


async def submit(db: Connection, question: Question, *, start: bool = False, original: Turn | None = None) -> Turn:
    """Store a question as a pending turn. It is accepted once the caller's transaction commits.

    With `start`, its first attempt is recorded too, and the caller runs it at once with `answer(started=True)`.
    `original` is the turn that it asks again. The asker's turn that waits for approval in this chat ends.
    """
    theirs = {"chat_key": question.chat_key, "asker": question.asker}
    if question.origin.run:
        ended = await approvals.end_waiting(db, "expired", **theirs, question=question.question)
    else:
        ended = await approvals.end_waiting(db, "message", **theirs)
    outdates = tuple(dict.fromkeys([*question.origin.outdates, *ended]))
    question = replace(question, origin=replace(question.origin, outdates=outdates))
    if not original:
        return await turns.add(db, question, attempts=int(start))
    turn = await turns.add(
        db,
        replace(question, options=replace(question.options, has_photos=original.options.has_photos)),
        attempts=int(start),
        steps=tuple(step for step in original.steps if step.kind in ATTACHMENT_STEPS),
        description=original.description,
        hidden_from_model=original.hidden_from_model,
    )
    if original.has_pictures:
        await turn_files.copy(db, original.id, turn.id, "photo")
    if question.options.corrections:
        await calls.copy(db, original.id, turn.id)
    return turn


async def submit_answered(db: Connection, question: Question, answer: str, *, has_outside_text: bool = False) -> Turn:
    """Store a turn that needs no model, such as a reminder. Only its delivery is left."""
    return await turns.add(db, question, status="answered", answer=answer, has_outside_text=has_outside_text)


async def answer(
    app: App,
    turn: Turn,
    progress: Progress,
    *,
    started: bool = False,
    download: Download | None = None,
    can_wait: bool = False,
    approve: approvals.Approve | None = None,
) -> Result:
    """Run a turn, and return its result once that is on disk. After a crash, call it again: no call is repeated.

    `download` fetches its attachments. If it is cancelled, or raises StorageError, the turn is still pending.
    A call that needs approval goes to `approve`. Without that it is refused, unless the channel `can_wait`: the result
    is then "waiting", and the channel shows `approvals.list_open` and calls `set_aside`.
    """
    if turn.status != "pending":
        async with app.database.read() as db:
            return await _load_result(turn, db)
    current_asker.set(turn.asker)
    crashes = turn.attempts - started
    # Turns that were there at two crashes run one at a time, so that only the guilty one is given up.
    async with app.lock_for("quarantine") if crashes >= 2 else nullcontext():
        return await _Attempt(app, turn, crashes, CallGuard(can_wait, approve)).run(progress, started, download)


async def set_aside(database: Database, turn: Turn) -> None:
    """Note that a waiting turn's request is shown, so that no queue and no restart takes the turn up."""
    async with database.write(turn.memory_owner) as db:
        await turns.change_if(db, turn.id, ["waiting"], delivered=True)


@dataclass(frozen=True)
class Decision:
    """A Decision is an answered request. After the commit, the channel runs its turn again, or else `run_offer`."""

    request: approvals.ApprovalRequest
    turn: Turn
    is_offer: bool


async def decide(db: Connection, request_id: int, memory_owner: str, person: str, *, is_allowed: bool) -> Decision:
    """Store a person's answer to a request. This raises Failure unless they asked, and the request is still open."""
    effect = await effects.get(db, request_id)
    turn = await turns.get(db, effect.turn_id) if effect else None
    if not (effect and turn and turn.memory_owner == memory_owner):
        raise Failure("approval_closed")
    if turn.asker != person:
        raise Failure("approval_not_yours")
    if effect.state not in (*effects.OPEN, "lapsed"):
        # A crash may have come between an offer's Allow and its call.
        if not (effect.is_offer and effect.state == "allowed" and is_allowed and effect.call):
            raise Failure("approval_answered")
    elif not effect.is_open:
        await approvals.end_waiting(db, "expired", id=0 if effect.is_offer else turn.id)
        raise Failure("approval_closed")
    assert effect.call
    await effects.change_state(db, effect, "allowed" if is_allowed else "refused")
    if not effect.is_offer:
        options = replace(turn.options, taps=turn.options.taps + 1)
        turn = replace(turn, status="pending", attempts=0, delivered=not turn.origin.is_queued, options=options)
        await turns.change(db, turn.id, status=turn.status, attempts=0, delivered=turn.delivered, options=options)
    return Decision(approvals.ApprovalRequest(effect.id, effect.call), turn, effect.is_offer)


async def answer_offers(app: App, turn: Turn, approve: approvals.Approve) -> list[str]:
    """Put a turn's open offers to a caller that waits, and return what to tell it of those that it allowed."""
    async with app.database.read() as db:
        requests = await approvals.list_open(db, turn.id)
    outcomes = []
    for request in requests:
        is_allowed = await approvals.ask(approve, request.call)
        async with app.database.write(turn.memory_owner) as db:
            with suppress(Failure):  # An earlier one may have erased it.
                await decide(db, request.id, turn.memory_owner, turn.asker, is_allowed=is_allowed)
        outcomes.append(await run_offer(app, request.id))
    return list(filter(None, outcomes))


async def run_offer(app: App, request_id: int) -> str:
    """Make an offered call that was allowed, and return what to tell the person. A second time, it returns ""."""
    async with app.lock_for("offer", request_id):
        async with app.database.read() as db:
            effect = await effects.get(db, request_id)
            turn = await turns.get(db, effect.turn_id) if effect else None
        if not (effect and turn and effect.state == "allowed"):
            return ""
        ctx = await _Attempt(app, turn, 0, CallGuard()).open_bare_context()
        # The call may have erased what its result speaks of.
        found = await run_stored(ctx, effect, keep_result=False)
    return found.confirmation or found.text.removesuffix(found.note).strip()


async def close(db: Connection, turn_ids: list[int], memory_owner: str | None = None) -> list[Turn]:
    """End all work on these turns, or on those of them that `memory_owner` has. Pending ones count as stopped."""
    closed = await turns.close(db, turn_ids, memory_owner)
    await index.add_finished_turns(db, closed)
    await erase_late_work(db, closed)
    return closed


async def close_delivered(database: Database, turn: Turn) -> list[Turn]:
    """Close a turn in a transaction of its own. If its group has moved meanwhile, that takes another lock."""
    async with database.write(turn.memory_owner) as db:
        if closed := await close(db, [turn.id], turn.memory_owner):
            return closed
    async with database.write() as db:
        return await close(db, [turn.id])


async def abandon(db: Connection, turn_id: int) -> None:
    """Close a turn with the smallest write and no index entry, for a database that takes no more."""
    await turns.close(db, [turn_id])


async def _load_result(turn: Turn, db: Connection) -> Result:
    return replace(Result.of(turn), files=await turn_files.of_turn(db, turn.id))


def _to_columns(result: Result, ctx: TurnContext | None) -> dict[str, Any]:
    """Return what a turn's row keeps of its result, and what later prompts must know of how it came about."""
    columns = {name: value for name, value in vars(result).items() if name != "files"}
    if ctx:
        columns["recalled"] = ctx.past.recalled
        columns["has_acted"] = any(not tool.read_only for tool, _ in ctx.results)
        columns["has_outside_text"] = ctx.saw_untrusted_text
    return columns


class _Attempt:
    """An _Attempt is one run of a pending turn."""

    def __init__(self, app: App, turn: Turn, crashes: int, guard: CallGuard) -> None:
        self._app, self._turn, self._crashes, self._guard = app, turn, crashes, guard
        self._is_owner = False
        self._ctx: TurnContext | None = None

    async def run(self, progress: Progress, started: bool, download: Download | None) -> Result:
        database, turn = self._app.database, self._turn
        stored: dict[calls.Key, object] = {}
        if not started or turn.options.corrections:
            async with database.write(turn.memory_owner) as db:
                await turns.change(db, turn.id, attempts=self._crashes + 1)
                stored = await calls.load(db, turn.id)
        if not started or turn.options.replaces:
            async with database.read() as db:
                self._guard.stored = await effects.of_question(db, turn.question_id)
        journal = Journal(database, turn, stored, self._record_progress)
        try:
            result = await self._run_to_result(journal, progress, download)
            # Only a turn with steps can be replayed once it has ended, from a corrected one.
            return await journal.commit(
                partial(self._finish, result), with_results=bool(result.steps or self._guard.waiting)
            )
        except (asyncio.CancelledError, StorageError):
            with suppress(StorageError):
                await journal.commit(self._suspend)
            raise

    async def _run_to_result(self, journal: Journal, progress: Progress, download: Download | None) -> Result:
        """Prepare the turn and run its strategy. A failure on the way there is put into the asker's words."""
        app, translate = self._app, Translator(self._turn.language)
        try:
            if self._crashes > MAX_RESTARTS:
                raise Failure("gave_up")
            if self._turn.options.too_long:
                raise Failure("paste_long", limit=max_paste_length(app.settings))
            if download:
                for feature in app.features:
                    self._turn = await feature.read_attachments(app, self._turn, download)
            if not self._turn.strategy:  # Its files only had to be stored.
                return Result("answered", "", self._turn.answer)
            strategy = app.stored_strategy(self._turn.strategy)
            self._ctx = ctx = await self._open_context(journal, progress, strategy)
        except Failure as failure:
            return Result("failed", self._turn.strategy, error=failure.explain(translate))
        return await self._run_strategy(strategy, ctx)

    async def _run_strategy(self, strategy: Strategy, ctx: TurnContext) -> Result:
        guard = self._guard
        try:
            result = await runner.run(self._app.features, strategy, ctx)
        except (AwaitingApproval, BaseExceptionGroup):
            if not guard.waiting:
                raise
        if guard.waiting:
            for step in ctx.steps:
                if step.status == "running":
                    ctx.emit(replace(step, status="waiting"))
            return runner.get_partial_result(ctx, "waiting")
        return result.with_notice("outcome_unknown") if guard.has_unknown_outcome else result

    async def open_bare_context(self) -> TurnContext:
        """Return a context for a call after the turn's end. It has the turn's tools, and no prompt."""
        app, turn = self._app, self._turn
        journal = Journal(app.database, turn, {})
        model = app.model_for(turn.asker, turn.model, journal.charge)
        # The tools are listed as for a capable model, so that nothing waits for a model's server.
        budget, past = Budget(to_limits(app.settings.budget)), Transcript(Entry(turn))
        ctx = self._make_context(model, ModelProfile(budget.limits.tokens), journal, budget, Silent(), past)
        await self._hand_out_tools(ctx)
        return ctx

    def _make_context(
        self,
        model: Model,
        profile: ModelProfile,
        journal: Journal,
        budget: Budget,
        progress: Progress,
        past: Transcript,
    ) -> TurnContext:
        app, turn, branch = self._app, self._turn, partial(run_branches, self._app.features)
        parts = app, turn, model, profile, journal, budget, progress, self._build_toolkit, branch, past
        return TurnContext(*parts, guard=self._guard)

    async def _open_context(self, journal: Journal, progress: Progress, strategy: Strategy) -> TurnContext:
        """Load what the turn is told of its model and of the past. A replay is told the same."""
        app, turn = self._app, self._turn
        model = app.model_for(turn.asker, turn.model, journal.charge)
        profile = await journal.run_or_replay("profile", ModelProfile, model.profile, defer_write=True)
        tokens.foreign_cost.set(profile.foreign_cost)
        budget = Budget(strategy.budget or to_limits(app.settings.budget))
        past = await load_transcript(app.database, journal, turn, profile.within(budget.limits.tokens))
        ctx = self._make_context(model, profile, journal, budget, progress, past)
        for feature in app.features:
            await feature.add_to_prompt(ctx)
        ctx.record_documents()
        await self._hand_out_tools(ctx)
        return ctx

    async def _hand_out_tools(self, ctx: TurnContext) -> None:
        toolkit = self._list_tools(ctx)
        if any(tool.users is not None and not tool.users for tool in toolkit.tools.values()):
            self._is_owner = await self._app.is_owner(self._turn.asker, self._turn.origin.username)
        ctx.toolkit = toolkit.restrict_to(self._turn, is_owner=self._is_owner)

    def _build_toolkit(self, ctx: TurnContext) -> Toolkit:
        return self._list_tools(ctx).restrict_to(self._turn, is_owner=self._is_owner)

    def _list_tools(self, ctx: TurnContext) -> Toolkit:
        toolkit = Toolkit(ctx.profile)
        for feature in self._app.features:
            toolkit.add(list(feature.list_tools(ctx, toolkit.tools)))
        return toolkit

    async def _record_progress(self, db: Connection) -> None:
        """Forgive earlier crashes, since a turn that gets further each time is not what kills the process."""
        if self._crashes:
            await turns.change(db, self._turn.id, attempts=1)

    async def _finish(self, result: Result, db: Connection) -> Result:
        turn, is_answered = self._turn, result.status == "answered"
        columns = _to_columns(result, self._ctx)
        if not await turns.change_if(db, turn.id, ["pending"], **columns, post_processed=not is_answered):
            # It was stopped or erased meanwhile, or another process has ended it.
            stored = await turns.get(db, turn.id)
            if stored and not stored.delivered:
                return await _load_result(stored, db)
            return Result("stopped", turn.strategy)
        if self._ctx:
            inherited = await self._inherit_rounds(db, self._ctx.rounds) if is_answered else []
            await transcript.save(db, turn.id, [*inherited, *self._ctx.rounds])
            await turn_files.save_made(db, turn.id, self._ctx.files, is_sending=is_answered)
        if self._guard.waiting:
            await effects.add(db, self._guard.waiting)
            return result
        if turn.options.own_queue and (newest := await turns.last_answered_id(db, turn.conversation_id)) > turn.id:
            await turns.change(db, turn.id, options=replace(turn.options, answered_after=newest))
        for feature in self._app.features:
            told = await feature.finish(db, turn, result, self._ctx)
            if not told:
                return Result("stopped", turn.strategy)
            result = told
        for replaced in turn.options.replaces if is_answered else ():
            await turns.change(db, replaced, superseded=True)
        if turn.delivered:  # Its asker is waiting right here, so no delivery will close it.
            await close(db, [turn.id])
        return result

    async def _inherit_rounds(self, db: Connection, own: list[Round]) -> list[Round]:
        """Return the rounds in which the turns that this one replaces had effects, since those are not undone."""
        ran = [one for one in self._guard.stored if one.turn_id != self._turn.id and one.state in ("started", "done")]
        if not ran:
            return []
        tools, known = {one.tool for one in ran}, {one.calls for one in own}
        earlier = await transcript.load_whole(db, {one.turn_id for one in ran})
        acting = {one.calls: one for one in earlier if any(call.name in tools for call in one.calls)}
        await turns.change(db, self._turn.id, has_acted=True)
        return [one for one in acting.values() if one.calls not in known]

    async def _suspend(self, db: Connection) -> None:
        """Keep the work so far after a stop or a shutdown, which is no crash. Whoever stopped us sets the status."""
        work = _to_columns(runner.get_partial_result(self._ctx, "pending"), self._ctx) if self._ctx else {}
        work = {name: value for name, value in work.items() if name != "status"}
        is_open = await turns.change_if(db, self._turn.id, ["pending", "stopped"], attempts=self._crashes, **work)
        if is_open and self._ctx:
            await turn_files.save_made(db, self._turn.id, self._ctx.files, is_sending=False)
        await erase_late_work(db, [turn for turn in await turns.by_id(db, [self._turn.id]) if turn.delivered])
