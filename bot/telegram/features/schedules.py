"""/remind and /reminders set and manage schedules. This module also has their views, and asks for the time zone."""

import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from zoneinfo import ZoneInfo

from telegram import Bot, User

from askhop.core.records import CONFIRMATION
from askhop.core.strings import clip
from askhop.core.translator import Failure, Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.features.schedules import remind as remind_strategy
from askhop.features.schedules import schedule_wording, scheduled_run, timing
from askhop.features.schedules.feature import Schedules
from askhop.features.schedules.recurrence import to_instant, to_wall
from askhop.features.schedules.schedule_limits import check_limits
from askhop.features.schedules.scheduler import ZONE_ASKED
from askhop.features.schedules.ticker import LATE_SECONDS, PauseCause, Ticker, submit_run
from askhop.features.schedules.zones import find_named_zone, find_zone, suggest_zones
from bot.telegram.delivery.display import Style
from bot.telegram.delivery.sending import Button, Chat, ChatGone, Keyboard, Post, split_into_posts
from bot.telegram.face import Action, Face, Request, Runtime, make_page_buttons, parse_id
from bot.telegram.intake import access
from bot.telegram.intake.incoming import Incoming
from bot.telegram.intake.questions import ask, get_own_turn, is_question
from bot.telegram.rendering.richtext import RichText, join, styled
from bot.telegram.rendering.views import render_unless_confirmed
from memory import deliveries, schedules, turns
from memory.database import Connection
from memory.schedules import ENDED, Schedule
from memory.turn_records import Run
from memory.turns import Question, Turn

LISTED = 8
SNOOZES = {"minutes": "PT10M", "hour": "PT1H", "day": "P1D"}
MAX_CITY_WORDS = 5
ZONE_REPLY_SECONDS = 600


async def remind(request: Request, text: str) -> None:
    if text or request.incoming.attachments:
        await ask(request, _read_reminder(request, text), remind_strategy.NAME)
    else:
        request.reply(request.translate("schedule.usage"))


def _read_reminder(request: Request, text: str) -> str:
    """Return the text, and drop the author from what the message replies to, since that may become the reminder."""
    request.incoming = replace(request.incoming, context=request.incoming.quoted)
    return text


