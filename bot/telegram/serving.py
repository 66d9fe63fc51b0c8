"""`askhop run` and `askhop worker` start the parts of the bot here, and stop them cleanly."""

import asyncio
import logging
import signal
import sys
from collections.abc import Coroutine
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from telegram import Bot
from telegram.error import InvalidToken, TelegramError

from askhop.app import open_app
from askhop.core.translator import Failure, Translator
from askhop.engine.application import App
from askhop.engine.queues import Queue
from askhop.engine.queues.local_queue import LocalQueue
from askhop.runtime.backoff import backoff_delays
from askhop.runtime.health import Health
from askhop.runtime.storage import lock_data_dir
from askhop.settings import Settings, secret
from bot.telegram.delivery.pacing import Pacer, SharedPacer
from bot.telegram.face import Runtime, find_commands
from bot.telegram.features import FACES
from bot.telegram.features.web import is_admitted
from bot.telegram.intake.access import create_owner_invitation, find_owner
from bot.telegram.intake.dispatch import Intake
from bot.telegram.intake.polling import poll
from bot.telegram.intake.webhook import Webhook
from bot.telegram.menu import set_menu
from bot.telegram.transport import Transport
from bot.telegram.worker import Worker
from bot.web.worker import WebWorker
from memory import turns
from memory.backends.sqlite import Sqlite

if TYPE_CHECKING:
    from bot.web.visit import Site

log = logging.getLogger(__name__)


async def run_bot(settings: Settings) -> None:
    await run_until_stopped(serve(settings))


async def run_worker(settings: Settings) -> None:
    await run_until_stopped(_work(settings))


async def serve(settings: Settings) -> None:
    """Take in updates, and work on turns as well."""
    async with AsyncExitStack() as stack:
        worker = await _make_worker(settings, stack)
        app, bot = worker.app, worker.bot
        # Long enough for one poll to time out and the next to come back.
        health = Health(app.database, patience=3 * settings.telegram.poll_seconds)
        webhook = Webhook(settings, bot) if settings.telegram.webhook_url else None
        site = await _listen(worker, health, webhook, stack) if settings.http.port else None

        # On Postgres turns start to come at once, and a wrong token must not get as far as taking one.
        await _connect(bot, polling=not webhook)
        queue = await _open_queue(worker, stack)
        if site:
            site.queue = queue
        intake = Intake(app, bot, worker.pacer, queue)
        async with app.database.read() as db:
            for turn in await turns.undelivered(db):
                queue.submit(turn)
        await worker.resume_post_processing()
        await _start_faces(Runtime(app, worker.bot, worker.pacer, queue, health.tick), stack)

        translate = Translator()
        code = await create_owner_invitation(app)
        # The plain link would turn the future owner away, so only theirs is shown.
        print(translate("start.running", link=bot.name if code else bot.link, model=settings.model.name), flush=True)
        if code:
            print(translate("start.claim", link=f"{bot.link}?start={code}"), flush=True)
        app.background.start(_set_command_menu(bot, app))

        def beat() -> None:
            health.beat()
            worker.caught_up.set()

        if webhook:
            await webhook.run(intake.receive, beat)
        else:
            await poll(bot, intake.receive, settings.telegram.poll_seconds, beat)


async def _listen(worker: Worker, health: Health, webhook: Webhook | None, stack: AsyncExitStack) -> "Site | None":
    """Start the listener, and return the web page's site if that is on."""
    from bot.listener import listen, route_health, route_webhook

    app, site, routes = worker.app, None, [route_health(health)]
    if app.settings.http.public_url:
        from bot.web.routes import route_page
        from bot.web.visit import Site

        site = Site(app, worker.web, partial(is_admitted, app), app.settings.http.public_url)
        routes += route_page(site)
    if webhook:
        routes.append(route_webhook(webhook.admits, webhook.deliver))
    stack.push_async_callback(health.aclose)
    await stack.enter_async_context(listen(app, app.settings.http, routes))
    return site


