"""This module accepts questions as turns, and stops them.

One question can arrive as several messages: a long paste, an album, or forwards with a comment.
"""

import re
import time
from dataclasses import replace
from typing import Any

from telegram.error import TelegramError

from askhop.core.records import Step
from askhop.core.translator import Translator
from askhop.engine import lifecycle
from askhop.engine.lifecycle import max_paste_length
from askhop.engine.result import Result
from bot.telegram.delivery.sending import Post
from bot.telegram.face import Request, parse_id
from bot.telegram.intake.incoming import Incoming
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.views import strip_footer_and_marks
from memory import deliveries, turns
from memory.turn_records import Options, Origin, QuestionPart
from memory.turns import Question, Turn

# Clients cut a long paste at a line break, so a part can be far below the limit of 4,096.
LONG_PART, FULL_PART = 2000, 4096
WAIT_SECONDS = 2
MAX_ATTACHMENTS = 10
# A message that is older than this has waited at Telegram. For a newer one, our clock is the more exact.
DELAY_SECONDS = 10
FLOOD_SECONDS = 60

_OPENINGS = (
    "why how what what's who whom whose which where when is are was were do does did can could would should "
    "explain tell show give list translate summarise summarize elaborate expand describe source sources "
    "qué quién cuál cuándo dónde cómo explica pourquoi comment qui quel quelle où explique "
    "warum wieso wie wer wann wo woher welche erkläre perché chi spiega quem onde "
    "почему зачем как что кто где когда откуда объясни расскажи neden nasıl لماذا كيف چرا"
)
_QUESTION = re.compile(
    rf"[?？؟¿](?!\w+=)|^\W*(?:(?:and|but|so|please|ok|por)\W+)*(?:{'|'.join(_OPENINGS.split())})\b"
    r"|为什么|為什麼|什么意思|怎么|怎麼|如何|多少|解释|解釋|[谁誰哪]|なぜ|どうして|[吗嗎呢か까]\W*$",
    re.I,
)


async def ask(request: Request, text: str, strategy: str, compared: tuple[str, ...] = ()) -> None:
    incoming = request.incoming
    if incoming.album and incoming.slash and await join_previous(request, text, strategy, compared):
        return
    messages: tuple[QuestionPart, ...] = (as_part(incoming, text, len(text)),)
    # A comment on forwarded messages is sent just ahead of them, and is the real question.
    comment = find_just_asked(request, 0) if incoming.forwarded else None
    if comment and comment.status == "pending" and not (comment.quoted or comment.origin.attachments):
        await stop_turns(request, [comment.id])
        text, strategy, compared = comment.question, comment.strategy, comment.options.compared
        messages = (*comment.origin.parts, as_part(incoming, "", len(text)))
    about_turn, about_steps = await find_steps_replied_to(request)
    origin = replace(
        make_origin(request, incoming.message_id),
        date=incoming.date,
        expects=expected_after(incoming),
        attachments=incoming.attachments,
        parts=messages,
        about_turn=about_turn,
        about_steps=about_steps,
    )
    options = Options(
        zone=request.zone_name, compared=compared, unread=incoming.unread, extract_facts=not incoming.is_anonymous
    )
    asked_at = incoming.date if _has_waited(incoming) else time.time()
    fields: dict[str, Any] = {"options": options, "asked_at": asked_at, "day": request.day(asked_at)}
    await accept(request, origin, question=text, quoted=incoming.context, strategy=strategy, **fields)


def _has_waited(incoming: Incoming) -> bool:
    # An edit has the date of its original.
    return not incoming.edited and 0 < incoming.date < time.time() - DELAY_SECONDS


async def accept(request: Request, origin: Origin, original: Turn | None = None, **fields: Any) -> None:
    """Store a question as a turn, unless its asker has too many waiting. `fields` are those of a Question."""
    limit = request.app.settings.limits.queue_length
    waiting = [turn for turn in request.undelivered if turn.asker == request.asker and not turn.origin.run]
    if _has_waited(request.incoming):
        # A backlog arrives all at once, however slowly it was written.
        waiting = [turn for turn in waiting if turn.asked_at > request.incoming.date - FLOOD_SECONDS]
    flooding = len(waiting) >= limit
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
            request.reply(request.translate.get(f"{question.strategy}.queued") or request.translate("long_job.queued"))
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


async def stop_turns(request: Request, turn_ids: list[int]) -> None:
    await lifecycle.close(request.db, turn_ids)
    for face in request.faces:
        if face.on_stop:
            await face.on_stop(request.db, turn_ids)
    request.stopped += turn_ids
    request.undelivered = [turn for turn in request.undelivered if turn.id not in turn_ids]


async def get_own_turn(request: Request, data: str) -> Turn | None:
    """Return the turn whose id starts the button data, if it belongs to this chat's memory owner."""
    turn = await turns.get(request.db, parse_id(data.partition(":")[0]))
    return turn if turn and turn.memory_owner == request.incoming.memory_owner else None


async def trim_quoted_answer(request: Request) -> None:
    """Cut an answer that the message quotes down to its words. The model knows its sources by other numbers."""
    incoming = request.incoming
    turn = await _find_turn_replied_to(request, "answer")
    if not (turn and turn.strategy):
        return
    if words := strip_footer_and_marks(incoming.quoted, Result.of(turn), request.app.titles, Translator(turn.language)):
        request.incoming = replace(incoming, quoted=words, context=incoming.context.replace(incoming.quoted, words, 1))


