"""This module finds quotes in sources: the sentence to show beside a step, and the words that a model copied."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

from askhop.core.ranking import Ranker
from askhop.core.records import Passage, Source
from askhop.core.sentences import SENTENCE_END, split_sentences
from askhop.core.terms import query_words
from strategies.evidence.statements import strip_markup
from strategies.evidence.words import spell_numbers_alike

# Of an answer, only its opening says what a step found.
ANSWER_LENGTH = 1000
MAX_WIDENING = 150
SURROUNDINGS = 300

_ELLIPSIS = re.compile(r"\[?(?:…|\.\.\.)\]?")
# A number keeps its marks, or 1.5 would stand for 15. Footnote marks are skipped, as a model skips them.
_TOKEN = re.compile(r"\[\d{1,3}\]|(\d+(?:[.,]\d+)*|[^\W\d_])")


def find_best_quote(question: str, answer: str, passages: Sequence[Passage]) -> Passage:
    """Find the sentence that best matches what an answer adds to its question, and then the question itself."""
    quotes = [replace(passage, text=sentence) for passage in passages for sentence in split_sentences(passage.text)]
    asked = query_words(spell_numbers_alike(question))
    answered = query_words(spell_numbers_alike(answer[:ANSWER_LENGTH]))
    added = {word: forms for word, forms in answered.items() if word not in asked}
    texts = [spell_numbers_alike(quote.text) for quote in quotes]
    # A title may stand in for the question's subject, but not for the answer.
    titled = (f"{quote.source.title} {text}" for quote, text in zip(quotes, texts, strict=True))
    scored = zip(Ranker(texts).score(added), Ranker(titled).score(asked), quotes, strict=True)
    return max(scored, key=lambda row: 2 * row[0] + row[1])[2] if quotes else passages[0]


class Quotable:
    """A Quotable holds passages in which quotes are confirmed. It prepares each source once, when first it is asked."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self._texts: dict[tuple[Source, str], list[str]] = {}
        for passage in passages:
            self._texts.setdefault((passage.source, passage.date), []).append(passage.text)
        self._prepare = cache(_prepare)

    def confirm(self, quote: str, first: Collection[Source] = ()) -> Passage | None:
        """Return a source's own words for a quote, or None if no source has it. The sources in `first` are preferred.

        Case, spacing and punctuation may differ. The result is widened to whole sentences, so that "safe to eat" cannot
        be cut from "not safe to eat".
        """
        folded_pieces = (_fold(piece)[0] for piece in _ELLIPSIS.split(strip_markup(quote)[:3000]))
        pieces = [piece for piece in folded_pieces if piece.strip()]
        if not pieces:
            return None
        for source, date in sorted(self._texts, key=lambda key: key[0] not in first):
            for written in ("\n".join(self._texts[source, date]), source.title if source.url else ""):
                text, folded, spans = self._prepare(written)
                if all(piece in folded for piece in pieces):
                    starts = [(folded.count(" ", 0, folded.index(piece)), piece.count(" ") - 2) for piece in pieces]
                    found = (_widen(text, spans[start][0], spans[start + more][1]) for start, more in starts)
                    return Passage(" … ".join(dict.fromkeys(found)), source, date)
        return None


def confirm_quote(quote: str, passages: Sequence[Passage]) -> Passage | None:
    """Confirm a single quote, as `Quotable.confirm` does.

    Example: `confirm_quote("tickets are on sale", ctx.ledger.passages)`
    """
    return Quotable(passages).confirm(quote)


def to_plain_line(text: str) -> str:
    """Return a text without its markup and on one line, which is the form in which quotes are looked for."""
    return " ".join(strip_markup(text).split())


def find_surroundings(quote: str, passages: Sequence[Passage]) -> tuple[str, str]:
    """Return the words before and after a quote in its passage. One that is made of several pieces has none."""
    for passage in passages:
        before, found, after = to_plain_line(passage.text).partition(quote)
        if found:
            if len(before) > SURROUNDINGS:
                before = "…" + re.sub(r"^\S{0,20} ", "", before[-SURROUNDINGS:])
            if len(after) > SURROUNDINGS:
                after = re.sub(r" \S{0,20}$", "", after[:SURROUNDINGS]) + "…"
            return before.strip(), after.strip()
    return "", ""


def escape_markdown(text: str) -> str:
    """Escape a page's words, so that they make no link, no citation and no formula. An escaped bracket would be one."""
    return re.sub(r"[\\`*_<~|]|\$(?=.*\$)|^[#>+-]", r"\\\g<0>", text.replace("[", "(").replace("]", ")"))


def _prepare(written: str) -> tuple[str, str, list[tuple[int, int]]]:
    text = unicodedata.normalize("NFC", strip_markup(written))
    return text, *_fold(text)


def _fold(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Return a text's letters and numbers with a space around each, and where each stands in the text."""
    tokens = [match for match in _TOKEN.finditer(unicodedata.normalize("NFC", text)) if match[1]]
    return f" {' '.join(match[1].casefold() for match in tokens)} ", [match.span() for match in tokens]


def _widen(text: str, start: int, end: int) -> str:
    """Widen a part of a text to whole sentences, with an ellipsis where one runs on for too long."""
    low, high = max(start - MAX_WIDENING, 0), end + MAX_WIDENING
    cuts = [0, len(text), *(match.end() for match in SENTENCE_END.finditer(text, low, high))]
    cuts += [offset + 1 for offset, character in enumerate(text[low:high], low) if character == "\n"]
    first, last = max(cut for cut in cuts if cut <= start), min(cut for cut in cuts if cut >= end)
    opening, closing = "…" if first < low else "", "…" if last > high else ""
    return opening + " ".join(text[max(first, low) : min(last, high)].split()) + closing
