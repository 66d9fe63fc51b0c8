"""A call that needs approval is a message of its own, with Allow and Refuse."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from telegram.error import TelegramError

from askhop.core.strings import clip
from askhop.core.translator import Failure, Translator
from askhop.engine import approvals, lifecycle
from askhop.engine.feature import Announcement
from bot.telegram.delivery.sending import Chat, ChatGone, Post, split_into_posts
from bot.telegram.face import Action, Face, Request, Runtime, parse_id
from bot.telegram.rendering.richtext import join, styled
from memory import deliveries, effects, turns
from memory.database import Database, StorageError
from memory.turns import Turn

log = logging.getLogger(__name__)

EXPIRY_CHECK_SECONDS = 600


def render_request(request: Announcement, translate: Translator) -> Post | None:
    if not isinstance(request, approvals.ApprovalRequest):
        return None
    call = request.call
    lines = [styled(approvals.write_heading(call, translate), "bold")]
    for name, value in approvals.list_arguments(call):
        # As code, a value is no link and no command, and cannot pass for another argument.
        is_block = "\n" in value
        lines.append(join("\n" if is_block else " ", [f"{name}:", styled(value, "pre" if is_block else "code")]))
    notes = styled("\n".join(approvals.list_notes(call, translate)), "italic")
    buttons = (translate("button.allow"), f"approve:{request.id}"), (translate("button.refuse"), f"refuse:{request.id}")
    return Post(join("\n\n", [join("\n", lines), notes]), (buttons,))


def split_request(request: approvals.ApprovalRequest, turn: Turn) -> list[Post]:
    """Return the messages of a turn's request. One from a scheduled run says which, since nobody has just asked."""
    translate = Translator(turn.language)
    post = render_request(request, translate)
    assert post
    schedule = translate("approval.for_schedule", text=clip(turn.question, 200)) if turn.origin.run else ""
    return split_into_posts(join("\n\n", [schedule, post.body]), post.keyboard, reply_to=turn.origin.message)


async def allow(request: Request, data: str) -> None:
    await _decide(request, data, is_allowed=True)


async def refuse(request: Request, data: str) -> None:
    await _decide(request, data, is_allowed=False)


async def _decide(request: Request, data: str, *, is_allowed: bool) -> None:
    try:
        decision = await lifecycle.decide(
            request.db, parse_id(data), request.incoming.memory_owner, request.asker, is_allowed=is_allowed
        )
    except Failure as failure:
        request.tell(failure.explain(request.translate))
        if failure.key == "approval_closed":
            request.show(request.toast)
        return
    last = split_request(decision.request, decision.turn)[-1].body
    answer = styled(request.translate("approval.you_allowed" if is_allowed else "approval.you_refused"), "bold")
    if not decision.is_offer:
        request.submitted.append(decision.turn)
    elif is_allowed:
        # The buttons stay until the call is made, so that after a crash another tap still makes it.
        async def run() -> None:
            if outcome := await lifecycle.run_offer(request.app, decision.request.id):
                request.show(outcome)

        request.later(run)
        return
    request.show(join("\n\n", [last, answer]))


async def stop_waiting(request: Request) -> bool:
    """End the sender's turn that waits in this chat, and say whether there was one."""
    ended = await approvals.end_waiting(request.db, "stopped", chat_key=request.incoming.chat_key, asker=request.asker)
    for turn_id in ended:
        request.later(partial(show_lapsed, request.app.database, request.chat, turn_id))
    return bool(ended)


async def show_lapsed(database: Database, chat: Chat, turn_id: int) -> None:
    """Replace the buttons of a turn's lapsed request with a line that says so."""
    async with database.read() as db:
        turn, posted = await turns.get(db, turn_id), await deliveries.load_message_ids(db, turn_id)
        lapsed = [effect for effect in await effects.of_turn(db, turn_id) if effect.state == "lapsed"]
    for effect in lapsed:
        posts = split_request(approvals.ApprovalRequest(effect.id, effect.call), turn) if turn and effect.call else []
        if turn and (message_id := posted.get((f"request {effect.id}", len(posts) - 1))):
            closed = styled(Failure("approval_closed").explain(Translator(turn.language)), "bold")
            with suppress(ChatGone, TelegramError):
                await chat.paced(partial(chat.edit, message_id, Post(join("\n\n", [posts[-1].body, closed]))))


@asynccontextmanager
async def end_expired_requests(runtime: Runtime) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            try:
                for turn in await approvals.end_expired(runtime.app.database):
                    chat = Chat(runtime.bot, runtime.pacer, turn.origin.chat, turn.origin.topic)
                    await show_lapsed(runtime.app.database, chat, turn.id)
            except StorageError as error:
                log.error("Requests for approval could not be ended: %s", error)
            await asyncio.sleep(EXPIRY_CHECK_SECONDS)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


FACE = Face(
    buttons={"approve": Action(allow), "refuse": Action(refuse)},
    run_beside=end_expired_requests,
    announce=render_request,
)
