"""This module turns a model's Markdown into the page's HTML, with claims, citations, formulas and highlighted code.

All of it is added to the tokens of the one Markdown parse, so the page has no link that the link guard has not seen.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import unescape
from itertools import pairwise
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from askhop.core.citations import CITATION, cited_numbers
from askhop.core.markdown import Formula, find_line_starts, is_web_address, parse_blocks, render_html
from askhop.core.records import Claim, Source
from askhop.core.translator import Translator
from bot import wording

MAX_HIGHLIGHTED = 20_000

_FORMATTER = HtmlFormatter(nowrap=True)
# These only lay a formula out. Others could give it a link or a style.
_MATH_ATTRIBUTES = (
    *("display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "separator", "form", "accent"),
    *("accentunder", "movablelimits", "largeop", "minsize", "maxsize", "linethickness", "lspace", "rspace"),
)
_CLAIM = Markup('<span class="claim {verdict}" data-claim="{id}">')
_MARK = Markup(
    '<button class="mark {verdict}" popovertarget="{id}" aria-label="{label}" title="{label}">{sign}</button>'
)
_CODE = Markup('<div class="code"><div class="bar"><span>{name}</span><button data-copy>{copy}</button></div>')


def render_answer(
    markdown: str, sources: Sequence[Source], claims: Sequence[Claim], turn_id: int, translate: Translator
) -> Markup:
    """Render an answer. Each claim ends in a button that opens the element with the id "claim-TURN-POSITION"."""
    line_starts = find_line_starts(markdown)
    by_line: dict[int, list[_Shown]] = {}
    for position, claim in enumerate(claims):
        if claim.end and claim.verdict != "common":
            shown = _Shown(claim, f"claim-{turn_id}-{position}", translate(f"claims.{claim.verdict}"))
            by_line.setdefault(bisect_right(line_starts, claim.end - 1) - 1, []).append(shown)

    def decorate(tokens: list[Token], lines: range) -> list[Token]:
        shown = [claim for line in lines for claim in by_line.get(line, ())]
        return _mark_claims(list(_link_citations(_typeset(tokens), sources)), shown)

    return Markup(render_html(_frame_blocks(markdown, translate), decorate))


def render_unguarded(markdown: str, translate: Translator) -> Markup:
    """Render a step or an unfinished answer. The link guard has not seen it, so its addresses are only shown."""

    def decorate(tokens: list[Token], lines: range) -> list[Token]:
        addresses = iter([str(token.attrs["href"]) for token in tokens if token.type == "link_open"])
        plain = []
        for token in _typeset(tokens):
            if token.type == "image":
                plain.append(_text(f"{token.content} ({token.attrs['src']})"))
            elif token.type == "link_close":
                address = next(addresses)
                plain.append(_text("" if token.markup == "autolink" else f" ({address})"))
            elif token.type != "link_open":
                plain.append(token)
        return plain

    return Markup(render_html(_frame_blocks(markdown, translate), decorate))


def _frame_blocks(markdown: str, translate: Translator) -> list[Token]:
    """Parse a text, highlight its code, and let each table scroll by itself."""
    blocks = []
    for block in parse_blocks(markdown):
        if block.type in ("fence", "code_block"):
            name = "".join(block.info.split()[:1])
            bar = _CODE.format(name=name, copy=translate("web.copy"))
            code = f'<pre tabindex="0"><code>{_highlight(block.content, name)}</code></pre></div>'
            blocks.append(_html(f"{bar}{code}", "html_block"))
        elif block.type == "table":
            blocks += [_html('<div class="scroll" tabindex="0">', "html_block"), block, _html("</div>", "html_block")]
        else:
            if block.type.startswith("heading_"):  # The conversation's title is the page's only first-level heading.
                block.tag = f"h{min(int(block.tag[1]) + 1, 6)}"
            blocks.append(block)
    return blocks


def _highlight(code: str, language: str) -> str:
    if language and len(code) <= MAX_HIGHLIGHTED:
        try:
            return highlight(code, get_lexer_by_name(language, stripnl=False), _FORMATTER)
        except ClassNotFound:
            pass
    return escape(code)


def _typeset(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        mathml = _to_mathml(token.meta["source"]) if token.type == "formula" else ""
        yield _html(mathml, words=token.markup) if mathml else token


def _to_mathml(formula: Formula) -> str:
    """Return "" for LaTeX that cannot be converted, whose token then shows it in plain characters."""
    try:
        return _serialize(convert_to_element(formula.latex, display="block" if formula.is_block else "inline"))
    except Exception:  # The library's errors have no common class.
        return ""


def _serialize(element: Element) -> str:
    """Write MathML ourselves, since the library would let a formula's text out as markup."""
    text = unescape(element.text or "")
    if element.tag == "mi" and text.startswith("\\") and len(text) > 1:
        raise ValueError(f"{text} is not a known command")
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.items() if name in _MATH_ATTRIBUTES)
    if element.tag == "mspace":
        attributes += f' width="{escape(element.get("width", "0"))}"'
    return f"<{element.tag}{attributes}>{escape(text)}{''.join(map(_serialize, element))}</{element.tag}>"


