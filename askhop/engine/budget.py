"""A turn has one budget, which nested strategies share and which is checked before each call."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from askhop.core.context import Limits, OutOfBudget
from askhop.core.model import ModelRequest, Usage
from askhop.engine.result import Result
from askhop.settings import BudgetSettings

BILL_FACTOR = 3
"""A turn may be billed this many times its budget of tokens, since each call sends the earlier input again."""
TOOL_CALL_TOKENS = 10_000
"""A tool's model call counts once for each this many tokens, so that their number bounds their bill."""


def weigh_tool_call(tokens: int) -> float:
    return max(1, tokens / TOOL_CALL_TOKENS)


def to_limits(settings: BudgetSettings) -> Limits:
    return Limits(settings.calls, settings.tokens, settings.seconds, settings.document_calls)


class Budget:
    """A Budget counts what one turn or branch has spent, and raises OutOfBudget at its limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.calls = self.input_tokens = self.output_tokens = 0
        """Calls and tokens as the provider bills them, resent input included."""
        self.calls_by_tools = 0.0
        """The model calls that tools have made. They are among `calls`, but have a limit of their own."""
        self._extra_calls = 0
        self._stopped_seconds = 0.0
        self._started = time.monotonic()
        self._on_reserve = False
        self._new_tokens = 0.0
        self._billed_tokens = self._last_billed_tokens = 0
        self._sent: set[str] = set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def spent_tokens(self) -> int:
        """The tokens that count against the limit: the new ones, or a share of the bill if that is more.

        The bill includes the call that is held back, which will cost about as much as the last one.
        """
        return round(max(self._new_tokens, (self._billed_tokens + self._last_billed_tokens) / BILL_FACTOR))

    def check(self) -> None:
        if self.spent_tokens >= self.limits.tokens or self.seconds - self._stopped_seconds >= self.limits.seconds:
            raise OutOfBudget

    def start_call(self) -> None:
        """Count a call before it is made, so that parallel branches cannot overspend together."""
        if not self._on_reserve:
            self.check()
            if self.calls - self._extra_calls >= self.limits.calls - 1:
                raise OutOfBudget
        self._on_reserve = False
        self.calls += 1

    def refund_call(self) -> None:
        self.calls -= 1

    def end_call(self, request: ModelRequest, usage: Usage) -> None:
        """Count a call's tokens. Input is new in the first call that sends it, and earlier turns never are."""
        size = new_size = 0
        texts = [(repr(tool), False) for tool in request.tools]
        for message in request.messages:
            text = "".join([message.content, *(call.arguments for call in message.tool_calls)])
            texts.append((text, message.optional and not message.is_example))
        for text, is_history in texts:
            size += len(text)
            if not is_history and text not in self._sent:
                new_size += len(text)
        self._sent.update(text for text, _ in texts)
        self._new_tokens += usage.input_tokens * new_size / (size or 1) + usage.output_tokens
        self._billed_tokens += usage.counted_tokens
        self._last_billed_tokens = usage.counted_tokens
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens

    def add_call_by_tool(self, usage: Usage) -> None:
        self.calls_by_tools += weigh_tool_call(usage.input_tokens)
        self.add_extra_call(usage)

    def add_extra_call(self, usage: Usage) -> None:
        """Bill a call that has a reserve of its own, as the judge's calls have."""
        self.calls += 1
        self._extra_calls += 1
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens

    def take_share(self, share: float) -> "Budget":
        """Return a branch's budget. Branches run side by side, so each has all the time that is left."""
        left = Limits(
            calls=max(int(share * (self.limits.calls - self.calls + self._extra_calls)), 2),
            tokens=int(share * (self.limits.tokens - self.spent_tokens)),
            seconds=self.limits.seconds - self.seconds + self._stopped_seconds,
            calls_by_tools=int(share * (self.limits.calls_by_tools - self.calls_by_tools)),
        )
        return Budget(left)

    def add_branch(self, result: Result, spent_tokens: int) -> None:
        self.calls += result.calls
        self.input_tokens += result.input_tokens
        self.output_tokens += result.output_tokens
        self._new_tokens += spent_tokens
        self._billed_tokens += BILL_FACTOR * spent_tokens

    @contextmanager
    def stop_clock(self) -> Iterator[None]:
        """Leave the time spent in the block out of the limit."""
        before = self.seconds
        try:
            yield
        finally:
            self._stopped_seconds += self.seconds - before

    def release_reserve(self) -> None:
        """Allow the one call that is held back to answer from what was found."""
        self._on_reserve = True
