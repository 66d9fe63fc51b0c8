"""A scheduled run is a turn that a schedule started. It is told of the last run, and its end updates the schedule."""

from dataclasses import replace

from askhop.core.citations import strip_citations
from askhop.core.tokens import shorten
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.engine.transcript import Part
from askhop.engine.turn_context import TurnContext
from askhop.features.schedules.watch import WatchState
from memory import conversations, schedules, turns
from memory.database import Connection
from memory.turn_records import Run
from memory.turns import Turn

MAX_FAILURES = 3

IS_DUE = "The user scheduled the next message earlier, and it is due now. Answer it as of now."
LAST_REPORT = "You reported this on {day}. Say what is new, and repeat only what is needed:\n{answer}"


async def describe_run(ctx: TurnContext, run: Run) -> Part:
    """Tell the model that a scheduled question is due, and what it reported last time."""
    # The schedule changes only as a run ends, so a replay is told the same.
    async with ctx.database.read() as db:
        schedule = await schedules.get(db, id=run.schedule)
        report = await turns.get(db, schedule.report_id) if schedule else None
    if not report or report.hidden_from_model:
        return Part(IS_DUE)
    answer = shorten(strip_citations(report.answer), ctx.profile.result_tokens)
    return Part(f"{IS_DUE}\n\n{LAST_REPORT.format(day=report.day, answer=answer)}", is_outside=report.has_outside_text)


async def settle_run(db: Connection, turn: Turn, run: Run, result: Result, watch: WatchState) -> Result | None:
    """Update the schedule in the transaction that ends its run. Return what to tell the chat, or None for silence."""
    translate, is_watch = Translator(turn.language), run.kind == "watch"
    schedule = await schedules.get(db, id=run.schedule)
    has_failed = result.status == "failed"
    is_silent = is_watch and not (has_failed or watch.has_news)
    if is_watch:
        is_silent |= not schedule or schedule.status == "cancelled"
        # It has looked in a conversation of its own. Only what it has to say joins that of its chat.
        if schedule and not is_silent:
            await turns.move(db, turn, schedule.chat_key)
        await conversations.remove(db, turn.conversation_id)
    if not schedule:
        return None if is_silent else result
    if not has_failed:
        schedule = replace(
            schedule, failures=0, seen=watch.seen, report_id=schedule.report_id if is_silent else turn.id
        )
    else:
        schedule = replace(schedule, failures=schedule.failures + 1)
        lines = [translate(f"schedule.failed_{schedule.kind}"), result.error]
        if schedule.failures >= MAX_FAILURES and schedule.status == "active":
            schedule = replace(schedule, status="paused")
            lines.append(translate("schedule.gave_up", count=schedule.failures))
        result = replace(result, error=" ".join(lines))
        await turns.change(db, turn.id, error=result.error)
    await schedules.save(db, schedule)
    return None if is_silent else result
