"""What a tool is, and the limits that every tool runs under."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from strategies.records import Observation, Source
from strategies.text import clip, storable

log = logging.getLogger(__name__)

MAX_OUTPUT = 2000


class ToolError(Exception):
    """An expected failure. Its message becomes the observation, so it holds no secret."""


@dataclass(frozen=True)
class ToolContext:
    """What our own tools know of the turn that they serve."""

    language: str = "en"
    zone: str = ""
    """The asker's IANA time zone, or "" for this machine's."""
    result_tokens: int = 10_000
    """Room for one result, from the model's profile."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    """Tells the model when to use the tool and what its input is."""
    run: Callable[[str], Awaitable[Observation | str]]


async def observe(tool: Tool, text: str, seconds: float) -> Observation:
    found = await _run(tool, text, seconds)
    passages = tuple(
        replace(one, text=storable(one.text), source=Source(storable(one.source.title), storable(one.source.url)))
        for one in found.passages
    )
    return replace(found, text=storable(clip(found.text, MAX_OUTPUT)), passages=passages)


async def _run(tool: Tool, text: str, seconds: float) -> Observation:
    try:
        async with asyncio.timeout(seconds):
            result = await tool.run(text)
    except TimeoutError:
        return Observation(f"{tool.name} gave no result within {seconds:g} seconds.", failed=True)
    except ToolError as error:
        return Observation(str(error), failed=True)
    except Exception as error:
        # Operators' tools run here too, and one that breaks must not cost the answer.
        log.exception("The tool %s failed", tool.name)
        return Observation(f"{tool.name} failed with {type(error).__name__}.", failed=True)
    return result if isinstance(result, Observation) else Observation(str(result))
