"""These are the records that a turn stores as JSON. A new field needs a default, and a renamed one a migration."""

from dataclasses import dataclass, field
from typing import Literal

ScheduleKind = Literal["remind", "ask", "watch"]
Unread = Literal["video", "video_note", "sticker", "album", "other"]
"""A message can have these kinds of content, which we cannot read."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Options say how a question is to be answered, beyond its strategy."""

    zone: str = ""
    """This is the asker's IANA time zone, or "" for the host's."""
    compared: tuple[str, ...] = ()
    """/compare runs these strategies."""
    replaces: tuple[int, ...] = ()
    """These earlier turns asked the same question. The oldest comes first."""
    tried: tuple[str, ...] = ()
    """The button "Try another way" has been through these strategies."""
    corrections: dict[int, str] = field(default_factory=dict)
    """A person gave these as the results of steps, by each step's number."""
    continues: tuple[int, ...] = ()
    """These turns hold, in order, the answer that this one goes on from: to give its rest, or to correct it."""
    own_queue: bool = False
    """The turn runs beside the chat's other turns."""
    write_now: bool = False
    """The asker wants the report from what has been found so far."""
    answered_after: int = 0
    """With `own_queue`, this is the id of the newest turn in the conversation that was answered before this one."""
    taps: int = 0
    """The turn has gone on this often after waiting for approval."""
    too_long: bool = False
    """The end of a paste was not stored, so the question must be refused."""
    unread: tuple[Unread, ...] = ()
    """These kinds of content came with the question and were left out. The answer says so."""
    has_photos: bool = False
    """Pictures came with the question, and `turn_files` has them."""
    extract_facts: bool = True
    """Facts are extracted only from a person's own words, and only once."""
    instructions: tuple[str, ...] = ()
    """A temporary memory owner has no stored instructions, and its question brings these."""


@dataclass(frozen=True)
class Attachment:
    """An Attachment is a file that came with a question."""

    kind: Literal["document", "voice", "photo"]
    file_id: str
    """The channel fetches the file by this id."""
    name: str
    size: int
    seconds: int = 0
    forwarded: bool = False
    """The file is, or may be, someone else speaking."""
    author: str = ""
    """This names the author of a file that was forwarded or replied to."""


@dataclass(frozen=True)
class QuestionPart:
    """A QuestionPart is one of the messages that make up a question, so that an edit of it can be applied."""

    message: int
    checksum: int
    start: int
    end: int
    """The message's words stand in the question from `start` to `end`."""


@dataclass(frozen=True)
class Run:
    """A Run is one time that a schedule was due."""

    schedule: int
    kind: ScheduleKind
    due_at: float
    is_late: bool = False
    by_hand: bool = False
    """Someone pressed Run now, and is waiting."""
    is_diverted: bool = False
    """The schedule's own chat or topic refused the run, so it goes to another."""


@dataclass(frozen=True)
class Origin:
    """An Origin says where a question came from, so that its answer finds the way there after a restart."""

    chat: int = 0
    """This is the Telegram chat, or 0 if the asker has none."""
    topic: int | None = None
    message: int = 0
    display: Literal["messages", "compact", "off"] = "off"
    rich: bool = False
    """The answer may have real tables and formulas."""
    date: float = 0
    """This is the time of the question's last message, by the chat's clock."""
    expects: str = ""
    """While more messages may belong to the question, this is "paste", "uncut paste", "forward" or an album's id."""
    attachments: tuple[Attachment, ...] = ()
    """These attachments have not been read yet."""
    parts: tuple[QuestionPart, ...] = ()
    about_turn: int = 0
    about_steps: tuple[int, ...] = ()
    """If the question replies to steps that can be corrected, these are their numbers."""
    username: str = ""
    """The asker's username is kept, since the settings may admit them by it."""
    run: Run | None = None
    """This is set if a schedule, and no message, has started the turn."""
    web: bool = False
    """The question was asked on the web page, which shows its answer. Only the schedules that it sets go to `chat`."""
    outdates: tuple[int, ...] = ()
    """These turns came before an edit, or waited for approval. Their answers and buttons are taken out of the chat."""

    @property
    def is_queued(self) -> bool:
        """Whether a queue runs the turn, also after a restart. Otherwise its asker waits, as at the terminal."""
        return bool(self.chat) or self.web


@dataclass(frozen=True)
class Recalled:
    """A Recalled refers to something from memory that was put before a question, so that no text is copied."""

    kind: Literal["turn", "passage", "fact"]
    ref: int
    spans: tuple[tuple[int, int], ...] = ()
    """Of a turn, these parts of its question and its answer were shown."""
