"""The dispatcher turns each update into one committed transaction, and only then acts on it."""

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
from bot.storage_faults import StorageFaults
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.delivery.sending import Chat, ChatGone, Post
from bot.telegram.face import Action, Request, find_commands, report_departure
from bot.telegram.features import BUTTONS, COMMANDS, FACES
from bot.telegram.features.history import keep_topic_name
from bot.telegram.intake import access, edits, questions
from bot.telegram.intake.incoming import (
    Albums,
    Incoming,
    RawUpdate,
    parse_update,
    read_departure,
    read_update,
    read_upgrade,
)
from bot.telegram.rendering.richtext import RichText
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
        """Take an update in. Once this returns, it may be acknowledged; after a StorageError it must come again."""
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
            elif departure := read_departure(update):
                memory_owner, member = departure
                async with self.app.database.write(memory_owner) as db:
                    await report_departure(FACES, db, memory_owner, member)
        except StorageError:
            raise
        except Exception:
            # Trying again would fail again, and block every update behind this one.
            log.exception("Update %d hit a bug and was skipped", update.update_id)

    async def _receive_or_refuse(self, update_id: int, incoming: Incoming) -> None:
        """Store an update, or refuse one that can never be stored, so that it does not block those behind it."""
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
        action = _find_action(incoming, self.app)
        is_admin = await access.is_admin(self.app, self.bot, incoming, action)
        # The sender's preferences and role are their own, wherever they write.
        memory_owners = None if action and action.across_owners else (incoming.memory_owner, f"user:{incoming.user.id}")
        request = None
        async with self.app.database.write(memory_owners) as db:
            if await deliveries.claim_update(db, update_id):
                request = await self._open_request(db, incoming, is_admin)
                await questions.trim_quoted_answer(request)
                await _dispatch(request)
        if request:
            self._act_on(request)
            return
        # Our commit may have landed without our hearing of it, and then nobody queued its turn.
        async with self.app.database.read() as db:
            undelivered = await turns.undelivered(db, incoming.chat_key)
        for turn in undelivered:
            self.queue.submit(turn)

    async def _open_request(self, db: Connection, incoming: Incoming, is_admin: bool) -> Request:
        undelivered = await turns.undelivered_of(db, incoming.memory_owner, str(incoming.user.id))
        # The sender may have read an answer whose turn is not closed yet, and now be searching for it.
        await index.add_finished_turns(db, [turn for turn in undelivered if turn.memory_owner == incoming.memory_owner])
        sender, chat = await access.load_sender(db, incoming), Chat(self.bot, self.pacer, incoming.chat, incoming.topic)
        return Request(
            incoming, db, self.app, self.queue, chat, FACES, sender.preferences, sender.roles, is_admin, undelivered
        )

    def _act_on(self, request: Request) -> None:
        """Do what had to wait for the commit."""
        self.queue.cancel(request.stopped)
        for turn in request.submitted:
            self.queue.submit(turn, started=bool(turn.attempts))
        if press_id := request.incoming.press_id:
            self.app.background.start(
                _run_in_order([lambda: self.bot.answer_callback_query(press_id, request.toast or None)])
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
    elif incoming.names_topic:
        await keep_topic_name(request)
    elif incoming.joined:
        await _join(request)
    elif not addressed:
        # The later parts of a paste or album do not mention the bot.
        await questions.join_previous(request)
    elif await _is_intercepted(request):
        return
    elif incoming.press_id:
        await _press_button(request)
    elif incoming.slash and _is_known(request, incoming.slash):
        await _run_command(request, incoming.slash)
    elif await questions.join_previous(request):
        return
    elif incoming.slash:
        close = difflib.get_close_matches(incoming.slash.name, [*COMMANDS, *request.app.strategies], n=1)
        key = "chat.misspelt_command" if close else "chat.unknown_command"
        request.reply(request.translate(key, name=incoming.slash.name, close="".join(close)))
    elif incoming.text or incoming.attachments or incoming.context:
        await questions.ask(request, incoming.text, request.strategy)
    elif incoming.length:  # It has only the bot's name.
        request.reply(request.translate("group.hello", bot=request.chat.bot.name))
    else:
        request.reply(request.translate("chat.unsupported"))


async def _join(request: Request) -> None:
    if request.incoming.in_group:
        private = not request.chat.bot.bot.can_read_all_group_messages
        request.reply(request.translate("group.privacy" if private else "group.hello", bot=request.chat.bot.name))
    for face in FACES:
        if face.on_return:
            await face.on_return(request)


def _find_action(incoming: Incoming, app: App) -> Action | None:
    if incoming.slash:
        return find_commands(FACES, app.strategies).get(incoming.slash.name)
    return BUTTONS.get(incoming.press_data.partition(":")[0])


async def _is_intercepted(request: Request) -> bool:
    for face in FACES:
        if face.intercept and await face.intercept(request):
            return True
    return False


async def _press_button(request: Request) -> None:
    """Run a button's action. A message can outlive the feature that gave it its buttons."""
    if action := _find_action(request.incoming, request.app):
        await action.run(request, request.incoming.press_data.partition(":")[2])
    else:
        request.tell(request.translate("chat.unknown_button"))


def _is_for_another_bot(request: Request) -> bool:
    """Say whether this is a bare command in a group that we do not know, and so is some other bot's."""
    slash = request.incoming.slash
    return bool(slash and request.incoming.in_group and not slash.addressee and not _is_known(request, slash))


def _is_known(request: Request, slash: Slash) -> bool:
    return slash.name in COMMANDS or request.app.find_strategy(slash.name) is not None


async def _run_command(request: Request, slash: Slash) -> None:
    if action := _find_action(request.incoming, request.app):
        return await action.run(request, slash.text)
    strategy = request.app.strategy(slash.name)
    question = slash.text or request.translate.get(strategy.default_question, strategy.default_question)
    if question or request.incoming.attachments:
        return await questions.ask(request, question, strategy.name)
    if not strategy.can_be_default and (usage := request.translate.get(f"{strategy.name}.usage")):
        return request.reply(usage)
    return await COMMANDS["strategy"].run(request, strategy.name)
