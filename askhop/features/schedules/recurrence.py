"""A recurrence rule says when a schedule is next due. It runs on the wall clock, and its results become instants."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from askhop.core.strings import clip
from askhop.core.translator import Failure

Rule = dict[str, str]
"""The parts of an RRULE, such as {"FREQ": "WEEKLY", "BYDAY": "MO,FR"}. It is empty for what happens once."""

MAX_COUNT = 1000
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


def occurrences(rule: Rule, start: datetime) -> Iterator[datetime]:
    """Yield the wall times from `start` on. A day that a month lacks falls on its last day, and is not skipped."""
    from dateutil.rrule import rrulestr

    days = numbers(rule, "BYMONTHDAY")
    if not rule:
        yield start
    elif max(days, default=0) <= 28 or rule.keys() & {"BYDAY", "BYSETPOS"}:
        yield from rrulestr(format_rule(rule), dtstart=start)
    else:
        for time in rrulestr(format_rule(rule | {"BYMONTHDAY": f"{rule['BYMONTHDAY']},-1"}), dtstart=start):
            from_end = time.day - monthrange(time.year, time.month)[1] - 1
            if time.day in days or from_end in days or time.day < max(days):
                yield time


def next_due(rule: Rule, start: datetime, zone: ZoneInfo, after: float) -> tuple[datetime, float] | None:
    """Return the wall time and the instant of the first occurrence after an instant, or None if there are no more."""
    earliest = to_wall(after, zone) - timedelta(days=1)
    candidates = ((time, to_instant(time, zone)) for time in occurrences(rule, start) if time > earliest)
    return next((due for due in candidates if due[1] > after), None)


def to_instant(wall: datetime, zone: ZoneInfo) -> float:
    """Convert a wall time. One that the clocks skip comes after the gap, and one that they repeat comes first."""
    while wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall:
        wall = wall.replace(second=0) + timedelta(minutes=1)
    return wall.replace(tzinfo=zone, fold=0).timestamp()


def to_wall(instant: float, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(instant, zone).replace(tzinfo=None, microsecond=0, fold=0)


def _is_feasible(rule: Rule) -> bool:
    """Say whether a rule ever comes. dateutil would look for such a day until the year 9999, which takes minutes."""
    longest = max(monthrange(2000, month)[1] for month in numbers(rule, "BYMONTH") or [1])
    if min(map(abs, numbers(rule, "BYMONTHDAY")), default=0) > longest:
        return False
    if rule["FREQ"] in ("MONTHLY", "YEARLY"):
        return True
    if rule.keys() & {"BYSETPOS", "BYMONTHDAY"} or re.search("[0-9]", rule.get("BYDAY", "")):
        return False
    interval = int(rule.get("INTERVAL", 1))
    if rule["FREQ"] == "WEEKLY":
        return interval == 1 or "BYMONTH" not in rule
    return not rule.keys() & {"BYDAY", "BYMONTH"} or 1440 % (interval * STEP_MINUTES[rule["FREQ"]]) == 0
