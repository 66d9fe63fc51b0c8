"""Gives each column a type from all of its cells, and notes whatever had to be guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import islice

from askhop.documents.tables.records import TEXT, Column, Note
from askhop.documents.tables.values import (
    StoredNumber,
    Value,
    is_certain_unit,
    is_missing,
    parse_date,
    parse_number,
    parse_time,
)

MAX_CATEGORIES = 12
MAX_SCALE = 8
"""A figure with more decimal places is a measurement or a quotient, and no sum of money."""
_CODE = re.compile(r"0\d[\d ]*|\+\d[\d ]{8,}|\d{19,}")
"""A postcode, a telephone number or an account, whose every character counts."""
_DATE_HEADING = re.compile(r"\b(date|datum|fecha|дата)\b|日期|日付", re.I)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


@dataclass
class TypedColumn:
    column: Column
    cells: Sequence[str]
    """As SQL spells them."""
    notes: list[Note] = field(default_factory=list)


@dataclass
class _Reading:
    """A column's distinct cells, read as one type."""

    type: str
    values: dict[str, Value]
    notes: list[Note] = field(default_factory=list)


def find_decimal_mark(cells: Iterable[str]) -> str:
    """The mark that these cells prove, or "" if they prove none or both."""
    marked = [cell for cell in cells if ("." in cell or "," in cell) and not isinstance(cell, StoredNumber)]
    proven = {
        "." if point else "," for c in marked if (point := bool(parse_number(c, "."))) != bool(parse_number(c, ","))
    }
    return proven.pop() if len(proven) == 1 else ""


def type_column(name: str, unit: str, cells: Sequence[str], proven_mark: str, likely_mark: str) -> list[TypedColumn]:
    """The column, followed by any that keep what its type cannot hold: other words, or differing units."""
    counts = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    readers: list[Callable[[list[str]], _Reading | None]] = [
        lambda distinct: _read_dates(name, distinct, likely_mark),
        _read_times,
        lambda distinct: _read_day_numbers(name, distinct),
        lambda distinct: _read_numbers(name, distinct, proven_mark, likely_mark),
    ]
    distinct = list(counts)
    sample = distinct[:: len(distinct) // 200 + 1]
    for read in readers:
        # The sample only saves time: a type that fits none of it will not fit half of the column.
        reading = (trial := read(sample)) and trial.values and read(distinct)
        if reading and 2 * sum(counts[cell] for cell in reading.values) >= sum(counts.values()):
            return _convert(name, unit, cells, reading)
    return [_keep_text(name, cells, unit)]


def _convert(name: str, unit: str, cells: Sequence[str], reading: _Reading) -> list[TypedColumn]:
    values = [reading.values.get(cell, Value("")) for cell in cells]
    texts = [value.text for value in values]
    units = sorted({value.unit for value in reading.values.values()} - {""})
    column = Column(name, reading.type, units[0] if len(units) == 1 else unit, texts.count(""))
    typed = [TypedColumn(column, texts, reading.notes)]
    if len(units) > 1:
        typed.append(_keep_text(f"{name}_unit", [value.unit for value in values]))
        reading.notes.append(Note("mixed_units", {"column": name, "units": ", ".join(units[:8])}))
    if unread := [cell for cell, text in zip(cells, texts, strict=True) if not text and not is_missing(cell)]:
        typed.append(TypedColumn(Column(f"{name}_text", TEXT, nulls=cells.count("")), cells))
        where = {"row": cells.index(unread[0]) + 1, "value": unread[0][:60], "count": len(unread)}
        reading.notes.append(Note("unread_cells", {"column": name, **where}))  # type: ignore[dict-item]
    return typed


def _keep_text(name: str, cells: Sequence[str], unit: str = "") -> TypedColumn:
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    few = len(distinct) <= MAX_CATEGORIES and all(len(cell) <= 40 for cell in distinct)
    typed = TypedColumn(Column(name, TEXT, unit, cells.count(""), tuple(distinct) if few else ()), cells)
    spellings: dict[str, str] = {}
    for cell in islice(distinct, 1000):
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)) != cell:
            typed.notes.append(Note("spellings", {"column": name, "one": other[:60], "other": cell[:60]}))
            break
    return typed


