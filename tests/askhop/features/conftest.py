import os
from contextlib import AsyncExitStack

import pytest

from askhop.core.tool import ToolContext
from askhop.engine.toolkit import observe
from askhop.features.web.feature import open_web
from askhop.settings import Settings
from tests.servers.loopback import serve
from tests.servers.search import SearchServer, redirect_engines

PAGES = [
    {
        "title": "Ada Lovelace",
        "text": "Ada Lovelace was a mathematician, born in London.",
        "date": "2024-03-01",
    },
    {
        "title": "Charles Babbage",
        "text": "Charles Babbage was a mathematician.\n\n\n== Work ==\nHe designed the Analytical Engine.",
        "redirects": ["Babbage"],
    },
    {"title": "北京", "text": "北京是中国的首都，人口约两千万。"},
    *({"title": f"River {n}", "text": f"This river is {n} miles long."} for n in range(12)),
]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("SERPAPI_API_KEY", "WOLFRAM_APP_ID"):
            monkeypatch.delenv(name)


@pytest.fixture
async def server(monkeypatch):
    server = SearchServer(PAGES)
    async with serve(server.app) as server.url:
        redirect_engines(monkeypatch, server.url)
        yield server


def settings_for(server, *providers, tools=None, **search):
    urls = {f"{name}_url": server.url for name in ("searxng", "serpapi", "brave", "tavily")}
    urls["wikipedia_url"] = server.url + "/{language}"
    return Settings(
        search={"providers": list(providers or ["searxng"]), **urls, **search},
        tools={"wolfram_url": server.url, "weather_url": server.url, "places_url": server.url, **(tools or {})},
    )


@pytest.fixture
async def toolbox(server):
    """Open the web tools against the server, and give a function that calls one by name."""
    async with AsyncExitStack() as stack:

        async def opened(*providers, **settings):
            web = await stack.enter_async_context(open_web(settings_for(server, *providers, **settings)))

            async def call(name, text, language="en", tokens=10_000):
                offered = web.build_tools(ToolContext(language, result_tokens=tokens))
                return await observe(next(tool for tool in offered if tool.name == name), text, 20, tokens)

            call.tools = lambda: web.build_tools(ToolContext())
            return call

        yield opened
