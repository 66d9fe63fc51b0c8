"""This module parses one cell as a number, a date or a time, in the spellings that people and spreadsheets use."""

import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from babel import localedata
from babel.core import get_global
from babel.dates import get_month_names
from babel.numbers import get_territory_currencies

from askhop.features.tables.table_records import format_duration

# Not NFKC, which would turn 10⁵ into 105. Japanese accounts write ▲ for minus, and Shift JIS has \ for ¥.
_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−–‒▲△’٫٬٪￥\\", "-----'.,%¥¥")
_MISSING = re.compile(r"[-–—−?.…]*|n/?a|n\.a\.|nan|null|none|#[A-Z/0]{3,}[!?]?|[$€£] ?[-–—]|[-–—] ?[$€£]", re.I)
FOOTNOTE_MARK = re.compile(r"(?<=[\d%)])(?: ?(?:[*†‡]+|\[\w{1,4}\]|\([a-z]\)))+$|^(?:[*†‡]+|\([a-z]\)) ?(?=\d)")
_SIGN = r"[A-Z]{0,3}[$¢£¥\u20a0-\u20c0฿]"
_NUMBER = re.compile(
    rf"(?P<before>[-+(]?) ?(?P<currency>{_SIGN}|[^\W\d_]{{1,4}}[./]?)? ?(?P<inside>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<exponent>[eE][-+]?\d{1,2})?(?:[.,:]-)?(?P<after>[-)]?)"
    rf" ?(?P<unit>{_SIGN}|%|°?[^\W\d_]{{1,6}}(?:/[a-z]{{1,3}}|\.)?)?(?P<last>[-)]?)"
)
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:([.,])[0-9]{1,2}|\.)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d:\d\d)?", re.A)
_DIGITS = {
    mark: re.compile(rf"(\d*|(?!0)\d{{1,3}}(?:[{group}' ]\d{{3}})+|(?!0)\d\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d+))?")
    for mark, group in (".,", ",.")
}
_CLOCK = r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK, re.I)
_TIME_AFTER_DATE = re.compile(rf"(?:T|,? (?:at )?)(?P<time>{_CLOCK}) ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$", re.I)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_WEEKDAYS = [
    re.compile(r"(?P<word>[^\d,]{1,20}?)[., ]+(?:den |the )?(?P<rest>\d.*|\S+ \d.*)"),
    re.compile(r"(?P<word>[^\d,]{1,20}?)[., ]+(?:den |the )?(?P<rest>\d.*)"),
    re.compile(r"(?P<rest>.*\d(?:[日일.]| [гр]\.)?)[, (]*(?P<word>[^\d,()]{1,20})\)?"),
]
"""These match a word that may be a weekday, before or after a date. The first lets the date start with its month."""
_ENGLISH_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?", re.I)
_HOURS_AND_MINUTES = re.compile(r"\d{1,4} ?h ?[0-5]\d")
_AMOUNT = re.compile(r"(\d{1,6}(?:[.,]\d\d?)?) ?([^\W\d_]{1,12})\.?,? ?")
AMOUNTS = re.compile(rf"(?:{_AMOUNT.pattern}){{2,4}}")
"""This matches a quantity in several units, such as 1h 20m or 5 ft 11 in."""
_ENGLISH_SECONDS = {
    name: seconds
    for seconds, names in ((86400, "d day"), (3600, "h hr hour"), (60, "m mn min minute"), (1, "s sec second"))
    for name in names.split()
}
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[^\s\d.,/'-]{3,14})\.?"
_DATES = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[日일.]?",
        r"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<year>\d{4})",
        r"(?P<day>\d\d?)(?P<mark>/)(?P<month>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d)(?P<mark>[-.])(?P<month>\d\d)(?P=mark)(?P<year>\d\d)",
        rf"{_DAY}[-/ ]?(?:de |of )?{_MONTH},?[-/ ]?(?:de )?(?P<year>\d{{4}}|\d\d)(?: ?[гр]\.?)?",
        rf"{_MONTH}[- ]{_DAY}(?:, ?|[- ])(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})\.?[- ]{_MONTH}[- ]{_DAY}",
    )
]
_MONTH_OF_YEAR = re.compile(rf"(?:{_MONTH}[-/ ]+(?:de )?'?|(?P<number>\d\d?)[-/.](?=\d{{4}}))(?P<year>(?:19|20)?\d\d)")
_YEARLESS = re.compile(rf"{_DAY}[-/ ]?{_MONTH}|(?P<english>[A-Za-z]{{3,9}})\.? \d\d?|\d\d/\d\d|\d\d\.\d\d\.")


