"""`askhop run`: starts the parts of the bot, and stops them cleanly."""

import asyncio
import logging
import signal
from contextlib import AsyncExitStack, suppress

from filelock import FileLock, Timeout
from telegram import Bot
from telegram.error import InvalidToken, TelegramError
from telegram.request import HTTPXRequest

from askhop.agent import Agent, open_agent
from askhop.catalogue import Catalogue, Failure, languages
from askhop.health import Health
from askhop.queue import Queue
from askhop.settings import Settings, secret
from askhop.storage import prune
from bot.telegram.access import owner_invitation
from bot.telegram.commands.registry import COMMANDS, menu
from bot.telegram.intake import Intake
from bot.telegram.pacing import Pacer
from bot.telegram.polling import poll
from bot.telegram.webhook import Webhook
from bot.telegram.worker import Worker
from memory import turns
from memory.database import StorageError
from strategies.parts.prompts import clip

log = logging.getLogger(__name__)


async def run_bot(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. Unfinished turns stay stored, and the next start takes them up."""
    serving = asyncio.create_task(serve(settings))
    with suppress(NotImplementedError):  # Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving
    log.info("Stopped")


async def serve(settings: Settings) -> None:
    async with AsyncExitStack() as stack:
        bot = make_bot(settings)
        agent = await stack.enter_async_context(open_agent(settings))
        try:
            # Two bots on one database would both take up its unfinished turns.
            stack.enter_context(FileLock(settings.data_dir / "askhop.lock", timeout=0))
        except Timeout:
            raise Failure("second_copy", folder=settings.data_dir) from None
        if taken := COMMANDS.keys() & agent.strategies.keys():
            raise Failure("extension_name", name=taken.pop())
        stack.push_async_callback(bot.shutdown)

        pacer = Pacer(settings.telegram)
        queue = Queue(Worker(agent, bot, pacer).work)
        intake = Intake(agent, bot, pacer, queue)
        stack.push_async_callback(agent.background.aclose)
        stack.push_async_callback(queue.close)
        # Long enough for one poll to time out and the next to come back.
        health = Health(agent.database, patience=3 * settings.telegram.poll_seconds)
        webhook = Webhook(settings, bot, intake.receive) if settings.telegram.webhook_url else None
        if settings.http.port:
            from bot.telegram.listener import listen

            await stack.enter_async_context(listen(settings.http, health, webhook))

        await _connect(bot, polling=not webhook)
        async with agent.database.read() as db:
            for turn in await turns.undelivered(db):
                queue.submit(turn.place, turn.id)

        say = Catalogue()
        print(say("start.running", link=bot.link, model=settings.model.name), flush=True)
        if code := await owner_invitation(agent):
            print(say("start.claim", link=f"{bot.link}?start={code}"), flush=True)
        agent.background.start(_housekeeping(bot, agent))
        if webhook:
            await webhook.run(health.beat)
        else:
            health.beat()
            await poll(bot, intake.receive, settings.telegram.poll_seconds, health.beat)


def make_bot(settings: Settings) -> Bot:
    if not (token := secret("TELEGRAM_BOT_TOKEN")):
        raise Failure("no_token")
    url = settings.telegram.api_url
    # A send that times out may still arrive, and would then be sent twice: so be patient.
    request = HTTPXRequest(read_timeout=30, write_timeout=30, connect_timeout=10, pool_timeout=30)
    return Bot(token, f"{url}/bot", f"{url}/file/bot", request=request)


async def _connect(bot: Bot, *, polling: bool) -> None:
    delay = 1
    while True:
        try:
            await bot.initialize()
            if polling:
                await bot.delete_webhook()
            return
        except InvalidToken:
            raise Failure("bad_token") from None  # The library's message holds the token.
        except TelegramError as error:
            log.warning("Telegram cannot be reached (%s); trying again in %d s", error, delay)
        await asyncio.sleep(delay)
        delay = min(delay * 2, 30)


async def _housekeeping(bot: Bot, agent: Agent) -> None:
    try:
        for language in languages():
            commands = [(name, clip(text, 256)) for name, text in menu(agent.strategies, Catalogue(language))]
            await bot.set_my_commands(commands, language_code=None if language == "en" else language)
    except TelegramError as error:
        log.warning("The command menu could not be set: %s", error)
    while True:
        await asyncio.sleep(3600)
        with suppress(StorageError):
            await prune(agent.database)
