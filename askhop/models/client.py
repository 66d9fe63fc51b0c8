"""This module holds the client for one model on one server."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from askhop.core.model import ModelProfile, ModelRequest, Reply, Usage
from askhop.core.records import Message
from askhop.core.translator import Failure
from askhop.models import OnText, Stop, messages
from askhop.models.call import MIN_CONTEXT, Attempt, ModelCall, OutOfRoom
from askhop.models.connection import connect, stream_events
from askhop.models.dialect import Dialect
from askhop.models.discovery import Discovery
from askhop.models.errors import ModelError, ModelUnavailable
from askhop.models.streaming import ReplyStream
from askhop.models.thinking import may_lack_opener, strip_thinking
from askhop.runtime.fallback_chain import Cooldown
from askhop.settings import ModelSettings

log = logging.getLogger(__name__)

MIN_FIRST_EVENT_SECONDS = 0.5
_PLAIN_REQUEST = ModelRequest([Message("user", "Reply with the word OK.")])


class ModelClient:
    """A ModelClient sends a request until it has a reply or a cause, and remembers what it learns of the server."""

    def __init__(self, settings: ModelSettings, key_variable: str = "OPENAI_API_KEY") -> None:
        self.settings = settings
        # Servers on plain HTTP are local ones, which take any key.
        needs_key = bool(key_variable) and settings.base_url.startswith("https://")
        self.client = connect(settings.base_url, key_variable, required=needs_key)
        self.cooldown = Cooldown()
        self._dialect = Dialect(settings)
        if self._dialect.uses_messages:
            # Anthropic's own examples give its address without the /v1.
            url = f"{settings.base_url.removesuffix('/v1')}/v1"
            self.client = self.client.with_options(base_url=url, default_headers=messages.HEADERS)
        self._discovery = Discovery(self.client, settings)
        self._hung_until = 0.0

    async def profile(self) -> ModelProfile:
        await self._discovery.ask_once()
        return ModelProfile(
            self._discovery.context_tokens,
            tools="tools" not in self._dialect.refused,
            json_schema="json_schema" not in self._dialect.refused,
            small=self._discovery.small,
            foreign_cost=self._dialect.foreign_cost,
            vision=self._discovery.vision,
        )

    async def complete(
        self,
        request: ModelRequest,
        stop: Stop | None = None,
        watch: OnText | None = None,
        *,
        billed: list[Usage] | None = None,
        wait_seconds: float | None = None,
    ) -> Reply:
        """Return a reply without its thinking, or raise a Failure that names the cause.

        `billed` gets the usage of each attempt, even of one that fails or is cancelled. `wait_seconds` is how long a
        busy server is waited for, if that should be less than the timeout.
        """
        await self._discovery.ask_once()
        call = ModelCall(request, self._dialect, min(wait_seconds or self.settings.timeout, self.settings.timeout))
        attempt, out_of_room = call.prepare(self._discovery.context_tokens), None
        # Without this, an attempt whose thinking filled the cap could be repeated as it was.
        while attempt.body != out_of_room:
            last = attempt
            try:
                return await self._request(last, call, stop, watch, [] if billed is None else billed)
            except OutOfRoom:
                call.make_room(last)
                attempt, out_of_room = call.prepare(self._discovery.context_tokens), last.body
            except ModelError as error:
                log.info("The model server gave no whole reply (status %d)", error.status)
                self._learn(error, last, call)
                attempt = call.prepare(self._discovery.context_tokens)
                if attempt == last and error.unexplained:
                    call.shorten_once(last)
                    attempt = call.prepare(self._discovery.context_tokens)
                if attempt != last or await call.wait_to_retry(error):
                    continue
                if call.broken_reply:
                    break
                if error.about_images and any(message.images for message in last.prompt):
                    raise Failure("cannot_see") from None
                raise error.to_failure(self.settings) from None
        if not call.broken_reply:
            raise ModelUnavailable("model_thinking")
        return call.broken_reply

    def _learn(self, error: ModelError, attempt: Attempt, call: ModelCall) -> None:
        if error.overflow:
            if error.context_tokens >= MIN_CONTEXT:
                self._discovery.stated_context = error.context_tokens
            sent = min(attempt.prompt_tokens + attempt.max_tokens, attempt.context_tokens)
            if sent <= self._discovery.context_tokens:
                call.guess_context(attempt)
        elif error.stale_reasoning:
            call.drop_reasoning()
        else:
            self._dialect.learn(error, attempt.body)

    async def _request(
        self, attempt: Attempt, call: ModelCall, stop: Stop | None, watch: OnText | None, billed: list[Usage]
    ) -> Reply:
        stream = self._open_stream(attempt, stop, watch)
        cancelled = False
        try:
            await self._follow(stream, attempt)
            is_ollama = stream.reply.fingerprint == "fp_ollama"
            await self._discovery.ask_again_if_needed(is_ollama=is_ollama)
            if is_ollama and self._discovery.context_tokens < min(attempt.prompt_tokens, attempt.context_tokens):
                # Ollama has dropped the start of the prompt, so nothing of this reply can be trusted.
                stream.text = ""
                raise ModelError(413)
            if self._dialect.starts_in_thinking is None and may_lack_opener(stream.reply.raw_text):
                await self._test_for_missing_opener(billed)
            return call.finish(stream, attempt)
        except (ModelError, OutOfRoom):
            call.keep_broken(stream, attempt)
            raise
        except asyncio.CancelledError:
            cancelled = True
            raise
        finally:
            if cancelled or not stream.reply.is_empty:
                billed.append(stream.reply.usage(attempt.prompt_tokens))

    async def _test_for_missing_opener(self, billed: list[Usage]) -> None:
        """Find out whether the server's replies start inside thinking, by a question whose answer can hold no tag."""
        attempt = ModelCall(_PLAIN_REQUEST, self._dialect, 0).prepare(self._discovery.context_tokens)
        stream = self._open_stream(attempt, None, None)
        with suppress(ModelError, ModelUnavailable):
            await self._follow(stream, attempt)
            raw = stream.reply.raw_text
            self._dialect.starts_in_thinking = may_lack_opener(raw) and "OK" in strip_thinking(raw, already_open=True)
        if not stream.reply.is_empty:
            billed.append(stream.reply.usage(attempt.prompt_tokens))

    def _open_stream(self, attempt: Attempt, stop: Stop | None, watch: OnText | None) -> ReplyStream:
        return ReplyStream(attempt.wire.read_event, stop, watch, starts_in_thinking=self._dialect.starts_in_thinking)

    async def _follow(self, stream: ReplyStream, attempt: Attempt) -> None:
        first_event_seconds = timeout = self.settings.timeout
        # Questions that were queued behind a hung server should not each wait as long as the first.
        if time.monotonic() < self._hung_until:
            first_event_seconds = min(timeout, max(timeout / 10, MIN_FIRST_EVENT_SECONDS))
        send = partial(stream_events, self.client, attempt.wire.PATH, attempt.body)
        try:
            await stream.follow(send, first_event_seconds, timeout)
        except TimeoutError:
            if first_event_seconds == timeout:
                self._hung_until = time.monotonic() + timeout
            raise ModelUnavailable("model_slow", seconds=timeout) from None
        self._hung_until = 0
