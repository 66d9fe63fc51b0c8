"""Accepting and stopping questions."""

import time
from dataclasses import replace
from typing import Any

from telegram.error import TelegramError

from askhop.core.translator import Translator
from askhop.engine import lifecycle
from bot.telegram.commands import parts
from bot.telegram.commands.request import Request, parse_id
from bot.telegram.delivery.posts import Post
from bot.telegram.rendering.markdown import render
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.schedules import confirmation_view
from memory import deliveries, schedules, turns
from memory.turn_records import Options, Origin, QuestionPart
from memory.turns import Question, Turn

CORRECTABLE_STEPS = (
    "follow_up",
    "action",
    "small_step",
    "read",
    "calculate",
    "recall",
    "wikipedia",
    "tool_call",
    "investigate",
)


async def ask(request: Request, text: str, strategy: str, compared: tuple[str, ...] = ()) -> None:
    incoming = request.incoming
    if incoming.album and incoming.slash and await parts.join_previous(request, text, strategy, compared):
        return
    messages: tuple[QuestionPart, ...] = (parts.as_part(incoming, text, len(text)),)
    # A comment on forwarded messages is sent just ahead of them, and is the real question.
    comment = parts.find_just_asked(request, 0) if incoming.forwarded else None
    if comment and comment.status == "pending" and not (comment.quoted or comment.origin.attachments):
        await stop_turns(request, [comment.id])
        text, strategy, compared = comment.question, comment.strategy, comment.options.compared
        messages = (*comment.origin.parts, parts.as_part(incoming, "", len(text)))
    about_turn, about_steps = await find_steps_replied_to(request)
    origin = replace(
        make_origin(request, incoming.message_id),
        date=incoming.date,
        expects=parts.expected_after(incoming),
        attachments=incoming.attachments,
        parts=messages,
        about_turn=about_turn,
        about_steps=about_steps,
    )
    options = Options(
        zone=request.zone_name, compared=compared, unread=incoming.unread, extract_facts=not incoming.is_anonymous
    )
    await accept(request, origin, question=text, quoted=incoming.context, strategy=strategy, options=options)


async def accept(request: Request, origin: Origin, original: Turn | None = None, **fields: Any) -> None:
    """Store a question as a turn, unless its asker has too many waiting. `fields` are those of a Question."""
    limit = request.app.settings.limits.queue_length
    flooding = sum(turn.asker == request.asker and not turn.origin.run for turn in request.undelivered) >= limit
    # A flood gets one refusal, not one for each message.
    if flooding != bool(request.preferences.get("flooding")):
        await request.prefer("flooding", "yes" if flooding else "")
        if flooding:
            request.tell(request.translate("chat.flood", limit=limit))
    if flooding:
        return
    question = make_question(request, origin, **fields)
    own_queue = request.app.stored_strategy(question.strategy).own_queue
    question = replace(question, options=replace(question.options, own_queue=own_queue))
    ahead = [turn for turn in request.undelivered if turn.queue_key == question.queue_key]
    if any(turn.status == "pending" for turn in ahead):
        if own_queue:
            request.reply(request.translate("research.queued"))
        else:
            request.later(lambda: _acknowledge(request, origin.message))
    start = request.queue.is_local and not (ahead or origin.expects)
    request.submitted.append(await lifecycle.submit(request.db, question, start=start, original=original))


def make_question(request: Request, origin: Origin, **fields: Any) -> Question:
    incoming = request.incoming
    usual: dict[str, Any] = {
        "memory_owner": incoming.memory_owner,
        "chat_key": incoming.chat_key,
        "asker": request.asker,
        "speaker": incoming.user.first_name,
        "language": request.language,
        "day": request.day(time.time()),
        "model": request.preferences.get("model", ""),
    }
    return Question(**(usual | fields), origin=origin)


def make_origin(request: Request, message_id: int) -> Origin:
    return Origin(
        request.incoming.chat,
        request.incoming.topic,
        message_id,
        request.display,
        request.tables == "rich",
        username=request.incoming.user.username or "",
    )


async def stop(request: Request, _: str) -> None:
    running = request.undelivered_here
    if draft_id := request.incoming.draft_id:  # A draft has the id of its question's message.
        running = [turn for turn in running if turn.origin.message == draft_id][:1]
        if not running:
            return
    # An admin with nothing of their own running means the others'.
    mine = [t.id for t in running if t.asker == request.asker] or [t.id for t in running if request.is_admin]
    await stop_turns(request, mine)
    # A draft's Stop button does not tell the user's language, but their question did.
    translate = (
        Translator(running[0].language) if running and not request.incoming.user.language_code else request.translate
    )
    request.reply(translate("chat.stopped" if mine else "chat.not_yours" if running else "chat.nothing_to_stop"))
    for turn_id in mine:  # What it has moved or cancelled stays so, and no answer will say that.
        for schedule in await schedules.changed_by(request.db, turn_id):
            request.reply(*confirmation_view(schedule, translate))


async def stop_turns(request: Request, turn_ids: list[int]) -> None:
    await lifecycle.close(request.db, turn_ids)
    await schedules.remove_set_by(request.db, turn_ids)  # Nobody will see them confirmed.
    request.stopped += turn_ids
    request.undelivered = [turn for turn in request.undelivered if turn.id not in turn_ids]


async def get_own_turn(request: Request, data: str) -> Turn | None:
    """The turn that button data starts with, if it belongs to this chat's memory."""
    turn = await turns.get(request.db, parse_id(data.partition(":")[0]))
    return turn if turn and turn.memory_owner == request.incoming.memory_owner else None


async def find_steps_replied_to(request: Request) -> tuple[int, tuple[int, ...]]:
    """The turn whose steps the message replies to, or 0, and the numbers of those that can be corrected."""
    incoming = request.incoming
    turn_id = incoming.reply_to and await deliveries.turn_of_steps(request.db, incoming.chat_key, incoming.reply_to)
    if (
        not turn_id
        or not (turn := await turns.get(request.db, turn_id))
        or not request.app.stored_strategy(turn.strategy).correctable
    ):
        return 0, ()
    return turn.id, find_steps(turn, incoming.quoted)


def find_steps(turn: Turn, words: str) -> tuple[int, ...]:
    # One message may hold several steps, and a reply may quote a part of it.
    steps = [step for step in turn.steps if step.kind in CORRECTABLE_STEPS]
    shown = [step.number for step in steps if render(step.text).text[:200] in words]
    quoted = [step.number for step in steps if words in render(f"{step.text} {step.result}").text]
    return tuple(shown or quoted)


async def _acknowledge(request: Request, message_id: int) -> None:
    """A quiet sign that a question is waiting its turn: a reaction or, where those are off, a silent reply."""
    chat = request.chat
    try:
        await chat.bot.set_message_reaction(chat.id, message_id, "👀")
    except TelegramError:
        await chat.post(Post(RichText(request.translate("chat.queued")), silent=True, reply_to=message_id))
