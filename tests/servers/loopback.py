from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from aiohttp import web


@asynccontextmanager
async def serve(app, port=0):
    """Run an aiohttp application on loopback and yield its URL. A client that hangs up cancels its handler."""
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Host:
    """A Host serves an application, and can fail in its place. `intercept` sees each request, and may answer it."""

    def __init__(self, app):
        self.intercept = None
        self._app, self._port = app, 0
        app.middlewares.append(self._middleware)

    async def __aenter__(self):
        self._serving = serve(self._app, self._port)
        url = await self._serving.__aenter__()
        self._port = urlsplit(url).port
        return url

    async def __aexit__(self, *_):
        await self._serving.__aexit__(None, None, None)

    async def restart(self):
        await self.__aexit__()
        await self.__aenter__()

    @asynccontextmanager
    async def down(self):
        await self.__aexit__()
        try:
            yield
        finally:
            await self.__aenter__()

    @web.middleware
    async def _middleware(self, request, handler):
        response = await self.intercept(request) if self.intercept else None
        return await handler(request) if response is None else response
