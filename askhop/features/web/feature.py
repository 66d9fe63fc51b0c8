"""The web feature gives the tools `search`, `wikipedia`, `read`, `weather` and `wolfram`."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

import httpx

from askhop.core.records import Step
from askhop.core.strings import find_urls
from askhop.core.tool import Tool, ToolContext
from askhop.core.translator import Failure
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.features.web import reader, weather, wolfram
from askhop.features.web.download import Downloader
from askhop.features.web.duckduckgo import DuckDuckGo
from askhop.features.web.search_apis import Brave, SearXNG, SerpAPI, Tavily
from askhop.features.web.search_provider import ProviderChain, SearchProvider
from askhop.features.web.search_tools import build_search_tools
from askhop.features.web.service_requests import ProxyTransport, user_agent
from askhop.features.web.top_pages import TopPages
from askhop.features.web.wikipedia import Wikipedia
from askhop.runtime.logs import hide_request_logs
from askhop.settings import SearchSettings, Settings, secret


@dataclass
class Web(Feature):
    """Web is the feature that holds the search providers and the page reader, and makes each turn's tools of them."""

    providers: ProviderChain
    articles: Wikipedia
    pages: reader.Reader
    alpha: wolfram.Wolfram | None
    forecasts: weather.Weather | None

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        # With no link at hand, a model that takes few tools gives the page reader words to search for.
        needs_link = ctx.profile.sizes.tools and not find_urls(ctx.topic)
        tools = self.build_tools(ctx.tool_context, ctx.profile.sizes.search_pages if ctx.profile.is_agentic else 0)
        return [replace(tool, offer="hidden") if needs_link and tool.opens else tool for tool in tools]

    def build_tools(self, context: ToolContext, search_pages: int = 0) -> list[Tool]:
        read = Tool(
            "read",
            reader.DESCRIPTION,
            partial(self.pages.read, context=context),
            read_only=True,
            output="source",
            step=lambda call: Step("read", call["url"]),
            offer="first",
            opens=reader.find_url_to_read,
        )
        top_pages = TopPages(partial(self.pages.load, context=context), search_pages)
        tools = [*build_search_tools(self.providers, self.articles, context, top_pages), read]
        if self.forecasts:
            forecast = partial(self.forecasts.forecast, context=context)
            tools.append(
                Tool(
                    "weather",
                    weather.DESCRIPTION,
                    forecast,
                    read_only=True,
                    step=lambda call: Step("weather", call["place"]),
                )
            )
        if self.alpha:
            tools.append(Tool("wolfram", wolfram.DESCRIPTION, partial(self.alpha.ask, context=context), read_only=True))
        return tools


@asynccontextmanager
async def open_web(settings: Settings) -> AsyncIterator[Web]:
    headers = {"User-Agent": user_agent(settings.search.contact)}
    client = httpx.AsyncClient(transport=ProxyTransport(), headers=headers, timeout=None, follow_redirects=True)
    app_id, tools = secret("WOLFRAM_APP_ID"), settings.tools
    with hide_request_logs():
        async with client:
            yield Web(
                ProviderChain(_build_providers(settings.search, client), settings.search.timeout),
                Wikipedia(client, settings.search.wikipedia_url),
                reader.Reader(Downloader(headers["User-Agent"], allowed_hosts=tools.allowed_hosts)),
                wolfram.Wolfram(client, tools.wolfram_url, app_id) if app_id else None,
                weather.Weather(client, tools.weather_url, tools.places_url) if tools.weather_url else None,
            )


def _build_providers(settings: SearchSettings, client: httpx.AsyncClient) -> dict[str, SearchProvider]:
    """Return the providers that the settings name, in their order."""
    builders: dict[str, Callable[[], SearchProvider]] = {
        "duckduckgo": lambda: DuckDuckGo(settings.timeout),
        "wikipedia": lambda: Wikipedia(client, settings.wikipedia_url),
        "searxng": lambda: SearXNG(client, settings.searxng_url),
        "brave": lambda: Brave(client, settings.brave_url, _read_key("brave", "https://brave.com/search/api/")),
        "tavily": lambda: Tavily(client, settings.tavily_url, _read_key("tavily", "https://tavily.com")),
        "serpapi": lambda: SerpAPI(client, settings.serpapi_url, _read_key("serpapi", "https://serpapi.com")),
    }
    return {name: builders[name]() for name in settings.providers}


def _read_key(provider: str, site: str) -> str:
    variable = f"{provider.upper()}_API_KEY"
    if not (key := secret(variable)):
        raise Failure("no_search_key", variable=variable, site=site, provider=provider)
    return key
