"""This module finds the days that a question names, in English or Chinese: "on 8 May", "last week", "2023年5月"."""

import re
from datetime import UTC, datetime, timedelta

DAY = 24 * 3600

Period = tuple[float, float]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + ")"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_CALENDAR = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"\b{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)\b",
        rf"(?:{_YEAR}年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
        rf"\b{_DAY} (?:of )?{_MONTH}\b(?:,? ?{_YEAR}\b)?",
        rf"\b{_MONTH} {_DAY}\b(?:,? ?{_YEAR}\b)?",
        rf"\b{_MONTH},? {_YEAR}\b",
        # Alone, "may" and "march" are as likely to be verbs.
        rf"\b(?:in|of|during|last|early|late) {_MONTH}\b",
        rf"\b(?:in|of|during) {_YEAR}\b",
    )
]
# From how many days ago to how many. They are wide, since the asker's day and week need not start with ours.
_RELATIVE = {
    r"\btoday\b|\bthis morning\b|今天": (1, 0),
    r"\byesterday\b|\blast night\b|昨天|昨晚": (2, 0.25),
    r"前天": (3, 1),
    r"\bthis week\b|这周|本周": (7, 0),
    r"\blast week(?:end)?\b|上周|上个?星期": (14, 1),
    r"\blast month\b|上个?月": (62, 7),
    r"\blast year\b|去年": (730, 30),
}
_AGO = re.compile(r"\b(\d{1,3}|a|two|three) (day|week|month|year)s? ago\b", re.IGNORECASE | re.ASCII)
_COUNTS = {"a": 1, "two": 2, "three": 3}
_UNITS = {"day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": 365 * DAY}


def parse_period(text: str, now: float) -> tuple[Period | None, str]:
    """Return the time that a text names, if any, and the text without those words."""
    for pattern in _CALENDAR:
        if (match := pattern.search(text)) and (found := _parse_calendar_date(match.groupdict(), now)):
            return found, _without(match)
    if match := _AGO.search(text):
        count, unit = _COUNTS.get(match[1].lower()) or int(match[1]), _UNITS[match[2].lower()]
        return (now - (count + 1) * unit, now - (count - 0.5) * unit), _without(match)
    for words, (start, end) in _RELATIVE.items():
        if match := re.search(words, text, re.IGNORECASE):
            return (now - start * DAY, now - end * DAY), _without(match)
    return None, text


def _parse_calendar_date(parts: dict[str, str | None], now: float) -> Period | None:
    """Return the period of a day, month or year. A date with no year is the last such date that has begun."""
    year, month, day = parts.get("year"), parts.get("month"), parts.get("day")
    if month and not month.isdigit():
        month = str([name[:3] for name in _MONTHS].index(month[:3].lower()) + 1)
    try:
        start = datetime(int(year or datetime.fromtimestamp(now, UTC).year), int(month or 1), int(day or 1), tzinfo=UTC)
        if not year and start.timestamp() > now + DAY:
            start = start.replace(year=start.year - 1)
    except ValueError:
        return None
    end = start + timedelta(days=1) if day else (start + timedelta(days=31 if month else 366)).replace(day=1)
    return start.timestamp(), end.timestamp()


def _without(match: re.Match[str]) -> str:
    return f"{match.string[: match.start()]} {match.string[match.end() :]}"
