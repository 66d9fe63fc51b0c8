"""This module searches with no key, through DuckDuckGo and the other engines that ddgs can read."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Callable, Sequence

from askhop.core.records import Passage
from askhop.core.tool import ToolError
from askhop.features.web.search_provider import Busy, Query, Results, parse_result
from askhop.runtime.background import run_in_own_thread
from askhop.runtime.fallback_chain import COOLDOWN_SECONDS, Cooldown, FallbackChain
from askhop.runtime.proxies import find_proxy

log = logging.getLogger(__name__)

# Mojeek is last because it cannot filter by date. Bing's news is absent because ddgs dates "3 hours ago" 3 days back.
WEB_ENGINES = ("duckduckgo", "brave", "startpage", "yahoo", "mojeek")
NEWS_ENGINES = ("duckduckgo", "yahoo")
NEWS_RESULTS = 8

BLOCK_SECONDS = 30 * 60
"""A block lasts tens of minutes."""
PACE_SECONDS = 1.0
BURST = 3
"""The searches of one reply go out together. Further ones keep to the pace."""

# This matches only an attribute, since a page of results repeats the query, which may hold the same word.
_CHALLENGE = re.compile(r"""\s(?:id|class)=["']challenge-form["']""")

# DuckDuckGo names its regions as country-language.
_REGIONS = {
    "en": "us-en", "zh": "cn-zh", "ja": "jp-jp", "ko": "kr-kr", "ru": "ru-ru", "uk": "ua-uk", "ar": "xa-ar",
    "he": "il-he", "el": "gr-el", "th": "th-th", "es": "es-es", "fr": "fr-fr", "de": "de-de", "pt": "br-pt",
    "it": "it-it", "nl": "nl-nl", "pl": "pl-pl", "tr": "tr-tr", "id": "id-id", "vi": "vn-vi",
}  # fmt: skip


class Blocked(ToolError):
    """Blocked is raised when an engine takes our address for a robot's."""


class DuckDuckGo:
    """DuckDuckGo is the provider that asks duckduckgo.com, and other engines while that one fails."""

    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        # Each gets half of the time, so that one that hangs leaves some for the next.
        self._web = [Engine("text", name, seconds / 2, clock) for name in WEB_ENGINES]
        self._news = [Engine("news", name, seconds / 2, clock) for name in NEWS_ENGINES]

    async def search(self, query: Query) -> Results:
        if not query.wants_news:
            return await _ask_in_order(self._web, query)
        # News has dates, but weather, prices and scores are on ordinary pages.
        news, web = await asyncio.gather(self._try(self._news, query), self._try(self._web, query))
        if isinstance(news, ToolError):
            news = Results([], ("The search of news sites failed.",))
        stories = news.passages[:NEWS_RESULTS]
        if isinstance(web, ToolError):
            if not stories:
                raise web
            web = Results([], ("Only news sites could be searched.",))
        known = {story.source.url for story in stories}
        pages = [page for page in web.passages if page.source.url not in known]
        return Results([*stories, *pages], (*news.notes, *web.notes))

    async def _try(self, engines: Sequence["Engine"], query: Query) -> Results | ToolError:
        """Ask the engines, but give up before the provider's time is over, which would lose the other half too."""
        try:
            async with asyncio.timeout(self._seconds * 0.9):
                return await _ask_in_order(engines, query)
        except TimeoutError:
            return ToolError("DuckDuckGo gave no answer in time.")
        except ToolError as error:
            return error


async def _ask_in_order(engines: Sequence["Engine"], query: Query) -> Results:
    # An engine that has blocked us is left alone even if no other is left, since asking would prolong the block.
    chain = FallbackChain({engine: engine.cooldown for engine in engines}, last_resort=False)
    for engine in chain:
        try:
            results = await engine.search(query)
        except Busy as error:
            chain.fail(engine, error, seconds=0)
        except ToolError as error:
            log.warning("%s", error)
            chain.fail(engine, error, BLOCK_SECONDS if isinstance(error, Blocked) else COOLDOWN_SECONDS)
        else:
            # Only DuckDuckGo's challenge page is known to us. Another engine's looks like an empty result.
            if results.passages or engine is engines[0]:
                return results
    # Each engine cools down by itself, so the provider as a whole need not.
    raise Busy(f"{chain.failures[engines[0]]} No engine behind it gave results.")


class Engine:
    """An Engine is one of ddgs's search engines, which is asked at a pace that it tolerates."""

    def __init__(self, category: str, name: str, seconds: float, clock: Callable[[], float]) -> None:
        self.category, self.name, self.seconds, self.clock = category, name, seconds, clock
        self.cooldown = Cooldown(clock)
        self._free_at = -math.inf

    @property
    def label(self) -> str:
        return "DuckDuckGo" if self.name == "duckduckgo" else self.name.title()

    async def search(self, query: Query) -> Results:
        await self._keep_pace()
        passages = await run_in_own_thread(lambda: self._fetch(query))
        return Results.unfiltered(passages, query) if self.name == "mojeek" else Results(passages)

    async def _keep_pace(self) -> None:
        now = self.clock()
        start = max(self._free_at, now - (BURST - 1) * PACE_SECONDS)
        if start - now > self.seconds / 2:
            raise Busy(f"{self.label} has too many searches waiting.")
        self._free_at = start + PACE_SECONDS
        await asyncio.sleep(max(start - now, 0))

    def _fetch(self, query: Query) -> list[Passage]:
        # We use the engine itself, since DDGS.text reports a block as "no results", reorders the results,
        # and waits in threads that hold up the process's exit.
        from ddgs.engines import ENGINES

        region, period = _REGIONS.get(query.language, "wt-wt"), query.recent and query.recent[0]
        try:
            kind = ENGINES[self.category][self.name]
            engine = kind(proxy=_find_proxy(kind.search_url), timeout=math.ceil(self.seconds))
            payload = engine.build_payload(query.text, region, "moderate", period, 1)
            field = "params" if engine.search_method == "GET" else "data"
            response = engine.http_client.request(engine.search_method, engine.search_url, **{field: payload})
            if response.status_code in (202, 403, 429) or _CHALLENGE.search(response.text):
                raise Blocked(f"{self.label} is blocking searches for now.")
            if response.status_code != 200:
                raise ToolError(f"{self.label} answered with an error (HTTP {response.status_code}).")
            found = engine.post_extract_results(engine.extract_results(response.text))
        except ToolError:
            raise
        except Exception as error:
            # Pages change shape without notice, and the error's own message quotes the query.
            raise ToolError(f"{self.label} cannot be reached or read ({type(error).__name__}).") from None
        if self.category == "news":
            return [parse_result(story.title, story.url, story.body, story.date) for story in found if story.url]
        return [parse_result(page.title, page.href, page.body) for page in found if page.href]


def _find_proxy(url: str) -> str | None:
    proxy = find_proxy(url)
    # As in httpx, a SOCKS proxy resolves names itself.
    return proxy and proxy.replace("socks5://", "socks5h://")
