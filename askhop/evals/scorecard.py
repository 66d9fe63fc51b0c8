"""This module sums up each strategy's runs in figures, and draws the accuracies and their intervals as an SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from statistics import NormalDist, fmean

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.evals.transcripts import RecordedRun

Z = NormalDist().inv_cdf(0.975)

WIDTH, LEFT, SPAN, TOP, ROW = 760, 130, 400, 72, 36
INK, MUTED, GRID, MARK = "#1f2328", "#59636e", "#e1e4e8", "#0b62c4"


@dataclass(frozen=True)
class StrategySummary:
    """A StrategySummary holds one strategy's figures over a set of questions.

    Shares and means are over the answered questions, and are None if there are none. A failed turn counts only as an
    error.
    """

    strategy: str
    answered: int
    right: int
    accuracy: float | None
    interval: tuple[float, float] | None
    f1: float | None
    evidence: float | None
    """The share of a question's supporting titles that reach the last model call."""
    confirmed: float | None
    """The share of the answers' claims that their sources support."""
    fallbacks: int
    errors: int
    calls: float | None
    tokens: float | None
    seconds: float | None


def summarize(strategy: str, transcripts: Sequence[RecordedRun]) -> StrategySummary:
    answered = [transcript for transcript in transcripts if transcript.is_answered]
    results = [transcript.result for transcript in answered if transcript.result]
    scores = [score for transcript in answered if (score := transcript.score)]
    right = sum(score.right for score in scores)
    judged = [c for r in results for c in r.claims if c.verdict != "common" and not c.by_rules]
    return StrategySummary(
        strategy,
        answered=len(answered),
        right=right,
        accuracy=_mean(score.right for score in scores),
        interval=compute_wilson_interval(right, len(answered)) if answered else None,
        f1=_mean(score.f1 for score in scores),
        evidence=_mean(transcript.evidence for transcript in answered),
        confirmed=_mean(claim.verdict == "supported" for claim in judged),
        fallbacks=sum("fallback" in result.notices for result in results),
        errors=len(transcripts) - len(answered),
        calls=_mean(result.calls for result in results),
        tokens=_mean(result.input_tokens + result.output_tokens for result in results),
        seconds=_mean(transcript.seconds for transcript in answered),
    )


def compute_wilson_interval(right: int, total: int) -> tuple[float, float]:
    """Return the 95% score interval (Wilson, 1927), which holds up for small samples and shares near 0 or 1."""
    centre = (right + Z**2 / 2) / (total + Z**2)
    margin = Z * math.sqrt(right * (total - right) / total + Z**2 / 4) / (total + Z**2)
    return round(abs(centre - margin), 4), round(centre + margin, 4)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 4) if known else None


def draw_scorecard(summaries: Sequence[StrategySummary], title: str, translate: Translator) -> str:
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


def _draw_row(summary: StrategySummary, y: int, translate: Translator) -> list[str]:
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
