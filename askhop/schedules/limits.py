"""Bounds what one person's schedules can cost. A schedule past a limit is refused before it is stored."""

from askhop.locales.catalogue import Failure
from askhop.schedules.timing import measure_frequency
from askhop.settings import LimitSettings
from memory import schedules
from memory.database import Connection
from memory.schedules import Schedule

# With what stands around it, a reminder fits one message.
MAX_TEXT_LENGTH = 3500


async def check_limits(db: Connection, schedule: Schedule, limits: LimitSettings) -> None:
    if len(schedule.text) > MAX_TEXT_LENGTH:
        raise Failure("schedule_long", limit=MAX_TEXT_LENGTH)
    if not schedule.id and await schedules.count_open(db, schedule.owner) >= limits.schedules:
        raise Failure("schedule_full", limit=limits.schedules)
    if schedule.kind == "remind":
        return
    minutes, daily_runs = measure_frequency(schedule)
    if minutes < limits.schedule_minutes:
        raise Failure("schedule_often", minutes=limits.schedule_minutes)
    for other in await schedules.list_open(db, owner=schedule.owner):
        if other.kind != "remind" and other.id != schedule.id:
            daily_runs += measure_frequency(other)[1]
    if daily_runs > limits.daily_scheduled_runs:
        raise Failure("schedule_daily", runs=daily_runs, limit=limits.daily_scheduled_runs)
