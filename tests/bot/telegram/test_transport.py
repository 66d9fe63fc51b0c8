"""These tests cover how requests to Telegram fail."""

import asyncio
import os

import pytest
from aiohttp import web
from telegram import Bot
from telegram.error import NetworkError, TimedOut

from bot.telegram.transport import Transport
from tests.bot.terminal.test_setup import over_https
from tests.servers.loopback import serve
from tests.servers.telegram import TOKEN, TelegramServer


async def get_name(url, **timeouts):
    async with Transport(url) as transport:
        return (await Bot(TOKEN, f"{url}/bot", request=transport).get_me(**timeouts)).name


def answering(handle):
    app = web.Application()
    app.router.add_post("/{path:.*}", handle)
    return app


async def test_a_certificate_is_checked_against_those_that_the_operator_trusts(tmp_path):
    async with over_https(TelegramServer().app, tmp_path) as url:
        assert await get_name(url) == "@ourbot"
        del os.environ["SSL_CERT_FILE"]
        with pytest.raises(NetworkError, match="CERTIFICATE_VERIFY_FAILED"):
            await get_name(url)


async def test_a_silent_server_times_out():
    over = asyncio.Event()

    async def keep_silent(request):
        await over.wait()
        return web.Response()

    async with serve(answering(keep_silent)) as url:
        with pytest.raises(TimedOut):
            await get_name(url, read_timeout=0.05)
        over.set()


async def test_an_error_never_quotes_the_token():
    async def write_nonsense(request):
        request.transport.write(b"nonsense\r\n\r\n")
        return web.Response()

    async with serve(answering(write_nonsense)) as url:
        with pytest.raises(NetworkError) as error:
            await get_name(url)
    assert TOKEN.partition(":")[2] not in str(error.value)
