"""A tool is an async function that a model may call, with all that askhop needs to know of it declared as fields."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from askhop.core.loose_json import as_text
from askhop.core.records import Answer, Cause, Step

if TYPE_CHECKING:
    from askhop.core.tool_arguments import Parameters

T = TypeVar("T")

Arguments = str | Mapping[str, Any]
"""The arguments of a call: by name, or as the one text that a strategy or a model without native calls wrote."""

ToolOutput = Literal["data", "matches", "source", "computed", "status"]
"""What a tool's result is. This decides how its step is shown, and what the result is evidence of.

- "data" is whatever a service reports, such as a price.
- "matches" are the best passages of a search. There are always more, and a result with none has found nothing.
- "source" is the text of one page or file. The person is told if the model got only a part of it.
- "computed" is the output of code that the model wrote. It is shown as code, and proves only a calculation.
- "status" is askhop's own word on its state, such as a list of reminders. It is evidence of nothing.
"""


Reason = Literal["always", "outside_text", "repeat", "address", "links", "codes"]


@dataclass(frozen=True)
class Call:
    """A Call is a tool's call as it is shown for approval. With Allow, exactly this runs.

    Example: `await askhop.ask(question, approve=lambda call: call.name == "book_table")`
    """

    name: str
    arguments: dict[str, Any]
    server: str = ""
    reasons: tuple[Reason, ...] = ()
    """The reasons say why the call waits."""
    sites: tuple[str, ...] = ()
    """The sites that it would open, if they are a reason."""
    codes: tuple[str, ...] = ()
    """The codes, numbers and email addresses from private data that it would send."""
    preview: str = ""
    """The tool's own words on what the call would do."""
    heading: str = ""
    """A tool or a feature may word the question, which then stands in place of the tool's name."""
    labelled: tuple[tuple[str, str], ...] = ()
    """These labels and values stand in place of the arguments, so they must show all that the call would change."""


class ToolError(Exception):
    """A ToolError is a tool's expected failure. The model reads its message, so that must hold no secret.

    Example: `raise ToolError("Choose from: Brest, Dover.")`
    """

    def __init__(self, *args: object, cause: Cause = "") -> None:
        super().__init__(*args)
        self.cause = cause


@dataclass(frozen=True)
class ToolContext:
    """A ToolContext is what a tool knows of the turn that it serves. Bind it with `partial(run, context=context)`."""

    language: str = "en"
    zone: str = ""
    """The asker's IANA time zone, or "" for this machine's."""
    result_tokens: int = 10_000
    """The room for one result, from the model's profile."""
    states: dict[type, object] = field(default_factory=dict, compare=False)

    def state(self, kind: type[T]) -> T:
        """Return the turn's one object of this class, which its branches share. It is made on first use."""
        if kind not in self.states:
            self.states[kind] = kind()
        return cast(T, self.states[kind])


@dataclass(frozen=True)
class Tool:
    """A Tool is an async function that a model may call.

    Example: `Tool("tides", "Gives the time of high tide.", high_tide)`, for `async def high_tide(harbour: str)`.
    """

    name: str
    description: str
    """Tells the model what the tool does, and when to use it."""
    run: Callable[..., Awaitable[object]]
    """The function's parameters are the tool's. It returns text, an Observation, or a value that becomes JSON."""
    schema: dict[str, Any] | None = None
    """A ready JSON Schema, in place of the one from the signature. `run` then gets keyword arguments."""
    _: KW_ONLY
    read_only: bool = False
    """Whether a call changes nothing. Such calls run side by side, and any other runs in order and at most once."""
    approval: Literal["auto", "always", "never"] = "auto"
    """When a call waits for the asker's Allow. With "auto", one that acts waits while the prompt holds outside text."""
    word_request: Callable[[Call], Awaitable[Call]] | None = None
    """Gives a call that waits for approval its `heading`, `labelled` or `preview`, where the arguments say little.

    It may raise ToolError for a call that can only fail, so that nobody is asked.
    """
    users: Sequence[int | str] | None = None
    """Who is offered the tool: ids of people or groups, "@usernames" or "*". Empty means the owner, in private."""
    private: bool = False
    """Whether a result is the person's private data, which must not leave in another call unasked."""
    local: bool = False
    """Whether a call's arguments stay on this machine, so that they cannot leak anything."""
    server: str = ""
    """Names the service behind the tool in a request for approval. It may be sent what it returned itself."""
    idempotent: bool = False
    """Whether the tool itself sees to it that a repeated call changes nothing more. It is then safe to call again."""
    by_call: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None
    """Gives the fields that depend on a call's arguments: `lambda call: {"read_only": call.get("action") == "list"}`"""
    outside_text: bool = True
    """Whether a result can hold a stranger's words, and so orders that were planted for the model."""
    output: ToolOutput = "data"
    step: Callable[[Mapping[str, str]], Step] | None = None
    """Words a call's step, from its arguments as text: `lambda call: Step("Tide", call["harbour"])`."""
    offer: Literal["first", "usual", "last", "hidden"] = "usual"
    """The tool's rank for a model that is offered only a few. No model is told of a hidden one."""
    opens: Callable[[Arguments], str] | None = None
    """Gives the web address that a call would open, so that one which the model has made up can be refused."""
    timeout: float | None = None
    """The seconds that a call may take, in place of `tools.timeout`."""
    uses_model: bool = False
    """Whether the tool asks the model. It then journals its own work, has no time limit, and runs one at a time."""
    may_be_claimed: Callable[[str], bool] | None = None
    """Says whether an answer may claim the tool's effect. If no call has had one, the agent asks the model again."""
    small_route: Callable[[str], Awaitable[Answer]] | None = None
    """Answers the turn's question on a small model, if the tool's feature can tell that the question is for it."""

    @cached_property
    def parameters(self) -> "Parameters":
        # These bring in pydantic, which `askhop --help` should not wait for.
        from askhop.core.tool_arguments import SchemaParameters, read_signature

        return read_signature(self.run) if self.schema is None else SchemaParameters(self.schema)

    def for_call(self, arguments: Mapping[str, Any]) -> "Tool":
        """Return the tool as it declares itself for one call."""
        return replace(self, **self.by_call(arguments)) if self.by_call else self

    def describe_call(self, arguments: Mapping[str, Any]) -> Step | None:
        """Return the step that the tool declares for a call, or None if it has no words for these arguments."""
        texts = defaultdict(str, {name: as_text(value) for name, value in arguments.items()})
        step = self.step(texts) if self.step else None
        return step if step and step.text else None
