"""/remind and /reminders, and the buttons under a schedule and under a reminder."""

import time
from dataclasses import replace

from askhop.core.translator import Failure
from askhop.features.schedules import remind as remind_strategy
from askhop.features.schedules import schedule_wording, timing
from askhop.features.schedules.feature import Schedules
from askhop.features.schedules.schedule_limits import check_limits
from askhop.features.schedules.ticker import submit_run
from bot.telegram.commands.questions import ask, get_own_turn, stop_turns
from bot.telegram.commands.request import Request, make_page_buttons, parse_id
from bot.telegram.rendering.richtext import join, styled
from bot.telegram.rendering.schedules import SNOOZES, confirmation_view
from memory import schedules, turns
from memory.schedules import ENDED, Schedule
from memory.turns import Turn

LISTED = 8


async def remind(request: Request, text: str) -> None:
    if text or request.incoming.attachments:
        # What it replies to may become the reminder, which has only the words themselves.
        request.incoming = replace(request.incoming, context=request.incoming.quoted)
        await ask(request, text, remind_strategy.NAME)
    else:
        request.reply(request.translate("schedule.usage"))


async def show_list(request: Request, data: str) -> None:
    translate, listed = (
        request.translate,
        await schedules.list_open(request.db, memory_owner=request.incoming.memory_owner),
    )
    if not listed:
        return request.show(f"{translate('schedule.none')}\n\n{translate('schedule.usage')}")
    page = min(parse_id(data), (len(listed) - 1) // LISTED)
    lines, rows = [], []
    for position, schedule in list(enumerate(listed, 1))[page * LISTED : (page + 1) * LISTED]:
        lines.append(f"{position}. {schedule_wording.summarize(schedule, translate, 150)}")
        rows.append(_list_buttons(request, schedule, f"{position}. ", f":{page}"))
    body = join("\n\n", [styled(translate("schedule.title"), "bold"), *lines])
    return request.show(body, (*rows, make_page_buttons("reminders", page, len(listed) > (page + 1) * LISTED)))


async def change(request: Request, data: str) -> None:
    """The data is a schedule's id, an action and, for a button of the list, its page."""
    schedule_id, action, page = [*data.split(":"), "", ""][:3]
    if not (schedule := await own_schedule(request, schedule_id)):
        return None
    if action == "reply":
        return request.reply(
            schedule_wording.summarize(schedule, request.translate, 300), (_list_buttons(request, schedule),)
        )
    if action == "run" and schedule.status in ("active", "paused"):
        return await _run_now(request, schedule)
    if action == "cancel":
        if schedule.kind != "watch":  # A look that is under way ends by itself, in silence.
            await stop_turns(request, list(await turns.filter_undelivered(request.db, [schedule.run_id])))
        schedule = replace(schedule, status="cancelled")
    elif action == "pause" and schedule.status == "active":
        schedule = replace(schedule, status="paused")
    elif action == "resume" and schedule.status in ("paused", "unconfirmed"):
        schedule = timing.activate(schedule, time.time())
        if not await _is_within_limits(request, schedule):
            return None
    await schedules.save(request.db, schedule)
    wake_ticker(request)
    if page:
        return await show_list(request, page)
    if schedule.status == "done":  # Its last time went by while it waited.
        return request.show(request.translate("schedule.is_done", text=schedule.text))
    body, keyboard = confirmation_view(schedule, request.translate)
    return request.show(body, (_list_buttons(request, schedule),) if schedule.status == "paused" else keyboard)


async def mark_done(request: Request, data: str) -> None:
    if turn := await _own_reminder(request, data):
        request.show(request.translate("schedule.done", text=turn.answer))


async def snooze(request: Request, data: str) -> None:
    """The reminder comes once more. If it recurs, its other times stay as they are."""
    if not (turn := await _own_reminder(request, data)):
        return None
    # A second tap finds what the first has set.
    if not (schedule := await schedules.get(request.db, key=f"snooze:{turn.id}")):
        schedule = Schedule.from_turn(turn, key=f"snooze:{turn.id}", text=turn.answer, zone=turn.options.zone)
        schedule = timing.set_time(schedule, SNOOZES.get(data.partition(":")[2], "PT10M"), {}, time.time())
        if not await _is_within_limits(request, schedule):
            return None
        schedule = await schedules.add(request.db, schedule)
        wake_ticker(request)
    return request.show(*confirmation_view(schedule, request.translate))


async def own_schedule(request: Request, data: str) -> Schedule | None:
    """The open schedule with this id, if the sender may change it. Otherwise they are told why not."""
    schedule = await schedules.get(request.db, id=parse_id(data), memory_owner=request.incoming.memory_owner)
    if not schedule or schedule.status in ENDED:
        request.tell(request.translate("history.gone"))
    elif schedule.owner != request.asker and not request.is_admin:
        request.tell(request.translate("error.schedule_not_yours"))
    else:
        return schedule
    return None


def wake_ticker(request: Request) -> None:
    async def wake() -> None:
        request.app.get_feature(Schedules).changed.set()

    request.effects.insert(0, wake)


async def _is_within_limits(request: Request, schedule: Schedule) -> bool:
    """If not, the sender is told why."""
    try:
        await check_limits(request.db, schedule, request.app.settings.limits)
    except Failure as failure:
        request.tell(failure.explain(request.translate))
        return False
    return True


async def _run_now(request: Request, schedule: Schedule) -> None:
    """Its next time stays as it is."""
    if await turns.filter_undelivered(request.db, [schedule.run_id]):
        return request.tell(request.translate("chat.underway"))
    turn = await submit_run(request.db, request.app, schedule, time.time())
    await schedules.save(request.db, replace(schedule, run_id=turn.id))
    request.submitted.append(turn)
    return request.tell(request.translate("schedule.looking" if schedule.kind == "watch" else "schedule.running"))


async def _own_reminder(request: Request, data: str) -> Turn | None:
    turn = await get_own_turn(request, data)
    if not turn or not turn.origin.run or turn.origin.run.kind != "remind":
        request.tell(request.translate("history.gone"))
    elif turn.asker != request.asker and not request.is_admin:
        request.tell(request.translate("error.schedule_not_yours"))
    else:
        return turn
    return None


def _list_buttons(request: Request, schedule: Schedule, label: str = "", page: str = "") -> tuple[tuple[str, str], ...]:
    actions = {
        "active": {"pause": "pause", "run_now": "run"},
        "paused": {"unpause": "resume", "run_now": "run"},
        "unconfirmed": {"confirm": "resume"},
    }.get(schedule.status, {}) | {"cancel": "cancel"}
    return tuple(
        (label + request.translate(f"button.{name}"), f"schedule:{schedule.id}:{action}{page}")
        for name, action in actions.items()
    )
