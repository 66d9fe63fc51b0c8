"""Draws each strategy's accuracy and its interval as an SVG."""

from collections.abc import Sequence
from html import escape

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.evals.summary import Summary

WIDTH, LEFT, SPAN, TOP, ROW = 760, 130, 400, 72, 36
INK, MUTED, GRID, MARK = "#1f2328", "#59636e", "#e1e4e8", "#0b62c4"


def draw_chart(summaries: Sequence[Summary], title: str, translate: Translator) -> str:
    bottom = TOP + ROW * len(summaries)
    parts = [
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _draw_text(20, 30, clip(title, 78), 'font-size="16" font-weight="bold"'),
        _draw_text(20, 52, translate("eval.chart_key"), colour=MUTED),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M{_scale_x(share)} {TOP}V{bottom}" stroke="{GRID}"/>')
        parts.append(_draw_text(_scale_x(share), bottom + 20, f"{share:.0%}", 'text-anchor="middle"', MUTED))
    for number, summary in enumerate(summaries):
        parts += _draw_row(summary, TOP + ROW * number + ROW // 2, translate)
    size = f'width="{WIDTH}" height="{bottom + 36}" viewBox="0 0 {WIDTH} {bottom + 36}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" font-family="sans-serif" font-size="14">'
    return "\n".join([opening, *parts, "</svg>\n"])


def _draw_row(summary: Summary, y: int, translate: Translator) -> list[str]:
    parts = [_draw_text(LEFT - 16, y + 5, clip(summary.strategy, 13), 'text-anchor="end"')]
    notes = [translate("eval.chart_errors", count=summary.errors)] if summary.errors else []
    if summary.accuracy is not None and summary.interval:
        low, high = map(_scale_x, summary.interval)
        parts.append(f'<path d="M{low} {y - 5}v10m0 -5H{high}m0 -5v10" fill="none" stroke="{MARK}" stroke-width="2"/>')
        parts.append(f'<circle cx="{_scale_x(summary.accuracy)}" cy="{y}" r="6" fill="{MARK}"/>')
        notes.insert(
            0, translate("eval.chart_value", share=summary.accuracy, right=summary.right, total=summary.answered)
        )
    return [*parts, _draw_text(LEFT + SPAN + 20, y + 5, ", ".join(notes))]


def _scale_x(share: float) -> int:
    return round(LEFT + SPAN * share)


def _draw_text(x: int, y: int, text: str, style: str = "", colour: str = INK) -> str:
    return f'<text x="{x}" y="{y}" fill="{colour}" {style}>{escape(text)}</text>'