class Value(NamedTuple):
    """A Value is a parsed cell and its unit."""

    text: str
    """The value as SQL spells it."""
    unit: str = ""


class Cell(str):
    """A Cell is a spreadsheet's cell of which more is known than its text."""

    note = ""
    """The cell's comment and link."""
    is_hidden = False


class StoredNumber(Cell):
    """A StoredNumber is a cell that a spreadsheet holds as a number, so its point is certainly a decimal point."""


@dataclass
class _Names:
    """_Names holds the words that cells use, in every official language. All but the currencies are folded."""

    months: dict[str, dict[str, int]] = field(default_factory=lambda: {"mrz": {"de": 3}})  # German Excel's March.
    """The month that each word names, by language."""
    weekdays: set[str] = field(default_factory=set)
    seconds: dict[str, set[int]] = field(default_factory=dict)
    """The lengths that each unit of time has in one language or another."""
    currencies: set[str] = field(default_factory=set)


@cache
def _load_names() -> _Names:
    names, currencies = _Names(), defaultdict[str, list[str]](list)
    for territory, languages in get_global("territory_languages").items():
        for language, use in languages.items():
            if use["official_status"] in ("official", "de_facto_official") and localedata.exists(language):
                currencies[language] += get_territory_currencies(territory)
    for language, codes in sorted(currencies.items(), reverse=True):
        # A Locale would take three times as long to load, and stay in memory.
        data = pickle.loads(Path(localedata.resolve_locale_filename(language)).read_bytes())
        names.currencies |= {*codes, *(data.get("currency_symbols", {}).get(code, "").rstrip(".") for code in codes)}
        names.weekdays |= {_fold(name) for _, name in _list_forms(data.get("days", {}))}
        words = [(_fold(name.split()[-1]), month) for month, name in _list_forms(data.get("months", {}))]
        for word, month in [*words, *((word[:3], month) for word, month in words)]:
            names.months.setdefault(word, {}).setdefault(language, month)
        for unit, seconds in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
            for _, pattern in _list_forms(data.get("unit_patterns", {}).get(f"duration-{unit}", {})):
                names.seconds.setdefault(_fold(pattern.replace("{0}", "")).strip(), set()).add(seconds)
    return names


def _list_forms(tree: dict[Any, Any]) -> Iterator[tuple[Any, str]]:
    """Yield the key and the text of each leaf in a locale's tree of contexts, widths and plurals."""
    for key, branch in tree.items():
        if isinstance(branch, dict):
            yield from _list_forms(branch)
        elif isinstance(branch, str):
            yield key, branch


def _fold(word: str) -> str:
    return re.sub("[\u0300-\u036f.]", "", normalize("NFD", word.casefold()))


@cache
def _list_english_months() -> dict[str, int]:
    return {name.lower()[:end]: n for n, name in get_month_names(locale="en").items() for end in (3, 4, None)}


@lru_cache(maxsize=1000)
def find_month(word: str, language: str = "") -> int:
    """Return the month that a word names, or 0. `language` decides a word such as "listopad", which names two."""
    if month := _list_english_months().get(word.lower()):
        return month
    readings = _load_names().months.get(_fold(word), {}) if len(word) > 2 else {}
    return readings.get(language) or next(iter(readings.values()), 0)


