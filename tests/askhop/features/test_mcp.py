import asyncio
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import uvicorn

from askhop.core.translator import Failure
from askhop.engine.toolkit import observe
from askhop.features.mcp import open_mcp
from askhop.settings import Settings, load_settings
from tests.servers import mcp_server

COMMAND = [sys.executable, str(Path(__file__).parents[2] / "servers" / "mcp_server.py")]


def open_own(timeout=30, **server):
    return open_mcp("own", Settings(mcp={"own": {"tools": ["add"], **server}}, tools={"timeout": timeout}))


async def run(tool, arguments):
    return await observe(tool, arguments, 30, 1000)


@pytest.mark.slow
async def test_the_listed_tools_of_a_real_server_work_and_it_is_restarted_when_it_dies(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARED_KEY", "a-long-secret")
    monkeypatch.setenv("PRIVATE", "hidden")
    (config := tmp_path / "config.toml").write_text(
        f"[mcp.own]\ncommand = {COMMAND}\nenv = ['SHARED_KEY']\ntools = ['add', 'search', 'fetch', 'refuse', 'die']"
    )

    async with open_mcp("own", load_settings(config)) as server:
        add, search, fetch, refuse, die = tools = server.build_tools({"search"})
        assert [tool.name for tool in tools] == ["add", "own_search", "fetch", "refuse", "die"]
        assert add.parameters.schema["properties"]["b"] == {"default": 1, "type": "integer"}
        assert (await run(add, "{a: 2, 'b': 3")).text == (await run(add, {"a": 4})).text == "5"
        assert "'a' is a required property" in (await run(add, {})).text
        assert (await run(search, "PRIVATE")).text == f"PRIVATE=None in {tmp_path.name}"
        assert (await run(search, "SHARED_KEY")).text.startswith("SHARED_KEY=… ")
        assert (await run(fetch, {})).text == "The gate code is 4417."
        assert (await run(refuse, "")).failed
        assert (await run(die, {})).text.startswith("The server behind die gave no result")
        assert (await run(add, {"a": 1})).text == "2"


@asynccontextmanager
async def serving(port):
    """The test server over HTTP. It wants a token."""
    app = mcp_server.server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", b"Bearer a-long-secret") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        return await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(guarded, port=port, log_config=None, timeout_graceful_shutdown=0.1))
    task = asyncio.create_task(server.serve())
    try:
        while not (server.started or task.done()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        yield
    finally:
        server.should_exit = True
        await task


async def test_a_server_with_a_token_may_come_up_after_our_start_and_restart(monkeypatch):
    monkeypatch.setenv("OWN_TOKEN", "a-long-secret")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    async with open_own(url=f"http://127.0.0.1:{port}/mcp", api_key_variable="OWN_TOKEN") as own:
        assert own.build_tools(set()) == []
        async with serving(port), asyncio.timeout(20):
            while not own.listed:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            (add,) = own.build_tools(set())
            assert (await run(add, {"a": 1})).text == "2"
        assert "cannot be reached" in (await run(add, {"a": 1})).text
        async with serving(port):
            assert (await run(add, {"a": 2})).text == "3"


@pytest.mark.slow
async def test_a_listed_tool_that_does_not_exist_stops_the_start():
    with pytest.raises(Failure, match=r"own has no tool subtract\. It has: add, "):
        await open_own(command=COMMAND, tools=["subtract"]).__aenter__()


@pytest.mark.parametrize(
    "command",
    [
        ["./no-such-program"],
        [sys.executable, "-c", ""],
        [sys.executable, "-c", "import sys; sys.stdin.read()"],
    ],
)
async def test_a_server_that_is_missing_or_ends_or_stays_silent_does_not_stop_the_start(command, caplog):
    async with open_own(command=command, timeout=0.2) as own:
        assert own.build_tools(set()) == [] and "own cannot be reached" in caplog.text


async def test_a_url_that_is_no_mcp_server_is_reported_without_its_key(server, caplog):
    caplog.set_level("DEBUG", "askhop")
    async with open_own(url=f"{server.url}/mcp?key=hidden") as own:
        assert "hidden" not in str(own.failure)
    assert "own cannot be reached" in caplog.text and "hidden" not in caplog.text


async def test_without_the_extra_the_start_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(Failure, match="needs the mcp extra"):
        await open_own(command=COMMAND).__aenter__()
