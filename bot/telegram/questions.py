"""Accepting, retrying and stopping questions."""

import time
from dataclasses import asdict, replace

from telegram.error import TelegramError

from bot.telegram.chat import Post
from bot.telegram.origin import FULL_PART, PASTE_SECONDS, Origin
from bot.telegram.request import Request, number
from bot.telegram.richtext import RichText, utf16_length
from memory import turns
from memory.turns import Question, Turn


async def ask(request: Request, text: str, strategy: str) -> None:
    incoming = request.incoming
    origin = _origin(request, incoming.message_id)
    origin = replace(origin, part_length=utf16_length(incoming.text), part_date=incoming.date)
    if attachment := incoming.attachment:
        origin = replace(origin, attachments=(attachment,))
    await _accept(request, text, incoming.quoted, strategy, origin)


async def continue_paste(request: Request) -> bool:
    """Add this message to the question before it, if the two are parts of one paste."""
    incoming = request.incoming
    mine = [turn for turn in await turns.undelivered(request.db, incoming.place) if turn.asker == request.asker]
    if not mine or not incoming.text or incoming.slash or incoming.attachment:
        return False
    turn, origin = mine[-1], Origin.of(mine[-1])
    # Telegram's dates are whole seconds, but unlike our clock they hold across a restart.
    if not origin.may_continue or incoming.date - origin.part_date > PASTE_SECONDS + 1:
        return False
    # A client cuts at a line break and drops it, unless it found none.
    question = turn.question + ("" if origin.part_length >= FULL_PART else "\n") + incoming.text
    origin = replace(origin, part_length=utf16_length(incoming.text), part_date=incoming.date)
    await turns.change(request.db, turn.id, question=question, origin=asdict(origin))
    return True


async def retry(request: Request, data: str) -> None:
    """Ask again: the turn of a button, or else this person's last one."""
    if request.incoming.press_id:
        turn = await own_turn(request, data)
    else:
        turn = await turns.latest(request.db, request.incoming.place, request.asker)
    if turn is None or not (turn.strategy or turn.error):
        request.tell(request.say("chat.nothing_to_retry"))
    elif await _is_underway(request, turn):
        request.tell(request.say("chat.underway"))
    else:
        await turns.change(request.db, turn.id, superseded=True)
        origin = replace(_origin(request, turn.origin["message"]), attachments=Origin.of(turn).attachments)
        await _accept(request, turn.question, turn.quoted, turn.strategy, origin)


async def stop(request: Request, _: str) -> None:
    running = await turns.undelivered(request.db, request.incoming.place)
    mine = [turn.id for turn in running if turn.asker == request.asker]
    # An admin with nothing of their own running means the others'.
    mine = mine or [turn.id for turn in running if request.is_admin]
    await halt(request, mine)
    request.reply(request.say("chat.stopped" if mine else "chat.nothing_to_stop"))


async def halt(request: Request, turn_ids: list[int]) -> None:
    await turns.stop(request.db, turn_ids)
    # At once and not after the commit, as the rows that these turns write to may be about to go.
    request.queue.cancel(turn_ids)


async def own_turn(request: Request, data: str) -> Turn | None:
    """The turn that a button names, if it belongs to this chat's memory."""
    turn = await turns.get(request.db, number(data))
    return turn if turn and turn.scope == request.incoming.scope else None


async def _is_underway(request: Request, turn: Turn) -> bool:
    """A second tap on Retry must not pay for a second answer."""
    waiting = await turns.undelivered(request.db, request.incoming.place)
    return any(other.status == "pending" and other.origin["message"] == turn.origin["message"] for other in waiting)


def _origin(request: Request, message_id: int) -> Origin:
    settings, incoming = request.agent.settings.telegram, request.incoming
    return Origin(
        incoming.chat, incoming.topic, message_id, settings.group_display if incoming.in_group else settings.display
    )


async def _accept(request: Request, text: str, quoted: str, strategy: str, origin: Origin) -> None:
    incoming = request.incoming
    ahead = await turns.undelivered(request.db, incoming.place)
    question = Question(
        scope=incoming.scope,
        place=incoming.place,
        asker=request.asker,
        speaker=incoming.user.first_name,
        language=request.language,
        question=text,
        quoted=quoted,
        strategy=strategy,
        day=request.day(time.time()),
        origin=asdict(origin),
    )
    request.submitted.append((await turns.add(request.db, question)).id)
    if any(turn.status == "pending" for turn in ahead):
        request.later(lambda: _acknowledge(request, origin.message))


async def _acknowledge(request: Request, message_id: int) -> None:
    """A quiet sign that a question is waiting its turn: a reaction or, where those are off, a silent reply."""
    chat = request.chat
    try:
        await chat.bot.set_message_reaction(chat.id, message_id, "👀")
    except TelegramError:
        await chat.post(Post(RichText(request.say("chat.queued")), silent=True, reply_to=message_id))
