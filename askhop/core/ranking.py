"""This module is the one ranker of texts in memory, such as retrieved passages. It scores them by BM25."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from askhop.core.records import Passage
from askhop.core.terms import Words, language_stems, query_words, terms

T = TypeVar("T")

K1, B = 1.2, 0.5


class Ranker:
    """A ranker tokenizes some texts once, and then scores them against any number of queries."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._bags = [Counter(terms(text) + language_stems(text)) for text in texts]
        self._lengths = [bag.total() for bag in self._bags]
        self._mean_length = sum(self._lengths) / max(len(self._bags), 1) or 1

    def score(self, words: Words) -> list[float]:
        """Return each text's score for the words of a query, which is 0 if it has none of them."""
        totals = [0.0] * len(self._bags)
        for forms in words.values():
            holders = [i for i, bag in enumerate(self._bags) if not bag.keys().isdisjoint(forms)]
            rarity = math.log(1 + (len(self._bags) + 1) / (len(holders) + 0.5))
            for i in holders:
                count = max(self._bags[i][term] for term in forms)
                totals[i] += rarity * count / (count + K1 * (1 - B + B * self._lengths[i] / self._mean_length))
        return totals


def scores(query: str, texts: Sequence[str]) -> list[float]:
    """Score each text against one query."""
    return Ranker(texts).score(query_words(query)) if texts else []


def sort_by_relevance(query: str, items: Sequence[T], text: Callable[[T], str], *, matching: bool = False) -> list[T]:
    """Sort items, best first and equals in order. With `matching`, those that share no term are left out."""
    scored = zip(scores(query, [text(item) for item in items]), items, strict=True)
    return [item for score, item in sorted(scored, key=lambda pair: -pair[0]) if score or not matching]


def rank(query: str, passages: Iterable[Passage]) -> list[Passage]:
    """Return the distinct passages, with the best match for the query first."""
    # A title says what the whole passage is about, so it counts twice.
    return sort_by_relevance(
        query, list(dict.fromkeys(passages)), lambda p: f"{p.source.title} {p.source.title} {p.text}"
    )
