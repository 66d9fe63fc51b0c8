"""The tools of one turn, and which of them a model is offered."""

from collections.abc import Iterable, Mapping
from typing import Any

from askhop.text.ranking import scores
from askhop.tools.tool import Tool, observe
from strategies.evidence.answers import links
from strategies.model import ModelProfile, ToolSpec
from strategies.records import Observation

# Models pick badly among more.
MAX_OFFERED = 5
# Where no word decides, as with a question in another language, these make way for the operator's tools.
_DISPENSABLE = ("wikipedia", "recall")


class Toolkit:
    def __init__(
        self, tools: Iterable[Tool], seconds: float, profile: ModelProfile, unlisted: Iterable[Tool] = ()
    ) -> None:
        """`unlisted` tools are for strategies that know them by name."""
        self._listed = {tool.name: tool for tool in tools}
        self._all = {tool.name: tool for tool in unlisted} | self._listed
        self._seconds, self._profile = seconds, profile

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        parameters = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
        return tuple(ToolSpec(tool.name, tool.description, parameters) for tool in self._listed.values())

    def offered(self, question: str) -> dict[str, str]:
        """Search, which suits any question, and the best fits among the rest. The order never varies."""
        # With no link at hand, small models give the page reader words to search for.
        tools = [tool for tool in self._listed.values() if tool.name != "read" or links(question)]
        fits = scores(question, [f"{tool.name} {tool.description}" for tool in tools])
        fit = {tool.name: score for tool, score in zip(tools, fits, strict=True)}
        best = sorted(fit, key=lambda name: (name not in ("search", "read"), -fit[name], name in _DISPENSABLE))[
            :MAX_OFFERED
        ]
        return {tool.name: tool.description for tool in tools if tool.name in best}

    async def use(self, name: str, arguments: str | Mapping[str, Any]) -> Observation:
        """The arguments are named, or else the one text that a strategy or a model without native calls wrote."""
        text = arguments if isinstance(arguments, str) else " ".join(map(str, arguments.values()))
        if name not in self._all:
            return Observation(f"There is no tool {name}. Choose from: {', '.join(self._listed)}.", failed=True)
        return await observe(self._all[name], text, self._seconds)
