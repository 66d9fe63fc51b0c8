"""What a front gets from a turn: events while it runs, and a result at its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import TypeAdapter

from askhop.core.records import Claim, File, Source, Step
from memory.turns import Turn, TurnStatus

CHECKING = "checking"
"""The notice of an answer whose claims are still to be checked."""


class Progress(Protocol):
    """Neither method may block: a strategy never waits for a screen."""

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        """A new or changed step, and the turn's sources so far in the order of their numbers."""

    def preview(self, text: str, *, tentative: bool = False) -> None:
        """The answer so far, or "" to withdraw it. `tentative` text must notify nobody."""


class Silent:
    def step(self, step: Step, sources: Sequence[Source]) -> None:
        pass

    def preview(self, text: str, *, tentative: bool = False) -> None:
        pass


@dataclass(frozen=True)
class Result:
    """How a turn ended: its answer or error, its steps and sources, and what it cost.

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
        """Without its files, which are stored apart."""
        return cls(**{name: value for name, value in vars(turn).items() if name in cls.__dataclass_fields__})

    def as_data(self) -> dict[str, Any]:
        return dict(_RESULT.dump_python(self, mode="json"))


_RESULT = TypeAdapter(Result)
