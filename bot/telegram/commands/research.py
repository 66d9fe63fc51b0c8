"""The buttons of /research: Stop and "Write it now" while it runs, Markdown after it, and "Go deeper" before it."""

from dataclasses import replace
from io import BytesIO

from askhop.locales.catalogue import Catalogue
from askhop.turns.branching import research
from askhop.turns.result import Result
from bot.export.markdown import render_report
from bot.telegram.commands.questions import accept, get_turn_in_scope, make_origin, stop_turns
from bot.telegram.commands.request import Request
from bot.telegram.delivery.posts import Keyboard, Post
from bot.telegram.rendering.richtext import RichText
from memory import turns
from memory.records import Options
from memory.turns import Turn
from strategies.parts.report import ROUTE

LONG_ANSWER = 800


def make_controls(turn: Turn, say: Catalogue) -> Keyboard:
    return (((say("button.stop"), f"stop:{turn.id}"), (say("button.write_now"), f"write:{turn.id}")),)


def make_offers(turn: Turn, result: Result, say: Catalogue) -> Keyboard:
    """For below an answer. Where /auto has written a poem or a program, there is nothing to go deeper into."""
    if result.route == ROUTE:
        return (((say("button.markdown"), f"markdown:{turn.id}"),),)
    is_agent = result.strategy == "agent" or (result.route == "agent" and bool(result.sources))
    return (((say("button.deeper"), f"deeper:{turn.id}"),),) if is_agent and len(result.answer) >= LONG_ANSWER else ()


async def stop(request: Request, data: str) -> None:
    if turn := await _find_running(request, data):
        await stop_turns(request, [turn.id])
        request.show(request.say("chat.stopped"))


async def write_now(request: Request, data: str) -> None:
    if turn := await _find_running(request, data):
        await turns.change(request.db, turn.id, options=replace(turn.options, write_now=True))
        request.tell(request.say("research.writing_now"))


async def send_markdown(request: Request, data: str) -> None:
    if not (turn := await get_turn_in_scope(request, data)) or turn.route != ROUTE:
        return request.tell(request.say("history.gone"))
    name, say = research.name_file(turn.answer, "md"), request.say
    return request.later(
        lambda: request.chat.upload(name, BytesIO(render_report(Result.of(turn), say).encode()), Post(RichText("")))
    )


async def go_deeper(request: Request, data: str) -> None:
    if not (turn := await get_turn_in_scope(request, data)) or turn.withheld:
        return request.tell(request.say("history.gone"))
    # A second tap must not pay for a second report.
    if any(other.origin.message == turn.origin.message and other.id != turn.id for other in request.undelivered_here):
        return request.tell(request.say("chat.underway"))
    same = {"question": turn.question, "quoted": turn.quoted, "speaker": turn.speaker}
    origin, options = make_origin(request, turn.origin.message), Options(zone=request.zone_name, extract_facts=False)
    return await accept(request, origin, turn, **same, strategy=research.NAME, options=options)


async def _find_running(request: Request, data: str) -> Turn | None:
    turn = await get_turn_in_scope(request, data)
    if not turn or turn.status != "pending":
        request.tell(request.say("research.over"))
    elif turn.asker != request.asker and not request.is_admin:
        request.tell(request.say("chat.not_yours"))
    else:
        return turn
    return None
