"""One strategy's figures over a set of questions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from askhop.evals.transcripts import RecordedRun

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Summary:
    """Shares and means are over the answered questions, and None if there are none. A failed turn is only an error."""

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


def summarise(strategy: str, transcripts: Sequence[RecordedRun]) -> Summary:
    answered = [transcript for transcript in transcripts if transcript.is_answered]
    results = [transcript.result for transcript in answered if transcript.result]
    scores = [score for transcript in answered if (score := transcript.score)]
    right = sum(score.right for score in scores)
    return Summary(
        strategy,
        answered=len(answered),
        right=right,
        accuracy=_mean(score.right for score in scores),
        interval=compute_wilson_interval(right, len(answered)) if answered else None,
        f1=_mean(score.f1 for score in scores),
        evidence=_mean(transcript.evidence for transcript in answered),
        confirmed=_mean(claim.verdict == "supported" for result in results for claim in result.claims),
        fallbacks=sum("fallback" in result.notices for result in results),
        errors=len(transcripts) - len(answered),
        calls=_mean(result.calls for result in results),
        tokens=_mean(result.input_tokens + result.output_tokens for result in results),
        seconds=_mean(transcript.seconds for transcript in answered),
    )


def compute_wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% score interval (Wilson, 1927), which holds up for small samples and shares near 0 or 1."""
    centre = (right + Z**2 / 2) / (total + Z**2)
    margin = Z * math.sqrt(right * (total - right) / total + Z**2 / 4) / (total + Z**2)
    return round(abs(centre - margin), 4), round(centre + margin, 4)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 4) if known else None
