"""This module draws a query's result as a picture. Matplotlib is large, so import it only in a child process."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date
from decimal import Decimal
from io import BytesIO
from itertools import pairwise
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, date2num, num2date
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from noto_cjk_sans_jp_regular import FONT_PATH

from askhop.core.language import get_script
from askhop.core.translator import Translator
from askhop.features.tables.chart_data import (
    MAX_POINTS,
    Chart,
    ChartData,
    ChartKind,
    Unsuitable,
    arrange,
    capitalize,
    format_labels,
    format_names,
    format_numbers,
    format_tick,
    measure_width,
    wrap,
)

MAX_BARS = 60
MAX_SLICES = 9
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


def draw_chart(
    kind: ChartKind, names: list[str], rows: list[tuple[Any, ...]], row_count: int, language: str = "en"
) -> Chart:
    """Draw a query's result, or say why it cannot be drawn. `row_count` includes rows that were not fetched."""
    try:
        if row_count > len(rows):
            raise Unsuitable(f"it takes at most {MAX_POINTS:,} rows. Aggregate or sample them.")
        data = arrange(kind, format_names(names), rows)
        png = _render(kind, data, Translator(language))
    except Unsuitable as error:
        return Chart(b"", (f"No chart was drawn: {error}",))
    return Chart(png, tuple(data.notes))


def _render(kind: ChartKind, data: ChartData, translate: Translator) -> bytes:
    data.x_name, data.y_name = capitalize(data.x_name), capitalize(data.y_name)
    text = " ".join([data.x_name, data.y_name, *data.series, *(x for x in data.xs if isinstance(x, str))])
    families, missing = _choose_fonts(text)
    if missing:
        data.notes.append(
            f"Tell the user: no font on this machine has {' '.join(sorted(missing)[:8])}, so the chart shows boxes "
            "there. Its operator can install one, such as Debian's fonts-noto-core."
        )
    # The one CJK font draws a character in the form of the language that it is told.
    has_kana = any(get_script(letter) in ("HIRAGANA", "KATAKANA") for letter in set(text))
    language = None if "CJK" not in "".join(families) or has_kana else "zh-Hans"
    with mpl.rc_context({**_STYLE, "font.family": families, "text.language": language}):
        figure = Figure((9, 5.5), dpi=140, layout="constrained")
        axes = figure.add_subplot()
        if kind == "pie":
            _draw_pie(axes, data, translate)
        elif kind == "bar":
            _draw_bars(axes, data, translate)
        else:
            _draw_points(axes, data, translate, joined=kind == "line")
        title = " · ".join(filter(None, [data.y_name, data.x_name]))
        figure.suptitle(wrap(title, 60, 2) + (f" ({data.part})" if data.part else ""), fontsize=15)
        if len(data.series) > 1:
            labels = [wrap(label, 22, 2) for label in data.series]
            handles: list[Any] = [*axes.containers, *axes.lines]
            figure.legend(handles, labels, loc="outside right center", frameon=False)
        png = BytesIO()
        figure.savefig(png, format="png")
    return png.getvalue()


