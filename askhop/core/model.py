"""What passes to and from a model, whatever its server speaks."""

from dataclasses import dataclass, field, replace
from typing import Any

from askhop.core.records import Message, Opaque, ToolCall


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of its arguments."""


@dataclass(frozen=True)
class ModelRequest:
    """One call to a model.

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
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """Those of the input that the server had cached."""
    thinking_tokens: int = 0
    """Those of the output that went into thinking."""


@dataclass(frozen=True)
class Reply:
    """What a model wrote, without its thinking.

    Example: `messages.append(reply.message)`, and then a "tool" message for each of `reply.tool_calls`.
    """

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    opaque: Opaque | None = None
    cut_short: bool = False
    """It ended before the model was done."""
    used_fallback_model: bool = False
    trimmed: bool = False
    """Part of the prompt was left out, to fit the model's context."""

    @property
    def message(self) -> Message:
        return Message("assistant", self.text, tool_calls=self.tool_calls, opaque=self.opaque)


@dataclass(frozen=True)
class ModelProfile:
    """What a model can do and take. Every limit on what it is shown follows from this.

    Example: `ctx.profile.result_tokens` is how much of a page one call should get.
    """

    context_tokens: int
    tools: bool = True
    """It takes native tool calls, as far as is known."""
    json_schema: bool = True
    small: bool = False
    """It is known to have only a few billion parameters. Such a model reads slowly, and loses its way in much text."""

    @property
    def result_tokens(self) -> int:
        """Room for one tool's result, or for the evidence in one prompt."""
        return self.context_tokens // (10 if self.small else 3)

    def within(self, budget_tokens: int) -> "ModelProfile":
        """What fits is bounded by a turn's budget too, though never to less than a short prompt."""
        return replace(self, context_tokens=min(self.context_tokens, max(budget_tokens, 4096)))


class ToolsUnsupported(Exception):
    """The model's server refuses native tool calls.

    Example: `except ToolsUnsupported: return Answer(await ctx.ask(messages))`
    """
