"""One budget a turn, shared by nested strategies and checked before each call."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from askhop.core.context import OutOfBudget
from askhop.core.model import ModelRequest, Usage
from askhop.engine.result import Result
from askhop.settings import BudgetSettings


class Budget:
    def __init__(self, limits: BudgetSettings) -> None:
        self.limits = limits
        self.calls = self.input_tokens = self.output_tokens = 0
        """As they are billed."""
        self.document_calls = 0
        """Those of `calls` that went through a long document. They have a limit of their own."""
        self._extra_calls = 0
        self._document_seconds = 0.0
        self._started = time.monotonic()
        self._on_reserve = False
        self._spent_tokens = 0.0
        self._sent: set[str] = set()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def spent_tokens(self) -> int:
        """Those that count against the limit."""
        return round(self._spent_tokens)

    def check(self) -> None:
        if self._spent_tokens >= self.limits.tokens or self.seconds - self._document_seconds >= self.limits.seconds:
            raise OutOfBudget

    def start_call(self) -> None:
        """Counted at the start, so that parallel branches cannot overspend together."""
        if not self._on_reserve:
            self.check()
            if self.calls - self._extra_calls >= self.limits.calls - 1:
                raise OutOfBudget
        self._on_reserve = False
        self.calls += 1

    def refund_call(self) -> None:
        self.calls -= 1

    def end_call(self, request: ModelRequest, usage: Usage) -> None:
        """Input counts against the limit once, and not again in each call that resends it."""
        texts = [message.content for message in request.messages] + [repr(tool) for tool in request.tools]
        new_share = sum(len(text) for text in texts if text not in self._sent) / (sum(map(len, texts)) or 1)
        self._sent.update(texts)
        self._spent_tokens += new_share * usage.input_tokens + usage.output_tokens
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens

    def add_document_call(self, usage: Usage) -> None:
        self.document_calls += 1
        self.add_extra_call(usage)

    def add_extra_call(self, usage: Usage) -> None:
        """Bill a call that has a reserve of its own, as the judge's calls have."""
        self.calls += 1
        self._extra_calls += 1
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens

    def take_share(self, share: float) -> "Budget":
        """A branch's budget. Branches run side by side, so each has all the time that is left."""
        left = {
            "calls": max(int(share * (self.limits.calls - self.calls + self._extra_calls)), 2),
            "tokens": int(share * (self.limits.tokens - self.spent_tokens)),
            "seconds": self.limits.seconds - self.seconds + self._document_seconds,
            "document_calls": int(share * (self.limits.document_calls - self.document_calls)),
        }
        return Budget(self.limits.model_copy(update=left))

    def add_branch(self, result: Result, spent_tokens: int) -> None:
        self.calls += result.calls
        self.input_tokens += result.input_tokens
        self.output_tokens += result.output_tokens
        self._spent_tokens += spent_tokens

    @contextmanager
    def stop_clock(self) -> Iterator[None]:
        """The time spent in the block does not count against the limit."""
        before = self.seconds
        try:
            yield
        finally:
            self._document_seconds += self.seconds - before

    def release_reserve(self) -> None:
        """One call is held back, to answer from what was found."""
        self._on_reserve = True
