"""Ranks retrieved passages against a query with BM25."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from memory.terms import terms
from strategies.records import Passage

K1, B = 1.2, 0.5


def scores(query: str, texts: Sequence[str]) -> list[float]:
    bags = [Counter(terms(text)) for text in texts]
    mean_length = sum(bag.total() for bag in bags) / max(len(bags), 1) or 1
    totals = [0.0] * len(bags)
    for term in dict.fromkeys(terms(query)):
        holders = [i for i, bag in enumerate(bags) if term in bag]
        rarity = math.log(1 + (len(bags) + 1) / (len(holders) + 0.5))
        for i in holders:
            count = bags[i][term]
            totals[i] += rarity * count / (count + K1 * (1 - B + B * bags[i].total() / mean_length))
    return totals


def rank(query: str, passages: Iterable[Passage]) -> list[Passage]:
    """The distinct passages, best first. Equals keep their order, which is the search engine's."""
    distinct = list(dict.fromkeys(passages))
    # A title says what the whole passage is about, so it counts twice.
    found = scores(query, [f"{p.source.title} {p.source.title} {p.text}" for p in distinct])
    return [passage for _, passage in sorted(zip(found, distinct, strict=True), key=lambda pair: -pair[0])]
