"""This module offers the tools of an MCP server that the operator lists, and keeps connected to it."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import json
import logging
import mimetypes
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from askhop.core.json_schemas import check_schema
from askhop.core.records import File, Observation
from askhop.core.tool import Tool, ToolError
from askhop.core.translator import Failure
from askhop.engine.feature import Feature
from askhop.engine.toolkit import normalize_name
from askhop.engine.turn_context import TurnContext
from askhop.runtime.backoff import backoff_delays
from askhop.runtime.proxies import find_proxy
from askhop.settings import Settings, get_environment, secret

if TYPE_CHECKING:
    import httpx2
    import mcp
    from mcp.client import MCPMessage, SendNext
    from mcp.types import CallToolResult, ContentBlock

log = logging.getLogger(__name__)

# A shorter value, such as DEBUG=1, is no key, and hiding it would garble results.
_SHORTEST_KEY = 8
# The SDK reports all of these alike.
_FAILURES_BY_STATUS = {401: "mcp_refused", 403: "mcp_refused", 404: "mcp_address", 405: "mcp_address"}


class McpConnection(Feature):
    """An McpConnection is the feature for one server. Once it has listed its tools, they stay while it is down."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self._settings, self._server = name, settings, settings.mcp[name]
        self.failure: Failure | None = None
        """The failure says why the last attempt to connect failed, or which of the operator's tools is missing."""
        self.listed: dict[str, mcp.Tool] = {}
        self._odd_tools: dict[str, Failure] = {}
        self._http_status = 0
        self._client: mcp.Client | None = None
        self._reconnect, self._attempted = asyncio.Event(), asyncio.Event()

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        return self.build_tools(set(earlier))

    def build_tools(self, taken: set[str]) -> list[Tool]:
        """Return the operator's tools. One whose name is `taken` gets the server's name in front."""
        names = list(dict.fromkeys(self._server.tools))
        spellings = Counter(map(_spell, names))
        taken = {other.lower() for other in taken}
        tools = []
        for name in names:
            label = f"{self.name}_{name}" if _spell(name) in taken else name
            if spellings[_spell(name)] > 1 or _spell(label) in taken:
                label = f"{label[:57]}_{hashlib.sha256(f'{self.name}/{name}'.encode()).hexdigest()[:6]}"
            taken.add(_spell(label))
            tools.append(self._build_tool(name, label))
        return tools

    def _build_tool(self, name: str, label: str) -> Tool:
        """Return a tool. One that the server has not listed is hidden, but there for a call from before a restart."""
        listed = self.listed.get(name)
        description = listed.description or "" if listed else ""
        if name not in normalize_name(label):
            description = f"{name}: {description}"
        read_only = bool(listed and listed.annotations and listed.annotations.read_only_hint)
        return Tool(
            label,
            description or name,
            partial(self._call, name),
            listed.input_schema if listed else {"type": "object"},
            read_only=read_only,
            approval="always" if self._server.approval == "auto" and not read_only else self._server.approval,
            users=self._server.users,
            private=True,
            server=self.name,
            offer="usual" if listed else "hidden",
        )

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
                key = _FAILURES_BY_STATUS.get(self._http_status, "mcp_server")
                cause = f"HTTP {self._http_status}" if self._http_status >= 400 else _name_cause(error)
                self._report(Failure(key, name=self.name, status=self._http_status, cause=cause))
            finally:
                self._client = None
            self._reconnect.clear()
            self._attempted.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reconnect.wait(), next(delays))

    def _report(self, failure: Failure | None) -> None:
        if failure and str(failure) != str(self.failure):
            log.warning("%s", failure)
        self.failure = failure

    async def _hold_connection(self) -> None:
        self._http_status = 0
        async with asyncio.timeout(self._settings.tools.timeout) as start, self._open_client() as client:
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
            start.reschedule(None)
            self._client, self.listed = client, {tool.name: tool for tool in tools}
            self._report(self._explain_missing_tools())
            self._reconnect.clear()
            self._attempted.set()
            await self._reconnect.wait()

    def _explain_missing_tools(self) -> Failure | None:
        missing = [name for name in self._server.tools if name not in self.listed]
        if gone := [name for name in missing if name not in self._odd_tools]:
            return Failure("mcp_tool", name=self.name, tool=", ".join(gone), known=", ".join(self.listed))
        return self._odd_tools[missing[0]] if missing else None

    async def _screen_tools(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        """Take the odd tools out of a listing, since the SDK refuses the whole list for one of them."""
        result = await send(message)
        if message.method != "tools/list":
            return result
        kept = []
        for tool in result["tools"]:
            name = str(tool.get("name"))
            try:
                kept.append(_check_tool(tool, is_wanted=name in self._server.tools))
            except ValueError as error:
                failure = Failure("mcp_odd_tool", name=self.name, tool=name, cause=str(error).partition("\n")[0])
                if name not in self._odd_tools:
                    log.warning("%s", failure)
                self._odd_tools[name] = failure
        return result | {"tools": kept}

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_status = response.status_code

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
                http.event_hooks["response"].append(self._note_status)
                await stack.enter_async_context(http)
                transport = streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
            else:
                env = {variable: environment[variable] for variable in server.env if variable in environment}
                command, *args = server.command
                folder = self._settings.path(".")
                transport = mcp.stdio_client(mcp.StdioServerParameters(command=command, args=args, env=env, cwd=folder))
            yield await stack.enter_async_context(mcp.Client(transport, middleware=[self._screen_tools]))

    async def _get_live_client(self) -> mcp.Client:
        """Return a client that has just answered, since a failed call may have had its effect and cannot be resent."""
        if client := self._client:
            with suppress(Exception):
                await client.list_tools()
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
            return Observation(f"The server behind {tool} gave no result: {cause}", failed=True, uncertain=True)
        text, files = _read_result(tool, result)
        return Observation(self._hide_keys(text) or f"{tool} gave no text.", failed=result.is_error, files=files)

    def _hide_keys(self, text: str) -> str:
        for key in map(secret, [*self._server.env, self._server.api_key_variable]):
            text = text.replace(key, "…") if len(key) >= _SHORTEST_KEY else text
        return text


@asynccontextmanager
async def open_mcp(settings: Settings, seconds: float | None = None) -> AsyncIterator[list[McpConnection]]:
    """Connect to all servers at once, and wait at most `seconds` for them. A late one gives its tools once it is up."""
    if not settings.mcp:
        yield []
        return
    if not find_spec("mcp"):
        raise Failure("no_extra", extra="mcp")
    for server in settings.mcp.values():
        if server.api_key_variable and not secret(server.api_key_variable):
            raise Failure("no_other_key", variable=server.api_key_variable)
    connections = [McpConnection(name, settings) for name in settings.mcp]
    # Each needs a task of its own, because a client whose connection breaks cancels the task that opened it.
    keepers = [asyncio.create_task(connection.keep_connected()) for connection in connections]
    try:
        await asyncio.sleep(0)  # They import the SDK now, so that its time is not taken from the servers'.
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(connection.connect() for connection in connections)), seconds)
        yield connections
    finally:
        for keeper in keepers:
            keeper.cancel()
        await asyncio.wait(keepers)


