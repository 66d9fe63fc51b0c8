"""Finds quotes in sources: the sentence to show beside a step, and the words that a model says it copied."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from askhop.core.records import Passage
from askhop.core.sentences import SENTENCE_END, split_sentences
from strategies.evidence.numbers import find_values
from strategies.evidence.statements import strip_markup
from strategies.evidence.words import find_words

# Of an answer, only its opening says what a step found.
ANSWER_LENGTH = 1000
MAX_WIDENING = 150

_ELLIPSIS = re.compile(r"\[?(?:…|\.\.\.)\]?")
# A number keeps its marks, or 1.5 would stand for 15. Footnote marks are skipped, as a model skips them.
_TOKEN = re.compile(r"\[\d{1,3}\]|(\d+(?:[.,]\d+)*|[^\W\d_])")


def find_best_quote(question: str, answer: str, passages: Sequence[Passage]) -> Passage:
    """The sentence that shares most with the answer and its question. Among equals, the first."""
    asked = find_terms(question)
    added = find_terms(answer[:ANSWER_LENGTH]) - asked

    def score(quote: Passage) -> int:
        held = find_terms(quote.text)
        return 2 * len(added & held) + len(asked & (held | find_terms(quote.source.title)))

    quotes = (replace(passage, text=sentence) for passage in passages for sentence in split_sentences(passage.text))
    return max(quotes, key=score, default=passages[0])


def confirm_quote(quote: str, passages: Sequence[Passage]) -> Passage | None:
    """The source's own words for a quote, or None if no source has it. Case, spacing and punctuation may differ.

    It is widened to whole sentences, so that "safe to eat" cannot be cut from "not safe to eat".
    Example: `confirm_quote("tickets are on sale", ctx.ledger.passages)`
    """
    pieces = [tokens for piece in _ELLIPSIS.split(strip_markup(quote)[:3000]) if (tokens := _fold(piece)[0]).strip()]
    for (source, date), own in groupby(passages if pieces else (), key=lambda passage: (passage.source, passage.date)):
        text = unicodedata.normalize("NFC", strip_markup("\n".join(passage.text for passage in own)))
        for searched in (text, source.title if source.url else ""):
            folded, spans = _fold(searched)
            if all(piece in folded for piece in pieces):
                firsts = [(folded.count(" ", 0, folded.index(piece)), piece.count(" ") - 2) for piece in pieces]
                found = (_widen(searched, spans[first][0], spans[first + more][1]) for first, more in firsts)
                return Passage(" … ".join(dict.fromkeys(found)), source, date)
    return None


def find_terms(text: str) -> set[object]:
    """Its words, cut to a length at which most inflections agree, and its numbers."""
    return {*(word[:6] for word in find_words(text)), *find_values(text)}


def _fold(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Its letters and numbers with a space around each, and where each stands."""
    tokens = [match for match in _TOKEN.finditer(unicodedata.normalize("NFC", text)) if match[1]]
    return f" {' '.join(match[1].casefold() for match in tokens)} ", [match.span() for match in tokens]


def _widen(text: str, start: int, end: int) -> str:
    near = max(start - MAX_WIDENING, 0)
    cuts = [0, len(text)]
    for pattern in (SENTENCE_END, re.compile("\n")):
        cuts += [match.end() for match in pattern.finditer(text, near, end + MAX_WIDENING)]
    first, last = max(cut for cut in cuts if cut <= start), min(cut for cut in cuts if cut >= end)
    opening, closing = "…" * (first < near), "…" * (last > end + MAX_WIDENING)
    return opening + " ".join(text[max(first, near) : min(last, end + MAX_WIDENING)].split()) + closing
