"""The client for one model on any OpenAI-compatible server. It sends a request until there is a reply or a cause."""

import asyncio
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from askhop.locales.catalogue import Failure
from askhop.models import Stop, Watch, chat_completions, responses
from askhop.models.connection import connect, stream_events
from askhop.models.dialect import Dialect
from askhop.models.discovery import ModelFacts, discover
from askhop.models.errors import ModelError, ModelUnavailable
from askhop.models.partial import WHOLE
from askhop.models.streaming import ReplyStream
from askhop.models.thinking import has_thinking, lacks_opener, strip_thinking
from askhop.runtime.backoff import backoff_delays
from askhop.settings import ModelSettings
from askhop.text.tokens import fit, size, size_of_tools
from strategies.model import ModelProfile, ModelRequest, Reply, ToolsUnsupported, Usage
from strategies.records import Message, Opaque

log = logging.getLogger(__name__)

DEFAULT_CONTEXT, MIN_CONTEXT = 32_768, 256
THINKING_TOKENS = 8192
RETRIES = 2
MIN_FIRST_EVENT_SECONDS = 0.5


class OutOfRoom(Exception):
    """Thinking, or a tool call, ran into the cap on output."""


@dataclass
class _Call:
    """One request, over all the attempts at it."""

    request: ModelRequest
    stop: Stop | None
    watch: Watch | None
    billed: list[Usage]
    wait_seconds: float
    """How much longer it may wait for a busy server."""
    guessed_context: int | None = None
    thinking: bool = True
    retries: int = 0
    delays: Iterator[float] = field(default_factory=lambda: backoff_delays(longest=4))
    broken_reply: Reply | None = None


@dataclass(frozen=True)
class _Attempt:
    prompt: list[Message]
    context: int
    prompt_tokens: int
    max_tokens: int
    body: dict[str, Any]


