"""This loopback server imitates every search service, MediaWiki and Wolfram|Alpha, over the same pages."""

import asyncio
import re
from datetime import UTC, datetime
from email.utils import format_datetime
from html import escape
from urllib.parse import quote, urlsplit

from aiohttp import web
from ddgs.exceptions import DDGSException
from ddgs.http_client import HttpClient

from askhop.core.ranking import scores
from askhop.core.terms import terms
from tests.servers import weather

KEY = "loopback-secret-key"
CHALLENGE = '<html><body><form id="challenge-form" action="/anomaly.js">Select all ducks.</form></body></html>'

# The engines that ddgs reads: each one's route, the name of its query, and the markup of one result.
_ENGINES = {
    "duckduckgo": (
        "POST /html.duckduckgo.com/html/",
        "q",
        '<div class="body"><h2>{title}</h2><a href="{url}">{text}</a></div>',
    ),
    "brave-page": (
        "GET /search.brave.com/search",
        "q",
        '<div data-type="web"><a href="{url}"><div class="title">{title}</div></a>'
        '<div class="snippet"><div class="content">{text}</div></div></div>',
    ),
    "startpage": (
        "POST /www.startpage.com/sp/search",
        "query",
        '<div class="result css-1"><a href="{url}"><h2>{title}</h2></a><p>{text}</p></div>',
    ),
    "yahoo": (
        "GET /search.yahoo.com/search{tokens:.*}",
        "p",
        '<div class="relsrch"><div class="compTitle"><a href="{url}"><h3>{title}</h3></a></div>'
        '<div class="compText">{text}</div></div>',
    ),
    "mojeek": (
        "GET /www.mojeek.com/search",
        "q",
        '<ul class="results"><li><h2><a href="{url}">{title}</a></h2><p class="s">{text}</p></li></ul>',
    ),
    "yahoo-news": (
        "GET /news.search.yahoo.com/search",
        "p",
        '<ul><li><a></a><h4><a href="/RU={url}/RK=2">{title}</a></h4>'
        '<span class="time">{date}</span><p>{text}</p></li></ul>',
    ),
}
_request = HttpClient.request


def redirect_engines(monkeypatch, url=None):
    """Send all that ddgs asks of the internet to the SearchServer at `url`. With none, each request fails."""

    def request(client, method, address, **options):
        parts = urlsplit(address)
        if parts.hostname != "127.0.0.1":
            if url is None:
                raise DDGSException("Tests stay on loopback")
            address = f"{url}/{parts.hostname}{parts.path or '/'}"
        return _request(client, method, address, **options)

    monkeypatch.setattr(HttpClient, "request", request)


