"""A person's time zone, and the schedules that wait for it."""

import re
import unicodedata
from dataclasses import replace
from datetime import timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from askhop.core.translator import Translator, languages
from askhop.engine import lifecycle
from askhop.features.schedules.recurrence import to_instant, to_wall
from askhop.features.schedules.scheduler import ZONE_ASKED
from bot.telegram.commands.reminders import own_schedule, wake_ticker
from bot.telegram.commands.request import Request
from bot.telegram.delivery.posts import Post
from bot.telegram.rendering.schedules import confirmation_view
from bot.telegram.updates.question_cues import is_question
from memory import schedules, turns
from memory.schedules import Schedule
from memory.turns import Question, Turn

MAX_PLACE_WORDS = 5

_PLACE = re.compile(r"(?:(?:i['’]?m |i am |i live )?in |我住?在)?(.*?)(?: time|时间)?[ .!。！]*")


def find_zone(text: str) -> str | None:
    """By its name or by a city, also as in "I'm in São Paulo"."""
    letters = unicodedata.normalize("NFD", text[:100].strip().lower())
    place = _PLACE.fullmatch("".join(letter for letter in letters if not unicodedata.combining(letter)))
    return _list_zones().get(place[1].replace(" ", "_")) if place else None


async def set_zone(request: Request, zone: str) -> None:
    """Schedules that are set keep their zone. Those that were waiting for it go ahead."""
    await request.prefer("timezone", zone)
    if not request.preferences.get(ZONE_ASKED):
        return
    waiting = await schedules.list_open(request.db, owner=request.asker, status="needs_zone")
    # A plain message has locked only its own chat's scope.
    is_plain = not (request.incoming.slash or request.incoming.press_id)
    within_reach = [
        schedule for schedule in waiting if not is_plain or schedule.memory_owner == request.incoming.memory_owner
    ]
    if within_reach == waiting:
        await request.prefer(ZONE_ASKED, "")
    asked_again = set()
    for schedule in within_reach:
        turn = await turns.get(request.db, schedule.turn_id)
        if not turn or not depends_on_clock(schedule, turn, zone):
            await _start(request, schedule, zone)
            continue
        await schedules.remove(request.db, id=schedule.id)
        if turn.id not in asked_again:
            asked_again.add(turn.id)
            await _ask_again(request, turn, zone)


async def pick_zone(request: Request, data: str) -> None:
    """The data is the id of a schedule that waits, and a zone."""
    schedule_id, _, name = data.partition(":")
    if (schedule := await own_schedule(request, schedule_id)) and (zone := find_zone(name)):
        if schedule.owner != request.asker:
            return request.tell(request.translate("forget.not_yours"))
        request.show(request.translate("schedule.zone_set", zone=zone))
        await set_zone(request, zone)
    return None


async def take_zone(request: Request) -> bool:
    """Take this message as the zone that was asked for, if it names one."""
    incoming = request.incoming
    if not request.preferences.get(ZONE_ASKED) or incoming.slash or incoming.press_id or not incoming.text:
        return False
    waiting = await schedules.list_open(
        request.db, owner=request.asker, memory_owner=incoming.memory_owner, status="needs_zone"
    )
    if waiting and (zone := find_zone(incoming.text)):
        request.reply(request.translate("schedule.zone_set", zone=zone))
        await set_zone(request, zone)
        return True
    # It may name a place that we do not know. The model cannot set a zone, but would gladly say that all is well.
    if waiting and len(incoming.text.split()) <= MAX_PLACE_WORDS and not is_question(incoming.text):
        last = await turns.latest(request.db, incoming.chat_key, request.asker)
        if last and any(schedule.turn_id == last.id for schedule in waiting):
            request.reply(request.translate("schedule.zone_unknown"))
    return False


def depends_on_clock(schedule: Schedule, turn: Turn, zone: str) -> bool:
    """The model was told this machine's time. By the person's own, "tomorrow" or "at three" may be another day."""
    told, actual = (to_wall(turn.asked_at, ZoneInfo(name)) for name in (schedule.zone, zone))
    is_near = schedule.wall_time < max(told, actual) + timedelta(days=1)
    # "Saturday at 7" is a week away by a clock that has passed 7, and today by one that has not.
    wall = schedule.wall_time
    could_be_today = wall.weekday() == told.weekday() or wall.day == told.day
    has_passed = could_be_today and actual.time() < wall.time() <= told.time()
    return told != actual and (is_near or has_passed or told.date() != actual.date())


async def _start(request: Request, schedule: Schedule, zone: str) -> None:
    next_at = to_instant(schedule.wall_time, ZoneInfo(zone))
    schedule = replace(
        schedule, zone=zone, next_at=next_at, status="unconfirmed" if schedule.needs_confirmation else "active"
    )
    await schedules.save(request.db, schedule)
    wake_ticker(request)
    chat = replace(request.chat, id=schedule.chat, topic=schedule.topic)
    request.later(lambda: chat.post(Post(*confirmation_view(schedule, request.translate))))


async def _ask_again(request: Request, turn: Turn, zone: str) -> None:
    """As of the moment that it was first asked, and in the same place."""
    question = Question(**{name: getattr(turn, name) for name in Question.__dataclass_fields__})
    question = replace(question, options=replace(turn.retry_options, zone=zone))
    question = replace(question, day=question.local_time.date().isoformat())
    request.submitted.append(await lifecycle.submit(request.db, question, original=turn))


@cache
def _list_zones() -> dict[str, str]:
    """By their names and by their cities, in lower case. Etc/GMT+8 is behind UTC, so it is left out."""
    names = sorted(name for name in available_timezones() if not name.startswith("Etc/"))
    cities = (entry.split("=") for language in languages() for entry in Translator(language)("settings.cities").split())
    return {key.lower(): name for name in names for key in (name.rpartition("/")[2], name)} | dict(cities)
