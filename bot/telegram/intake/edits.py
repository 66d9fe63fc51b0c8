"""This module answers an edit of a waiting question, or of the last one answered, in place of the old words."""

from dataclasses import replace
from typing import Any

from bot.telegram.face import Request, find_commands
from bot.telegram.intake import questions
from memory import turns
from memory.turn_records import QuestionPart
from memory.turns import Turn

LOOKED_BACK = 20


async def answer_edit(request: Request) -> None:
    incoming = request.incoming
    mine = [turn for turn in reversed(request.undelivered_here) if turn.asker == request.asker]
    mine += await turns.last_delivered(request.db, incoming.chat_key, request.asker, LOOKED_BACK)
    asked = ((turn, part) for turn in mine for part in turn.origin.parts)
    turn, part = next(((turn, part) for turn, part in asked if part.message == incoming.message_id), (None, None))
    # Telegram also reports an edit for a reaction, a link's preview or a moving location.
    if not (turn and part) or part.checksum == incoming.checksum:
        return None
    is_last = not any(other.id > turn.id and other.status == "answered" and other.origin.parts for other in mine)
    if not is_last or not (fields := _revise(request, turn, part)):
        noted = tuple(replace(p, checksum=incoming.checksum) if p == part else p for p in turn.origin.parts)
        await turns.change(request.db, turn.id, origin=replace(turn.origin, parts=noted))
        return request.reply(request.translate("chat.edit_ignored"))
    is_offer = turn.origin.about_turn and turn.status == "stopped"
    ahead = (other for other in request.undelivered if other.queue_key == turn.queue_key and other.id < turn.id)
    is_waiting = any(other.status == "pending" for other in ahead)
    # No worker has read a waiting turn yet, so it keeps its position in the queue. A correction keeps its buttons.
    if is_offer or (is_waiting and not turn.delivered and fields["strategy"] == turn.strategy):
        return await turns.change(request.db, turn.id, **fields)
    for face in request.faces:
        if face.on_edit:
            await face.on_edit(request, turn, fields["question"])
    if not turn.delivered:
        await questions.stop_turns(request, [turn.id])
    fields["options"] = replace(fields["options"], replaces=turn.retry_options.replaces, corrections={})
    original = None if _is_whole(request, turn) else turn
    answered = tuple(old.id for old in mine if any(one.message == part.message for one in old.origin.parts))
    return await questions.accept(request, replace(fields.pop("origin"), outdates=answered), original, **fields)


def _is_whole(request: Request, turn: Turn) -> bool:
    """Say whether the edited message is all of the question, so that its quote and files can be read afresh."""
    return len(turn.origin.parts) == 1 and not request.incoming.album


def _revise(request: Request, turn: Turn, part: QuestionPart) -> dict[str, Any] | None:
    """Return the fields that the edit changes, or None if it has made a command, which an edit never runs."""
    incoming, slash = request.incoming, request.incoming.slash
    text, strategy, compared = incoming.text, turn.strategy or request.strategy, turn.options.compared
    if slash:
        command = find_commands(request.faces, request.app.strategies).get(slash.name)
        if chosen := request.app.find_strategy(slash.name):
            text, strategy, compared = slash.text, chosen.name, ()
        elif command and command.reread and command.strategy in ("", strategy):
            text = command.reread(request, slash.text)
        elif not part.start:
            return None
    origin = replace(turn.origin, display=request.display, date=incoming.date)
    options, quoted = replace(turn.options, compared=compared), turn.quoted
    if _is_whole(request, turn):
        origin, quoted = replace(origin, attachments=incoming.attachments), request.incoming.context
        options = replace(options, unread=incoming.unread)
    question, parts = _splice(turn, replace(part, checksum=incoming.checksum), text)
    if not (question or quoted or origin.attachments):
        return None
    origin = replace(origin, parts=parts)
    return {"question": question, "quoted": quoted, "strategy": strategy, "options": options, "origin": origin}


def _splice(turn: Turn, edited: QuestionPart, text: str) -> tuple[str, tuple[QuestionPart, ...]]:
    """Return the question with one message's words replaced, and where each message's words then stand."""
    # Where nothing was typed, the question is a transcript or our own wording.
    typed = turn.question if any(part.end for part in turn.origin.parts) else ""
    if typed and edited.start == edited.end:
        text = f"\n{text}\n"
    shift, parts = 0, []
    for part in turn.origin.parts:
        if part.message == edited.message:
            parts.append(replace(edited, end=edited.start + len(text)))
            shift = parts[-1].end - edited.end
        else:
            parts.append(replace(part, start=part.start + shift, end=part.end + shift))
    return typed[: edited.start] + text + typed[edited.end :], tuple(parts)
