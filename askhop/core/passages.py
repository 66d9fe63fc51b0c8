"""This module cuts long text into passages."""

import re

from askhop.core.records import Passage, Source
from askhop.core.sentences import SENTENCE_END
from askhop.core.translator import Translator

LENGTH = 700

# These are the places to cut at, with the best first.
_ENDS = [
    re.compile(r"\n\s*\n"),
    re.compile(r"\n"),
    SENTENCE_END,
    re.compile(r"[,;:]\s|[，；、]"),
    re.compile(r"\s"),
]


def make_page_source(name: str, page: int | None, translate: Translator, url: str = "") -> Source:
    """Return the source for one page of a document, or for all of a document that has no page numbers."""
    return Source(translate("memory.page", name=name, page=page), url, name, page) if page else Source(name, url)


def split_passages(text: str, source: Source, date: str = "") -> tuple[Passage, ...]:
    """Split all of a text, in order, into passages that end where a paragraph or a sentence does."""
    pieces, start = [], 0
    while start < len(text):
        end = _find_end(text, start)
        # A piece that opens a line keeps its indentation, which has a meaning in code and in lists.
        pieces.append(text[start:end].lstrip("\r\n" if text[start - 1 : start] == "\n" else None).rstrip())
        start = end
    return tuple(Passage(piece, source, date) for piece in pieces if piece)


def _find_end(text: str, start: int) -> int:
    limit = start + LENGTH
    if limit < len(text):
        for pattern in _ENDS:
            if ends := [match.end() for match in pattern.finditer(text, start + LENGTH // 4, limit)]:
                return ends[-1]
    return limit
