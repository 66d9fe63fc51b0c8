"""This module gives each column a type from all of its cells, and notes whatever had to be guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from askhop.features.tables.table_records import TEXT, Column, TableNote
from askhop.features.tables.values import (
    StoredNumber,
    Value,
    is_certain_unit,
    is_currency,
    is_missing,
    parse_date,
    parse_date_figure,
    parse_number,
    parse_time,
)

MAX_CATEGORIES = 12
MAX_SCALE = 8
"""A figure with more decimal places is a measurement or a quotient, and no sum of money."""
_CODE = re.compile(r"0\d[\d ]*|\+\d[\d ]{8,}|\d{19,}")
"""This matches a postcode, a telephone number or an account, whose every character counts."""
_DEBIT_AND_CREDIT = {"S", "H"}
"""German banks mark debits and credits with these letters."""
_DATE_HEADING = re.compile(r"(?<!to )\b(date|fecha|дата|tarih)\b|datum|^(day|when)$|日期|日付|날짜", re.I)
_WORD_BREAK = re.compile(r"[-_]|(?<=[a-z])(?=[A-Z])")


@dataclass
class TypedColumn:
    """A TypedColumn is a column with its cells and the notes on how they were read."""

    column: Column
    cells: Sequence[str]
    """The cells as SQL spells them."""
    notes: list[TableNote] = field(default_factory=list)


@dataclass
class _ParsedCells:
    """_ParsedCells holds a column's distinct cells, read as one type."""

    type: str
    values: dict[str, Value]
    notes: list[TableNote] = field(default_factory=list)


@dataclass(frozen=True)
class Conventions:
    """Conventions say how a table spells figures and dates. What one column proves holds for the others too."""

    mark: str
    """The decimal mark."""
    is_mark_proven: bool
    first: str
    """The part that comes first in a date: "day" or "month"."""
    is_first_proven: bool


def find_conventions(cells: Iterable[str], likely_mark: str) -> Conventions:
    typed = [cell for cell in cells if not isinstance(cell, StoredNumber)]
    mark = _find_proven([cell for cell in typed if "." in cell or "," in cell], parse_number, ".", ",")
    first = _find_proven(
        [cell for cell in typed if re.match(r"\d\d?[-/.] ?\d\d?[-/.]", cell)], parse_date, "day", "month"
    )
    is_not_american = (mark or likely_mark) == "," or re.search(r"[£€₹]|\b(GBP|EUR|INR|AUD|NZD)\b", " ".join(typed))
    return Conventions(mark or likely_mark, bool(mark), first or ("day" if is_not_american else "month"), bool(first))


def _find_proven(cells: list[str], parse: Callable[[str, str], Value | None], one: str, other: str) -> str:
    """Return the convention that these cells prove, or "" if they prove none or both."""
    proven = set()
    for cell in cells:
        fitting = [convention for convention in (one, other) if parse(cell, convention)]
        if len(fitting) == 1:
            proven.update(fitting)
    return proven.pop() if len(proven) == 1 else ""


def type_column(name: str, unit: str, cells: Sequence[str], conventions: Conventions) -> list[TypedColumn]:
    """Return the typed column, and further columns for what its type cannot hold: other words, or differing units."""
    counts = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    readers: list[Callable[[list[str]], _ParsedCells | None]] = [
        lambda distinct: _read_dates(name, distinct, conventions),
        _read_times,
        lambda distinct: _read_numbers(name, distinct, conventions),
    ]
    distinct = list(counts)
    sample = distinct[:: len(distinct) // 200 + 1]
    for read in readers:
        # The sample only saves time: a type that fits none of it will not fit half of the column.
        trial = read(sample)
        parsed = read(distinct) if trial and trial.values else None
        if parsed and 2 * sum(counts[cell] for cell in parsed.values) >= sum(counts.values()):
            return _convert(name, unit, cells, parsed)
    return [_keep_text(name, cells, unit)]


def _convert(name: str, unit: str, cells: Sequence[str], parsed: _ParsedCells) -> list[TypedColumn]:
    values = [parsed.values.get(cell, Value("")) for cell in cells]
    texts = [value.text for value in values]
    units = _list_units(parsed)
    column = Column(name, parsed.type, units[0] if len(units) == 1 else unit, texts.count(""))
    typed = [TypedColumn(column, texts, parsed.notes)]
    if len(units) > 1:
        typed.append(_keep_text(f"{name}_unit", [value.unit for value in values]))
        parsed.notes.append(
            TableNote("mixed_units", {"column": name, "units": ", ".join(each or "—" for each in units[:8])})
        )
    if unread := [cell for cell, text in zip(cells, texts, strict=True) if not text and _is_lost(cell)]:
        typed.append(TypedColumn(Column(f"{name}_text", TEXT, nulls=cells.count("")), cells))
        where = {"row": cells.index(unread[0]) + 1, "value": unread[0][:60], "count": len(unread)}
        parsed.notes.append(TableNote("unread_cells", {"column": name, **where}))  # type: ignore[dict-item]
    return typed


def _is_lost(cell: str) -> bool:
    """Say whether leaving a cell empty loses something. An error such as #REF! stands for a figure."""
    return cell.startswith("#") or not is_missing(cell)


def _list_units(parsed: _ParsedCells) -> list[str]:
    """List a column's units.

    A bare figure among marked ones counts as a unit of its own, as 40 does beside 100 CR. The exception is a currency,
    since accounts mark only their first figure with a $.
    """
    values = list(parsed.values.values())
    units = {value.unit for value in values} - {""}
    must_be_marked = units and parsed.type != "TIMESTAMP" and not is_currency(values[0].unit)
    if must_be_marked and any(value.text.strip("0.") and not value.unit for value in values):
        units.add("")
    return sorted(units)


def _keep_text(name: str, cells: Sequence[str], unit: str = "") -> TypedColumn:
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    few = len(distinct) <= MAX_CATEGORIES and all(len(cell) <= 40 for cell in distinct)
    typed = TypedColumn(Column(name, TEXT, unit, cells.count(""), tuple(distinct) if few else ()), cells)
    spellings: dict[str, str] = {}
    for cell in islice(distinct, 1000):
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)) != cell:
            typed.notes.append(TableNote("spellings", {"column": name, "one": other[:60], "other": cell[:60]}))
            break
    return typed


