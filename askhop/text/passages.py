"""Cuts long text into passages, and shows passages to a model."""

import re
from collections.abc import Iterable

from strategies.records import Passage, Source
from strategies.text import clip

LENGTH = 700
MAX_PASSAGES = 300
"""The most that a tool keeps of one page or article."""

# Where to cut, best first. A full stop after an initial or a title ends no sentence.
_ENDS = [
    re.compile(r"\n\s*\n"),
    re.compile(r"\n"),
    re.compile(r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St))[.!?।؟][\"'”’)\]]*\s|[。！？]+[”’」』）]*"),
    re.compile(r"[,;:]\s|[，；、]"),
    re.compile(r"\s"),
]


def cut(text: str, source: Source, date: str = "") -> tuple[Passage, ...]:
    """All of `text` in order, in passages that end where a paragraph or a sentence does."""
    pieces, start = [], 0
    while start < len(text):
        end = _end(text, start)
        pieces.append(text[start:end].strip())
        start = end
    return tuple(Passage(piece, source, date) for piece in pieces if piece)


def _end(text: str, start: int) -> int:
    limit = start + LENGTH
    if limit < len(text):
        for pattern in _ENDS:
            if ends := [match.end() for match in pattern.finditer(text, start + LENGTH // 4, limit)]:
                return ends[-1]
    return limit


def listed(passages: Iterable[Passage]) -> str:
    """One line each, short enough for three to fit in an observation."""
    return "\n".join(clip(" ".join(f"{_heading(p)}: {p.text}".split()), 660) for p in passages)


def _heading(passage: Passage) -> str:
    title = clip(passage.source.title, 100)
    return f"{title} ({passage.date})" if passage.date else title
