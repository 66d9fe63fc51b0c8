"""This module sums up an answer's claims in a few words. Every doubt that it counts has a mark in the answer."""

from collections.abc import Sequence

from askhop.core.records import Claim
from askhop.core.translator import Translator

CHECKING = "checking"
"""The notice of an answer whose claims are still to be checked."""


def count_claims(claims: Sequence[Claim], translate: Translator) -> str:
    """Say how many claims were confirmed. Common knowledge is not counted, and the word rules confirm nothing."""
    marked = sum(claim.is_marked for claim in claims)
    if claims and all(claim.by_rules for claim in claims):
        return translate("claims.rules_marked", count=marked) if marked else translate("claims.rules_clear")
    confirmed = sum(claim.verdict == "supported" for claim in claims)
    unchecked, parts = sum(claim.verdict == "unchecked" for claim in claims), []
    if judged := confirmed + marked:
        parts.append(translate("claims.confirmed", confirmed=confirmed, count=judged))
    if unchecked:
        parts.append(translate("claims.not_checked", count=unchecked) if judged else translate("claims.none_checked"))
    return " · ".join(parts)
