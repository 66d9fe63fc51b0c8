"""Queues run turns side by side, and those of one place in order: in this process, or on any worker."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

# In one process. Each holds a connection to the model, and many systems allow a process only 1,024 open files.
TURNS_AT_ONCE = 400

Work = Callable[[int], Awaitable[None]]
"""Takes the turn with this id to its end. It does nothing if the turn is closed."""


class Queue(Protocol):
    """It holds only ids: the turns are in the database, and a start submits the unfinished ones again."""

    def submit(self, place: str, turn_id: int) -> None: ...

    def cancel(self, turn_ids: Iterable[int]) -> None:
        """Interrupt turns that the caller is closing in the database."""