class SearchServer:
    """A page is {"title", "text"}. It may have a "date", "redirects" (other titles for it) and "html" (its article).

    The pages that have a date are the news. `hang`, `block` and `fail` are True for every service, or a set of
    names: searxng, wikipedia, serpapi, brave, tavily, wolfram, duckduckgo-news and those of _ENGINES. Held requests
    go on once `hang` is cleared. To reach ddgs's engines here, call `redirect_engines`.
    """

    def __init__(self, pages):
        self.set_pages(pages)
        self.queries = []
        self.requests = []
        """Each of `queries` has a (service, parameters, headers) here."""
        self.hang = self.block = self.fail = False
        self.json_enabled = True
        self.parse_enabled = True
        self.block_status = 202
        """ddgs's engines send their challenge page with this status."""
        self.answers = {}
        """Wolfram|Alpha, SearXNG and Google's answer box know these answers, by query."""
        self.infoboxes = []
        self.app = web.Application()
        self.app.add_routes(
            [
                web.get("/search", self._searxng),
                web.get("/w/api.php", self._mediawiki),
                web.get("/{language}/w/api.php", self._mediawiki),
                web.get("/search.json", self._serpapi),
                web.get("/res/v1/web/search", self._brave),
                web.post("/search", self._tavily),
                web.post("/html/", self._engine("duckduckgo")),
                *(web.route(*route.split(), self._engine(name)) for name, (route, _, _) in _ENGINES.items()),
                web.get("/duckduckgo.com/", _front_page),
                web.get("/www.startpage.com/", _front_page),
                web.get("/duckduckgo.com/news.js", self._duckduckgo_news),
                web.get("/api/v1/llm-api", self._wolfram),
                web.get("/v1/search", weather.find_places),
                web.get("/v1/forecast", weather.forecast),
            ]
        )

    @property
    def services(self):
        return [service for service, _, _ in self.requests]

    def set_pages(self, pages):
        self.pages = list(pages)
        self._terms = [set(terms(_indexed(page))) for page in self.pages]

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
        body = await (request.json() if request.content_type == "application/json" else request.post())
        params = {**request.query, **body, **request.match_info}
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
            if service not in _ENGINES:
                raise web.HTTPTooManyRequests()
            kinds = {200: web.HTTPOk, 202: web.HTTPAccepted, 403: web.HTTPForbidden, 429: web.HTTPTooManyRequests}
            raise kinds[self.block_status](text=CHALLENGE if self.block_status == 200 else "", content_type="text/html")
        return query, params

    async def _searxng(self, request):
        query, params = await self._receive("searxng", request, "q")
        # Such a word sets a timeout, and is left out of the query.
        query = " ".join(word for word in query.split() if not re.fullmatch(r"<\d+", word))
        if params.get("format") != "json":
            return web.Response(text="<html></html>", content_type="text/html")
        if not self.json_enabled:
            raise web.HTTPForbidden()
        _require(params.get("time_range", "day") in ("day", "week", "month", "year"))
        results = [
            {
                "url": _url(request, page),
                "title": page["title"],
                "content": page["text"],
                "publishedDate": f"{page['date']}T00:00:00" if "date" in page else None,
            }
            for page in self.find(query)
        ]
        answers = [{"answer": self.answers[query], "url": None, "engine": "plugin"}] if query in self.answers else []
        extras = {"answers": answers, "infoboxes": self.infoboxes, "suggestions": [], "unresponsive_engines": []}
        return web.json_response({"query": query, "results": results, **extras})

    async def _mediawiki(self, request):
        query, params = await self._receive("wikipedia", request, "gsrsearch", "titles", "page")
        if request.headers.get("User-Agent", "python").lower().startswith("python"):
            raise web.HTTPForbidden(text="Please set a user-agent")
        kind = [params.get(key) for key in ("action", "format", "formatversion")]
        if kind == ["parse", "json", "2"] and self.parse_enabled:
            return web.json_response(self._parsed(query))
        if kind != ["query", "json", "2"]:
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

    def _parsed(self, title):
        page = next((page for page in self.pages if page["title"] == title), None)
        if page is None:
            return {"error": {"code": "missingtitle"}}
        lines = filter(None, escape(page["text"]).splitlines())
        plain = "".join(f"<h2>{line.strip('= ')}</h2>" if line.startswith("==") else f"<p>{line}</p>" for line in lines)
        return {"parse": {"title": title, "text": f'<div class="mw-parser-output">{page.get("html", plain)}</div>'}}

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
        _require(re.fullmatch("qdr:[dwmy]", params.get("tbs", "qdr:d")))
        reply = {}
        if query in self.answers:
            reply["answer_box"] = {"answer": self.answers[query]}
        if found := self.find(query):
            reply["organic_results"] = [
                {"title": page["title"], "link": _url(request, page), "snippet": page["text"]}
                | ({"date": f"{_published(page):%b %d, %Y}"} if "date" in page else {})
                for page in found
            ]
        return web.json_response(reply or {"error": "Google hasn't returned any results for this query."})

    async def _brave(self, request):
        query, params = await self._receive("brave", request, "q")
        if request.headers.get("X-Subscription-Token") != KEY:
            return web.json_response({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, status=422)
        _require(set(params) <= {"q", "count", "freshness", "extra_snippets", "search_lang", "text_decorations"})
        _require(len(query) <= 400 and len(query.split()) <= 50 and int(params.get("count", 20)) <= 20)
        _require(params.get("freshness", "pd") in ("pd", "pw", "pm", "py"))
        _require(params.get("search_lang") not in ("zh", "ja", "pt", "fa"))
        results = [
            {"title": page["title"], "url": _url(request, page), "description": escape(page["text"])}
            | ({"page_age": f"{page['date']}T09:00:00"} if "date" in page else {})
            for page in self.find(query, int(params.get("count", 20)))
        ]
        return web.json_response({"type": "search", **({"web": {"results": results}} if results else {})})

    async def _tavily(self, request):
        _require(request.content_type == "application/json")
        query, params = await self._receive("tavily", request, "query")
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return web.json_response({"detail": {"error": f"Bad {request.headers.get('Authorization')}"}}, status=401)
        _require(set(params) <= {"query", "max_results", "topic", "time_range"})
        _require(len(query) <= 400 and params.get("max_results", 5) <= 20)
        _require(params.get("topic", "general") in ("general", "news"))
        _require(params.get("time_range", "day") in ("day", "week", "month", "year"))
        dated = params.get("topic") == "news"
        results = [
            {"title": page["title"], "url": _url(request, page), "content": page["text"]}
            | ({"published_date": format_datetime(_published(page), usegmt=True)} if dated and "date" in page else {})
            for page in self.find(query, params.get("max_results", 5))
        ]
        return web.json_response({"query": query, "results": results})

    def _engine(self, name):
        _, field, markup = _ENGINES[name]

        async def answer(request):
            query, _ = await self._receive(name, request, field)
            results = "".join(
                markup.format(
                    title=escape(page["title"]),
                    url=_url(request, page),
                    text=escape(page["text"]),
                    date=page.get("date"),
                )
                for page in self.find(query)
                if "date" in page or "news" not in name
            )
            body = f'<input name="q" value="{escape(query)}"><div id="web">{results}</div>'
            return web.Response(text=f"<html><body>{body}</body></html>", content_type="text/html")

        return answer

    async def _duckduckgo_news(self, request):
        query, params = await self._receive("duckduckgo-news", request, "q")
        _require(params.get("vqd") == "4-1")
        results = [
            {"title": page["title"], "url": _url(request, page), "excerpt": page["text"]}
            | {"date": int(_published(page).timestamp())}
            for page in self.find(query)
            if "date" in page
        ]
        return web.json_response({"results": results})

    async def _wolfram(self, request):
        query, params = await self._receive("wolfram", request, "input")
        if params.get("appid") != KEY and request.headers.get("Authorization") != f"Bearer {KEY}":
            raise web.HTTPForbidden(text="Invalid appid")
        if query not in self.answers:
            raise web.HTTPNotImplemented(text=f"Wolfram|Alpha could not understand: {query}.")
        return web.Response(text=f'Query:\n"{query}"\n\nResult:\n{self.answers[query]}')


async def _front_page(request):
    """Serve the tokens that DuckDuckGo's news and Startpage want back with a search."""
    form = '<form id="search"><input name="sc" value="1"></form><script>vqd="4-1"</script>'
    return web.Response(text=f"<html><body>{form}</body></html>", content_type="text/html")


def _require(valid):
    if not valid:
        raise web.HTTPUnprocessableEntity(text="Invalid parameter")


def _published(page):
    return datetime.fromisoformat(page["date"]).replace(hour=12, tzinfo=UTC)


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
