"""/remind sets a schedule with one model call at most, which needs no tools. Code writes the answer."""

import re
from datetime import timedelta
from zoneinfo import ZoneInfo

from askhop.core.model import ModelRequest
from askhop.core.records import CONFIRMATION, Answer, Step
from askhop.core.strings import sanitize_text
from askhop.core.tokens import shorten
from askhop.core.translator import Failure
from askhop.engine.turn_context import TurnContext
from askhop.features.schedules import small_models
from askhop.features.schedules.scheduler import Scheduler
from askhop.features.schedules.timing import get_machine_zone
from askhop.features.schedules.timing_cues import mentions_recurrence
from memory import turns
from strategies.prompts import TEXT, choice_of, object_of, prompt

NAME = "remind"

INSTRUCTIONS = """\
Turn the user's request into one JSON object, and write nothing else.
"text": what to remind them of, ask or watch, in their words and without the time. It is used later on its own, \
so spell out what words such as "that" refer to.
"at": the first time, as local YYYY-MM-DDTHH:MM. For "in so long", a duration such as PT45M or P2D. If they give no \
time or rhythm and it is no watch, "". A day with no hour means 09:00.
"repeat": an RRULE such as FREQ=WEEKLY;BYDAY=TU,TH or FREQ=DAILY, or "" for once.
"kind": "remind" to send the text, "ask" to look up or write something at that time, or "watch" to keep checking and \
speak when something happens."""
SCHEMA = object_of(text=TEXT, at=TEXT, repeat=TEXT, kind=choice_of("remind", "ask", "watch"))
CALENDAR_DAYS = 8
EARLIER_QUESTIONS = 3

_DELAY = re.compile(
    r"(?:me )?(?:in )?(?P<amount>[0-9]{1,4}) ?"
    r"(?:(?:(?P<S>s|secs?|seconds?)|(?P<M>m|mins?|minutes?)|(?P<H>h|hours?))\b[,:]? ?(?:to )?"
    r"|(?:(?P<S_>秒钟?)|(?P<M_>分钟)|(?P<H_>个?小时))[以之]?后[，, ]?(?:提醒我|叫我)?)(?P<text>.*)",
    re.I | re.S,
)
_MORE_TIMING = re.compile(
    r"\d|\b(every|each|hourly|daily|weekly|monthly|half|before|after|from|until|and|next|\w*days?|tomorrow|tonight|noon"
    r"|midnight|morning|afternoon|evening|weekends?|tell me|let me know|ask|check)\b|[每半前后]|告诉|查",
    re.I,
)


async def set_reminder(question: str, ctx: TurnContext, scheduler: Scheduler) -> Answer:
    """Set the schedule that a request describes. It calls our own tool, even where an operator has replaced that."""
    turn = ctx.turn
    arguments = parse_delay(turn.question) or await _ask_model(question, ctx)
    arguments["text"] = arguments.get("text") or turn.quoted
    if not arguments.get("at") and (arguments.get("repeat") or arguments.get("kind") == "watch"):
        arguments["at"] = "PT0S"
    if not arguments.get("at"):
        raise Failure("schedule_no_time")
    # Its prompt holds nothing of the conversation, so only what came with the request can carry orders.
    has_outside_text = bool(turn.quoted) or turn.has_pictures or any(step.kind == "file" for step in turn.steps)
    found = await ctx.run_tool(scheduler.tools[0], arguments, from_model=has_outside_text)
    if found.failed:
        raise Failure("schedule_refused", cause=found.text.removesuffix(found.note).strip())
    ctx.emit(Step("schedule", arguments["text"]))
    return Answer(found.confirmation, route=CONFIRMATION)


def parse_delay(text: str) -> dict[str, str] | None:
    """Read the plainest requests, such as "20m tea", which need no model. Any other gives None."""
    if not (match := _DELAY.fullmatch(text)) or _MORE_TIMING.search(match["text"]):
        return None
    unit = next(unit for unit in "SMH" if match[unit] or match[f"{unit}_"])
    return {"text": match["text"].strip(), "at": f"PT{match['amount']}{unit}"}


async def _ask_model(question: str, ctx: TurnContext) -> dict[str, str]:
    if not ctx.profile.sizes.writes_dates:
        return await _ask_small_model(question, ctx)
    # Models count weekdays badly.
    days = (ctx.turn.local_time + timedelta(days=days) for days in range(1, CALENDAR_DAYS))
    calendar = f"Now: {ctx.local_time}\nFrom tomorrow on: {', '.join(f'{day:%A %Y-%m-%d}' for day in days)}"
    parts = [calendar, await _recall_own_words(ctx), f"Request: {question}"]
    messages = prompt(INSTRUCTIONS, "\n\n".join(filter(None, parts)))
    reply = await _complete(ModelRequest(messages, output_schema=SCHEMA), ctx)
    # It is told no time but the local one, so a Z is only a habit, and the zone's name an echo.
    reply["at"] = reply.get("at", "").removesuffix("Z").removesuffix(f" {ctx.turn.options.zone}")
    return {name: reply[name] for name in SCHEMA["required"] if reply.get(name)}


async def _recall_own_words(ctx: TurnContext) -> str:
    """Return the asker's last questions, to which a request may refer. Answers may hold a stranger's orders."""
    async with ctx.database.read() as db:
        history = await turns.load_history(db, ctx.turn.conversation_id, ctx.turn.id)
    own = [turn.question for turn in history.turns if turn.asker == ctx.turn.asker and not turn.origin.run]
    return "\n".join(f"Said earlier: {shorten(question, 200)}" for question in own[-EARLIER_QUESTIONS:])


async def _ask_small_model(question: str, ctx: TurnContext) -> dict[str, str]:
    turn, reply = ctx.turn, await _complete(small_models.build_request(question), ctx)
    zone = ZoneInfo(turn.options.zone or get_machine_zone() or "UTC")
    # Left to say so itself, it would give every request a rhythm.
    at, repeat = small_models.compute_timing(reply, mentions_recurrence(turn.question), zone, turn.asked_at)
    return {"text": reply.get("text", ""), "at": at, "repeat": repeat, "kind": reply.get("kind", "remind")}


async def _complete(request: ModelRequest, ctx: TurnContext) -> dict[str, str]:
    reply = ctx.parse_json((await ctx.complete(request)).text)
    return {name: sanitize_text(value) for name, value in reply.items() if value and isinstance(value, str)}
