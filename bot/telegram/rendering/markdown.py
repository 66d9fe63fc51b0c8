"""Render a model's Markdown, finished or not, as rich text."""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from askhop.core.markdown import Parser
from bot.telegram.rendering.richtext import QUOTES, RichText, join, link, standing_for, styled
from bot.telegram.rendering.tables import INDENT, render_table

RULE = "──────────"

_PARSER = Parser()
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_LANGUAGE = re.compile(r"[A-Za-z][\w+#.-]{0,30}(?!\S)")
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_CELL_BULLET = re.compile(rf"(^|{_BREAK.pattern}) *[-*] (?!\d)")


def render(markdown: str, *, rich: bool = False) -> RichText:
    """Turn markup into formatting, and keep everything else as it was written.

    Tables and formulas are laid out as text. With `rich`, that text also keeps their source, for a rich message.
    """
    body = _render_blocks(SyntaxTreeNode(_PARSER.parse(markdown)), "")
    return body if rich else RichText(body.text, tuple(span for span in body.spans if not span.source))


def _render_blocks(parent: SyntaxTreeNode, indent: str) -> RichText:
    """Render a node's children, indenting every line but the first."""
    gap = "\n" if indent else "\n\n"
    pieces: list[RichText | str] = []
    for before, node in pairwise([parent, *parent.children]):
        if block := _render_indented_code(node, before) if node.type == "code_block" else _render_block(node, indent):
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
            return render_table(rows, node.meta["aligns"])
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
    """Whether it opens with code or a quote, which Telegram draws from the margin."""
    return any(span.start == 0 and span.style in {"pre", *QUOTES} for span in block.spans)


def _render_inline(source: str, indent: str, in_cell: bool = False) -> RichText:
    if in_cell and _BREAK.search(source) and "`" not in source:
        source = _CELL_BULLET.sub(r"\1◦ ", source)
    tokens = _PARSER.inline.parse(source, _PARSER, {}, [])
    for token in tokens:
        if token.type in ("softbreak", "hardbreak"):
            token.content = "\n"
        elif token.type in ("text", "formula") and in_cell:
            token.content = _BREAK.sub("\n", token.content)
        token.content = token.content.replace("\n", "\n" + indent)
    return _run(iter(tokens), ())


def _run(tokens: Iterator[Token], enclosing: tuple[str, ...]) -> RichText:
    """Render tokens up to the end of the innermost `enclosing` tag."""
    pieces: list[RichText | str] = []
    repeats = 0  # A tag inside its own kind adds nothing, and skipping it bounds the recursion.
    for token in tokens:
        if token.nesting == 1 and token.tag not in enclosing:
            inner = _run(tokens, (*enclosing, token.tag))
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
        return "<" + label + ">"  # More often <std::string> than an address.
    return _add_title(token, link(label or url, url))


def _add_title(token: Token, label: RichText) -> RichText:
    return label + f" ({title})" if (title := token.attrs.get("title")) else label
