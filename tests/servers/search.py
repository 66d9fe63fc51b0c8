"""SearXNG, MediaWiki, SerpAPI, DuckDuckGo and Wolfram|Alpha on one loopback server, over the same pages."""

import asyncio
import re
from html import escape
from urllib.parse import quote

from aiohttp import web

from askhop.text.ranking import scores
from memory.terms import terms

KEY = "loopback-secret-key"


class SearchServer:
    """A page is {"title", "text"}, and may have a "date" and "redirects" (other titles for it).

    `hang`, `block` and `fail` are True for every service, or a set of names: searxng, wikipedia, serpapi,
    duckduckgo, wolfram. Held requests go on once `hang` is cleared. To reach DuckDuckGo here, set
    `ddgs.engines.duckduckgo.Duckduckgo.search_url` to this server's /html/.
    """

    def __init__(self, pages):
        self.pages = list(pages)
        self.queries = []
        self.requests = []
        """(service, parameters, headers) for each of `queries`."""
        self.hang = self.block = self.fail = False
        self.json_enabled = True
        self.answers = {}
        """What Wolfram|Alpha and Google's answer box know, by query."""
        self._terms = [set(terms(_indexed(page))) for page in self.pages]
        self.app = web.Application()
        self.app.add_routes(
            [
                web.get("/search", self._searxng),
                web.get("/w/api.php", self._mediawiki),
                web.get("/{language}/w/api.php", self._mediawiki),
                web.get("/search.json", self._serpapi),
                web.post("/html/", self._duckduckgo),
                web.get("/api/v1/llm-api", self._wolfram),
            ]
        )

    @property
    def services(self):
        return [service for service, _, _ in self.requests]

    def find(self, query, limit=10, every_word=False):
        wanted = set(terms(query))
        found = [
            page
            for page, held in zip(self.pages, self._terms, strict=True)
            if wanted & held and (wanted <= held or not every_word)
        ]
        marks = scores(query, [_indexed(page) for page in found])
        return [found[i] for i in sorted(range(len(found)), key=lambda i: -marks[i])[:limit]]

    async def _receive(self, service, request, *names):
        params = {**request.query, **await request.post(), **request.match_info}
        query = next((params[name] for name in names if params.get(name)), None)
        if query is None:
            raise web.HTTPBadRequest(text="No query")
        self.queries.append(query)
        self.requests.append((service, params, request.headers))
        while _applies(self.hang, service):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        if _applies(self.fail, service):
            raise web.HTTPInternalServerError(text=f"Failed on {request.url}")
        if _applies(self.block, service):
            raise web.HTTPAccepted() if service == "duckduckgo" else web.HTTPTooManyRequests()
        return query, params

    async def _searxng(self, request):
        query, params = await self._receive("searxng", request, "q")
        if params.get("format") != "json":
            return web.Response(text="<html></html>", content_type="text/html")
        if not self.json_enabled:
            raise web.HTTPForbidden()
        results = [
            {
                "url": _url(request, page),
                "title": page["title"],
                "content": page["text"],
                "publishedDate": f"{page['date']}T00:00:00" if "date" in page else None,
            }
            for page in self.find(query)
        ]
        empty = {key: [] for key in ("answers", "infoboxes", "suggestions", "unresponsive_engines")}
        return web.json_response({"query": query, "results": results, **empty})

    async def _mediawiki(self, request):
        query, params = await self._receive("wikipedia", request, "gsrsearch", "titles")
        if request.headers.get("User-Agent", "python").lower().startswith("python"):
            raise web.HTTPForbidden(text="Please set a user-agent")
        if [params.get(key) for key in ("action", "format", "formatversion")] != ["query", "json", "2"]:
            return web.json_response({"error": {"code": "badvalue"}})
        if params.get("generator") != "search":
            pages = [self._titled(request, title) for title in query.split("|")]
        elif len(query) > 300:
            return web.json_response({"error": {"code": "cirrussearch-query-too-long"}})
        else:
            found = self.find(query, int(params.get("gsrlimit", 10)), every_word=" OR " not in query)
            pages = [{**_article(request, page), "index": i} for i, page in enumerate(found, 1)]
            pages.sort(key=lambda page: page["title"])
        if "exintro" not in params:
            for page in pages[1:]:
                page.pop("extract", None)
        return web.json_response({"batchcomplete": True, **({"query": {"pages": pages}} if pages else {})})

    def _titled(self, request, title):
        title = title[:1].upper() + title[1:].replace("_", " ")
        for page in self.pages:
            if title == page["title"] or ("redirects" in request.query and title in page.get("redirects", ())):
                return _article(request, page)
        return {"ns": 0, "title": title, "missing": True}

    async def _serpapi(self, request):
        query, params = await self._receive("serpapi", request, "q")
        if params.get("api_key") != KEY:
            return web.json_response({"error": f"Invalid API key {params.get('api_key')}"}, status=401)
        reply = {}
        if query in self.answers:
            reply["answer_box"] = {"answer": self.answers[query]}
        if found := self.find(query):
            reply["organic_results"] = [
                {"title": page["title"], "link": _url(request, page), "snippet": page["text"]} for page in found
            ]
        return web.json_response(reply or {"error": "Google hasn't returned any results for this query."})

    async def _duckduckgo(self, request):
        query, _ = await self._receive("duckduckgo", request, "q")
        results = "".join(
            f'<div class="body"><h2>{escape(page["title"])}</h2>'
            f'<a href="{_url(request, page)}">{escape(page["text"])}</a></div>'
            for page in self.find(query)
        )
        return web.Response(text=f"<html><body>{results}</body></html>", content_type="text/html")

    async def _wolfram(self, request):
        query, params = await self._receive("wolfram", request, "input")
        if params.get("appid") != KEY and request.headers.get("Authorization") != f"Bearer {KEY}":
            raise web.HTTPForbidden(text="Invalid appid")
        if query not in self.answers:
            raise web.HTTPNotImplemented(text=f"Wolfram|Alpha could not understand: {query}.")
        return web.Response(text=f'Query:\n"{query}"\n\nResult:\n{self.answers[query]}')


def _applies(fault, service):
    return fault is True or service in (fault or ())


def _indexed(page):
    return f"{page['title']} {page['title']} {page['text']}"


def _url(request, page):
    port = request.transport.get_extra_info("sockname")[1]
    return f"http://127.0.0.1:{port}/wiki/{quote(page['title'].replace(' ', '_'))}"


def _article(request, page):
    params, article = request.query, {"ns": 0, "title": page["title"]}
    wanted = params.get("prop", "").split("|")
    if "extracts" in wanted:
        text = re.split(r"\n+== ", page["text"])[0] if "exintro" in params else page["text"]
        article["extract"] = text if "explaintext" in params else f"<p>{escape(text)}</p>"
    if "info" in wanted and params.get("inprop") == "url":
        article["fullurl"] = _url(request, page)
    return article
