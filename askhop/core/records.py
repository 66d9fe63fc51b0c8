"""These records are the plain data that passes between strategies, the engine and the channels."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal


@dataclass(frozen=True)
class ToolCall:
    """A ToolCall is a model's request to run a tool. Its result goes back in a "tool" message with the same id."""

    id: str
    name: str
    arguments: str
    """The arguments as the model wrote them. They are meant to be a JSON object, but may be anything."""


@dataclass(frozen=True)
class Opaque:
    """Opaque holds a reply's reasoning and signatures. They go back to the model that wrote them, and to no other."""

    model: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Message:
    """A Message is one message of a prompt.

    Example: `[Message("system", "Be brief."), Message("user", question)]`
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    optional: bool = False
    """Optional messages, such as examples and old turns, are the first to go when the prompt is too long."""
    images: tuple[str, ...] = ()
    """The message's pictures, as data: URLs."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    opaque: Opaque | None = None
    is_example: bool = field(default=False, compare=False)
    """An example only shows a format, so the person need not be told if it is left out."""
    alt_text: str = field(default="", compare=False)
    """A model that cannot see gets this description in place of the pictures."""


@dataclass(frozen=True)
class Source:
    """A Source is where a passage comes from. Answers and steps cite it by number.

    Example: `Source("Ebro", "https://en.wikipedia.org/wiki/Ebro")`
    """

    title: str
    url: str = ""
    """The address is empty for a source that has none, such as a page of the user's own document."""
    document: str = field(default="", compare=False)
    """The name of the document, if the source is one page of it. The title then names both."""
    page: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Passage:
    """A Passage is a piece of a source's own text.

    Example: `Passage("High tide is at 06:42.", Source("Tide table"), "2026-03-02")`
    """

    text: str
    source: Source
    date: str = ""
    """The date of publication as YYYY-MM-DD, if it is known."""
    is_conversation: bool = False
    """Whether the passage is a past turn or a file that a model made. That is no evidence that it is true."""


@dataclass(frozen=True)
class OpenDocument:
    """An OpenDocument is a file under discussion, which the prompt holds whole or in part."""

    name: str
    passages: tuple[Passage, ...]
    """The passages that the prompt holds."""
    is_whole: bool
    has_tables: bool
    is_new: bool
    """Whether the file came with this question."""


FileRole = Literal["sent", "kept", "fetched"]
"""A turn's file is "sent" with the answer, only "kept" for later turns, or "fetched" for this conversation's use."""


@dataclass(frozen=True)
class File:
    """A File goes to the person with the answer. Telegram shows a PNG or a JPEG as a photo.

    Example: `ctx.attach(File("report.md", text.encode()))`
    """

    name: str
    data: bytes = field(repr=False)
    role: FileRole = "sent"
    overwrites: bool = False
    """Whether the file takes the place of one of its name from the same turn. Otherwise its name gets a number."""

    # `--json` holds it as JSON.
    __pydantic_config__: ClassVar[Any] = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


Cause = Literal["", "unreachable", "refused", "timeout", "unreadable", "private", "search", "bad_call", "broken"]
"""A Cause is a common reason why a call fails. The details are in English, and this has translations."""


@dataclass(frozen=True)
class Observation:
    """An Observation is what a tool gives back. A failure is one too, so that the model can react to it.

    Example: `Observation(passage.text, (passage,))`, for a result that can be cited
    """

    text: str
    """The text is what a model reads. It fits the model's profile, and says so if anything was left out."""
    passages: tuple[Passage, ...] = ()
    """The passages are all that was retrieved, for strategies that rank or page through it."""
    failed: bool = False
    shown: tuple[int, ...] = ()
    """The positions in `passages` of the passages that `text` holds."""
    note: str = ""
    """The note is what `text` says besides those passages, such as which parts were left out."""
    files: tuple[File, ...] = ()
    """The files are attached to the turn, and `text` should name them."""
    from_files: bool = False
    """Whether the call read stored files or others' words. Any tool's result is then outside text and private."""
    uncertain: bool = False
    """Whether a failed call may have had its effect all the same, as after a timeout. It is then not made again."""
    unread: str = ""
    """This says what of a source could not be read at all, and so is not even in `passages`."""
    confirmation: str = ""
    """The words that confirm an effect, such as a reminder. The person sees them whatever the model goes on to say."""
    pictures: tuple[bytes, ...] = field(default=(), repr=False)
    """A model that can see gets these. If there are none, it gets the pictures among `files`."""
    cause: Cause = ""
    quotes_memory: bool = False
    """Whether the result quotes other turns or facts. Its stored copies then go when any of those is erased."""

    @property
    def shown_passages(self) -> list[Passage]:
        return [self.passages[position] for position in self.shown]


