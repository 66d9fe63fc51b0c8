"""This module searches Wikipedia and loads its articles, through the MediaWiki API."""

import asyncio
import re
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import httpx
import regex

from askhop.core.records import Source
from askhop.core.terms import STOP_WORDS, split_words, terms
from askhop.core.tool import ToolError
from askhop.features.web.search_provider import Article, Query, Results, parse_result
from askhop.features.web.service_requests import get_json
from askhop.runtime.background import run_in_own_thread

if TYPE_CHECKING:
    from lxml.html import HtmlElement

MAX_QUERY = 300
RENDER_SECONDS = 12
_HEADING = re.compile(r"^==+ ?(.*?) ?==+$", re.M)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")

_CLUTTER = ("mw-editsection", "navbox", "reference", "references", "toc")
# Sort keys are hidden, and so is a second copy of each formula.
_HIDDEN = ".//*[contains(translate(@style, ' ', ''), 'display:none')]"


@dataclass(frozen=True)
class Wikipedia:
    client: httpx.AsyncClient
    url: str

    async def search(self, query: Query) -> Results:
        """Return the openings of the articles that hold all of the query's words, or else any of them."""
        # We send bare words in lower case, since quotes, ?, - and NOT are search syntax.
        words = split_words(query.text.lower())
        words = [word for word in words if word not in STOP_WORDS] or words
        parts = [part for word in words for part in (terms(word) if _UNSPACED.search(word) else [word])]
        for search in filter(None, dict.fromkeys([_join(words, " "), _join(parts, " OR ")])):
            params = {"generator": "search", "gsrsearch": search, "gsrlimit": "8", "exintro": "1"}
            if pages := await self._fetch_pages(query.language, **params):
                found = [parse_result(page["title"], page.get("fullurl"), page.get("extract")) for page in pages]
                return Results.unfiltered(found, query)
        return Results([])

    async def load_article(self, title: str, language: str) -> Article | None:
        # A bar would ask for several titles.
        pages = await self._fetch_pages(language, titles=title.replace("|", " "), redirects="1", converttitles="1")
        if not pages or not (text := pages[0].get("extract", "").strip()):
            return None
        source = Source(pages[0]["title"], pages[0].get("fullurl", ""))
        try:
            # An extract has neither infobox nor tables. The rendered page has both.
            async with asyncio.timeout(RENDER_SECONDS):
                reply = await self._call(language, action="parse", page=source.title, prop="text")
            markup = reply["parse"]["text"]
        except (ToolError, TimeoutError, KeyError):
            return Article(_HEADING.sub(r"\1", text), source, "The article's infobox and tables could not be loaded.")
        return await run_in_own_thread(lambda: _convert_article(markup, source))

    async def _fetch_pages(self, language: str, **params: str) -> list[dict[str, Any]]:
        reply = await self._call(
            language, action="query", prop="extracts|info", explaintext="1", inprop="url", **params
        )
        return sorted(reply.get("query", {}).get("pages", []), key=lambda page: page.get("index", 0))

    async def _call(self, language: str, **params: str) -> dict[str, Any]:
        params |= {"format": "json", "formatversion": "2"}
        if language == "zh":
            # Articles are stored in a mix of simplified and traditional characters.
            params["variant"] = "zh-hans"
        url = self.url.replace("{language}", language) + "/w/api.php"
        causes = {429: "is limiting requests; it allows more when search.contact is set"}
        reply = await get_json(self.client, "Wikipedia", url, params, causes)
        if "error" in reply:
            raise ToolError(f"Wikipedia answered with an error ({reply['error'].get('code')}).")
        return reply


def _join(words: list[str], separator: str) -> str:
    search = separator.join(dict.fromkeys(words))
    return search if len(search) <= MAX_QUERY else search[:MAX_QUERY].rsplit(separator, 1)[0]


def _convert_article(markup: str, source: Source) -> Article:
    """Turn a rendered article into text, with its infobox and tables."""
    from lxml import html

    from askhop.features.documents.markup import convert_html

    root = html.fragment_fromstring(markup, create_parent=True)
    note = "The article's footnotes are left out." if root.find_class("references") else ""
    for element in {*(found for name in _CLUTTER for found in root.find_class(name)), *root.xpath(_HIDDEN)}:
        element.drop_tree()
    # The words of a link to another article are enough to open it, at a fraction of the tokens.
    for link in root.xpath(".//a[not(contains(@class, 'external'))]"):
        link.drop_tag()
    # The infobox is written first, but an article should open with what it is about.
    for opening in root.xpath("(.//p[normalize-space() and not(ancestor::table)])[1]"):
        root.insert(0, opening)
    for table in root.xpath(".//table[.//@rowspan and not(.//table)]"):
        _repeat_spanning_cells(table)
    return Article(convert_html(html.tostring(root, encoding="unicode"), source.url).text, source, note)


def _repeat_spanning_cells(table: "HtmlElement") -> None:
    """Copy a cell into each row that it spans. Markdown has no such cell, so those beside it would slip a column."""
    carried: list[tuple[int, HtmlElement]] = []
    for row in table.xpath("tr | */tr"):
        for column, cell in carried:
            row.insert(sum(start < column for start, _ in _locate_cells(row)), cell)
        carried = []
        for column, cell in _locate_cells(row):
            if (rows := _read_span(cell, "rowspan")) > 1:
                carried.append((column, copy := deepcopy(cell)))
                copy.set("rowspan", str(rows - 1))
            cell.attrib.pop("rowspan", None)


def _locate_cells(row: "HtmlElement") -> list[tuple[int, "HtmlElement"]]:
    """Return each cell of a row, with the column in which it starts."""
    starts = accumulate((_read_span(cell, "colspan") for cell in row), initial=0)
    return list(zip(starts, row, strict=False))


def _read_span(cell: "HtmlElement", attribute: str) -> int:
    span = cell.get(attribute, "")
    return int(span[:5]) if span.isdecimal() else 1
