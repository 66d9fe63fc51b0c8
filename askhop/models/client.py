"""The client for any OpenAI-compatible chat server. It learns each server's habits from its replies."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai
from openai.types.chat import ChatCompletionChunk

from askhop.locales.catalogue import Failure
from askhop.models.errors import Refusal
from askhop.models.thinking import lacks_opener, visible
from askhop.settings import ModelSettings, secret
from askhop.text.tokens import estimate, fit, size
from strategies.model import ModelProfile, ModelRequest, Reply, ToolsUnsupported, Usage
from strategies.records import Message
from strategies.text import storable

log = logging.getLogger(__name__)

RETRY_DELAYS = (0.3, 1.5)
DEFAULT_CONTEXT = 32_768
# Ollama does not report an overflow: it drops the start of the prompt.
OLLAMA_CONTEXT, OLLAMA_PORT = 4096, 11434
THINKING_TOKENS = 8192
# How long to read on past a stop, while a closing </think> may yet show that the stop was inside thinking.
GRACE_SECONDS = 1.0


@dataclass
class _Stream:
    """What has arrived of one reply."""

    raw: str = ""
    thought: int = 0
    finish: str | None = None
    usage: openai.types.CompletionUsage | None = None
    fingerprint: str | None = None

    def add(self, chunk: ChatCompletionChunk) -> bool:
        """Take in a chunk, and say whether it had text."""
        try:
            self.fingerprint = chunk.system_fingerprint
            if chunk.usage and chunk.usage.prompt_tokens and chunk.usage.completion_tokens:
                self.usage = chunk.usage
            if not chunk.choices:
                return False
            delta = chunk.choices[0].delta
            self.finish = chunk.choices[0].finish_reason or self.finish
            self.thought += len(getattr(delta, "reasoning_content", None) or getattr(delta, "reasoning", None) or "")
            text = getattr(delta, "content", None) or getattr(delta, "refusal", None) or ""
            self.raw += text
        except (AttributeError, TypeError, KeyError):
            # The SDK passes on any JSON, whatever its shape.
            raise Refusal(200) from None
        return bool(text)

    def text(self, *, already_open: bool) -> str:
        return visible(storable(self.raw), already_open=already_open)


def connect(url: str, key_variable: str, *, required: bool) -> openai.AsyncOpenAI:
    key = secret(key_variable)
    if required and not key:
        raise Failure("no_key" if key_variable == "OPENAI_API_KEY" else "no_other_key", variable=key_variable)
    timeout = openai.Timeout(None, connect=10)
    return openai.AsyncOpenAI(api_key=key or "none", base_url=url, max_retries=0, timeout=timeout)


class ModelClient:
    def __init__(self, settings: ModelSettings, key_variable: str = "OPENAI_API_KEY") -> None:
        self.settings = settings
        # Servers on plain HTTP are local ones, which take any key.
        needs_key = bool(key_variable) and settings.base_url.startswith("https://")
        self.client = connect(settings.base_url, key_variable, required=needs_key)
        self.resting_until = 0.0
        is_ollama = urlsplit(settings.base_url).port == OLLAMA_PORT
        self.context = settings.context_tokens or (OLLAMA_CONTEXT if is_ollama else DEFAULT_CONTEXT)
        self._refused: set[str] = set()
        self._thinks = False
        self._opens_silently: bool | None = None

    async def profile(self) -> ModelProfile:
        return ModelProfile(self.context, tools=False, small=self.settings.local)

    async def complete(
        self,
        request: ModelRequest,
        stop: Callable[[str], bool] | None = None,
        watch: Callable[[str], None] | None = None,
    ) -> Reply:
        """A whole reply without its thinking, or a Failure that names the cause."""
        if request.tools:
            raise ToolsUnsupported
        messages = request.messages
        wanted = request.max_tokens or self.settings.answer_tokens
        delays, context = list(RETRY_DELAYS), self.context
        try:
            async with asyncio.timeout(self.settings.timeout):
                while True:
                    prompt = fit(messages, self.context - min(wanted, self.context // 4))
                    parameters = self._parameters(prompt, wanted)
                    try:
                        return await self._request(prompt, parameters, stop, watch)
                    except Refusal as refusal:
                        log.info("The model server gave no whole reply (status %d)", refusal.status)
                        if self._adapt(refusal, prompt, parameters):
                            continue
                        if refusal.about_images and any(message.images for message in prompt):
                            raise Failure("cannot_see") from None
                        if refusal.overflow:
                            # Trimming did not help, so later prompts need not pay for it.
                            self.context = context
                        if not (refusal.passing and delays) or refusal.retry_after > 30:
                            raise refusal.failure(self.settings) from None
                        await asyncio.sleep(max(delays.pop(0), refusal.retry_after))
        except TimeoutError:
            raise Failure("model_slow", seconds=self.settings.timeout) from None

    def _parameters(self, prompt: list[Message], wanted: int) -> dict[str, Any]:
        # Ollama reads only the older name, and OpenAI refuses it, so the older name goes first.
        name = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        parameters = {
            name: max(min(wanted + THINKING_TOKENS * self._thinks, self.context - size(prompt)), 16),
            "temperature": self.settings.temperature,
            "stream_options": {"include_usage": True},
        }
        return {name: value for name, value in parameters.items() if name not in self._refused}

    def _adapt(self, refusal: Refusal, prompt: list[Message], sent: dict[str, Any]) -> bool:
        """Learn from a refusal, and say whether the next request will differ."""
        if refusal.overflow:
            asked = size(prompt) + sent.get("max_tokens", sent.get("max_completion_tokens", 0))
            # Where the server's stated size should have been enough, our estimate was low.
            stated = refusal.context_size or asked
            smaller = stated if stated < asked else asked * 2 // 3
            if smaller < 256:
                return False
            self.context = min(self.context, smaller)
            return True
        refused = next((name for name in refusal.parameters if name in sent), None)
        if refused:
            self._refused.add(refused)
        return refused is not None

    async def _request(
        self,
        prompt: list[Message],
        parameters: dict[str, Any],
        stop: Callable[[str], bool] | None,
        watch: Callable[[str], None] | None,
    ) -> Reply:
        stream = _Stream()
        messages: Any = [{"role": message.role, "content": _content(message)} for message in prompt]
        try:
            chunks = await self.client.chat.completions.create(
                model=self.settings.name,
                messages=messages,
                stream=True,
                extra_body=parameters | self.settings.extra,
            )
            async with chunks:
                if "json" in chunks.response.headers.get("content-type", ""):
                    await chunks.response.aread()
                    raise Refusal(200, chunks.response.json())
                stopped = await self._read(chunks, stream, size(prompt), stop, watch)
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise Refusal(error.status_code, error.body, float(wait) if wait.isdecimal() else 0) from None
        except openai.APIConnectionError:
            raise Refusal(200 if stream.raw else 0) from None
        except (openai.APIError, ValueError) as error:
            raise Refusal(200, getattr(error, "body", "")) from None

        # Only a reply that ran to its end shows that no closing tag was on its way.
        if lacks_opener(stream.raw) or (stream.finish == "stop" and stream.raw.strip()):
            self._opens_silently = lacks_opener(stream.raw)
        text = stream.text(already_open=bool(self._opens_silently)).strip()
        # Thinking counts against the cap on output, and can use it all up.
        details = stream.usage and stream.usage.completion_tokens_details
        inline = visible(stream.raw) != stream.raw.lstrip()
        self._thinks |= bool(stream.thought or inline or (details and details.reasoning_tokens))
        self._thinks |= not text and stream.finish == "length"
        if not text or not (stopped or stream.finish) or stream.finish == "error":
            raise Refusal(200)
        return Reply(
            text,
            usage=Usage(
                stream.usage.prompt_tokens if stream.usage else size(prompt),
                stream.usage.completion_tokens if stream.usage else estimate(stream.raw) + stream.thought // 4,
            ),
            cut_short=not stopped and stream.finish in ("length", "content_filter"),
        )

    async def _read(
        self,
        chunks: openai.AsyncStream[ChatCompletionChunk],
        stream: _Stream,
        prompt_tokens: int,
        stop: Callable[[str], bool] | None,
        watch: Callable[[str], None] | None,
    ) -> bool:
        """Read until the reply ends or `stop` is true of it, and say whether it was."""
        stopped, next_look = False, 0.0
        try:
            async with asyncio.timeout(None) as grace:
                async for chunk in chunks:
                    has_text = stream.add(chunk)
                    if stream.fingerprint == "fp_ollama" and not self.settings.context_tokens:
                        self.context = min(self.context, OLLAMA_CONTEXT)
                        if prompt_tokens > OLLAMA_CONTEXT:
                            raise Refusal(413, f"n_ctx: {OLLAMA_CONTEXT}")
                    if not has_text or len(stream.raw) < next_look:
                        continue
                    # Each look reads the whole reply, so a long one is looked at less often.
                    next_look = len(stream.raw) * 1.01
                    text = stream.text(already_open=bool(self._opens_silently))
                    stopped = bool(text and stop and stop(text))
                    if watch:
                        watch(text)
                    if not stopped:
                        grace.reschedule(None)
                    elif self._opens_silently is not None:
                        break
                    elif grace.when() is None:
                        grace.reschedule(asyncio.get_running_loop().time() + GRACE_SECONDS)
        except TimeoutError:
            pass
        return stopped


def _content(message: Message) -> str | list[dict[str, Any]]:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
    return [{"type": "text", "text": message.content}, *images] if images else message.content
