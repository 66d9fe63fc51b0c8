"""One budget a turn, shared by nested strategies and checked before each call."""

import time

from askhop.settings import BudgetSettings
from strategies.context import OutOfBudget
from strategies.model import Reply


class Budget:
    def __init__(self, limits: BudgetSettings) -> None:
        self._limits = limits
        self._started = time.monotonic()
        self._on_reserve = False
        self.calls = self.input_tokens = self.output_tokens = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def check(self) -> None:
        if self.input_tokens + self.output_tokens >= self._limits.tokens or self.seconds >= self._limits.seconds:
            raise OutOfBudget

    def start_call(self) -> None:
        """Counted at the start, so that parallel branches cannot overspend together."""
        if not self._on_reserve:
            self.check()
            if self.calls >= self._limits.calls - 1:
                raise OutOfBudget
        self._on_reserve = False
        self.calls += 1

    def end_call(self, reply: Reply) -> None:
        self.input_tokens += reply.usage.input_tokens
        self.output_tokens += reply.usage.output_tokens

    def release_reserve(self) -> None:
        """One call is held back, to answer from what was found."""
        self._on_reserve = True
