"""This module finds past turns by their words, and shows where the words are."""

import re

from sqlalchemy import case, func, select

from askhop.core.terms import SPACED_WORD, UNSPACED, Words, detect_languages, query_words, stem_in, stop_words, terms
from memory.database import Connection
from memory.search import index
from memory.search.index_schema import entries, postings

MAX_TERMS = 32

MatchSpan = tuple[int, int]

_PIECE = re.compile(rf"[{UNSPACED}]|{SPACED_WORD}")


async def search(db: Connection, memory_owner: str | None, query: str, *, limit: int, offset: int = 0) -> list[int]:
    """Return the ids of an owner's turns, or with None of everyone's, that have all the words, and then any."""
    words = _limit_words(query_words(query), query)
    holders = await index.count_document_frequencies(
        db, memory_owner, set(stop_words(query)[:MAX_TERMS]).union(*words.values())
    )
    words = {word: holders.keys() & forms for word, forms in words.items() if holders.keys() & forms}
    if not words:
        return []
    total, mean_length = await index.measure_corpus(db, memory_owner)
    # A word counts once, so its stem in a further language adds nothing.
    weights = {term: 0 if ":" in term else index.compute_idf(count, total) for term, count in holders.items()}
    # Stop words beside other words only order the turns that those find.
    held, stops = index.count_words(words), func.count(case((postings.c.term.in_(stop_words(query)[:MAX_TERMS]), 1)))
    scored = index.select_scores(memory_owner, weights, mean_length).add_columns(
        held.label("held"), stops.label("stops")
    )
    found = scored.having(held > 0).subquery()
    turns = select(entries.c.ref).join(found, found.c.entry_id == entries.c.id).where(entries.c.kind + "" == "turn")
    order = found.c.held.desc(), found.c.stops.desc(), found.c.score.desc(), entries.c.ref.desc()
    return list(await db.scalars(turns.order_by(*order).limit(limit).offset(offset)))


def snippet(text: str, query: str, width: int) -> tuple[str, list[MatchSpan]]:
    """Return one line of at most `width` characters around the best match, and where the query's words are in it."""
    text = " ".join(text.split())
    matches = _matches(text, _limit_words(query_words(query), query))
    start, end = (0, len(text)) if len(text) <= width else _window(text, matches, max(width - 2, 1))
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    shift = len(before) - start
    spans: list[MatchSpan] = []
    for first, last in matches:
        if start <= first < end:
            touching = spans and spans[-1][1] >= first + shift
            spans.append((spans.pop()[0] if touching else first + shift, min(last, end) + shift))
    return before + text[start:end] + after, spans


def _limit_words(words: Words, query: str) -> Words:
    return dict(list((words or {term: {term} for term in stop_words(query)}).items())[:MAX_TERMS])


def _matches(text: str, words: Words) -> dict[MatchSpan, str]:
    """Return where each of the words is in a text, in order."""
    found = {}
    wanted = {term: word for word, forms in words.items() for term in forms}
    languages = detect_languages(text)
    for piece in _PIECE.finditer(text):
        start, end = piece.span()
        for term in wanted.keys() & ([*terms(piece[0]), *stem_in(languages, piece[0])] or stop_words(piece[0])):
            found[start, end] = wanted[term]
        if re.fullmatch(rf"[{UNSPACED}]{{2}}", pair := text[start : start + 2]) and pair in wanted:
            found[start, start + 2] = pair
    return found


def _window(text: str, matches: dict[MatchSpan, str], room: int) -> MatchSpan:
    """Return the stretch that shows the most distinct terms, cut between words where there are spaces."""
    lead = room // 4
    spans = list(matches)

    def shown(i: int) -> int:
        return len({matches[span] for span in spans[i : i + room] if span[1] <= spans[i][0] + room - lead})

    first, last = spans[max(range(len(spans)), key=shown)] if spans else (0, 0)
    start = max(0, min(first - lead, len(text) - room))
    end = start + room
    if start and (space := text.find(" ", start - 1, first)) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(last, end - lead), end + 1)) >= 0:
        end = space
    return start, end
