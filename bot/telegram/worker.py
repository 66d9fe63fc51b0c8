"""Takes one stored turn to its answer in the chat."""

import asyncio
import logging
from dataclasses import asdict, dataclass, replace

from telegram import Bot

from askhop.agent import Agent
from askhop.catalogue import Catalogue
from bot.telegram.attachments import read_attachments
from bot.telegram.chat import Chat, ChatGone, posts
from bot.telegram.display import Display, Slot, Style
from bot.telegram.origin import PASTE_SECONDS, Origin
from bot.telegram.pacing import Pacer
from bot.telegram.remembering import learn_from
from bot.telegram.views import answer_view
from memory import deliveries, turns
from memory.database import StorageError
from memory.turns import Turn

log = logging.getLogger(__name__)

STORAGE_RETRY_SECONDS = 2


@dataclass(frozen=True)
class Worker:
    agent: Agent
    bot: Bot
    pacer: Pacer

    async def work(self, turn_id: int) -> None:
        while True:
            try:
                if turn := await self._whole_turn(turn_id):
                    await self._finish(turn)
                return
            except* StorageError as errors:
                log.error("Turn %d waits for the database: %s", turn_id, errors.exceptions[0])
            await asyncio.sleep(STORAGE_RETRY_SECONDS)

    async def _whole_turn(self, turn_id: int) -> Turn | None:
        """The turn, once no more parts of a split paste are coming. None if there is nothing left to do."""
        waited_on = None
        while True:
            async with self.agent.database.write() as db:
                turn = await turns.get(db, turn_id)
                if turn is None or turn.delivered:
                    return None
                origin = Origin.of(turn)
                if not origin.may_continue:
                    return turn
                if turn.question == waited_on:
                    await turns.change(db, turn_id, origin=asdict(replace(origin, part_length=0)))
                    return turn
            waited_on = turn.question
            await asyncio.sleep(PASTE_SECONDS)

    async def _finish(self, turn: Turn) -> None:
        gone = False
        try:
            await self._answer_in_chat(turn)
        except* ChatGone as errors:
            log.info("Turn %d cannot be delivered: %s", turn.id, errors.exceptions[0])
            gone = True
        async with self.agent.database.write() as db:
            await (turns.stop(db, [turn.id]) if gone else turns.change(db, turn.id, delivered=True))

    async def _answer_in_chat(self, turn: Turn) -> None:
        async def record(slot: Slot, message_id: int | None) -> None:
            async with self.agent.database.write() as db:
                await deliveries.record(db, turn.id, *slot, message_id)

        async with self.agent.database.read() as db:
            posted = await deliveries.posted(db, turn.id)
        origin, say = Origin.of(turn), Catalogue(turn.language)
        chat = Chat(self.bot, self.pacer, origin.chat, origin.topic)
        style = Style(origin.display, self.agent.settings.telegram.drafts, say)
        display = Display(chat, style, origin.message, posted, record)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(display.deliver())
            animation = tasks.create_task(display.animate())
            turn = await read_attachments(self.agent, self.bot, turn)
            result = await self.agent.answer(turn, display)
            animation.cancel()
            # A turn that was answered before a restart has emitted nothing this time.
            for step in result.steps:
                display.step(step, result.sources)
            keyboard = (((say("button.retry"), f"retry:{turn.id}"),),) if result.strategy or result.error else ()
            display.finish(posts(answer_view(result, self.agent.titles, say), keyboard, reply_to=origin.message))
        self.agent.background.start(self.agent.tidy(turn))
        if result.strategy and result.answer:
            self.agent.background.start(learn_from(self.agent, chat, turn))
        log.info(
            "Turn %d %s: %s, %d calls, %.1f s", turn.id, result.status, result.strategy, result.calls, result.seconds
        )