StepStatus = Literal[
    "running", "done", "partial", "nothing", "failed", "unverified", "unfinished", "corrected", "waiting"
]


@dataclass(frozen=True)
class Step:
    """A Step is one visible piece of work. The same record serves the chat, the terminal, history and evaluation.

    Example: `ctx.emit(Step("follow_up", "Who built it?", "Maren Holt."))`
    """

    kind: str
    """The kind picks the translated labels of `text` and `result`. An unknown kind is its own label."""
    text: str
    result: str = ""
    sources: tuple[Source, ...] = ()
    quote: str = ""
    """The sentence of the first source that supports the result."""
    status: StepStatus = "done"
    number: int = 0
    """`Context.emit` sets the number. A step that is emitted again replaces the one with its number."""
    joins_previous: bool = field(default=False, compare=False)
    """Whether the step is of one round with the step before it. That is so of any that starts while that one runs."""
    cause: Cause = field(default="", compare=False)
    quotes_memory: bool = field(default=False, compare=False)
    """Whether `result` and `quote` come from other turns, so that they go when a conversation is erased."""


ATTACHMENT_STEPS = ("heard", "seen", "file")
"""The kinds of step that put a question's speech, pictures and files into words. A rerun starts with them."""

ClaimVerdict = Literal["supported", "contradicted", "unsupported", "common", "unchecked"]
"""A "common" claim is well-known background that needs no source. An "unchecked" one got no model's verdict."""


@dataclass(frozen=True)
class Claim:
    """A Claim is a sentence or table row that states a fact, with what the sources say of it.

    Example: `Claim("It is 930 km long.", "contradicted", source, "The Ebro is 928 km long.")`
    """

    text: str
    verdict: ClaimVerdict
    source: Source | None = None
    quote: str = ""
    """The source's own words, which code has found there."""
    date: str = ""
    """The source's date of publication, if it is known."""
    other_quotes: tuple[Passage, ...] = ()
    """Quotes from further sources, where one alone does not decide the claim."""
    end: int = 0
    """The offset in the answer at which the claim ends, or 0 if it stands elsewhere, as in an attached report."""
    detail: str = ""
    """What fails in the claim: the judge's words, or with `by_rules` the names and figures that no source has."""
    before_quote: str = field(default="", compare=False)
    after_quote: str = field(default="", compare=False)
    """These are the words of the source's passage around `quote`."""
    by_rules: bool = False
    """Whether code, and no model, compared the claim's words with the source's. That confirms nothing."""

    @property
    def is_marked(self) -> bool:
        return self.verdict in ("contradicted", "unsupported")

    @property
    def quotes(self) -> tuple[Passage, ...]:
        return (Passage(self.quote, self.source, self.date), *self.other_quotes) if self.source else ()


CONFIRMATION = "confirmation"
"""The route of an answer that has nothing to say but its tools' confirmations."""


@dataclass(frozen=True)
class Answer:
    """An Answer is what a strategy returns.

    Example: `Answer("It is 930 km long [1].", (source,))`
    """

    text: str
    """The text is Markdown, in which [1] cites the first of `sources`."""
    sources: tuple[Source, ...] = ()
    partial: bool = False
    """Whether the strategy stopped at a limit before it was done."""
    fallback: bool = False
    """Whether the model left the strategy's format, so that a plainer way gave the answer."""
    unverified: bool = False
    """Whether the answer rests on something that no source was found to say."""
    route: str = ""
    """The name of the way that was taken, if the strategy chose among several."""
    claims: tuple[Claim, ...] | None = None
    """A strategy that has checked its own claims sets these, so that askhop does not check the answer again."""
    is_reaffirmed: bool | None = None
    """Whether the model stood by an answer that may claim an effect which no call had. It is None if not asked."""


@dataclass(frozen=True)
class Note:
    """A Note is what a strategy keeps for one user between questions, such as a lesson or a reasoning structure.

    Example: `await ctx.save_note("lesson", Note(question, "Search for the full name."))`
    """

    topic: str
    """The words by which a later question finds it."""
    text: str
