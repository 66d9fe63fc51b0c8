"""This module finds a model's context and size, from what its provider publishes or its server reports."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import openai

from askhop.models.providers import PROVIDERS, identify_provider
from askhop.settings import ModelSettings

SECONDS = 2
DEFAULT_CONTEXT = 32_768
# Models that are sold as 8B count just over this.
SMALL_PARAMETERS = 7.9e9
# Ollama does not report an overflow: it drops the start of the prompt.
OLLAMA_CONTEXT, OLLAMA_PORT = 4096, 11434
# OpenAI keeps this much of a larger context for the reply, whatever the cap on it.
OPENAI_OUTPUT = 128_000
# These are the names used by vLLM, by OpenRouter and Together, by Groq and by Mistral.
CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_ODD_SHAPE = AttributeError, TypeError, LookupError, ValueError, StopIteration


@dataclass
class ModelFacts:
    context_tokens: int = 0
    """The size is 0 where it is not known."""
    small: bool = False
    vision: bool = True
    provisional: bool = False
    """The server was down, or had not loaded the model, so it may tell more once it has answered."""


class Discovery:
    """A Discovery asks a server about its model, and holds what is known so far."""

    def __init__(self, client: openai.AsyncOpenAI, settings: ModelSettings) -> None:
        self.stated_context = 0
        """This is the size that the server stated when a prompt overflowed."""
        self._client, self._settings = client, settings
        self._facts = ModelFacts()
        self._times_asked = 0
        self._asking = asyncio.Lock()

    @property
    def context_tokens(self) -> int:
        known = self._settings.context_tokens or self._facts.context_tokens
        return min(filter(None, (known, self.stated_context)), default=DEFAULT_CONTEXT)

    @property
    def small(self) -> bool:
        return self._facts.small if self._settings.small == "auto" else self._settings.small == "on"

    @property
    def vision(self) -> bool:
        return self._facts.vision

    async def ask_once(self) -> None:
        await self._ask(at_most=1, is_ollama=False)

    async def ask_again_if_needed(self, *, is_ollama: bool) -> None:
        """Ask a server that has just answered, since it has now loaded its model and can tell more."""
        if self._facts.provisional or (is_ollama and not self._facts.context_tokens):
            await self._ask(at_most=2, is_ollama=is_ollama)

    async def _ask(self, *, at_most: int, is_ollama: bool) -> None:
        async with self._asking:
            if self._times_asked < at_most:
                self._facts = await _find_facts(self._client, self._settings, is_ollama=is_ollama)
                self._times_asked += 1


async def _find_facts(client: openai.AsyncOpenAI, settings: ModelSettings, *, is_ollama: bool) -> ModelFacts:
    """Return what can be learnt of a model. A server that tells nothing leaves the facts unknown."""
    if settings.local:
        return ModelFacts(small=True)
    provider = identify_provider(settings.base_url)
    if provider and PROVIDERS[provider].context_tokens:
        return ModelFacts(await asyncio.to_thread(_look_up_context, provider, settings.name))
    base = settings.base_url.rstrip("/")
    root = base.removesuffix("/v1")
    listed, props, running = await asyncio.gather(
        *(_get(client, url) for url in (f"{base}/models", f"{root}/props", f"{root}/api/ps"))
    )
    facts = ModelFacts(provisional=listed is None)
    with suppress(*_ODD_SHAPE):
        _read_listing(facts, listed, settings.name)
    with suppress(*_ODD_SHAPE):
        facts.context_tokens = int(props["default_generation_settings"]["n_ctx"]) or facts.context_tokens
    with suppress(*_ODD_SHAPE):
        facts.vision = bool(props["modalities"]["vision"])
    is_ollama |= client.base_url.port == OLLAMA_PORT or (isinstance(running, dict) and "models" in running)
    # Ollama passes its cloud's models on, with their full context.
    if is_ollama and not settings.name.endswith("cloud"):
        facts = ModelFacts(OLLAMA_CONTEXT, provisional=True)
        with suppress(*_ODD_SHAPE):
            _read_ollama(facts, running, settings.name)
    if is_ollama:
        shown = await _get(client, f"{root}/api/show", {"model": settings.name})
        with suppress(*_ODD_SHAPE):
            facts.vision = "vision" in shown["capabilities"]
    return facts


def _look_up_context(provider: str, name: str) -> int:
    from genai_prices.data_snapshot import get_snapshot

    tokens = None
    with suppress(LookupError):
        tokens = get_snapshot().find_provider_model(name, None, provider, None)[1].context_window
    if tokens and provider == "openai" and tokens > 2 * OPENAI_OUTPUT:
        tokens -= OPENAI_OUTPUT
    return tokens or PROVIDERS[provider].context_tokens


async def _get(client: openai.AsyncOpenAI, url: str, body: dict[str, str] | None = None) -> Any:
    """Return a page's JSON, or None if the server could not answer just now. With a `body`, the request is a POST."""
    try:
        async with asyncio.timeout(SECONDS):
            return await (client.post(url, body=body, cast_to=object) if body else client.get(url, cast_to=object))
    except openai.APIStatusError as error:
        return None if error.status_code >= 500 else {}
    except (openai.APIError, TimeoutError, ValueError):
        return None


def _read_listing(facts: ModelFacts, listed: Any, name: str) -> None:
    models = listed if isinstance(listed, list) else listed["data"]
    # llama.cpp serves its one model under any name, and OpenRouter's names take suffixes such as ":nitro".
    by_name = {model["id"]: model for model in models}
    is_llama_cpp = len(models) == 1 and "meta" in models[0]
    model = models[0] if is_llama_cpp else by_name.get(name) or by_name[name.partition(":")[0]]
    facts.vision = "image" in (model.get("architecture") or {}).get("input_modalities", ["image"])
    meta = model.get("meta") or {}
    facts.small = 0 < meta.get("n_params", 0) < SMALL_PARAMETERS
    facts.context_tokens = int(next(filter(None, [meta.get("n_ctx"), *map(model.get, CONTEXT_FIELDS)])))


def _read_ollama(facts: ModelFacts, running: Any, name: str) -> None:
    model = next(model for model in running["models"] if model["name"] in (name, f"{name}:latest"))
    facts.context_tokens, facts.provisional = int(model.get("context_length") or OLLAMA_CONTEXT), False
    if size := re.fullmatch(r"([\d.]+)([MB])", model["details"]["parameter_size"]):
        facts.small = float(size[1]) * (1e9 if size[2] == "B" else 1e6) < SMALL_PARAMETERS
