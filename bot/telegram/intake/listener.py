"""The HTTP listener serves GET /health, and the webhook if there is one."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from askhop.core.translator import Failure
from askhop.runtime.health import Health
from askhop.settings import HttpSettings
from bot.telegram.intake.webhook import Webhook

log = logging.getLogger(__name__)

MAX_BODY = 2**20


@asynccontextmanager
async def listen(settings: HttpSettings, health: Health, webhook: Webhook | None) -> AsyncIterator[None]:
    async def report(_: web.Request) -> web.Response:
        parts = await health.report()
        ok = all(state == "ok" for state in parts.values())
        return web.json_response({"ok": ok, **parts}, status=200 if ok else 503)

    async def deliver(request: web.Request) -> web.Response:
        # The body is not read until the sender is known.
        if not (webhook and webhook.admits(request.headers.get("X-Telegram-Bot-Api-Secret-Token", ""))):
            raise web.HTTPForbidden
        return web.Response(status=await webhook.deliver(await request.read()))

    app = web.Application(client_max_size=MAX_BODY)
    app.router.add_get("/health", report)
    if webhook:
        # Any path, since a reverse proxy may or may not pass on the public one.
        app.router.add_post("/{path:.*}", deliver)
    # aiohttp would log each malformed request that reaches the port, with a quotation from it.
    quiet = logging.Logger("listener", logging.CRITICAL)
    runner = web.AppRunner(app, access_log=None, logger=quiet, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Failure("listen", host=settings.host, port=settings.port, cause=cause) from None
        log.info("Listening on %s, port %d", settings.host, settings.port)
        yield
    finally:
        await runner.cleanup()
        await health.aclose()
