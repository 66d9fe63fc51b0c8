"""This module holds the search providers that have a JSON API: SearXNG, Brave, Tavily and SerpAPI."""

import html
import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from askhop.core.records import Passage
from askhop.features.web.search_provider import Busy, Query, Results, parse_result
from askhop.features.web.service_requests import get_json

RESULTS = 10

# Brave refuses a code that is not on its list.
_BRAVE_LANGUAGES = {"zh": "zh-hans", "ja": "jp", "pt": "pt-br"} | {
    code: code for code in "ar bn de en es fr he hi it ko nl pl ru ta th tr uk vi".split()  # noqa: SIM905
}  # fmt: skip
_BRAVE_MAX_WORDS = 50


@dataclass(frozen=True)
class SearXNG:
    client: httpx.AsyncClient
    url: str

    async def search(self, query: Query) -> Results:
        # A leading ! or : would pick an engine or redirect to another site, and <500 would set a timeout.
        words = re.sub(r"(?<!\S)<(?=\d)", "< ", re.sub(r"(?<!\S)[!:]+", "", query.text))
        params = {"q": words, "format": "json", "language": query.language}
        if query.recent:
            params["time_range"] = query.recent
        if query.wants_news:
            params["categories"] = "general,news"
        causes = {403: "refused: the JSON format must be enabled under search.formats in its settings.yml"}
        reply = await get_json(self.client, "SearXNG", f"{self.url}/search", params, causes)
        passages = [
            *(_parse_answer(answer, query) for answer in reply.get("answers", [])),
            *map(_parse_infobox, reply.get("infoboxes", [])),
            *(
                parse_result(page.get("title"), page.get("url"), page.get("content"), page.get("publishedDate"))
                for page in reply["results"]
            ),
        ]
        if not passages and reply.get("unresponsive_engines"):
            raise Busy("SearXNG got no answer from its engines.")
        return Results(passages)


def _parse_answer(answer: str | dict[str, Any], query: Query) -> Passage:
    # Older versions send bare text. Weather and translations come as fields, with no sentence.
    fields = {"answer": answer} if isinstance(answer, str) else answer
    data = {key: value for key, value in fields.items() if key not in ("url", "parsed_url", "engine", "template")}
    return parse_result(query.text, fields.get("url"), fields.get("answer") or json.dumps(data, ensure_ascii=False))


def _parse_infobox(box: dict[str, Any]) -> Passage:
    facts = [f"{fact.get('label')}: {fact['value']}" for fact in box.get("attributes") or [] if fact.get("value")]
    return parse_result(box.get("infobox"), box.get("id"), "\n".join(filter(None, [box.get("content"), *facts])))


@dataclass(frozen=True)
class Brave:
    client: httpx.AsyncClient
    url: str
    key: str = field(repr=False)

    async def search(self, query: Query) -> Results:
        if len(query.text.split()) > _BRAVE_MAX_WORDS:
            raise Busy(f"Brave takes {_BRAVE_MAX_WORDS} words at most.")
        params = {"q": query.text, "count": str(RESULTS), "extra_snippets": "true", "text_decorations": "false"}
        if language := _BRAVE_LANGUAGES.get(query.language):
            params["search_lang"] = language
        if query.recent:
            params["freshness"] = f"p{query.recent[0]}"
        causes = {
            **dict.fromkeys((401, 403), "refused BRAVE_API_KEY"),
            402: "has no searches left",
            422: "refused BRAVE_API_KEY or the query",
        }
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        reply = await get_json(self.client, "Brave", f"{self.url}/res/v1/web/search", params, causes, headers=headers)
        sections = ("news", "web") if query.wants_news else ("web", "news")
        return Results([_parse_brave(page) for name in sections for page in reply.get(name, {}).get("results", [])])


def _parse_brave(page: dict[str, Any]) -> Passage:
    snippets = dict.fromkeys([page.get("description") or "", *(page.get("extra_snippets") or [])])
    result = parse_result(page.get("title"), page.get("url"), "\n".join(snippets), page.get("page_age"))
    return replace(result, text=html.unescape(result.text))


@dataclass(frozen=True)
class Tavily:
    client: httpx.AsyncClient
    url: str
    key: str = field(repr=False)

    async def search(self, query: Query) -> Results:
        body = {"query": query.text, "max_results": RESULTS, "topic": "news" if query.wants_news else "general"}
        if query.recent:
            body["time_range"] = query.recent
        causes = {401: "refused TAVILY_API_KEY", **dict.fromkeys((432, 433), "has no credits left")}
        headers = {"Authorization": f"Bearer {self.key}"}
        reply = await get_json(self.client, "Tavily", f"{self.url}/search", {}, causes, headers=headers, body=body)
        return Results(
            [
                parse_result(page.get("title"), page.get("url"), page.get("content"), page.get("published_date"))
                for page in reply["results"]
            ]
        )


@dataclass(frozen=True)
class SerpAPI:
    client: httpx.AsyncClient
    url: str
    key: str = field(repr=False)

    async def search(self, query: Query) -> Results:
        params = {"engine": "google", "q": query.text, "api_key": self.key}
        params["hl"] = "zh-cn" if query.language == "zh" else query.language
        if query.recent:
            params["tbs"] = f"qdr:{query.recent[0]}"
        causes = {401: "refused SERPAPI_API_KEY", 429: "has no searches left"}
        reply = await get_json(self.client, "SerpAPI", f"{self.url}/search.json", params, causes)
        pages = reply.get("organic_results", [])
        if query.wants_news and isinstance(stories := reply.get("top_stories"), list):
            # A top story is only a headline.
            pages = [*({"snippet": story.get("title"), **story} for story in stories), *pages]
        if isinstance(box := reply.get("answer_box"), dict):
            answer = " ".join(str(box[key]) for key in ("answer", "result", "snippet") if box.get(key))
            pages = [{"title": query.text, **box, "snippet": answer}, *pages]
        return Results([parse_result(p.get("title"), p.get("link"), p.get("snippet"), p.get("date")) for p in pages])
