"""Draws a query's result as a picture. Matplotlib is large, so call it in a child process."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from io import BytesIO
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from askhop.documents.fonts import choose_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ChartKind = Literal["bar", "line", "scatter", "pie"]

MAX_POINTS = 20_000
MAX_BARS = 60
MAX_SERIES = 10
MAX_SLICES = 9
_QUANTITIES = int, float, Decimal, timedelta
# Our fonts lack them, and the words beside them say the same.
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2705\u274c\u2b50\ufe0f]")
_SLANT: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
_STYLE: dict[Any, Any] = {
    "font.size": 12,
    "text.parse_math": False,  # Or the text between two dollar signs would be read as a formula.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlepad": 12,
    "grid.color": "0.9",
}


@dataclass(frozen=True)
class Chart:
    png: bytes
    """Empty if the result cannot be drawn."""
    notes: tuple[str, ...]
    """For the model: what was left out, or why there is no picture."""


class _Unsuitable(Exception):
    """The result has the wrong shape for the chart. The message says what to change."""


@dataclass
class _Data:
    x_name: str
    y_name: str
    xs: list[Any]
    """Distinct labels, numbers or dates, in the query's order."""
    series: dict[str, list[tuple[Any, float]]]
    """Each one's points, by its label."""
    notes: list[str] = field(default_factory=list)
    part: str = ""
    """Such as "60 / 200", if not all is drawn."""


def draw_chart(kind: ChartKind, names: list[str], rows: list[tuple[Any, ...]], row_count: int) -> Chart:
    """The first column gives the labels or x, and each column of numbers a series. A second text column splits one."""
    try:
        if row_count > len(rows):
            raise _Unsuitable(f"it takes at most {MAX_POINTS:,} rows. Aggregate or sample them.")
        data = _arrange(kind, [_tidy_name(name) for name in names], rows)
        png = _render(kind, data)
    except _Unsuitable as error:
        return Chart(b"", (f"No chart was drawn: {error}",))
    return Chart(png, tuple(data.notes))


def _arrange(kind: ChartKind, names: list[str], rows: list[tuple[Any, ...]]) -> _Data:
    if not rows:
        raise _Unsuitable("there are no rows.")
    if len(rows) == 1 and kind in ("bar", "pie") and _holds(rows[0], *_QUANTITIES):
        names, rows = ["", ""], list(zip(names, rows[0], strict=True))
    columns = list(zip(*rows, strict=True))
    x, ys, group = _assign_columns(kind, columns)
    is_axis = _holds(columns[x], int, float, Decimal, date)
    positions = columns[x] if is_axis else tuple(map(_format_label, columns[x]))
    y_name = ", ".join(names[y] + " (h)" * _holds(columns[y], timedelta) for y in ys)
    data = _Data(names[x], y_name, [each for each in dict.fromkeys(positions) if each is not None], {})
    for position, row in zip(positions, rows, strict=True):
        for y in ys:
            if position is not None and math.isfinite(value := _to_float(row[y])):
                label = names[y] if group is None else _format_label(row[group])
                data.series.setdefault(label, []).append((position, value))
    if not 1 <= len(data.series) <= MAX_SERIES:
        raise _Unsuitable(f"it takes from 1 to {MAX_SERIES} series of numbers, and this has {len(data.series)}.")
    may_repeat = kind == "scatter" or (kind == "line" and is_axis)
    if not may_repeat and any(len(dict(points)) < len(points) for points in data.series.values()):
        raise _Unsuitable(f"{names[x]} repeats. Group by it, or make each label distinct.")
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
        raise _Unsuitable("select a column of labels, dates or numbers, and then one or more columns of numbers.")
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


