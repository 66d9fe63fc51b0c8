"""This module follows a reply while it arrives, in terms that all wire formats share."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from askhop.core.model import Usage
from askhop.core.records import ToolCall
from askhop.core.strings import sanitize_text
from askhop.core.tokens import estimate_tokens
from askhop.models import OnText, Stop
from askhop.models.errors import ModelError
from askhop.models.thinking import may_become_opener, may_lack_opener, strip_thinking

# Any other reason for ending, known or not, means that the model was not done.
WHOLE = {"stop", "tool_calls", "function_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token"}

# Each check reads the whole text, so checks go by the clock and not by the chunk.
CHECK_SECONDS = 0.05
# Reading goes on this long past a stop, while a closing </think> may yet show that the stop was inside thinking.
GRACE_SECONDS = 1.0
# These end the reply of a server that heeds no cap on tokens.
MAX_CHARACTERS = MAX_EVENTS = 1_000_000


@dataclass
class PartialCall:
    """A PartialCall is a tool call whose pieces are still arriving."""

    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    index: int | None = None
    opaque: dict[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> str:
        """These are the pieces joined or, if that is no JSON object, joined from where the server last started over."""
        joined = "".join(self.pieces)
        if _parse_object(joined) is not None:
            return joined
        text = ""
        for piece in self.pieces:
            repeats = piece.startswith(text) or text.startswith(piece)
            starts_over = piece.startswith("{") and (repeats or _parse_object(text) is not None)
            text = piece if starts_over else text + piece
        return joined if _parse_object(text) is None else text

    def ends_before(self, piece: str) -> bool:
        """Return whether the arguments are whole, and `piece` can start those of another call."""
        is_closed = bool(self.pieces) and self.pieces[-1].rstrip().endswith("}")
        return is_closed and piece[:1] in ("", "{") and bool(_parse_object(self.arguments))

    def repeats(self, earlier: "PartialCall") -> bool:
        """Return whether this is only the earlier call's head or whole, sent again."""
        is_alike = self.id in ("", earlier.id) and (self.name, self.index) == (earlier.name, earlier.index)
        return is_alike and _parse_object(self.arguments or "{}") in ({}, _parse_object(earlier.arguments))


@dataclass
class PartialReply:
    """A PartialReply gathers the text, tool calls and usage that have arrived so far."""

    pieces: list[str] = field(default_factory=list)
    """The pieces of the text include any thinking that the model wrote inline."""
    thinking_characters: int = 0
    calls: list[PartialCall] = field(default_factory=list)
    opaque: dict[str, Any] = field(default_factory=dict)
    finish_reason: str = ""
    reported_usage: Usage | None = None
    usage_fields: dict[str, Any] = field(default_factory=dict)
    """These are the counts so far, in a format that reports them over several events."""
    fingerprint: str | None = None

    @property
    def raw_text(self) -> str:
        return sanitize_text("".join(self.pieces))

    @property
    def is_empty(self) -> bool:
        return not (self.pieces or self.thinking_characters or self.calls or self.reported_usage)

    def add_text(self, text: object) -> None:
        if not isinstance(text, str):
            raise TypeError(text)
        if text:
            self.pieces.append(text)

    def report_usage(self, usage: dict[str, Any], input_name: str, output_name: str) -> None:
        read, written = usage.get(input_name), usage.get(output_name)
        if read and written:
            details = usage.get(f"{input_name}_details") or {}
            thinking = (usage.get(f"{output_name}_details") or {}).get("reasoning_tokens")
            # Gemini's thinking shows only in the total.
            unlisted = max((usage.get("total_tokens") or 0) - read - written, 0)
            thinking = thinking or unlisted or min(self.thinking_characters // 4, written)
            cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
            stored = details.get("cache_write_tokens") or 0
            self.reported_usage = Usage(int(read), int(written + unlisted), int(cached), int(thinking), int(stored))

    def usage(self, prompt_tokens: int) -> Usage:
        """Return the server's own count, or an estimate where the stream ended without one."""
        if self.reported_usage:
            return self.reported_usage
        thinking = self.thinking_characters // 4
        written = estimate_tokens("".join([*self.pieces, *(call.name + call.arguments for call in self.calls)]))
        return Usage(prompt_tokens, written + thinking, thinking_tokens=thinking)

    def finish_calls(self, ids_in_use: Iterable[str]) -> tuple[ToolCall, ...]:
        """Return the calls, each with an id that no other call of the conversation has."""
        self.calls = [call for i, call in enumerate(self.calls) if not (i and call.repeats(self.calls[i - 1]))]
        taken = {"", *ids_in_use}
        for call in self.calls:
            if call.id in taken:
                call.id = secrets.token_hex(5)[:9]  # Mistral takes no other length.
            taken.add(call.id)
        opaque = {call.id: call.opaque for call in self.calls if call.opaque}
        if opaque:
            self.opaque["calls"] = opaque
        return tuple(
            ToolCall(sanitize_text(call.id), sanitize_text(call.name), sanitize_text(call.arguments).strip() or "{}")
            for call in self.calls
        )


def replayable_arguments(arguments: str) -> str:
    """Return a call's arguments as a JSON object, since servers refuse a conversation that holds anything else."""
    if _parse_object(arguments) is not None:
        return arguments
    return json.dumps({"invalid_json": arguments} if arguments.strip() else {})


def _parse_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class ReplyStream:
    """A ReplyStream shows a reply's text as it grows, ends it where the caller says, and gives up on silence."""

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
        """This says whether `stop` is true of the text."""
        self._read_event, self._stop, self._watch = read_event, stop, watch
        self._starts_in_thinking = starts_in_thinking
        self._pieces_seen = self._characters = 0
        self._next_check: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()

    async def follow(
        self, send: Callable[[Callable[[Any], None]], Awaitable[bool]], first_event_seconds: float, silence: float
    ) -> None:
        """Read to the reply's end, or to a stop, or to `silence` seconds with no event.

        Raise TimeoutError if a silence leaves nothing to keep.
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
            if self._next_check:
                self._next_check.cancel()
            self._update_text()

    def _add(self, event: Any) -> None:
        try:
            self._read_event(self.reply, event)
        except (AttributeError, TypeError, LookupError):
            raise ModelError(200) from None
        self._events += 1
        if not self._next_check:
            # The first words are shown at once. A long text is checked less often, or other chats would wait for it.
            delay = CHECK_SECONDS * min(1 + self._characters // 10_000, 10)
            self._next_check = self._loop.call_later(delay if self._pieces_seen else 0, self._check)

    def _check(self) -> None:
        self._next_check, was_stopped = None, self.stopped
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
        # Until the server's habit is known, what may be thinking must not end the reply. `ModelCall` settles the text.
        already_open = may_lack_opener(raw) if self._starts_in_thinking is None else self._starts_in_thinking
        self.text = "" if may_become_opener(raw) else strip_thinking(raw, already_open=already_open)
        self.stopped = bool(self.text and self._stop and self._stop(self.text))
        if self._watch:
            self._watch(self.text)
