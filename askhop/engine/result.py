"""A channel gets a turn's progress while it runs, and a result at its end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pydantic import TypeAdapter

from askhop.core.records import Claim, File, Source, Step
from memory.turns import Turn, TurnStatus


class Progress(Protocol):
    """Progress takes a running turn's steps and previews. Neither method may block: no strategy waits for a screen."""

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        """Show a new or changed step. `sources` are the turn's sources so far in the order of their numbers."""

    def preview(self, text: str, *, tentative: bool = False) -> None:
        """Show the answer so far, or take "" to withdraw it. `tentative` text must notify nobody."""


class Silent:
    def step(self, step: Step, sources: Sequence[Source]) -> None:
        pass

    def preview(self, text: str, *, tentative: bool = False) -> None:
        pass


@dataclass(frozen=True)
class Result:
    """A Result is how a turn ended: its answer or error, its steps and sources, and what it cost.

    Example: `print(result.answer or result.error)`
    """

    status: TurnStatus
    strategy: str
    answer: str = ""
    """Markdown, in which [1] cites the first of `sources`."""
    route: str = ""
    """The way that /auto took."""
    error: str = ""
    steps: tuple[Step, ...] = ()
    sources: tuple[Source, ...] = ()
    notices: tuple[str, ...] = ()
    """Caveats, such as "partial", "out_of_budget", "cut_short", "trimmed", "unverified" and "file_in_part"."""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    files: tuple[File, ...] = ()
    """Charts and other files that go with the answer."""
    claims: tuple[Claim, ...] = ()
    """The answer's claims, each with its verdict, source and quote. Empty if nothing was retrieved."""

    @classmethod
    def of(cls, turn: Turn) -> "Result":
        """Return a stored turn's result without its files, which are stored apart."""
        return cls(**{name: value for name, value in vars(turn).items() if name in cls.__dataclass_fields__})

    def with_notice(self, notice: str) -> "Result":
        return self if notice in self.notices else replace(self, notices=(*self.notices, notice))

    def as_data(self) -> dict[str, Any]:
        return dict(_RESULT.dump_python(self, mode="json"))


_RESULT = TypeAdapter(Result)
