"""This module is the one parser of the Markdown that models write, and renders it as HTML.

The dialect is CommonMark with tables and LaTeX, less the rules that would swallow content. Telegram's renderer, the
HTML pages, the link guard and the claim check all use `parse_blocks` and `parse_inline`, so they agree on what a link,
a table or code is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import regex
from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from askhop.core.latex import to_unicode

# These bounds on looking ahead keep the time linear on hostile input.
MAX_FORMULA_LENGTH = 2000
MAX_FORMULA_LINES = 40
MAX_DEPTH = 16

_LITERAL = regex.compile(
    r"""
      (?<=https?)://[^\s<>*`\[\]]+                                    # the rest of a URL
    | (?<=\b[A-Za-z]):(?:\\[\w.()-]+(?:\ [\w.()-]+){1,2}(?=\\)|\\[\w.$-]*)+   # C:\Users\_x
    | \\{1,2}[^\W_][\w.$-]*(?:\\[\w.$-]+)+                            # \\server\_share
    | __[a-z][a-z0-9_]{0,40}__ | _{3,} | \*{4,}                       # __init__, blanks, masks
    | \*args\b(?!\*) | \*\*kwargs\b(?!\*)
    | (?<=\()[*_]+(?=\)) | (?<=(['"/]))[*_]+(?=\1)                    # COUNT(*), '*', src/**/lib
    | (?<![*\p{L}])\*(?=\.[a-z]) | (?<!_)_+(?=\.[a-z])                # *.py, _config_.yml
    | (?<=[A-Za-z0-9_])\[(?![^\[\]]*\]\(http)                         # handlers[0](event)
    | \[(?=\d+\](?!\(http))                                           # [1](2020)
    | \n[ \t]{2,}                                                     # the indentation of unfenced code
    """,
    regex.VERBOSE,
)
# No formula reaches into code. Dollars must hug their formula, unless it is plainly LaTeX; prices do not.
_FORMULA = regex.compile(
    r"""
      \\\( (?P<latex>(?:(?!\\[()])(?:\\.|[^`\\]))++) \\\)
    | \\\[ (?!\w[\w ,]*\\\]) (?P<latex>(?:(?!\\[\[\]])(?:\\.|[^`\\]))++) \\\]   # but \[1\] is an escape
    | (?<!\$) \$\$ (?P<dollars>(?P<latex>(?:\\.|[^`$\\])++)) \$\$ (?!\$)
    | (?<![A-Za-z0-9$]) \$ (?P<dollars>(?P<latex>
          (?!\s) (?:\\.|[^`$\\\n])++ (?<![\s/(,"=~–]|[^^]-|\*\*)
        | \ (?=[^$]*[\\^=]) (?:\\.|[^`$\\\n])++ (?<=\ )
      )) \$ (?![A-Za-z0-9$({])
    | (?P<latex>\\begin\{(?P<name>[a-zA-Z]?matrix|cases|align|aligned|equation)\*?\}
          [^`]*? \\end\{(?P=name)\*?\})
    | (?P<latex>\\[dt]?frac (?P<group>\{(?:[^{}`]++|(?&group))*+\}) (?&group))
    | (?P<latex>\\(?:sqrt(?:\[\w+\])?|boxed) (?&group))
    | (?<=[\d})]\ ) (?P<latex>\\(?:times|cdot|div|approx|pm|[lg]eq?|neq)) (?=\ )
    """,
    regex.VERBOSE | regex.DOTALL,
)
# Words between two dollars are prose if there is no sign of mathematics among them.
_PROSE = regex.compile(r"[^\\^=+]*?(?:\p{L}{2}\s|\s\p{L}{2}|\p{Han})[^\\^=+]*+")
# A client that typesets these could hide a link, or load a picture. Nor can every character be sent.
_ACTIVE_LATEX = regex.compile(r"\\(?:href|url|includegraphics|html)|[\0\ud800-\udfff]")
# These scripts put no space between a word and its neighbour or particle.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\u3000-\u303f\uff00-\uffefー]")
_PIPE = regex.compile(r"(?<!\\)\|")
_PIPE_OUTSIDE_CODE = regex.compile(r"(?:`[^`]*`|\$[^\s$][^$]*(?<!\s)\$(?!\d)|\|\|)(*SKIP)(*FAIL)|(?<!\\)\|")
_CELL_BREAK = regex.compile(r"<br ?/?>", regex.IGNORECASE)
_CELL_BULLET = regex.compile(rf"(^|{_CELL_BREAK.pattern}) *[-*] (?!\d)")
_CITED_FENCE = regex.compile(r"[`~]+ *((?:\[\d{1,3}\] *)+)")
_LINE_END = regex.compile(r"\r\n?|\n")
_INLINE_MARKS = frozenset("*_~`[<&\\")

Decorate = Callable[[list[Token], range], list[Token]]
"""A Decorate changes the tokens of a paragraph or a cell. It also gets the numbers of their lines in the text."""


@dataclass(frozen=True)
class Formula:
    """A formula as the model wrote it, for the clients that can typeset LaTeX."""

    latex: str
    is_block: bool


@dataclass(frozen=True)
class MarkdownLink:
    """A link or an image whose words stand for a web address."""

    url: str
    written: str
    """Its Markdown, from the opening bracket to the closing one."""
    start: int | None
    """The offset of `written` in the text, or None if the text spells it otherwise, as with a quote's marks inside."""


@dataclass(frozen=True)
class ProseLine:
    """One line of a paragraph, a list, a quote or a heading, or one row of a table's body."""

    text: str
    """Its inline Markdown, without the marks of the blocks around it."""
    start: int
    """The offset of `text` in the whole."""
    is_heading: bool = False
    cells: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """The header of the table that `cells` belong to."""


def parse_blocks(markdown: str) -> list[Token]:
    """Parse a text's blocks, and leave the content of each "inline" token for `parse_inline`.

    A table is one token, whose `meta` holds its "rows" of inline Markdown and the "aligns" of its columns.
    """
    return _build_parser().parse(markdown)


def parse_inline(source: str, *, in_cell: bool = False) -> list[Token]:
    """Parse a paragraph's or a cell's content into a flat list of tokens, since it can nest without limit."""
    if in_cell and _CELL_BREAK.search(source) and "`" not in source:
        source = _CELL_BULLET.sub(r"\1◦ ", source)
    parser = _build_parser()
    tokens = parser.inline.parse(source, parser, {}, [])
    for token in tokens:
        if token.type in ("softbreak", "hardbreak"):
            token.content = "\n"
        elif token.type in ("text", "formula") and in_cell:
            token.content = _CELL_BREAK.sub("\n", token.content)
    return tokens


def is_web_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def find_links(markdown: str, is_wanted: Callable[[str], bool] = is_web_address) -> list[MarkdownLink]:
    """Find, in order, every link that a renderer would put behind words. Autolinks show their address, and are left."""
    if "](" not in markdown:
        return []
    links, line_starts, position = [], find_line_starts(markdown), 0
    for block in parse_blocks(markdown):
        for token in _parse_for_links(block):
            assert block.map
            written = token.meta.get("written", token.content if token.type == "code_inline" else "")
            if not written:
                continue
            # Moving past code spans too keeps a link apart from the same text inside code.
            start = markdown.find(written, max(position, line_starts[block.map[0]]), line_starts[block.map[1]])
            if start >= 0:
                position = start + (1 if token.type == "link_open" else len(written))  # A link may hold an image.
            if is_wanted(url := _get_target(token)):
                links.append(MarkdownLink(url, written, start if start >= 0 else None))
    return links


def find_prose(markdown: str) -> list[ProseLine]:
    """Find the lines of a text that are neither code nor a formula on its own, in order."""
    lines, line_starts = [], find_line_starts(markdown)
    source = markdown.replace("\0", "\ufffd")  # The parser does the same.
    for before, block in pairwise([Token("", "", 0), *parse_blocks(markdown)]):
        if block.type == "table" and block.map:
            header, *rows = block.meta["rows"]
            for number, cells in enumerate(rows, block.map[0] + 2):
                text = source[line_starts[number] : line_starts[number + 1]].rstrip()
                lines.append(ProseLine(text, line_starts[number], cells=tuple(cells), columns=tuple(header)))
        elif block.type == "inline" and block.map:
            position = line_starts[block.map[0]]
            for text in map(str.strip, block.meta.get("prose", block.content).split("\n")):
                start = max(source.find(text, position), position)
                position = start + len(text)
                if text and not _FORMULA.fullmatch(text[:MAX_FORMULA_LENGTH]):
                    lines.append(ProseLine(text, start, is_heading=before.type == "heading_open"))
    return lines


def to_plain_text(line: str) -> str:
    """Return a line's words without emphasis or the addresses of links. Formulas stay as they were written."""
    if _INLINE_MARKS.isdisjoint(line):
        return line
    return "".join(map(_get_plain_text, parse_inline(line)))


def to_html(markdown: str) -> str:
    """Render a text as HTML that runs nothing and fetches nothing. Raw HTML stays text, and an image is a link."""
    return render_html(parse_blocks(markdown))


def render_html(blocks: Sequence[Token], decorate: Decorate = lambda tokens, lines: tokens) -> str:
    """Render the tokens of `parse_blocks` as `to_html` does, for a caller that first changes some of them.

    The parser makes no "html_block" or "html_inline" token. One that the caller puts in is written as it is.
    """
    renderer, options = RendererHTML(), _build_parser().options
    pieces = []
    for number, block in enumerate(blocks):
        if block.type == "inline":
            pieces.append(_render_inline(decorate(parse_inline(block.content), range(*block.map or (0, 0)))))
        elif block.type == "table":
            pieces.append(_render_table(block, decorate))
        else:
            render = renderer.rules.get(block.type, renderer.renderToken)
            pieces.append(render(blocks, number, options, {}))
    return "".join(pieces)


def find_line_starts(markdown: str) -> list[int]:
    """Return the offset of each line as the parser counts lines, and then the length of the text."""
    return [0, *(match.end() for match in _LINE_END.finditer(markdown)), len(markdown)]


def _parse_for_links(block: Token) -> Iterator[Token]:
    """Yield the tokens of a paragraph or of a table's cells. Parsing is slow, so those with no link are passed over."""
    cells = [cell for row in block.meta.get("rows", ()) for cell in row]
    for source in [block.content] if block.type == "inline" else cells:
        if "](" in source:
            yield from parse_inline(source, in_cell=block.type == "table")


def _get_target(token: Token) -> str:
    return str(token.attrs.get("href") or token.attrs.get("src") or "")


def _get_plain_text(token: Token) -> str:
    if token.markup == "autolink":
        return "<" if token.nesting == 1 else ">"
    return token.markup if token.type == "formula" else token.content


def _render_inline(tokens: Sequence[Token]) -> str:
    pieces, closings = [], []
    for token in tokens:
        text = escapeHtml(token.content).replace("\n", "<br />\n")
        if token.type == "link_open":
            opening, closing = _render_link(token)
            pieces.append(opening)
            closings.append(closing)
        elif token.type == "link_close":
            pieces.append(closings.pop())
        elif token.type == "image":
            # A link cannot hold another, so an image inside one is only its words.
            opening, closing = ("", "") if closings else _render_link(token)
            pieces += [opening, text or escapeHtml(_get_target(token)), closing]
        elif token.type == "html_inline":
            pieces.append(token.content)
        elif token.type == "code_inline":
            pieces.append(f"<code>{text}</code>")
        elif token.nesting:
            pieces.append(f"<{token.tag}>" if token.nesting == 1 else f"</{token.tag}>")
        else:
            pieces.append(text)
    return "".join(pieces)


def _render_link(token: Token) -> tuple[str, str]:
    """Return the HTML before and after a link's words. A target that is no web address is shown, but not linked."""
    url = escapeHtml(_get_target(token))
    if is_web_address(url):
        title = f' title="{escapeHtml(str(token.attrs["title"]))}"' if "title" in token.attrs else ""
        return f'<a href="{url}"{title}>', "</a>"
    if token.markup == "autolink":
        return "&lt;", "&gt;"
    return "", f" ({url})" if url else ""


def _render_table(table: Token, decorate: Decorate) -> str:
    """Columns are aligned by a class, since the pages' security policy forbids the style attribute."""
    assert table.map
    rows, aligns, top = table.meta["rows"], table.meta["aligns"], table.map[0]

    def render_row(cells: Sequence[str], tag: str, line: int) -> str:
        lines = []
        for column, cell in enumerate(cells):
            align = aligns[column] if column < len(aligns) else "left"
            opening = tag if align == "left" else f'{tag} class="{align}"'
            # Only the last cell stands for the row's line, so that what is added to a row is added once.
            tokens = decorate(parse_inline(cell, in_cell=True), range(line, line + (column == len(cells) - 1)))
            lines.append(f"<{opening}>{_render_inline(tokens)}</{tag}>\n")
        return f"<tr>\n{''.join(lines)}</tr>\n"

    body = "".join(render_row(row, "td", line) for line, row in enumerate(rows[1:], top + 2))
    return f"<table>\n<thead>\n{render_row(rows[0], 'th', top)}</thead>\n<tbody>\n{body}</tbody>\n</table>\n"


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Parse every link, whatever its scheme. Each renderer links only web addresses."""
        return True


@cache
def _build_parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False})
    # Without references, citation marks and their list of addresses stay as written.
    parser.enable(["table", "strikethrough"]).disable(["reference", "inline"])
    blocks, inlines = parser.block.ruler, parser.inline.ruler
    blocks.at("table", _parse_table, {"alt": ["paragraph"]})
    blocks.at("fence", _parse_fence, {"alt": ["paragraph", "blockquote", "list"]})
    blocks.at("lheading", _parse_underlined_heading)
    blocks.before("table", "too_deep", _parse_without_nesting)
    blocks.after("fence", "display_formula", _parse_display_formula, {"alt": ["paragraph"]})
    inlines.before("escape", "formula", _parse_formula)
    inlines.before("newline", "literal", _parse_literal)
    inlines.at("emphasis", _parse_emphasis)
    inlines.at("link", _record_spelling(rules_inline.link))
    inlines.at("image", _record_spelling(rules_inline.image))
    # A ruler compiles its rules on first use, which is not safe once threads share the parser.
    for ruler in (parser.core.ruler, blocks, inlines, parser.inline.ruler2):
        ruler.getRules("")
    return parser


def _record_spelling(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    """Wrap the rule for links or images, so that its token has its Markdown in `meta["written"]`."""

    def parse(state: StateInline, silent: bool) -> bool:
        start, first = state.pos, len(state.tokens)
        found = rule(state, silent)
        if found and not silent:
            opening = next(token for token in state.tokens[first:] if token.type != "text")
            opening.meta["written"] = state.src[start : state.pos]
        return found

    return parse


def _parse_literal(state: StateInline, silent: bool) -> bool:
    """Keep the marks in paths, names and addresses as text."""
    match = _LITERAL.match(state.src, state.pos, state.posMax)
    return match is not None and _emit(state, silent, match[0], match.end())


def _parse_formula(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\":
        return False
    match = _FORMULA.match(state.src, state.pos, min(state.posMax, state.pos + MAX_FORMULA_LENGTH))
    if not match or _PROSE.fullmatch(match["dollars"] or ""):
        return False
    text = to_unicode(match["latex"])
    neighbours = state.src[state.pos - 1 : state.pos] + state.src[match.end() : match.end() + 1]
    if "/" in text and regex.search(r"[A-Za-z0-9^/]", neighbours):
        text = f"({text})"
    _emit(state, silent, text or match[0], match.end())
    if not silent and match["latex"].strip() and not _ACTIVE_LATEX.search(match["latex"]):
        is_block = match[0].startswith(("$$", r"\[", r"\begin"))
        token = state.tokens[-1]
        token.type, token.markup = "formula", match[0]
        token.meta = {"source": Formula(match["latex"].strip(), is_block)}
    return True


def _emit(state: StateInline, silent: bool, text: str, end: int) -> bool:
    if not silent:
        state.push("text", "", 0).content = text
    state.pos = end
    return True


def _parse_emphasis(state: StateInline, silent: bool) -> bool:
    """Let stars open and close only at the edges of words, so that sums keep theirs."""
    start = state.pos
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*":
        count = state.pos - start
        before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
        unspaced = count > 1 and _UNSPACED.search(before + after) is not None
        inside = before.isalnum() or before in ")]"
        continues = (after.isalnum() and not (count > 1 and before == ":")) or (count == 1 and after == "(")
        for delimiter in state.delimiters[-count:]:
            delimiter.open = not after.isspace() and (unspaced or not inside)
            delimiter.close = not before.isspace() and (unspaced or not continues)
    return True


def _parse_display_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Take a formula's lines as one paragraph, although they may begin like lists or underlines."""
    first = _get_line(state, start)
    closer = {"$$": "$$", r"\[": r"\]"}.get(first[:2])
    if not closer or closer in first[2:]:
        return False
    for last in range(start + 1, min(end, start + MAX_FORMULA_LINES)):
        if closer in _get_line(state, last):
            content = "\n".join(_get_line(state, number) for number in range(start, last + 1))
            formula = _FORMULA.match(content)
            if not formula:
                return False
            if not silent:
                _push_paragraph(state, content, start, last + 1).meta["prose"] = content[formula.end() :]
            return True
    return False


def _parse_fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Let a fence close although citation marks follow it. CommonMark would read the rest of the answer as code."""
    found = rules_block.fence(state, start, end, True)
    if silent or not found:
        return found
    first = _get_line(state, start)
    marker = first[: len(first) - len(first.lstrip(first[0]))]
    for last in range(start + 1, end):
        line = _get_line(state, last)
        if line and state.sCount[last] < state.blkIndent:
            break
        if line.startswith(marker) and not state.is_code_block(last):
            if cited := _CITED_FENCE.fullmatch(line):
                rules_block.fence(state, start, last, False)
                _push_paragraph(state, cited[1], last, last + 1)
                return True
            if not line.strip(marker):
                break
    return rules_block.fence(state, start, end, False)


def _push_paragraph(state: StateBlock, content: str, start: int, end: int) -> Token:
    """Add a paragraph for the lines from `start` to `end`, and return the token of its content."""
    state.push("paragraph_open", "p", 1)
    token = state.push("inline", "", 0)
    token.content, token.map = content, [start, end]
    state.push("paragraph_close", "p", -1)
    state.line = end
    return token


def _parse_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Recognise a table as markdown-it does, but read the rows here: it drops cells from long ones."""
    found = rules_block.table(state, start, end, True)
    if silent or not found:
        return found
    rows = [_split_cells(_get_line(state, start), _PIPE)]
    state.line = start + 2
    while state.line < end and state.sCount[state.line] >= state.blkIndent:
        line = _get_line(state, state.line)
        if "|" not in line:
            break
        cells = _split_cells(line, _PIPE)
        rows.append(_split_cells(line, _PIPE_OUTSIDE_CODE) if len(cells) > len(rows[0]) else cells)
        state.line += 1
    rules = _split_cells(_get_line(state, start + 1), _PIPE)
    aligns = [("center" if rule.startswith(":") else "right") if rule.endswith(":") else "left" for rule in rules]
    token = state.push("table", "", 0)
    token.map, token.meta = [start, state.line], {"rows": rows, "aligns": aligns}
    return True


def _split_cells(line: str, pipe: regex.Pattern[str]) -> list[str]:
    inner = line.removeprefix("|")
    if not inner.endswith(r"\|"):
        inner = inner.removesuffix("|")
    return [cell.strip().replace(r"\|", "|") for cell in pipe.split(inner)]


def _parse_underlined_heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Dashes under one line make it a heading. Under several, they are a rule."""
    return rules_block.lheading(state, start, min(end, start + 2), silent)


def _parse_without_nesting(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Stop nesting before markdown-it's own limit, at which it discards the text."""
    return state.level >= MAX_DEPTH and (
        _parse_fence(state, start, end, silent) or rules_block.paragraph(state, start, end, silent)
    )


def _get_line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] : state.eMarks[number]].strip()
