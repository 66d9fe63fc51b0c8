"""One set of variables sends Telegram, the model and search through a proxy."""

import asyncio
import os
import re
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from ddgs.engines.duckduckgo import Duckduckgo

from askhop.core.translator import Failure
from askhop.runtime.proxies import normalize_proxy_env
from askhop.settings import load_settings
from bot.terminal.doctor import check_model, check_telegram
from tests.bot.conftest import answer_to, command, running
from tests.bot.terminal.test_setup import over_https
from tests.servers.model import ModelServer
from tests.servers.proxies import http_proxy, socks_proxy
from tests.servers.telegram import TelegramServer


@asynccontextmanager
async def proxy():
    """Join HTTP and SOCKS 5 clients to loopback ports. Yield the proxy's address, those ports and the bytes."""
    ports, carried, writers = [], [], []

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                carried.append(data)
                writer.write(data)
        writer.close()

    async def join(reader, writer):
        first = await reader.read(65536)
        if first.startswith(b"\x05"):
            writer.write(b"\x05\x00")
            first, port = b"", int.from_bytes((await reader.read(300))[-2:])
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            # aiohttp takes the whole URLs that clients send to a proxy.
            port = int(re.search(rb":(\d+)", first)[1])
        ports.append(port)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writers.extend([writer, far_writer])
        carried.append(first)
        far_writer.write(first)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(join, "127.0.0.1", 0) as server:
        try:
            yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", ports, carried
        finally:
            for writer in writers:
                writer.close()


def ports_of(world):
    urls = (("telegram", "api_url"), ("model", "base_url"), ("search", "searxng_url"))
    return [urlsplit(world.sections[section][key]).port for section, key in urls]


@pytest.mark.parametrize(
    ("variable", "scheme", "provider"),
    [
        ("HTTP_PROXY", "http://", "searxng"),
        ("http_proxy", "", "duckduckgo"),
        ("ALL_PROXY", "socks5://", "wikipedia"),
        ("ALL_PROXY", "socks5h://", "searxng"),
        ("all_proxy", "socks://", "duckduckgo"),
    ],
)
async def test_polling_sending_the_model_and_search_all_use_the_proxy(world, monkeypatch, variable, scheme, provider):
    monkeypatch.setattr(Duckduckgo, "search_url", f"{world.sections['search']['searxng_url']}/html/")
    world.model.script("Are follow up questions needed here: Yes.\nFollow up: Who built Skerry Light?")
    world.model.respond = lambda body: "So the final answer is: Maren Holt."
    async with proxy() as (address, ports, carried):
        os.environ[variable] = f"{scheme}{address}/"
        normalize_proxy_env()
        async with running(world, search={"providers": [provider]}) as telegram:
            assert "Maren Holt" in (await answer_to(telegram, "/selfask Who built Skerry Light?")).text
    assert set(ports) == set(ports_of(world))
    assert all(call in b"".join(carried) for call in (b"/getUpdates", b"/sendMessage"))


@pytest.mark.slow
async def test_no_proxy_and_localhost_go_direct_whatever_else_is_listed(world):
    telegram_port, model_port, search_port = ports_of(world)
    world.configure(model={"base_url": f"http://localhost:{model_port}/v1"})
    async with proxy() as (address, ports, _):
        os.environ["ALL_PROXY"] = f"socks://{address}"
        os.environ["NO_PROXY"] = f"*.lan; [::1], fd00::/8,::1/128 <local>,10.0.0.0/8,127.0.0.1:{search_port}"
        _, out, err = await command("doctor")
    assert (set(ports), err) == ({telegram_port}, "")
    assert world.model.requests and world.search.queries, out


@pytest.mark.parametrize("value", ["socks4://me:hunter2@127.0.0.1:1", "http://", "http://127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(value):
    os.environ["HTTPS_PROXY"] = value
    with pytest.raises(Failure, match="HTTPS_PROXY should be") as failure:
        normalize_proxy_env()
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("tunnel", [http_proxy, socks_proxy])
async def test_https_goes_through_a_tunnel(world, tunnel):
    app = web.Application()
    app.add_subapp("/telegram", TelegramServer().app)
    app.add_subapp("/model", ModelServer().app)
    async with over_https(app, world.folder) as url, tunnel(url) as (address, clients):
        os.environ.update(HTTPS_PROXY=address, OPENAI_API_KEY="key")
        world.configure(telegram={"api_url": f"{url}/telegram"}, model={"base_url": f"{url}/model/v1"})
        settings = load_settings(world.file)
        assert "@ourbot" in await check_telegram(settings)
        assert len(clients) == 1
        assert "answers" in await check_model(settings, settings.model)
    assert len(clients) > 1
