"""`askhop web` serves the page on loopback, for the owner, with no Telegram."""

import asyncio
from contextlib import AsyncExitStack, aclosing

from askhop.api import MEMORY_OWNER
from askhop.app import open_app
from askhop.core.translator import Failure, Translator
from askhop.engine import approvals
from askhop.engine.application import App
from askhop.engine.queues.local_queue import LocalQueue
from askhop.runtime.storage import lock_data_dir
from askhop.settings import HttpSettings, Settings
from bot.listener import listen
from bot.telegram.intake.access import find_owner
from bot.telegram.serving import run_until_stopped
from bot.web.routes import route_page
from bot.web.visit import Site
from bot.web.worker import WebWorker
from memory import sessions, turns
from memory.backends import cluster
from memory.database import Connection
from memory.sessions import Visitor

USUAL_PORT = 8420
EXPIRY_CHECK_SECONDS = 600


async def run_web(settings: Settings, port: int | None = None) -> None:
    await run_until_stopped(serve_locally(settings, port))


async def serve_locally(settings: Settings, port: int | None) -> None:
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(open_app(settings, mcp_seconds=4))
        await _refuse_beside_bot(app, stack)
        stack.push_async_callback(app.background.aclose)
        worker, owner = WebWorker(app), await _find_owner(app)

        async def is_owner(db: Connection, visitor: Visitor) -> bool:
            return visitor.person == owner.person

        queue = await stack.enter_async_context(aclosing(LocalQueue(worker.work)))
        await _resume(app, worker, queue)
        address = HttpSettings(port=settings.http.port or USUAL_PORT if port is None else port)
        port = await stack.enter_async_context(
            listen(app, address, route_page(Site(app, worker, is_owner, queue=queue)))
        )
        async with app.database.write(owner.memory_owner) as db:
            link = f"http://{address.host}:{port}/sign-in/{await sessions.add_link(db, owner)}"
        print(Translator()("start.web", link=link, minutes=sessions.LINK_SECONDS // 60), flush=True)
        while True:
            await approvals.end_expired(app.database)
            await asyncio.sleep(EXPIRY_CHECK_SECONDS)


async def _refuse_beside_bot(app: App, stack: AsyncExitStack) -> None:
    """Raise a Failure if a bot runs on this database, since both would take up the same unfinished turns."""
    if app.settings.database_url:
        from askhop.engine.queues.shared_queue import DEAD_SECONDS

        async with app.database.read() as db:
            if await cluster.is_anyone_alive(db, DEAD_SECONDS):
                raise Failure("web_beside_bot")
    try:
        stack.enter_context(lock_data_dir(app.settings))
    except Failure:
        raise Failure("web_beside_bot") from None


async def _find_owner(app: App) -> Visitor:
    async with app.database.read() as db:
        person = await find_owner(db, app)
    first = next((entry for entry in app.settings.telegram.allowed_users if entry != "*"), "")
    return Visitor(person, username=first[1:] if first.startswith("@") else "") if person else Visitor(MEMORY_OWNER)


async def _resume(app: App, worker: WebWorker, queue: LocalQueue) -> None:
    """Take up the page's unfinished turns. Those from Telegram wait for the bot."""
    async with app.database.read() as db:
        unanswered, unprocessed = await turns.undelivered(db), await turns.to_post_process(db)
    for turn in unanswered:
        if turn.origin.web:
            queue.submit(turn)
    for turn in unprocessed:
        if turn.origin.web:
            worker.start_post_processing(turn)
