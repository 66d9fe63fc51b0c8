"""The records that a turn stores as JSON. A stored key is never respelt, and a new field needs a default."""

from dataclasses import dataclass, field
from typing import Literal

ScheduleKind = Literal["remind", "ask", "watch"]
Unread = Literal["video", "video_note", "sticker", "album", "other"]
"""The kinds of content that a message can have and that we cannot read."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a question is to be answered, beyond its strategy."""

    zone: str = ""
    """The asker's IANA time zone, or "" for this machine's."""
    compared: tuple[str, ...] = ()
    """The strategies that /compare runs."""
    replaces: tuple[int, ...] = ()
    """The earlier turns that asked the same question, oldest first."""
    tried: tuple[str, ...] = ()
    """The strategies that "Try another way" has been through."""
    corrections: dict[int, str] = field(default_factory=dict)
    """What a person gave as the result of a step, by the step's number."""
    continues: tuple[int, ...] = ()
    """The turns that hold, in order, an answer that was cut short and whose rest is wanted."""
    own_queue: bool = False
    """Its strategy runs beside the chat's other turns."""
    write_now: bool = False
    """Its asker wants the report from what has been found so far."""
    answered_after: int = 0
    """With `own_queue`: the id of the newest turn in its conversation that was answered before it."""
    too_long: bool = False
    """The end of a paste was not stored, so the question must be refused."""
    unread: tuple[Unread, ...] = ()
    """What came with the question and was left out. Its answer says so."""
    extract_facts: bool = True
    """Facts are drawn from a person's own words, and only once."""


@dataclass(frozen=True)
class Attachment:
    """A file that came with a question."""

    kind: Literal["document", "voice", "photo"]
    file_id: str
    """What its front fetches it by."""
    name: str
    size: int
    seconds: int = 0
    forwarded: bool = False
    """It is, or may be, someone else speaking."""
    author: str = ""
    """Of a file that was forwarded or replied to."""


@dataclass(frozen=True)
class QuestionPart:
    """One of the messages that make up a question, so that an edit of it finds its place."""

    message: int
    checksum: int
    start: int
    end: int
    """Where its words stand in the question."""


@dataclass(frozen=True)
class Run:
    """One time that a schedule was due."""

    schedule: int
    kind: ScheduleKind
    due_at: float
    is_late: bool = False


@dataclass(frozen=True)
class Origin:
    """Where a question came from, so that its answer finds the way there after a restart."""

    chat: int = 0
    """0 where the asker waits for the answer, as at the terminal. Nothing is delivered there after a restart."""
    topic: int | None = None
    message: int = 0
    display: Literal["messages", "compact", "off"] = "off"
    rich: bool = False
    """Its answer may have real tables and formulas."""
    date: float = 0
    """Of the question's last message, by the chat's clock."""
    expects: str = ""
    """While more messages may belong to the question: "paste", "uncut paste", "forward", or an album's id."""
    attachments: tuple[Attachment, ...] = ()
    """Those that have not been read yet."""
    parts: tuple[QuestionPart, ...] = ()
    about_turn: int = 0
    about_steps: tuple[int, ...] = ()
    """If the question replies to steps that can be corrected: their numbers."""
    username: str = ""
    """The asker's, since the settings may admit them by it."""
    run: Run | None = None
    """Set if no message but a schedule has started the turn."""
