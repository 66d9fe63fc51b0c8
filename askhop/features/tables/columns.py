"""This module gives each column a type from all of its cells, and notes whatever had to be guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import partial
from itertools import islice, pairwise

from babel import Locale, localedata
from babel.languages import get_official_languages
from babel.numbers import get_currency_precision

from askhop.features.tables import values as cell_values
from askhop.features.tables.table_records import TEXT, Column, TableNote
from askhop.features.tables.values import FOOTNOTE_MARK, Value, is_currency, is_missing, parse_date, parse_number

MAX_CATEGORIES = 12
MAX_SCALE = 8
"""A figure with more decimal places is a measurement or a quotient, and no sum of money."""
YEARS_AHEAD = 20
"""A column whose two-digit years would reach further ahead than this is about the past."""
_CODE = re.compile(r"0\d[\d ]*|\+\d[\d ]{8,}|\d{19,}")
"""This matches a postcode, a telephone number or an account, whose every character counts."""
_LETTERED_CODE = re.compile(r"[A-Z][^a-z]*\d")
"""This matches a reference such as "PC 17599". The bare figures among many of them are references too."""
_DOTTED_TIME = re.compile(r"[0-2]\d\.[0-5]\d")
_DEBIT_AND_CREDIT = {"S", "H"}
"""German banks mark debits and credits with these letters."""
_DATE_HEADING = re.compile(r"(?<!to )\b(date|fecha|дата|tarih)\b|datum|^(day|when)$|日期|日付|날짜", re.I)
_WORD_BREAK = re.compile(r"[-_]|(?<=[a-z])(?=[A-Z])")


@dataclass
class TypedColumn:
    """A TypedColumn is a column with its cells, as SQL spells them, and the notes on how they were read."""

    column: Column
    cells: Sequence[str]
    notes: list[TableNote] = field(default_factory=list)


@dataclass
class _ParsedCells:
    """_ParsedCells holds a column's distinct cells, read as one type."""

    type: str
    values: dict[str, Value]
    guesses: dict[str, str] = field(default_factory=dict)
    """The key of a note on each guess, and a cell that shows it, or an empty text if none does."""


@dataclass(frozen=True)
class Conventions:
    """Conventions say how a table spells figures and dates. What one column proves holds for the others too."""

    mark: str
    """The decimal mark."""
    is_mark_proven: bool
    first: str
    """The part that comes first in a date: "day" or "month"."""
    is_first_proven: bool
    language: str
    has_money: bool


def find_conventions(cells: Iterable[str], likely_mark: str, locale: str) -> Conventions:
    """Settle the conventions from a table's cells or else from `locale`, which is the sender's, such as "en_GB"."""
    typed = [cell for cell in cells if not isinstance(cell, cell_values.StoredNumber)]
    mark = _find_proven([cell for cell in typed if "." in cell or "," in cell], parse_number, ".", ",")
    first = _find_proven([c for c in typed if re.match(r"\D*\d\d?[-/.] ?\d\d?[-/.]", c)], parse_date, "day", "month")
    text = "\n".join(typed)
    currencies = set(filter(is_currency, re.findall(r"[$£€¥₹]|\b[A-Z]{3}\b", text)))
    # Figures among words, such as "1,5 kg", hint at the mark too.
    hints = set(re.findall(r"(?<![\w.,])\d+([.,])\d\d? [^\W\d]", text))
    likely_mark = "," if hints == {","} else likely_mark
    language, _, country = locale.partition("_")
    locales = (f"{spoken}_{country}" for spoken in (*get_official_languages(country, de_facto=True), language))
    spelling = Locale.parse(next(filter(localedata.exists, locales), language)).date_formats["short"].pattern
    is_foreign = (mark or likely_mark) == "," or currencies & {"£", "€", "₹", "GBP", "EUR", "INR", "AUD", "NZD"}
    likely_first = "day" if is_foreign or spelling.find("d") < spelling.find("M") else "month"
    return Conventions(mark or likely_mark, bool(mark), first or likely_first, bool(first), language, bool(currencies))


def _find_proven(cells: list[str], parse: Callable[[str, str], Value | None], *conventions: str) -> str:
    """Return the convention that these cells prove, or "" if they prove none or both."""
    fits = ([convention for convention in conventions if parse(cell, convention)] for cell in cells)
    proven = {fitting[0] for fitting in fits if len(fitting) == 1}
    return proven.pop() if len(proven) == 1 else ""


