"""Where in Telegram a question came from. It is stored with the turn, for delivery after a restart."""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from askhop.settings import Display
from memory.turns import Turn

# Clients cut a long paste at a line break, so a part can be far below the limit of 4,096.
LONG_PART, FULL_PART = 2000, 4096
PASTE_SECONDS = 2


@dataclass(frozen=True)
class Attachment:
    kind: Literal["document", "voice", "photo"]
    file_id: str
    name: str
    size: int


@dataclass(frozen=True)
class Origin:
    chat: int
    topic: int | None
    message: int
    display: Display
    part_length: int = 0
    """The length of the question's last message, while more parts may follow."""
    part_date: float = 0
    attachments: tuple[Attachment, ...] = ()
    """Those that have not been read yet."""

    @classmethod
    def of(cls, turn: Turn) -> "Origin":
        return _ORIGIN.validate_python(turn.origin)

    @property
    def may_continue(self) -> bool:
        return self.part_length >= LONG_PART


_ORIGIN = TypeAdapter(Origin)
