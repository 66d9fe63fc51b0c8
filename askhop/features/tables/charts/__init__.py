"""Draws a query's result as a picture. Matplotlib is large, so call it in a child process."""

from dataclasses import dataclass
from typing import Any

from askhop.features.tables.charts.chart_labels import format_name
from askhop.features.tables.charts.series import MAX_POINTS, ChartKind, Unsuitable, arrange

__all__ = ["MAX_POINTS", "Chart", "ChartKind", "draw_chart"]


@dataclass(frozen=True)
class Chart:
    png: bytes
    """Empty if the result cannot be drawn."""
    notes: tuple[str, ...]
    """For the model: what was left out, or why there is no picture."""


def draw_chart(kind: ChartKind, names: list[str], rows: list[tuple[Any, ...]], row_count: int) -> Chart:
    """The first column gives the labels or x, and each column of numbers a series. A second text column splits one."""
    from askhop.features.tables.charts.drawing import render

    try:
        if row_count > len(rows):
            raise Unsuitable(f"it takes at most {MAX_POINTS:,} rows. Aggregate or sample them.")
        data = arrange(kind, [format_name(name) for name in names], rows)
        png = render(kind, data)
    except Unsuitable as error:
        return Chart(b"", (f"No chart was drawn: {error}",))
    return Chart(png, tuple(data.notes))