def _link_citations(tokens: Iterator[Token], sources: Sequence[Source]) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        depth += {"link_open": 1, "link_close": -1}.get(token.type, 0)
        if token.type != "text" or depth:
            yield token
            continue
        start = 0
        for run in CITATION.finditer(token.content):
            numbers = sorted(cited_numbers(run[0]))
            if numbers and numbers[-1] <= len(sources):
                yield _text(token.content[start : run.start()])
                yield _html("".join(_cite(number, sources[number - 1]) for number in numbers))
                start = run.end()
        yield _text(token.content[start:])


def _cite(number: int, source: Source) -> str:
    name = wording.source_name(source)
    if is_web_address(source.url):
        return Markup('<a class="cite" href="{}" title="{}">{}</a>').format(source.url, name, number)
    return Markup('<span class="cite" title="{}">{}</span>').format(name, number)


@dataclass(frozen=True)
class _Shown:
    claim: Claim
    id: str
    label: str

    def wrap(self, token: Token) -> list[Token]:
        return [_html(_CLAIM.format(verdict=self.claim.verdict, id=self.id)), token, _html("</span>")]

    def mark(self) -> Token:
        sign = "⚠" if self.claim.is_marked else "✓" if self.claim.verdict == "supported" else "?"
        return _html(_MARK.format(verdict=self.claim.verdict, id=self.id, label=self.label, sign=sign))


def _mark_claims(tokens: list[Token], claims: list[_Shown]) -> list[Token]:
    """Wrap each claim's words, and put its button after them. One whose words are not found gets it at the end."""
    if not claims:
        return tokens
    spans = _find_spans("".join(map(_get_words, tokens)), claims)
    cuts = sorted({offset for span in spans.values() for offset in span})
    marked, unmarked, offset, depth = [], list(claims), 0, 0
    for token in tokens:
        end = offset + len(_get_words(token))
        inner = [cut for cut in cuts if offset < cut < end] if token.type == "text" else []
        for first, last in pairwise([offset, *inner, end]):
            piece = _text(token.content[first - offset : last - offset]) if inner else token
            within = [shown for shown, (start, stop) in spans.items() if start <= first < stop and first < last]
            marked += within[0].wrap(piece) if within else [piece]
            depth += {"link_open": 1, "link_close": -1}.get(piece.type, 0)
            for shown in [shown for shown in unmarked if not depth and shown in spans and spans[shown][1] <= last]:
                marked.append(shown.mark())
                unmarked.remove(shown)
        offset = end
    return marked + [shown.mark() for shown in unmarked]


def _find_spans(text: str, claims: list[_Shown]) -> dict[_Shown, tuple[int, int]]:
    """Find claims in a paragraph by their letters and digits alone, and take in the marks that close them."""
    offsets = [offset for offset, character in enumerate(text) if character.isalnum()]
    letters, position, spans = "".join(text[offset] for offset in offsets), 0, {}
    for shown in sorted(claims, key=lambda shown: shown.claim.end):
        wanted = "".join(filter(str.isalnum, shown.claim.text))
        if wanted and (found := letters.find(wanted, position)) >= 0:
            position = found + len(wanted)
            end = offsets[position - 1] + 1
            while end < len(text) and not (text[end].isalnum() or text[end].isspace()):
                end += 1
            spans[shown] = offsets[found], end
    return spans


def _get_words(token: Token) -> str:
    return str(token.meta.get("words", "")) if token.type == "html_inline" else token.content


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


def _html(content: str, kind: str = "html_inline", words: str = "") -> Token:
    return Token(kind, "", 0, content=str(content), meta={"words": words})