def type_column(name: str, unit: str, cells: Sequence[str], conventions: Conventions) -> list[TypedColumn]:
    """Return the typed column, and further columns for what its type cannot hold: other words, or differing units."""
    counts = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    distinct = list(counts)
    for read in (partial(_read_dates, name), _read_months, _read_times, _read_numbers):
        # The sample only saves time: a type that fits none of it will not fit half of the column.
        parsed = read(distinct[:: len(distinct) // 200 + 1], conventions)
        if parsed and parsed.values and len(distinct) >= 200:
            parsed = read(distinct, conventions)
        if parsed and 2 * sum(counts[cell] for cell in parsed.values) >= max(sum(counts.values()), 1):
            return _convert(name, unit, cells, parsed)
    text = keep_text(name, cells, unit)
    amounts = [cell for cell in distinct[:200] if cell_values.AMOUNTS.fullmatch(cell) and not cell.isupper()]
    if 2 * len(amounts) > len(distinct[:200]):
        text.notes.append(TableNote("unknown_units", {"column": name, "value": amounts[0]}))
    return [text]


def _convert(name: str, unit: str, cells: Sequence[str], parsed: _ParsedCells) -> list[TypedColumn]:
    values = [parsed.values.get(cell, Value("")) for cell in cells]
    texts, units = [value.text for value in values], _list_units(parsed)
    notes = [
        TableNote(key, {"column": name, "value": str(cell), "read": parsed.values[cell].text})
        for key, cell in parsed.guesses.items()
        if cell in parsed.values
    ]
    typed = [
        TypedColumn(Column(name, parsed.type, units[0] if len(units) == 1 else unit, texts.count("")), texts, notes)
    ]
    if len(units) > 1:
        typed.append(keep_text(f"{name}_unit", [value.unit for value in values]))
        examples = {value.unit: f"“{cell}”" for cell, value in reversed(parsed.values.items())}
        shown = ", ".join(examples[each] for each in units[:8])
        notes.append(TableNote("mixed_units", {"column": name, "units": shown}))
    # An error such as #REF! stands for a figure, so it is lost too.
    lost = {cell for cell in set(cells) - set(parsed.values) if cell.startswith("#") or not is_missing(cell)}
    marked = set(filter(FOOTNOTE_MARK.search, parsed.values))
    if lost or marked:
        typed.append(TypedColumn(Column(f"{name}_text", TEXT, nulls=cells.count("")), cells))
        notes += note_cells("unread_cells", name, cells, lost) + note_cells("marked_cells", name, cells, marked)
    return typed


def note_cells(key: str, name: str, cells: Sequence[str], wanted: set[str]) -> list[TableNote]:
    """Return a note that counts a column's cells of one kind and quotes the first, or no note if it has none."""
    found = [cell for cell in cells if cell in wanted]
    return [TableNote(key, {"column": name, "value": cell[:100], "count": len(found)}) for cell in found[:1]]


def _list_units(parsed: _ParsedCells) -> list[str]:
    """List a column's units.

    A bare figure among marked ones counts as a unit of its own, as 40 does beside 100 CR. The exception is a currency
    that most figures have, or the first, since accounts mark only that one with a $.
    """
    units = {value.unit for value in parsed.values.values()} - {""}
    if parsed.type == "TIMESTAMP" or not units:
        return sorted(units)
    values = [value for value in parsed.values.values() if value.text.strip("0.")]
    is_money = [is_currency(value.unit) for value in values]
    if any(is_money[:1]) or 2 * sum(is_money) > len(values):
        return sorted(units)
    return sorted(units | {value.unit for value in values})


def keep_text(name: str, cells: Sequence[str], unit: str = "") -> TypedColumn:
    distinct = [str(cell) for cell in dict.fromkeys(cells) if cell]
    few = len(distinct) <= MAX_CATEGORIES and all(len(cell) <= 40 for cell in distinct)
    typed = TypedColumn(Column(name, TEXT, unit, cells.count(""), tuple(distinct) if few else ()), cells)
    spellings: dict[str, str] = {}
    for cell in islice(distinct, 1000):
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)) != cell:
            typed.notes.append(TableNote("spellings", {"column": name, "one": other[:60], "other": cell[:60]}))
            break
    return typed


def _parse_cells(cells: Iterable[str], parse: Callable[[str], Value | None]) -> dict[str, Value]:
    """Return the value of each cell that can be parsed."""
    values = {cell: parse(cell) for cell in cells}
    return {cell: value for cell, value in values.items() if value}


