"""What a tool is, and the limits that every tool runs under."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from strategies.parts.prompts import clip
from strategies.records import Observation

log = logging.getLogger(__name__)

MAX_OUTPUT = 2000


class ToolError(Exception):
    """An expected failure. Its message becomes the observation, so it holds no secret."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    """Tells the model when to use the tool and what its input is."""
    run: Callable[[str], Awaitable[Observation | str]]


async def observe(tool: Tool, text: str, seconds: float) -> Observation:
    try:
        async with asyncio.timeout(seconds):
            result = await tool.run(text)
    except TimeoutError:
        return Observation(f"{tool.name} gave no result within {seconds:g} seconds.", failed=True)
    except ToolError as error:
        return Observation(clip(str(error), MAX_OUTPUT), failed=True)
    except Exception as error:
        # Operators' tools run here too, and one that breaks must not cost the answer.
        log.exception("The tool %s failed", tool.name)
        return Observation(f"{tool.name} failed with {type(error).__name__}.", failed=True)
    observation = result if isinstance(result, Observation) else Observation(str(result))
    return replace(observation, text=clip(observation.text, MAX_OUTPUT))
