"""This module ranks an owner's turns and passages against a question.

An entry matches by its terms (BM25) and, with vectors, by its meaning. A short one may borrow what it lacks from the
entries beside it. Last, it is lifted if the question names its speaker or its date.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ScalarSelect, bindparam, case, func, select

from askhop.core.terms import Words, characters, query_words, terms
from memory.database import Connection
from memory.search import index, periods, vectors
from memory.search.index import Kind, as_speaker, match_terms, owner_ids
from memory.search.index_schema import entries, memory_owners, postings
from memory.search.periods import DAY, Period
from memory.search.vectors import Vector

MAX_TERMS, CANDIDATES = 12, 100
# The terms that an entry holds must have at least these shares of the question's weight, and of its rarest word's.
MIN_MATCH, MIN_MATCH_OF_RAREST = 0.05, 0.25
# Meaning alone finds nothing unless something is this close.
MIN_SIMILARITY = 0.25
# The closest meaning counts this much, where the best match of terms counts 1.
EMBEDDING_WEIGHT = 0.6
# The share of a match that an entry lends to the one at this distance after it. A reply seldom repeats the question.
NEIGHBOUR_WEIGHTS = {-2: 0.4, -1: 0.5, 1: 0.7, 2: 0.5}
# An entry with more terms than this says more of what it is about, and borrows less.
SHORT = 25
# What a word counts in another form, and what it counts to be from the time that is asked about.
OTHER_FORM, IN_PERIOD = 0.7, 0.6
SPEAKER_BOOST, DATE_BOOST = 2, 3
# People tell of things some days after they happen.
TOLD_WITHIN = 7 * DAY

MAX_QUERY_TERMS = 200
# A Chinese character alone is weaker evidence than a pair.
CHARACTER_WEIGHT = 0.3

_TALKING = frozenset(terms("say talk discuss mention ask remember remind recall 说 聊 问"))
# Words of courtesy and words for talking say nothing of what is asked about.
_CHATTER = _TALKING.union(
    terms(
        """hi hello hey bye goodbye thanks thx cheers please sorry welcome ok okay yes yeah yep no nope not sure right
        fine good great nice cool awesome perfect wow oh ah hmm lol haha well much lot really get see up go tell
        morning afternoon evening night later again"""
    )
)
# Whatever the verb, "we", or "I" and "you" in the past, are the people in the conversation.
_OURSELVES = re.compile(
    r"\b(?:we|our|us)\b|\bwhat (?:was|got) \w+ed\b|\b(?:did|had|have|was|were)(?:n['’]t)? (?:i|you)\b"
    r"|\b(?:i|you) (?:\w+ed|told|gave|sent|wrote|chose|made|found|showed|had|was|were)\b|我们|咱|[我你].{0,12}[了过]",
    re.IGNORECASE,
)
_CHINESE_CHATTER = frozenset("的了是在我你您他她它们这那哪个什么怎样吗呢吧啊呀哦嗯哈好谢请不有没和也都就很说聊问过一")

Matches = dict[int, dict[str, float]]
"""Matches give, by entry id, what each term of the question scores there. The meaning counts as one more term."""

# Most messages share words only with turns that their prompt has already, and need no ranking.
_ANY_MATCH = (
    select(entries.c.id)
    .join_from(postings, entries, entries.c.id == postings.c.entry_id)
    .where(
        postings.c.owner_id == select(memory_owners.c.id).filter_by(name=bindparam("memory_owner")).scalar_subquery()
    )
    .where(postings.c.term.in_(bindparam("terms", expanding=True)), ~entries.c.hidden_from_model)
    .where((entries.c.kind != "turn") | entries.c.ref.not_in(bindparam("known", expanding=True)))
    .limit(1)
)


@dataclass(frozen=True)
class Hit:
    kind: Kind
    ref: int
    score: float


async def recall(
    db: Connection,
    memory_owner: str,
    query: str,
    *,
    limit: int,
    now: float,
    vector: Vector | None = None,
    known: Collection[int] = (),
    within: Period | None = None,
) -> list[Hit]:
    """Return the relevant entries, the best first. `known` are the ids of turns to leave out.

    `within` keeps to a period. With no words to match, all of that period is relevant, the newest first.
    """
    period, undated = (within, query) if within else periods.parse_period(query, now)
    looks_back = bool(period and not within and _is_about_conversation(query))
    if not (_extract_query_terms(undated) or within or looks_back):
        return []
    wanted = _extract_query_terms(query)
    forms = _weigh_forms(wanted, query_words(query))
    possible = [*wanted, *forms]
    if not (
        period
        or vector
        or await db.scalar(_ANY_MATCH, {"memory_owner": memory_owner, "terms": possible, "known": list(known)})
    ):
        return []
    holders = await index.count_document_frequencies(db, memory_owner, [*wanted, *forms, *map(as_speaker, wanted)])
    speakers = {term for term in wanted if as_speaker(term) in holders}
    told = period if within or looks_back else period and (period[0] - DAY / 2, period[1] + TOLD_WITHIN)

    matches: Matches = {}
    has_subject = not (period and speakers.issuperset(_extract_query_terms(undated)))
    if has_subject:
        subject = {term: weight for term, weight in wanted.items() if term not in speakers} or wanted
        held = {term: weight for term, weight in forms.items() if term in holders}
        matches = await _find_by_terms(db, memory_owner, subject | held, holders, told)
    if period and (looks_back or not has_subject):
        # A named period is wider than what was meant, so its middle is the surest part.
        dated = await _find_by_date(db, memory_owner, period, period[1] if within else sum(period) / 2)
        for id_, nearness in dated.items():
            matches.setdefault(id_, {})["(date)"] = IN_PERIOD * nearness
    if vector:
        _add_similarity(matches, await vectors.find_nearest(db, memory_owner, vector, CANDIDATES))
    if not matches:
        return []
    borrowed = await _borrow_from_neighbours(db, matches)

    hits, candidates = [], entries.c.id.in_(matches.keys() | borrowed.keys())
    for entry in await db.execute(select(entries).where(candidates, ~entries.c.hidden_from_model)):
        if (entry.kind == "turn" and entry.ref in known) or (within and not within[0] <= entry.at <= within[1]):
            continue
        own, lent = matches.get(entry.id, {}), borrowed.get(entry.id, {})
        share = min(1, SHORT * index.TEXT_WEIGHT / max(entry.length, 1))
        # A term counts once, where it is strongest.
        score = sum(max(own.get(term, 0), share * lent.get(term, 0)) for term in sorted(own | lent))
        score *= SPEAKER_BOOST if speakers and speakers.intersection(terms(entry.speaker)) else 1
        score *= DATE_BOOST if told and told[0] <= entry.at <= told[1] else 1
        hits.append(Hit(entry.kind, entry.ref, score))
    return sorted(hits, key=lambda hit: (-hit.score, -hit.ref))[:limit]


def _extract_query_terms(text: str) -> dict[str, float]:
    """Return the terms that are worth looking for, and how much each counts. Small talk has none."""
    found = dict.fromkeys(characters(text), CHARACTER_WEIGHT) | dict.fromkeys(terms(text), 1.0)
    meant = [term for term in found if term not in _CHATTER and not _CHINESE_CHATTER.issuperset(term)]
    # After a long paste, the question comes last.
    return {term: found[term] for term in meant[-MAX_QUERY_TERMS:]}


def _is_about_conversation(text: str) -> bool:
    """Return whether a text asks about earlier talk, as "What did we decide today?" does."""
    return bool(_OURSELVES.search(text)) or not _TALKING.isdisjoint(terms(text) + characters(text))


def _weigh_forms(wanted: dict[str, float], words: Words) -> dict[str, float]:
    """Return the other terms under which the wanted ones may be filed, with their weights."""
    return {form: OTHER_FORM for term in wanted for form in words.get(term, ()) if form not in wanted}


async def _find_by_date(db: Connection, memory_owner: str, period: Period, around: float) -> dict[int, float]:
    """Return a period's entries, and how near each is to a moment, from 0.8 to 1."""
    then = entries.c.owner_id.in_(owner_ids(memory_owner)), entries.c.at.between(*period), ~entries.c.hidden_from_model
    distance = func.abs(entries.c.at - around)
    rows = await db.execute(select(entries.c.id, distance).where(*then).order_by(distance).limit(CANDIDATES))
    return {id_: 1 - 0.2 * away / max(around - period[0], 1) for id_, away in rows}


