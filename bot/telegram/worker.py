"""The worker takes one stored turn to its answer in the chat."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from telegram import Bot
from telegram.error import BadRequest, TelegramError

from askhop.core.records import CONFIRMATION
from askhop.core.terms import terms
from askhop.core.translator import Failure, Translator
from askhop.engine import approvals, lifecycle
from askhop.engine.application import App
from askhop.engine.feature import Announcement, Channel
from askhop.engine.post_processing import post_process
from askhop.engine.result import Result
from askhop.runtime.backoff import backoff_delays
from bot import wording
from bot.storage_faults import StorageFaults
from bot.telegram.delivery.display import Display, MessageSlot, Style
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.delivery.sending import Chat, ChatGone, Post, split_into_posts
from bot.telegram.face import list_confirmations
from bot.telegram.features import FACES
from bot.telegram.features.approvals import show_lapsed, split_request
from bot.telegram.features.history import show_title
from bot.telegram.intake.content import download
from bot.telegram.intake.questions import WAIT_SECONDS
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.splitting import MAX_LENGTH
from bot.telegram.rendering.views import render_answer
from bot.web.worker import WebWorker
from memory import deliveries, effects, turns
from memory.database import StorageError
from memory.turns import Turn, TurnStatus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    app: App
    bot: Bot
    pacer: Pacer
    web: WebWorker
    """The web page shares the queue, so that its questions keep their order with those from a chat."""
    caught_up: asyncio.Event = field(default_factory=asyncio.Event)
    """This is set once updates flow. Before that, the rest of a question may still be waiting at Telegram."""

    async def work(self, turn_id: int, started: Turn | None) -> None:
        # Kept across tries: when the disk is full, the database cannot note what was posted.
        posted: dict[MessageSlot, int] = {}
        delays, faults = backoff_delays(1), StorageFaults(self.app.database)
        while True:
            try:
                turn = started or await self._load_whole_turn(turn_id, posted)
                if turn and turn.origin.web:
                    await self.web.work(turn_id, started)
                elif turn:
                    await self._deliver_and_close(turn, posted, started=bool(started))
                return
            except StorageError as error:
                if failure := await faults.diagnose(error):
                    log.error("Turn %d is given up: %s", turn_id, error)
                    await self._give_up(turn_id, failure)
                    return
                log.error("Turn %d waits for the database: %s", turn_id, error)
            started = None
            # A try may pay for a call and then fail to store it, so tries grow rare.
            await asyncio.sleep(next(delays))

    async def resume_post_processing(self) -> None:
        async with self.app.database.read() as db:
            unprocessed = await turns.to_post_process(db)
        for turn in unprocessed:
            if turn.origin.web:
                self.web.start_post_processing(turn)
            elif turn.origin.chat:
                self._start_post_processing(turn, self._make_chat(turn), is_resumed=True)

    async def _give_up(self, turn_id: int, failure: Failure) -> None:
        """Tell the asker why, and close the turn. If even that cannot be stored, the next start takes it up again."""
        with suppress(StorageError):
            if turn := await self._load_turn(turn_id):
                notice = Post(RichText(failure.explain(Translator(turn.language))), reply_to=turn.origin.message)
                with suppress(ChatGone, TelegramError):
                    await self._make_chat(turn).post(notice)
                async with self.app.database.write(turn.memory_owner) as db:
                    await lifecycle.abandon(db, turn_id)

    async def _load_turn(self, turn_id: int) -> Turn | None:
        async with self.app.database.read() as db:
            return await turns.get(db, turn_id)

    async def _load_whole_turn(self, turn_id: int, posted: dict[MessageSlot, int]) -> Turn | None:
        """Return the turn once no more parts of its question are coming, or None if nothing is left to do."""
        database = self.app.database
        turn = await self._load_turn(turn_id)
        while turn and not turn.delivered and turn.origin.expects:
            await self.caught_up.wait()
            await asyncio.sleep(WAIT_SECONDS)
            async with database.write(turn.memory_owner) as db:
                waited_on, turn = turn, await turns.get(db, turn_id)
                if turn == waited_on:
                    turn = replace(waited_on, origin=replace(waited_on.origin, expects=""))
                    await turns.change(db, turn_id, origin=turn.origin)
        if not turn or turn.delivered:
            return None
        async with database.read() as db:
            posted |= await deliveries.load_message_ids(db, turn_id) | posted
        return turn

    async def _deliver_and_close(self, turn: Turn, posted: dict[MessageSlot, int], *, started: bool) -> None:
        chat, is_diverted = self._make_chat(turn), False
        try:
            if await self._answer_in_chat(turn, chat, posted, started) == "waiting":
                await lifecycle.set_aside(self.app.database, turn)
                return
        except ExceptionGroup as errors:
            error = errors.exceptions[0]
            if isinstance(error, StorageError):
                raise error from None
            if isinstance(error, ChatGone):
                log.info("Turn %d cannot be delivered: %s", turn.id, error)
                is_diverted = await self._report_undeliverable(turn)
            else:
                log.exception("Turn %d hit a bug on its way to the chat", turn.id)
                apology = Post(RichText(Translator(turn.language)("error.internal")), reply_to=turn.origin.message)
                with suppress(ChatGone, TelegramError):
                    await chat.post(apology)
        finally:
            if turn.options.own_queue and (live_id := posted.get(("steps", 0))):
                self.app.background.start(self._show_if_stopped(turn, chat, live_id))
        if is_diverted:
            await self.work(turn.id, None)
            return
        # The shared queue cancels any turn that it finds closed, and may find this one so before the commit returns.
        await asyncio.shield(self.app.background.start(self._close(turn, chat)))

    async def _report_undeliverable(self, turn: Turn) -> bool:
        async with self.app.database.write(turn.memory_owner) as db:
            for face in FACES:
                if face.on_undeliverable and await face.on_undeliverable(db, turn):
                    return True
        return False

    async def _close(self, turn: Turn, chat: Chat) -> None:
        for closed in await lifecycle.close_delivered(self.app.database, turn):
            self._start_post_processing(closed, chat)

    async def _answer_in_chat(
        self, turn: Turn, chat: Chat, posted: dict[MessageSlot, int], started: bool
    ) -> TurnStatus:
        async def record(slot: MessageSlot, message_id: int | None) -> None:
            async with self.app.database.write(turn.memory_owner) as db:
                await deliveries.record(db, turn.id, *slot, message_id)

        style = Style(turn.origin.display, self.app.settings.telegram.drafts, Translator(turn.language))
        for face in FACES:
            if face.restyle:
                style = face.restyle(turn, style)
        display = Display(chat, style, turn.origin.message, posted, record)
        async with asyncio.TaskGroup() as tasks:
            for outdated in turn.origin.outdates:
                tasks.create_task(self._delete_answer(outdated, chat))
            delivery, animation = tasks.create_task(display.deliver()), tasks.create_task(display.animate())
            result = await lifecycle.answer(
                self.app, turn, display, started=started, download=partial(download, self.bot), can_wait=True
            )
            animation.cancel()
            if result.status == "stopped":
                delivery.cancel()
                return result.status
            # A turn that was answered before a restart has emitted nothing this time.
            for step in result.steps:
                display.step(step, result.sources)
            render = partial(self._render_answer, turn, result)
            # A very long answer is slow to render, and other chats must not wait for it.
            answer = render() if len(result.answer) <= MAX_LENGTH else await asyncio.to_thread(render)
            confirmations = []
            if result.steps or result.status == "waiting":
                confirmations = await self._render_confirmations(turn)
                await self._show_requests(turn, display)
            if confirmations and result.route == CONFIRMATION:
                answer, confirmations[0] = [], replace(confirmations[0], silent=False, reply_to=turn.origin.message)
            display.finish(answer, result.files, confirmations)
        if len(answer) > 1:
            # Stems are cached. So closing, which indexes the answer, holds up other writers for a fraction of the time.
            await asyncio.to_thread(terms, result.answer)
        log.info(
            "Turn %d %s: %s, %d calls, %.1f s", turn.id, result.status, result.strategy, result.calls, result.seconds
        )
        return result.status

    async def _delete_answer(self, turn_id: int, chat: Chat) -> None:
        """Delete a turn's answer from the chat. The messages that tell of an effect stay, since the effect does."""
        await show_lapsed(self.app.database, chat, turn_id)
        async with self.app.database.read() as db:
            turn, posted = await turns.get(db, turn_id), await deliveries.load_message_ids(db, turn_id)
            has_acted = bool(await effects.of_turn(db, turn_id))
        for (role, position), message_id in posted.items():
            if turn and (role in ("preview", "answer", "file") or (role == "steps" and not has_acted)):
                await chat.paced(partial(chat.delete, message_id))
                async with self.app.database.write(turn.memory_owner) as db:
                    await deliveries.record(db, turn_id, role, position, None)

    async def _show_requests(self, turn: Turn, display: Display) -> None:
        async with self.app.database.read() as db:
            for request in await approvals.list_open(db, turn.id):
                display.request(request.id, split_request(request, turn))

    async def _show_if_stopped(self, turn: Turn, chat: Chat, live_id: int) -> None:
        """Mark the live message of a stopped turn. An edit by whoever stopped it could be overtaken by ours."""
        stored = await self._load_turn(turn.id)
        if not stored or stored.status == "stopped":
            with suppress(ChatGone):
                await chat.paced(partial(chat.edit, live_id, Post(RichText(Translator(turn.language)("chat.stopped")))))

    def _render_answer(self, turn: Turn, result: Result) -> list[Post]:
        if result.status == "waiting":
            return []
        translate, shown = Translator(turn.language), result
        for face in FACES:
            if face.abridge:
                shown = face.abridge(shown, translate)
        keyboard = tuple(row for face in FACES if face.offer for row in face.offer(self.app, turn, result))
        has_footer = not wording.is_plain_reply(result, self.app.default_strategy().name)
        body = render_answer(
            shown,
            self.app.titles,
            translate,
            rich=turn.origin.rich,
            has_footer=has_footer,
            is_reminder=turn.is_reminder,
        )
        answer = Post(body, keyboard)
        for face in FACES:
            if face.frame:
                answer = face.frame(turn, answer)
        return split_into_posts(answer.body, answer.keyboard, reply_to=turn.origin.message)

    async def _render_confirmations(self, turn: Turn) -> list[Post]:
        async with self.app.database.read() as db:
            return await list_confirmations(FACES, db, turn.id, Translator(turn.language))

    def _start_post_processing(self, turn: Turn, chat: Chat, *, is_resumed: bool = False) -> None:
        async def announce(announcement: Announcement) -> None:
            notice = _render_announcement(announcement, Translator(turn.language))
            with suppress(ChatGone):
                for post in split_into_posts(notice.body, notice.keyboard, silent=notice.silent):
                    await chat.post(post)

        async def run() -> None:
            await self.pacer.wait_for_lull()
            redraw, retitle = partial(self._redraw, turn, chat, is_resumed), partial(show_title, self.app, chat)
            await post_process(self.app, turn, Channel(announce, redraw, retitle))

        if not turn.post_processed:
            self.app.background.start(run())

    async def _redraw(self, before: Turn, chat: Chat, is_resumed: bool, turn: Turn) -> None:
        """Edit an answer's messages to match its changed turn. One that someone has deleted stays deleted."""
        database = self.app.database
        async with database.read() as db:
            posted = await deliveries.load_message_ids(db, turn.id)
        if ("answer", 0) not in posted:
            return
        shown, wanted = await asyncio.to_thread(lambda: [self._render_answer(t, Result.of(t)) for t in (before, turn)])
        with suppress(ChatGone, BadRequest):
            for position, post in enumerate(wanted):
                if not (message_id := posted.get(("answer", position))):
                    message_id = await chat.post(post)
                    async with database.write(turn.memory_owner) as db:
                        await deliveries.record(db, turn.id, "answer", position, message_id)
                elif is_resumed or post not in shown:  # After a restart, what is shown is not known.
                    await chat.paced(partial(chat.edit, message_id, post))
            for position in range(len(wanted), len(shown)):
                if message_id := posted.get(("answer", position)):
                    await chat.paced(partial(chat.delete, message_id))

    def _make_chat(self, turn: Turn) -> Chat:
        return Chat(self.bot, self.pacer, turn.origin.chat, turn.origin.topic)


def _render_announcement(announcement: Announcement, translate: Translator) -> Post:
    """Return the message that a face has for an announcement, or else its own description."""
    for face in FACES:
        if face.announce and (post := face.announce(announcement, translate)):
            return post
    return Post(RichText(announcement.describe(translate)), silent=True)
