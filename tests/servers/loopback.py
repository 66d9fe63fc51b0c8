from contextlib import asynccontextmanager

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
