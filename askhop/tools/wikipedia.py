"""Wikipedia through the MediaWiki API: a search provider, and a tool that opens an article."""

import re
from dataclasses import dataclass
from typing import Any

import httpx
import regex

from askhop.text.passages import MAX_PASSAGES, cut
from askhop.tools.tool import ToolError
from askhop.tools.web import get_json
from memory.terms import STOP_WORDS, terms
from strategies.records import Observation, Passage, Source

DESCRIPTION = "Opens a Wikipedia article; the input is its title."

MAX_QUERY = 300
_HEADING = re.compile(r"^==+ ?(.*?) ?==+$", re.M)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


@dataclass(frozen=True)
class Wikipedia:
    client: httpx.AsyncClient
    url: str

    async def search(self, query: str, language: str) -> list[Passage]:
        """The openings of the articles that hold all of the query's words, or else any of them."""
        # Bare lower-case words, since quotes, ?, - and NOT are search syntax.
        words = regex.findall(r"\w+", query.lower())
        words = [word for word in words if word not in STOP_WORDS] or words
        parts = [part for word in words for part in (terms(word) if _UNSPACED.search(word) else [word])]
        for search in dict.fromkeys([_joined(words, " "), _joined(parts, " OR ")]):
            if search and (
                pages := await self._pages(language, generator="search", gsrsearch=search, gsrlimit="8", exintro="1")
            ):
                return [Passage(page.get("extract", ""), _source(page)) for page in pages]
        return []

    async def open(self, title: str, language: str) -> Observation:
        title = " ".join(title.replace("_", " ").split()).strip('[]"“”《》')[:200]
        if not title:
            raise ToolError("Give the title of an article.")
        if article := await self._article(title, language):
            return article
        similar = [passage.source.title for passage in await self.search(title, language)]
        same = next((other for other in similar if other.casefold() == title.casefold()), "")
        if same and (article := await self._article(same, language)):
            return article
        missing = f"Could not find [{title}]."
        return Observation(f"{missing} Similar: {'; '.join(similar[:5])}" if similar else missing)

    async def _article(self, title: str, language: str) -> Observation | None:
        # A bar would ask for several titles.
        pages = await self._pages(language, titles=title.replace("|", " "), redirects="1", converttitles="1")
        if not pages or not (text := pages[0].get("extract", "").strip()):
            return None
        passages = cut(_HEADING.sub(r"\1", text), _source(pages[0]))[:MAX_PASSAGES]
        return Observation(_HEADING.split(text)[0].strip() or passages[0].text, passages)

    async def _pages(self, language: str, **params: str) -> list[dict[str, Any]]:
        params |= {"action": "query", "format": "json", "formatversion": "2"}
        params |= {"prop": "extracts|info", "explaintext": "1", "inprop": "url"}
        if language == "zh":
            # Articles are stored in a mix of simplified and traditional characters.
            params["variant"] = "zh-hans"
        url = self.url.replace("{language}", language) + "/w/api.php"
        causes = {429: "is limiting requests; it allows more when search.contact is set"}
        reply = await get_json(self.client, "Wikipedia", url, params, causes)
        if "error" in reply:
            raise ToolError(f"Wikipedia answered with an error ({reply['error'].get('code')}).")
        return sorted(reply.get("query", {}).get("pages", []), key=lambda page: page.get("index", 0))


def _joined(words: list[str], separator: str) -> str:
    search = separator.join(dict.fromkeys(words))
    return search if len(search) <= MAX_QUERY else search[:MAX_QUERY].rsplit(separator, 1)[0]


def _source(page: dict[str, Any]) -> Source:
    return Source(page["title"], page.get("fullurl", ""))
