"""People can have a question asked again: as it was, another way, in several ways, or with a step corrected."""

import re
from dataclasses import replace
from typing import Any

from askhop.core.translator import Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.result import Result
from askhop.features import compare, continuation
from bot import wording
from bot.telegram.delivery.sending import Button, Keyboard, Post
from bot.telegram.face import Action, Face, Request, parse_ids
from bot.telegram.intake import questions
from bot.telegram.intake.content import OWN_NAME
from bot.telegram.rendering.richtext import RichText
from memory import calls, turns
from memory.turn_records import Options
from memory.turns import Turn

# The likeliest to do better come first.
OTHER_WAYS = ("selfask", "react", "agent", "rewoo", "cot", "o1", "reflexion", "discover", "chat")
# The list can depend on the first way. ReAct is the agent's loop in text, and chat is the agent without tools.
WAYS_AFTER = {"agent": ("selfask", "reflect", "rewoo", "o1", "reflexion", "discover", "cot")}


def offer_buttons(app: App, turn: Turn, result: Result) -> Keyboard:
    translate = Translator(turn.language)
    again = translate("button.retry"), f"retry:{turn.id}"
    if result.error:
        return ((again,),)
    if not result.strategy:
        return ()
    rows: list[tuple[Button, ...]] = []
    if "cut_short" in result.notices:
        rows.append(((translate("button.continue"), f"continue:{turn.id}"),))
    if turn.options.continues:
        rows.append((again,))
    elif not wording.is_plain_reply(result, app.default_strategy().name):
        rows.append((again, (translate("button.another"), f"another:{turn.id}")))
    return (*rows, *_rerun_buttons(turn.id, turn.origin.about_steps, translate))


def _rerun_buttons(reply_id: int, steps: tuple[int, ...], translate: Translator) -> Keyboard:
    label = "button.rerun" if len(steps) == 1 else "button.rerun_numbered"
    return tuple(((translate(label, number=n), f"rerun:{reply_id}:{n}"),) for n in steps)


async def continue_answer(request: Request, data: str) -> None:
    """Ask for the rest of an answer that was cut short, as a reply to it."""
    turn = await questions.get_own_turn(request, data)
    if not turn or turn.hidden_from_model or "cut_short" not in turn.notices:
        return request.tell(request.translate("error.continued_gone"))
    if await turns.is_continued(request.db, turn, continuation.NAME):
        return request.tell(request.translate("chat.continued"))
    options = Options(zone=request.zone_name, continues=(*turn.options.continues, turn.id), extract_facts=False)
    origin, question = questions.make_origin(request, request.incoming.message_id), request.translate("button.continue")
    return await questions.accept(request, origin, question=question, strategy=continuation.NAME, options=options)


async def retry(request: Request, data: str) -> None:
    if turn := await _find_target_turn(request, data):
        await _resubmit(request, turn, _retry_options(request, turn))


async def another_way(request: Request, data: str) -> None:
    if turn := await _find_target_turn(request, data):
        tried = (*turn.options.tried, *turn.options.compared, turn.route or turn.strategy)
        ways = WAYS_AFTER.get(tried[0], OTHER_WAYS)
        if strategy := next((name for name in ways if name not in tried), None):
            await _resubmit(
                request, turn, replace(_retry_options(request, turn), tried=tried, compared=()), strategy=strategy
            )
        else:
            request.tell(request.translate("chat.all_tried"))


def split_strategy_names(request: Request, text: str) -> tuple[list[str], str]:
    """Split the text of /compare, which has the names of two or three strategies, a question, or both."""
    names: list[str] = []
    rest = text
    while (word := re.match(r"/?([\w-]+)(?:[\s,，:]+|$)", rest)) and (found := request.app.find_strategy(word[1])):
        names, rest = [*names, found.name], rest[word.end() :]
    if len(names) == 1 and rest:  # Then it is the question's own first word.
        names, rest = [], text
    return names, rest


async def compare_strategies(request: Request, text: str) -> None:
    names, rest = split_strategy_names(request, text)
    compared = tuple(dict.fromkeys(names or compare.DEFAULT))
    has_long_job = any(request.app.strategy(name).own_queue for name in compared)
    if has_long_job or not 2 <= len(compared) <= compare.MAX_STRATEGIES:
        request.reply(request.translate("compare.usage"))
    elif rest or request.incoming.attachments:
        await questions.ask(request, rest, compare.NAME, compared=compared)
    elif turn := await _find_target_turn(request, "", "compare.usage"):
        if turn.options.continues:
            turn = await turns.get(request.db, turn.options.continues[0]) or turn
        await _resubmit(request, turn, replace(_retry_options(request, turn), compared=compared), strategy=compare.NAME)