def find_month_language(cells: Iterable[str], own: str) -> str:
    """Return the language in which the most words of these dates name months. The sender's own wins a tie."""
    words = {word for cell in cells if is_date(cell) for word in re.findall(_MONTH, cell.lower())}
    foreign = words - set(_list_english_months())
    counts = Counter(language for word in foreign for language in _load_names().months.get(_fold(word), ()))
    return max(counts, key=lambda language: (counts[language], language == own), default="")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_quantity(cell: str, unit: str) -> bool:
    """Say whether a figure with this unit is certainly a quantity. Seat 12B is not."""
    return isinstance(cell, StoredNumber) or unit.upper() in ("", "%", "CR", "DR") or is_currency(unit)


@lru_cache(maxsize=1000)
def is_currency(unit: str) -> bool:
    if re.fullmatch(rf"{_SIGN}|[元円원]|RMB|BTC|(?i:kr|fr|rs|lei|руб|р|грн)\.?", unit):
        return True
    return len(unit) > 1 and unit.rstrip(".") in _load_names().currencies


@lru_cache(maxsize=10_000)
def is_value(cell: str) -> bool:
    """Say whether a cell is a figure, a date or a time under some convention."""
    number = parse_number(cell, ".") or parse_number(cell, ",")
    return bool((number and is_quantity(cell, number.unit)) or is_date(cell) or parse_time(cell))


def is_date(cell: str) -> bool:
    """Say whether a cell is a date, even one that lacks its day or its year."""
    if yearless := _YEARLESS.fullmatch(cell):
        english, word = yearless["english"], yearless["month"]
        return english.lower() in _list_english_months() if english else not word or bool(find_month(word))
    may_be_month = not re.search(r" \d\d$", cell)
    return bool(parse_date(cell, "day") or parse_date(cell, "month") or (may_be_month and parse_month(cell)))


def parse_number(cell: str, decimal_mark: str) -> Value | None:
    if isinstance(cell, StoredNumber):
        return Value(*cell.replace("%", " %").split(" ", 1))
    if plain := _PLAIN.fullmatch(cell):  # Most figures are, and this is much quicker.
        return Value(cell.removesuffix(".").replace(",", ".")) if plain[1] in (None, decimal_mark) else None
    if len(cell) > 60 or not (match := _NUMBER.fullmatch(FOOTNOTE_MARK.sub("", cell).translate(_ASCII))):
        return None
    signs = "".join(match.group("before", "inside", "after", "last"))
    digits, currency = _DIGITS[decimal_mark].fullmatch(match["digits"]), match["currency"] or ""
    if not digits or signs not in ("", "+", "-", "()") or (currency and not is_currency(currency)):
        return None
    whole = "".join(filter(str.isdigit, digits[1]))
    number = Decimal(f"{'-' if signs in ('-', '()') else ''}{whole}.{digits[2] or ''}{match['exponent'] or ''}")
    return Value(f"{number:f}", (currency + (match["unit"] or "")).removesuffix("."))


def parse_date(cell: str, first: str, language: str = "", last_year: int = 2068) -> Value | None:
    """Parse a date, with its time if it has one.

    `first` is "day", "month" or "year", and decides 01/02/26. A year of two digits is no later than `last_year`.
    """
    if not 6 <= len(cell) <= 60:
        return None
    if _ISO_DATE.fullmatch(cell):  # Most dates in large files are, and this is much quicker.
        with suppress(ValueError):
            datetime.fromisoformat(cell)
            return Value(cell.replace("T", " "))
    cell, clock, zone = (f"20{cell}" if first == "year" else cell).translate(_ASCII), "", ""
    if ":" in cell and (ending := _TIME_AFTER_DATE.search(cell)):
        if not (parsed := parse_time(ending["time"])):
            return None
        cell, clock, zone = cell[: ending.start()], f" {parsed.text}", ending["zone"] or ""
    if not (match := _match_date(cell) or _match_beside_weekday(cell)):
        return None
    day, year = int(match["day"]), int(match["year"])
    month = int(match["month"]) if match["month"].isdecimal() else find_month(match["month"], language)
    if first == "month" and "mark" in match.re.groupindex:
        day, month = month, day
    if len(match["year"]) == 2:
        year = last_year - (last_year - year) % 100
    try:
        time.fromisoformat(clock.strip() or "00:00")
        return Value(f"{date(year, month, day)}{clock}", zone)
    except ValueError:
        return None


