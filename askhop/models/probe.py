"""This module tries a real tool call, since some servers take a request's tools and then ignore them."""

from askhop.core.model import ModelRequest, ToolSpec, ToolsUnsupported
from askhop.core.records import Message
from askhop.core.translator import Failure
from askhop.models import Model

_TOOL = ToolSpec(
    "get_locker_code",
    "Gives the code that opens a locker.",
    {"type": "object", "properties": {"locker": {"type": "integer"}}, "required": ["locker"]},
)
# A model may decline once, so it is asked a second way before its server is blamed.
_QUESTIONS = ("Use your tool to get the code of locker 7.", "Call get_locker_code with locker 12. Write nothing else.")


class ToolsIgnored(Failure):
    """ToolsIgnored is raised when a model answers as if it had been offered no tools."""


async def probe_tools(model: Model, name: str) -> bool:
    """Return whether a model takes native tools. Raise ToolsIgnored, or the Failure that kept it from answering."""
    try:
        for question in _QUESTIONS:
            if (await model.complete(ModelRequest([Message("user", question)], (_TOOL,), max_tokens=200))).tool_calls:
                return True
    except ToolsUnsupported:
        await model.complete(ModelRequest([Message("user", "Reply with the word OK.")], max_tokens=16))
        return False
    raise ToolsIgnored("tools_ignored", name=name)