def _render(kind: ChartKind, data: _Data) -> bytes:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    text = " ".join([data.x_name, data.y_name, *data.series, *(x for x in data.xs if isinstance(x, str))])
    families, missing = choose_fonts(text)
    if missing:
        data.notes.append(
            f"Tell the user: no font on this machine has {' '.join(sorted(missing)[:8])}, so the chart shows boxes "
            "there. Its operator can install one, such as Debian's fonts-noto-core."
        )
    # The one CJK font draws a character in the form of the language that it is told.
    language = None if "CJK" not in "".join(families) or re.search("[\u3040-\u30ff]", text) else "zh-Hans"
    with mpl.rc_context({**_STYLE, "font.family": families, "text.language": language}):
        figure = Figure((9, 5.5), dpi=140, layout="constrained")
        axes = figure.add_subplot()
        if kind == "pie":
            _draw_pie(axes, data)
        elif kind == "bar":
            _draw_bars(axes, data)
        else:
            _draw_points(axes, data, joined=kind == "line")
        title = " · ".join(filter(None, [data.y_name, data.x_name]))
        figure.suptitle(_wrap(title, 60, 2) + (f" ({data.part})" if data.part else ""), fontsize=15)
        if len(data.series) > 1:
            labels = [_wrap(label, 22, 2) for label in data.series]
            figure.legend(axes.containers or axes.lines, labels, loc="outside right center", frameon=False)
        png = BytesIO()
        figure.savefig(png, format="png")
    return png.getvalue()


def _draw_bars(axes: "Axes", data: _Data) -> None:
    count, is_axis = len(data.series), not isinstance(data.xs[0], str)
    most = MAX_POINTS // 20 // count if is_axis else min(MAX_BARS, 2 * MAX_BARS // count)
    xs = data.xs[:most]
    if len(xs) < len(data.xs):
        data.part = f"{len(xs)} / {len(data.xs)}"
        data.notes.append(f"The chart shows only the first {len(xs)} of {len(data.xs)} labels.")
    labels = _format_labels(xs)
    upright = is_axis or len(xs) * (max(map(_measure_width, labels)) + 2) <= (80 if count == 1 else 64)
    for index, points in enumerate(map(dict, data.series.values())):
        shown = {place: points[x] for place, x in enumerate(xs) if x in points}
        places = [place + 0.8 * ((index + 0.5) / count - 0.5) for place in shown]
        bars = (axes.bar if upright else axes.barh)(places, list(shown.values()), 0.8 / count)
        figures = [_format_number(value) for value in shown.values()]
        if not upright or len(xs) * count * (max(map(len, figures), default=0) + 1) <= 100:
            axes.bar_label(bars, figures, padding=3, fontsize=10)
    if upright:
        _label_categories(axes, labels)
        _label_axes(axes, data)
        axes.margins(y=0.1)
        return
    labels = [_wrap(label, 32, 2) for label in labels]
    row_height = max(0.2 * count + 0.08, 0.46 if any("\n" in label for label in labels) else 0.28)
    axes.figure.set_size_inches(9, max(4, 1.6 + row_height * len(xs)))  # type: ignore[union-attr]
    axes.set_yticks(range(len(xs)), labels)
    axes.set(xlabel=_wrap(data.y_name, 60, 2), ylim=(len(xs) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(lambda value, _: _format_tick(value))
    axes.locator_params(axis="x", nbins=5)
    axes.margins(x=0.2)
    axes.grid(axis="x")


def _draw_points(axes: "Axes", data: _Data, joined: bool) -> None:
    from matplotlib.ticker import MaxNLocator

    is_axis = not isinstance(data.xs[0], str)
    places = {x: float(x) if isinstance(x, Decimal) else x if is_axis else n for n, x in enumerate(data.xs)}
    for points in data.series.values():
        xs, ys = zip(*sorted(((places[x], y) for x, y in points), key=lambda point: point[0]), strict=True)
        if joined:
            axes.plot(xs, ys, marker="o" if len(xs) <= 40 else "", linewidth=2 if len(xs) <= 200 else 1)
        else:
            axes.plot(xs, ys, "o", markersize=7 if len(xs) <= 200 else 3, alpha=0.7)
    if not is_axis:
        _label_categories(axes, data.xs)
    elif isinstance(data.xs[0], date):
        _label_dates(axes, data.xs)
    else:
        is_whole = all(x == int(x) for x in data.xs)
        is_year = is_whole and all(1000 <= x <= 2200 for x in data.xs)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=is_whole))
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:.0f}" if is_year else _format_tick(value))
    _label_axes(axes, data)


