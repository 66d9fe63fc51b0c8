import asyncio
import base64
import io
import re
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import uvicorn
from aiohttp import web
from PIL import Image

from askhop.core.model import ModelProfile
from askhop.core.translator import Failure
from askhop.engine.toolkit import Toolkit, observe
from askhop.features.mcp import open_mcp
from askhop.settings import Settings, load_settings
from tests.bot.conftest import answer_to, running, tool_results
from tests.servers import mcp_server
from tests.servers.loopback import Host
from tests.servers.mcp_server import PlainServer
from tests.servers.model import Calls

COMMAND = [sys.executable, str(Path(__file__).parents[2] / "servers" / "mcp_server.py")]


@asynccontextmanager
async def open_own(timeout=30, **server):  # noqa: ASYNC109
    async with open_mcp(Settings(mcp={"own": {"tools": ["add"], **server}}, tools={"timeout": timeout})) as (own,):
        yield own


@asynccontextmanager
async def open_plain(plain, **server):
    async with Host(plain.app) as url, open_own(url=f"{url}/mcp", **server) as own:
        yield own


def listing(name, schema=None, **more):
    return {"name": name, "inputSchema": schema or {"type": "object"}, **more}


def offered(server, taken=()):
    return Toolkit(ModelProfile(10_000)).add(server.build_tools(set(taken))).listed


async def run(tool, arguments):
    return await observe(tool, arguments, 30, 1000)


@pytest.mark.slow
async def test_the_listed_tools_of_a_real_server_work_and_it_is_restarted_when_it_dies(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARED_KEY", "a-long-secret")
    monkeypatch.setenv("PRIVATE", "hidden")
    (config := tmp_path / "config.toml").write_text(
        f"[mcp.own]\ncommand = {COMMAND}\nenv = ['SHARED_KEY']\n"
        "tools = ['add', 'search', 'fetch', 'refuse', 'die', 'harbours']"
    )

    async with open_mcp(load_settings(config)) as (server,):
        add, search, fetch, refuse, die, harbours = tools = server.build_tools({"search"})
        assert [tool.name for tool in tools] == ["add", "own_search", "fetch", "refuse", "die", "harbours"]
        assert add.parameters.schema["properties"]["b"] == {"default": 1, "type": "integer"}
        assert (await run(add, "{a: 2, 'b': 3")).text == (await run(add, {"a": 4})).text == "5"
        assert "'a' is a required property" in (await run(add, {})).text
        assert (await run(search, "PRIVATE")).text == f"PRIVATE=None in {tmp_path.name}"
        assert (await run(search, "SHARED_KEY")).text.startswith("SHARED_KEY=… ")
        assert (await run(fetch, {})).text == "The gate code is 4417."
        assert (await run(harbours, {})).text == "Brest\nDover"
        assert (add.read_only, add.approval, die.read_only, die.approval) == (True, "auto", False, "always")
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
        assert not offered(own)
        async with serving(port), asyncio.timeout(20):
            while not own.listed:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            (add,) = own.build_tools(set())
            assert (await run(add, {"a": 1})).text == "2"
        assert "cannot be reached" in (await run(add, {"a": 1})).text
        async with serving(port):
            assert (await run(add, {"a": 2})).text == "3"


async def test_a_tool_that_the_server_has_dropped_is_named_and_the_others_are_offered(caplog):
    async with open_plain(PlainServer(listing("good")), tools=["good", "gone"]) as own:
        assert list(offered(own)) == ["good"]
        assert "own has no tool gone. It has: good." in str(own.failure) in caplog.text


async def test_odd_tools_cost_no_other_tool_and_a_wanted_one_is_mended_where_it_can_be(caplog):
    choice = {"oneOf": [{"properties": {"id": {"type": "integer"}}, "required": ["id"]}, {"required": ["name"]}]}
    plain = PlainServer(
        listing("unwanted", choice),
        listing("broken", {"type": "object", "required": True}),
        listing("choice", choice),
        listing("good", outputSchema={"type": "object", "required": ["never_sent"]}, icons="none"),
    )
    async with open_plain(plain, tools=["broken", "choice", "good"]) as own:
        tools = offered(own)
        assert list(tools) == ["choice", "good"]
        assert (await run(tools["good"], {})).text == (await run(tools["choice"], {"id": "7"})).text == "Done."
        assert "tool broken wrongly" in str(own.failure)
    assert plain.calls == [("good", {}), ("choice", {"id": 7})]
    assert caplog.text.count("tool unwanted wrongly") == 1


async def test_names_that_become_alike_each_get_a_safe_name_of_their_own():
    names = ["查询天气", "查询股票", "x" * 64 + "a", "x" * 64 + "b", "get.file", "get_file", "Read", "plain.name"]
    plain = PlainServer(*map(listing, names))
    async with open_plain(plain, tools=names) as own:
        tools = offered(own, taken=["read"])
        for tool in tools.values():
            await run(tool, {})
    assert [name for name, _ in plain.calls] == names
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in tools)
    assert list(tools)[-2:] == ["own_Read", "plain_name"]
    assert all(name in tool.description for name, tool in zip(names, tools.values(), strict=True))


