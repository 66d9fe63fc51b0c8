"""Offers the tools of an MCP server that the operator lists."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from askhop.locales.catalogue import Failure
from askhop.settings import Settings, get_environment, secret
from askhop.tools.tool import Tool, ToolError
from strategies.records import Observation

if TYPE_CHECKING:
    import mcp

    Connection = tuple[mcp.Client, dict[str, mcp.Tool]]

log = logging.getLogger(__name__)

# A shorter value, such as DEBUG=1, is no key, and hiding it would garble results.
_SHORTEST_KEY = 8


@asynccontextmanager
async def open_mcp(name: str, settings: Settings, taken: set[str]) -> AsyncIterator[list[Tool]]:
    """A tool whose name is `taken` gets the server's name in front."""
    if not (find_spec("mcp") and find_spec("jsonschema")):
        raise Failure("no_extra", extra="mcp")
    server = settings.mcp[name]
    keys = [key for variable in server.env if len(key := secret(variable)) >= _SHORTEST_KEY]
    async with _connect(name, settings) as (client, offered):
        tools, taken = [], {other.lower() for other in taken}
        for wanted in dict.fromkeys(server.tools):
            if wanted not in offered:
                raise Failure("mcp_tool", name=name, tool=wanted, known=", ".join(offered))
            label = wanted
            while label.lower() in taken:
                label = f"{name}_{label}"
            taken.add(label.lower())
            tool = offered[wanted]
            tools.append(Tool(label, tool.description or wanted, partial(_call, client, tool, keys), tool.input_schema))
        yield tools


@asynccontextmanager
async def _connect(name: str, settings: Settings) -> AsyncIterator[Connection]:
    ready: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
    # In a task of its own, because a client whose connection breaks cancels the task that opened it.
    holder = asyncio.create_task(_hold(name, _client(name, settings), ready))
    try:
        await asyncio.wait([ready], timeout=settings.tools.timeout)
        if not ready.done():
            raise Failure("mcp_server", name=name, cause=f"no answer in {settings.tools.timeout:g} seconds")
        yield ready.result()
    finally:
        holder.cancel()
        await asyncio.wait([holder])


def _client(name: str, settings: Settings) -> mcp.Client:
    import mcp

    server = settings.mcp[name]
    if server.url:
        return mcp.Client(server.url, keep_open_on_network_error=True)
    env = {variable: get_environment()[variable] for variable in server.env if variable in get_environment()}
    command, *args = server.command
    return mcp.Client(mcp.StdioServerParameters(command=command, args=args, env=env, cwd=settings.path(".")))


async def _hold(name: str, client: mcp.Client, ready: asyncio.Future[Connection]) -> None:
    try:
        async with client:
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
            ready.set_result((client, {tool.name: tool for tool in tools}))
            await asyncio.Event().wait()
    except Exception as error:
        if ready.done():
            log.warning("The MCP server %s stopped: %s", name, _cause(error))
        else:
            ready.set_exception(Failure("mcp_server", name=name, cause=_cause(error)))


def _cause(error: BaseException) -> str:
    """Never the error's own message, which may quote a URL with a key in it."""
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0])
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__


async def _call(client: mcp.Client, tool: mcp.Tool, keys: list[str], /, **arguments: object) -> Observation:
    try:
        result = await client.call_tool(tool.name, arguments)
    except Exception as error:
        raise ToolError(f"The server behind {tool.name} gave no result ({_cause(error)}).") from None
    reply = "\n".join(part.text for part in result.content if part.type == "text")
    if not reply and result.structured_content is not None:
        reply = json.dumps(result.structured_content, ensure_ascii=False)
    for key in keys:
        reply = reply.replace(key, "…")
    return Observation(reply or f"{tool.name} gave no text.", failed=result.is_error)