def _draw_pie(axes: "Axes", data: _Data) -> None:
    (points,) = data.series.values()
    values = [value for _, value in points]
    if min(values) < 0 < max(values) or not any(values):
        raise _Unsuitable("a pie cannot show zeros alone, or values of both signs. Use a bar chart.")
    slices = sorted(zip(_format_labels([x for x, _ in points]), values, strict=True), key=lambda s: -abs(s[1]))
    if len(rest := slices[MAX_SLICES:]) > 1:
        slices[MAX_SLICES:] = [(f"… (+{len(rest)})", sum(value for _, value in rest))]
        data.notes.append(f"The {len(rest)} smallest values share one slice.")
    wedges, *_ = axes.pie(
        [abs(value) for _, value in slices],
        autopct=lambda share: f"{share:.0f}%" if share >= 3 else "",
        pctdistance=1.12,
        startangle=90,
        counterclock=False,
        wedgeprops={"edgecolor": "white"},
    )
    labels = [f"{_wrap(label, 24, 2)}: {_format_number(value)}" for label, value in slices]
    axes.figure.legend(wedges, labels, loc="outside right center", frameon=False)


def _label_categories(axes: "Axes", labels: Sequence[str]) -> None:
    places = range(0, len(labels), math.ceil(len(labels) / 20))
    shown = [_wrap(labels[place], 24, 1) for place in places]
    is_crowded = len(shown) * (max(map(_measure_width, shown)) + 2) > 80
    axes.set_xticks(places, shown, **(_SLANT if is_crowded else {}))


def _label_dates(axes: "Axes", dates: list[date]) -> None:
    """In figures, which read the same in every language."""
    from matplotlib.dates import AutoDateLocator, date2num, num2date

    ticks: Sequence[date] = sorted(dates)
    gaps = [later - earlier for earlier, later in pairwise(ticks)]
    if gaps and 15 * min(gaps) < ticks[-1] - ticks[0]:
        found = AutoDateLocator(minticks=4, maxticks=12, tz=UTC)
        found.set_axis(axes.xaxis)
        low, high = date2num([ticks[0], ticks[-1]])
        ticks = [num2date(tick, UTC).replace(tzinfo=None) for tick in found() if low <= tick <= high]
    axes.set_xticks(date2num(ticks), _format_labels(ticks), **_SLANT)


def _label_axes(axes: "Axes", data: _Data) -> None:
    axes.set(xlabel=_wrap(data.x_name, 60, 2), ylabel=_wrap(data.y_name, 40, 2))
    axes.yaxis.set_major_formatter(lambda value, _: _format_tick(value))
    axes.grid(axis="y")


def _holds(column: Sequence[object], *types: type) -> bool:
    values = [value for value in column if value is not None]
    return bool(values) and all(isinstance(value, types) and not isinstance(value, bool) for value in values)


def _to_float(value: Any) -> float:
    if isinstance(value, timedelta):
        return value / timedelta(hours=1)
    return math.nan if value is None else float(value)


def _tidy_name(name: str) -> str:
    return name.replace("count_star()", "count").replace('"', "").replace("_", " ")


def _format_labels(xs: Sequence[object]) -> list[str]:
    """Months, as `date_trunc` gives them, lose their day."""
    labels = list(map(_format_label, xs))
    is_monthly = all(isinstance(x, date) and label.endswith("-01") for x, label in zip(xs, labels, strict=True))
    return [label[:-3] for label in labels] if is_monthly else labels


def _format_label(value: object) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    text = " ".join(str(value).split())
    return "—" if value is None else _EMOJI.sub("", text).strip() or text


def _format_number(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1 else f"{value:.3g}"


def _format_tick(value: float) -> str:
    return f"{round(value, 12) + 0:,.12g}"


def _measure_width(text: str) -> int:
    """In Latin letters. A Chinese character is as wide as two."""
    return sum(1 + (character >= "\u2e80") for character in text)


def _wrap(text: str, width: int, most_lines: int) -> str:
    width = width * len(text) // max(_measure_width(text), 1) or 1
    lines = textwrap.wrap(text, width)
    return "\n".join(lines[:most_lines]) + "…" * (len(lines) > most_lines)
