"""Where in Telegram a question came from. It is stored with the turn, for delivery after a restart."""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from askhop.settings import Display
from memory.turns import Turn


@dataclass(frozen=True)
class Attachment:
    kind: Literal["document", "voice", "photo"]
    file_id: str
    name: str
    size: int
    seconds: int = 0
    forwarded: bool = False
    """It is, or may be, someone else speaking."""


@dataclass(frozen=True)
class Origin:
    chat: int
    topic: int | None
    message: int
    display: Display
    date: float = 0
    """Of the question's last message, by Telegram's clock."""
    expects: str = ""
    """While more messages may belong to the question: "paste", "uncut paste", "forward", or an album's id."""
    attachments: tuple[Attachment, ...] = ()
    """Those that have not been read yet."""
    about_turn: int = 0
    about_steps: tuple[int, ...] = ()
    """If the question replies to steps that can be corrected: their numbers."""

    @classmethod
    def of(cls, turn: Turn) -> "Origin":
        return _ORIGIN.validate_python(turn.origin)


_ORIGIN = TypeAdapter(Origin)
