"""Decides which of a result's columns are a chart's labels, and which its series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal

from askhop.features.tables.charts.chart_labels import format_label

ChartKind = Literal["bar", "line", "scatter", "pie"]

MAX_POINTS = 20_000
MAX_SERIES = 10
_QUANTITIES = int, float, Decimal, timedelta


class Unsuitable(Exception):
    """The result has the wrong shape for the chart. The message says what to change."""


@dataclass
class ChartData:
    x_name: str
    y_name: str
    xs: list[Any]
    """Distinct labels, numbers or dates, in the query's order."""
    series: dict[str, list[tuple[Any, float]]]
    """Each one's points, by its label."""
    notes: list[str] = field(default_factory=list)
    part: str = ""
    """Such as "60 / 200", if not all is drawn."""


def arrange(kind: ChartKind, names: list[str], rows: list[tuple[Any, ...]]) -> ChartData:
    if not rows:
        raise Unsuitable("there are no rows.")
    if len(rows) == 1 and kind in ("bar", "pie") and _holds(rows[0], *_QUANTITIES):
        names, rows = ["", ""], list(zip(names, rows[0], strict=True))
    columns = list(zip(*rows, strict=True))
    x, ys, group = _assign_columns(kind, columns)
    is_axis = _holds(columns[x], int, float, Decimal, date)
    positions = columns[x] if is_axis else tuple(map(format_label, columns[x]))
    y_name = ", ".join(names[y] + " (h)" * _holds(columns[y], timedelta) for y in ys)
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
    if unused := [name for place, name in enumerate(names) if place not in (x, group, *ys)]:
        data.notes.append(f"The chart does not show: {', '.join(unused)}.")
    return data


def _assign_columns(kind: ChartKind, columns: list[tuple[Any, ...]]) -> tuple[int, list[int], int | None]:
    """The places of x, of the values, and of the column that splits them into series."""
    numeric = [place for place, column in enumerate(columns) if _holds(column, *_QUANTITIES)]
    x = 1 if numeric == [0] and len(columns) > 1 else 0
    if kind == "scatter" and len(numeric) > 1:
        x = numeric[0]
    if not (ys := [place for place in numeric if place != x]):
        raise Unsuitable("select a column of labels, dates or numbers, and then one or more columns of numbers.")
    if kind == "pie":
        return x, ys[:1], None
    counts = [len(set(map(str, column))) for column in columns]
    x_repeats = counts[x] < len(columns[x])
    # In "month, year, total" the year is a number, and yet no value.
    if x_repeats and kind != "scatter" and len(columns) == 3 and ys == [1, 2] and _holds(columns[1], int):
        ys = [2] if counts[1] <= MAX_SERIES else ys
    others = [place for place in range(len(columns)) if place != x and place not in ys]
    # A column that differs in every row only names the points.
    groups = [place for place in others if x_repeats or counts[place] < min(len(columns[x]), MAX_SERIES + 1)]
    return x, ys, groups[0] if groups and len(ys) == 1 and (x_repeats or kind != "bar") else None


def _holds(column: Sequence[object], *types: type) -> bool:
    values = [value for value in column if value is not None]
    return bool(values) and all(isinstance(value, types) and not isinstance(value, bool) for value in values)


def _to_float(value: Any) -> float:
    if isinstance(value, timedelta):
        return value / timedelta(hours=1)
    return math.nan if value is None else float(value)
