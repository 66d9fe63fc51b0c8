"""/research shows its progress as short lines and its report as a summary, and "Go deeper" starts it on an answer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO

from askhop.core.records import Source, Step
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.result import Result
from askhop.features.research import research_run
from askhop.features.research.gathering import find_unfinished
from askhop.features.research.report_writing import ROUTE, summarize
from askhop.runtime.child_process import ChildError, LimitExceeded, run_in_child
from bot.export.markdown_export import render_report
from bot.export.report_files import write_pdf, write_word
from bot.telegram.delivery.display import Style
from bot.telegram.delivery.sending import Keyboard, Post
from bot.telegram.face import Action, Face, Request
from bot.telegram.intake.questions import accept, get_own_turn, make_origin
from bot.telegram.rendering.richtext import RichText, join, styled
from memory.turn_records import Options
from memory.turns import Turn
from strategies.evidence.claims import locate_claims

LONG_ANSWER = 800
FORMS = {"pdf": ("pdf", write_pdf), "word": ("docx", write_word), "markdown": ("md", None)}
"""Each button for a report has its file's suffix, and the writer that converts the report's Markdown."""

# Three rounds of ten sub-questions must fit in one message.
QUESTION_LENGTH, ACTIVITY_LENGTH = 110, 60
_SIGNS = {"running": "⏳", "done": "✓", "corrected": "✓"}


def offer_buttons(app: App, turn: Turn, result: Result) -> Keyboard:
    """Offer a report in other forms, and offer to go deeper into a long answer to an ordinary question.

    A strategy that chooses its own route also writes poems and programs, so its answer must have sources.
    """
    translate, strategy = Translator(turn.language), app.stored_strategy(result.strategy)
    if result.route == ROUTE:
        return (tuple((translate(f"button.{form}"), f"{form}:{turn.id}") for form in FORMS),)
    is_ordinary = strategy.listed and strategy.can_be_default
    if is_ordinary and (result.sources or not result.route) and len(result.answer) >= LONG_ANSWER:
        return (((translate("button.deeper"), f"deeper:{turn.id}"),),)
    return ()


async def send_report(form: str, request: Request, data: str) -> None:
    if not (turn := await get_own_turn(request, data)) or turn.route != ROUTE:
        return request.tell(request.translate("history.gone"))
    (suffix, write), translate = FORMS[form], request.translate

    async def send() -> None:
        markdown = render_report(Result.of(turn), translate, is_for_viewer=not write)
        try:
            content = await run_in_child(write, markdown) if write else markdown.encode()
        except (ChildError, LimitExceeded):
            request.reply(translate("research.not_converted"))
            return
        await request.chat.upload(research_run.name_file(turn.answer, suffix), BytesIO(content), Post(RichText("")))

    return request.later(send)


async def go_deeper(request: Request, data: str) -> None:
    if not (turn := await get_own_turn(request, data)) or turn.hidden_from_model:
        return request.tell(request.translate("history.gone"))
    # A second tap must not pay for a second report.
    if any(other.origin.message == turn.origin.message and other.id != turn.id for other in request.undelivered_here):
        return request.tell(request.translate("chat.underway"))
    same = {"question": turn.question, "quoted": turn.quoted, "speaker": turn.speaker}
    origin, options = make_origin(request, turn.origin.message), Options(zone=request.zone_name, extract_facts=False)
    return await accept(request, origin, turn, **same, strategy=research_run.NAME, options=options)


def add_step_views(turn: Turn, style: Style) -> Style:
    """Show the steps of a research run as short lines, so that all of them fit in its live message."""
    if not turn.options.own_queue:
        return style
    views = {"totals": _render_totals, "investigate": _render_line, "stage": _render_line}
    return replace(style, step_views={**style.step_views, **views})


def _render_totals(step: Step, sources: Sequence[Source], translate: Translator) -> RichText:
    return join("\n", [styled(translate("step.totals"), "bold"), step.text])


def _render_line(step: Step, sources: Sequence[Source], translate: Translator) -> RichText:
    line = f"{_SIGNS.get(step.status, '✗')} {clip(step.text, QUESTION_LENGTH)}"
    details = {"running": step.result, "failed": step.result, "unfinished": translate("status.unfinished")}
    return join("\n", [line, styled(clip(details.get(step.status, ""), ACTIVITY_LENGTH), "italic")])


def summarize_result(result: Result, translate: Translator) -> Result:
    """Cut a report down to its opening, unless there was no room for its file."""
    if result.route != ROUTE or "storage_full" in result.notices:
        return result
    summary = summarize(result.answer)
    lines = [summary, translate("research.in_file", count=len(result.sources))]
    if unfinished := find_unfinished(result.steps):
        lines.append(translate("research.unfinished", questions=clip(" · ".join(unfinished), 600)))
    return replace(result, answer="\n\n".join(lines), claims=locate_claims(summary, result.claims))


FACE = Face(
    buttons={"deeper": Action(go_deeper), **{form: Action(partial(send_report, form)) for form in FORMS}},
    restyle=add_step_views,
    abridge=summarize_result,
    offer=offer_buttons,
)
