import sys
from pathlib import Path

import pytest

from askhop.locales.catalogue import Failure
from askhop.settings import load_settings
from askhop.tools import open_tools
from askhop.tools.arguments import parse_arguments
from askhop.tools.tool import ToolError, observe

COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]

WEATHER = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}, "unit": {"enum": ["C", "F"]}},
    "required": ["city"],
}


async def test_the_listed_tools_of_a_real_server_work_until_it_dies_and_then_fail(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARED_KEY", "a-long-secret")
    monkeypatch.setenv("PRIVATE", "hidden")
    (config := tmp_path / "config.toml").write_text(
        f"[mcp.own]\ncommand = {COMMAND}\nenv = ['SHARED_KEY']\ntools = ['add', 'search', 'refuse', 'die']"
    )
    async with open_tools(load_settings(config)) as tools_for:
        add, search, refuse, die = tools = tools_for("en")[4:]
        assert [tool.name for tool in tools] == ["add", "own_search", "refuse", "die"]
        assert add.description == 'Adds two numbers; the input is JSON: {"a": integer, "b": integer (optional)}'
        assert (await observe(add, "{a: 2, 'b': 3", 20)).text == "5"
        assert "'a' is a required property" in (await observe(add, "{}", 20)).text
        assert (await observe(search, "PRIVATE", 20)).text == f"PRIVATE=None in {tmp_path.name}"
        assert (await observe(search, "SHARED_KEY", 20)).text.startswith("SHARED_KEY=… ")
        assert (await observe(refuse, "", 20)).failed
        for tool in (die, add):
            found = await observe(tool, '{"a": 1}', 20)
            assert found.failed
            assert found.text.startswith("The server behind")


async def test_a_listed_tool_that_does_not_exist_stops_the_start(toolbox):
    with pytest.raises(Failure, match=r"own has no tool subtract\. It has: add, "):
        await toolbox(mcp={"own": {"command": COMMAND, "tools": ["subtract"]}})


@pytest.mark.parametrize(
    "command",
    [
        ["./no-such-program"],
        [sys.executable, "-c", ""],
        [sys.executable, "-c", "import sys; sys.stdin.read()"],
    ],
)
async def test_a_server_that_is_missing_or_ends_or_stays_silent_stops_the_start(toolbox, command):
    with pytest.raises(Failure, match="own did not start"):
        await toolbox(mcp={"own": {"command": command, "tools": ["add"]}}, tools={"timeout": 0.2})


async def test_a_url_that_is_no_mcp_server_stops_the_start_without_showing_its_key(toolbox, server, caplog):
    caplog.set_level("DEBUG")
    with pytest.raises(Failure, match="own did not start") as failure:
        await toolbox(mcp={"own": {"url": f"{server.url}/mcp?key=hidden", "tools": ["add"]}})
    assert "hidden" not in str(failure.value) + caplog.text


async def test_without_the_extra_the_start_says_how_to_install_it(toolbox, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(Failure, match="needs the mcp extra"):
        await toolbox(mcp={"own": {"command": COMMAND, "tools": ["add"]}})


@pytest.mark.parametrize("text", ["Oslo", '"Oslo"', "{city: 'Oslo',}", '```json\n{"city": "Oslo"}\n```'])
def test_loose_json_and_plain_text_become_arguments(text):
    assert parse_arguments(text, WEATHER) == {"city": "Oslo"}


def test_wrong_arguments_are_explained_with_the_right_form():
    with pytest.raises(ToolError, match=r"days: 'two' is not of type 'integer'.*\"unit\": \"C\" or \"F\""):
        parse_arguments('{"city": "Oslo", "days": "two"}', WEATHER)


def test_arguments_nested_without_end_are_wrong_input():
    with pytest.raises(ToolError, match="Wrong input"):
        parse_arguments('{"city": ' + "[" * 5000, WEATHER)
