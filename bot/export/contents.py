"""This module says what an export holds, in whatever form it is written."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Generic, TypeVar

from memory.conversations import Conversation
from memory.schedules import Schedule
from memory.turns import Turn

T = TypeVar("T")
ConversationTurns = tuple[Conversation, Iterable[Turn]]


@dataclass(frozen=True)
class Lazy(Generic[T]):
    """A Lazy has items that are counted beforehand and made anew for each pass, so that they are never all held."""

    count: int = 0
    make: Callable[[], Iterable[T]] = tuple

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[T]:
        return iter(self.make())


@dataclass(frozen=True)
class ExportedFile:
    name: str
    role: str
    """The role is "sent", "kept", "photo" or "upload"."""
    at: float
    """This is the time of its question, or of its upload."""
    data: bytes


@dataclass(frozen=True)
class ExportContents:
    conversations: Lazy[ConversationTurns]
    facts: Sequence[str] = ()
    notes: Sequence[str] = ()
    schedules: Sequence[Schedule] = ()
    documents: Lazy[tuple[str, str]] = field(default_factory=Lazy)
    """Each document is a name with its text."""
    read_files: Callable[..., Lazy[ExportedFile]] = lambda *roles: Lazy()
    """This gives the files that have any of the roles which it is passed."""


def to_datetime(timestamp: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC).astimezone(zone)
