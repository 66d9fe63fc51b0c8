"""A scheduled run is a turn that a schedule started. It is told of the last run, and its end updates the schedule."""

import time
from dataclasses import replace

from askhop.core.citations import strip_citations
from askhop.core.tokens import shorten
from askhop.core.translator import Translator
from askhop.engine import lifecycle
from askhop.engine.result import Result
from askhop.engine.transcript import Part
from askhop.engine.turn_context import TurnContext
from askhop.features.schedules.timing import advance, forget_outage
from askhop.features.schedules.watch import WatchState
from memory import conversations, schedules, turns
from memory.database import Connection
from memory.schedules import Schedule
from memory.turn_records import Run
from memory.turns import Turn

MAX_FAILURES = 3
PASSING_FAILURES = ("model_down", "model_busy", "model_slow", "model_broken")
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, PATIENCE_SECONDS = 10, 120, 1200
# At four checks a day, a watch that stays down speaks once a week.
LONGEST_REST_SECONDS, SPEAK_EVERY = 6 * 3600, 28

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


async def settle_run(db: Connection, turn: Turn, run: Run, result: Result, ctx: TurnContext | None) -> Result | None:
    """Update the schedule in the transaction that ends its run. Return what to tell the chat, or None for silence."""
    schedule, now = await schedules.get(db, id=run.schedule), time.time()
    watch = ctx.tool_context.state(WatchState) if ctx else WatchState()
    is_watch, is_gone = run.kind == "watch", not schedule or schedule.status == "cancelled"
    is_silent = is_watch and (is_gone or not watch.has_news)
    if schedule and result.status != "failed":
        report_id = schedule.report_id if is_silent else turn.id
        await schedules.save(db, replace(schedule, failures=0, seen=watch.seen, report_id=report_id))
    elif schedule and ctx and (retry := _plan_retry(schedule, run, ctx, now)):
        await schedules.save(db, retry)
        await turns.change(db, turn.id, superseded=True)
        is_silent = True
    elif schedule:
        schedule, remark = _count_failure(schedule, now, Translator(turn.language))
        await schedules.save(db, schedule)
        # A watch that stays down says so again only now and then.
        is_repeated = schedule.failures > MAX_FAILURES and schedule.failures % SPEAK_EVERY > 0 and not run.by_hand
        is_silent = is_watch and (is_gone or is_repeated)
        lines = [Translator(turn.language)(f"schedule.failed_{schedule.kind}"), result.error, remark]
        result = replace(result, error=" ".join(filter(None, lines)))
        await turns.change(db, turn.id, error=result.error)
    if is_watch:
        # It has looked in a conversation of its own. Only what it has to say joins that of its chat.
        if schedule and not is_silent:
            await turns.move(db, turn, schedule.chat_key)
        await conversations.remove(db, turn.conversation_id)
    return None if is_silent else result


async def cancel(db: Connection, schedule: Schedule) -> list[int]:
    """Cancel a schedule and stop its run. Return the ids of the stopped turns, whose work a channel may break off."""
    await schedules.save(db, replace(schedule, status="cancelled"))
    if schedule.kind == "watch":  # A check that is under way ends by itself, in silence.
        return []
    running = list(await turns.filter_undelivered(db, [schedule.run_id]))
    return [turn.id for turn in await lifecycle.close(db, running)] if running else []


def _plan_retry(schedule: Schedule, run: Run, ctx: TurnContext, now: float) -> Schedule | None:
    """Keep a question due while the model's server is away, each time for as long again as it has been away."""
    may_pass = ctx.failure is not None and ctx.failure.key in PASSING_FAILURES
    has_acted = any(not tool.read_only for tool, _ in ctx.results)
    if run.kind != "ask" or run.by_hand or schedule.status not in ("active", "done") or has_acted or not may_pass:
        return None
    since = float(schedule.seen.get("failing_since", now))
    if now - since > PATIENCE_SECONDS:
        return None
    next_at = now + min(max(now - since, FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
    if schedule.status == "active":
        next_at = min(next_at, schedule.next_at)
    outage = {"failing_since": str(since), "due_at": str(run.due_at)}
    return replace(schedule, status="active", next_at=next_at, seen=outage)


def _count_failure(schedule: Schedule, now: float, translate: Translator) -> tuple[Schedule, str]:
    """Count a failure, and say what follows from it. After several, a question pauses and a watch checks less often."""
    schedule = replace(forget_outage(schedule), failures=schedule.failures + 1)
    if schedule.failures < MAX_FAILURES or schedule.status != "active":
        return schedule, ""
    if schedule.kind != "watch":
        return replace(schedule, status="paused"), translate("schedule.gave_up", count=schedule.failures)
    rest = min((schedule.next_at - now) * (schedule.failures - 1), LONGEST_REST_SECONDS)
    later = advance(schedule, now + rest)
    return later if later.status == "active" else schedule, translate("schedule.slowed", count=schedule.failures)
