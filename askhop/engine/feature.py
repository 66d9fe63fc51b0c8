"""A feature is all that one part of askhop, or one operator's module, adds to the engine."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from askhop.core.context import Strategy
from askhop.core.records import Answer
from askhop.core.tool import Tool
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.engine.services import Services
from askhop.engine.turn_context import TurnContext
from memory.database import Connection
from memory.turn_records import Attachment
from memory.turns import Turn

Download = Callable[[Attachment], Awaitable[bytes]]
"""A Download is a channel's way to a file's bytes. It raises a Failure if they cannot be had."""


class Announcement(Protocol):
    """An Announcement is something that a feature tells the asker after the answer."""

    def describe(self, translate: Translator) -> str: ...


async def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Channel:
    """A Channel is the way back to the asker, for what follows an answer."""

    announce: Callable[[Announcement], Awaitable[None]] = _ignore
    redraw: Callable[[Turn], Awaitable[None]] = _ignore
    """Shows an answer again because its stored turn has changed."""
    retitle: Callable[[str], Awaitable[None]] = _ignore
    """Shows the title that the turn's conversation has been given."""
    is_waiting: bool = False
    """Whether the asker is a program that waits for all of this, so that niceties are left out."""


class Feature:
    """A Feature gives strategies and tools, and may take part in each stage of a turn.

    The engine calls the methods in the order in which they stand here, on each feature in turn. None does anything
    unless a subclass overrides it.
    """

    strategies: Sequence[Strategy] = ()
    """A strategy replaces that of an earlier feature with the same name."""

    async def read_attachments(self, services: Services, turn: Turn, download: Download) -> Turn:
        """Put the turn's files into words, store that, and return the changed turn."""
        return turn

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        """Add to the transcript, `ctx.past`. What can change between runs must be loaded through `ctx.journal`."""

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        """Return the tools for this turn. A tool replaces the one in `earlier` with the same name."""
        return ()

    def review(self, ctx: TurnContext, answer: Answer, result: Result) -> Result:
        """Return the result of a strategy's answer, with any notices or citations of this feature's added."""
        return result

    async def finish(self, db: Connection, turn: Turn, result: Result, ctx: TurnContext | None) -> Result | None:
        """Store what must be committed with the result, and return what to tell the asker, or None for silence.

        `ctx` is None if the turn ended before its strategy began.
        """
        return result

    async def follow_up(self, services: Services, turn: Turn, channel: Channel) -> None:
        """Do what nobody waits for, once the answer is delivered. After a crash, this is called again."""


@dataclass
class Bundle(Feature):
    """A Bundle is a feature that only gives fixed strategies and tools, as an operator's module does."""

    strategies: Sequence[Strategy] = ()
    tools: Sequence[Tool] = ()

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        return self.tools
