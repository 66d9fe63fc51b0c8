"""The Markdown that models write: CommonMark, less the rules that eat content, plus tables and LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex
from markdown_it import MarkdownIt, rules_block
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from askhop.core.latex import to_unicode

# Bounds on looking ahead, which keep the time linear in hostile input.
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
# Words between dollars, with no sign of mathematics among them.
_PROSE = regex.compile(r"[^\\^=+]*?(?:\p{L}{2}\s|\s\p{L}{2}|\p{Han})[^\\^=+]*+")
# A client that typesets these could hide a link, or load a picture. Nor can every character be sent.
_ACTIVE_LATEX = regex.compile(r"\\(?:href|url|includegraphics|html)|[\0\ud800-\udfff]")
# These scripts put no space between a word and its neighbour or particle.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\u3000-\u303f\uff00-\uffefー]")
_PIPE = regex.compile(r"(?<!\\)\|")
_PIPE_OUTSIDE_CODE = regex.compile(r"(?:`[^`]*`|\$[^\s$][^$]*(?<!\s)\$(?!\d)|\|\|)(*SKIP)(*FAIL)|(?<!\\)\|")


@dataclass(frozen=True)
class Formula:
    latex: str
    is_block: bool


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
        state.tokens[-1].type, state.tokens[-1].meta = "formula", {"source": Formula(match["latex"].strip(), is_block)}
    return True


def _emit(state: StateInline, silent: bool, text: str, end: int) -> bool:
    if not silent:
        state.push("text", "", 0).content = text
    state.pos = end
    return True


def _parse_emphasis(state: StateInline, silent: bool) -> bool:
    """Let stars open and close only at the edges of words, so that sums keep theirs."""
    start = state.pos
    if not emphasis.tokenize(state, silent):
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
            if not _FORMULA.match(content):
                return False
            if not silent:
                state.push("inline", "", 0).content = content
                state.line = last + 1
            return True
    return False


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
    state.push("table", "", 0).meta = {"rows": rows, "aligns": aligns}
    return True


def _split_cells(line: str, pipe: regex.Pattern[str]) -> list[str]:
    inner = regex.sub(r"^\||(?<!\\)\|$", "", line)
    return [cell.strip().replace(r"\|", "|") for cell in pipe.split(inner)]


def _underlined(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Dashes under one line make it a heading. Under several, they are a rule."""
    return rules_block.lheading(state, start, min(end, start + 2), silent)


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Stop nesting before markdown-it's own limit, at which it discards the text."""
    return state.level >= MAX_DEPTH and (
        rules_block.fence(state, start, end, silent) or rules_block.paragraph(state, start, end, silent)
    )


def _get_line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] : state.eMarks[number]].strip()


class Parser(MarkdownIt):
    """Parses blocks. Their inline content is left for `inline.parse`, since it can nest without limit."""

    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False})
        # Without references, citation marks and their list of addresses stay as written.
        self.enable(["table", "strikethrough"]).disable(["reference", "inline"])
        self.block.ruler.at("table", _parse_table, {"alt": ["paragraph"]})
        self.block.ruler.at("lheading", _underlined)
        self.block.ruler.before("table", "too_deep", _too_deep)
        self.block.ruler.after("fence", "display_formula", _parse_display_formula, {"alt": ["paragraph"]})
        self.inline.ruler.before("escape", "formula", _parse_formula)
        self.inline.ruler.before("newline", "literal", _parse_literal)
        self.inline.ruler.at("emphasis", _parse_emphasis)

    def validateLink(self, url: str) -> bool:
        """Parse every link; `richtext.link` decides which of them are followed."""
        return True


def is_web_address(url: str) -> bool:
    return bool(regex.match(r"https?://", url, regex.I))


class HtmlParser(Parser):
    """Reads an answer as the chat does, so that sums, paths and formulas look the same. Raw HTML is off."""

    def __init__(self) -> None:
        super().__init__()
        self.options["breaks"] = True
        # An image becomes a link.
        self.enable("inline").disable(["image", "display_formula"])
        self.block.ruler.at("table", rules_block.table, {"alt": ["paragraph"]})
        self.add_render_rule("formula", RendererHTML.text)

    def validateLink(self, url: str) -> bool:
        return is_web_address(url)

    def as_html(self, answer: str) -> str:
        return self.render_tokens(self.parse(answer))

    def render_tokens(self, tokens: Sequence[Token]) -> str:
        for token in tokens:
            # The page's policy forbids the style attribute by which a table's columns are aligned.
            if style := token.attrs.pop("style", None):
                token.attrSet("class", str(style).removeprefix("text-align:"))
        return str(self.renderer.render(tokens, self.options, {}))