async def _find_turn_replied_to(request: Request, role: str) -> Turn | None:
    chat_key, message_id = request.incoming.chat_key, request.incoming.reply_to
    turn_id = message_id and await deliveries.turn_of_message(request.db, chat_key, message_id, role)
    return await turns.get(request.db, turn_id) if turn_id else None


async def find_steps_replied_to(request: Request) -> tuple[int, tuple[int, ...]]:
    """Return the id of the turn whose steps the message replies to, or 0, and the steps that can be corrected."""
    turn = await _find_turn_replied_to(request, "steps")
    if not turn or not request.app.stored_strategy(turn.strategy).correctable:
        return 0, ()
    return turn.id, find_steps(turn, request.incoming.quoted)


def find_steps(turn: Turn, words: str) -> tuple[int, ...]:
    # One message may hold several steps, and a reply may quote a part of it.
    steps = [step for step in turn.steps if _has_outcome(step)]
    shown = [step.number for step in steps if render(step.text).text[:200] in words]
    quoted = [step.number for step in steps if words in render(f"{step.text} {step.result}").text]
    return tuple(shown or quoted)


def _has_outcome(step: Step) -> bool:
    """Say whether a step looked for something, so that a person can give its result. A remark has none to correct."""
    return bool(step.result or step.sources) or step.status in ("nothing", "unfinished")


async def _acknowledge(request: Request, message_id: int) -> None:
    """Show that a question is waiting, with a reaction or, where those are off, with a silent reply."""
    chat = request.chat
    try:
        await chat.bot.set_message_reaction(chat.id, message_id, "👀")
    except TelegramError:
        await chat.post(Post(RichText(request.translate("chat.queued")), silent=True, reply_to=message_id))


def expected_after(incoming: Incoming) -> str:
    """Say what may follow this message as part of the same question. After an ordinary one, that is ""."""
    if incoming.forwarded:
        return "forward"
    if incoming.album:
        return incoming.album
    # A client drops the line break at which it cuts, unless it found none.
    if incoming.length >= FULL_PART:
        return "uncut paste"
    return "paste" if incoming.length >= LONG_PART else ""


def find_unfinished_question(request: Request) -> Turn | None:
    """Return the sender's last question if this message is a further part of it."""
    incoming, turn = request.incoming, find_just_asked(request, WAIT_SECONDS)
    if not turn or not turn.origin.expects:
        return None
    if turn.origin.expects.endswith("paste"):
        belongs = bool(incoming.text) and not incoming.attachments
    elif turn.origin.expects == "forward":
        has_room = len({*turn.origin.attachments, *incoming.attachments}) <= MAX_ATTACHMENTS
        belongs = has_room and (incoming.forwarded or not turn.question)
    else:
        belongs = incoming.album == turn.origin.expects
    return turn if belongs else None


async def join_previous(
    request: Request, text: str | None = None, strategy: str = "", compared: tuple[str, ...] = ()
) -> bool:
    """Add this message to the sender's last question, if it is a part of that.

    Where an album's later item has the command, `text` is what follows that, and the rest is what it chose.
    """
    incoming, turn = request.incoming, find_unfinished_question(request)
    if not turn:
        return False
    origin, expects = turn.origin, turn.origin.expects
    # Every item of an album names the file that the album replies to.
    attachments = tuple(dict.fromkeys([*origin.attachments, *incoming.attachments]))
    origin = replace(origin, date=incoming.date, expects=expected_after(incoming), attachments=attachments)
    # Each part rewrites the whole question, so its length needs a bound. Later parts are taken and dropped.
    if len(turn.question) + len(turn.quoted) > max_paste_length(request.app.settings):
        if origin != turn.origin or not turn.options.too_long:
            await turns.change(request.db, turn.id, origin=origin, options=replace(turn.options, too_long=True))
        return True
    text = incoming.text if text is None else text
    question = ("" if expects == "uncut paste" else "\n").join(filter(None, [turn.question, text]))
    is_repeated = not incoming.forwarded and incoming.context in turn.quoted
    unread = tuple(dict.fromkeys([*turn.options.unread, *incoming.unread]))
    await turns.change(
        request.db,
        turn.id,
        question=question,
        quoted=turn.quoted if is_repeated else "\n\n".join(filter(None, [turn.quoted, incoming.context])),
        origin=replace(origin, parts=(*origin.parts, as_part(incoming, text, len(question)))),
        strategy=strategy or turn.strategy,
        options=replace(turn.options, unread=unread, compared=compared or turn.options.compared),
    )
    return True


def as_part(incoming: Incoming, text: str, end: int) -> QuestionPart:
    return QuestionPart(incoming.message_id, incoming.checksum, end - len(text), end)


def find_just_asked(request: Request, seconds: int) -> Turn | None:
    """Return the sender's last unanswered question here, if it came at most `seconds` before this message."""
    turn = next((turn for turn in reversed(request.undelivered_here) if turn.asker == request.asker), None)
    # Telegram's dates are whole seconds, but unlike our clock they hold across a restart.
    return turn if turn and request.incoming.date - turn.origin.date <= seconds + 1 else None


def is_question(text: str) -> bool:
    """Guess from its marks and its opening whether a text is a question or a request, and not a statement.

    The guess errs both ways, so a caller must leave the person the other choice.
    """
    return _QUESTION.search(text) is not None
