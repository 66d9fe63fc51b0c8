"""Limits that follow the model's profile: a small model gets little, and any other what it has room for."""

import string
from collections.abc import Iterable

from strategies.context import Context
from strategies.records import Passage

STAGE_TOKENS = 4000
HEADING_TOKENS = 8

_CHEAP = (string.ascii_letters + string.whitespace).encode()


def estimate_tokens(text: str) -> int:
    """Errs on the high side for any tokenizer: digits, marks and other scripts cost up to a token each."""
    costly = len(text.encode("ascii", "replace").translate(None, _CHEAP))
    return costly + (len(text) - costly) // 4 + 1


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


def truncate(text: str, tokens: int) -> str:
    """The start of a text that fits, and a note of how much is missing."""
    if (size := estimate_tokens(text)) <= tokens:
        return text
    kept = len(text) * tokens // size
    return f"{text[:kept]} [{len(text) - kept} more characters left out]"
