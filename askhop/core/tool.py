"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from askhop.core.tool_arguments import Parameters, SchemaParameters
from askhop.core.tool_signatures import read_signature
from askhop.features.tables.table_records import Table


class ToolError(Exception):
    """A tool's expected failure. The model reads its message, so that holds no secret.

    Example: `raise ToolError("Choose from: Brest, Dover.")`
    """


@dataclass(frozen=True)
class ToolContext:
    """What our own tools know of the turn that they serve. Bind it with `partial(run, context=context)`."""

    language: str = "en"
    zone: str = ""
    """The asker's IANA time zone, or "" for this machine's."""
    result_tokens: int = 10_000
    """Room for one result, from the model's profile."""
    pages: dict[str, Any] = field(default_factory=dict, compare=False)
    """The page reader's downloads by address, which the turn's branches share."""
    tables: dict[str, list[Table]] = field(default_factory=dict, compare=False)
    """Those of the linked files that the turn has read, by address."""


@dataclass(frozen=True)
class Tool:
    """An async function that a model may call.

    Example: `Tool("tides", "Gives the time of high tide.", high_tide)`, for `async def high_tide(harbour: str)`.
    """

    name: str
    description: str
    """Tells the model what the tool does, and when to use it."""
    run: Callable[..., Awaitable[object]]
    """Its parameters are the tool's. It returns text, an Observation, or a value that becomes JSON."""
    schema: dict[str, Any] | None = None
    """A ready JSON Schema, in place of the one from the signature. `run` then gets keyword arguments."""

    @cached_property
    def parameters(self) -> Parameters:
        return read_signature(self.run) if self.schema is None else SchemaParameters(self.schema)
