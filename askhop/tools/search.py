"""Web search: asks one provider after another, and remembers recent results in memory."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Protocol

from askhop.text.passages import cut, listed
from askhop.text.ranking import rank
from askhop.tools.providers import Busy
from askhop.tools.tool import ToolError
from strategies.records import Observation, Passage

log = logging.getLogger(__name__)

DESCRIPTION = "Searches the web for facts and news; the input is a short question or a few keywords."

RESULTS = 8
PASSAGES_PER_RESULT = 6
MAX_QUERY = 400
CACHE_SIZE = 256
CACHE_SECONDS = 600
REST_SECONDS = 60


class Provider(Protocol):
    async def search(self, query: str, language: str) -> list[Passage]: ...


class Search:
    def __init__(
        self, providers: Mapping[str, Provider], seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._providers, self._seconds, self._clock = providers, seconds, clock
        self._cache: dict[tuple[str, str], tuple[float, Observation]] = {}
        self._resting: dict[str, tuple[float, str]] = {}
        """For each provider that failed: until when it is passed over, and why."""

    async def run(self, query: str, language: str) -> Observation:
        query = " ".join(query.split())[:MAX_QUERY]
        if not query:
            raise ToolError("Give some words to search for.")
        key = (query.casefold(), language)
        if (cached := self._cache.get(key)) and cached[0] > self._clock():
            return cached[1]
        passages = await self._first_results(query, language)
        if not passages:
            return Observation("The search found nothing.")
        observation = Observation(listed(rank(query, passages)[:3]), passages)
        self._cache.pop(key, None)
        self._cache[key] = (self._clock() + CACHE_SECONDS, observation)
        if len(self._cache) > CACHE_SIZE:
            del self._cache[next(iter(self._cache))]
        return observation

    async def _first_results(self, query: str, language: str) -> tuple[Passage, ...]:
        causes = {name: cause for name, (until, cause) in self._resting.items() if until > self._clock()}
        if len(causes) == len(self._providers):
            # With none left, the one that has rested longest gets another chance.
            del causes[min(causes, key=self._resting.__getitem__)]
        for name in [name for name in self._providers if name not in causes]:
            try:
                if passages := await self._ask(name, query, language):
                    return passages
            except ToolError as error:
                log.warning("%s", error)
                causes[name] = str(error)
                if not isinstance(error, Busy):
                    self._resting[name] = (self._clock() + REST_SECONDS, str(error))
        if len(causes) == len(self._providers):
            raise ToolError(f"The search failed. {' '.join(causes.values())}")
        return ()

    async def _ask(self, name: str, query: str, language: str) -> tuple[Passage, ...]:
        try:
            async with asyncio.timeout(self._seconds):
                results = await self._providers[name].search(query, language)
        except TimeoutError:
            raise ToolError(f"{name} gave no answer within {self._seconds:g} seconds.") from None
        except ToolError:
            raise
        except Exception as error:
            # Replies change shape without notice. The error's own message could quote the query.
            raise ToolError(f"{name} failed with {type(error).__name__}.") from None
        self._resting.pop(name, None)
        useful = [result for result in results if result.text.strip()][:RESULTS]
        return tuple(p for r in useful for p in cut(r.text, r.source, r.date)[:PASSAGES_PER_RESULT])
