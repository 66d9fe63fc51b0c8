"""This module reads a verdict and its reason, as o1's check, the reflector and Reflexion's evaluator write them."""

import re
from dataclasses import dataclass

from strategies.parsing.labels import Labels

LABELS = Labels(reason="reason|check|critique|理由|检查|批评|意见", verdict="verdict|结论|判定")
_VERDICT = Labels(verdict="verdict|结论|判定")

_NO_CHANGES = re.compile(r"\W*(no (changes?|errors?|issues?|faults?|revisions?)\b|不错|无需|不需要|未发现)", re.I)
_FAIL = re.compile(r"\W*(fail|wrong|incorrect|revise|no\b|not\b|false|不|未|错|否|失败|需要?修改)", re.I)
_PASS = re.compile(r"\W*(pass|right|correct|good|ok|yes|true|通过|正确|对|是|合格)", re.I)


@dataclass(frozen=True)
class Judgement:
    """A Judgement is a model's verdict on a piece of work, with its reason."""

    passed: bool | None
    """It is None if the model did not say."""
    reason: str


def parse_verdict(reply: str) -> Judgement:
    field = LABELS.first(reply, "verdict")
    # Without its label, only a word on its own is a verdict: "No errors here" is not one.
    word = field.text if field else re.split(r"[.,:!\n。，：！]", reply, maxsplit=1)[0]
    matches = re.Pattern.match if field else re.Pattern.fullmatch
    passed = None
    if (field and _NO_CHANGES.match(word)) or matches(_PASS, word):
        passed = True
    elif matches(_FAIL, word):
        passed = False
    # A critique may hold what looks like a label, so only the verdict ends it.
    reason = LABELS.first(reply, "reason")
    return Judgement(passed, _VERDICT.before(reason.rest) if reason else LABELS.before(reply) or word)
