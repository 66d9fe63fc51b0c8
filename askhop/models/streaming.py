"""Follows one reply as it streams: shows its text, ends it where the caller says, and gives up on silence."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from askhop.models import OnText, Stop
from askhop.models.errors import ModelError
from askhop.models.partial import PartialReply
from askhop.models.thinking import strip_thinking

# Each look reads the whole text, so looks go by the clock and not by the chunk.
CHECK_SECONDS = 0.05
# How long to read on past a stop, while a closing </think> may yet show that the stop was inside thinking.
GRACE_SECONDS = 1.0
# For a server that heeds no cap on tokens.
MAX_CHARACTERS = MAX_EVENTS = 1_000_000


class ReplyStream:
    def __init__(
        self,
        read_event: Callable[[PartialReply, Any], None],
        stop: Stop | None,
        watch: OnText | None,
        *,
        starts_in_thinking: bool | None,
    ) -> None:
        self.reply = PartialReply()
        self.text = ""
        self._events = 0
        self.stopped = False
        """`stop` is true of the text."""
        self._read_event, self._stop, self._watch = read_event, stop, watch
        self._starts_in_thinking = starts_in_thinking
        self._pieces_seen = self._characters = 0
        self._next_look: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()

    async def follow(
        self, send: Callable[[Callable[[Any], None]], Awaitable[bool]], first_event_seconds: float, silence: float
    ) -> None:
        """Read to the reply's end, or to a stop, or to `silence` seconds with no event.

        Raises TimeoutError if a silence leaves nothing to keep.
        """
        self._silence = silence
        try:
            async with asyncio.timeout(first_event_seconds) as self._deadline:
                if await send(self._add):
                    self.reply.finish_reason = self.reply.finish_reason or "stop"
        except TimeoutError:
            self._update_text()
            if not (self.text.strip() or self.reply.finish_reason):
                raise
            self.reply.finish_reason = self.reply.finish_reason or "aborted"
        finally:
            if self._next_look:
                self._next_look.cancel()
            self._update_text()

    def _add(self, event: Any) -> None:
        try:
            self._read_event(self.reply, event)
        except (AttributeError, TypeError, LookupError):
            raise ModelError(200) from None
        self._events += 1
        if not self._next_look:
            # The first words are shown at once.
            self._next_look = self._loop.call_later(CHECK_SECONDS if self._pieces_seen else 0, self._look)

    def _look(self) -> None:
        self._next_look, was_stopped = None, self.stopped
        if self._deadline.expired():
            return
        self._update_text()
        if self._events >= MAX_EVENTS or self._characters + self.reply.thinking_characters >= MAX_CHARACTERS:
            self._deadline.reschedule(0)
        elif not self.stopped:
            self._deadline.reschedule(self._loop.time() + self._silence)
        elif not was_stopped:
            self._deadline.reschedule(self._loop.time() + (GRACE_SECONDS if self._starts_in_thinking is None else 0))

    def _update_text(self) -> None:
        if self._pieces_seen == len(self.reply.pieces):
            return
        raw = self.reply.raw_text
        self._pieces_seen, self._characters = len(self.reply.pieces), len(raw)
        self.text = strip_thinking(raw, already_open=bool(self._starts_in_thinking))
        self.stopped = bool(self.text and self._stop and self._stop(self.text))
        if self._watch:
            self._watch(self.text)
