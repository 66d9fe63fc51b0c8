"""Extensions are what an operator adds: strategies and tools in Python modules, and examples in text files."""

import importlib
import logging
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from askhop.core.context import Strategy
from askhop.core.tool import Tool
from askhop.core.translator import Failure
from askhop.settings import Settings, read_text

log = logging.getLogger(__name__)

# For each file: how an entry starts, and what a whole one holds. What comes before the first entry is a title.
_FORMATS = {
    "selfask_examples": (r"^(?=(?:question|问题) *[:：])", r"final answer|最终答案"),
    "discover_modules": (r"^(?:[-*•] +|\d+[.)] +)?", r"\w"),
    "o1_templates": (r"^(?=[\w-]+ *[:：])", r"[:：]\s*\S"),
}


@dataclass(frozen=True)
class Extensions:
    strategies: list[Strategy]
    tools: list[Tool]
    additions: dict[str, list[str]]


@dataclass(frozen=True)
class _FolderFinder:
    """A _FolderFinder lets an extension import its neighbours, without a change to the host program's sys.path.

    It is asked last, so a neighbour never hides an installed module.
    """

    folder: str

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self.folder]) if path is None else None


def load_extensions(settings: Settings) -> Extensions:
    found = [value for name in settings.extend.modules for value in _load_definitions(name, settings)]
    files = {kind: getattr(settings.extend, kind) for kind in _FORMATS}
    tools = [tool for tool in found if isinstance(tool, Tool)]
    if undeclared := [tool.name for tool in tools if not tool.read_only and tool.approval == "auto"]:
        log.info(
            "These tools count as acting, and wait for Allow after outside text: %s. "
            "If one only reads, declare it with askhop.Tool(..., read_only=True)",
            ", ".join(undeclared),
        )
    return Extensions(
        [strategy for strategy in found if isinstance(strategy, Strategy)],
        tools,
        {kind: _read_entries(kind, settings.path(name)) for kind, name in files.items() if name},
    )


def _load_definitions(name: str, settings: Settings) -> list[Strategy | Tool]:
    try:
        values = vars(_import(name, settings)).values()
        offered = [value for value in values if isinstance(value, Strategy | Tool)]
        for value in offered:
            if isinstance(value, Tool):
                _ = value.parameters  # A signature that makes no schema should stop the start, not every turn.
    except Exception as error:
        raise Failure("module", name=name, cause=f"{type(error).__name__}: {error}") from None
    if not offered:
        raise Failure("empty_module", name=name)
    for value in offered:
        if not re.fullmatch(r"[a-z0-9_]{1,32}", value.name):
            raise Failure("extension_name", name=value.name)
    return offered


def _import(name: str, settings: Settings) -> ModuleType:
    """Import a .py file, or a module that is installed or lies beside config.toml."""
    file = settings.path(name)
    if (finder := _FolderFinder(str(file.parent))) not in sys.meta_path:
        sys.meta_path.append(finder)
    if file.suffix != ".py":
        return importlib.import_module(name)
    # Under a name of our own, so that a calendar.py is not mistaken for Python's.
    loader = SourceFileLoader(f"askhop_extension_{file.stem}", str(file))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = loader.path
    loader.exec_module(module)
    return module


def _read_entries(kind: str, file: Path) -> list[str]:
    start, whole = _FORMATS[kind]
    text = "\n".join(
        " ".join(line.split()) for line in read_text(file).split("\n") if line.strip()[:1] not in ("", "#")
    )
    entries = [entry.strip() for entry in re.split(start, text, flags=re.I | re.M)[1:] if entry.strip()]
    for entry in entries or [text]:
        if not entries or not re.search(whole, entry, re.I):
            raise Failure(kind, file=file, line=entry.partition("\n")[0])
    return entries
