"""A recurrence rule says when a schedule is next due. It runs on the wall clock, and its results become instants."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, product, takewhile
from zoneinfo import ZoneInfo

from askhop.core.strings import clip
from askhop.core.translator import Failure

Rule = dict[str, str]
"""The parts of an RRULE, such as {"FREQ": "WEEKLY", "BYDAY": "MO,FR"}. It is empty for what happens once."""
_Day = tuple[datetime, list[timedelta]]
"""A day's start, and the times after it at which a rule is due."""

MAX_COUNT = 1000
HORIZON = timedelta(days=36_525)
"""A rule is followed for no more than a century from where the search starts."""
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
STEP_MINUTES = {"MINUTELY": 1, "HOURLY": 60, "DAILY": 1440}

_WEEKDAY = "|".join(WEEKDAYS)
_SINGLE = {
    "FREQ": "MINUTELY|HOURLY|DAILY|WEEKLY|MONTHLY|YEARLY",
    "INTERVAL": "[1-9][0-9]{0,3}",
    "COUNT": "[1-9][0-9]{0,8}",
    "UNTIL": "[0-9]{8}(T[0-9]{4}([0-9]{2})?Z?)?",
    "WKST": _WEEKDAY,
}
_LISTED = {
    "BYDAY": f"([+-]?[1-5])?({_WEEKDAY})",
    "BYMONTHDAY": "-?(0?[1-9]|[12][0-9]|3[01])",
    "BYMONTH": "0?[1-9]|1[0-2]",
    "BYHOUR": "[01]?[0-9]|2[0-3]",
    "BYMINUTE": "[0-5]?[0-9]",
    "BYSETPOS": "-?[1-9]",
}
_PATTERNS = _SINGLE | {name: f"({item})(,({item}))*" for name, item in _LISTED.items()}


def parse_rule(text: str) -> Rule:
    """Parse an RRULE. Text that is none, or that has a part which we cannot keep to, raises Failure."""
    rule = {}
    for part in filter(None, "".join(text.upper().split()).removeprefix("RRULE:").split(";")):
        name, _, value = part.partition("=")
        value = re.sub("[-:]", "", value) if name == "UNTIL" else value
        # Models write THU and THURSDAY for TH.
        value = re.sub(r"(MO|TU|WE|TH|FR|SA|SU)[A-Z]+", r"\1", value) if name == "BYDAY" else value
        if name in _PATTERNS and len(value) < 200 and re.fullmatch(_PATTERNS[name], value):
            rule[name] = value
        elif part not in ("BYSECOND=0", "BYSECOND=00"):
            raise Failure("schedule_rule", part=clip(part, 60))
    if rule and "FREQ" not in rule:
        raise Failure("schedule_rule", part=clip(text, 60))
    return rule


def format_rule(rule: Rule) -> str:
    return ";".join(f"{name}={value}" for name, value in rule.items())


def numbers(rule: Rule, name: str) -> list[int]:
    return sorted({int(value) for value in rule[name].split(",")}) if name in rule else []


def normalize_rule(rule: Rule, start: datetime, zone: ZoneInfo) -> Rule:
    """Return a rule that gives the same times from any of its occurrences on, so that none needs the first."""
    rule = dict(rule)
    if rule["FREQ"] in ("MONTHLY", "YEARLY") and start.day > 28 and not rule.keys() & {"BYDAY", "BYMONTHDAY"}:
        rule["BYMONTHDAY"] = str(start.day)
    if rule["FREQ"] == "YEARLY" and "BYMONTHDAY" in rule:
        rule.setdefault("BYMONTH", str(start.month))
    if not _is_feasible(rule):
        raise Failure("schedule_never")
    try:
        if until := rule.get("UNTIL"):
            end = datetime.fromisoformat(until if "T" in until else f"{until}T235959")
            rule["UNTIL"] = f"{end.astimezone(zone) if end.tzinfo else end:%Y%m%dT%H%M%S}"
        if (count := int(rule.pop("COUNT", 0))) > MAX_COUNT:
            raise Failure("schedule_count", limit=MAX_COUNT)
        times = list(islice(occurrences(rule, start), count or 1))
    except (ValueError, OverflowError):
        raise Failure("schedule_never") from None
    if not times:
        raise Failure("schedule_never")
    return rule | {"UNTIL": f"{times[-1]:%Y%m%dT%H%M%S}"} if count else rule


