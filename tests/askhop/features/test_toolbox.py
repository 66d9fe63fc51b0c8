import subprocess
import sys

import pytest

from tests.servers.search import KEY


async def test_wolfram_is_offered_only_with_its_app_id(toolbox, monkeypatch):
    usual = ["search", "wikipedia", "read"]
    assert [tool.name for tool in (await toolbox()).tools("en")] == [*usual, "python"]
    monkeypatch.setenv("WOLFRAM_APP_ID", KEY)
    assert [tool.name for tool in (await toolbox()).tools("en")] == [*usual, "wolfram", "python"]


def test_opening_the_tools_imports_nothing_heavy():
    script = """
import asyncio, sys
from askhop.settings import Settings
from askhop.app import open_app
async def main():
    async with open_app(Settings()):
        print({"ddgs", "trafilatura", "pydantic_monty", "mcp", "jsonschema"} & set(sys.modules))
asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


async def test_empty_input_is_explained_and_sends_nothing(toolbox, server):
    call = await toolbox()
    for tool in call.tools("en"):
        found = await call(tool.name, " ")
        assert found.failed
        assert found.text.startswith("Give ")
    assert not server.queries


@pytest.mark.parametrize(
    ("app_id", "query", "failed", "words"),
    [
        (KEY, "mass of Mars", False, "6.417×10^23 kg"),
        (KEY, "mood of Mars", False, "did not understand"),
        ("wrong", "mass of Mars", True, "refused WOLFRAM_APP_ID"),
    ],
)
async def test_wolfram_answers_or_says_why_not(toolbox, server, monkeypatch, app_id, query, failed, words):
    monkeypatch.setenv("WOLFRAM_APP_ID", app_id)
    server.answers["mass of Mars"] = "6.417×10^23 kg"
    found = await (await toolbox())("wolfram", query)
    assert found.failed == failed
    assert words in found.text
