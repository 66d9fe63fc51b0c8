"""Takes one stored turn to its answer in the chat."""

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
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.feature import Announcement, Channel
from askhop.engine.post_processing import post_process
from askhop.engine.result import Result
from askhop.features.memory.fact_extraction import SavedFact
from askhop.features.research import report_writing
from askhop.runtime.backoff import backoff_delays
from bot.telegram.commands.access import is_group_admin
from bot.telegram.commands.parts import WAIT_SECONDS
from bot.telegram.commands.remembering import make_fact_notice
from bot.telegram.commands.reruns import answer_buttons
from bot.telegram.commands.research import make_controls
from bot.telegram.delivery.chat import Chat, ChatGone
from bot.telegram.delivery.display import Display, MessageSlot, Style
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.delivery.posts import Post, split_into_posts
from bot.telegram.rendering.research import summarize_result
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.schedules import confirmation_view, run_view
from bot.telegram.rendering.splitting import MAX_LENGTH
from bot.telegram.rendering.views import render_answer
from bot.telegram.storage_faults import StorageFaults
from bot.telegram.updates.downloads import download
from memory import deliveries, schedules, turns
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

    async def work(self, turn_id: int, started: Turn | None) -> None:
        # Kept across tries: when the disk is full, the database cannot note what was posted.
        posted: dict[MessageSlot, int] = {}
        delays, faults = backoff_delays(1), StorageFaults(self.app.database)
        while True:
            try:
                if turn := started or await self._load_whole_turn(turn_id, posted):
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
            if turn.origin.chat:
                self._start_post_processing(turn, self._make_chat(turn))

    async def _give_up(self, turn_id: int, failure: Failure) -> None:
        """If even this much cannot be stored, the next start takes the turn up again."""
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
        """The turn, once no more parts of its question are coming. None if there is nothing left to do."""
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
        chat = self._make_chat(turn)
        try:
            await self._answer_in_chat(turn, chat, posted, started)
        except ExceptionGroup as errors:
            error = errors.exceptions[0]
            if isinstance(error, StorageError):
                raise error from None
            if isinstance(error, ChatGone):
                log.info("Turn %d cannot be delivered: %s", turn.id, error)
                if turn.origin.run:
                    async with self.app.database.write(turn.memory_owner) as db:
                        await schedules.pause(db, id=turn.origin.run.schedule)
            else:
                log.exception("Turn %d hit a bug on its way to the chat", turn.id)
                apology = Post(RichText(Translator(turn.language)("error.internal")), reply_to=turn.origin.message)
                with suppress(ChatGone, TelegramError):
                    await chat.post(apology)
        finally:
            if turn.options.own_queue and (live_id := posted.get(("steps", 0))):
                self.app.background.start(self._show_if_stopped(turn, chat, live_id))
        # The shared queue cancels any turn that it finds closed, and may find this one so before the commit returns.
        await asyncio.shield(self.app.background.start(self._close(turn, chat)))

    async def _close(self, turn: Turn, chat: Chat) -> None:
        for closed in await lifecycle.close_delivered(self.app.database, turn):
            self._start_post_processing(closed, chat)

    async def _answer_in_chat(self, turn: Turn, chat: Chat, posted: dict[MessageSlot, int], started: bool) -> None:
        async def record(slot: MessageSlot, message_id: int | None) -> None:
            async with self.app.database.write(turn.memory_owner) as db:
                await deliveries.record(db, turn.id, *slot, message_id)

        style = Style(turn.origin.display, self.app.settings.telegram.drafts, Translator(turn.language))
        if turn.options.own_queue:
            style = replace(style, mode="compact", controls=make_controls(turn, style.translate))
        display = Display(chat, style, turn.origin.message, posted, record)
        async with asyncio.TaskGroup() as tasks:
            delivery, animation = tasks.create_task(display.deliver()), tasks.create_task(display.animate())
            if turn.origin.run and turn.origin.run.kind != "ask":
                animation.cancel()  # A watch may have nothing to say, so it must not be seen typing.
            result = await lifecycle.answer(
                self.app, turn, display, started=started, download=partial(download, self.bot)
            )
            animation.cancel()
            if result.status == "stopped":
                delivery.cancel()
                return
            # A turn that was answered before a restart has emitted nothing this time.
            for step in result.steps:
                display.step(step, result.sources)
            render = partial(self._render_answer, turn, result)
            # A very long answer is slow to render, and other chats must not wait for it.
            answer = render() if len(result.answer) <= MAX_LENGTH else await asyncio.to_thread(render)
            confirmations = await self._render_confirmations(turn) if result.steps else []
            if confirmations and result.route == CONFIRMATION:
                answer, confirmations[0] = [], replace(confirmations[0], silent=False, reply_to=turn.origin.message)
            display.finish(answer, result.files, confirmations)
        if len(answer) > 1:
            # Stems are cached. So closing, which indexes the answer, holds up other writers for a fraction of the time.
            await asyncio.to_thread(terms, result.answer)
        log.info(
            "Turn %d %s: %s, %d calls, %.1f s", turn.id, result.status, result.strategy, result.calls, result.seconds
        )

    async def _show_if_stopped(self, turn: Turn, chat: Chat, live_id: int) -> None:
        """The worker has the last word on a live message. An edit by whoever stopped it could be overtaken."""
        stored = await self._load_turn(turn.id)
        if not stored or stored.status == "stopped":
            with suppress(ChatGone):
                await chat.paced(partial(chat.edit, live_id, Post(RichText(Translator(turn.language)("chat.stopped")))))

    def _render_answer(self, turn: Turn, result: Result) -> list[Post]:
        translate = Translator(turn.language)
        shown = summarize_result(result, translate) if result.route == report_writing.ROUTE else result
        body, keyboard = (
            render_answer(shown, self.app.titles, translate, rich=turn.origin.rich),
            answer_buttons(turn, result, translate),
        )
        if turn.origin.run:
            body, keyboard = run_view(turn, body, keyboard, translate)
        return split_into_posts(body, keyboard, reply_to=turn.origin.message)

    async def _render_confirmations(self, turn: Turn) -> list[Post]:
        async with self.app.database.read() as db:
            changed = await schedules.changed_by(db, turn.id)
        return [Post(*confirmation_view(schedule, Translator(turn.language)), silent=True) for schedule in changed]

    def _start_post_processing(self, turn: Turn, chat: Chat) -> None:
        async def announce(saved: Announcement) -> None:
            assert isinstance(saved, SavedFact)
            with suppress(ChatGone):
                await chat.post(make_fact_notice(saved, Translator(turn.language)))

        if not turn.post_processed:
            is_admin = partial(is_group_admin, self.bot, turn.origin.chat, int(turn.asker))
            self.app.background.start(
                post_process(self.app, turn, Channel(announce, partial(self._show_claims, turn, chat), is_admin))
            )

    async def _show_claims(self, before: Turn, chat: Chat, turn: Turn) -> None:
        """Edit the verdict into the answer's messages. One that someone has deleted stays deleted."""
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
                elif before.claims or post not in shown:  # After a restart, what is shown is not known.
                    await chat.paced(partial(chat.edit, message_id, post))
            for position in range(len(wanted), len(shown)):
                if message_id := posted.get(("answer", position)):
                    await chat.paced(partial(chat.delete, message_id))

    def _make_chat(self, turn: Turn) -> Chat:
        return Chat(self.bot, self.pacer, turn.origin.chat, turn.origin.topic)
