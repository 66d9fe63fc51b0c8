"""This module turns what a model wrote of a time into an instant. The model names a local time or a duration."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from askhop.core.strings import clip
from askhop.core.translator import Failure
from askhop.features.schedules import recurrence
from askhop.features.schedules.recurrence import Rule, next_due, parse_rule, to_instant, to_wall
from memory.schedules import Leap, Schedule

MAX_YEARS = 50
MAX_YEARS_PAST = 150  # A rule may count from a birth.
# Enough to show the closest two runs and the busiest day of any rule that a limit lets through.
SAMPLE = 400
# A schedule that starts this many seconds late may have been started by a wrong clock.
LEAP_SECONDS = 3600

_DURATION = re.compile(
    r"P(?=.*\d)(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?"
)
_LOCAL = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")


def get_machine_zone() -> str:
    """Return the IANA name of this machine's zone, or "" if it is a bare rule, such as TZ=CET-1."""
    with suppress(LookupError, ValueError):
        return get_localzone_name() or ""
    return ""


def is_duration(at: str) -> bool:
    return bool(_DURATION.fullmatch(at.strip().upper()))


def needs_zone(at: str, repeat: str) -> bool:
    """Say whether a time depends on the zone. A duration does not, and nor does a rule that names no day or hour."""
    return not is_duration(at) or "BY" in repeat.upper()


def set_time(schedule: Schedule, at: str, rule: Rule, now: float) -> Schedule:
    """Make a schedule due first at or after `at`. A time that is past, or a rule that never comes, raises Failure."""
    zone = ZoneInfo(schedule.zone)
    start, instant = parse_time(at, zone, now)
    if not rule:
        if instant < now:
            raise Failure("schedule_past", time=f"{start:%Y-%m-%d %H:%M}", now=f"{to_wall(now, zone):%Y-%m-%d %H:%M}")
        return replace(schedule, rule="", wall_time=start, next_at=instant, leap=None)
    if is_duration(at) and rule.keys() & {"BYHOUR", "BYMINUTE"}:
        start = start.replace(minute=0, second=0)
    if instant < now - (31 if rule["FREQ"] in ("MINUTELY", "HOURLY") else MAX_YEARS_PAST * 365) * 86400:
        raise Failure("schedule_past", time=f"{start:%Y-%m-%d %H:%M}", now=f"{to_wall(now, zone):%Y-%m-%d %H:%M}")
    rule = recurrence.normalize_rule(rule, start, zone)
    if not (due := next_due(rule, start, zone, now - 1)):
        raise Failure("schedule_never")
    return replace(schedule, rule=recurrence.format_rule(rule), wall_time=due[0], next_at=due[1], leap=None)


def move(schedule: Schedule, at: str, now: float) -> Schedule:
    """Move a schedule for good. It keeps its rhythm, and takes its hour and day from `at` if it had just one."""
    rule = parse_rule(schedule.rule)
    if rule and rule["FREQ"] not in ("MINUTELY", "HOURLY"):
        taken = ["BYHOUR", "BYMINUTE", "BYMONTH", "BYMONTHDAY", *(["BYDAY"] if rule["FREQ"] == "WEEKLY" else [])]
        # The 31st is due on 30 April, and another hour on that day must not make it the 30th.
        if parse_time(at, ZoneInfo(schedule.zone), now)[0].date() == schedule.wall_time.date():
            taken = taken[:2]
        rule = {name: value for name, value in rule.items() if name not in taken or not value.isalnum()}
    return set_time(forget_outage(schedule), at, rule, now)


def skip(schedule: Schedule, at: str, now: float) -> Schedule:
    """Leave out every time up to the end of the minute `at`. A schedule that has no later time is cancelled."""
    last = parse_time(at, ZoneInfo(schedule.zone), now)[1] + 59
    if last < schedule.next_at:
        return schedule
    later = advance(replace(forget_outage(schedule), leap=None), last)
    return replace(later, status="cancelled") if later.status == "done" else later


def advance(schedule: Schedule, now: float) -> Schedule:
    """Move a schedule to its first time after now, however many were missed. With none left, it is done."""
    if due := next_due(parse_rule(schedule.rule), schedule.wall_time, ZoneInfo(schedule.zone), now):
        return replace(schedule, wall_time=due[0], next_at=due[1])
    return replace(schedule, status="done")


