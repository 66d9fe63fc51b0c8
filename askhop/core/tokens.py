"""This module estimates tokens, shortens texts, and fits a prompt into a model's context."""

import json
import math
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from askhop.core.model import ToolSpec
from askhop.core.records import Message

IMAGE_TOKENS = 1000
# This is enough of an old result to show what it was.
MIN_RESULT_TOKENS = 120
MIN_MESSAGE_TOKENS = 20
TURNS_NOTE = "[Earlier messages were left out, to fit the context.]\n\n"
MIDDLE_NOTE = " [… {count:,} characters left out …] "
END_NOTE = "\n[{count:,} of {total:,} characters left out]"

foreign_cost = ContextVar("foreign_cost", default=1.0)
"""This is the running turn's `ModelProfile.foreign_cost`: the tokens for each unit that `weigh_foreign` counts."""
# At the lower bound, Russian is as cheap as English. No tokenizer does better.
MIN_FOREIGN_COST, MAX_FOREIGN_COST = 0.5, 3.0
MAX_CHARACTERS_PER_TOKEN = 4
# Servers count at least this share of our estimate for ASCII, which errs on the high side.
_LEAST_ASCII_SHARE = 0.7
_CHEAP = (string.ascii_letters + string.whitespace).encode()


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, on the high side.

    Four ASCII letters or spaces make a token, and each digit or mark is one. Tokenizers differ most outside ASCII, so
    the cost of such characters is learnt for each model.
    """
    plain = text.encode("ascii", "ignore")
    marks = len(plain.translate(None, _CHEAP))
    letters = len(plain) - marks
    return marks + letters // MAX_CHARACTERS_PER_TOKEN + math.ceil(weigh_foreign(text) * foreign_cost.get()) + 1


def weigh_foreign(text: str) -> float:
    """Weigh the characters outside ASCII by their length in UTF-8: a Chinese one is 1, and a Russian one is a half."""
    return 0 if text.isascii() else (len(text.encode(errors="surrogatepass")) - len(text)) / 2


@contextmanager
def assume_foreign_cost(cost: float) -> Iterator[None]:
    """Estimate with this cost inside the block."""
    earlier = foreign_cost.set(cost)
    try:
        yield
    finally:
        foreign_cost.reset(earlier)


def infer_foreign_cost(prompt: Sequence[Message], tools: Sequence[ToolSpec], reported_tokens: int) -> float | None:
    """Return the cost that explains a server's count of a prompt, or None if the prompt cannot show it."""
    weight = sum(weigh_foreign(message.content) for message in prompt)
    # The tokens of pictures and of reasoning are too uncertain to be subtracted.
    if weight < 100 or any(message.images or message.opaque for message in prompt):
        return None
    with assume_foreign_cost(0):
        ascii_tokens = size(prompt) + size_of_tools(tools)
    if weight < ascii_tokens / 2:
        return None
    cost = (reported_tokens - _LEAST_ASCII_SHARE * ascii_tokens) / weight
    # Rounding keeps the cost steady from call to call, and with it the places where prompts are cut.
    return min(max(math.ceil(cost * 20) / 20, MIN_FOREIGN_COST), MAX_FOREIGN_COST)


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


def fits(text: str, tokens: int) -> bool:
    # The length settles it for a huge text, on which counting would hold up every other thread.
    return len(text) <= MAX_CHARACTERS_PER_TOKEN * tokens and estimate_tokens(text) <= tokens


def shorten(text: str, tokens: int, *, keep_end: bool = True) -> str:
    """Fit a text into `tokens`, with a note of how much was left out. Where not even the note fits, it stands alone.

    The cut is in the middle, since the start says what a text is and the end holds what is being asked. Without
    `keep_end`, only the start is kept.
    """
    if fits(text, tokens):
        return text
    keep = min(len(text) - 1, MAX_CHARACTERS_PER_TOKEN * tokens)
    while keep > 0 and (needed := estimate_tokens(_cut(text, keep, keep_end))) > tokens:
        keep = int(keep * tokens / needed * 0.97)
    shortened = _cut(text, max(keep, 0), keep_end)
    # A few words can be shorter than the note on them.
    return text if keep <= 0 and fits(text, estimate_tokens(shortened)) else shortened


def _cut(text: str, keep: int, keep_end: bool) -> str:
    end = keep // 2 if keep_end else 0
    note = MIDDLE_NOTE if keep_end else END_NOTE
    return text[: keep - end] + note.format(count=len(text) - keep, total=len(text)) + text[len(text) - end :]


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
    """Return whether `fit` left out anything but worked examples."""

    def list_texts(prompt: Sequence[Message]) -> list[str]:
        return [message.content.removeprefix(TURNS_NOTE) for message in prompt if not message.is_example]

    return list_texts(messages) != list_texts(fitted)


def _shorten_old_results(messages: list[Message], excess: int) -> list[Message]:
    """Shorten the results that the model has already replied to, oldest first."""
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
    # A tool's result has its best sources first.
    return replace(message, content=shorten(message.content, tokens, keep_end=message.role != "tool"))
