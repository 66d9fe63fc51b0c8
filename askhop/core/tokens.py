"""Estimates tokens, and fits a prompt into a model's context."""

import json
import string
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace

from askhop.core.model import ToolSpec
from askhop.core.records import Message

IMAGE_TOKENS = 1000
# Enough of an old result to show what it was.
MIN_RESULT_TOKENS = 120
MIN_MESSAGE_TOKENS = 20
RESULT_NOTE = "\n[The last {count:,} characters of this result were left out, to fit the context.]"
TURNS_NOTE = "[Earlier messages were left out, to fit the context.]\n\n"
MIDDLE_NOTE = " […] (left out to fit the context) […] "
foreign_cost = ContextVar("foreign_cost", default=1.0)
"""The running turn's `ModelProfile.foreign_cost`."""

_CHEAP = (string.ascii_letters + string.whitespace).encode()


def estimate_tokens(text: str) -> int:
    """Errs on the high side for any tokenizer: digits, marks and other scripts cost up to a token each."""
    costly = len(text.encode("ascii", "replace").translate(None, _CHEAP))
    return costly + (len(text) - costly) // 4 + 1


def size(messages: Sequence[Message]) -> int:
    return sum(map(_size_of_message, messages))


def size_of_tools(tools: Sequence[ToolSpec]) -> int:
    # Tokenizers join JSON's quotes to the marks beside them.
    return sum(estimate_tokens(json.dumps(vars(tool), ensure_ascii=False).replace('"', "")) + 8 for tool in tools)


def _size_of_message(message: Message) -> int:
    calls = sum(estimate_tokens(call.name + call.arguments) + 8 for call in message.tool_calls)
    # Much of this is ciphertext, which is longer than the reasoning that it stands for.
    reasoning = len(str(message.opaque.fields)) // 5 if message.opaque else 0
    return estimate_tokens(message.content) + 4 + calls + reasoning + IMAGE_TOKENS * len(message.images)


def shorten(text: str, tokens: int, gap: str = " […] ", *, keep_end: bool = True) -> str:
    """Cut from the middle: the start says what a text is, and the end holds what is being asked."""
    if not keep_end:
        return truncate(text, tokens)
    keep = len(text)
    shortened = text
    while keep and (excess := estimate_tokens(shortened) / max(tokens, 1)) > 1:
        keep = int(keep / excess * 0.97)
        shortened = f"{text[: keep // 2]}{gap}{text[len(text) - keep // 2 :]}"
    return shortened


def truncate(text: str, tokens: int) -> str:
    """The start of a text that fits, and a note of how much is missing."""
    if (size := estimate_tokens(text)) <= tokens:
        return text
    kept = len(text) * tokens // size
    return f"{text[:kept]} [{len(text) - kept} more characters left out]"


def fit(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Shorten old tool results, then drop optional exchanges, then shorten the longest messages.

    Each cut leaves a note for the model, and a tool call stays or goes with its result.
    """
    kept = list(messages)
    for trim in (_shorten_old_results, _drop_optional, _shorten_longest):
        if (excess := size(kept) - tokens) <= 0:
            break
        kept = trim(kept, excess)
    return kept


def is_cut(messages: Sequence[Message], fitted: Sequence[Message]) -> bool:
    """Whether `fit` left out anything but worked examples."""

    def list_texts(prompt: Sequence[Message]) -> list[str]:
        return [message.content.removeprefix(TURNS_NOTE) for message in prompt if not message.is_example]

    return list_texts(messages) != list_texts(fitted)


def _shorten_old_results(messages: list[Message], excess: int) -> list[Message]:
    """Old results are those that the model has already replied to."""
    last_reply = max((i for i, message in enumerate(messages) if message.role == "assistant"), default=0)
    for i, message in enumerate(messages[:last_reply]):
        if message.role == "tool" and excess > 0:
            tokens = estimate_tokens(message.content)
            messages[i] = _shorten_message(message, max(tokens - excess, MIN_RESULT_TOKENS))
            excess -= tokens - estimate_tokens(messages[i].content)
    return messages


def _drop_optional(messages: list[Message], excess: int) -> list[Message]:
    """Drop whole exchanges, oldest first, since some chat templates insist that roles alternate."""
    kept: list[Message] = []
    dropping, excess = False, excess + estimate_tokens(TURNS_NOTE)
    for message in messages:
        if message.role != "tool":
            dropping = message.optional and (excess > 0 or (dropping and message.role == "assistant"))
        if dropping:
            excess -= _size_of_message(message)
        else:
            kept.append(message)
    first = next((i for i, message in enumerate(kept) if message.role == "user"), None)
    if len(kept) < len(messages) and first is not None:
        kept[first] = replace(kept[first], content=TURNS_NOTE + kept[first].content)
    return kept


def _shorten_longest(messages: list[Message], excess: int) -> list[Message]:
    lengths = [estimate_tokens(message.content) for message in messages]
    # What cannot be cut, such as images, must not squeeze out the question.
    cap, floor = max(lengths, default=0), 256 if any(message.images for message in messages) else MIN_MESSAGE_TOKENS
    while cap > floor and sum(max(length - cap, 0) for length in lengths) < excess:
        cap = int(cap * 0.97)
    return [_shorten_message(message, max(cap, floor)) for message in messages]


def _shorten_message(message: Message, tokens: int) -> Message:
    text = message.content
    if message.role != "tool":
        return replace(message, content=shorten(text, tokens, MIDDLE_NOTE))
    # A result has its best sources first.
    keep, shortened = len(text), text
    while keep and (excess := estimate_tokens(shortened) / tokens) > 1:
        keep = int(keep / excess * 0.97)
        shortened = text[:keep] + RESULT_NOTE.format(count=len(text) - keep)
    return replace(message, content=shortened)