def note_leap(schedule: Schedule, now: float) -> Schedule:
    """Keep a long overdue schedule's place, since it may be the clock that is wrong, and not the bot that was down."""
    if now < schedule.next_at + LEAP_SECONDS:
        return schedule
    return replace(schedule, leap=Leap(start=schedule.saved_at, end=now, wall_time=schedule.wall_time.isoformat()))


def undo_leap(schedule: Schedule, now: float) -> Schedule:
    """Put a schedule back if the clock has returned into the time that the schedule had leapt over."""
    leap = schedule.leap
    if not leap or schedule.status == "cancelled" or not leap["start"] <= now < leap["end"] - LEAP_SECONDS:
        return schedule
    status = "active" if schedule.status == "done" else schedule.status
    wall_time = datetime.fromisoformat(leap["wall_time"])
    return advance(replace(schedule, wall_time=wall_time, status=status, leap=None), now)


def has_same_times(old: Schedule, new: Schedule, *, from_any_start: bool) -> bool:
    """Say whether an open schedule is due whenever a new one would be, however their rules are written."""
    if old.zone != new.zone or not (old.rule and new.rule):
        return (old.rule, old.next_at) == (new.rule, new.next_at)
    if from_any_start and old.rule == new.rule:
        return True
    old_times = recurrence.occurrences(parse_rule(old.rule), old.wall_time, new.wall_time)
    new_times = recurrence.occurrences(parse_rule(new.rule), new.wall_time)
    old_times = (time for time in old_times if time >= new.wall_time)
    return list(islice(old_times, SAMPLE)) == list(islice(new_times, SAMPLE))


def activate(schedule: Schedule, now: float) -> Schedule:
    """Resume a schedule. A recurring one passes over what it missed, and a single one that was missed comes at once."""
    active = replace(forget_outage(schedule), status="active", failures=0)
    return advance(active, now) if schedule.rule and schedule.next_at < now else active


def forget_outage(schedule: Schedule) -> Schedule:
    """Stop waiting out an outage, so that a question's next run is not taken for the late one."""
    return schedule if schedule.kind == "watch" else replace(schedule, seen={})


def measure_frequency(schedule: Schedule) -> tuple[float, int]:
    """Return the fewest minutes between two runs, and the most runs in a day."""
    sample = islice(recurrence.occurrences(parse_rule(schedule.rule), schedule.wall_time), SAMPLE)
    times = list(takewhile(lambda time: (time - schedule.wall_time).days <= 366, sample))
    gaps = ((later - earlier).total_seconds() / 60 for earlier, later in pairwise(times))
    return min(gaps, default=float("inf")), max(Counter(time.date() for time in times).values(), default=0)


def parse_time(at: str, zone: ZoneInfo, now: float) -> tuple[datetime, float]:
    """Return the wall time and the instant. A duration's days keep the wall time, and its hours are elapsed time."""
    from dateutil.relativedelta import relativedelta

    text, today = at.strip().upper(), to_wall(now, zone)
    wall, instant = None, now
    with suppress(ValueError, OverflowError, OSError):
        if duration := _DURATION.fullmatch(text):
            years, months, weeks, days = (int(amount or 0) for amount in duration.groups()[:4])
            hours, minutes, seconds = (float(amount or 0) for amount in duration.groups()[4:])
            if calendar := relativedelta(years=years, months=months, weeks=weeks, days=days):
                instant = to_instant(today + calendar, zone)
            instant += 3600 * hours + 60 * minutes + seconds
            wall = to_wall(instant, zone)
        elif _LOCAL.fullmatch(text):
            given = datetime.fromisoformat(text).replace(microsecond=0)
            instant = given.timestamp() if given.tzinfo else to_instant(given, zone)
            # Models add a Z out of habit, to a time that is meant as local.
            if given.utcoffset() != timedelta(0) or not given.astimezone(zone).utcoffset():
                wall = to_wall(instant, zone) if given.tzinfo else given
    if not wall:
        raise Failure("schedule_time", text=clip(at, 60))
    if wall.year > today.year + MAX_YEARS:
        raise Failure("schedule_far", years=MAX_YEARS)
    return wall, instant
