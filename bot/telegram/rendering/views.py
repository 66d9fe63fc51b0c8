"""These views render the steps and the answer of any turn."""

from collections.abc import Mapping, Sequence

from askhop.core.records import Source, Step
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.result import Result
from bot import wording
from bot.telegram.rendering.markdown import render
from bot.telegram.rendering.richtext import RichText, join, link, styled
from strategies.evidence.claims import mark_claims

# History keeps the whole of a step. The chat shows enough to follow it.
MAX_STEP_TEXT, MAX_STEP_RESULT = 3000, 800


def render_step(step: Step, sources: Sequence[Source], translate: Translator) -> RichText:
    marks = join("", (link(mark, source.url) for mark, source in wording.marks(step, sources)))
    note = styled(wording.status_note(step, translate), "italic")
    outcome = join(" ", [render(clip(step.result, MAX_STEP_RESULT)), marks, note])
    lines = [_add_label(wording.step_label(step, translate), render(clip(step.text, MAX_STEP_TEXT)))]
    if outcome:
        lines.append(_add_label(wording.result_label(step, translate), outcome))
    if step.quote:
        lines.append(styled(clip(step.quote, MAX_STEP_RESULT), "expandable_blockquote"))
    return join("\n", lines)


def render_answer(result: Result, titles: Mapping[str, str], translate: Translator, *, rich: bool = False) -> RichText:
    if result.error or not result.strategy:
        return RichText(result.error or result.answer)
    names = (link(f"{n} {wording.source_name(source)}", source.url) for n, source in enumerate(result.sources, 1))
    details = [
        *wording.warnings(result, translate),
        *(styled(notice, "italic") for notice in wording.notices(result, translate)),
        join(" ", [translate("answer.sources"), join(" · ", names)]) if result.sources else "",
        styled(wording.footer(result, titles, translate), "italic"),
    ]
    return join("\n\n", [render(mark_claims(result.answer, result.claims), rich=rich), join("\n", details)])


def _add_label(label: str, content: RichText) -> RichText:
    starts_with_block = any(span.start == 0 and span.style in ("pre", "blockquote") for span in content.spans)
    return join("\n" if starts_with_block or content.text.startswith("• ") else " ", [styled(label, "bold"), content])
