"""The tools of one turn: how a model is told of them, and how they are run."""

import asyncio
import logging
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from askhop.core.model import ModelProfile, ToolSpec
from askhop.core.ranking import scores
from askhop.core.records import Observation
from askhop.core.strings import clip, find_urls, sanitize_text
from askhop.core.tool import Tool, ToolError
from askhop.core.tool_arguments import WrongArguments, describe_arguments
from askhop.core.tool_results import fit_result

log = logging.getLogger(__name__)

# Small models pick badly among more.
OFFERED_TO_SMALL_MODELS = 5
# Where no word decides, as with a question in another language, these make way for the operator's tools.
_DISPENSABLE = ("wikipedia", "recall")


class Toolkit:
    def __init__(
        self, tools: Iterable[Tool], seconds: float, profile: ModelProfile, unlisted: Iterable[Tool] = ()
    ) -> None:
        """Of two tools with one name, the later wins. `unlisted` ones are for strategies that know them by name."""
        self._listed = {normalize_name(tool.name): tool for tool in tools}
        self._all = {tool.name: tool for tool in unlisted} | self._listed
        self._seconds, self._profile = seconds, profile

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        """The tools, for native calls."""
        return tuple(ToolSpec(name, tool.description, tool.parameters.schema) for name, tool in self._listed.items())

    def restrict(self, names: Collection[str] | None) -> "Toolkit":
        """Only the tools of these names, or all for None."""
        if names is None:
            return self
        listed, known = ([tools[name] for name in tools if name in names] for tools in (self._listed, self._all))
        return Toolkit(listed, self._seconds, self._profile, known)

    def offered(self, question: str) -> dict[str, str]:
        """Descriptions by name, for a model that writes its calls as text. The order never varies."""
        tools = list(self._listed.values())
        if self._profile.small:
            tools = _choose_few(tools, question)
        return {tool.name: _describe(tool, briefly=self._profile.small) for tool in tools}

    async def use(self, name: str, arguments: str | Mapping[str, Any]) -> Observation:
        """The arguments are named, or else the one text that a strategy or a model without native calls wrote."""
        if not (tool := self._all.get(normalize_name(name))):
            advice = f"Choose from: {', '.join(self._listed)}."
            return Observation(f"There is no tool {sanitize_text(name)}. {advice}", failed=True, note=advice)
        return await observe(tool, arguments, self._seconds, self._profile.result_tokens)


def normalize_name(name: str) -> str:
    """A tool's name as every provider accepts it."""
    return re.sub(r"[^\w-]|^(?=[\d-])", "_", name, flags=re.ASCII)[:64]


async def observe(tool: Tool, arguments: str | Mapping[str, Any], seconds: float, tokens: int) -> Observation:
    """Run a tool. Every failure is an observation too."""
    try:
        async with asyncio.timeout(seconds):
            result = await tool.parameters.call(tool.run, tool.parameters.parse(arguments))
        return await fit_result(result, tokens)
    except TimeoutError:
        cause = f"{tool.name} gave no result within {seconds:g} seconds."
    except WrongArguments as error:
        return await fit_result(Observation(str(error), failed=True, note=error.advice), tokens)
    except ToolError as error:
        cause = str(error)
    except Exception as error:
        # Operators' tools run here too, and one that breaks must not cost the answer.
        log.exception("The tool %s failed", tool.name)
        cause = f"{tool.name} failed with {type(error).__name__}."
    return await fit_result(Observation(cause, failed=True), tokens)


def _choose_few(tools: list[Tool], question: str) -> list[Tool]:
    """Search, which suits any question, and the best fits among the rest."""
    # With no link at hand, small models give the page reader words to search for.
    tools = [tool for tool in tools if tool.name != "read" or find_urls(question)]
    fits = scores(question, [f"{tool.name} {tool.description}" for tool in tools])
    fit = {tool.name: score for tool, score in zip(tools, fits, strict=True)}
    best = sorted(fit, key=lambda name: (name not in ("search", "read"), -fit[name], name in _DISPENSABLE))
    return [tool for tool in tools if tool.name in best[:OFFERED_TO_SMALL_MODELS]]


def _describe(tool: Tool, *, briefly: bool) -> str:
    """One line that also says what to write as the input."""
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
