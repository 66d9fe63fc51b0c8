"""This is a real MCP server for the tests."""

import os
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents

server = MCPServer("test")


@server.tool()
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


if __name__ == "__main__":
    server.run()
