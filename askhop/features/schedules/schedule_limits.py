"""Limits bound what one person's schedules can cost. A schedule past one is refused before it is stored."""

from askhop.core.strings import find_urls
from askhop.core.translator import Failure
from askhop.features.schedules.timing import measure_frequency
from askhop.settings import LimitSettings
from memory import schedules
from memory.database import Connection
from memory.schedules import Schedule

# With what stands around it, a reminder fits one message.
MAX_TEXT_LENGTH = 3500
MAX_PAGES = 3


async def check_limits(db: Connection, schedule: Schedule, limits: LimitSettings) -> None:
    if len(schedule.text) > MAX_TEXT_LENGTH:
        raise Failure("schedule_long", limit=MAX_TEXT_LENGTH)
    if schedule.kind == "watch" and len(find_watched_pages(schedule.text)) > MAX_PAGES:
        raise Failure("watch_pages", limit=MAX_PAGES)
    # One that is paused in another chat may be out of its owner's reach, as in a group that they have left.
    others = [
        other
        for other in await schedules.list_open(db, owner=schedule.owner)
        if other.id != schedule.id and (other.status != "paused" or other.memory_owner == schedule.memory_owner)
    ]
    if len(others) >= limits.schedules:
        raise Failure("schedule_full", limit=limits.schedules)
    if schedule.kind == "remind":
        return
    minutes, daily_runs = measure_frequency(schedule)
    if minutes < limits.schedule_minutes:
        raise Failure("schedule_often", minutes=limits.schedule_minutes)
    daily_runs += sum(measure_frequency(other)[1] for other in others if other.kind != "remind")
    if daily_runs > limits.daily_scheduled_runs:
        raise Failure("schedule_daily", runs=daily_runs, limit=limits.daily_scheduled_runs)


def find_watched_pages(text: str) -> list[str]:
    """Return the addresses in a watch's text. A bare name such as Node.js is something to search for, and no page."""
    return find_urls(text) or [url for url in find_urls(text, bare=True) if "/" in url]
