"""Limits that follow the model's profile: a small model gets little, and any other what it has room for."""

from collections.abc import Iterable

from askhop.core.context import Context
from askhop.core.records import Passage
from askhop.core.tokens import estimate_tokens

STAGE_TOKENS = 4000
HEADING_TOKENS = 8


def stage_tokens(ctx: Context, small: int) -> int:
    """The cap on a reply that is not the answer. It stops a small model that rambles, and any other only in a loop."""
    return small if ctx.profile.small else max(small, min(STAGE_TOKENS, ctx.profile.result_tokens))


def take_within(passages: Iterable[Passage], tokens: int) -> list[Passage]:
    """The leading passages that fit, and at least one."""
    taken: list[Passage] = []
    for passage in passages:
        tokens -= estimate_tokens(passage.text) + HEADING_TOKENS
        if taken and tokens < 0:
            break
        taken.append(passage)
    return taken