@pytest.mark.parametrize(
    ("texts", "data", "expected"),
    [
        (["Found 2 orders."], {"orders": [7, 9]}, 'Found 2 orders.\n{"orders": [7, 9]}'),
        (['{\n "orders": [7, 9]}'], {"orders": [7, 9]}, '{\n "orders": [7, 9]}'),
        (['{"id": 7}', '{"id": 9}'], {"result": [{"id": 7}, {"id": 9}]}, '{"id": 7}\n{"id": 9}'),
        (["Rain."], {"result": "Rain."}, "Rain."),
        ([], {"result": []}, '{"result": []}'),
    ],
)
async def test_structured_data_reaches_the_model_once(texts, data, expected):
    result = {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": data}
    async with open_plain(PlainServer(listing("add"), result=result)) as own:
        assert (await run(offered(own)["add"], {})).text == expected


@pytest.mark.parametrize(("status", "advice"), [(401, "api_key_variable"), (405, "old SSE"), (503, "did not start")])
async def test_a_refusal_is_named_by_its_status(status, advice):
    plain = PlainServer()
    plain.status = status
    async with open_plain(plain) as own:
        assert f"HTTP {status}" in str(own.failure) and advice in str(own.failure)


async def test_the_start_does_not_wait_for_silent_servers_and_their_tools_come_when_they_do():
    plain, awake = PlainServer(listing("add")), asyncio.Event()

    @web.middleware
    async def sleep(request, handler):
        await awake.wait()
        return await handler(request)

    plain.app.middlewares.append(sleep)
    async with Host(plain.app) as url:
        servers = {name: {"url": f"{url}/mcp", "tools": ["add"]} for name in ("one", "two")}
        async with open_mcp(Settings(mcp=servers), 0.05) as (one, two):
            assert not offered(one) and not one.failure
            # A call that was allowed before a restart still finds its tool, and waits for the server.
            allowed = asyncio.create_task(run(one.build_tools(set())[0], {}))
            awake.set()
            assert (await allowed).text == "Done."
            await two.connect()
            assert list(offered(one)) == list(offered(two)) == ["add"]


async def test_the_bot_shows_a_mended_schema_to_the_model_and_a_tools_picture_to_the_person(world):
    picture = io.BytesIO()
    Image.new("RGB", (40, 40)).save(picture, "PNG")
    content = [{"type": "image", "mimeType": "image/png", "data": base64.b64encode(picture.getvalue()).decode()}]
    plain = PlainServer(listing("qr_code", annotations={"readOnlyHint": True}), result={"content": content})
    world.model.script(Calls(("qr_code", {})), "Here it is.")
    async with Host(plain.app) as url:
        own = {"mcp.own": {"url": f"{url}/mcp", "tools": ["qr_code"]}}
        async with running(world, chat={"strategy": "agent"}, **own) as telegram:
            await answer_to(telegram, "Show the QR code")
            await telegram.until(lambda: any(call[0] == "sendPhoto" for call in telegram.calls), 20)
    shown = {tool["function"]["name"]: tool["function"]["parameters"] for tool in world.model.requests[0]["tools"]}
    assert shown["qr_code"] == {"type": "object", "properties": {}}
    assert "qr_code.png" in tool_results(world.model.requests[1])[0]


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
        assert not offered(own) and "own did not start" in caplog.text


async def test_a_url_that_is_no_mcp_server_is_reported_without_its_key(server, caplog):
    caplog.set_level("DEBUG", "askhop")
    async with open_own(url=f"{server.url}/mcp?key=hidden") as own:
        assert "hidden" not in str(own.failure)
    assert "own answered HTTP 404" in caplog.text and "hidden" not in caplog.text


async def test_without_the_extra_the_start_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(Failure, match="needs the mcp extra"):
        await open_own(command=COMMAND).__aenter__()
