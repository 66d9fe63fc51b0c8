"""This module offers the tools of an MCP server that the operator lists, and keeps connected to it."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from askhop.core.records import Observation
from askhop.core.tool import Tool, ToolError
from askhop.core.translator import Failure
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.runtime.backoff import backoff_delays
from askhop.runtime.proxies import find_proxy
from askhop.settings import Settings, get_environment, secret

if TYPE_CHECKING:
    import mcp
    from mcp.types import ContentBlock

log = logging.getLogger(__name__)

# A shorter value, such as DEBUG=1, is no key, and hiding it would garble results.
_SHORTEST_KEY = 8


class McpConnection(Feature):
    """An McpConnection is the feature for one server. Once it has listed its tools, they stay while it is down."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self._settings, self._server = name, settings, settings.mcp[name]
        self.failure: Failure | None = None
        """The failure says why the last attempt to connect failed, if it did."""
        self.listed: dict[str, mcp.Tool] = {}
        self._client: mcp.Client | None = None
        self._reconnect, self._attempted = asyncio.Event(), asyncio.Event()

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        return self.build_tools(set(earlier))

    def build_tools(self, taken: set[str]) -> list[Tool]:
        """Return the listed tools. One whose name is `taken` gets the server's name in front."""
        tools, taken = [], {other.lower() for other in taken}
        for tool in [self.listed[name] for name in dict.fromkeys(self._server.tools) if name in self.listed]:
            label = tool.name
            while label.lower() in taken:
                label = f"{self.name}_{label}"
            taken.add(label.lower())
            tools.append(Tool(label, tool.description or tool.name, partial(self._call, tool.name), tool.input_schema))
        return tools

    async def connect(self) -> None:
        """Drop the connection, if there is one, and wait for the next attempt at it."""
        if self._attempted.is_set():
            self._attempted.clear()
            self._reconnect.set()
        await self._attempted.wait()

    async def keep_connected(self) -> None:
        delays = backoff_delays(1)
        while True:
            try:
                await self._hold_connection()
                continue
            except Exception as error:
                if not self.failure:
                    log.warning("The MCP server %s cannot be reached: %s", self.name, _name_cause(error))
                self.failure = Failure("mcp_server", name=self.name, cause=_name_cause(error))
            finally:
                self._client = None
            self._reconnect.clear()
            self._attempted.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reconnect.wait(), next(delays))

    async def _hold_connection(self) -> None:
        async with asyncio.timeout(self._settings.tools.timeout) as start, self._open_client() as client:
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
            start.reschedule(None)
            self._client, self.failure, self.listed = client, None, {tool.name: tool for tool in tools}
            self._reconnect.clear()
            self._attempted.set()
            await self._reconnect.wait()

    @asynccontextmanager
    async def _open_client(self) -> AsyncIterator[mcp.Client]:
        import httpx2
        import mcp
        from mcp.client.streamable_http import streamable_http_client

        server, environment = self._server, get_environment()
        async with AsyncExitStack() as stack:
            if server.url:
                headers = {"Authorization": f"Bearer {key}"} if (key := secret(server.api_key_variable)) else {}
                http = httpx2.AsyncClient(
                    headers=headers, proxy=find_proxy(server.url), timeout=None, follow_redirects=True
                )
                await stack.enter_async_context(http)
                client = mcp.Client(
                    streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
                )
            else:
                env = {variable: environment[variable] for variable in server.env if variable in environment}
                command, *args = server.command
                folder = self._settings.path(".")
                client = mcp.Client(mcp.StdioServerParameters(command=command, args=args, env=env, cwd=folder))
            yield await stack.enter_async_context(client)

    async def _get_live_client(self) -> mcp.Client:
        """Return a client that has just answered, since a failed call may have had its effect and cannot be resent."""
        if client := self._client:
            with suppress(Exception):
                await client.list_tools(cache_mode="bypass")
                return client
        if self._client in (client, None):  # Another call may have reconnected meanwhile.
            await self.connect()
        if not self._client:
            raise ToolError(f"The server {self.name} cannot be reached.")
        return self._client

    async def _call(self, tool: str, /, **arguments: object) -> Observation:
        import mcp

        client = await self._get_live_client()
        try:
            result = await client.call_tool(tool, arguments)
        except Exception as error:
            cause = self._hide_keys(error.message) if isinstance(error, mcp.MCPError) else _name_cause(error)
            raise ToolError(f"The server behind {tool} gave no result: {cause}") from None
        reply = "\n".join(map(_read_content, result.content))
        if not reply and result.structured_content is not None:
            reply = json.dumps(result.structured_content, ensure_ascii=False)
        return Observation(self._hide_keys(reply) or f"{tool} gave no text.", failed=result.is_error)

    def _hide_keys(self, text: str) -> str:
        for key in map(secret, [*self._server.env, self._server.api_key_variable]):
            text = text.replace(key, "…") if len(key) >= _SHORTEST_KEY else text
        return text


@asynccontextmanager
async def open_mcp(name: str, settings: Settings) -> AsyncIterator[McpConnection]:
    """Connect to a server. Wrong settings raise a Failure, but a server that is down gives its tools once it is up."""
    server = settings.mcp[name]
    if not find_spec("mcp"):
        raise Failure("no_extra", extra="mcp")
    if server.api_key_variable and not secret(server.api_key_variable):
        raise Failure("no_other_key", variable=server.api_key_variable)
    connection = McpConnection(name, settings)
    # It needs a task of its own, because a client whose connection breaks cancels the task that opened it.
    keeper = asyncio.create_task(connection.keep_connected())
    try:
        await connection.connect()
        missing = [tool for tool in server.tools if tool not in connection.listed]
        if missing and not connection.failure:
            raise Failure("mcp_tool", name=name, tool=missing[0], known=", ".join(connection.listed))
        yield connection
    finally:
        keeper.cancel()
        await asyncio.wait([keeper])


def _read_content(part: ContentBlock) -> str:
    if part.type == "text":
        return part.text
    if part.type == "resource_link":
        return f"{part.name}: {part.uri}"
    if part.type == "resource":
        return getattr(part.resource, "text", f"[The binary file {part.resource.uri} was not read.]")
    return f"[The tool's {part.type} was not read.]"


def _name_cause(error: BaseException) -> str:
    """Name an error without its own message, which may quote a URL with a key in it."""
    if isinstance(error, BaseExceptionGroup):
        return _name_cause(error.exceptions[0])
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
