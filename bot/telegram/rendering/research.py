"""What /research looks like in the chat: lines of one live message, and then the report's summary."""

from dataclasses import replace

from askhop.core.citations import cited_numbers
from askhop.core.records import Step
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.features.research.gathering import find_unfinished
from askhop.features.research.report_writing import summarize
from bot.telegram.rendering.richtext import RichText, join, styled
from strategies.evidence.claims import locate_claims

# Three rounds of ten sub-questions must fit in one message.
QUESTION_LENGTH, ACTIVITY_LENGTH = 110, 60
_SIGNS = {"running": "⏳", "done": "✓", "corrected": "✓"}


def render_progress(step: Step, translate: Translator) -> RichText:
    if step.kind == "totals":
        return join("\n", [styled(translate("step.totals"), "bold"), step.text])
    line = f"{_SIGNS.get(step.status, '✗')} {clip(step.text, QUESTION_LENGTH)}"
    detail = {"running": step.result, "failed": step.result, "unfinished": translate("status.unfinished")}.get(
        step.status
    )
    return join("\n", [line, styled(clip(detail or "", ACTIVITY_LENGTH), "italic")])


def summarize_result(result: Result, translate: Translator) -> Result:
    """The result as the chat shows it: the report's opening, with the sources that this cites."""
    summary = summarize(result.answer)
    lines = [summary, translate("research.in_file", count=len(result.sources))]
    if unfinished := find_unfinished(result.steps):
        lines.append(translate("research.unfinished", questions=clip(" · ".join(unfinished), 600)))
    # Sources are numbered as they first appear, so those of the opening come first.
    sources = result.sources[: max(cited_numbers(summary), default=0)]
    return replace(result, answer="\n\n".join(lines), sources=sources, claims=locate_claims(summary, result.claims))
