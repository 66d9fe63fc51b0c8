"""This is askhop's public interface, to ask a question or add a strategy or a tool. See docs/extending.md."""

from typing import TYPE_CHECKING, Any

from askhop.core.context import Branch, Context, Limits, Strategy
from askhop.core.model import ModelRequest, Reply, ToolsUnsupported
from askhop.core.records import Answer, File, Message, Note, Observation, Passage, Source, Step
from askhop.core.tool import Call, Tool, ToolError
from askhop.core.translator import Failure

if TYPE_CHECKING:
    from askhop.api import ask
    from askhop.engine.result import Result

__all__ = [
    "Answer",
    "Branch",
    "Call",
    "Context",
    "Failure",
    "File",
    "Limits",
    "Message",
    "ModelRequest",
    "Note",
    "Observation",
    "Passage",
    "Reply",
    "Result",
    "Source",
    "Step",
    "Strategy",
    "Tool",
    "ToolError",
    "ToolsUnsupported",
    "ask",
]

# These bring in the model client and the database, which `askhop --help` should not wait for.
_LATE = {"ask": "api", "Result": "engine.result"}


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _LATE:
        raise AttributeError(f"module 'askhop' has no attribute {name!r}")
    return getattr(import_module(f"askhop.{_LATE[name]}"), name)
