"""These views render the steps and the answer of any turn."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from askhop.core.citations import strip_citations
from askhop.core.records import Source, Step
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.result import Result
from bot import wording
from bot.citing import list_marks, remove_marks, word_citations
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.richtext import RichText, join, link, styled
from strategies.evidence.claims import mark_claims

# History keeps the whole of a step. The chat shows enough to follow it.
MAX_STEP_TEXT, MAX_STEP_RESULT = 3000, 800
LONGEST_UNFOLDED_RESULT = 300
_QUOTED_LINES = re.compile(r"((?:\n> .*)+)\n?")


def render_step(step: Step, sources: Sequence[Source], translate: Translator) -> RichText:
    """Render a step. Its code, a long result and the source's own words are folded."""
    marks = join("", (link(mark, source.url) for mark, source in list_marks(step.sources, sources, translate).items()))
    note = styled(wording.status_note(step, translate), "italic")
    result = render(clip(wording.step_result(step, translate), MAX_STEP_RESULT))
    label = wording.result_label(step, translate)
    text = clip(step.text, MAX_STEP_TEXT)
    shown = _fold_details(text, render) if step.kind == "file" else render(text)
    head = _add_label(wording.step_label(step, translate), shown)
    quote = "" if step.quote in result.text else clip(step.quote, MAX_STEP_RESULT)
    if code_start := _find_code(head):
        code = head.slice(code_start, len(head.text))
        folded = _fold(code, _add_label(label, result) if result else "", quote)
        return join("\n", [head.slice(0, len(head.text[:code_start].rstrip())), folded, join(" ", [marks, note])])
    if _find_code(result) is not None or len(result.text) > LONGEST_UNFOLDED_RESULT:
        return join("\n", [head, join(" ", [styled(label, "bold"), marks, note]), _fold(result, quote)])
    outcome = join(" ", [result, marks, note])
    return join("\n", [head, _add_label(label, outcome) if outcome else "", _fold(quote)])


def render_unless_confirmed(step: Step, sources: Sequence[Source], translate: Translator) -> RichText:
    """Render a step only if it has a result of its own. Otherwise a confirmation will say the same."""
    return render_step(step, sources, translate) if step.result else RichText()


def render_answer(
    result: Result,
    titles: Mapping[str, str],
    translate: Translator,
    *,
    rich: bool = False,
    has_footer: bool = True,
    is_reminder: bool = False,
) -> RichText:
    if result.error or is_reminder:
        return RichText(result.error or result.answer)
    if not result.strategy:
        return _fold_details(result.answer, RichText)
    text, cited = word_answer(result, translate)
    # A lone document that is cited by its pages has no number in the text.
    numbers = {n: "" if len(cited) == 1 and f"[{n}]" not in text else f"{n} " for n in cited}
    names = (link(numbers[n] + wording.source_name(source), source.url) for n, source in cited.items())
    details = [
        *wording.warnings(result, translate),
        *(styled(notice, "italic") for notice in wording.notices(result, translate)),
        join(" ", [translate("answer.sources"), join(" · ", names)]) if cited else "",
        styled(wording.footer(result, titles, translate), "italic") if has_footer else "",
    ]
    return join("\n\n", [render(text, rich=rich), join("\n", details)])


def word_answer(result: Result, translate: Translator) -> tuple[str, dict[int, Source]]:
    """Return an answer's Markdown as the chat shows it, and the documents that it cites."""
    return word_citations(mark_claims(result.answer, result.claims), result.sources, translate)


def strip_footer_and_marks(shown: str, result: Result, titles: Mapping[str, str], translate: Translator) -> str:
    """Return the text of an answer's message without its footer, its list of sources and its citation marks.

    Warnings and notices stay, since a person may ask about them.
    """
    # The tally that ends the footer changes once the claims are checked.
    footer = wording.footer(replace(result, claims=(), notices=()), titles, translate)
    names = [wording.source_name(source) for source in word_answer(result, translate)[1].values()]
    # A message has lost the backticks that tell a list in code from a citation.
    unmarked = strip_citations(result.answer).replace("`", "")
    kept = []
    for line in shown.split("\n"):
        lists_sources = line.startswith(translate("answer.sources")) and any(name in line for name in names)
        if not (lists_sources or line.startswith(footer)):
            kept.append(line if line in unmarked else remove_marks(line, result.sources, translate))
    return "\n".join(kept).strip()


def _find_code(text: RichText) -> int | None:
    return min((span.start for span in text.spans if span.style == "pre"), default=None)


def _fold(*lines: RichText | str) -> RichText:
    return styled(join("\n", lines), "expandable_blockquote")


def _fold_details(report: str, show: Callable[[str], RichText]) -> RichText:
    """Show a report on uploads, with the details that it quotes folded."""
    parts = enumerate(_QUOTED_LINES.split(report))
    return join("\n", [_fold(show(part.replace("\n> ", "\n")[1:])) if n % 2 else show(part) for n, part in parts])


def _add_label(label: str, content: RichText) -> RichText:
    starts_with_block = any(span.start == 0 and span.style in ("pre", "blockquote") for span in content.spans)
    return join("\n" if starts_with_block or content.text.startswith("• ") else " ", [styled(label, "bold"), content])
