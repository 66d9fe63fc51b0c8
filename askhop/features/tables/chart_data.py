"""This module arranges a query's result into a chart's labels and series, and formats them as text."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

from askhop.core.translator import Translator

ChartKind = Literal["bar", "line", "scatter", "pie"]

MAX_POINTS = 20_000
MAX_SERIES = 10
_QUANTITIES = int, float, Decimal, timedelta

# Our fonts lack emoji, and the words beside one say the same.
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2705\u274c\u2b50\ufe0f]")
_TOTAL = re.compile(r"(?:round\(|abs\(|CAST\()*(?:sum\()?(?:abs\()?(?:\w+\.)?([\w ]+?)(?:\)|, \d+\)| AS [^)]+\))+")
"""This matches DuckDB's name for a column's sum or rounded value, where a query gave it no alias."""


class Unsuitable(Exception):
    """Unsuitable means that a result has the wrong shape for the chart. Its message says what to change."""


@dataclass(frozen=True)
class Chart:
    """A Chart is the outcome of drawing a query's result."""

    png: bytes
    """The picture, which is empty if the result cannot be drawn."""
    notes: tuple[str, ...]
    """Notes that tell the model what was left out, or why there is no picture."""


@dataclass
class ChartData:
    """ChartData is a query's result, arranged for drawing."""

    x_name: str
    y_name: str
    xs: list[Any]
    """The distinct labels, numbers or dates, in the query's order."""
    series: dict[str, list[tuple[Any, float]]]
    """The points of each series, by its label."""
    notes: list[str] = field(default_factory=list)
    part: str = ""
    """The share that is drawn, such as "60 / 200", or "" if all is."""


def arrange(kind: ChartKind, names: list[str], rows: list[tuple[Any, ...]]) -> ChartData:
    """Choose which columns are the labels and which the series, or raise Unsuitable.

    The first column gives the labels or x, and each column of numbers a series. A second text column splits one series
    into several.
    """
    if not rows:
        raise Unsuitable("there are no rows.")
    if len(rows) == 1 and kind in ("bar", "pie") and _holds(rows[0], *_QUANTITIES):
        names, rows = ["", ""], list(zip(names, rows[0], strict=True))
    columns = list(zip(*rows, strict=True))
    x, ys, group = _assign_columns(kind, columns)
    is_axis = _holds(columns[x], int, float, Decimal, date)
    positions = columns[x] if is_axis else tuple(map(format_label, columns[x]))
    y_name = ", ".join(f"{names[y]} (h)" if _holds(columns[y], timedelta) else names[y] for y in ys)
    data = ChartData(names[x], y_name, [each for each in dict.fromkeys(positions) if each is not None], {})
    for position, row in zip(positions, rows, strict=True):
        for y in ys:
            if position is not None and math.isfinite(value := _to_float(row[y])):
                label = names[y] if group is None else format_label(row[group])
                data.series.setdefault(label, []).append((position, value))
    if not 1 <= len(data.series) <= MAX_SERIES:
        raise Unsuitable(f"it takes from 1 to {MAX_SERIES} series of numbers, and this has {len(data.series)}.")
    may_repeat = kind == "scatter" or (kind == "line" and is_axis)
    if not may_repeat and any(len(dict(points)) < len(points) for points in data.series.values()):
        raise Unsuitable(f"{names[x]} repeats. Group by it, or make each label distinct.")
    if None in positions:
        data.notes.append(f"The chart leaves out the rows whose {names[x]} is NULL.")
    if unused := [name for index, name in enumerate(names) if index not in (x, group, *ys)]:
        data.notes.append(f"The chart does not show: {', '.join(unused)}.")
    return data


def _assign_columns(kind: ChartKind, columns: list[tuple[Any, ...]]) -> tuple[int, list[int], int | None]:
    """Return the indexes of x, of the values, and of the column that splits the values into series."""
    numeric = [index for index, column in enumerate(columns) if _holds(column, *_QUANTITIES)]
    x = 1 if numeric == [0] and len(columns) > 1 else 0
    if kind == "scatter" and len(numeric) > 1:
        x = numeric[0]
    if not (ys := [index for index in numeric if index != x]):
        raise Unsuitable("select a column of labels, dates or numbers, and then one or more columns of numbers.")
    if kind == "pie":
        return x, ys[:1], None
    counts = [len(set(map(str, column))) for column in columns]
    x_repeats = counts[x] < len(columns[x])
    # In "month, year, total" the year is a number, and yet no value.
    if x_repeats and kind != "scatter" and len(columns) == 3 and ys == [1, 2] and _holds(columns[1], int):
        ys = [2] if counts[1] <= MAX_SERIES else ys
    others = [index for index in range(len(columns)) if index != x and index not in ys]
    # A column that differs in every row only names the points.
    groups = [index for index in others if x_repeats or counts[index] < min(len(columns[x]), MAX_SERIES + 1)]
    return x, ys, groups[0] if groups and len(ys) == 1 and (x_repeats or kind != "bar") else None


def _holds(column: Sequence[object], *types: type) -> bool:
    values = [value for value in column if value is not None]
    return bool(values) and all(isinstance(value, types) and not isinstance(value, bool) for value in values)


def _to_float(value: Any) -> float:
    if isinstance(value, timedelta):
        return value / timedelta(hours=1)
    return math.nan if value is None else float(value)


def format_names(names: Sequence[str]) -> list[str]:
    """Take the SQL out of a result's column names, as far as they stay distinct."""
    plain = [name.replace("count_star()", "count").replace('"', "") for name in names]
    short = [total[1] if (total := _TOTAL.fullmatch(name)) else name for name in plain]
    return [name.replace("_", " ") for name in (short if len(set(short)) == len(set(plain)) else plain)]


def capitalize(name: str) -> str:
    """Start a name with a capital, unless its first word has one elsewhere, as kWh has."""
    return name[:1].upper() + name[1:] if name.partition(" ")[0].islower() else name


def format_labels(xs: Sequence[object]) -> list[str]:
    """Format the labels of an axis. Months, as `date_trunc` gives them, lose their day."""
    labels = list(map(format_label, xs))
    is_monthly = all(isinstance(x, date) and label.endswith("-01") for x, label in zip(xs, labels, strict=True))
    return [label[:-3] for label in labels] if is_monthly else labels


def format_label(value: object) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    text = " ".join(str(value).split())
    return "—" if value is None else _EMOJI.sub("", text).strip() or text


def format_numbers(values: Sequence[float], translate: Translator) -> list[str]:
    """Format one series' figures with the language's marks, and all with the same number of decimal places."""
    form = ",.0f" if all(value == round(value) for value in values) else ",.2f"
    return [translate.format_field(v, form if abs(v) >= 1 or v == round(v, 2) else ".3g") for v in values]


def format_tick(value: float, translate: Translator) -> str:
    return translate.format_field(round(value, 12) + 0, ",.12g")


def measure_width(text: str) -> int:
    """Return a text's width in Latin letters. A Chinese character is as wide as two."""
    return sum(2 if character >= "\u2e80" else 1 for character in text)


def wrap(text: str, width: int, most_lines: int) -> str:
    width = width * len(text) // max(measure_width(text), 1) or 1
    lines = textwrap.wrap(text, width)
    shown = "\n".join(lines[:most_lines])
    return f"{shown}…" if len(lines) > most_lines else shown
