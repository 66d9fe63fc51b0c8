"""This module renders a model's Markdown, finished or not, as rich text for a phone's screen."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice, pairwise, zip_longest

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from askhop.core.markdown import parse_blocks, parse_inline
from bot.telegram.rendering.richtext import QUOTES, RichText, TextRow, join, link, standing_for, styled

RULE = "──────────"
INDENT = "   "
MAX_TABLE_WIDTH = 40
MAX_LABEL_LENGTH = 100
MAX_RICH_COLUMNS = 20

_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_LANGUAGE = re.compile(r"[A-Za-z][\w+#.-]{0,30}(?!\S)")


def render(markdown: str, *, rich: bool = False) -> RichText:
    """Turn markup into formatting, and keep everything else as it was written.

    Tables and formulas are laid out as text. With `rich`, that text also keeps their source, for a rich message.
    """
    body = _render_blocks(SyntaxTreeNode(parse_blocks(markdown)), "")
    return body if rich else RichText(body.text, tuple(span for span in body.spans if not span.source))


def render_wide_tables(markdown: str) -> RichText:
    """Render only those tables that `render` lays out as lists, for a rich message."""
    body = render(markdown, rich=True) if "|" in markdown else RichText()
    in_columns = {span.start for span in body.spans if span.style == "pre"}
    rows = [(id(span.source.header), span) for span in body.spans if isinstance(span.source, TextRow)]
    tables = ([span for _, span in table] for _, table in groupby(rows, key=lambda row: row[0]))
    return join("\n\n", (body.slice(one[0].start, one[-1].end) for one in tables if one[0].start not in in_columns))


def _render_blocks(parent: SyntaxTreeNode, indent: str) -> RichText:
    """Render a node's children, indenting every line but the first."""
    gap = "\n" if indent else "\n\n"
    pieces: list[RichText | str] = []
    for before, node in pairwise([parent, *parent.children]):
        block = _render_indented_code(node, before) if node.type == "code_block" else _render_block(node, indent)
        if block:
            pieces += [gap if _is_boxed(block) else gap + indent, block]
    return join("", pieces[1:])


def _render_block(node: SyntaxTreeNode, indent: str) -> RichText:
    match node.type:
        case "inline":
            return _render_inline(node.content, indent)
        case "heading":
            return styled(_render_blocks(node, indent), "bold")
        case "blockquote":
            return styled(_render_blocks(node, ""), "blockquote")
        case "bullet_list" | "ordered_list":
            loose = any(c.type == "paragraph" and not c.hidden for item in node.children for c in item.children)
            gap = "\n\n" if loose and not indent else "\n" + indent
            return join(gap, (_render_item(item, indent) for item in node.children))
        case "fence":
            info, code = node.info.strip(), node.content.removesuffix("\n")
            language = match[0] if code and (match := _LANGUAGE.match(info)) else None
            return join("\n", [info.removeprefix(language or "").strip(), styled(code, "pre", language)])
        case "table":
            rows = [[_render_inline(cell, "", in_cell=True) for cell in row] for row in node.meta["rows"]]
            return _render_table(rows, node.meta["aligns"])
        case "hr":
            return RichText(RULE)
        case _:
            return _render_blocks(node, indent)


def _render_indented_code(node: SyntaxTreeNode, before: SyntaxTreeNode) -> RichText:
    # After a paragraph with indented lines this is more of the same unfenced code, and must line up.
    continued = before.type == "paragraph" and "\n    " in before.children[0].content
    return styled(textwrap.indent(node.content.rstrip("\n"), "    " if continued else ""), "pre")


def _render_item(node: SyntaxTreeNode, indent: str) -> RichText:
    marker = node.info + node.markup if node.info else "◦" if indent else "•"
    body = _render_blocks(node, indent + INDENT)
    return join("\n" if _is_boxed(body) else " ", [marker, body])


def _is_boxed(block: RichText) -> bool:
    """Tell whether a block opens with code or a quote, which Telegram draws from the margin."""
    return any(span.start == 0 and span.style in {"pre", *QUOTES} for span in block.spans)


def _render_inline(source: str, indent: str, in_cell: bool = False) -> RichText:
    tokens = parse_inline(source, in_cell=in_cell)
    for token in tokens:
        token.content = token.content.replace("\n", "\n" + indent)
    return _render_tokens(iter(tokens), ())


