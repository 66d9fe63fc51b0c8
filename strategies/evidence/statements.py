"""This module splits an answer into the sentences and table rows that may each make a claim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from askhop.core.citations import cited_numbers, strip_citations
from askhop.core.markdown import ProseLine, find_prose, to_plain_text
from askhop.core.sentences import SENTENCE_END

# A short line in bold, or a line that ends in a colon, serves as a heading.
_LEAD_IN = re.compile(r"\*\*[^*]{1,80}(?<![.!。\d])\*\*[:：]?|.*[:：]\**+")
# The number in "Step 2:" or "2. Towers" only counts the parts of the answer.
_NUMBERED_LABEL = re.compile(r"^(?:[^\W\d]+ \d{1,2}[:：]|\d{1,2}[.)] )")
_ENCLOSED = re.compile(
    r"\([^()]{1,200}\)|\[[^\[\]]{1,200}\]|`[^`]{1,200}`"
    r'|(?<!\d)"(?! )[^"]{1,200}"|[“„][^“”„]{1,200}[”“]|[«《「][^«»《》「」]{1,200}[»》」]'
    r"|(?<!\w)['‘][^'‘’.]{1,100}['’](?!\w)|(?<![\w*])\*(?! )[^*.]{1,100}\*(?!\*)"
)
_MASK = str.maketrans(dict.fromkeys(".?!？！؟", "_"))
_ADDRESS = re.compile(r" ?[(<]https?://[^\s()<>]*[)>]|https?://\S+")
# This matches a line in a list of sources that a model has added.
_REFERENCE = re.compile(r"\[\d{1,3}\]:? .*https?://.*")
# A sentence or a passage is cut from its text, so it may keep half of a pair of marks, a heading's or our own warning.
_LOOSE_MARKS = re.compile(r"\*\*|^\*(?=\w)|(?<=[.!?。！？])\*$|(?m:^)#+ | ?⚠\ufe0f?")


@dataclass(frozen=True)
class Statement:
    """A statement is one sentence or table row of an answer, with its citations and its place."""

    text: str
    """Its plain words, with no citations. A table's row names its columns."""
    end: int = 0
    """The offset in the answer at which a warning mark would go."""
    cites: tuple[int, ...] = ()
    nearby_cites: tuple[int, ...] = ()
    """The numbers that its paragraph cites, which often stand for all of the paragraph's sentences."""
    heading: str = ""
    """The heading or lead-in that it stands under."""
    is_claim: bool = False
    """Whether it is known to state a fact, even if it cites nothing."""


def split_statements(answer: str) -> list[Statement]:
    """Split an answer into its statements, in order. Code, formulas, headings and questions state nothing."""
    lines = [line for line in find_prose(answer) if not _REFERENCE.fullmatch(line.text)]
    margins = [answer[answer.rfind("\n", 0, line.start) + 1 : line.start].lstrip(">") for line in lines]
    indents = [len(margin) - len(margin.lstrip()) for margin in margins]
    # Each heading comes with the least indent of the lines that stand under it.
    statements, headings = list[Statement](), [(0, "")]
    for line, margin, indent, next_indent in zip(lines, margins, indents, [*indents[1:], 0], strict=False):
        while headings[-1][0] > indent:
            headings.pop()
        found = [_read_row(line)] if line.cells else list(_read_sentences(line))
        heading, nearby = headings[-1][1], _find_cites(line.text)
        # An item of a list heads only what is nested in it.
        is_item = bool(margin.strip()) and not line.is_heading
        leads_in = not line.cells and _LEAD_IN.fullmatch(line.text) and (not is_item or next_indent > indent)
        if (line.is_heading or leads_in) and found and not found[-1].cites:
            headings.append((indent + 1 if is_item else indent, found[-1].text))
            if _is_only_heading(line, found[-1].text):
                found.pop()
        stating = (s for s in found if any(map(str.isalnum, s.text)) and (line.cells or not _is_question(s, answer)))
        statements += [replace(s, nearby_cites=nearby, heading=heading) for s in stating]
    return statements


def strip_markup(text: str) -> str:
    """Return a piece of Markdown as it reads: without emphasis, and with a link's words but not its address."""
    return _LOOSE_MARKS.sub("", "\n".join(map(to_plain_text, text.split("\n"))))


def _is_only_heading(line: ProseLine, text: str) -> bool:
    """Tell a title or a label from a lead-in that may state a fact too, such as "The total is 412 euros:"."""
    rest = _NUMBERED_LABEL.sub("", text)
    is_bold = line.text.startswith("**") and line.text.rstrip(":：").endswith("**")
    return line.is_heading or not rest or (is_bold and not any(map(str.isdigit, rest)))


def _is_question(statement: Statement, answer: str) -> bool:
    """Tell whether a sentence asks something. It goes by the Markdown, where a title's mark is inside its italics."""
    end = statement.end
    if answer.endswith((f"*{statement.text}*", f"**{statement.text}**"), 0, end):
        answer, end = statement.text, len(statement.text)
    return answer.endswith(("?", "？", "؟"), 0, end) and not statement.cites


def _mask_ends(enclosed: re.Match[str]) -> str:
    """Hide the marks inside brackets, a quotation or a title, which end nothing, as in "(pop. 300)".

    One that stands last is kept if it is a full stop, or if a capital follows.
    """
    text, following = enclosed[0], enclosed.string[enclosed.end() : enclosed.end() + 2]
    if text[-2] == "." or following.istitle():
        return text[:-2].translate(_MASK) + text[-2:]
    return text.translate(_MASK)


def _read_sentences(line: ProseLine) -> Iterator[Statement]:
    masked, start = _ENCLOSED.sub(_mask_ends, line.text), 0
    for end in [*(match.end() for match in SENTENCE_END.finditer(masked)), len(line.text)]:
        written = line.text[start:end].strip().removeprefix("• ")
        if not start and written.startswith("**") and written[2:-1].isdigit():
            continue  # This is only the number of a bold heading, as in "**2. Towers**".
        if text := _to_plain(written):
            yield Statement(text, line.start + end, _find_cites(written))
        start = end


def _read_row(line: ProseLine) -> Statement:
    cells = zip_longest(map(_to_plain, line.columns), map(_to_plain, line.cells), fillvalue="")
    text = "; ".join(f"{column}: {cell}" if column else cell for column, cell in cells if cell)
    return Statement(text, line.start + len(line.text.rstrip("| ")), _find_cites(line.text))


def _find_cites(markdown: str) -> tuple[int, ...]:
    return tuple(sorted(cited_numbers(markdown)))


def _to_plain(markdown: str) -> str:
    return " ".join(_ADDRESS.sub("", strip_markup(strip_citations(markdown))).split())
