"""Takes one stored turn to its answer in the chat."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace

from telegram import Bot
from telegram.error import TelegramError

from askhop.app import App
from askhop.locales.catalogue import Catalogue
from askhop.runtime.backoff import backoff_delays
from askhop.turns.result import Result
from bot.telegram.attachments import read_attachments
from bot.telegram.commands.parts import WAIT_SECONDS
from bot.telegram.commands.remembering import learn_from
from bot.telegram.commands.reruns import answer_buttons
from bot.telegram.delivery.chat import Chat, ChatGone, Post, posts
from bot.telegram.delivery.display import Display, Slot, Style
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.views import answer_view
from memory import deliveries, turns
from memory.database import StorageError
from memory.turns import Turn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    app: App
    bot: Bot
    pacer: Pacer
    caught_up: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once updates flow. Before that, the rest of a question may still be waiting at Telegram."""

    async def work(self, turn_id: int) -> None:
        # Kept across tries: when the disk is full, the database cannot note what was posted.
        posted: dict[Slot, int] = {}
        delays = backoff_delays(1)
        while True:
            try:
                if turn := await self._whole_turn(turn_id):
                    await self._finish(turn, posted)
                return
            except StorageError as error:
                log.error("Turn %d waits for the database: %s", turn_id, error)
            # A try may pay for a call and then fail to store it, so tries grow rare.
            await asyncio.sleep(next(delays))

    async def _whole_turn(self, turn_id: int) -> Turn | None:
        """The turn, once no more parts of its question are coming. None if there is nothing left to do."""
        async with self.app.database.read() as db:
            turn = await turns.get(db, turn_id)
        while turn and not turn.delivered and (origin := turn.origin).expects:
            await self.caught_up.wait()
            await asyncio.sleep(WAIT_SECONDS)
            async with self.app.database.write() as db:
                waited_on, turn = turn, await turns.get(db, turn_id)
                if turn == waited_on:
                    turn = replace(waited_on, origin=replace(origin, expects=""))
                    await turns.change(db, turn_id, origin=turn.origin)
        return None if not turn or turn.delivered else turn

    async def _finish(self, turn: Turn, posted: dict[Slot, int]) -> None:
        origin = turn.origin
        chat = Chat(self.bot, self.pacer, origin.chat, origin.topic)
        try:
            await self._answer_in_chat(turn, chat, posted)
        except ExceptionGroup as errors:
            error = errors.exceptions[0]
            if isinstance(error, StorageError):
                raise error from None
            if isinstance(error, ChatGone):
                log.info("Turn %d cannot be delivered: %s", turn.id, error)
            else:
                log.exception("Turn %d hit a bug on its way to the chat", turn.id)
                with suppress(ChatGone, TelegramError):
                    await chat.post(Post(RichText(Catalogue(turn.language)("error.internal")), reply_to=origin.message))
        async with self.app.database.write() as db:
            await turns.close(db, [turn.id])

    async def _answer_in_chat(self, turn: Turn, chat: Chat, posted: dict[Slot, int]) -> None:
        async def record(slot: Slot, message_id: int | None) -> None:
            async with self.app.database.write() as db:
                await deliveries.record(db, turn.id, *slot, message_id)

        async with self.app.database.read() as db:
            posted |= await deliveries.posted(db, turn.id) | posted
        origin, say = turn.origin, Catalogue(turn.language)
        style = Style(origin.display, self.app.settings.telegram.drafts, say)
        display = Display(chat, style, origin.message, posted, record)

        def show(result: Result) -> None:
            animation.cancel()
            # A turn that was answered before a restart has emitted nothing this time.
            for step in result.steps:
                display.step(step, result.sources)
            keyboard = answer_buttons(turn, result, say)
            display.finish(posts(answer_view(result, self.app.titles, say), keyboard, reply_to=origin.message))

        async with asyncio.TaskGroup() as tasks:
            delivery, animation = tasks.create_task(display.deliver()), tasks.create_task(display.animate())
            turn = await read_attachments(self.app, self.bot, turn)
            result = await self.app.answer(turn, display, show)
            if result.status == "stopped":
                delivery.cancel()
                animation.cancel()
                return
        self.app.background.start(self.app.tidy(turn))
        if result.strategy and result.answer and turn.options.extract_facts:
            self.app.background.start(learn_from(self.app, chat, turn))
        log.info(
            "Turn %d %s: %s, %d calls, %.1f s", turn.id, result.status, result.strategy, result.calls, result.seconds
        )
