"""A turn that a schedule has started: what it is told of earlier runs, and what its end means for the schedule."""

from dataclasses import dataclass, replace

from askhop.core.context import Strategy
from askhop.core.tokens import shorten
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.engine.turn_context import TurnContext
from askhop.features.memory.recollection import as_messages
from askhop.features.schedules.watch import Watch
from memory import conversations, schedules, turns
from memory.database import Connection
from memory.turns import Turn

MAX_FAILURES = 3

IS_DUE = "The user scheduled the next message earlier, and it is due now. Answer it as of now."
LAST_REPORT = "You reported this on {day}. Say what is new, and repeat only what is needed:\n{answer}"


@dataclass
class ScheduledRun:
    turn: Turn
    schedule_id: int
    is_watch: bool
    watch: Watch | None = None

    @classmethod
    def of(cls, turn: Turn) -> "ScheduledRun | None":
        return cls(turn, run.schedule, run.kind == "watch") if (run := turn.origin.run) else None

    async def prepare(self, ctx: TurnContext, usual: Strategy) -> Strategy:
        """The strategy to run. The schedule changes only as a run ends, so a replay is told the same."""
        async with ctx.database.read() as db:
            schedule = await schedules.get(db, id=self.schedule_id)
            report = await turns.get(db, schedule.report_id) if schedule else None
        if self.is_watch:
            self.watch = Watch(ctx, schedule.seen if schedule else {})
            return Strategy("watch", "", self.watch.run)
        told = [ctx.past.recalled, IS_DUE]
        if report and not report.hidden_from_model:
            answer = shorten(as_messages(report)[1].content, ctx.profile.result_tokens)
            told.append(LAST_REPORT.format(day=report.day, answer=answer))
        ctx.past = replace(ctx.past, recalled="\n\n".join(filter(None, told)))
        return usual

    async def settle(self, db: Connection, result: Result) -> Result | None:
        """In the transaction that ends the turn. Returns what to tell the chat, or None for silence."""
        turn, translate = self.turn, Translator(self.turn.language)
        schedule = await schedules.get(db, id=self.schedule_id)
        has_failed = result.status == "failed"
        is_silent = self.is_watch and not (has_failed or (self.watch and self.watch.has_news))
        if self.is_watch:
            is_silent |= not schedule or schedule.status == "cancelled"
            # It has looked in a conversation of its own. Only what it has to say joins that of its chat.
            if schedule and not is_silent:
                await turns.move(db, turn, schedule.chat_key)
            await conversations.remove(db, turn.conversation_id)
        if not schedule:
            return None if is_silent else result
        if not has_failed:
            seen = self.watch.seen if self.watch else {}
            schedule = replace(schedule, failures=0, seen=seen, report_id=schedule.report_id if is_silent else turn.id)
        else:
            schedule = replace(schedule, failures=schedule.failures + 1)
            lines = [translate(f"schedule.failed_{schedule.kind}"), result.error]
            if schedule.failures >= MAX_FAILURES and schedule.status == "active":
                schedule = replace(schedule, status="paused")
                lines.append(translate("schedule.gave_up", count=schedule.failures))
            result = replace(result, error=" ".join(lines))
        await schedules.save(db, schedule)
        return None if is_silent else result
