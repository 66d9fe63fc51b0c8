"""Estimates tokens, and fits a prompt into a model's context."""

import re
from collections.abc import Sequence
from dataclasses import replace

from strategies.records import Message

_COSTLY = re.compile(r"[^A-Za-z\s]")


def estimate(text: str) -> int:
    """Errs on the high side for any tokenizer: digits, marks and other scripts cost up to a token each."""
    costly = len(_COSTLY.findall(text))
    return costly + (len(text) - costly) // 4 + 1


def size(messages: Sequence[Message]) -> int:
    return sum(estimate(message.content) + 4 for message in messages)


def shorten(text: str, tokens: int) -> str:
    """Cut from the middle: the start says what a text is, and the end holds what is being asked."""
    keep = len(text)
    shortened = text
    while keep and (excess := estimate(shortened) / max(tokens, 1)) > 1:
        keep = int(keep / excess * 0.97)
        shortened = f"{text[: keep // 2]} […] {text[len(text) - keep // 2 :]}"
    return shortened


def fit(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Drop optional exchanges, oldest first, then shorten the longest messages."""
    kept = list(messages)
    while size(kept) > tokens and (optional := [i for i, message in enumerate(kept) if message.optional]):
        # In pairs, since some chat templates insist that roles alternate.
        for i in reversed(optional[:2]):
            del kept[i]
    cap = tokens
    while size(kept) > tokens and cap > 16:
        cap = int(cap * 0.9)
        kept = [replace(message, content=shorten(message.content, cap)) for message in kept]
    return kept