async def _find_by_terms(
    db: Connection,
    memory_owner: str,
    wanted: dict[str, float],
    holders: dict[str, int],
    told: Period | None,
) -> Matches:
    total, mean_length = await index.measure_corpus(db, memory_owner)
    worth = {term: weight * index.compute_idf(holders.get(term, 1), total) for term, weight in wanted.items()}
    rarest = sorted(worth, key=lambda term: -worth[term])
    # A word of another language than English has two terms.
    limit = MAX_TERMS * (2 if any(":" in term for term in wanted) else 1)
    weights = {term: worth[term] for term in [term for term in rarest if term in holders][:limit]}
    if not weights:
        return {}
    held = func.sum(case(weights, value=postings.c.term)).label("held")
    scored = index.select_scores(memory_owner, weights, mean_length).add_columns(held).subquery()
    # Terms that no entry holds count here too: they show that the question is about something else.
    question_weight = sum(worth[term] for term in rarest[:limit])
    enough = scored.c.held >= max(MIN_MATCH * question_weight, MIN_MATCH_OF_RAREST * worth[rarest[0]])
    lifted = scored.c.score * case((entries.c.at.between(*told), DATE_BOOST), else_=1) if told else scored.c.score
    query = select(scored).join(entries, entries.c.id == scored.c.entry_id).where(~entries.c.hidden_from_model, enough)
    best = {
        row.entry_id: row.score
        for row in await db.execute(query.order_by(lifted.desc(), entries.c.id.desc()).limit(CANDIDATES))
    }
    matches: Matches = {id_: {} for id_ in best}
    highest = max(best.values(), default=1)
    parts = select(postings.c.entry_id, postings.c.term, index.term_score(weights, mean_length))
    for id_, term, score in await db.execute(
        parts.where(match_terms(memory_owner, weights), postings.c.entry_id.in_(best))
    ):
        matches[id_][term] = score / highest
    return matches