def occurrences(rule: Rule, start: datetime, since: datetime | None = None) -> Iterator[datetime]:
    """Yield the wall times of a rule that begins at `start`. Those before the day of `since` are left out."""
    since = max(start, since.replace(hour=0, minute=0, second=0)) if since else start
    if not rule:
        return iter([start] if start >= since else [])
    end = min(datetime.fromisoformat(rule.get("UNTIL", "99991231")), since + HORIZON)
    if rule["FREQ"] in STEP_MINUTES:
        days = _list_days_in_steps(rule, start, since, end)
    else:
        days = _list_days_by_calendar(rule, start)
    days = takewhile(lambda day: day[0] <= end, days)
    times = (midnight + offset for midnight, offsets in days if midnight.date() >= since.date() for offset in offsets)
    return (time for time in times if since <= time <= end)


def _list_days_in_steps(rule: Rule, start: datetime, since: datetime, end: datetime) -> Iterator[_Day]:
    """Follow a rule of minutes, hours or days, day by day. dateutil would try each minute of the days between."""
    unit, interval = STEP_MINUTES[rule["FREQ"]], int(rule.get("INTERVAL", 1))
    hours = numbers(rule, "BYHOUR") or ([start.hour] if rule["FREQ"] == "DAILY" else range(24))
    minutes = numbers(rule, "BYMINUTE") or (range(60) if rule["FREQ"] == "MINUTELY" else [start.minute])

    @cache
    def list_times(first_step: int) -> list[timedelta]:
        """List the times of a day whose first step comes so many units after midnight."""
        steps = range(first_step * unit, 1440, interval * unit)
        due = (at for step in steps for at in range(step, step + unit) if at // 60 in hours and at % 60 in minutes)
        return [timedelta(seconds=60 * at + start.second) for at in due]

    first, months = start.replace(hour=0, minute=0, second=0), numbers(rule, "BYMONTH")
    start_step = (60 * start.hour + start.minute) // unit
    for count in range((since - first).days, (end - first).days + 1):
        if offsets := list_times((start_step - count * 1440 // unit) % interval):
            day = first + timedelta(count)
            if WEEKDAYS[day.weekday()] in rule.get("BYDAY", WEEKDAYS) and (day.month in months or not months):
                yield day, offsets


def _list_days_by_calendar(rule: Rule, start: datetime) -> Iterator[_Day]:
    """Follow a rule of weeks, months or years. A day that a month lacks falls on its last day, and is not skipped."""
    from dateutil.rrule import rrulestr

    rule = {name: value for name, value in rule.items() if name != "UNTIL"}
    offsets: list[timedelta] = []
    if "BYSETPOS" not in rule:  # That counts times, and not days.
        clock = product(numbers(rule, "BYHOUR") or [start.hour], numbers(rule, "BYMINUTE") or [start.minute])
        offsets = [timedelta(hours=hour, minutes=minute, seconds=start.second) for hour, minute in clock]
        rule, start = rule | {"BYHOUR": "0", "BYMINUTE": "0"}, start.replace(hour=0, minute=0, second=0)
    days = numbers(rule, "BYMONTHDAY")
    takes_last_day = max(days, default=0) > 28 and not rule.keys() & {"BYDAY", "BYSETPOS"}
    if takes_last_day:
        rule["BYMONTHDAY"] += ",-1"
    # dateutil looks for a day that never comes until the year 9999. The calendar repeats every 400 years.
    years = (9700 - start.year) // 400 * 400
    for late in rrulestr(format_rule(rule), dtstart=start.replace(year=start.year + years)):
        time = late.replace(year=late.year - years)
        from_end = time.day - monthrange(time.year, time.month)[1] - 1
        if not takes_last_day or time.day in days or from_end in days or time.day < max(days):
            yield time, offsets or [timedelta()]


def next_due(rule: Rule, start: datetime, zone: ZoneInfo, after: float) -> tuple[datetime, float] | None:
    """Return the wall time and the instant of the first occurrence after an instant, or None if there are no more."""
    earliest = to_wall(after, zone)
    candidates = ((time, to_instant(time, zone)) for time in occurrences(rule, start, earliest) if time > earliest)
    return next((due for due in candidates if due[1] > after), None)


def to_instant(wall: datetime, zone: ZoneInfo) -> float:
    """Convert a wall time. One that the clocks skip comes after the gap, and one that they repeat comes first."""
    while wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall:
        wall = wall.replace(second=0) + timedelta(minutes=1)
    return wall.replace(tzinfo=zone, fold=0).timestamp()


def to_wall(instant: float, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(instant, zone).replace(tzinfo=None, microsecond=0, fold=0)


def _is_feasible(rule: Rule) -> bool:
    """Say whether a rule's parts go together."""
    longest = max(monthrange(2000, month)[1] for month in numbers(rule, "BYMONTH") or [1])
    if min(map(abs, numbers(rule, "BYMONTHDAY")), default=0) > longest:
        return False
    if rule["FREQ"] in ("MONTHLY", "YEARLY"):
        return True
    return not (rule.keys() & {"BYSETPOS", "BYMONTHDAY"} or re.search("[0-9]", rule.get("BYDAY", "")))
