"""This module scores a judge, or the rules, on labelled claims."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from askhop.core.context import Judge
from askhop.core.loose_json import parse_json
from askhop.core.model import ModelProfile, ModelRequest, Reply
from askhop.core.passages import split_passages
from askhop.core.records import Claim, Source
from askhop.evals.datasets import DataRow, read_rows
from askhop.evals.scorecard import compute_wilson_interval
from askhop.evals.transcripts import digest, identify_model, write_whole
from askhop.models.client import ModelClient
from strategies.evidence.claims import check_statements
from strategies.evidence.selection import Evidence
from strategies.evidence.statements import Statement

_LABELS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "supported", "wahr", "vrai", "是"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "unsupported", "contradicted", "falsch", "faux", "否"), False),
}
_REPLY = TypeAdapter(Reply)


@dataclass(frozen=True)
class LabelledClaim:
    """A LabelledClaim is a claim, a passage, and whether the passage truly supports the claim."""

    claim: str
    passage: str
    supported: bool


@dataclass(frozen=True)
class JudgedClaim:
    """A JudgedClaim is a labelled claim with what the check made of it."""

    item: LabelledClaim
    found: Claim | None
    """The claim with its verdict, or None if the judge saw no fact in it."""

    @property
    def is_confirmed(self) -> bool:
        """Whether the judge confirmed the claim. The rules confirm nothing, so for them it is enough not to mark."""
        return bool(
            self.found and (self.found.verdict == "supported" or (self.found.by_rules and not self.found.is_marked))
        )


@dataclass(frozen=True)
class ClaimScore:
    """A ClaimScore holds a judge's figures. A share is None if no row has the label that it needs."""

    claims: int
    supported: int
    balanced_accuracy: float | None
    interval: tuple[float, float] | None
    false_alarm_rate: float | None
    """The share of supported claims that were not confirmed."""
    miss_rate: float | None
    """The share of unsupported claims that were confirmed."""
    unchecked: int
    """The claims for which a model gave no usable verdict."""


def read_claims(file: Path) -> list[LabelledClaim]:
    rows = read_rows(file, ("claim", "passage", "supported"))
    return [LabelledClaim(row.text("claim"), row.text("passage"), _read_label(row)) for row in rows]


async def open_judge(model: ModelClient | None, folder: Path) -> Judge:
    """Return a model, or else the rules, as a judge. Replies are kept in `folder`, so that a second run resumes."""

    async def ask(request: ModelRequest) -> dict[str, Any]:
        assert model
        file = folder / f"reply-{digest([identify_model(model.settings), request])}.json"
        try:
            reply = _REPLY.validate_json(file.read_bytes())
        except (FileNotFoundError, ValidationError):
            reply = await model.complete(request)
            write_whole(file, _REPLY.dump_json(reply))
        return parse_json(reply.text)

    return Judge("model", await model.profile(), ask) if model else Judge("rules", ModelProfile(0), ask)


async def check_item(item: LabelledClaim, judge: Judge) -> JudgedClaim:
    """Check a claim as a cited sentence of an answer is checked, the confirmation of quotes included."""
    evidence = Evidence(split_passages(item.passage, Source("")), [Source("")])
    (found,) = await check_statements("", [Statement(" ".join(item.claim.split()), cites=(1,))], evidence, judge)
    return JudgedClaim(item, found)


def score_claims(outcomes: Sequence[JudgedClaim]) -> ClaimScore:
    """Score the verdicts. The interval joins the Wilson intervals of the two classes (Newcombe, 1998)."""
    wrong = [[o.is_confirmed != label for o in outcomes if o.item.supported == label] for label in (True, False)]
    false_alarms, misses = (round(sum(errors) / len(errors), 4) if errors else None for errors in wrong)
    accuracy = interval = None
    if false_alarms is not None and misses is not None:
        accuracy = round(1 - (false_alarms + misses) / 2, 4)
        (a_low, a_high), (b_low, b_high) = (compute_wilson_interval(sum(errors), len(errors)) for errors in wrong)
        below = math.hypot(a_high - false_alarms, b_high - misses) / 2
        above = math.hypot(false_alarms - a_low, misses - b_low) / 2
        interval = round(accuracy - below, 4), round(accuracy + above, 4)
    unchecked = sum(o.found.verdict == "unchecked" and not o.found.by_rules for o in outcomes if o.found)
    return ClaimScore(len(outcomes), len(wrong[0]), accuracy, interval, false_alarms, misses, unchecked)


def _read_label(row: DataRow) -> bool:
    label = _LABELS.get(row.text("supported").casefold())
    if label is None:
        raise row.error("not_boolean", name="supported", value=row.text("supported")[:40])
    return label
