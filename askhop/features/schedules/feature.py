"""The schedules feature gives /remind and the scheduling tools, and takes part in the turns that schedules start."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace

from askhop.core.context import Context, Strategy
from askhop.core.records import Answer
from askhop.core.tool import Tool
from askhop.engine.feature import Feature
from askhop.engine.result import Result
from askhop.engine.turn_context import TurnContext
from askhop.features.schedules import remind, timing_cues, watch
from askhop.features.schedules.scheduled_run import describe_run, settle_run
from askhop.features.schedules.scheduler import Scheduler
from memory.database import Connection
from memory.turns import Turn
from strategies import auto
from strategies.evidence.claims import asks_for_draft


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
        # A weak model picks worse for each useless tool.
        if not ctx.profile.is_agentic and not timing_cues.mentions_timing(turn.question):
            return ()
        schedule, reminders = self._make_scheduler(ctx).tools
        # Through the tool, a small model gets most times wrong. So its plain requests are read as if they had /remind.
        route = self._remind if timing_cues.asks_for_reminder(turn.question) else auto.run_agent
        return replace(schedule, small_route=lambda question: route(question, ctx)), reminders

    def review(self, ctx: TurnContext, answer: Answer, result: Result) -> Result:
        """Warn if the turn has set nothing, although it tried to or its answer says that it will remind."""
        turn = ctx.turn
        if not turn.origin.chat or turn.origin.run or any(found.confirmation for _, found in ctx.results):
            return result
        has_tried = any(step.kind == "schedule" for step in ctx.steps)
        has_promised = timing_cues.makes_promise(answer.text) and not asks_for_draft(turn.question)
        return result.with_notice("not_scheduled") if has_tried or has_promised else result

    async def finish(self, db: Connection, turn: Turn, result: Result, ctx: TurnContext | None) -> Result | None:
        if not turn.origin.run:
            return result
        state = ctx.tool_context.state(watch.WatchState) if ctx else watch.WatchState()
        return await settle_run(db, turn, turn.origin.run, result, state)

    async def _remind(self, question: str, context: Context) -> Answer:
        ctx = TurnContext.of(context)
        return await remind.set_reminder(question, ctx, self._make_scheduler(ctx))

    def _make_scheduler(self, ctx: TurnContext) -> Scheduler:
        limits = ctx.services.settings.limits
        return Scheduler(ctx.database, limits, ctx.turn, self.changed, self.is_admin, lambda url: url in ctx.addresses)
