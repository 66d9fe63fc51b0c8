"""These are the commands that every chat needs, and the buttons of a strategy that has a queue of its own."""

from dataclasses import replace

from askhop.core.translator import Translator
from bot import wording
from bot.telegram.delivery.display import Style
from bot.telegram.face import Action, Face, Request, list_confirmations
from bot.telegram.features.approvals import stop_waiting
from bot.telegram.intake.access import get_role
from bot.telegram.intake.questions import ask, get_own_turn, stop_turns
from bot.telegram.menu import render_help, set_menu
from memory import conversations, turns
from memory.turns import Turn


async def start(request: Request, _: str) -> None:
    title = wording.title(request.strategy, request.app.titles, request.translate)
    request.reply(request.translate("chat.welcome", title=title))
    if await get_role(request) == "owner" and not request.incoming.in_group:
        request.later(lambda: set_menu(request.chat.bot, request.app, request.faces, request.asker))


async def show_help(request: Request, _: str) -> None:
    is_owner = await get_role(request) == "owner"
    request.reply(render_help(request.app, request.faces, request.translate, is_owner=is_owner))


async def new(request: Request, text: str) -> None:
    await stop_waiting(request)
    await conversations.close(request.db, request.incoming.chat_key)
    request.reply(request.translate("chat.new"))
    if text:
        await ask(request, text, request.strategy)


async def stop(request: Request, _: str) -> None:
    running = request.undelivered_here
    if draft_id := request.incoming.draft_id:  # A draft has the id of its question's message.
        running = [turn for turn in running if turn.origin.message == draft_id][:1]
        if not running:
            return
    # An admin with nothing of their own running means the others'.
    mine = [t.id for t in running if t.asker == request.asker] or [t.id for t in running if request.is_admin]
    await stop_turns(request, mine)
    waited = await stop_waiting(request)
    # A draft's Stop button does not tell the user's language, but their question did.
    translate = (
        Translator(running[0].language) if running and not request.incoming.user.language_code else request.translate
    )
    request.reply(
        translate("chat.stopped" if mine or waited else "chat.not_yours" if running else "chat.nothing_to_stop")
    )
    for turn_id in mine:  # What it has moved or cancelled stays so, and no answer will say that.
        for post in await list_confirmations(request.faces, request.db, turn_id, translate):
            request.reply(post.body, post.keyboard)


def add_controls(turn: Turn, style: Style) -> Style:
    """Give a turn that runs beside the chat one live message, with Stop and "Write it now"."""
    if not turn.options.own_queue:
        return style
    translate = style.translate
    buttons = (translate("button.stop"), f"stop:{turn.id}"), (translate("button.write_now"), f"write:{turn.id}")
    return replace(style, mode="compact", controls=(buttons,), animated=False)


async def press_stop(request: Request, data: str) -> None:
    if turn := await _find_running(request, data):
        await stop_turns(request, [turn.id])
        request.show(request.translate("chat.stopped"))


async def write_now(request: Request, data: str) -> None:
    if turn := await _find_running(request, data):
        await turns.change(request.db, turn.id, options=replace(turn.options, write_now=True))
        request.tell(request.translate("long_job.writing_now"))


async def _find_running(request: Request, data: str) -> Turn | None:
    turn = await get_own_turn(request, data)
    if not turn or turn.status != "pending":
        request.tell(request.translate("long_job.over"))
    elif turn.asker != request.asker and not request.is_admin:
        request.tell(request.translate("chat.not_yours"))
    else:
        return turn
    return None


FACE = Face(
    commands={
        "new": Action(new, reread=lambda request, text: text),
        "stop": Action(stop, checks_admin=True),
        "help": Action(show_help),
        "start": Action(start),
    },
    buttons={"stop": Action(press_stop, checks_admin=True), "write": Action(write_now, checks_admin=True)},
    restyle=add_controls,
)
