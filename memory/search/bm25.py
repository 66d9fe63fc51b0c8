"""BM25 over the index. The database adds it up, so that only the best entries leave it."""

import math
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, case, func, select

from memory.database import Connection
from memory.search.index import match_terms, owner_ids
from memory.search.index_schema import entries, postings

K1, B = 1.2, 0.4
# Counted as if the scope had this many more entries, since a word is not common for being in two entries out of two.
PRIOR_ENTRIES = 10


async def count_document_frequencies(db: Connection, memory_owner: str | None, wanted: Iterable[str]) -> dict[str, int]:
    """How many entries hold each term. A term that none holds is left out."""
    rows = await db.execute(
        select(postings.c.term, func.count()).where(match_terms(memory_owner, wanted)).group_by(postings.c.term)
    )
    return dict(rows.all())


async def measure_corpus(db: Connection, memory_owner: str | None) -> tuple[int, float]:
    """The number of entries, and their mean length."""
    query = select(func.count(), func.avg(entries.c.length)).where(entries.c.owner_id.in_(owner_ids(memory_owner)))
    count, length = (await db.execute(query)).one()
    return count, float(length or 1)


def compute_idf(holders: int, total: int) -> float:
    """Steeper than the usual IDF: in chat, one rare word says more than several everyday ones."""
    return math.pow(math.log((total + PRIOR_ENTRIES) / (holders + 0.5)), 1.5)


def term_score(weights: dict[str, float], mean_length: float) -> ColumnElement[float]:
    """What a posting adds to its entry's score. A term held once adds about its weight."""
    damping = K1 * (1 - B) + K1 * B / mean_length * postings.c.length
    return case(weights, value=postings.c.term) * (K1 + 1) * postings.c.times / (damping + postings.c.times)


def select_scores(memory_owner: str | None, weights: dict[str, float], mean_length: float) -> Select[int, float]:
    """Each `entry_id` that holds any of the terms, and its `score`."""
    score = func.sum(term_score(weights, mean_length)).label("score")
    return select(postings.c.entry_id, score).where(match_terms(memory_owner, weights)).group_by(postings.c.entry_id)