async def show_list(request: Request, data: str) -> None:
    translate = request.translate
    listed = await schedules.list_open(request.db, memory_owner=request.incoming.memory_owner)
    if not listed:
        return request.show(f"{translate('schedule.none')}\n\n{translate('schedule.usage')}")
    page = min(parse_id(data), (len(listed) - 1) // LISTED)
    lines, rows = [], []
    for position, schedule in list(enumerate(listed, 1))[page * LISTED : (page + 1) * LISTED]:
        lines.append(f"{position}. {schedule_wording.summarize(schedule, translate, 150)}")
        rows.append(_list_buttons(translate, schedule, f"{position}. ", f":{page}"))
    body = join("\n\n", [styled(translate("schedule.title"), "bold"), *lines])
    return request.show(body, (*rows, make_page_buttons("reminders", page, len(listed) > (page + 1) * LISTED)))


async def change(request: Request, data: str) -> None:
    """Act on a schedule. The data is its id, an action and, for a button of the list, the list's page."""
    schedule_id, action, page = [*data.split(":"), "", ""][:3]
    if not (schedule := await _get_own_schedule(request, schedule_id)):
        return None
    if action == "reply":
        return request.reply(
            schedule_wording.summarize(schedule, request.translate, 300), (_list_buttons(request.translate, schedule),)
        )
    if action == "run" and schedule.status in ("active", "paused"):
        return await _run_now(request, schedule)
    if action == "cancel":
        if schedule.status == "needs_zone" and not page:
            return await _cancel_waiting(request, schedule.turn_id)
        request.stopped += await scheduled_run.cancel(request.db, schedule)
        schedule = replace(schedule, status="cancelled")
    elif action == "pause" and schedule.status == "active":
        schedule = replace(schedule, status="paused")
    elif action == "resume" and schedule.status == "paused":
        schedule = timing.activate(schedule, time.time())
        if not await _is_within_limits(request, schedule):
            return None
    await schedules.save(request.db, schedule)
    _wake_ticker(request)
    if page:
        return await show_list(request, page)
    if schedule.status == "done":  # Its last time went by while it waited.
        return request.show(request.translate("schedule.is_done", text=schedule.text))
    body, keyboard = render_confirmation(schedule, request.translate)
    if schedule.status == "paused":
        keyboard = (_list_buttons(request.translate, schedule),)
    return request.show(body, keyboard)


async def _cancel_waiting(request: Request, turn_id: int) -> None:
    """Cancel all of a turn's schedules that wait for the time zone, since they share one message and its button."""
    waiting = await schedules.list_open(request.db, turn_id=turn_id, status="needs_zone")
    cancelled = [await schedules.save(request.db, replace(one, status="cancelled")) for one in waiting]
    request.show(schedule_wording.confirm_all(cancelled, request.translate))


async def mark_done(request: Request, data: str) -> None:
    if turn := await _get_own_reminder(request, data):
        request.show(request.translate("schedule.done", text=turn.answer))


async def snooze(request: Request, data: str) -> None:
    """Have a reminder come once more. If it recurs, its other times stay as they are."""
    if not (turn := await _get_own_reminder(request, data)):
        return None
    # A second tap finds what the first has set.
    if not (schedule := await schedules.get(request.db, key=f"snooze:{turn.id}")):
        schedule = Schedule.from_turn(turn, key=f"snooze:{turn.id}", text=turn.answer, zone=turn.options.zone)
        schedule = timing.set_time(schedule, SNOOZES.get(data.partition(":")[2], "PT10M"), {}, time.time())
        if not await _is_within_limits(request, schedule):
            return None
        schedule = await schedules.add(request.db, schedule)
        _wake_ticker(request)
    return request.show(*render_confirmation(schedule, request.translate))


async def _get_own_schedule(request: Request, data: str) -> Schedule | None:
    """Return the open schedule with this id, if the sender may change it. Otherwise tell them why not."""
    schedule = await schedules.get(request.db, id=parse_id(data), memory_owner=request.incoming.memory_owner)
    if not schedule or schedule.status in ENDED:
        request.tell(request.translate("history.gone"))
    elif schedule.owner != request.asker and not request.is_admin:
        request.tell(request.translate("error.schedule_not_yours"))
    else:
        return schedule
    return None


def _wake_ticker(request: Request) -> None:
    async def wake() -> None:
        request.app.get_feature(Schedules).changed.set()

    request.effects.insert(0, wake)


async def _is_within_limits(request: Request, schedule: Schedule) -> bool:
    """Say whether a schedule is within the limits. If it is not, tell the sender why."""
    try:
        await check_limits(request.db, schedule, request.app.settings.limits)
    except Failure as failure:
        request.tell(failure.explain(request.translate))
        return False
    return True


async def _run_now(request: Request, schedule: Schedule) -> None:
    """Run a schedule at once. Its next time stays as it is."""
    if await turns.filter_undelivered(request.db, [schedule.run_id]):
        return request.tell(request.translate("chat.underway"))
    run = Run(schedule.id, schedule.kind, time.time(), by_hand=True)
    turn = await submit_run(request.db, request.app, schedule, run)
    await schedules.save(request.db, replace(schedule, run_id=turn.id))
    request.submitted.append(turn)
    return request.tell(request.translate("schedule.looking" if schedule.kind == "watch" else "schedule.running"))


async def _get_own_reminder(request: Request, data: str) -> Turn | None:
    turn = await get_own_turn(request, data)
    if not turn or not turn.origin.run or turn.origin.run.kind != "remind":
        request.tell(request.translate("history.gone"))
    elif turn.asker != request.asker and not request.is_admin:
        request.tell(request.translate("error.schedule_not_yours"))
    else:
        return turn
    return None


def _list_buttons(translate: Translator, schedule: Schedule, label: str = "", page: str = "") -> tuple[Button, ...]:
    actions = {
        "active": {"pause": "pause", "run_now": "run"},
        "paused": {"unpause": "resume", "run_now": "run"},
    }.get(schedule.status, {}) | {"cancel": "cancel"}
    return tuple(
        (label + translate(f"button.{name}"), f"schedule:{schedule.id}:{action}{page}")
        for name, action in actions.items()
    )


def render_confirmation(
    schedule: Schedule, translate: Translator, others: Sequence[Schedule] = ()
) -> tuple[RichText, Keyboard]:
    """Confirm a schedule. `others` wait for the time zone with it, and share its message."""
    cancel = (translate("button.cancel"), f"schedule:{schedule.id}:cancel")
    keyboard: Keyboard = () if schedule.status == "cancelled" else ((cancel,),)
    if schedule.status == "needs_zone":
        zones = [(city, f"zone:{schedule.id}:{zone}") for zone, city in suggest_zones(translate).items()]
        keyboard = (tuple(zones[:3]), tuple(zones[3:]), (cancel,))
    return RichText(schedule_wording.confirm_all([schedule, *others], translate)), keyboard


def frame_run(turn: Turn, answer: Post) -> Post:
    """Have a scheduled answer say what it is, and if it is late, since nobody has just asked for it."""
    run, translate = turn.origin.run, Translator(turn.language)
    if not run:
        return answer
    framed = _frame(turn, run, answer, translate)
    if not run.is_diverted:
        return framed
    # A group's buttons do not work in a private chat.
    is_at_home = turn.chat_key.startswith(f"{turn.origin.chat}:")
    remark = translate("schedule.topic_closed" if is_at_home else "schedule.group_closed")
    return Post(join("\n\n", [framed.body, styled(remark, "italic")]), framed.keyboard if is_at_home else ())


def _frame(turn: Turn, run: Run, answer: Post, translate: Translator) -> Post:
    late = RichText()
    if run.kind != "watch" and (run.is_late or (run.kind == "remind" and time.time() > run.due_at + LATE_SECONDS)):
        due = schedule_wording.describe_time(run.due_at, turn.options.zone, translate)
        late = styled(translate("schedule.late", time=due), "italic")
    if run.kind == "remind":
        snoozes = tuple((translate(f"button.snooze_{name}"), f"snooze:{turn.id}:{name}") for name in SNOOZES)
        done = (translate("button.done"), f"done:{turn.id}")
        body = join("\n\n", [translate("schedule.kind_remind", text=answer.body.text), late])
        return Post(body, ((done, snoozes[0]), snoozes[1:]))
    heading = styled(translate(f"schedule.kind_{run.kind}", text=clip(" ".join(turn.question.split()), 200)), "bold")
    manage = (translate("button.manage"), f"schedule:{run.schedule}:reply")
    kept = answer.keyboard if run.kind == "ask" else ()
    return Post(join("\n\n", [join("\n", [heading, late]), answer.body]), (*kept, (manage,)))


def restyle(turn: Turn, style: Style) -> Style:
    """Hide the steps that a confirmation will stand for. A watch may have nothing to say, so it is not seen typing."""
    is_quiet = turn.origin.run is not None and turn.origin.run.kind != "ask"
    views = dict.fromkeys(("schedule", "reminders"), render_unless_confirmed)
    return replace(style, animated=style.animated and not is_quiet, step_views={**style.step_views, **views})


async def confirm_changes(db: Connection, turn_id: int, translate: Translator) -> list[Post]:
    changed = await schedules.changed_by(db, turn_id)
    cards = [render_confirmation(schedule, translate) for schedule in changed if schedule.status != "needs_zone"]
    if waiting := [schedule for schedule in changed if schedule.status == "needs_zone"]:
        cards.append(render_confirmation(waiting[0], translate, waiting[1:]))
    return [post for card in cards for post in split_into_posts(*card, silent=True)]


async def set_zone(request: Request, zone: str, *, announce: bool = False) -> None:
    """Save the sender's time zone, and start the schedules that waited for it. Others keep their own zone.

    With `announce` it says so, in one message with the confirmation of a schedule that has started in this chat.
    """
    await request.prefer("timezone", zone)
    started = await _start_waiting(request, zone) if request.preferences.get(ZONE_ASKED) else []
    if announce:
        here = next((schedule for schedule in started if schedule.chat_key == request.incoming.chat_key), None)
        body, keyboard = render_confirmation(here, request.translate) if here else (RichText(), ())
        request.show(join("\n\n", [body, request.translate("schedule.zone_set", zone=zone)]), keyboard)
        started = [schedule for schedule in started if schedule is not here]
    for schedule in started:
        chat = replace(request.chat, id=schedule.chat, topic=schedule.topic)
        request.later(partial(chat.post, Post(*render_confirmation(schedule, request.translate))))


async def _start_waiting(request: Request, zone: str) -> list[Schedule]:
    """Start and return the schedules that waited for a zone. Where that could change the day, ask again instead."""
    waiting = await schedules.list_open(request.db, owner=request.asker, status="needs_zone")
    # A plain message has locked only its own chat's memory owner.
    is_plain = not (request.incoming.slash or request.incoming.press_id)
    within_reach = [
        schedule for schedule in waiting if not is_plain or schedule.memory_owner == request.incoming.memory_owner
    ]
    if within_reach == waiting:
        await request.prefer(ZONE_ASKED, "")
    started, asked_again = [], set()
    for schedule in within_reach:
        turn = await turns.get(request.db, schedule.turn_id)
        if not turn or not depends_on_clock(schedule, turn, zone):
            started.append(await _start(request, schedule, zone))
            if turn and turn.route == CONFIRMATION:  # Or the model would go on reading that nothing is set yet.
                changed = await schedules.changed_by(request.db, turn.id)
                await turns.change(request.db, turn.id, answer=schedule_wording.confirm_all(changed, request.translate))
            continue
        await schedules.remove(request.db, id=schedule.id)
        if turn.id not in asked_again:
            asked_again.add(turn.id)
            await _ask_again(request, turn, zone)
    return started


async def pick_zone(request: Request, data: str) -> None:
    """Set the time zone from a button. The data is the id of a schedule that waits, and the zone."""
    schedule_id, _, name = data.partition(":")
    if (schedule := await _get_own_schedule(request, schedule_id)) and (zone := find_named_zone(name)):
        if schedule.owner != request.asker:
            return request.tell(request.translate("forget.not_yours"))
        await set_zone(request, zone, announce=True)
    return None


async def take_zone(request: Request) -> bool:
    """Take this message as the zone that was asked for, if it names one."""
    incoming = request.incoming
    if not request.preferences.get(ZONE_ASKED) or incoming.slash or incoming.press_id or not incoming.text:
        return False
    waiting = await schedules.list_open(
        request.db, owner=request.asker, memory_owner=incoming.memory_owner, status="needs_zone"
    )
    if not waiting:
        return False
    last = await turns.latest(request.db, incoming.chat_key, request.asker)
    is_next = any(last and schedule.turn_id == last.id for schedule in waiting)
    is_soon = any(time.time() < schedule.saved_at + ZONE_REPLY_SECONDS for schedule in waiting)
    is_short = len(incoming.text.split()) <= MAX_CITY_WORDS and not is_question(incoming.text)
    # A word such as "Nice" is also a city, so any city counts only in what may be a reply to the question.
    zone = await find_zone(incoming.text) if is_short and (is_next or is_soon) else find_named_zone(incoming.text)
    if zone:
        await set_zone(request, zone, announce=True)
    elif is_short and is_next:  # The model cannot set a zone, but would gladly say that all is well.
        request.reply(request.translate("schedule.zone_unknown"))
    return zone is not None


def depends_on_clock(schedule: Schedule, turn: Turn, zone: str) -> bool:
    """Say whether a request may mean another day in the person's zone than by the clock that the model was told.

    That can be so of "tomorrow" or "at three".
    """
    told, actual = (to_wall(turn.asked_at, ZoneInfo(name)) for name in (schedule.zone, zone))
    is_near = schedule.wall_time < max(told, actual) + timedelta(days=1)
    # "Saturday at 7" is a week away by a clock that has passed 7, and today by one that has not.
    wall = schedule.wall_time
    could_be_today = wall.weekday() == told.weekday() or wall.day == told.day
    has_passed = could_be_today and actual.time() < wall.time() <= told.time()
    return told != actual and (is_near or has_passed or told.date() != actual.date())


async def _start(request: Request, schedule: Schedule, zone: str) -> Schedule:
    next_at = to_instant(schedule.wall_time, ZoneInfo(zone))
    schedule = replace(schedule, zone=zone, next_at=next_at, status="active")
    _wake_ticker(request)
    return await schedules.save(request.db, schedule)


async def _ask_again(request: Request, turn: Turn, zone: str) -> None:
    """Ask a turn's question again in a new zone, as of the moment that it was first asked and in the same chat."""
    question = Question(**{name: getattr(turn, name) for name in Question.__dataclass_fields__})
    question = replace(question, options=replace(turn.retry_options, zone=zone))
    question = replace(question, day=question.local_time.date().isoformat())
    request.submitted.append(await lifecycle.submit(request.db, question, original=turn))


async def _may_run(app: App, db: Connection, schedule: Schedule) -> bool:
    owner = User(int(schedule.owner), schedule.speaker, is_bot=False, username=schedule.username or None)
    return await access.is_admitted(db, app, Incoming(schedule.chat, schedule.topic, owner))


def set_up(app: App, bot: Bot) -> None:
    app.get_feature(Schedules).is_admin = lambda chat, person: access.is_group_admin(bot, chat, int(person))


def run_ticker(runtime: Runtime) -> AbstractAsyncContextManager[None]:
    may_run, report = partial(_may_run, runtime.app), partial(_report_paused, runtime)
    ticker = Ticker(runtime.app, runtime.queue, may_run, lambda: runtime.pacer.is_congested, report, runtime.beat)
    return ticker.ticking()


async def _report_paused(runtime: Runtime, schedule: Schedule, cause: PauseCause) -> None:
    translate = Translator(schedule.language)
    body = RichText(translate(f"schedule.{cause}", text=clip(schedule.text, schedule_wording.QUOTED_LENGTH)))
    with suppress(ChatGone):
        chat = Chat(runtime.bot, runtime.pacer, schedule.chat, schedule.topic)
        await chat.post(Post(body, (_list_buttons(translate, schedule),) if cause == "broken" else ()))


async def cancel_set_by(request: Request, turn: Turn, question: str) -> None:
    """Cancel the schedules that an edited message had set, so that changing a time does not leave two reminders."""
    asked = {"memory_owner": turn.memory_owner, "owner": turn.asker, "message": turn.origin.message}
    for schedule in await schedules.list_open(request.db, **asked):
        await schedules.save(request.db, replace(schedule, status="cancelled"))
        request.reply(request.translate("chat.edit_cancelled", text=clip(schedule.text, 100)))


async def pause_for_departed(db: Connection, memory_owner: str | None, person: str | None) -> None:
    """Pause the schedules of those who have gone. A silent watch would never find that out by sending."""
    whose = {"memory_owner": memory_owner, "owner": person}
    await schedules.pause(db, **{column: value for column, value in whose.items() if value is not None})


async def offer_paused(request: Request) -> None:
    """Say that schedules were paused while the bot was out. It may have been blocked to stop one, so none resumes."""
    if await schedules.list_open(request.db, memory_owner=request.incoming.memory_owner, status="paused"):
        request.reply(request.translate("schedule.were_paused"))
        await show_list(request, "")


async def divert_or_pause(db: Connection, turn: Turn) -> bool:
    """Send a run that its topic refused to the General topic, and then to its author. With nowhere left, pause it."""
    origin = turn.origin
    if not origin.run:
        return False
    chat, run = origin.chat if origin.topic else int(turn.asker), replace(origin.run, is_diverted=True)
    if (chat, None) == (origin.chat, origin.topic):
        await schedules.pause(db, id=run.schedule)
        return False
    # A reply would land in the topic of the message that it replies to.
    await turns.change(db, turn.id, origin=replace(origin, chat=chat, topic=None, message=0, display="off", run=run))
    for role, position in await deliveries.load_message_ids(db, turn.id):
        await deliveries.record(db, turn.id, role, position, None)
    return True


FACE = Face(
    commands={
        "remind": Action(remind, replaceable=True, reread=_read_reminder, strategy=remind_strategy.NAME),
        "reminders": Action(show_list, replaceable=True),
    },
    buttons={
        "reminders": Action(show_list),
        "schedule": Action(change, checks_admin=True),
        "done": Action(mark_done, checks_admin=True),
        "snooze": Action(snooze, checks_admin=True),
        "zone": Action(pick_zone, across_owners=True),
    },
    set_up=set_up,
    run_beside=run_ticker,
    intercept=take_zone,
    on_edit=cancel_set_by,
    on_stop=schedules.remove_set_by,  # Nobody would see them confirmed.
    on_departure=pause_for_departed,
    on_return=offer_paused,
    on_undeliverable=divert_or_pause,
    restyle=restyle,
    frame=frame_run,
    confirm=confirm_changes,
)
