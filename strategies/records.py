"""The plain data that passes between a strategy, the agent and the fronts."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str
    optional: bool = False
    """Examples and old turns: the first to go when the prompt is too long."""
    images: tuple[str, ...] = ()
    """As data: URLs."""


@dataclass(frozen=True)
class Source:
    title: str
    url: str = ""
    """Empty for what has no address, such as a page of the user's own document."""


@dataclass(frozen=True)
class Passage:
    text: str
    source: Source
    date: str = ""
    """When it was published, as YYYY-MM-DD, if that is known."""


@dataclass(frozen=True)
class Observation:
    """What a tool gives back. A failure is an observation too, so that the model can react to it."""

    text: str
    """What a model reads: short, and the most relevant part first."""
    passages: tuple[Passage, ...] = ()
    """Everything that was retrieved, for strategies that rank or page through it."""
    failed: bool = False


Status = Literal["running", "done", "nothing", "failed", "unverified", "unfinished", "corrected"]


@dataclass(frozen=True)
class Step:
    """One visible piece of work. The same record serves the chat, the terminal, history and evaluation."""

    kind: str
    """Picks the labels of `text` and `result` in the catalogue. An unknown kind is its own label."""
    text: str
    result: str = ""
    sources: tuple[Source, ...] = ()
    quote: str = ""
    """The source's own sentence that supports the result."""
    status: Status = "done"
    number: int = 0
    """Set by `Context.emit`. A step that is emitted again replaces the one with its number."""


@dataclass(frozen=True)
class Answer:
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


@dataclass(frozen=True)
class Note:
    """What a strategy keeps for one user between questions: a lesson, or a reasoning structure."""

    topic: str
    """The words by which a later question finds it."""
    text: str