def _choose(usual: dict[str, Value], other: dict[str, Value]) -> tuple[dict[str, Value], str]:
    """Join two readings of a column, and favour the one that fits more cells, or else the usual one.

    Also return a cell that the two read differently, unless the column proves one of them alone.
    """
    doubtful = next((cell for cell, value in usual.items() if other.get(cell, value) != value), "")
    is_proven = usual.keys() < other.keys() or other.keys() < usual.keys()
    first, second = (other, usual) if len(other) > len(usual) else (usual, other)
    return first | second | first, "" if is_proven else doubtful


def _read_numbers(cells: list[str], conventions: Conventions) -> _ParsedCells | None:
    if any(map(_CODE.fullmatch, cells)) and not any(re.search(r"\d[.,]\d|^-\d", cell) for cell in cells):
        return None
    lettered = [cell for cell in cells if _LETTERED_CODE.fullmatch(cell) and not cell_values.is_value(cell)]
    if len(lettered) > max(1, len(cells) / 10):
        return None
    times = list(filter(_DOTTED_TIME.fullmatch, cells))
    if any(cell.startswith("0") for cell in times) and len(times) > 0.8 * len(cells):
        return None
    marks = ".," if conventions.mark == "." else ",."
    values, doubtful = _choose(*(_parse_cells(cells, partial(parse_number, decimal_mark=mark)) for mark in marks))
    doubtful = "" if doubtful and _is_whole_money(values) else doubtful
    units = {value.unit for value in values.values()}
    if (len(units) > 1 or len(values) == 1 or any(map(cell_values.is_date, cells[:3]))) and units != _DEBIT_AND_CREDIT:
        values = {cell: value for cell, value in values.items() if cell_values.is_quantity(cell, value.unit)}
    # Only accounts write a minus as brackets. Among small counts, they mark a tie, a seed or a part.
    has_amounts = any(
        value.unit or re.search(r"\.\d\d|^-?(?!19\d\d$|20\d\d$)\d{3}", value.text) for value in values.values()
    )
    if not (has_amounts or conventions.has_money) or any(re.fullmatch(r"\d+ ?\(\d+\)", cell) for cell in cells):
        values = {cell: value for cell, value in values.items() if not re.match(r"\(\d", cell)}
    parts = [value.text.partition(".") for value in values.values()]
    scale = max((len(fraction) for _, _, fraction in parts), default=0)
    is_inexact = scale > MAX_SCALE or any(len(whole) > 18 for whole, _, _ in parts)
    kind = "DOUBLE" if is_inexact else f"DECIMAL(38,{scale})" if scale else "BIGINT"
    guesses = {"guessed_number": "" if conventions.is_mark_proven else doubtful}
    if not (scale or any(units) or conventions.has_money):
        guesses["guessed_value"] = next((cell for cell in values if cell.startswith("(")), "")
    return _ParsedCells(kind, values, guesses)


def _is_whole_money(values: dict[str, Value]) -> bool:
    """Say whether these are whole sums of money, with hundreds among them. Beside $650, $11,400 is no guess."""
    units = {value.unit for value in values.values()} - {""}
    is_money = bool(units) and all(is_currency(unit) and get_currency_precision(unit) < 3 for unit in units)
    texts = [value.text.lstrip("-") for value in values.values()]
    return is_money and all(map(str.isdigit, texts)) and any(len(text) == 3 for text in texts)


def _read_dates(name: str, cells: list[str], conventions: Conventions) -> _ParsedCells:
    this_year = datetime.now(UTC).year
    parse = partial(parse_date, language=cell_values.find_month_language(cells[:200], conventions.language))
    # Nobody writes the month first with points.
    dotted = any(re.match(r"\D*\d\d?\.", cell) for cell in cells)
    order = ["day", "month"] if dotted or conventions.first == "day" else ["month", "day"]
    usual, other = (_parse_cells(cells, partial(parse, first=first)) for first in order)
    is_settled = dotted or (conventions.is_first_proven and usual.keys() >= other.keys())
    if len(other) > len(usual) or (not is_settled and usual.keys() == other.keys() and _is_closer(other, usual)):
        usual, other, order = other, usual, order[::-1]
    values, doubtful = _choose(usual, other)
    guesses = {"guessed_date": "" if is_settled else doubtful}
    if year_first := _read_year_first(list(values), this_year):
        values, guesses["guessed_date"] = year_first, next(iter(year_first))
    elif ahead := [c for c, value in values.items() if int(value.text[:4]) > this_year and value.text[:4] not in c]:
        guesses["guessed_value"] = ahead[0]
        if any(not 2000 <= int(value.text[:4]) <= this_year + YEARS_AHEAD for value in values.values()):
            values |= _parse_cells(ahead, partial(parse, first=order[0], last_year=this_year))
    figures = _parse_cells((cell for cell in cells if cell not in values), cell_values.parse_date_figure)
    is_headed = _DATE_HEADING.search(_WORD_BREAK.sub(" ", name)) and len(values) + len(figures) == len(cells)
    if is_headed or 2 * len(values) >= len(cells):
        values |= figures
        guesses["day_numbers"] = next((cell for cell in figures if not re.fullmatch(r"\d{8}", cell)), "")
    return _ParsedCells("TIMESTAMP" if any(" " in value.text for value in values.values()) else "DATE", values, guesses)


