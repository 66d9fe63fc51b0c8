"""Asks one search provider after another, and remembers recent results in memory."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import httpx

from askhop.core.tool import ToolError
from askhop.core.translator import Failure
from askhop.features.web.duckduckgo import DuckDuckGo
from askhop.features.web.search_apis import Brave, SearXNG, SerpAPI, Tavily
from askhop.features.web.search_provider import REST_SECONDS, Busy, Provider, Query, Results
from askhop.features.web.wikipedia import Wikipedia
from askhop.settings import SearchSettings, secret

log = logging.getLogger(__name__)

MAX_RESULTS = 20
CACHE_SIZE = 256
CACHE_SECONDS = 600


def build_providers(settings: SearchSettings, client: httpx.AsyncClient) -> dict[str, Provider]:
    """The providers that the settings name, in their order."""
    builders: dict[str, Callable[[], Provider]] = {
        "duckduckgo": lambda: DuckDuckGo(settings.timeout),
        "wikipedia": lambda: Wikipedia(client, settings.wikipedia_url),
        "searxng": lambda: SearXNG(client, settings.searxng_url),
        "brave": lambda: Brave(client, settings.brave_url, _read_key("brave", "https://brave.com/search/api/")),
        "tavily": lambda: Tavily(client, settings.tavily_url, _read_key("tavily", "https://tavily.com")),
        "serpapi": lambda: SerpAPI(client, settings.serpapi_url, _read_key("serpapi", "https://serpapi.com")),
    }
    return {name: builders[name]() for name in settings.providers}


def _read_key(provider: str, site: str) -> str:
    variable = f"{provider.upper()}_API_KEY"
    if not (key := secret(variable)):
        raise Failure("no_search_key", variable=variable, site=site, provider=provider)
    return key


class ProviderChain:
    """A provider made of others. The first that finds something answers, and one that fails rests for a while."""

    def __init__(
        self, providers: Mapping[str, Provider], seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._providers, self._seconds, self._clock = providers, seconds, clock
        self._cache: dict[Query, tuple[float, Results]] = {}
        self._resting: dict[str, tuple[float, str]] = {}
        """For each provider that failed: until when it is passed over, and why."""

    async def search(self, query: Query) -> Results:
        key = replace(query, text=query.text.casefold())
        if (cached := self._cache.get(key)) and cached[0] > self._clock():
            return cached[1]
        results = await self._find_first(query)
        if results.passages:
            self._cache.pop(key, None)
            self._cache[key] = (self._clock() + CACHE_SECONDS, results)
            if len(self._cache) > CACHE_SIZE:
                del self._cache[next(iter(self._cache))]
        return results

    async def _find_first(self, query: Query) -> Results:
        resting = {name: rest for name, rest in self._resting.items() if rest[0] > self._clock()}
        if len(resting) == len(self._providers):
            # With none left, the one that has rested longest gets another chance.
            del resting[min(resting, key=resting.__getitem__)]
        causes = []
        for name in self._providers:
            if name in resting:
                causes.append(resting[name][1])
                continue
            try:
                results = await self._ask(name, query)
            except ToolError as error:
                log.warning("%s", error)
                causes.append(str(error))
                if not isinstance(error, Busy):
                    self._resting[name] = (self._clock() + REST_SECONDS, str(error))
                continue
            if results.passages:
                fallback = [*causes, f"These results come from {name} instead."] if causes else []
                return replace(results, notes=(*fallback, *results.notes))
        if len(causes) == len(self._providers):
            raise ToolError(f"The search failed. {' '.join(causes)}")
        return Results([], tuple(causes))

    async def _ask(self, name: str, query: Query) -> Results:
        try:
            async with asyncio.timeout(self._seconds):
                results = await self._providers[name].search(query)
        except TimeoutError:
            raise ToolError(f"{name} gave no answer within {self._seconds:g} seconds.") from None
        except ToolError:
            raise
        except Exception as error:
            # Replies change shape without notice. The error's own message could quote the query.
            raise ToolError(f"{name} failed with {type(error).__name__}.") from None
        self._resting.pop(name, None)
        useful = dict.fromkeys(passage for passage in results.passages if passage.text.strip())
        return replace(results, passages=list(useful)[:MAX_RESULTS])
