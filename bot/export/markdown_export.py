"""The Markdown export has to read well both as plain text and in a viewer."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from urllib.parse import quote

from markdown_it import MarkdownIt

from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.features.research.gathering import find_unfinished
from bot import wording
from bot.export.worded import Exchange, Link, WordedClaim, WordedExport, WordedStep, make_link
from strategies.evidence.claims import mark_claims

# This is not askhop's own parser, because what must be escaped depends on what a standard viewer takes for code.
_BLOCKS = MarkdownIt("js-default").disable(["inline", "reference"])
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[-+=>#]|(?<= )#(?=#*$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")
# Tags, remote images, and definitions of links, which would capture the citation marks of other answers.
_UNSAFE = re.compile(
    r"(?P<kept>\\.|(?<!`)(`+)(?!`).+?(?<!`)\2(?!`)|<https?://[^\s<>]*>)"
    r"|<(?=[A-Za-z/!?])|!(?=\[)|(?<=\]):|(?<=\])\((?!<?https?://)"
)


def as_markdown(transcript: WordedExport, translate: Translator) -> Iterator[str]:
    for number, block in enumerate(filter(None, _render_blocks(transcript, translate))):
        yield f"\n{block}\n" if number else f"{block}\n"


def render_report(result: Result, translate: Translator) -> str:
    """Return a research report as a Markdown file, with its marks and sources."""
    links = (make_link(source.title or source.url, source) for source in result.sources)
    unfinished = " · ".join(find_unfinished(result.steps))
    remarks = [
        unfinished and translate("research.unfinished", questions=unfinished),
        *wording.notices(result, translate),
    ]
    blocks = [
        _sanitize_answer(mark_claims(result.answer, result.claims)),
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


def _render_exchange(exchange: Exchange, translate: Translator) -> Iterator[str]:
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
    text = _add_label(step.label, step.text)
    if step.result:
        text += "\n\n" + _add_label(step.result_label, step.result)
    marks = " ".join(_render_link(mark) for mark in step.marks)
    return "\n\n".join(filter(None, [text, f"{_quote(step.quote)} {marks}".strip()]))


def _add_label(label: str, text: str) -> str:
    gap = "\n" if _is_indented(text) else " "
    return f"**{_escape_line(label)}**{gap}{_escape_text(text)}"


def _sanitize_answer(answer: str) -> str:
    """Return the answer's own Markdown, with anything escaped or closed that would affect the rest of the file."""
    lines = re.split(r"\r\n?|\n", answer.rstrip())
    if not re.search("```|~~~", answer) and not _UNSAFE.search(answer):  # Parsing takes most of an export's time.
        return "\n".join(lines)
    tokens = _BLOCKS.parse("\n".join([*lines, "", "end"]))
    code = {n for token in tokens if token.type in ("fence", "code_block") and token.map for n in range(*token.map)}
    parts = []
    for is_code, numbers in groupby(range(len(lines)), code.__contains__):
        part = "\n".join(lines[number] for number in numbers)
        parts.append(part if is_code else _UNSAFE.sub(lambda match: match["kept"] or f"\\{match[0]}", part))
    if tokens and tokens[-1].type == "fence":
        parts.append(tokens[-1].markup)
    return "\n".join(parts)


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
    address = quote(link.url, safe="%/:?#@!$&'*+,;=")
    return f"[{_escape_line(link.text)}]({address})" if address else _escape_line(link.text)