def _draw_bars(axes: Axes, data: ChartData, translate: Translator) -> None:
    count, is_axis = len(data.series), not isinstance(data.xs[0], str)
    most = MAX_POINTS // 20 // count if is_axis else min(MAX_BARS, 2 * MAX_BARS // count)
    xs = data.xs[:most]
    if len(xs) < len(data.xs):
        data.part = f"{len(xs)} / {len(data.xs)}"
        data.notes.append(f"The chart shows only the first {len(xs)} of {len(data.xs)} labels.")
    labels = format_labels(xs)
    upright = is_axis or len(xs) * (max(map(measure_width, labels)) + 2) <= (80 if count == 1 else 64)
    for index, points in enumerate(map(dict, data.series.values())):
        shown = {position: points[x] for position, x in enumerate(xs) if x in points}
        positions = [position + 0.8 * ((index + 0.5) / count - 0.5) for position in shown]
        bars = (axes.bar if upright else axes.barh)(positions, list(shown.values()), 0.8 / count)
        figures = format_numbers(list(shown.values()), translate)
        if not upright or len(xs) * count * (max(map(len, figures), default=0) + 1) <= 100:
            axes.bar_label(bars, figures, padding=3, fontsize=10)
    if upright:
        _label_categories(axes, labels)
        _label_axes(axes, data, translate)
        axes.margins(y=0.1)
        return
    labels = [wrap(label, 32, 2) for label in labels]
    row_height = max(0.2 * count + 0.08, 0.46 if any("\n" in label for label in labels) else 0.28)
    axes.figure.set_size_inches(9, max(4, 1.6 + row_height * len(xs)))  # type: ignore[union-attr]
    axes.set_yticks(range(len(xs)), labels)
    axes.set(xlabel=wrap(data.y_name, 60, 2), ylim=(len(xs) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(lambda value, _: format_tick(value, translate))
    axes.locator_params(axis="x", nbins=5)
    axes.margins(x=0.2)
    axes.grid(axis="x")


def _draw_points(axes: Axes, data: ChartData, translate: Translator, joined: bool) -> None:
    is_axis = not isinstance(data.xs[0], str)
    positions = {x: float(x) if isinstance(x, Decimal) else x if is_axis else n for n, x in enumerate(data.xs)}
    for points in data.series.values():
        xs, ys = zip(*sorted(((positions[x], y) for x, y in points), key=lambda point: point[0]), strict=True)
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
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:.0f}" if is_year else format_tick(value, translate))
    _label_axes(axes, data, translate)


def _draw_pie(axes: Axes, data: ChartData, translate: Translator) -> None:
    (points,) = data.series.values()
    values = [value for _, value in points]
    if min(values) < 0 < max(values) or not any(values):
        raise Unsuitable("a pie cannot show zeros alone, or values of both signs. Use a bar chart.")
    slices = sorted(zip(format_labels([x for x, _ in points]), values, strict=True), key=lambda s: -abs(s[1]))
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
    figures = format_numbers([value for _, value in slices], translate)
    labels = [f"{wrap(label, 24, 2)}: {figure}" for (label, _), figure in zip(slices, figures, strict=True)]
    axes.figure.legend(wedges, labels, loc="outside right center", frameon=False)


def _label_categories(axes: Axes, labels: Sequence[str]) -> None:
    positions = range(0, len(labels), math.ceil(len(labels) / 20))
    shown = [wrap(labels[position], 24, 1) for position in positions]
    is_crowded = len(shown) * (max(map(measure_width, shown)) + 2) > 80
    axes.set_xticks(positions, shown, **(_SLANT if is_crowded else {}))


def _label_dates(axes: Axes, dates: list[date]) -> None:
    """Label an axis of dates in figures, which read the same in every language."""
    ticks: Sequence[date] = sorted(dates)
    gaps = [later - earlier for earlier, later in pairwise(ticks)]
    if gaps and 15 * min(gaps) < ticks[-1] - ticks[0]:
        found = AutoDateLocator(minticks=4, maxticks=12, tz=UTC)
        found.set_axis(axes.xaxis)
        low, high = date2num([ticks[0], ticks[-1]])
        ticks = [num2date(tick, UTC).replace(tzinfo=None) for tick in found() if low <= tick <= high]
    axes.set_xticks(date2num(ticks), format_labels(ticks), **_SLANT)


def _label_axes(axes: Axes, data: ChartData, translate: Translator) -> None:
    axes.set(xlabel=wrap(data.x_name, 60, 2), ylabel=wrap(data.y_name, 40, 2))
    axes.yaxis.set_major_formatter(lambda value, _: format_tick(value, translate))
    axes.grid(axis="y")


def _choose_fonts(text: str) -> tuple[list[str], set[str]]:
    """Return the font families that cover a text, and the characters that none has.

    It registers them with matplotlib, and prefers those that askhop installs. DejaVu Sans has Latin, Greek, Cyrillic,
    Arabic and Hebrew, and Noto Sans CJK has Chinese, Japanese and Korean.
    """
    families, missing = [], {character for character in text if character.isprintable()} | {"0"}
    for path in _list_fonts():
        with suppress(RuntimeError, OSError):  # A font may be damaged, or hold only bitmaps.
            font = font_manager.get_font(path)
            covered = {character for character in missing if font.get_char_index(ord(character))}
            if covered and "Last Resort" not in font.family_name and "Color" not in font.family_name:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= covered
        if not missing:
            break
    return families, missing


def _list_fonts() -> Iterator[str]:
    yield font_manager.findfont("DejaVu Sans")
    yield str(FONT_PATH)
    # Matplotlib's own list is cached, and would miss a font that was installed since.
    yield from sorted(
        font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path)
    )