async def _work(settings: Settings) -> None:
    async with AsyncExitStack() as stack:
        worker = await _make_worker(settings, stack)
        await _connect(worker.bot, polling=False)
        queue = await _open_queue(worker, stack)
        await _start_faces(Runtime(worker.app, worker.bot, worker.pacer, queue), stack)
        worker.caught_up.set()
        print(Translator()("start.working", link=worker.bot.link), flush=True)
        while True:
            await asyncio.sleep(10)
            # With a revoked token it would hold on to turns that it can never deliver.
            with suppress(TelegramError):
                try:
                    await worker.bot.get_me()
                except InvalidToken:
                    raise Failure("bad_token") from None


async def _make_worker(settings: Settings, stack: AsyncExitStack) -> Worker:
    bot = make_bot(settings)
    app = await stack.enter_async_context(open_app(settings, mcp_seconds=4))
    if taken := find_commands(FACES, app.strategies).keys() & app.strategies.keys():
        raise Failure("extension_name", name=taken.pop())
    if not settings.limits.daily_tokens_per_user and not all(
        one.local for one in (settings.model, *settings.models.values())
    ):
        log.warning("%s", Translator()("doctor.no_cap"))
    for face in FACES:
        if face.set_up:
            face.set_up(app, bot)
    stack.push_async_callback(bot.shutdown)
    stack.push_async_callback(app.background.aclose)
    if isinstance(app.database, Sqlite):
        stack.enter_context(lock_data_dir(settings))
        return Worker(app, bot, Pacer(settings.telegram), WebWorker(app))

    from memory.backends.postgres import Postgres

    assert isinstance(app.database, Postgres)
    return Worker(app, bot, SharedPacer(settings.telegram, app.database), WebWorker(app))


async def _open_queue(worker: Worker, stack: AsyncExitStack) -> Queue:
    if isinstance(database := worker.app.database, Sqlite):
        return await stack.enter_async_context(aclosing(LocalQueue(worker.work)))

    from askhop.engine.queues.shared_queue import open_shared_queue
    from memory.backends.postgres import Postgres

    assert isinstance(database, Postgres)
    return await stack.enter_async_context(open_shared_queue(worker.work, database))


async def _start_faces(runtime: Runtime, stack: AsyncExitStack) -> None:
    for face in FACES:
        if face.run_beside:
            await stack.enter_async_context(face.run_beside(runtime))


async def run_until_stopped(service: Coroutine[Any, Any, None]) -> None:
    """Run a service until SIGTERM or Ctrl-C. Unfinished turns stay stored, for the next start or another worker."""
    # An answer gives up the interpreter's lock some hundred times. By default, each costs it 5 ms beside a busy thread.
    sys.setswitchinterval(0.0005)
    serving = asyncio.create_task(service)
    with suppress(NotImplementedError):  # Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving
    log.info("Stopped")


def make_bot(settings: Settings) -> Bot:
    if not (token := secret("TELEGRAM_BOT_TOKEN")):
        raise Failure("no_token")
    url = settings.telegram.api_url
    return Bot(token, f"{url}/bot", f"{url}/file/bot", request=Transport(url), get_updates_request=Transport(url))


async def _connect(bot: Bot, *, polling: bool) -> None:
    delays = backoff_delays(1)
    while True:
        try:
            await bot.initialize()
            if polling:
                await bot.delete_webhook()
            return
        except InvalidToken:
            raise Failure("bad_token") from None  # The library's message holds the token.
        except TelegramError as error:
            log.warning("Telegram cannot be reached (%s); trying again", error)
        await asyncio.sleep(next(delays))


async def _set_command_menu(bot: Bot, app: App) -> None:
    await set_menu(bot, app, FACES)
    async with app.database.read() as db:
        owner = await find_owner(db, app)
    if owner:
        await set_menu(bot, app, FACES, owner)