def _spell(name: str) -> str:
    return normalize_name(name).lower()


def _check_tool(tool: dict[str, Any], *, is_wanted: bool) -> dict[str, Any]:
    """Return the part of a listed tool that we use, or raise ValueError if it is not valid.

    The output schema is dropped, since the SDK would throw away a result that strays from it, after the call's effect.
    """
    import mcp

    tool = {key: tool[key] for key in ("name", "description", "inputSchema", "annotations") if key in tool}
    schema = tool.get("inputSchema") or {}
    check_schema(schema)
    if schema.get("type") != "object" and not is_wanted:
        raise ValueError('its input schema lacks "type": "object"')
    tool["inputSchema"] = schema | {"type": "object"}
    mcp.Tool.model_validate(tool)
    return tool


def _read_result(tool: str, result: CallToolResult) -> tuple[str, tuple[File, ...]]:
    """Return a result's text and its files. Structured data is added to the text unless that repeats it."""
    parts = [_read_content(tool, part) for part in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    files = tuple(part for part in parts if isinstance(part, File))
    if result.structured_content is not None and not _repeats(texts, result.structured_content):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    texts += [f"[The file {file.name} goes to the user with the answer.]" for file in files]
    return "\n".join(texts), files


def _read_content(tool: str, part: ContentBlock) -> str | File:
    if part.type == "text":
        return part.text
    if part.type == "resource_link":
        return f"{part.name}: {part.uri}"
    if part.type != "resource":
        return _decode_file(tool, part.mime_type, part.data)
    if hasattr(part.resource, "text"):
        return str(part.resource.text)
    return _decode_file(part.resource.uri.rpartition("/")[2] or tool, part.resource.mime_type, part.resource.blob)


def _decode_file(name: str, kind: str | None, encoded: str) -> str | File:
    suffix = mimetypes.guess_extension(kind or "") or ""
    try:
        return File(name if mimetypes.guess_type(name)[0] else name + suffix, base64.b64decode(encoded))
    except ValueError:
        return f"[The file {name} is damaged, and was left out.]"


def _repeats(texts: list[str], data: object) -> bool:
    """Return whether the texts say what the data does. Servers wrap a plain value or a list as {"result": …}."""
    values = []
    for text in texts:
        with suppress(ValueError):
            values.append(json.loads(text))
    forms = [data, data["result"]] if isinstance(data, dict) and list(data) == ["result"] else [data]
    return any(form in (*values, *texts, values, texts) for form in forms if texts)


def _name_cause(error: BaseException) -> str:
    """Name an error without its own message, which may quote a URL with a key in it."""
    if isinstance(error, BaseExceptionGroup):
        return _name_cause(error.exceptions[0])
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
