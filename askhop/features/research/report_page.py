"""A report's file is one HTML page that runs nothing and fetches nothing. A citation opens its quote and source."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from askhop.core.citations import replace_marks
from askhop.core.language import guess_language
from askhop.core.markdown import is_web_address, parse_blocks, render_html
from askhop.core.offline_page import fill_page
from askhop.core.records import Answer, Claim, Passage, Source, Step
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.features.claims.counting import count_claims
from askhop.features.research.report_writing import split_title
from strategies.evidence.claims import MARK
from strategies.evidence.quotes import find_best_quote
from strategies.evidence.statements import split_statements, strip_markup

# Private-use characters hold the place of a popup's link while the Markdown is parsed.
_OPEN, _CLOSE = "\ue000", "\ue001"
_PLACEHOLDER = re.compile(rf" ?{_OPEN}(\d{{1,6}}){_CLOSE}")
_TAG_OR_PLACEHOLDER = re.compile(f"<[^>]*>|{_PLACEHOLDER.pattern}")
QUOTE_LENGTH = 1200


@dataclass(frozen=True)
class Report:
    question: str
    answer: Answer
    """The answer has its claims, and only the sources that it cites."""
    passages: Sequence[Passage]
    questions: Sequence[Step]
    """The sub-questions, and how each ended."""
    remarks: Sequence[str]
    """The remarks are what a reader must know first, such as that the budget ran out."""
    facts: Sequence[str]
    """The facts are the report's date and what it cost."""


@dataclass(frozen=True)
class _Popup:
    label: str
    claim: Claim | None
    quotes: Sequence[Passage]
    is_nearest: bool = False
    """The check quoted nothing from the cited source, so the first quote is only its nearest sentence."""


@dataclass
class _Popups:
    report: Report
    all: list[_Popup] = field(default_factory=list)

    def link_text(self) -> str:
        """Return the report's Markdown, with a placeholder for each citation and after each claim that failed."""
        text = re.sub(f"[{_OPEN}{_CLOSE}]", " ", self.report.answer.text)
        claims = {claim.end: claim for claim in self.report.answer.claims or ()}
        parts, start = [], 0
        for statement in split_statements(text):
            parts.append(self._link_part(text[start : statement.end], statement.text, claims.get(statement.end)))
            start = statement.end
        return "".join([*parts, self._link_part(text[start:], "", None)])

    def _link_part(self, markdown: str, plain: str, claim: Claim | None) -> str:
        linked = replace_marks(markdown, lambda number: self._add(self._open_citation(number, plain, claim)))
        if claim and claim.is_marked:
            return linked + self._add(_Popup(MARK, claim, claim.quotes))
        return linked

    def _open_citation(self, number: int, plain: str, claim: Claim | None) -> _Popup:
        source, quotes = self.report.answer.sources[number - 1], claim.quotes if claim else ()
        if own := [quote for quote in quotes if quote.source == source]:
            return _Popup(str(number), claim, own if claim and claim.verdict == "supported" else quotes)
        passages = [passage for passage in self.report.passages if passage.source == source]
        nearest = find_best_quote("", plain, passages) if passages else Passage("", source)
        return _Popup(str(number), claim, [nearest, *quotes], is_nearest=True)

    def _add(self, popup: _Popup) -> str:
        self.all.append(popup)
        return f" {_OPEN}{len(self.all)}{_CLOSE}"  # With no space, emphasis that ends just before it would not close.


def render_page(report: Report, translate: Translator) -> str:
    popups = _Popups(report)
    body, contents = _render_body(split_title(popups.link_text())[1], popups.all)
    pieces = fill_page(
        Path(__file__).with_name("page.html"),
        report=report,
        title=split_title(report.answer.text)[0],
        language=guess_language(report.question),
        body=body,
        contents=contents,
        popups=popups.all,
        tally=count_claims(report.answer.claims or (), translate),
        numbers={source: number for number, source in enumerate(report.answer.sources, 1)},
        host_of=_find_host,
        shorten=lambda text: clip(strip_markup(text), QUOTE_LENGTH),
        translate=translate,
    )
    return "".join(pieces)


def _render_body(markdown: str, popups: Sequence[_Popup]) -> tuple[str, list[str]]:
    """Return the HTML, and the words of its main headings, whose ids are "section-1" and so on."""
    tokens, contents = parse_blocks(markdown), []
    for token, inside in pairwise(tokens):
        if token.type == "heading_open" and token.tag in ("h1", "h2"):
            contents.append(strip_markup(_PLACEHOLDER.sub("", inside.content)))
            token.attrSet("id", f"section-{len(contents)}")

    def link(match: re.Match[str]) -> str:
        if not match[1] or not 0 < int(match[1]) <= len(popups):
            return match[0]
        label = popups[int(match[1]) - 1].label
        kind, shown = ("failed", label) if label == MARK else ("cite", f"<span>[</span>{label}<span>]</span>")
        return f'<a class="{kind}" href="#quote-{match[1]}">{shown}</a>'

    html = render_html(tokens).replace("<table>", '<div class="table"><table>')
    return _TAG_OR_PLACEHOLDER.sub(link, html.replace("</table>", "</table></div>")), contents


def _find_host(source: Source) -> str:
    """Return a source's host, or "" if it has no address that may be linked to."""
    with suppress(ValueError):
        if is_web_address(source.url):
            return (urlsplit(source.url).hostname or "").removeprefix("www.")
    return ""