async def offer_rerun(request: Request) -> bool:
    """Offer to take a reply to a step as that step's result. Return False if it is to be answered instead."""
    incoming, translate = request.incoming, request.translate
    if not incoming.text or incoming.slash or incoming.attachments or incoming.unread:
        return False
    if questions.expected_after(incoming) or questions.find_unfinished_question(request):
        return False
    turn_id, steps = await questions.find_steps_replied_to(request)
    is_running = any(turn.id == turn_id and turn.status == "pending" for turn in request.undelivered)
    if not (steps or is_running) or questions.is_question(incoming.text):
        return False
    part = questions.as_part(incoming, incoming.text, len(incoming.text))
    origin = replace(
        questions.make_origin(request, incoming.message_id), about_turn=turn_id, about_steps=steps, parts=(part,)
    )
    # It is stored as a turn that never ran, so that either button finds its words.
    fields = {"question": incoming.text, "quoted": incoming.context, "strategy": request.strategy}
    reply = await lifecycle.submit(request.db, questions.make_question(request, origin, **fields))
    await lifecycle.close(request.db, [reply.id])
    # A running turn's steps are not stored yet, so which one is meant is left until the tap.
    buttons = (
        *_rerun_buttons(reply.id, steps or (0,), translate),
        ((translate("button.answer"), f"retry:{reply.id}"),),
    )
    offer = Post(RichText(translate("correction.offer")), buttons, reply_to=incoming.message_id)
    request.later(lambda: request.chat.post(offer))
    return True


async def rerun(request: Request, data: str) -> None:
    """Run a turn again, with a reply to one of its steps as that step's result."""
    reply, step = await questions.get_own_turn(request, data), parse_ids(data, 2)[1]
    turn = reply and await questions.get_own_turn(request, str(reply.origin.about_turn))
    if turn and turn.status == "pending":
        return request.tell(request.translate("correction.running"))
    if not (reply and turn and await calls.exist(request.db, turn.id)):
        return request.tell(request.translate("correction.too_old"))
    steps = reply.origin.about_steps or questions.find_steps(turn, reply.quoted.removeprefix(f"{OWN_NAME}: "))
    if len(steps) > 1 and not step:
        return request.show(request.translate("correction.offer"), _rerun_buttons(reply.id, steps, request.translate))
    if not steps or (step := step or steps[0]) not in steps:
        return request.tell(request.translate("correction.no_step"))
    earlier = {number: text for number, text in turn.options.corrections.items() if number < step}
    # With the same time and stored calls, every step before this one comes out the same and costs nothing.
    options = replace(
        _retry_options(request, turn), zone=turn.options.zone, corrections=earlier | {step: reply.question}
    )
    return await _resubmit(request, turn, options, day=turn.day, asked_at=turn.asked_at)


async def _find_target_turn(request: Request, data: str, otherwise: str = "chat.nothing_to_retry") -> Turn | None:
    """Return the turn of a button, or else this person's last one."""
    if request.incoming.press_id:
        turn = await questions.get_own_turn(request, data)
    else:
        turn = await turns.latest(request.db, request.incoming.chat_key, request.asker)
    if turn and (turn.strategy or turn.error):
        return turn
    request.tell(request.translate(otherwise))
    return None


def _retry_options(request: Request, turn: Turn) -> Options:
    options = turn.retry_options
    return replace(options, zone=request.zone_name, extract_facts=options.extract_facts and turn.asker == request.asker)


async def _resubmit(request: Request, turn: Turn, options: Options, **changes: Any) -> None:
    # A second tap must not pay for a second answer.
    pending = (other for other in request.undelivered if (other.chat_key, other.status) == (turn.chat_key, "pending"))
    if any(other.origin.message == turn.origin.message for other in pending):
        return request.tell(request.translate("chat.underway"))
    origin = replace(
        questions.make_origin(request, turn.origin.message),
        attachments=turn.origin.attachments,
        parts=turn.origin.parts,
    )
    # Whoever taps pays for the answer, but the words stay those of their speaker.
    same = {"question": turn.question, "quoted": turn.quoted, "strategy": turn.strategy, "speaker": turn.speaker}
    return await questions.accept(request, origin, turn, **(same | changes), options=options)


FACE = Face(
    commands={
        "retry": Action(retry),
        "compare": Action(
            compare_strategies,
            reread=lambda request, text: split_strategy_names(request, text)[1],
            strategy=compare.NAME,
        ),
    },
    buttons={
        "retry": Action(retry),
        "another": Action(another_way),
        "rerun": Action(rerun),
        "continue": Action(continue_answer),
    },
    intercept=offer_rerun,
    offer=offer_buttons,
)
