"""This module puts a schedule into words. They come from the stored row, never from a model."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.features.schedules.recurrence import WEEKDAYS, Rule, numbers, parse_rule
from memory.schedules import Schedule

QUOTED_LENGTH = 300


def confirm(schedule: Schedule, translate: Translator) -> str:
    """Say what a schedule is, and when it is due."""
    is_set = schedule.status in ("active", "done")  # One that is due at once may be done before it is confirmed.
    heading = f"schedule.set_{schedule.kind}" if is_set else f"schedule.is_{schedule.status}"
    lines = [translate(heading, text=clip(schedule.text, QUOTED_LENGTH))]
    if schedule.status not in ("needs_zone", "cancelled"):
        lines.append(describe_timing(schedule, translate))
    return "\n".join(lines)


def confirm_all(changed: Sequence[Schedule], translate: Translator) -> str:
    """Confirm several schedules, and ask once for the time zone if any wait for it."""
    blocks = [confirm(schedule, translate) for schedule in changed if schedule.status != "needs_zone"]
    if waiting := [confirm(schedule, translate) for schedule in changed if schedule.status == "needs_zone"]:
        blocks.append("\n".join([*waiting, translate("schedule.ask_zone")]))
    return "\n\n".join(blocks)


def summarize(schedule: Schedule, translate: Translator, length: int | None = None) -> str:
    """Word a schedule for a list. `length` limits its text."""
    text = clip(" ".join(schedule.text.split()), length) if length else schedule.text
    author = f" ({schedule.speaker})" if schedule.chat < 0 else ""
    timing = "" if schedule.status == "needs_zone" else describe_timing(schedule, translate)
    state = translate.get(f"schedule.state_{schedule.status}")
    return " · ".join(filter(None, [translate(f"schedule.kind_{schedule.kind}", text=text) + author, timing, state]))


def describe_timing(schedule: Schedule, translate: Translator) -> str:
    zone_name = translate("schedule.own_zone") if schedule.status == "needs_zone" else ""
    when = describe_time(schedule.next_at, schedule.zone, translate, zone_name)
    if not schedule.rule:
        return when
    rule = describe_rule(_name_days(parse_rule(schedule.rule), schedule.wall_time), translate)
    return translate("schedule.recurring", rule=rule, time=when)


def _name_days(rule: Rule, start: datetime) -> Rule:
    """Write into a rule the day that it otherwise takes from its start."""
    if rule.keys() & {"BYDAY", "BYMONTHDAY"}:
        return rule
    day = {"BYMONTHDAY": str(start.day)}
    implied = {
        "WEEKLY": {"BYDAY": WEEKDAYS[start.weekday()]},
        "MONTHLY": day,
        "YEARLY": day | {"BYMONTH": str(start.month)},
    }
    return implied.get(rule["FREQ"], {}) | rule


def describe_time(instant: float, zone: str, translate: Translator, zone_name: str = "") -> str:
    time = datetime.fromtimestamp(instant, ZoneInfo(zone))
    weekday = translate.format_date(time, "EEEE")
    return translate("schedule.time", weekday=weekday, time=translate.format_time(time, "long"), zone=zone_name or zone)


def describe_rule(rule: Rule, translate: Translator) -> str:
    unit, count = rule["FREQ"].lower(), int(rule.get("INTERVAL", 1))
    months = translate.locale.months["stand-alone"]["wide"]
    listed = {
        "months": [months[month] for month in numbers(rule, "BYMONTH")],
        "days": [_describe_position(day, translate) for day in numbers(rule, "BYMONTHDAY")],
        "weekdays": [_describe_weekday(day, translate) for day in rule.get("BYDAY", "").split(",") if day],
        "positions": [_describe_position(position, translate) for position in numbers(rule, "BYSETPOS")],
        "hours": [str(hour) for hour in numbers(rule, "BYHOUR")],
        "minutes": [str(minute) for minute in numbers(rule, "BYMINUTE")],
    }
    if unit not in ("minutely", "hourly"):  # The next time shows a single hour or minute.
        listed |= {name: [] for name in ("hours", "minutes") if len(listed[name]) == 1}
    parts = [translate(f"schedule.{unit}" if count == 1 else f"schedule.{unit}_interval", count=count)]
    parts += [translate(f"schedule.by_{name}", list=translate.format_list(v)) for name, v in listed.items() if v]
    if until := rule.get("UNTIL"):
        parts.append(translate("schedule.until", date=translate.format_date(datetime.fromisoformat(until), "long")))
    return "".join(parts)


def _describe_weekday(day: str, translate: Translator) -> str:
    name: str = translate.locale.days["format"]["wide"][WEEKDAYS.index(day[-2:])]
    if not day[:-2]:
        return name
    return translate("schedule.nth_weekday", position=_describe_position(int(day[:-2]), translate), weekday=name)


def _describe_position(position: int, translate: Translator) -> str:
    if position == -1:
        return translate("schedule.last")
    nth = translate.format_ordinal(abs(position))
    return nth if position > 0 else translate("schedule.nth_last", position=nth)
