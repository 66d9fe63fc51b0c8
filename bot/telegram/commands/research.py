"""The buttons of /research: Stop and "Write it now" while it runs, Markdown after it, and "Go deeper" before it."""

from dataclasses import replace
from io import BytesIO

from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.features.research import research_run
from askhop.features.research.report_writing import ROUTE
from bot.export.markdown import render_report
from bot.telegram.commands.questions import accept, get_own_turn, make_origin, stop_turns
from bot.telegram.commands.request import Request
from bot.telegram.delivery.posts import Keyboard, Post
from bot.telegram.rendering.richtext import RichText
from memory import turns
from memory.turn_records import Options
from memory.turns import Turn

LONG_ANSWER = 800


def make_controls(turn: Turn, translate: Translator) -> Keyboard:
    return (((translate("button.stop"), f"stop:{turn.id}"), (translate("button.write_now"), f"write:{turn.id}")),)


def make_offers(turn: Turn, result: Result, translate: Translator) -> Keyboard:
    """For below an answer. Where /auto has written a poem or a program, there is nothing to go deeper into."""
    if result.route == ROUTE:
        return (((translate("button.markdown"), f"markdown:{turn.id}"),),)
    is_agent = result.strategy == "agent" or (result.route == "agent" and bool(result.sources))
    return (
        (((translate("button.deeper"), f"deeper:{turn.id}"),),)
        if is_agent and len(result.answer) >= LONG_ANSWER
        else ()
    )


async def stop(request: Request, data: str) -> None:
    if turn := await _find_running(request, data):
        await stop_turns(request, [turn.id])
        request.show(request.translate("chat.stopped"))


async def write_now(request: Request, data: str) -> None:
    if turn := await _find_running(request, data):
        await turns.change(request.db, turn.id, options=replace(turn.options, write_now=True))
        request.tell(request.translate("research.writing_now"))


async def send_markdown(request: Request, data: str) -> None:
    if not (turn := await get_own_turn(request, data)) or turn.route != ROUTE:
        return request.tell(request.translate("history.gone"))
    name, translate = research_run.name_file(turn.answer, "md"), request.translate
    return request.later(
        lambda: request.chat.upload(
            name, BytesIO(render_report(Result.of(turn), translate).encode()), Post(RichText(""))
        )
    )


async def go_deeper(request: Request, data: str) -> None:
    if not (turn := await get_own_turn(request, data)) or turn.hidden_from_model:
        return request.tell(request.translate("history.gone"))
    # A second tap must not pay for a second report.
    if any(other.origin.message == turn.origin.message and other.id != turn.id for other in request.undelivered_here):
        return request.tell(request.translate("chat.underway"))
    same = {"question": turn.question, "quoted": turn.quoted, "speaker": turn.speaker}
    origin, options = make_origin(request, turn.origin.message), Options(zone=request.zone_name, extract_facts=False)
    return await accept(request, origin, turn, **same, strategy=research_run.NAME, options=options)


async def _find_running(request: Request, data: str) -> Turn | None:
    turn = await get_own_turn(request, data)
    if not turn or turn.status != "pending":
        request.tell(request.translate("research.over"))
    elif turn.asker != request.asker and not request.is_admin:
        request.tell(request.translate("chat.not_yours"))
    else:
        return turn
    return None
