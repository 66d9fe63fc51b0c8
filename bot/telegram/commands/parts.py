"""One question can arrive as several messages: a long paste, an album, or forwards with a comment."""

from dataclasses import replace

from askhop.engine.lifecycle import max_paste_length
from bot.telegram.commands.request import Request
from bot.telegram.updates.incoming import Incoming
from memory import turns
from memory.turn_records import QuestionPart
from memory.turns import Turn

# Clients cut a long paste at a line break, so a part can be far below the limit of 4,096.
LONG_PART, FULL_PART = 2000, 4096
WAIT_SECONDS = 2
MAX_ATTACHMENTS = 10


def expected_after(incoming: Incoming) -> str:
    """What may follow this message as part of the same question. After an ordinary one, nothing."""
    # A client drops the line break at which it cuts, unless it found none.
    paste = "uncut paste" if incoming.length >= FULL_PART else "paste" if incoming.length >= LONG_PART else ""
    return "forward" if incoming.forwarded else incoming.album or paste


async def join_previous(
    request: Request, text: str | None = None, strategy: str = "", compared: tuple[str, ...] = ()
) -> bool:
    """Add this message to the sender's last question, if it is a part of that.

    Where an album's later item has the command, `text` is what follows that, and the rest is what it chose.
    """
    incoming = request.incoming
    turn = find_just_asked(request, WAIT_SECONDS)
    if not turn or not (expects := (origin := turn.origin).expects):
        return False
    if expects.endswith("paste"):
        belongs = bool(incoming.text) and not incoming.attachments
    elif expects == "forward":
        belongs = incoming.forwarded or not turn.question
    else:
        belongs = incoming.album == expects
    # Every item of an album names the file that the album replies to.
    attachments = tuple(dict.fromkeys([*origin.attachments, *incoming.attachments]))
    if not belongs or (len(attachments) > MAX_ATTACHMENTS and incoming.album != expects):
        return False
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
    """The sender's last unanswered question here, if it came no more than so long before this message."""
    turn = next((turn for turn in reversed(request.undelivered_here) if turn.asker == request.asker), None)
    # Telegram's dates are whole seconds, but unlike our clock they hold across a restart.
    return turn if turn and request.incoming.date - turn.origin.date <= seconds + 1 else None