def _add_similarity(matches: Matches, nearest: dict[int, float]) -> None:
    closest = max(nearest.values(), default=1)
    for id_, closeness in nearest.items():
        if (id_ in matches and closeness > 0) or (closest >= MIN_SIMILARITY and closeness >= closest / 2):
            matches.setdefault(id_, {})["(meaning)"] = EMBEDDING_WEIGHT * closeness / closest


async def _borrow_from_neighbours(db: Connection, matches: Matches) -> Matches:
    """Return what the matches lend to the entries beside them."""
    borrowed: Matches = defaultdict(dict)
    lenders = select(entries.c.id, *_NEIGHBOURS).where(entries.c.id.in_(matches), ~entries.c.hidden_from_model)
    for lender, *neighbours in await db.execute(lenders):
        for id_, share in zip(neighbours, NEIGHBOUR_WEIGHTS.values(), strict=True):
            if id_:
                for term, score in matches[lender].items():
                    borrowed[id_][term] = max(borrowed[id_].get(term, 0), share * score)
    return borrowed


def _neighbour(distance: int) -> ScalarSelect[Any]:
    other = entries.alias()
    beside = [other.c[name] == entries.c[name] for name in ("group_id", "kind", "owner_id")]
    side = other.c.ref > entries.c.ref if distance > 0 else other.c.ref < entries.c.ref
    query = select(other.c.id).where(entries.c.group_id != 0, *beside, side)
    nearest_first = query.order_by(other.c.ref if distance > 0 else other.c.ref.desc())
    return nearest_first.offset(abs(distance) - 1).limit(1).scalar_subquery()


_NEIGHBOURS = [_neighbour(distance) for distance in NEIGHBOUR_WEIGHTS]
