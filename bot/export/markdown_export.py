"""The Markdown export has to read well both as plain text and in a viewer."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from urllib.parse import quote

from markdown_it import MarkdownIt

from askhop.core.markdown import find_links
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.features.research.gathering import find_unfinished
from bot import wording
from bot.export.worded import Link, WordedClaim, WordedExport, WordedStep, WordedTurn, make_link
from strategies.evidence.claims import mark_claims

# This is not askhop's own parser, because what must be escaped depends on what a standard viewer takes for code.
_BLOCKS = MarkdownIt("js-default").disable(["inline", "reference"])
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[-+=>#]|(?<= )#(?=#*$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")
# Tags, images, links, and definitions of links, which would capture the citation marks of other answers.
_UNSAFE = r"<(?=[A-Za-z/!?])|!(?=\[)|(?<=\])[:(]"
_VERBATIM = r"(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)|<https?://[^\s<>]*>"
_ESCAPE_OR_VERBATIM = re.compile(rf"\\.|{_VERBATIM}")
_UNSAFE_OUTSIDE_CODE = re.compile(rf"(?P<kept>\\.|{_VERBATIM})|{_UNSAFE}")
_UNSAFE_ANYWHERE = re.compile(rf"(?P<kept>\\.)|{_UNSAFE}")


def as_markdown(transcript: WordedExport, translate: Translator) -> Iterator[str]:
    for number, block in enumerate(filter(None, _render_blocks(transcript, translate))):
        yield f"\n{block}\n" if number else f"{block}\n"


def render_report(result: Result, translate: Translator, *, is_for_viewer: bool = True) -> str:
    """Return a research report as Markdown, with its marks and sources, for any viewer or for askhop's own parser."""
    marked = mark_claims(result.answer, result.claims)
    links = (make_link(source.title or source.url, source) for source in result.sources)
    unfinished = " · ".join(find_unfinished(result.steps))
    remarks = [
        unfinished and translate("research.unfinished", questions=unfinished),
        *wording.notices(result, translate),
    ]
    blocks = [
        _sanitize_answer(marked) if is_for_viewer else marked,
        *(f"*{_escape_line(remark)}*" for remark in [*remarks, wording.tally(result, translate)] if remark),
        f"## {translate('research.sources')}" if result.sources else "",
        "\n".join(f"{number}. {_render_link(link)}" for number, link in enumerate(links, 1)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_blocks(transcript: WordedExport, translate: Translator) -> Iterator[str]:
    if not (transcript.chapters or transcript.lists or transcript.documents):
        yield translate("export.nothing")
    for chapter in transcript.chapters:
        yield f"# {_escape_line(chapter.title)}"
        yield chapter.time
        if chapter.summary:
            yield _add_label(translate("step.label", name=translate("export.summary")), chapter.summary)
        for exchange in chapter.exchanges:
            yield from _render_exchange(exchange, translate)
    for heading, items in transcript.lists.items():
        yield f"# {heading}"
        yield "\n".join(_render_item("- ", _escape_text(item)) for item in items)
    if transcript.documents:
        yield f"# {translate('export.documents')}"
    for name, text in transcript.documents:
        yield f"## {_escape_line(name)}"
        yield _fence(text)
    if transcript.files:
        yield f"# {translate('export.files')}"
    for file in transcript.files:
        yield f"## {_escape_line(file.name)}"
        try:
            yield _fence(file.data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            yield translate("export.not_text")


def _render_exchange(exchange: WordedTurn, translate: Translator) -> Iterator[str]:
    yield f"## {_escape_line(exchange.speaker)} · {exchange.time}"
    yield _quote(exchange.quoted)
    yield _escape_text(exchange.question)
    yield f"## {translate('export.assistant')}"
    if exchange.steps:
        yield f"**{translate('export.steps')}**"
        yield "\n".join(
            _render_item(f"{number}. ", _render_step(step)) for number, step in enumerate(exchange.steps, 1)
        )
        yield f"**{translate('export.answer')}**" if exchange.answer else ""
    yield _sanitize_answer(exchange.answer)
    yield from (f"*{_escape_line(remark)}*" for remark in exchange.remarks)
    if exchange.sources:
        yield f"**{translate('answer.sources')}**"
        yield "\n".join(f"{number}. {_render_link(source)}" for number, source in enumerate(exchange.sources, 1))
    if exchange.claims:
        yield f"**{translate('claims.title')}**"
        yield "\n".join(_render_item("- ", _render_claim(claim)) for claim in exchange.claims)
    yield f"*{_escape_line(exchange.footer)}*"


def _render_claim(claim: WordedClaim) -> str:
    quotes = (f"{_quote(text)} — {_render_link(link)}" for text, link in claim.quotes)
    return "\n\n".join([_add_label(claim.verdict, claim.text), *quotes])


def _render_step(step: WordedStep) -> str:
    text = _add_label_keeping_code(step.label, step.text)
    if step.result:
        text += "\n\n" + _add_label_keeping_code(step.result_label, step.result)
    marks = " ".join(_render_link(mark) for mark in step.marks)
    return "\n\n".join(filter(None, [text, f"{_quote(step.quote)} {marks}".strip()]))


def _add_label(label: str, text: str) -> str:
    gap = "\n" if _is_indented(text) else " "
    return f"**{_escape_line(label)}**{gap}{_escape_text(text)}"


def _add_label_keeping_code(label: str, text: str) -> str:
    """Label a part of a step. Its first block of code stays one, and the rest is shown as it was typed."""
    blocks = _BLOCKS.parse(text) if "```" in text else []
    code = next((block for block in blocks if block.type == "fence"), None)
    if not (code and code.map):
        return _add_label(label, text)
    lines, (start, end) = re.split(r"\r\n?|\n", text), code.map
    parts = _add_label(label, "\n".join(lines[:start])), _fence(code.content), _escape_text("\n".join(lines[end:]))
    return "\n\n".join(filter(None, parts))


def _sanitize_answer(answer: str) -> str:
    """Return the answer's own Markdown, with anything escaped or closed that would affect the rest of the file.

    Only what askhop's parser takes for a link stays one, since the link guard has seen no other.
    """
    if not re.search(f"```|~~~|{_UNSAFE}", answer):  # Parsing takes most of an export's time.
        return re.sub(r"\r\n?", "\n", answer.rstrip())
    answer, addresses = _take_out_addresses(answer.replace("\0", "\ufffd"))
    lines = re.split(r"\r\n?|\n", answer.rstrip())
    tokens = _BLOCKS.parse("\n".join([*lines, "", "end"]))
    code = {n for token in tokens if token.type in ("fence", "code_block") and token.map for n in range(*token.map)}
    parts = []
    for is_code, numbers in groupby(range(len(lines)), code.__contains__):
        part = "\n".join(lines[number] for number in numbers)
        parts.append(part if is_code else "\n\n".join(map(_escape_paragraph, part.split("\n\n"))))
    if tokens and tokens[-1].type == "fence":
        parts.append(tokens[-1].markup)
    following = iter(addresses)
    return re.sub("\0", lambda _: f"({_quote_address(next(following))})", "\n".join(parts))


def _take_out_addresses(answer: str) -> tuple[str, list[str]]:
    """Put a NUL in the place of each link's target with its parentheses, and list the addresses in that order."""
    targets = sorted(
        (link.start + link.written.rindex("](") + 1, link.start + len(link.written), link.url)
        for link in find_links(answer)
        if link.start is not None
    )
    pieces, addresses, position = [], [], 0
    for start, end, url in targets:
        if start >= position:
            pieces.append(answer[position:start])
            addresses.append(url)
            position = end
    return "\0".join([*pieces, answer[position:]]), addresses


def _escape_paragraph(text: str) -> str:
    """Escape what is unsafe. Inline code is spared, unless viewers may disagree on where it starts and ends."""
    spans = [match[0] for match in _ESCAPE_OR_VERBATIM.finditer(text) if not match[0].startswith("\\")]
    rest = _ESCAPE_OR_VERBATIM.sub("\x01", text)
    # A stray backtick, a bare address, a table's cell or a formula can each take one end of a span.
    is_doubtful = re.search(r"`|(://|www\.)\S{0,2000}\x01", rest) or re.search(r"[|$]|\\[])]", " ".join(spans))
    unsafe = _UNSAFE_ANYWHERE if is_doubtful else _UNSAFE_OUTSIDE_CODE
    return unsafe.sub(lambda match: match["kept"] or f"\\{match[0]}", text)


def _escape_text(text: str) -> str:
    """Return Markdown that shows the text as it was typed."""
    if _is_indented(text):
        return _fence(text)
    paragraphs = re.split(r"\n\s*\n", text.strip())
    return "\n\n".join("  \n".join(map(_escape_line, paragraph.splitlines())) for paragraph in paragraphs)


def _is_indented(text: str) -> bool:
    """Say whether a text has indented lines. Such text is mostly code, and only a fence keeps its shape."""
    return bool(re.search(r"^(?: {2,}|\t+)\S", text, re.M))


def _escape_line(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def _fence(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, *text.splitlines(), fence])


def _quote(text: str) -> str:
    return f"> {_escape_line(text)}" if text else ""


def _render_item(marker: str, text: str) -> str:
    return marker + textwrap.indent(text, " " * len(marker)).lstrip()


def _render_link(link: Link) -> str:
    return f"[{_escape_line(link.text)}]({_quote_address(link.url)})" if link.url else _escape_line(link.text)


def _quote_address(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'*+,;=")
