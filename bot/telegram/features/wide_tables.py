"""A table that is too wide for text is shown as a list, with a button that sends it as a real table."""

from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.result import Result
from bot.telegram.delivery.sending import Keyboard
from bot.telegram.face import Action, Face, Request
from bot.telegram.intake.questions import get_own_turn
from bot.telegram.rendering.phone_layout import render_wide_tables
from bot.telegram.rendering.views import word_answer
from memory.turns import Turn


def offer_table(app: App, turn: Turn, result: Result) -> Keyboard:
    # A long job's tables are in the file that it sends.
    if turn.origin.rich or turn.options.own_queue or not render_wide_tables(result.answer):
        return ()
    return (((Translator(turn.language)("button.table"), f"table:{turn.id}"),),)


async def show_tables(request: Request, data: str) -> None:
    """Send the tables in a message of their own, so that an app too old to draw them still has the answer."""
    turn = await get_own_turn(request, data)
    if tables := turn and render_wide_tables(word_answer(Result.of(turn), request.translate)[0]):
        request.reply(tables)
    else:
        request.tell(request.translate("history.gone"))


FACE = Face(buttons={"table": Action(show_tables)}, offer=offer_table)
