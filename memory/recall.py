"""Ranks what a scope remembers against a question.

An entry's own match is its BM25 score, plus its closeness in meaning if there are vectors. To that comes credit from
the entries around it and from its conversation or document, and then a lift if the question names its speaker or date.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Integer, Row, Select, bindparam, select

from memory import bm25, dates, vectors
from memory.cues import cues
from memory.database import Connection
from memory.dates import DAY, Period
from memory.index import Kind, as_speaker, entries, scope_ids
from memory.terms import terms
from memory.vectors import Vector

MAX_TERMS = 16
CANDIDATES = 100

# To count at all, an entry has this share of the weight of the question's terms, or is this close in meaning.
MIN_MATCH, MIN_CLOSENESS = 0.1, 0.15
MEANING = 1.0
# The share of a match that goes to the entries so many places after it.
NEIGHBOURS = {-2: 0.2, -1: 0.3, 1: 0.5, 2: 0.3}
SITTING = 0.5
NAMED_SPEAKER, NAMED_DATE = 2.0, 3.0
# People tell of things some days after they happen.
TOLD_WITHIN = 7 * DAY


@dataclass(frozen=True)
class Hit:
    kind: Kind
    ref: int
    score: float


async def recall(
    db: Connection,
    scope: str,
    query: str,
    *,
    limit: int,
    now: float,
    kinds: Collection[Kind] = ("turn", "fact", "passage"),
    vector: Vector | None = None,
) -> list[Hit]:
    """The relevant entries, best first."""
    period, undated = dates.period(query, now)
    # As a plain condition, the kind would draw SQLite to an index of every scope's entries.
    usable = (entries.c.kind + "").in_(kinds) & ~entries.c.withheld
    if not cues(undated):
        return await _latest(db, scope, period, usable, limit) if period and cues(query) and "?" in query else []
    wanted = cues(query)
    holders = await bm25.holders(db, scope, [*wanted, *map(as_speaker, wanted)])
    speakers = {term for term in wanted if as_speaker(term) in holders}
    wanted = {term: weight for term, weight in wanted.items() if term not in speakers} or wanted
    told = period and (period[0] - DAY / 2, period[1] + TOLD_WITHIN)

    matches = await _by_words(db, scope, wanted, holders, usable, told)
    if vector:
        near = await vectors.nearest(db, scope, vector, CANDIDATES)
        for id_, closeness in near.items():
            if closeness >= MIN_CLOSENESS or (id_ in matches and closeness > 0):
                matches[id_] = matches.get(id_, 0) + MEANING * closeness / max(near.values())
    matched = (await db.execute(_WITH_NEIGHBOURS.where(usable), {"ids": list(matches)})).all()
    scores = _with_context(matches, matched)
    found = await db.execute(select(entries).where(entries.c.id.in_(scores), usable).order_by(entries.c.id.desc()))
    hits = [Hit(row.kind, row.ref, scores[row.id] * _lift(row, speakers, told)) for row in found]
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


async def _by_words(
    db: Connection,
    scope: str,
    wanted: dict[str, float],
    holders: dict[str, int],
    usable: ColumnElement[bool],
    told: Period | None,
) -> dict[int, float]:
    """The best entries' ids and their BM25 scores, as shares of the highest."""
    total, mean_length = await bm25.size(db, scope)
    weights = {term: wanted[term] * bm25.rarity(holders[term], total) for term in wanted if term in holders}
    weights = dict(sorted(weights.items(), key=lambda item: -item[1])[:MAX_TERMS])
    if not weights:
        return {}
    scored = bm25.scored(scope, weights, mean_length).subquery()
    enough = scored.c.score >= MIN_MATCH * sum(weights.values())
    query = select(scored).join(entries, entries.c.id == scored.c.entry_id).where(usable, enough)
    lifted = (
        scored.c.score * (1 + (NAMED_DATE - 1) * entries.c.at.between(*told).cast(Integer)) if told else scored.c.score
    )
    rows = (await db.execute(query.order_by(lifted.desc(), entries.c.id.desc()).limit(CANDIDATES))).all()
    best = max((row.score for row in rows), default=1)
    return {row.entry_id: row.score / best for row in rows}


def _with_context(matches: dict[int, float], matched: Sequence[Row[Any]]) -> dict[int, float]:
    """A reply seldom repeats the words of what it answers, and a sitting keeps to its subjects."""
    sittings: dict[tuple[str, int], float] = defaultdict(float)
    for id_, kind, group, *_ in matched:
        sittings[kind, group] = max(sittings[kind, group], matches[id_])
    scores: dict[int, float] = {}
    for id_, kind, group, *neighbours in matched:
        shares = dict(zip(neighbours, NEIGHBOURS.values(), strict=True)) if group else {}
        sitting = SITTING * (sittings[kind, group] if group else matches[id_])
        for other, share in (shares | {id_: 1}).items():
            if other:
                scores[other] = scores.get(other, sitting) + share * matches[id_]
    return scores


def _lift(entry: Row[Any], speakers: set[str], told: Period | None) -> float:
    by_speaker = NAMED_SPEAKER if speakers and not speakers.isdisjoint(terms(entry.speaker)) else 1
    return by_speaker * (NAMED_DATE if told and told[0] <= entry.at <= told[1] else 1)


async def _latest(db: Connection, scope: str, period: Period, usable: ColumnElement[bool], limit: int) -> list[Hit]:
    """For a question with a date and no subject: "What did we discuss yesterday?"."""
    then = entries.c.scope_id.in_(scope_ids(scope)), entries.c.at.between(*period)
    rows = await db.execute(select(entries).where(*then, usable).order_by(entries.c.at.desc()).limit(limit))
    return [Hit(row.kind, row.ref, 1.0) for row in rows]


def _neighbour(places: int) -> Select[Any]:
    other = entries.alias()
    beside = other.c.group_id == entries.c.group_id, other.c.kind == entries.c.kind
    side = other.c.ref > entries.c.ref if places > 0 else other.c.ref < entries.c.ref
    nearest_first = other.c.ref if places > 0 else other.c.ref.desc()
    same_scope = other.c.scope_id == entries.c.scope_id
    return select(other.c.id).where(*beside, side, same_scope).order_by(nearest_first).offset(abs(places) - 1).limit(1)


_WITH_NEIGHBOURS = select(
    entries.c.id, entries.c.kind, entries.c.group_id, *(_neighbour(places).scalar_subquery() for places in NEIGHBOURS)
).where(entries.c.id.in_(bindparam("ids", expanding=True)))
