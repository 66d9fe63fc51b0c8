import pytest

from tests.servers.search import KEY


async def test_wolfram_is_offered_only_with_its_app_id(toolbox, monkeypatch):
    usual = ["search", "wikipedia", "read", "weather"]
    assert [tool.name for tool in (await toolbox()).tools()] == usual
    monkeypatch.setenv("WOLFRAM_APP_ID", KEY)
    assert [tool.name for tool in (await toolbox()).tools()] == [*usual, "wolfram"]


async def test_empty_input_is_explained_and_sends_nothing(toolbox, server):
    call = await toolbox()
    for tool in call.tools():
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
