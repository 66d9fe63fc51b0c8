"""These types pass to and from a model, whatever protocol its server speaks."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from askhop.core.records import Message, Opaque, ToolCall


@dataclass(frozen=True)
class ToolSpec:
    """A ToolSpec is a tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of its arguments."""


@dataclass(frozen=True)
class ModelRequest:
    """A ModelRequest is one call to a model.

    Example: `ModelRequest([Message("user", "Is it raining in Oslo?")], tools=ctx.tool_specs)`
    """

    messages: list[Message]
    tools: tuple[ToolSpec, ...] = ()
    output_schema: dict[str, Any] | None = None
    """A JSON Schema for the reply. Not every server holds a model to it, so describe the shape in the prompt too."""
    max_tokens: int | None = None
    """Leave it out where the reply may be the answer itself."""


@dataclass(frozen=True)
class Usage:
    """Usage counts the tokens of one call, as its server reports them."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The input tokens that the server had cached."""
    thinking_tokens: int = 0
    """The output tokens that went into thinking."""
    cache_write_tokens: int = 0
    """The input tokens that the server wrote to its cache. Like `cached_tokens`, they are among `input_tokens`."""
    counted_tokens: int = field(default=0, compare=False)
    """What the call counts against the daily limits: all its attempts, with cached input weighed by its price."""


@dataclass(frozen=True)
class Reply:
    """A Reply is what a model wrote, without its thinking.

    Example: `messages.append(reply.message)`, and then a "tool" message for each of `reply.tool_calls`.
    """

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    opaque: Opaque | None = None
    cut_short: bool = False
    """Whether the reply ended before the model was done."""
    used_fallback_model: bool = False
    trimmed: bool = False
    """Whether part of the prompt was left out, to fit the model's context."""
    lost_tool: bool = False
    """Whether the server has just refused a tool's schema, so that the tool is left out from now on."""

    @property
    def message(self) -> Message:
        return Message("assistant", self.text, tool_calls=self.tool_calls, opaque=self.opaque)


@dataclass(frozen=True)
class Sizes:
    """Sizes say how much a model is given at once. The defaults suit a capable model."""

    result_share: float = 1 / 3
    """The share of the context for one tool's result."""
    history_share: float = 1 / 2
    """The share of the context for the conversation's earlier turns."""
    cites_earlier: bool = True
    """Whether the last answer's sources keep their numbers. A small model cites [1] for whatever it was shown last."""
    quote_share: float = 1 / 2
    """The share of the context for a text that the question quotes."""
    table_share: float = 1
    """The share of a file's room that a table's rows may take. Without them, the model must query the table."""
    tools: int | None = None
    """The most tools that the model is offered in a text prompt, or None for all of them."""
    parts_at_once: int = 4
    """How many parts of a long file the model works on side by side."""
    rewrite_tokens: int = 2000
    """The longest part of a file that the model rewrites in one reply."""
    claims: int = 8
    """The most claims that /check looks up."""
    links: int = 8
    """The most links of one message that code reads for the model."""
    search_pages: int = 3
    """How many of a search's top pages are opened, so that their text comes with the snippets."""
    steps: int = 20
    """The most steps in the loop or the plan of a strategy that speaks a text format."""
    stage_tokens: int = 4000
    """The longest reply that is not the answer, such as a verdict. It stops a model that rambles."""
    known_facts: int = 60
    """The most stored facts that the model compares a message with. With none, it only adds facts to memory."""
    checker: Literal["model", "rules"] = "model"
    """Who can tell whether one text bears out another. A small model agrees too readily, so word rules stand in."""
    writes_dates: bool = True
    """Whether the model can write a date and an RRULE. Otherwise it names a day and an hour, and code counts."""
    writes_programs: bool = True
    """Whether the model can use libraries, files and skills. Otherwise its Python is only for sums."""


USUAL_SIZES = Sizes()
SMALL_SIZES = Sizes(
    result_share=1 / 10,
    history_share=1 / 5,
    cites_earlier=False,
    quote_share=1 / 3,
    table_share=0,
    tools=5,
    parts_at_once=1,
    rewrite_tokens=500,
    claims=3,
    links=3,
    search_pages=0,
    steps=8,
    stage_tokens=500,
    known_facts=0,
    checker="rules",
    writes_dates=False,
    writes_programs=False,
)


@dataclass(frozen=True)
class ModelProfile:
    """A ModelProfile says what a model can do and take. Every limit on what it is shown follows from this.

    Example: `ctx.profile.result_tokens` is how much of a page one call should get.
    """

    context_tokens: int
    tools: bool = True
    """Whether it takes native tool calls, as far as is known."""
    json_schema: bool = True
    small: bool = False
    """Whether it has only a few billion parameters. Such a model reads slowly, and loses its way in much text."""
    foreign_cost: float = 1.0
    """A Chinese character takes this many tokens, and a Russian letter half as many, as the server's usage shows."""
    vision: bool = True
    """Whether it can see pictures, as far as its server says."""

    @property
    def sizes(self) -> Sizes:
        return SMALL_SIZES if self.small else USUAL_SIZES

    @property
    def is_agentic(self) -> bool:
        """Whether the model can be left to pick its own tools and to follow a long brief."""
        return self.tools and not self.small

    @property
    def result_tokens(self) -> int:
        """The room for one tool's result, or for the evidence in one prompt."""
        return int(self.context_tokens * self.sizes.result_share)

    @property
    def stage_tokens(self) -> int:
        """The cap on a reply that is not the answer. A later prompt must have room for it."""
        return min(self.sizes.stage_tokens, self.result_tokens)

    def within(self, budget_tokens: int) -> "ModelProfile":
        """Bound the context by a turn's budget, though never to less than a short prompt."""
        return replace(self, context_tokens=min(self.context_tokens, max(budget_tokens, 4096)))


class ToolsUnsupported(Exception):
    """ToolsUnsupported is raised when the model's server refuses native tool calls.

    Example: `except ToolsUnsupported: return Answer(await ctx.ask(messages))`
    """