def _match_date(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)


def _match_beside_weekday(text: str) -> re.Match[str] | None:
    for word, rest in (split.group("word", "rest") for pattern in _WEEKDAYS if (split := pattern.fullmatch(text))):
        # The names are slow to load, so they are asked last.
        if (match := _match_date(rest)) and (_ENGLISH_WEEKDAY.fullmatch(word) or _fold(word) in _load_names().weekdays):
            return match
    return None


def parse_month(cell: str, language: str = "") -> Value | None:
    """Parse a month of a year, such as Nov-25 or 11/2025, as its first day."""
    if cell.endswith(("月", "월")):
        return parse_date(f"{cell}1", "day")
    match = _MONTH_OF_YEAR.fullmatch(cell)
    if not match or (match["number"] and not re.match(r"0\d|\d\d?[-/]", cell)):
        return None
    return parse_date(f"01/{match['number'] or find_month(match['month'], language)}/{match['year']}", "day")


def parse_date_figure(cell: str) -> Value | None:
    """Parse a date that is written as one figure: 20260302, or the count of days that a spreadsheet stores."""
    if re.fullmatch(r"(19|20)\d{6}", cell):
        return parse_date(f"{cell[:4]}-{cell[4:6]}-{cell[6:]}", "day")
    if not re.fullmatch(r"[2-5]\d{4}([.,]\d+)?", cell):
        return None
    moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
    return Value(str(moment).removesuffix(" 00:00:00"))


def parse_time(cell: str) -> Value | None:
    """Parse a time of day, or a duration, whose hours may pass 23. A fraction, as in 9:13.33, marks the seconds."""
    if lap := re.fullmatch(r"(\d{1,3}):([0-5]\d)[.,](\d+)", cell):
        return Value(f"{int(lap[1]) // 60:02}:{int(lap[1]) % 60:02}:{lap[2]}.{lap[3]}")
    if not (match := _TIME.fullmatch(cell)):
        return parse_duration(cell) if AMOUNTS.fullmatch(cell) or _HOURS_AND_MINUTES.fullmatch(cell) else None
    hours = int(match[1]) % 12 + 12 * (match[4].lower() == "p") if match[4] else int(match[1])
    return Value(f"{hours:02}:{match[2]}:{match[3] or '00'}")


def parse_duration(cell: str) -> Value | None:
    """Parse a duration with units, such as 45 min, 1h20 or 1 Std. 20 Min. Each unit is smaller than the last."""
    cell = f"{cell}m" if _HOURS_AND_MINUTES.fullmatch(cell) else cell
    if not (_AMOUNT.fullmatch(cell) or AMOUNTS.fullmatch(cell)):
        return None
    parts = [(float(figure.replace(",", ".")), _find_seconds(unit)) for figure, unit in _AMOUNT.findall(cell)]
    if not all(larger > smaller for larger, smaller in pairwise([*(seconds for _, seconds in parts), 0])):
        return None
    return Value(format_duration(timedelta(seconds=sum(figure * seconds for figure, seconds in parts))))


def _find_seconds(unit: str) -> int:
    """Return the length of a unit of time, or 0 if it is none or the languages disagree on it."""
    word = _fold(unit)
    if seconds := _ENGLISH_SECONDS.get(word.removesuffix("s") if len(word) > 2 else word):
        return seconds
    lengths = _load_names().seconds.get(word, set())
    return min(lengths) if len(lengths) == 1 else 0


def count_seconds(time_text: str) -> float:
    """Return the seconds in a time or a duration, as `parse_time` spells it."""
    hours, minutes, seconds = map(float, time_text.split(":"))
    return 3600 * hours + 60 * minutes + seconds
