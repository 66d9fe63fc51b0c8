"""The schedules feature gives /remind and the scheduling tools, and takes part in the turns that schedules start."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from askhop.core.context import Context, Strategy
from askhop.core.records import CONFIRMATION, Answer, Observation
from askhop.core.tool import Tool
from askhop.core.translator import Translator
from askhop.engine.feature import Feature
from askhop.engine.result import Result
from askhop.engine.turn_context import TurnContext
from askhop.features.schedules import remind, schedule_wording, timing_cues, watch
from askhop.features.schedules.scheduled_run import describe_run, settle_run
from askhop.features.schedules.scheduler import IS_KNOWN, NOTHING_TO_ADD, Scheduler
from memory import schedules, turns
from memory.database import Connection
from memory.turns import Turn
from strategies import auto
from strategies.evidence.claims import asks_for_draft

NOT_SCHEDULED = "not_scheduled"


@dataclass
class _Promise:
    """A _Promise notes that a turn's answer promises to act later, although the turn has changed no schedule."""

    is_made: bool = False


class Schedules(Feature):
    def __init__(self) -> None:
        self.changed = asyncio.Event()
        """Setting this wakes the ticker."""
        self.is_admin: Callable[[int, str], Awaitable[bool]] = lambda chat, person: asyncio.sleep(0, False)
        """Says whether a person may change others' schedules in a chat. A channel that has groups sets it."""
        self.strategies = (
            Strategy(remind.NAME, "Reminder", self._remind, listed=False),
            Strategy(watch.NAME, "Watch", watch.check_watch, listed=False),
        )

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        run = ctx.turn.origin.run
        if run and run.kind == "ask":
            ctx.past.current.notes.append(await describe_run(ctx, run))

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        """Offer the tools only for a person's own plain question in a chat."""
        turn = ctx.turn
        if not turn.origin.chat or turn.origin.run or turn.options.compared:
            return ()
        # A model that is offered only a few tools picks worse for each that it does not need.
        if ctx.profile.sizes.tools and not timing_cues.mentions_timing(turn.question):
            return ()
        schedule, reminders = self._make_scheduler(ctx).tools
        # Through the tool, a small model gets most times wrong. So its plain requests are read as if they had /remind.
        route = self._remind if timing_cues.asks_for_reminder(turn.question) else auto.run_agent
        claims = None if asks_for_draft(turn.question) else partial(timing_cues.may_claim_change, turn.question)
        return replace(schedule, small_route=lambda question: route(question, ctx), may_be_claimed=claims), reminders

    def review(self, ctx: TurnContext, answer: Answer, result: Result) -> Result:
        """Let confirmations speak for a turn that has changed a schedule, and say so if it only seems to have."""
        turn = ctx.turn
        if not turn.origin.chat or turn.origin.run:
            return result
        if changes := [found for _, found in ctx.results if found.confirmation]:
            return _fit_to_confirmations(result, changes)
        has_tried = any(step.kind == "schedule" for step in ctx.steps)
        has_promised = timing_cues.makes_promise(result.answer) and not asks_for_draft(turn.question)
        # If the model stands by its words and nobody spoke of timing, they are no promise, as in a letter.
        if has_promised and (not answer.is_reaffirmed or timing_cues.mentions_timing(turn.question)):
            ctx.tool_context.state(_Promise).is_made = True
        if answer.is_reaffirmed is None:
            is_doubted = has_promised and timing_cues.asks_for_reminder(turn.question)
        else:
            still_claims = not answer.is_reaffirmed and timing_cues.may_claim_change(turn.question, answer.text)
            is_doubted = still_claims and timing_cues.asks_for_change(turn.question)
        return result.with_notice(NOT_SCHEDULED) if has_tried or is_doubted else result

    async def finish(self, db: Connection, turn: Turn, result: Result, ctx: TurnContext | None) -> Result | None:
        if result.status == "waiting":
            return result
        if turn.origin.run:
            return await settle_run(db, turn, turn.origin.run, result, ctx)
        if result.route == CONFIRMATION and len(changed := await schedules.changed_by(db, turn.id)) > 1:
            # Each call's own confirmation may have asked for the time zone.
            result = replace(result, answer=schedule_wording.confirm_all(changed, Translator(turn.language)))
            await turns.change(db, turn.id, answer=result.answer)
        # A promise may be about a schedule that exists. With none, it cannot be kept.
        has_promised = ctx and ctx.tool_context.state(_Promise).is_made
        if has_promised and not await schedules.list_open(db, memory_owner=turn.memory_owner):
            result = result.with_notice(NOT_SCHEDULED)
            await turns.change(db, turn.id, notices=result.notices)
        return result

    async def _remind(self, question: str, context: Context) -> Answer:
        ctx = TurnContext.of(context)
        return await remind.set_reminder(question, ctx, self._make_scheduler(ctx))

    def _make_scheduler(self, ctx: TurnContext) -> Scheduler:
        parts = ctx.database, ctx.services.settings.limits, ctx.turn, self.changed, self.is_admin
        return Scheduler(*parts, lambda url: url in ctx.addresses, lambda: ctx.saw_untrusted_text)


def _fit_to_confirmations(result: Result, changes: list[Observation]) -> Result:
    """Drop the reply by which the model has nothing to add. Add the schedules that were there, which get no message."""
    is_empty = result.route == CONFIRMATION or result.answer.strip(" \n.!。！").upper() == NOTHING_TO_ADD
    if known := [found.confirmation for found in changes if found.note == IS_KNOWN]:
        text = "\n\n".join(known if is_empty else [result.answer, *known])
        return replace(result, answer=text, route="" if result.route == CONFIRMATION else result.route)
    if is_empty and not (result.notices or result.files):
        return replace(result, answer="\n\n".join(found.confirmation for found in changes), route=CONFIRMATION)
    return result
