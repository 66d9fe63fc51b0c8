"""The toolkit tells a model of a turn's tools, and turns whatever a call does into an observation."""

import asyncio
import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from askhop.core.model import ModelProfile, ToolSpec
from askhop.core.ranking import scores
from askhop.core.records import Observation
from askhop.core.strings import clip, sanitize_text
from askhop.core.tool import Arguments, Tool, ToolError
from askhop.core.tool_arguments import WrongArguments, describe_arguments
from askhop.core.tool_results import fit_result
from memory.turns import Turn

log = logging.getLogger(__name__)

_RANKS = {"first": 0, "usual": 1, "last": 2}

# A tool that takes another's place does the same job, so it is shown and guarded like it, unless it says otherwise.
_INHERITED = ("read_only", "outside_text", "private", "output", "step", "opens")


@dataclass(frozen=True)
class Toolkit:
    """A Toolkit holds the tools of one turn, and tells the model of them."""

    profile: ModelProfile
    tools: dict[str, Tool] = field(default_factory=dict)
    """The tools by the names that the model is given."""

    def add(self, tools: Iterable[Tool]) -> "Toolkit":
        """Add tools, each in the place of any that has its name."""
        for tool in tools:
            name = normalize_name(tool.name)
            self.tools[name] = _inherit(tool, self.tools[name]) if name in self.tools else tool
        return self

    def restrict(self, names: Collection[str] | None) -> "Toolkit":
        """Return a toolkit with only the tools of these names, or with all of them for None."""
        return replace(self, tools={name: tool for name, tool in self.tools.items() if names is None or name in names})

    def restrict_to(self, turn: Turn, *, is_owner: bool) -> "Toolkit":
        """Return a toolkit without the tools that are not for this turn's asker, in this chat."""
        return self.restrict([name for name, tool in self.tools.items() if _may_use(tool, turn, is_owner)])

    @property
    def listed(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self.tools.items() if tool.offer != "hidden"}

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        """The tools as a request with native calls describes them."""
        return tuple(ToolSpec(name, tool.description, tool.parameters.schema) for name, tool in self.listed.items())

    def offered(self, question: str) -> dict[str, str]:
        """Describe each tool, by name, for a model that writes its calls as text. The order never varies."""
        tools, limit = list(self.listed.values()), self.profile.sizes.tools
        if limit:
            tools = _choose_few(tools, question, limit)
        return {tool.name: _describe(tool, briefly=bool(limit)) for tool in tools}

    def find(self, name: str) -> Tool | None:
        return self.tools.get(normalize_name(name))

    def refuse(self, name: str) -> Observation:
        """Return the result of a call to a tool that does not exist."""
        advice = f"Choose from: {', '.join(self.listed)}."
        return Observation(
            f"There is no tool {sanitize_text(name)}. {advice}", failed=True, note=advice, cause="bad_call"
        )


def normalize_name(name: str) -> str:
    """Spell a tool's name as every provider accepts it."""
    return re.sub(r"[^\w-]|^(?=[\d-])", "_", name, flags=re.ASCII)[:64]


async def observe_with_model(tool: Tool, arguments: Arguments) -> Observation:
    """Run a tool that asks the model. A failure of the model or the database is the turn's, and passes through."""
    try:
        return cast(Observation, await tool.parameters.call(tool.run, tool.parameters.parse(arguments)))
    except WrongArguments as error:
        return Observation(str(error), failed=True, note=error.advice, cause="bad_call")


async def observe(tool: Tool, arguments: Arguments, seconds: float, tokens: int) -> Observation:
    """Run a tool. Every failure is an observation too."""
    try:
        async with asyncio.timeout(seconds):
            result = await tool.parameters.call(tool.run, tool.parameters.parse(arguments))
        return await fit_result(result, tokens)
    except TimeoutError:
        found = Observation(f"{tool.name} gave no result within {seconds:g} seconds.", cause="timeout")
    except WrongArguments as error:
        return await fit_result(Observation(str(error), failed=True, note=error.advice, cause="bad_call"), tokens)
    except ToolError as error:
        return await fit_result(Observation(str(error), failed=True, cause=error.cause), tokens)
    except Exception as error:
        # Operators' tools run here too, and one that breaks must not cost the answer.
        log.exception("The tool %s failed", tool.name)
        found = Observation(f"{tool.name} failed with {type(error).__name__}.", cause="broken")
    return await fit_result(replace(found, failed=True, uncertain=True), tokens)


def _may_use(tool: Tool, turn: Turn, is_owner: bool) -> bool:
    kind, _, chat = turn.memory_owner.partition(":")
    if tool.users is None or not chat:  # A turn of no chat was asked on the operator's own machine.
        return True
    if not tool.users:
        return is_owner and kind == "user"
    names = {"*", turn.asker, chat, f"@{turn.origin.username.lower()}"}
    return any(str(user).lower() in names for user in tool.users)


def _inherit(tool: Tool, replaced: Tool) -> Tool:
    unset = [name for name in _INHERITED if getattr(tool, name) == Tool.__dataclass_fields__[name].default]
    return replace(tool, **{name: getattr(replaced, name) for name in unset})


def _choose_few(tools: list[Tool], question: str, limit: int) -> list[Tool]:
    """Choose the tools that are always offered, and the best fits for the question among the rest."""
    fits = scores(question, [f"{tool.name} {tool.description}" for tool in tools])
    ranked = sorted(
        zip(tools, fits, strict=True), key=lambda pair: (pair[0].offer != "first", -pair[1], _RANKS[pair[0].offer])
    )
    chosen = {tool.name for tool, _ in ranked[:limit]}
    return [tool for tool in tools if tool.name in chosen]


def _describe(tool: Tool, *, briefly: bool) -> str:
    """Describe a tool in one line that also says what to write as the input."""
    purpose = " ".join(tool.description.split())
    if briefly and tool.schema is not None:
        purpose = clip(purpose, 200)  # An MCP server's descriptions can run to pages.
    schema, main = tool.parameters.schema, tool.parameters.text_parameter
    fields = schema.get("properties", {})
    if not main:
        return f"{purpose} Input: JSON {describe_arguments(schema)}"
    meaning = fields[main].get("description", "").rstrip(".")
    if len(fields) == 1 or briefly:
        return f"{purpose} Input: {meaning}." if meaning else purpose
    return f"{purpose} Input: the {main}, or JSON {describe_arguments(schema)}"