def _render_tokens(tokens: Iterator[Token], enclosing: tuple[str, ...]) -> RichText:
    """Render tokens up to the end of the innermost `enclosing` tag."""
    pieces: list[RichText | str] = []
    repeats = 0  # A tag inside its own kind adds nothing, and skipping it bounds the recursion.
    for token in tokens:
        if token.nesting == 1 and token.tag not in enclosing:
            inner = _render_tokens(tokens, (*enclosing, token.tag))
            pieces.append(_render_link(token, inner) if token.tag == "a" else styled(inner, _STYLES[token.tag]))
        elif token.nesting:
            repeats += token.nesting
            if repeats < 0:
                break
        elif token.type == "code_inline":
            pieces.append(styled(token.content, "code"))
        elif token.type == "formula":
            pieces.append(standing_for(token.meta["source"], token.content))
        elif token.type == "image":
            pieces.append(_add_title(token, RichText(_render_inline(token.content, "").text)))
        else:
            pieces.append(token.content)
    return join("", pieces)


def _render_link(token: Token, label: RichText) -> RichText:
    url = str(token.attrs["href"])
    if token.markup == "autolink" and not url.startswith(("http:", "https:")):
        return "<" + label + ">"  # This is more often <std::string> than an address.
    return _add_title(token, link(label or url, url))


def _add_title(token: Token, label: RichText) -> RichText:
    title = token.attrs.get("title")
    return label + f" ({title})" if title else label


def _render_table(rows: list[list[RichText]], aligns: list[str]) -> RichText:
    """Lay out a table in columns if they fit and lose nothing, and otherwise as a list. Its header comes first."""
    columns = zip_longest(*rows, fillvalue=RichText())
    widths = [max(cell_len(cell.text) for cell in column) for column in islice(columns, MAX_TABLE_WIDTH)]
    is_narrow = sum(widths) + 2 * (len(widths) - 1) <= MAX_TABLE_WIDTH
    fits = is_narrow and all(_is_plain(cell) for row in rows for cell in row)
    gap = "\n" if fits else "\n\n"
    head, *body = _render_columns(rows, widths) if fits else _render_rows_as_list(rows[0], rows[1:])
    pieces = [join(gap, [head, *body[:1]]), *body[1:]]
    if len(widths) <= MAX_RICH_COLUMNS:
        header, cells = tuple(rows[0]), rows[1:] or [[]]
        pieces = [standing_for(TextRow(header, tuple(aligns), tuple(c)), p) for c, p in zip(cells, pieces, strict=True)]
    whole = join(gap, pieces)
    return RichText(whole.text, (*styled(whole.text, "pre").spans, *whole.spans)) if fits else whole


def _render_columns(rows: list[list[RichText]], widths: list[int]) -> list[RichText]:
    """Render the header with its rule, and then each row."""
    lines = [
        "  ".join(c.text + " " * (width - cell_len(c.text)) for c, width in zip(row, widths, strict=False)).rstrip()
        for row in rows
    ]
    lines[0] += "\n" + "  ".join("─" * width for width in widths).rstrip()
    return [RichText(line) for line in lines]


def _is_plain(cell: RichText) -> bool:
    """Tell whether a cell means the same as one line of monospace."""
    return "\n" not in cell.text and all(s.style not in ("text_link", "strikethrough") for s in cell.spans)


def _render_rows_as_list(header: list[RichText], rows: list[list[RichText]]) -> list[RichText]:
    """Render the header, which is empty unless it is shown apart, and then each row."""
    # Labels repeat in every item, so a header that is long, or wider than its rows, is shown once instead.
    if all(len(row) < len(header) for row in rows) or any(len(label.text) > MAX_LABEL_LENGTH for label in header):
        return [_render_row([], row) for row in [header, *rows]]
    return [RichText(), *(_render_row(header, row) for row in rows)]


def _render_row(header: list[RichText], row: list[RichText]) -> RichText:
    pairs = zip_longest(header[: len(row)], row, fillvalue=RichText())
    first, *rest = (label + ": " + cell if label and cell else label + cell for label, cell in pairs)
    return "• " + _indent(join("\n", [styled(first, "bold"), *rest]))


def _indent(item: RichText) -> RichText:
    def move(position: int) -> int:
        return position + len(INDENT) * item.text.count("\n", 0, position)

    spans = (replace(span, start=move(span.start), end=move(span.end)) for span in item.spans)
    return RichText(item.text.replace("\n", "\n" + INDENT), tuple(spans))
