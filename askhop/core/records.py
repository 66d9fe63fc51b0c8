"""The plain data that passes between a strategy, askhop and the fronts."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. Its result goes back in a "tool" message with the same id."""

    id: str
    name: str
    arguments: str
    """As the model wrote them: meant to be a JSON object, but it may be anything."""


@dataclass(frozen=True)
class Opaque:
    """Reasoning and signatures that came with a reply. They go back to the model that wrote them, and to no other."""

    model: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Message:
    """One message of a prompt.

    Example: `[Message("system", "Be brief."), Message("user", question)]`
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    optional: bool = False
    """Examples and old turns: the first to go when the prompt is too long."""
    images: tuple[str, ...] = ()
    """As data: URLs."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    opaque: Opaque | None = None
    is_example: bool = field(default=False, compare=False)
    """It only shows a format, so the person need not be told if it is left out."""


@dataclass(frozen=True)
class Source:
    """Where a passage comes from. Answers and steps cite it by number.

    Example: `Source("Ebro", "https://en.wikipedia.org/wiki/Ebro")`
    """

    title: str
    url: str = ""
    """Empty for what has no address, such as a page of the user's own document."""


@dataclass(frozen=True)
class Passage:
    """A piece of a source's own text.

    Example: `Passage("High tide is at 06:42.", Source("Tide table"), "2026-03-02")`
    """

    text: str
    source: Source
    date: str = ""
    """When it was published, as YYYY-MM-DD, if that is known."""
    is_conversation: bool = False
    """It is a past turn. That shows what was said, but an old answer is no evidence that it is true."""


@dataclass(frozen=True)
class OpenDocument:
    """A file under discussion, which the prompt holds whole or in part."""

    name: str
    passages: tuple[Passage, ...]
    """Those that the prompt holds. Their sources have the ledger's first numbers."""
    is_whole: bool
    has_tables: bool
    is_new: bool
    """It came with this question."""


@dataclass(frozen=True)
class File:
    """A file that goes to the person with the answer. Telegram shows a PNG or a JPEG as a photo.

    Example: `ctx.attach(File("report.md", text.encode()))`
    """

    name: str
    data: bytes = field(repr=False)

    # The journal and `--json` hold it as JSON.
    __pydantic_config__: ClassVar[Any] = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


@dataclass(frozen=True)
class Observation:
    """What a tool gives back. A failure is an observation too, so that the model can react to it.

    Example: `Observation(passage.text, (passage,))`, for a result that can be cited
    """

    text: str
    """What a model reads. It fits the model's profile, and says so if anything was left out."""
    passages: tuple[Passage, ...] = ()
    """Everything that was retrieved, for strategies that rank or page through it."""
    failed: bool = False
    shown: tuple[int, ...] = ()
    """The positions in `passages` of those that `text` holds."""
    note: str = ""
    """What `text` says besides those passages, such as which parts were left out."""
    files: tuple[File, ...] = ()
    """They are attached to the turn. The model does not see them, so `text` should mention them."""
    confirmation: str = ""
    """Of an effect, such as a reminder that was set. The person is shown it whatever the model goes on to say."""

    @property
    def shown_passages(self) -> list[Passage]:
        return [self.passages[position] for position in self.shown]


StepStatus = Literal["running", "done", "partial", "nothing", "failed", "unverified", "unfinished", "corrected"]


@dataclass(frozen=True)
class Step:
    """One visible piece of work. The same record serves the chat, the terminal, history and evaluation.

    Example: `ctx.emit(Step("follow_up", "Who built it?", "Maren Holt."))`
    """

    kind: str
    """Picks the labels of `text` and `result` in the catalogue. An unknown kind is its own label."""
    text: str
    result: str = ""
    sources: tuple[Source, ...] = ()
    quote: str = ""
    """The source's own sentence that supports the result."""
    status: StepStatus = "done"
    number: int = 0
    """Set by `Context.emit`. A step that is emitted again replaces the one with its number."""


ATTACHMENT_STEPS = ("heard", "seen", "file")
"""The kinds of step that put a question's speech, pictures and files into words. A rerun starts with them."""

ClaimVerdict = Literal["supported", "contradicted", "unsupported", "unchecked"]


@dataclass(frozen=True)
class Claim:
    """A sentence or table row that states a fact, and what the sources say of it.

    Example: `Claim("It is 930 km long.", "contradicted", source, "The Ebro is 928 km long.")`
    """

    text: str
    verdict: ClaimVerdict
    """It is "unchecked" if its source is in another language, and only the rules could look or it was too long."""
    source: Source | None = None
    quote: str = ""
    """The source's own words, which code has found there."""
    date: str = ""
    """When the source was published, if that is known."""
    other_quotes: tuple[Passage, ...] = ()
    """From further sources, where one alone does not decide it."""
    end: int = 0
    """The offset in the answer at which it ends. 0 if it stands elsewhere, such as in an attached report."""
    cited: bool = False
    by_rules: bool = False
    """No model judged it: code compared its names, numbers and words with the source's."""

    @property
    def is_marked(self) -> bool:
        return self.verdict == "contradicted" or (self.verdict == "unsupported" and self.cited)

    @property
    def quotes(self) -> tuple[Passage, ...]:
        return (Passage(self.quote, self.source, self.date), *self.other_quotes) if self.source else ()


CONFIRMATION = "confirmation"
"""The route of an answer that has nothing to say but its tools' confirmations."""


@dataclass(frozen=True)
class Answer:
    """What a strategy returns.

    Example: `Answer("It is 930 km long [1].", (source,))`
    """

    text: str
    """Markdown, in which [1] cites the first of `sources`."""
    sources: tuple[Source, ...] = ()
    partial: bool = False
    """The strategy stopped at a limit before it was done."""
    fallback: bool = False
    """The model left the strategy's format, so that a plainer way gave the answer."""
    unverified: bool = False
    """It rests on something that no source was found to say."""
    route: str = ""
    """The name of the way that was taken, if the strategy chose among several."""
    claims: tuple[Claim, ...] | None = None
    """Set by a strategy that has checked them itself, so that askhop does not check the answer again."""


@dataclass(frozen=True)
class Note:
    """What a strategy keeps for one user between questions: a lesson, or a reasoning structure.

    Example: `await ctx.save_note("lesson", Note(question, "Search for the full name."))`
    """

    topic: str
    """The words by which a later question finds it."""
    text: str