def _read_either_way(
    cells: list[str], parse: Callable[[str, str], Value | None], usual: str, other: str
) -> tuple[dict[str, Value], str]:
    """Reads cells by the convention that most of them prove, or else by the usual one.

    Also returns a cell that the two read differently, unless the column proves one convention alone.
    """
    pairs = {cell: (parse(cell, usual), parse(cell, other)) for cell in cells}
    for_usual = sum(1 for one, two in pairs.values() if one and not two)
    for_other = sum(1 for one, two in pairs.values() if two and not one)
    chosen = {cell: (two or one) if for_other > for_usual else (one or two) for cell, (one, two) in pairs.items()}
    doubtful = next((cell for cell, (one, two) in pairs.items() if one and two and one != two), "")
    proven = bool(for_usual) != bool(for_other)
    return {cell: value for cell, value in chosen.items() if value}, "" if proven else doubtful


def _read_numbers(name: str, cells: list[str], proven_mark: str, likely_mark: str) -> _Reading | None:
    if any(map(_CODE.fullmatch, cells)) and not any(re.search(r"\d[.,]\d", cell) for cell in cells):
        return None
    mark = proven_mark or likely_mark
    values, doubtful = _read_either_way(cells, parse_number, mark, "," if mark == "." else ".")
    units = {value.unit for value in values.values()}
    if len(units) > 1 or len(values) == 1:
        values = {cell: value for cell, value in values.items() if is_certain_unit(value.unit)}
    parts = [value.text.partition(".") for value in values.values()]
    scale = max((len(fraction) for _, _, fraction in parts), default=0)
    if scale > MAX_SCALE or any(len(whole) > 18 for whole, _, _ in parts):
        reading = _Reading("DOUBLE", values)
    else:
        reading = _Reading(f"DECIMAL(38,{scale})" if scale else "BIGINT", values)
    if doubtful in values and not proven_mark:
        reading.notes.append(Note("guessed_number", {"column": name, "value": doubtful, "read": values[doubtful].text}))
    return reading


def _read_dates(name: str, cells: list[str], likely_mark: str) -> _Reading:
    dotted = any(re.match(r"\d\d?\.", cell) for cell in cells)
    order = ("day", "month") if dotted or likely_mark == "," else ("month", "day")
    values, doubtful = _read_either_way(cells, parse_date, *order)
    reading = _Reading("TIMESTAMP" if any(" " in value.text for value in values.values()) else "DATE", values)
    # Nobody writes the month first with points.
    if doubtful and not dotted:
        reading.notes.append(Note("guessed_date", {"column": name, "value": doubtful, "read": values[doubtful].text}))
    return reading


def _read_day_numbers(name: str, cells: list[str]) -> _Reading | None:
    """Dates that lost their format on the way out of a spreadsheet, which counts days."""
    if not (cells and _DATE_HEADING.search(name) and all(re.fullmatch(r"[2-5]\d{4}", cell) for cell in cells)):
        return None
    values = {cell: Value(str(_SPREADSHEET_EPOCH + timedelta(int(cell)))) for cell in cells}
    note = Note("day_numbers", {"column": name, "value": str(cells[0]), "read": values[cells[0]].text})
    return _Reading("DATE", values, [note])


def _read_times(cells: list[str]) -> _Reading | None:
    values = {cell: value for cell in cells if (value := parse_time(cell))}
    short = [cell for cell in values if re.fullmatch(r"\d+:\d\d", cell)]
    # 3:45 may as well be the length of a song, so it stays as it was written.
    if any(not re.match(r"[01]\d:|2[0-3]:", cell) for cell in short):
        return None
    return _Reading("TIME" if all(int(v.text.split(":")[0]) < 24 for v in values.values()) else "INTERVAL", values)
