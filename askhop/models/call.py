"""This module decides what each attempt at a request sends, and what to make of how it ended."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any, Protocol

from askhop.core.model import ModelRequest, Reply, ToolsUnsupported
from askhop.core.records import Message, Opaque
from askhop.core.tokens import (
    TURNS_NOTE,
    assume_foreign_cost,
    estimate_tokens,
    fit,
    infer_foreign_cost,
    is_cut,
    size,
    size_of_tools,
)
from askhop.models import chat_completions, messages, responses
from askhop.models.dialect import Dialect
from askhop.models.errors import ModelError
from askhop.models.streaming import WHOLE, PartialReply, ReplyStream
from askhop.models.thinking import has_closer, strip_thinking
from askhop.runtime.backoff import backoff_delays

MIN_CONTEXT = 256
THINKING_TOKENS = 8192
RETRIES = 2
LEFT_OUT = "These tools are left out, since your server refuses their schemas: {}. If one is needed, tell the user."
# After a refusal with no known cause, a prompt keeps between so many tokens, besides its instructions and tools.
LEAST_KEPT_TOKENS, MOST_KEPT_TOKENS = 1000, 4000


class WireFormat(Protocol):
    """A WireFormat is a module that writes requests and reads replies."""

    PATH: str

    def build_body(self, request: ModelRequest, dialect: Dialect, *, thinking: bool) -> dict[str, Any]: ...

    def read_event(self, reply: PartialReply, event: Any) -> None: ...


class OutOfRoom(Exception):
    """OutOfRoom is raised when thinking, or a tool call, has run into the cap on output."""


@dataclass(frozen=True)
class Attempt:
    """An Attempt is a request as it is sent once, after fitting it to the context."""

    prompt: list[Message]
    """These are the messages after trimming."""
    context_tokens: int
    prompt_tokens: int
    max_tokens: int
    wire: WireFormat
    body: dict[str, Any]


class ModelCall:
    """A ModelCall holds the state of one request over all the attempts at it."""

    def __init__(self, request: ModelRequest, dialect: Dialect, wait_seconds: float) -> None:
        """`wait_seconds` is how long, in all, a server that asks for time is waited for."""
        self.broken_reply: Reply | None = None
        """This is the longest text that arrived, in case no later attempt does better."""
        self._request, self._dialect, self._wait_seconds = request, dialect, wait_seconds
        self._refused_before = set(dialect.refused_tools)
        self._guessed_context: int | None = None
        self._prompt_cap: int | None = None
        self._thinking = self._sends_reasoning = True
        self._retries, self._delays = 0, backoff_delays(longest=4)

    def prepare(self, context: int) -> Attempt:
        dialect = self._dialect
        request = _leave_out(self._request, dialect.refused_tools)
        if "tools" in dialect.refused and request.tools:
            raise ToolsUnsupported
        context = min(context, self._guessed_context or context)
        wanted = request.max_tokens or dialect.settings.answer_tokens
        reserved = min(wanted, context // 4)
        # The turn's estimate is for its own model, and this one may be a fallback.
        with assume_foreign_cost(dialect.foreign_cost):
            tool_tokens = size_of_tools(request.tools)
            room = context - reserved - tool_tokens
            prompt = fit([*map(self._strip, request.messages)], min(room, self._prompt_cap or room))
            prompt_tokens = size(prompt) + tool_tokens
        if dialect.thinks:
            wanted += THINKING_TOKENS
        max_tokens = max(min(wanted, context - prompt_tokens), reserved, 16)
        wire: WireFormat = chat_completions
        if dialect.uses_messages:
            wire = messages
        elif dialect.uses_responses:
            wire = responses
        sent = replace(request, messages=dialect.adapt_calls(replace(request, messages=prompt)), max_tokens=max_tokens)
        body = wire.build_body(sent, dialect, thinking=self._thinking)
        return Attempt(prompt, context, prompt_tokens, max_tokens, wire, body)

    def _strip(self, message: Message) -> Message:
        """Return a message without any reasoning that another model wrote, or that the server will not take."""
        is_refused = not self._sends_reasoning or (message.optional and "old_reasoning" in self._dialect.refused)
        if message.opaque and (is_refused or message.opaque.model != self._dialect.author):
            return replace(message, opaque=None)
        return message

    def drop_reasoning(self) -> None:
        """Send no reasoning back in this request, and from now on none of earlier turns, which would fail again."""
        self._sends_reasoning = False
        self._dialect.refused.add("old_reasoning")

    def shorten_once(self, last: Attempt) -> None:
        """Send much less, in case a refusal is an overflow in words that are not known here."""
        if self._prompt_cap is None:
            instructions = size([message for message in last.prompt if message.role == "system"])
            needed = size([message for message in last.prompt if not message.optional]) + estimate_tokens(TURNS_NOTE)
            half = min((size(last.prompt) - instructions) // 2, MOST_KEPT_TOKENS)
            self._prompt_cap = max(instructions + half, min(needed + 1, instructions + LEAST_KEPT_TOKENS))

    def make_room(self, last: Attempt) -> None:
        """Raise the cap on output or, where the context has no room for that, turn thinking off."""
        self._dialect.thinks = True
        larger = self.prepare(last.context_tokens)
        if larger.max_tokens < 1.5 * last.max_tokens or larger.body == last.body:
            self._thinking = False

    def guess_context(self, last: Attempt) -> None:
        """Send less, after an overflow that the known size does not explain. A guess holds for this request alone."""
        smaller = min(last.prompt_tokens + last.max_tokens, last.context_tokens) * 2 // 3
        if smaller >= MIN_CONTEXT:
            self._guessed_context = smaller

    async def wait_to_retry(self, error: ModelError) -> bool:
        """Wait if the same attempt is worth making again, and return whether it is."""
        delay = max(next(self._delays), error.retry_after)
        may_wait = delay <= self._wait_seconds if error.asks_to_wait else self._retries < RETRIES
        if not (error.retryable and may_wait):
            return False
        if not error.asks_to_wait:
            self._retries += 1
        self._wait_seconds -= delay
        await asyncio.sleep(delay)
        return True

    def keep_broken(self, stream: ReplyStream, attempt: Attempt) -> None:
        text = self._read_text(stream)
        if stream.text and len(text) > len(self.broken_reply.text if self.broken_reply else ""):
            usage, trimmed = stream.reply.usage(attempt.prompt_tokens), is_cut(self._request.messages, attempt.prompt)
            self.broken_reply = Reply(text, usage=usage, cut_short=True, trimmed=trimmed)

    def finish(self, stream: ReplyStream, attempt: Attempt) -> Reply:
        """Return the reply that a stream held. Raise OutOfRoom or ModelError if it held none."""
        arrived, raw, dialect = stream.reply, stream.reply.raw_text, self._dialect
        usage, is_whole = arrived.usage(attempt.prompt_tokens), arrived.finish_reason in WHOLE
        self._learn_from_reply(stream, attempt)
        text = self._read_text(stream)
        thought = bool(usage.thinking_tokens or arrived.thinking_characters or text != raw.strip())
        # Thinking counts against the cap on output, and the first reply shows whether to leave room for it.
        capped = arrived.finish_reason == "length" and not stream.stopped
        if capped and (not text or (not dialect.thinks and (thought or arrived.calls))):
            raise OutOfRoom
        dialect.thinks |= thought
        ids_in_use = (call.id for message in self._request.messages for call in message.tool_calls)
        # Servers have many words for the end of a turn that calls tools.
        may_call = self._request.tools and arrived.finish_reason not in ("length", "aborted")
        calls = arrived.finish_calls(ids_in_use) if may_call else ()
        # A model that answered beside its call may have nothing to add to the result.
        is_empty = not (text or calls or (is_whole and attempt.prompt[-1].role == "tool"))
        if is_empty or arrived.finish_reason == "error" or not (stream.stopped or arrived.finish_reason):
            raise ModelError(200)
        return Reply(
            text,
            calls,
            usage,
            Opaque(dialect.author, arrived.opaque) if arrived.opaque and self._request.tools else None,
            cut_short=not (is_whole or stream.stopped or calls),
            trimmed=is_cut(_leave_out(self._request, dialect.refused_tools).messages, attempt.prompt),
            lost_tool=any(tool.name in dialect.refused_tools - self._refused_before for tool in self._request.tools),
        )

    def _learn_from_reply(self, stream: ReplyStream, attempt: Attempt) -> None:
        arrived, dialect = stream.reply, self._dialect
        # A server whose template opens the thinking would have closed it in any whole reply that was free to think.
        was_free = self._thinking and not self._request.output_schema
        if was_free and self._ended_without_closer(stream):
            # One odd reply from a server that is known to do so only has it tested again.
            dialect.starts_in_thinking = None if dialect.starts_in_thinking else False
        if arrived.reported_usage:
            cost = infer_foreign_cost(attempt.prompt, self._request.tools, arrived.reported_usage.input_tokens)
            dialect.foreign_cost = cost or dialect.foreign_cost

    def _read_text(self, stream: ReplyStream) -> str:
        already_open = bool(self._dialect.starts_in_thinking) and not self._ended_without_closer(stream)
        return strip_thinking(stream.reply.raw_text, already_open=already_open).strip()

    @staticmethod
    def _ended_without_closer(stream: ReplyStream) -> bool:
        raw = stream.reply.raw_text
        return stream.reply.finish_reason in WHOLE and bool(raw.strip()) and not has_closer(raw)


def _leave_out(request: ModelRequest, refused: set[str]) -> ModelRequest:
    """Take the refused tools out of a request, and say so at the end of its first message."""
    if not (names := [tool.name for tool in request.tools if tool.name in refused]):
        return request
    first, *others = request.messages
    told = replace(first, content=f"{first.content}\n\n{LEFT_OUT.format(', '.join(names))}")
    return replace(request, messages=[told, *others], tools=tuple(t for t in request.tools if t.name not in refused))