class ModelClient:
    def __init__(self, settings: ModelSettings, key_variable: str = "OPENAI_API_KEY") -> None:
        self.settings = settings
        # Servers on plain HTTP are local ones, which take any key.
        needs_key = bool(key_variable) and settings.base_url.startswith("https://")
        self.client = connect(settings.base_url, key_variable, required=needs_key)
        self.resting_until = 0.0
        self._dialect = Dialect(settings)
        self._facts = ModelFacts()
        self._discoveries = 0
        self._discovering = asyncio.Lock()
        self._stated_context: int | None = None
        self._thinks = self._dialect.uses_responses
        self._starts_in_thinking: bool | None = None
        self._hung_until = 0.0

    async def profile(self) -> ModelProfile:
        await self._discover(times=1)
        refused = self._dialect.refused
        return ModelProfile(self._context, "tools" not in refused, "json_schema" not in refused, self._facts.small)

    async def complete(
        self,
        request: ModelRequest,
        stop: Stop | None = None,
        watch: Watch | None = None,
        *,
        billed: list[Usage] | None = None,
        wait_seconds: float | None = None,
    ) -> Reply:
        """A reply without its thinking, or a Failure that names the cause.

        `billed` gets the usage of each attempt, even of one that fails or is cancelled. `wait_seconds` is how long a
        busy server is waited for, if that should be less than the timeout.
        """
        await self._discover(times=1)
        wait_seconds = min(wait_seconds or self.settings.timeout, self.settings.timeout)
        call = _Call(request, stop, watch, [] if billed is None else billed, wait_seconds)
        attempt = self._prepare(call)
        while True:
            try:
                return await self._request(attempt.prompt, attempt, call)
            except OutOfRoom:
                if not call.thinking:
                    raise ModelUnavailable("model_thinking") from None
                attempt = self._make_room(attempt, call)
            except ModelError as error:
                log.info("The model server gave no whole reply (status %d)", error.status)
                self._learn(error, attempt, call)
                refused, attempt = attempt, self._prepare(call)
                if attempt.body != refused.body or await self._wait_to_retry(error, call):
                    continue
                if call.broken_reply:
                    return call.broken_reply
                if error.about_images and any(message.images for message in attempt.prompt):
                    raise Failure("cannot_see") from None
                raise error.to_failure(self.settings) from None

    @property
    def _context(self) -> int:
        known = self.settings.context_tokens or self._facts.context_tokens or self._stated_context or DEFAULT_CONTEXT
        return min(known, self._stated_context or known)

    async def _discover(self, *, times: int, is_ollama: bool = False) -> None:
        """Ask the server about its model, unless it has been asked so many times."""
        if self._discoveries < times:
            async with self._discovering:
                if self._discoveries < times:
                    self._facts = await discover(self.client, self.settings, is_ollama=is_ollama)
                    self._discoveries += 1

    def _prepare(self, call: _Call) -> _Attempt:
        request = call.request
        if "tools" in self._dialect.refused and (request.tools or any(m.tool_calls for m in request.messages)):
            raise ToolsUnsupported
        context = min(self._context, call.guessed_context or self._context)
        wanted = request.max_tokens or self.settings.answer_tokens
        reserved, tool_tokens = min(wanted, context // 4), size_of_tools(request.tools)
        prompt = fit(request.messages, context - reserved - tool_tokens)
        prompt_tokens = size(prompt) + tool_tokens
        max_tokens = max(min(wanted + THINKING_TOKENS * self._thinks, context - prompt_tokens), reserved, 16)
        build_body = responses.build_body if self._dialect.uses_responses else chat_completions.build_body
        body = build_body(
            replace(request, messages=prompt, max_tokens=max_tokens), self._dialect, thinking=call.thinking
        )
        return _Attempt(prompt, context, prompt_tokens, max_tokens, body)

    def _make_room(self, last: _Attempt, call: _Call) -> _Attempt:
        """An attempt with a larger cap or, where the context has no room for one, with thinking off."""
        self._thinks = True
        if self._prepare(call).max_tokens < 1.5 * last.max_tokens:
            call.thinking = False
        return self._prepare(call)

    def _learn(self, error: ModelError, attempt: _Attempt, call: _Call) -> None:
        if not error.overflow:
            self._dialect.learn(error, attempt.body)
            return
        asked, stated = attempt.prompt_tokens + attempt.max_tokens, error.context_tokens
        if stated and stated >= MIN_CONTEXT:
            self._stated_context = stated
        # With no size stated, or one that should have been enough, we guess, and for this request alone.
        if asked <= self._context and asked * 2 // 3 >= MIN_CONTEXT:
            call.guessed_context = asked * 2 // 3

    async def _wait_to_retry(self, error: ModelError, call: _Call) -> bool:
        """Wait, if another attempt is worth it, and say whether it is."""
        delay = max(next(call.delays), error.retry_after)
        has_retries = delay <= call.wait_seconds if error.asks_to_wait else call.retries < RETRIES
        if not (error.retryable and has_retries) or error.refuses_tools:
            return False
        call.retries += 1
        call.wait_seconds -= delay
        await asyncio.sleep(delay)
        return True

    async def _request(self, prompt: list[Message], attempt: _Attempt, call: _Call) -> Reply:
        """Make one attempt. `prompt` is what the server gets, after trimming."""
        wire = responses if "input" in attempt.body else chat_completions
        stream = ReplyStream(wire.read_event, call.stop, call.watch, starts_in_thinking=self._starts_in_thinking)
        seconds = timeout = self.settings.timeout
        # Questions that were queued behind a hung server should not each wait as long as the first.
        if time.monotonic() < self._hung_until:
            seconds = min(timeout, max(timeout / 10, MIN_FIRST_EVENT_SECONDS))
        cancelled = False
        try:
            await stream.follow(partial(stream_events, self.client, wire.PATH, attempt.body), seconds, timeout)
        except asyncio.CancelledError:
            cancelled = True
            raise
        except TimeoutError:
            if not stream.text.strip() and not stream.reply.finish_reason:
                if seconds == timeout:
                    self._hung_until = time.monotonic() + timeout
                raise ModelUnavailable("model_slow", seconds=timeout) from None
            stream.reply.finish_reason = stream.reply.finish_reason or "aborted"
        except ModelError:
            self._keep_broken(stream, attempt, call)
            raise
        finally:
            if cancelled or not stream.reply.is_empty:
                call.billed.append(stream.reply.usage(attempt.prompt_tokens))
        self._hung_until = 0
        await self._check_context(stream, attempt)
        return self._finish(stream, attempt, call)

    async def _check_context(self, stream: ReplyStream, attempt: _Attempt) -> None:
        """A server that has just answered has loaded its model, and can tell what it could not before."""
        is_ollama = stream.reply.fingerprint == "fp_ollama"
        if self._facts.provisional or (is_ollama and not self._facts.context_tokens):
            await self._discover(times=2, is_ollama=is_ollama)
        if is_ollama and self._context < min(attempt.prompt_tokens, attempt.context):
            raise ModelError(413)

    def _keep_broken(self, stream: ReplyStream, attempt: _Attempt, call: _Call) -> None:
        """Keep the longest text that arrived, in case no later attempt does better."""
        if len(text := stream.text.strip()) > len(call.broken_reply.text if call.broken_reply else ""):
            usage, trimmed = stream.reply.usage(attempt.prompt_tokens), attempt.prompt != call.request.messages
            call.broken_reply = Reply(text, usage=usage, cut_short=True, trimmed=trimmed)

    def _finish(self, stream: ReplyStream, attempt: _Attempt, call: _Call) -> Reply:
        arrived, raw = stream.reply, stream.reply.raw_text
        usage, is_whole = arrived.usage(attempt.prompt_tokens), arrived.finish_reason in WHOLE
        # Only a reply that ran to its end shows that no closing tag was on its way.
        if lacks_opener(raw) or (is_whole and raw.strip()):
            self._starts_in_thinking = lacks_opener(raw)
        text = strip_thinking(raw, already_open=bool(self._starts_in_thinking)).strip()
        thought = bool(usage.thinking_tokens or arrived.thinking_characters or has_thinking(raw))
        # Thinking counts against the cap on output, and the first reply shows whether to leave room for it.
        capped = arrived.finish_reason == "length" and not stream.stopped
        if capped and (not text or (not self._thinks and (thought or arrived.calls))):
            self._keep_broken(stream, attempt, call)
            raise OutOfRoom
        self._thinks |= thought
        ids_in_use = (earlier.id for message in attempt.prompt for earlier in message.tool_calls)
        calls = arrived.finish_calls(ids_in_use) if is_whole and call.request.tools else ()
        if not (text or calls) or arrived.finish_reason == "error" or not (stream.stopped or arrived.finish_reason):
            self._keep_broken(stream, attempt, call)
            raise ModelError(200)
        return Reply(
            text,
            calls,
            usage,
            Opaque(self._dialect.author, arrived.opaque) if arrived.opaque and call.request.tools else None,
            cut_short=not (is_whole or stream.stopped),
            trimmed=attempt.prompt != call.request.messages,
        )
