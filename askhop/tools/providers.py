"""Web search engines. Each gives one passage for each result, best first, or raises ToolError."""

import asyncio
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from askhop.runtime.threads import in_own_thread
from askhop.tools.tool import ToolError
from askhop.tools.web import get_json
from strategies.records import Passage, Source

# DuckDuckGo's regions, as country-language.
_REGIONS = {
    "en": "us-en", "zh": "cn-zh", "ja": "jp-jp", "ko": "kr-kr", "ru": "ru-ru", "uk": "ua-uk", "ar": "xa-ar",
    "he": "il-he", "el": "gr-el", "th": "th-th", "es": "es-es", "fr": "fr-fr", "de": "de-de", "pt": "br-pt",
    "it": "it-it", "nl": "nl-nl", "pl": "pl-pl", "tr": "tr-tr", "id": "id-id", "vi": "vn-vi",
}  # fmt: skip


class Busy(ToolError):
    """The provider works, but has no room for this query."""


@dataclass
class DuckDuckGo:
    seconds: float
    pace: float = 1.0
    """Seconds between requests: it blocks a client that asks faster."""
    _free_at: float = field(default=0.0, init=False)

    async def search(self, query: str, language: str) -> list[Passage]:
        now = time.monotonic()
        wait = max(self._free_at - now, 0)
        if wait > self.seconds / 2:
            raise Busy("DuckDuckGo has too many searches waiting.")
        self._free_at = now + wait + self.pace
        await asyncio.sleep(wait)
        return await in_own_thread(lambda: self._ask(query, _REGIONS.get(language, "wt-wt")))

    def _ask(self, query: str, region: str) -> list[Passage]:
        # The engine itself, since DDGS.text reports a block as "no results", reorders the results,
        # and waits in threads that hold up the process's exit.
        from ddgs.engines.duckduckgo import Duckduckgo
        from ddgs.exceptions import DDGSException

        try:
            engine = Duckduckgo(proxy=_proxy_for(Duckduckgo.search_url), timeout=math.ceil(self.seconds))
            results = engine.search(query, region=region)
        except DDGSException:
            raise ToolError("DuckDuckGo cannot be reached.") from None
        if results is None:
            raise ToolError("DuckDuckGo is blocking searches for now.")
        return [_result(result.title, result.href, result.body) for result in results if result.href]


@dataclass(frozen=True)
class SearXNG:
    client: httpx.AsyncClient
    url: str

    async def search(self, query: str, language: str) -> list[Passage]:
        # A leading ! or : would pick an engine or redirect to another site.
        params = {"q": re.sub(r"(?<!\S)[!:]+", "", query), "format": "json", "language": language}
        causes = {403: "refused: the JSON format must be enabled under search.formats in its settings.yml"}
        reply = await get_json(self.client, "SearXNG", f"{self.url}/search", params, causes)
        if not reply["results"] and reply.get("unresponsive_engines"):
            raise Busy("SearXNG got no answer from its engines.")
        return [
            _result(r.get("title"), r.get("url"), r.get("content"), r.get("publishedDate")) for r in reply["results"]
        ]


@dataclass(frozen=True)
class SerpAPI:
    client: httpx.AsyncClient
    url: str
    key: str = field(repr=False)

    async def search(self, query: str, language: str) -> list[Passage]:
        params = {"engine": "google", "q": query, "api_key": self.key}
        params["hl"] = "zh-cn" if language == "zh" else language
        causes = {401: "refused SERPAPI_API_KEY", 429: "has no searches left"}
        reply = await get_json(self.client, "SerpAPI", f"{self.url}/search.json", params, causes)
        results = reply.get("organic_results", [])
        if isinstance(box := reply.get("answer_box"), dict):
            answer = " ".join(str(box[key]) for key in ("answer", "result", "snippet") if box.get(key))
            results = [{"title": query, **box, "snippet": answer}, *results]
        return [_result(r.get("title"), r.get("link"), r.get("snippet"), r.get("date")) for r in results]


def _result(title: Any, url: Any, text: Any, date: Any = "") -> Passage:
    return Passage(str(text or ""), Source(str(title or url or ""), str(url or "")), _day(str(date)))


def _day(date: str) -> str:
    with suppress(ValueError):
        return datetime.fromisoformat(date).date().isoformat()
    with suppress(ValueError):
        return time.strftime("%Y-%m-%d", time.strptime(date, "%b %d, %Y"))
    return ""


def _proxy_for(url: str) -> str | None:
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    # As in httpx, a SOCKS proxy resolves names itself.
    return proxy.replace("socks5://", "socks5h://") if "://" in proxy else f"http://{proxy}"
