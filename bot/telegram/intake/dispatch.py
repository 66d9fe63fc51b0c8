"""Turns each update into one committed transaction, and only then acts on it."""

import difflib
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from telegram import Bot
from telegram.error import TelegramError

from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.queues import Queue
from bot.slash import Slash
from bot.telegram.commands import access, edits, history, parts, questions, reruns, zones
from bot.telegram.commands.choices import pick_strategy
from bot.telegram.commands.registry import ACROSS_OWNERS, BUTTONS, COMMANDS, find_commands
from bot.telegram.commands.request import Request
from bot.telegram.delivery.chat import Chat, ChatGone
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.delivery.posts import Post
from bot.telegram.intake.albums import Albums
from bot.telegram.rendering.richtext import RichText
from bot.telegram.scheduling import pause_on_departure
from bot.telegram.storage_faults import StorageFaults
from bot.telegram.updates.incoming import Incoming, RawUpdate, parse_update, read_update, read_upgrade
from memory import deliveries, turns
from memory.database import Connection, StorageError
from memory.moving import move_group
from memory.search import index

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    app: App
    bot: Bot
    pacer: Pacer
    queue: Queue
    albums: Albums = field(default_factory=Albums)

    async def receive(self, raw: RawUpdate) -> None:
        """Once this returns, the update may be acknowledged. After a StorageError it must come again."""
        try:
            update = parse_update(raw, self.bot)
        except Exception as error:
            log.error("Update %d cannot be parsed (%s), and was skipped", raw["update_id"], type(error).__name__)
            return
        try:
            if upgrade := read_upgrade(update):
                async with self.app.database.write() as db:
                    await move_group(db, *upgrade)
            elif incoming := read_update(update, self.bot.bot):
                await self._receive_or_refuse(update.update_id, self.albums.complete(incoming))
            else:
                await pause_on_departure(self.app.database, update)
        except StorageError:
            raise
        except Exception:
            # Trying again would fail again, and block every update behind this one.
            log.exception("Update %d hit a bug and was skipped", update.update_id)

    async def _receive_or_refuse(self, update_id: int, incoming: Incoming) -> None:
        """An update that can never be stored must not block those behind it."""
        faults, failure = StorageFaults(self.app.database), None
        while not failure:
            try:
                return await self._receive(update_id, incoming)
            except StorageError as error:
                misfits = faults.misfits
                if not (failure := await faults.diagnose(error)) and faults.misfits == misfits:
                    raise
                log.error("Update %d could not be stored: %s", update_id, error)
        if incoming.addressed:
            chat = Chat(self.bot, self.pacer, incoming.chat, incoming.topic)
            notice = Post(RichText(failure.explain(Translator(incoming.user.language_code or "en"))))
            self.app.background.start(_run_in_order([lambda: chat.post(notice)]))
        return None

    async def _receive(self, update_id: int, incoming: Incoming) -> None:
        chat = Chat(self.bot, self.pacer, incoming.chat, incoming.topic)
        is_admin = await access.is_admin(self.app, self.bot, incoming)

        async def handle(db: Connection) -> Request | None:
            if not await deliveries.claim_update(db, update_id):
                return None
            asker = str(incoming.user.id)
            undelivered = await turns.undelivered_of(db, incoming.memory_owner, asker)
            # The sender may have read an answer whose turn is not closed yet, and now be searching for it.
            await index.add_finished_turns(
                db, [turn for turn in undelivered if turn.memory_owner == incoming.memory_owner]
            )
            sender = await access.load_sender(db, incoming)
            request = Request(
                incoming, db, self.app, self.queue, chat, sender.preferences, sender.roles, is_admin, undelivered
            )
            await _dispatch(request)
            return request

        action = incoming.slash.name if incoming.slash else incoming.press_data.partition(":")[0]
        # The sender's preferences and role are their own, wherever they write.
        memory_owners = None if action in ACROSS_OWNERS else (incoming.memory_owner, f"user:{incoming.user.id}")
        async with self.app.database.write(memory_owners) as db:
            request = await handle(db)
        if not request:
            # Our commit may have landed without our hearing of it, and then nobody queued its turn.
            async with self.app.database.read() as db:
                undelivered = await turns.undelivered(db, incoming.chat_key)
            for turn in undelivered:
                self.queue.submit(turn)
            return
        self.queue.cancel(request.stopped)
        for turn in request.submitted:
            self.queue.submit(turn, started=bool(turn.attempts))
        if incoming.press_id:
            self.app.background.start(
                _run_in_order([lambda: self.bot.answer_callback_query(incoming.press_id, request.toast or None)])
            )
        if request.effects:
            self.app.background.start(_run_in_order(request.effects))


async def _run_in_order(effects: list[Callable[[], Awaitable[object]]]) -> None:
    with suppress(ChatGone, TelegramError):
        for effect in effects:
            await effect()


async def _dispatch(request: Request) -> None:
    incoming = request.incoming
    addressed = incoming.addressed and not _is_for_another_bot(request)
    if not await access.admit(request):
        if addressed and not incoming.edited:
            await access.refuse(request)
    elif incoming.edited:
        await edits.answer_edit(request)
    elif not addressed:
        # The later parts of a paste or album do not mention the bot.
        await parts.join_previous(request)
    elif incoming.joined:
        private = not request.chat.bot.bot.can_read_all_group_messages
        request.reply(request.translate("group.privacy" if private else "group.hello", bot=request.chat.bot.name))
    elif await history.take_title(request) or await zones.take_zone(request):
        return
    elif incoming.press_id:
        name, _, data = incoming.press_data.partition(":")
        if name in BUTTONS:
            await BUTTONS[name](request, data)
    elif incoming.slash and _is_known(request, incoming.slash):
        await _run_command(request, incoming.slash)
    elif await parts.join_previous(request):
        return
    elif incoming.slash:
        close = difflib.get_close_matches(incoming.slash.name, [*COMMANDS, *request.app.strategies], n=1)
        key = "chat.misspelt_command" if close else "chat.unknown_command"
        request.reply(request.translate(key, name=incoming.slash.name, close="".join(close)))
    elif await reruns.offer_rerun(request):
        return
    elif incoming.text or incoming.attachments or incoming.context:
        await questions.ask(request, incoming.text, request.strategy)
    elif incoming.length:  # It has only the bot's name.
        request.reply(request.translate("group.hello", bot=request.chat.bot.name))
    else:
        request.reply(request.translate("chat.unsupported"))


def _is_for_another_bot(request: Request) -> bool:
    """In a group, a bare command that we do not know is some other bot's."""
    slash = request.incoming.slash
    return bool(slash and request.incoming.in_group and not slash.addressee and not _is_known(request, slash))


def _is_known(request: Request, slash: Slash) -> bool:
    return slash.name in COMMANDS or request.app.find_strategy(slash.name) is not None


async def _run_command(request: Request, slash: Slash) -> None:
    if handler := find_commands(request.app.strategies).get(slash.name):
        return await handler(request, slash.text)
    strategy = request.app.strategy(slash.name)
    question = slash.text or request.translate.get(strategy.default_question, strategy.default_question)
    if question or request.incoming.attachments:
        return await questions.ask(request, question, strategy.name)
    if not strategy.can_be_default and (usage := request.translate.get(f"{strategy.name}.usage")):
        return request.reply(usage)
    return await pick_strategy(request, strategy.name)
