"""Ranks a handful of texts, such as retrieved passages, against a query with BM25."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from askhop.core.records import Passage
from askhop.core.terms import language_stems, query_words, terms

T = TypeVar("T")

K1, B = 1.2, 0.5


def scores(query: str, texts: Sequence[str]) -> list[float]:
    if not texts:
        return []
    bags = [Counter(terms(text) + language_stems(text)) for text in texts]
    mean_length = sum(bag.total() for bag in bags) / len(bags) or 1
    totals = [0.0] * len(bags)
    for forms in query_words(query).values():
        holders = [i for i, bag in enumerate(bags) if not bag.keys().isdisjoint(forms)]
        rarity = math.log(1 + (len(bags) + 1) / (len(holders) + 0.5))
        for i in holders:
            count = max(bags[i][term] for term in forms)
            totals[i] += rarity * count / (count + K1 * (1 - B + B * bags[i].total() / mean_length))
    return totals


def sort_by_relevance(query: str, items: Sequence[T], text: Callable[[T], str], *, matching: bool = False) -> list[T]:
    """Equals keep their order. With `matching`, what shares no term with the query is left out."""
    scored = zip(scores(query, [text(item) for item in items]), items, strict=True)
    return [item for score, item in sorted(scored, key=lambda pair: -pair[0]) if score or not matching]


def rank(query: str, passages: Iterable[Passage]) -> list[Passage]:
    # A title says what the whole passage is about, so it counts twice.
    return sort_by_relevance(
        query, list(dict.fromkeys(passages)), lambda p: f"{p.source.title} {p.source.title} {p.text}"
    )
