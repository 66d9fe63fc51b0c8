"""Turns each update into one committed transaction, and only then acts on it."""

import difflib
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from telegram import Bot, Update
from telegram.error import TelegramError

from askhop.agent import Agent
from askhop.queue import Queue
from bot.slash import Slash
from bot.telegram import access, history, questions
from bot.telegram.chat import Chat, ChatGone
from bot.telegram.commands import BUTTONS, COMMANDS, pick_strategy
from bot.telegram.incoming import Incoming, read_update
from bot.telegram.pacing import Pacer
from bot.telegram.request import Request
from memory import deliveries, preferences
from memory.database import StorageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    agent: Agent
    bot: Bot
    pacer: Pacer
    queue: Queue

    async def receive(self, update: Update) -> None:
        """Once this returns, the update may be acknowledged. After a StorageError it must come again."""
        try:
            if incoming := read_update(update, self.bot.bot):
                await self._receive(update.update_id, incoming)
        except StorageError:
            raise
        except Exception:
            # Trying again would fail again, and block every update behind this one.
            log.exception("Update %d hit a bug and was skipped", update.update_id)

    async def _receive(self, update_id: int, incoming: Incoming) -> None:
        chat = Chat(self.bot, self.pacer, incoming.chat, incoming.topic)
        is_admin = await access.is_admin(self.bot, incoming)
        async with self.agent.database.write() as db:
            if not await deliveries.claim_update(db, update_id):
                return
            chosen = await preferences.load(db, str(incoming.user.id))
            request = Request(incoming, db, self.agent, self.queue, chat, chosen, is_admin)
            await _dispatch(request)
        for turn_id in request.submitted:
            self.queue.submit(incoming.place, turn_id)
        if incoming.press_id:
            self.agent.background.start(
                _in_order([lambda: self.bot.answer_callback_query(incoming.press_id, request.toast or None)])
            )
        if request.effects:
            self.agent.background.start(_in_order(request.effects))


async def _in_order(effects: list[Callable[[], Awaitable[object]]]) -> None:
    with suppress(ChatGone, TelegramError):
        for effect in effects:
            await effect()


async def _dispatch(request: Request) -> None:
    incoming = request.incoming
    addressed = incoming.addressed and not _is_for_another_bot(request)
    if not await access.admit(request):
        if addressed:
            await access.refuse(request)
    elif not addressed:
        # The later parts of a paste do not mention the bot.
        await questions.continue_paste(request)
    elif await history.take_title(request):
        return
    elif incoming.press_id:
        name, _, data = incoming.press_data.partition(":")
        if name in BUTTONS:
            await BUTTONS[name](request, data)
    elif incoming.slash:
        await _command(request, incoming.slash)
    elif not (incoming.text or incoming.attachment):
        request.reply(request.say("chat.unsupported"))
    elif not await questions.continue_paste(request):
        await questions.ask(request, incoming.text, request.strategy)


def _is_for_another_bot(request: Request) -> bool:
    """In a group, a bare command that we do not know is some other bot's."""
    slash = request.incoming.slash
    if not slash or slash.addressee or not request.incoming.in_group:
        return False
    return slash.name not in COMMANDS and not request.agent.find_strategy(slash.name)


async def _command(request: Request, slash: Slash) -> None:
    if slash.name in COMMANDS:
        await COMMANDS[slash.name](request, slash.text)
    elif not (strategy := request.agent.find_strategy(slash.name)):
        close = difflib.get_close_matches(slash.name, [*COMMANDS, *request.agent.strategies], n=1)
        key = "chat.misspelt_command" if close else "chat.unknown_command"
        request.reply(request.say(key, name=slash.name, close="".join(close)))
    elif slash.text or request.incoming.attachment:
        await questions.ask(request, slash.text, strategy.name)
    else:
        await pick_strategy(request, strategy.name)
