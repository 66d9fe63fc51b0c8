"""Builds the tools that the settings ask for, and closes what they hold."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx

from askhop.core.tool import Tool, ToolContext
from askhop.features import python
from askhop.features.mcp import open_mcp
from askhop.features.web import reader, wolfram
from askhop.features.web.download import Downloader
from askhop.features.web.proxy_transport import ProxyTransport
from askhop.features.web.search_chain import ProviderChain, build_providers
from askhop.features.web.search_tools import build_search_tools
from askhop.features.web.service_requests import user_agent
from askhop.features.web.wikipedia import Wikipedia
from askhop.runtime.logs import hide_request_logs
from askhop.settings import Settings, secret

# A turn adds these itself.
MEMORY_TOOLS = {"recall", "document", "sql"}


@asynccontextmanager
async def open_tools(settings: Settings) -> AsyncIterator[Callable[[ToolContext], list[Tool]]]:
    """Yields a function that gives the tools for one turn."""
    headers = {"User-Agent": user_agent(settings.search.contact)}
    async with AsyncExitStack() as stack:
        stack.enter_context(hide_request_logs())
        client = await stack.enter_async_context(
            httpx.AsyncClient(transport=ProxyTransport(), headers=headers, timeout=None, follow_redirects=True)
        )
        web = ProviderChain(build_providers(settings.search, client), settings.search.timeout)
        articles = Wikipedia(client, settings.search.wikipedia_url)
        sandbox = python.Sandbox(settings.tools.python_seconds, settings.tools.python_megabytes)
        pages = reader.Reader(Downloader(headers["User-Agent"], allowed_hosts=settings.tools.allowed_hosts))
        app_id = secret("WOLFRAM_APP_ID")
        alpha = wolfram.Wolfram(client, settings.tools.wolfram_url, app_id)
        servers = [await stack.enter_async_context(open_mcp(name, settings)) for name in settings.mcp]

        def tools(context: ToolContext) -> list[Tool]:
            offered = [
                *build_search_tools(web, articles, context),
                Tool("python", python.DESCRIPTION, partial(sandbox.run, context=context)),
                Tool("read", reader.DESCRIPTION, partial(pages.read, context=context)),
                *([Tool("wolfram", wolfram.DESCRIPTION, partial(alpha.ask, context=context))] if app_id else []),
            ]
            for server in servers:
                offered += server.build_tools(taken={tool.name for tool in offered} | MEMORY_TOOLS)
            return offered

        yield tools