def _read_either_way(
    cells: list[str], parse: Callable[[str, str], Value | None], usual: str, other: str
) -> tuple[dict[str, Value], str]:
    """Read cells by the convention that most of them prove, or else by the usual one.

    Also return a cell that the two conventions read differently, unless the column proves one of them alone.
    """
    pairs = {cell: (parse(cell, usual), parse(cell, other)) for cell in cells}
    for_usual = sum(1 for one, two in pairs.values() if one and not two)
    for_other = sum(1 for one, two in pairs.values() if two and not one)
    chosen = {cell: (two or one) if for_other > for_usual else (one or two) for cell, (one, two) in pairs.items()}
    doubtful = next((cell for cell, (one, two) in pairs.items() if one and two and one != two), "")
    proven = bool(for_usual) != bool(for_other)
    return {cell: value for cell, value in chosen.items() if value}, "" if proven else doubtful


def _read_numbers(name: str, cells: list[str], conventions: Conventions) -> _ParsedCells | None:
    if any(map(_CODE.fullmatch, cells)) and not any(re.search(r"\d[.,]\d|^-\d", cell) for cell in cells):
        return None
    mark = conventions.mark
    values, doubtful = _read_either_way(cells, parse_number, mark, "," if mark == "." else ".")
    units = {value.unit for value in values.values()}
    if (len(units) > 1 or len(values) == 1) and units != _DEBIT_AND_CREDIT:
        values = {cell: value for cell, value in values.items() if is_certain_unit(value.unit)}
    parts = [value.text.partition(".") for value in values.values()]
    scale = max((len(fraction) for _, _, fraction in parts), default=0)
    if scale > MAX_SCALE or any(len(whole) > 18 for whole, _, _ in parts):
        parsed = _ParsedCells("DOUBLE", values)
    else:
        parsed = _ParsedCells(f"DECIMAL(38,{scale})" if scale else "BIGINT", values)
    if doubtful in values and not conventions.is_mark_proven:
        parsed.notes.append(_note_guess("guessed_number", name, doubtful, values))
    return parsed


def _read_dates(name: str, cells: list[str], conventions: Conventions) -> _ParsedCells:
    # Nobody writes the month first with points.
    dotted = any(re.match(r"\d\d?\.", cell) for cell in cells)
    order = ("day", "month") if dotted or conventions.first == "day" else ("month", "day")
    values, doubtful = _read_either_way(cells, parse_date, *order)
    if dotted or (doubtful and conventions.is_first_proven and all(parse_date(cell, order[0]) for cell in values)):
        doubtful = ""
    if year_first := _read_year_first(list(values)):
        values, doubtful = year_first, next(iter(year_first))
    notes = [_note_guess("guessed_date", name, doubtful, values)] if doubtful else []
    if 2 * len(values) >= len(cells) or (
        _DATE_HEADING.search(_WORD_BREAK.sub(" ", name)) and all(c in values or parse_date_figure(c) for c in cells)
    ):
        figures = _parse_cells((cell for cell in cells if cell not in values), parse_date_figure)
        values |= figures
        if serial := next((cell for cell in figures if not re.fullmatch(r"\d{8}", cell)), ""):
            notes.append(_note_guess("day_numbers", name, serial, values))
    return _ParsedCells("TIMESTAMP" if any(" " in value.text for value in values.values()) else "DATE", values, notes)


def _read_year_first(cells: list[str]) -> dict[str, Value]:
    """Read dates with the year first, if that is likelier: 26/01/15 and 26/01/16 are two days of one recent year."""
    if not all(re.match(r"[12]\d([-/.])\d\d\1\d\d\b", cell) for cell in cells):
        return {}
    years, days = ({int(cell[start : start + 2]) for cell in cells} for start in (0, 6))
    if len(years) >= len(days) or not all(12 < year <= datetime.now(UTC).year - 1999 for year in years):
        return {}
    values = _parse_cells(cells, lambda cell: parse_date(cell, "year"))
    return values if len(values) == len(cells) else {}


def _parse_cells(cells: Iterable[str], parse: Callable[[str], Value | None]) -> dict[str, Value]:
    """Return the value of each cell that can be parsed."""
    values = {cell: parse(cell) for cell in cells}
    return {cell: value for cell, value in values.items() if value}


def _note_guess(key: str, name: str, cell: str, values: dict[str, Value]) -> TableNote:
    return TableNote(key, {"column": name, "value": str(cell), "read": values[cell].text})


def _read_times(cells: list[str]) -> _ParsedCells | None:
    values = _parse_cells(cells, parse_time)
    short = [cell for cell in values if re.fullmatch(r"\d+:\d\d", cell)]
    # 3:45 may as well be the length of a song, so it stays as it was written.
    if any(not re.match(r"[01]\d:|2[0-3]:", cell) for cell in short):
        return None
    return _ParsedCells("TIME" if all(int(v.text.split(":")[0]) < 24 for v in values.values()) else "INTERVAL", values)
