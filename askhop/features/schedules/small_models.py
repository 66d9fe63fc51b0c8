"""A small model gets dates and RRULEs wrong. So for /remind it only names the day and the hour, and code counts."""

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from askhop.core.model import ModelRequest
from askhop.core.records import Message
from askhop.features.schedules.recurrence import (
    STEP_MINUTES,
    WEEKDAYS,
    Rule,
    format_rule,
    normalize_rule,
    occurrences,
    to_wall,
)
from askhop.features.schedules.timing import parse_time
from strategies.prompts import TEXT, choice_of, object_of

INSTRUCTIONS = """\
Turn the user's request into one JSON object, and write nothing else. Leave a field "" unless the request gives it.
"delay": for "in so long", "next week" or "every so many hours or days", a duration such as PT45M, P4D or P6W.
"day": today, tomorrow, day after tomorrow (后天), days of the week in English, a date as MM-DD, or a day of the month.
"time": the hour on the 24-hour clock, as HH:MM.
"text": what to remind them of, ask or watch, in their words and without the time.
"kind": "remind" to send the text, "ask" to look something up, or "watch" to speak when something happens."""
EXAMPLES = {
    "on Thursday at 4 pm, feed the neighbour's cat": ("", "Thursday", "16:00", "feed the neighbour's cat", "remind"),
    "in 2 hours and 10 minutes, check the dough": ("PT2H10M", "", "", "check the dough", "remind"),
    "6月9日下午两点提醒我体检": ("", "06-09", "14:00", "体检", "remind"),
    "each Tuesday and Friday at 7, the headlines": ("", "Tuesday, Friday", "07:00", "the headlines", "ask"),
    "晚上十一点提醒我关窗": ("", "", "23:00", "关窗", "remind"),
    "read the meter on the 20th of each month": ("", "20", "", "read the meter", "remind"),
}
DAYS_AHEAD = {"": 0, "today": 0, "tomorrow": 1, "day after tomorrow": 2}
DAY_SETS = {"weekdays": WEEKDAYS[:5], "weekends": WEEKDAYS[5:]}

_WEEKDAY = "(Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday)"
_DATE = "((0[1-9]|1[0-2])-)?(0?[1-9]|[12][0-9]|3[01])"
_PATTERNS = {
    "delay": "P([1-9][0-9]{0,2}[MWD]|T[0-9]{1,3}H([0-9]{1,2}M)?|T[0-9]{1,3}[MS])",
    "day": "|".join([*filter(None, DAYS_AHEAD), *DAY_SETS, f"{_WEEKDAY}(, {_WEEKDAY}){{0,6}}", _DATE]),
    "time": "([01]?[0-9]|2[0-3]):[0-5][0-9]",
}
_TIMES = {name: TEXT | {"pattern": f"^({pattern})?$"} for name, pattern in _PATTERNS.items()}
_SCHEMA = object_of(**_TIMES, text=TEXT, kind=choice_of("remind", "ask", "watch"))


def build_request(question: str) -> ModelRequest:
    messages = [Message("system", INSTRUCTIONS)]
    for request, values in EXAMPLES.items():
        reply = json.dumps(dict(zip(_SCHEMA["required"], values, strict=True)), ensure_ascii=False)
        messages += Message("user", request), Message("assistant", reply)
    return ModelRequest([*messages, Message("user", question)], output_schema=_SCHEMA)


def compute_timing(reply: Mapping[str, str], repeats: bool, zone: ZoneInfo, now: float) -> tuple[str, str]:
    """Return the schedule tool's `at` and `repeat`. Both are empty if the reply names no time that we can read."""
    # Not every server holds a model to the schema.
    if not all(re.fullmatch(f"({pattern})?", reply.get(name, ""), re.I) for name, pattern in _PATTERNS.items()):
        return "", ""
    delay, day, time = (reply.get(name, "").lower() for name in _PATTERNS)
    today = to_wall(now, zone)
    later = parse_time(delay, zone, now)[0] if delay else today
    step = _name_step(delay, later - today) if delay and repeats else {}
    if not (day or time):
        return delay.upper(), format_rule(step)
    hour, minute = map(int, (time or "9:00").split(":"))
    start = _find_first_day(day, today, today if repeats else later).replace(hour=hour, minute=minute, second=0)
    rule = _name_days(day)
    if step.get("FREQ") in ("HOURLY", "MINUTELY"):
        rule |= step
    else:
        rule |= (step if not day or step.get("FREQ") == rule["FREQ"] else {}) | {
            "BYHOUR": f"{hour}",
            "BYMINUTE": f"{minute}",
        }
    # An hour that has passed means the next such hour, unless they said "today": then they are told that it is past.
    times = occurrences(normalize_rule(rule, start, zone), start)
    first = next(due for due in times if due > today or (day == "today" and not repeats))
    return f"{first:%Y-%m-%dT%H:%M}", format_rule(rule) if repeats else ""


def _find_first_day(day: str, today: datetime, later: datetime) -> datetime:
    """Return where the search for the day starts. "In two weeks, on Monday" is the Monday of that week."""
    if not day:
        return later
    if day in DAYS_AHEAD:
        return today + timedelta(DAYS_AHEAD[day])
    if day[0].isalpha():
        return max(today, later - timedelta(later.weekday()))
    return today if "-" in day else max(today, later.replace(day=1))


def _name_days(day: str) -> Rule:
    if day in DAYS_AHEAD:
        return {"FREQ": "DAILY"}
    if day[0].isalpha():
        return {"FREQ": "WEEKLY", "BYDAY": ",".join(DAY_SETS.get(day) or [one[:2].upper() for one in day.split(", ")])}
    month, _, number = day.rpartition("-")
    return {"FREQ": "MONTHLY", "BYMONTHDAY": number} | ({"FREQ": "YEARLY", "BYMONTH": month} if month else {})


def _name_step(delay: str, length: timedelta) -> Rule:
    if "t" not in delay:
        return {"FREQ": {"m": "MONTHLY", "w": "WEEKLY", "d": "DAILY"}[delay[-1]], "INTERVAL": delay[1:-1]}
    minutes = max(round(length.total_seconds() / 60), 1)
    unit = next(unit for unit in reversed(STEP_MINUTES) if not minutes % STEP_MINUTES[unit])
    return {"FREQ": unit, "INTERVAL": f"{minutes // STEP_MINUTES[unit]}"}
