"""This module says what a search provider is asked and gives back, and joins several providers into one."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Protocol, Self

from askhop.core.records import Passage, Source
from askhop.core.strings import clip
from askhop.core.tool import ToolError
from askhop.runtime.fallback_chain import COOLDOWN_SECONDS, Cooldown, FallbackChain

log = logging.getLogger(__name__)

Recency = Literal["day", "week", "month", "year"]

MAX_RESULT_LENGTH = 4000
MAX_TITLE_LENGTH = 200
MAX_URL_LENGTH = 2000
MAX_RESULTS = 20
CACHE_SIZE = 256
CACHE_SECONDS = 600

_RELATIVE_DATE = re.compile(r"(\d{1,3}) (minute|hour|day)s? ago")


@dataclass(frozen=True)
class Query:
    text: str
    language: str = "en"
    recent: Recency | None = None

    @property
    def wants_news(self) -> bool:
        return self.recent in ("day", "week")


@dataclass(frozen=True)
class Results:
    passages: list[Passage]
    """There is one passage for each result, best first."""
    notes: tuple[str, ...] = ()
    """The notes say what the model should know about the results."""

    @classmethod
    def unfiltered(cls, passages: list[Passage], query: Query) -> Self:
        """Return the results of an engine that knows nothing of `query.recent`, with a note that says so."""
        warning = f"This engine cannot filter by date, so the results may be older than a {query.recent}."
        return cls(passages, (warning,) if query.recent else ())


@dataclass(frozen=True)
class Article:
    text: str
    source: Source
    note: str = ""


class SearchProvider(Protocol):
    async def search(self, query: Query) -> Results:
        """Return the results, or raise a ToolError that quotes neither the query nor a key."""


class Encyclopedia(SearchProvider, Protocol):
    async def load_article(self, title: str, language: str) -> Article | None: ...


class Busy(ToolError):
    """Busy is raised by a provider that works but has no room for this query, so it need not cool down."""


def parse_result(title: Any, url: Any, text: Any, date: Any = "") -> Passage:
    """Make a result from a provider's fields, which may be missing or of any size."""
    url = url if isinstance(url, str) and len(url) <= MAX_URL_LENGTH else ""
    title = clip(str(title or url), MAX_TITLE_LENGTH)
    return Passage(clip(str(text or ""), MAX_RESULT_LENGTH), Source(title, url), _parse_date(str(date)[:50]))


def _parse_date(text: str) -> str:
    if ago := _RELATIVE_DATE.fullmatch(text):
        return (datetime.now(UTC) - timedelta(**{f"{ago[2]}s": int(ago[1])})).date().isoformat()
    with suppress(ValueError):
        return datetime.fromisoformat(text).date().isoformat()
    with suppress(ValueError):
        return time.strftime("%Y-%m-%d", time.strptime(text, "%b %d, %Y"))
    with suppress(ValueError):
        return parsedate_to_datetime(text).date().isoformat()
    return ""


class ProviderChain:
    """A ProviderChain asks providers in order until one finds something, and keeps recent results in memory."""

    def __init__(
        self, providers: Mapping[str, SearchProvider], seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._providers, self._seconds, self._clock = providers, seconds, clock
        self._cache: dict[Query, tuple[float, Results]] = {}
        self._cooldowns = {name: Cooldown(clock) for name in providers}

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
        chain = FallbackChain(self._cooldowns)
        for name in chain:
            try:
                results = await self._ask(name, query)
            except ToolError as error:
                log.warning("%s", error)
                chain.fail(name, error, 0 if isinstance(error, Busy) else COOLDOWN_SECONDS)
                continue
            if results.passages:
                notes = [str(cause) for cause in chain.failures.values()]
                if notes:
                    notes.append(f"These results come from {name} instead.")
                return replace(results, notes=(*notes, *results.notes))
        causes = tuple(map(str, chain.failures.values()))
        if chain.all_failed:
            raise ToolError(f"The search failed. {' '.join(causes)}", cause="search")
        return Results([], causes)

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
        useful = dict.fromkeys(passage for passage in results.passages if passage.text.strip())
        return replace(results, passages=list(useful)[:MAX_RESULTS])