def _is_closer(one: dict[str, Value], other: dict[str, Value]) -> bool:
    """Say whether one reading keeps dates much closer together, and the other is no run of months' first days."""
    near, far = (sorted({date.fromisoformat(value.text[:10]) for value in each.values()}) for each in (one, other))
    is_monthly = all(day.day == 1 for day in far) and len({(b.month - a.month) % 12 for a, b in pairwise(far)}) == 1
    return len(near) > 2 and 3 * (near[-1] - near[0]) < far[-1] - far[0] and not is_monthly


def _read_year_first(cells: list[str], this_year: int) -> dict[str, Value]:
    """Read dates with the year first, if that is likelier: 26/01/15 and 26/01/16 are two days of one recent year."""
    if not all(re.match(r"[12]\d([-/.])\d\d\1\d\d\b", cell) for cell in cells):
        return {}
    years, days = ({int(cell[start : start + 2]) for cell in cells} for start in (0, 6))
    if len(years) >= len(days) or not all(12 < year <= this_year - 1999 for year in years):
        return {}
    values = _parse_cells(cells, partial(parse_date, first="year"))
    return values if len(values) == len(cells) else {}


def _read_months(cells: list[str], conventions: Conventions) -> _ParsedCells | None:
    """Read a column of nothing but months. Nov-25 is one only among several to a year, since it may be a day."""
    dates = [cell for cell in cells if cell_values.is_date(cell)]
    language = cell_values.find_month_language(dates, conventions.language)
    values = _parse_cells(
        dates if len(dates) < len(cells) - 1 else cells, partial(cell_values.parse_month, language=language)
    )
    years = {int(value.text[:4]) for cell, value in values.items() if value.text[:4] not in cell}
    if len(values) < max(len(dates), 2, 1.5 * len(years)) or (years and max(years) - min(years) >= len(years)):
        return None
    return _ParsedCells("DATE", values, {"guessed_value": next(iter(values)) if years else ""})


def _read_durations(cells: list[str], times: dict[str, Value]) -> dict[str, Value]:
    """Read the cells that have units of time. Figures in one unit stay figures, and 12D is a seat and 5m a length."""
    units = {re.sub(r"[\d., ]|(?<=\w\w)s$", "", cell) for cell in cells if cell[0].isdigit() and not cell.isupper()}
    if not times and len(units - {""}) < 2:
        return {}
    durations = _parse_cells(cells, cell_values.parse_duration)
    is_certain = durations.keys() & times.keys() or (len(durations) == len(cells) and units != {"d", "m"})
    return durations if is_certain else {}


def _read_times(cells: list[str], conventions: Conventions) -> _ParsedCells:
    values = _parse_cells(cells, cell_values.parse_time)
    if durations := _read_durations(cells, values):
        return _ParsedCells("INTERVAL", values | durations)
    short = [cell for cell in values if re.fullmatch(r"\d+:\d\d", cell)]
    laps = [cell for cell in values if re.fullmatch(r"\d+:\d\d[.,]\d+", cell)]
    # A clock pads its hours, and a stopwatch does not.
    is_clock = not laps and all(re.match(r"[01]\d:|2[0-3]:", cell) for cell in short)
    if is_clock and all(int(value.text.split(":")[0]) < 24 for value in values.values()):
        return _ParsedCells("TIME", values)
    if laps or any(cell.count(":") == 2 for cell in values):
        minutes = {cell: cell_values.parse_time(f"{cell}.0") for cell in short}
        return _ParsedCells("INTERVAL", values | {cell: value for cell, value in minutes.items() if value})
    return _ParsedCells("INTERVAL", values, {"guessed_duration": next(iter(short), "")})
