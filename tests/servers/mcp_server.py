"""These MCP servers are for the tests: one on the official SDK, and one by hand that can break its rules."""

import os
from pathlib import Path

from aiohttp import web
from mcp.server import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents, ToolAnnotations

server = MCPServer("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int = 1) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def search(name: str) -> str:
    """Looks up an environment variable."""
    return f"{name}={os.environ.get(name)} in {Path.cwd().name}"


@server.tool(structured_output=False)
def fetch():
    return EmbeddedResource(resource=TextResourceContents(uri="notes://gate", text="The gate code is 4417."))


@server.tool()
def refuse() -> str:
    raise ValueError("No.")


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
def unlisted() -> str:
    return "Never offered."


@server.tool()
def harbours() -> list[str]:
    return ["Brest", "Dover"]


class PlainServer:
    """A PlainServer lists any tools over HTTP, one on each page, and gives `result` for every call."""

    def __init__(self, *tools, result=None):
        self.tools, self.calls = list(tools), []
        self.result = result or {"content": [{"type": "text", "text": "Done."}]}
        self.status = 200
        self.app = web.Application()
        self.app.router.add_post("/mcp", self._reply)

    async def _reply(self, request):
        message = await request.json()
        if self.status != 200 or "id" not in message:
            return web.Response(status=202 if self.status == 200 else self.status)
        params = message.get("params") or {}
        if message["method"] == "initialize":
            about = {"name": "plain", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
        elif message["method"] == "tools/list":
            page = int(params.get("cursor", 0))
            more = {"nextCursor": str(page + 1)} if self.tools[page + 1 :] else {}
            reply = {"result": {"tools": self.tools[page : page + 1], **more}}
        elif message["method"] == "tools/call":
            self.calls.append((params["name"], params["arguments"]))
            reply = {"result": self.result}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **reply})


if __name__ == "__main__":
    server.run()
