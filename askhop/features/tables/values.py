"""This module parses one cell as a number, a date or a time, in the spellings that people and spreadsheets use."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

# Not NFKC, which would turn 10⁵ into 105. Japanese accounts write ▲ for minus, and Shift JIS has \ for ¥.
_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−–‒▲△’٫٬٪￥\\", "-----'.,%¥¥")
_MISSING = re.compile(r"[-–—−?.]*|n/?a|n\.a\.|nan|null|none|#[A-Z/0]{3,}[!?]?|[$€£] ?-|- ?[$€£]", re.I)

_CURRENCY = (
    r"[A-Z]{0,2}[$¢£¥\u20a0-\u20c0฿]|(?i:kr|zł|kč|ft|fr|rs|rp|руб|р|грн|lei)\.?|元|円|원|RMB|"
    r"USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|HKD|SGD|TWD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|BRL|MXN|"
    r"ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|THB|IDR|MYR|PHP|VND|PKR|BTC"
)
_CERTAIN_UNIT = re.compile(rf"{_CURRENCY}|%|(?i:CR|DR)|")
_NUMBER = re.compile(
    rf"(?P<before>[-+(]?) ?(?P<currency>{_CURRENCY})? ?(?P<inside>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<exponent>[eE][-+]?\d{1,2})?(?:[.,]-)?(?P<after>[-)]?)"
    rf" ?(?P<unit>{_CURRENCY}|%|°?[^\W\d_]{{1,6}}(?:/[a-z]{{1,3}})?)?(?P<last>[-)]?)"
)
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:([.,])[0-9]{1,2})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d:\d\d)?", re.A)
_DIGITS = {
    mark: re.compile(rf"(\d*|(?!0)\d{{1,3}}(?:[{group}' ]\d{{3}})+|(?!0)\d\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d+))?")
    for mark, group in (".,", ",.")
}

_MONTH_NAMES = (
    "january januar janvier janv enero ene gennaio janeiro januari января",
    "february februar février févr febrero febbraio fevereiro fev februari февраля",
    "march märz mrz mars marzo março maart марта",
    "april avril abril aprile апреля",
    "may mai mayo maggio maio mei мая",
    "june juni juin junio giugno junho июня",
    "july juli juillet juil julio luglio julho июля",
    "august août agosto augustus августа",
    "september sept septembre septiembre settembre setembro сентября",
    "october oktober octobre octubre ottobre outubro октября",
    "november novembre noviembre novembro ноября",
    "december dezember décembre diciembre dicembre dezembro декабря",
)
_MONTHS = {key: n for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split() for key in (name, name[:3])}
_CLOCK = r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK, re.I)
_TIME_AFTER_DATE = re.compile(rf"(?:T|,? (?:at )?)(?P<time>{_CLOCK}) ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$", re.I)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[^\W\d]{3,10})\.?"
_DATES = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[日일.]?",
        r"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<year>\d{4})",
        r"(?P<day>\d\d?)(?P<mark>/)(?P<month>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d)(?P<mark>[-.])(?P<month>\d\d)(?P=mark)(?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}[-/ ]?(?:de |of )?{_MONTH},?[-/ ]?(?:de )?(?P<year>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY}(?:, ?|[- ])(?P<year>\d{{4}})",
    )
]


class StoredNumber(str):
    """A StoredNumber is a cell that a spreadsheet holds as a number, so its point is certainly a decimal point."""

    __slots__ = ()


class Value(NamedTuple):
    """A Value is a parsed cell and its unit."""

    text: str
    """The value as SQL spells it."""
    unit: str = ""


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_certain_unit(unit: str) -> bool:
    """Say whether a unit marks a quantity by itself. The "B" of seat 12B does not."""
    return bool(_CERTAIN_UNIT.fullmatch(unit))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def is_value(cell: str) -> bool:
    """Say whether a cell is a figure, a date or a time under some convention."""
    number = parse_number(cell, ".") or parse_number(cell, ",")
    return bool((number and is_certain_unit(number.unit)) or is_date(cell) or parse_time(cell))


def is_date(cell: str) -> bool:
    return bool(parse_date(cell, "day") or parse_date(cell, "month"))


def parse_number(cell: str, decimal_mark: str) -> Value | None:
    if isinstance(cell, StoredNumber):
        return Value(str(cell))
    if plain := _PLAIN.fullmatch(cell):  # Most figures are, and this is much quicker.
        return Value(cell.replace(",", ".")) if plain[1] in (None, decimal_mark) else None
    if len(cell) > 60 or not (match := _NUMBER.fullmatch(cell.translate(_ASCII))):
        return None
    signs = "".join(match.group("before", "inside", "after", "last"))
    digits = _DIGITS[decimal_mark].fullmatch(match["digits"])
    if not digits or signs not in ("", "+", "-", "()"):
        return None
    whole = "".join(filter(str.isdigit, digits[1]))
    number = Decimal(f"{'-' if signs in ('-', '()') else ''}{whole}.{digits[2] or ''}{match['exponent'] or ''}")
    return Value(f"{number:f}", (match["currency"] or "") + (match["unit"] or ""))


def parse_date(cell: str, first: str) -> Value | None:
    """Parse a date, with its time if it has one. `first` is "day", "month" or "year", and decides 01/02/26."""
    if not 6 <= len(cell) <= 60:
        return None
    if _ISO_DATE.fullmatch(cell):  # Most dates in large files are, and this is much quicker.
        with suppress(ValueError):
            datetime.fromisoformat(cell)
            return Value(cell.replace("T", " "))
    if first == "year":
        cell = f"20{cell}"
    cell, clock, zone = cell.translate(_ASCII), "", ""
    if ":" in cell and (ending := _TIME_AFTER_DATE.search(cell)):
        if not (parsed := parse_time(ending["time"])):
            return None
        cell, clock, zone = cell[: ending.start()], f" {parsed.text}", ending["zone"] or ""
    if not (match := next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)):
        return None
    day, year = int(match["day"]), int(match["year"])
    month = int(match["month"]) if match["month"].isdecimal() else _MONTHS.get(match["month"].lower(), 0)
    if first == "month" and "mark" in match.re.groupindex:
        day, month = month, day
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900
    try:
        time.fromisoformat(clock.strip() or "00:00")
        return Value(f"{date(year, month, day)}{clock}", zone)
    except ValueError:
        return None


def parse_date_figure(cell: str) -> Value | None:
    """Parse a date that is written as one figure: 20260302, or the count of days that a spreadsheet stores."""
    if re.fullmatch(r"(19|20)\d{6}", cell):
        return parse_date(f"{cell[:4]}-{cell[4:6]}-{cell[6:]}", "day")
    if not re.fullmatch(r"[2-5]\d{4}([.,]\d+)?", cell):
        return None
    moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
    return Value(str(moment).removesuffix(" 00:00:00"))


def parse_time(cell: str) -> Value | None:
    """Parse a time of day, or a duration, whose hours may pass 23."""
    if not (match := _TIME.fullmatch(cell)):
        return None
    hours = int(match[1])
    if match[4]:
        hours = hours % 12 + 12 * (match[4].lower() == "p")
    return Value(f"{hours:02}:{match[2]}:{match[3] or '00'}")


def format_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(round(abs(duration).total_seconds()), 60)
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
