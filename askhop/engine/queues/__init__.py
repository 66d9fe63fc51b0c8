"""Queues run turns side by side, and those with one queue key in order: in this process, or on any worker."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from memory.turns import Turn

# Each turn holds a connection to the model, and many systems allow a process only 1,024 open files.
TURNS_AT_ONCE = 400

Work = Callable[[int, Turn | None], Awaitable[None]]
"""Work takes the turn with an id to its end, unless it is closed. It gets the turn too if that starts as accepted."""


class Queue(Protocol):
    """A Queue holds only ids. The turns are in the database, and a start submits the unfinished ones again."""

    @property
    def is_local(self) -> bool:
        """Whether turns run in this process, so that one with none before it can start as it was accepted."""

    def submit(self, turn: Turn, *, started: bool = False) -> None:
        """Queue a turn. `started` says that accepting the turn has recorded its first attempt."""

    def cancel(self, turn_ids: Iterable[int]) -> None:
        """Interrupt turns that the caller has closed in the database."""
