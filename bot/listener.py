"""The HTTP listener serves the routes that the channels give it, such as /health, the webhook and the web page."""

import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from askhop.core.translator import Failure
from askhop.engine.application import App
from askhop.runtime.health import Health
from askhop.settings import HttpSettings
from bot.openai_api import route_api

log = logging.getLogger(__name__)

MAX_BODY = 2**20
"""A route that takes more reads from `request.clone(client_max_size=...)`, once it knows the sender."""


@asynccontextmanager
async def listen(app: App, settings: HttpSettings, routes: Iterable[web.AbstractRouteDef]) -> AsyncIterator[int]:
    """Serve the routes, and yield the port."""
    server = web.Application(client_max_size=MAX_BODY)
    server.add_routes([*route_api(app), *routes])
    # aiohttp would log each malformed request that reaches the port, with a quotation from it.
    quiet = logging.Logger("listener", logging.CRITICAL)
    runner = web.AppRunner(server, access_log=None, logger=quiet, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Failure("listen", host=settings.host, port=settings.port, cause=cause) from None
        port: int = runner.addresses[0][1]
        log.info("Listening on %s, port %d", settings.host, port)
        yield port
    finally:
        await runner.cleanup()


def route_health(health: Health) -> web.RouteDef:
    async def report(_: web.Request) -> web.Response:
        parts = await health.report()
        ok = all(state == "ok" for state in parts.values())
        return web.json_response({"ok": ok, **parts}, status=200 if ok else 503)

    return web.get("/health", report)


def route_webhook(admits: Callable[[str], bool], deliver: Callable[[bytes], Awaitable[int]]) -> web.RouteDef:
    async def receive(request: web.Request) -> web.Response:
        # The body is not read until the sender is known.
        if not admits(request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")):
            raise web.HTTPForbidden
        return web.Response(status=await deliver(await request.read()))

    # It takes any path that no other route has, since a reverse proxy may or may not pass on the public one.
    return web.post("/{path:.*}", receive)
