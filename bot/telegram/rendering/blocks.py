"""This module turns one message's text into the blocks of a rich message, with real tables and formulas.

Blocks are data, so nothing that a model wrote is read as markup: it cannot make a button or load a picture.
"""

import re
from typing import Any

from askhop.core.markdown import Formula
from bot.telegram.rendering.richtext import QUOTES, RichText, Span, TextRow

Block = dict[str, Any]

_RIGHT_TO_LEFT = re.compile(r"[\W\d_]*[\u0590-\u08ff]")


def to_rich_message(body: RichText) -> dict[str, Any] | None:
    """Build the rich message for a text, or return None if the text has no table or formula.

    Such a text goes as an ordinary message, which every client can show.
    """
    if not any(span.source for span in body.spans):
        return None
    return {"blocks": _build_blocks(body), "is_rtl": _RIGHT_TO_LEFT.match(body.text) is not None}


def _build_blocks(text: RichText) -> list[Block]:
    # A quote may hold a table, and a table's rows may stand in code.
    boxes = [
        *(span for span in text.spans if span.style in QUOTES),
        *(span for span in text.spans if isinstance(span.source, TextRow)),
        *(span for span in text.spans if span.style == "pre"),
        *(span for span in text.spans if isinstance(span.source, Formula) and span.source.is_block),
    ]
    if not boxes:
        inner = text.slice(len(text.text) - len(text.text.lstrip("\n")), len(text.text.rstrip()))
        return [{"type": "paragraph", "text": _build_inline(inner)}] if inner else []
    box = boxes[0]
    end = box.end
    match box.source:
        case TextRow(header=header):
            rows = []
            for span in boxes:
                if not (isinstance(span.source, TextRow) and span.source.header is header):
                    break
                rows.append(span.source)
                end = span.end
            block = _build_table(rows)
        case Formula(latex=latex):
            block = {"type": "mathematical_expression", "expression": latex}
        case _ if box.style == "pre":
            block = {"type": "pre", "text": text.text[box.start : end].strip("\n")}
            block |= {"language": box.language} if box.language else {}
        case _:
            block = {"type": "blockquote", "blocks": _build_blocks(_take_inside(text, box))}
    shown = [block] if text.slice(box.start, end) else []
    return [*_build_blocks(text.slice(0, box.start)), *shown, *_build_blocks(text.slice(end, len(text.text)))]


def _build_table(rows: list[TextRow]) -> Block:
    """Build a table's block. A table that goes on from another message gets its header again."""
    header, aligns = rows[0].header, rows[0].aligns
    lines = [header, *(row.cells for row in rows if row.cells)]
    cells = [
        [
            {
                "text": _build_inline(line[column]) if column < len(line) else "",
                "align": aligns[column] if column < len(aligns) else "left",
                "valign": "top",
                "is_header": line is header,
            }
            for column in range(max(map(len, lines)))
        ]
        for line in lines
    ]
    return {"type": "table", "cells": cells, "is_bordered": True}


def _build_inline(text: RichText) -> Any:
    """Build a block's text, which is a string or a list of strings and nested styles."""
    pieces: list[Any] = []
    position = 0
    for span in sorted(text.spans, key=lambda span: (span.start, -span.end, span.source is not None)):
        if span.start < position:
            continue
        if isinstance(span.source, Formula):
            piece = {"type": "mathematical_expression", "expression": span.source.latex}
        elif span.url:
            piece = {"type": "url", "text": _build_inline(_take_inside(text, span)), "url": span.url}
        else:
            piece = {"type": span.style, "text": _build_inline(_take_inside(text, span))}
        pieces += [text.text[position : span.start], piece]
        position = span.end
    return [piece for piece in [*pieces, text.text[position:]] if piece] if pieces else text.text


def _take_inside(text: RichText, span: Span) -> RichText:
    return RichText(text.text, tuple(other for other in text.spans if other is not span)).slice(span.start, span.end)
