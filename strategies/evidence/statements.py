"""Splits an answer into the sentences and table rows that may each make a claim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from askhop.core.citations import cited_numbers, strip_citations
from askhop.core.sentences import SENTENCE_END

_FENCED = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|\$\$.*?\$\$", re.S | re.M)
_LINE = re.compile(r"[^\n]+")
_LINE_OPENING = re.compile(r"[ >]*(?:[-*+•] +|\d{1,3}[.)] +)?")
_HEADING = re.compile(r" *+(?:#{1,6} .*|\*\*[^*]{1,80}(?<![.!。\d])\*\*[:：]?|.*[:：]\**+) *+")
_TABLE_RULE = re.compile(r"[ |:]*-[-| :]*")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINK = re.compile(r"!?\[([^\[\]\n]{0,300})\]\((?>(?:[^()\s]|\([^()\s]*\)){1,2000})\)")
_ENCLOSED = re.compile(r"\([^()]{1,200}\)|\[[^\[\]]{1,200}\]|`[^`]{1,200}`")
_ADDRESS = re.compile(r" ?[(<]https?://[^\s()<>]*[)>]|https?://\S+")
# A list of sources that a model has added.
_REFERENCE = re.compile(r"[ *-]*\[\d{1,3}\]:? .*https?://.*")
_EMPHASIS = re.compile(r"\*\*|__|~~|`|(?<!\w)\*(?=\S)|(?<=\S)\*(?!\w)|^#+ | ?⚠\ufe0f?")


@dataclass(frozen=True)
class Statement:
    text: str
    """Plain, with no citations. A table's row names its columns."""
    end: int = 0
    """The offset in the answer at which a mark would go."""
    cites: tuple[int, ...] = ()
    nearby_cites: tuple[int, ...] = ()
    """Those of its paragraph, which often stand for all its sentences."""
    heading: str = ""
    """The heading or lead-in that it stands under."""
    is_claim: bool = False
    """It is known to state a fact, so the rules need not guess."""


def split_statements(answer: str) -> list[Statement]:
    """In order. Code, formulas, headings and questions state nothing."""
    prose = _FENCED.sub(lambda block: "\n" * len(block[0]), answer)
    lines = list(_LINE.finditer(prose))
    statements, heading, columns = list[Statement](), "", list[str]()
    for line, following in pairwise([*lines, None]):
        assert line
        if _TABLE_RULE.fullmatch(line[0]) or _REFERENCE.fullmatch(line[0]):
            continue
        if following and "|" in following[0] and _TABLE_RULE.fullmatch(following[0]):
            columns = _split_cells(line[0])
            continue
        columns = columns if "|" in line[0] else []
        found = [_read_row(line, columns)] if columns else list(_read_sentences(line))
        is_heading = found and not columns and _HEADING.fullmatch(line[0]) and not found[-1].cites
        next_heading = found.pop().text if is_heading else heading
        nearby = tuple(sorted(cited_numbers(line[0])))
        statements += [replace(s, nearby_cites=nearby, heading=heading) for s in found if _may_state_fact(s)]
        heading = next_heading
    return statements


def strip_markup(text: str) -> str:
    """Markdown as it reads: without emphasis, and with a link's words but not its address."""
    return _EMPHASIS.sub("", _LINK.sub(r"\1", text))


def _read_sentences(line: re.Match[str]) -> Iterator[Statement]:
    opening = _LINE_OPENING.match(line[0])
    start = opening.end() if opening else 0
    # As in "(pop. 300)", a full stop inside brackets ends nothing.
    masked = _ENCLOSED.sub(lambda match: match[0][:-2].replace(".", "_") + match[0][-2:], line[0])
    for end in [*(match.end() for match in SENTENCE_END.finditer(masked, start)), len(line[0].rstrip())]:
        if text := _to_plain(written := line[0][start:end]):
            yield Statement(text, line.start() + end, tuple(sorted(cited_numbers(written))))
        start = end


def _read_row(line: re.Match[str], columns: list[str]) -> Statement:
    cells = zip([*columns, *[""] * line[0].count("|")], _split_cells(line[0]), strict=False)
    text = "; ".join(f"{column}: {cell}" if column else cell for column, cell in cells if cell)
    return Statement(text, line.start() + len(line[0].rstrip("| ")), tuple(sorted(cited_numbers(line[0]))))


def _split_cells(row: str) -> list[str]:
    return [_to_plain(cell) for cell in _CELL_BORDER.split(row.strip().removeprefix("|").removesuffix("|"))]


def _to_plain(markdown: str) -> str:
    return " ".join(_ADDRESS.sub("", strip_markup(strip_citations(markdown))).split())


def _may_state_fact(statement: Statement) -> bool:
    is_question = statement.text.endswith(("?", "？", "؟")) and not statement.cites
    return not is_question and any(character.isalnum() for character in statement.text)
