"""This module finds past turns by their words, and shows where the words are."""

import re
import unicodedata
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Row, case, func, literal, select

from askhop.core.terms import (
    SPACED_WORD,
    UNSPACED,
    Words,
    detect_languages,
    query_words,
    split_words,
    stem_in,
    stop_words,
    terms,
)
from memory.database import Connection
from memory.search import index
from memory.search.index_schema import entries, postings

MAX_TERMS = 32
MIN_START = 3
"""A word of a query finds the words that start with it, if it has this many letters."""
MAX_COMPLETIONS = 50

MatchSpan = tuple[int, int]

_PIECE = re.compile(rf"[{UNSPACED}]|{SPACED_WORD}")
_PAIR = re.compile(rf"[{UNSPACED}]{{2}}")
_ACCENTS = re.compile(r"[\u0300-\u036f]+")
_ENDINGS = "able al ance ant ate ation ed ence ent ful ible ic ing ion ism ity ive ize ly ment ness ous".split()  # noqa: SIM905


async def search(db: Connection, memory_owner: str | None, query: str, *, limit: int, offset: int = 0) -> list[int]:
    """Return the ids of an owner's turns, or with None of everyone's, that have all the words, and then any."""
    # The empty string keeps the database from choosing the index on the kind, over the one on the words.
    found = await rank(db, memory_owner, query, entries.c.kind + "" == "turn", limit=limit, offset=offset)
    return [row.ref for row in found]


async def rank(
    db: Connection, memory_owner: str | None, query: str, *conditions: ColumnElement[bool], limit: int, offset: int = 0
) -> Sequence[Row[str, int, int, int]]:
    """Rank the index's entries. Each row has `kind`, `ref`, `group_id`, and in `held` how many of the words it has."""
    exact, stops = list_words(query), stop_words(query)[:MAX_TERMS]
    # Nearly every entry has a stop word, so ordering by those is slow. It is worth that only beside a single word.
    stops = stops if len(query_words(query)) <= 1 else []
    words = {word: set(forms) for word, forms in exact.items()}
    for word, start in list_starts(query).items():
        words[word] |= _guess_stems(start) | await _complete(db, memory_owner, start)
    holders = await index.count_document_frequencies(db, memory_owner, set(stops).union(*words.values()))
    words = {word: holders.keys() & forms for word, forms in words.items() if holders.keys() & forms}
    if not words:
        return []
    total, mean_length = await index.measure_corpus(db, memory_owner)
    # A word counts once, so its stem in a further language adds nothing, and nor does a word that only starts so.
    weights = {
        term: index.compute_idf(count, total) if term in exact or term in stops else 0
        for term, count in holders.items()
    }
    scored = index.select_scores(memory_owner, weights, mean_length)
    # Stop words beside another word only order the entries that it finds.
    held_stops = func.count(case((postings.c.term.in_(stops), 1))) if stops else literal(0)
    found = scored.add_columns(index.count_words(words).label("held"), held_stops.label("stops")).subquery()
    ranked = select(entries.c.kind, entries.c.ref, entries.c.group_id, found.c.held)
    ranked = ranked.join(found, found.c.entry_id == entries.c.id).where(found.c.held > 0, *conditions)
    order = found.c.held.desc(), found.c.stops.desc(), found.c.score.desc(), entries.c.ref.desc(), entries.c.kind
    return (await db.execute(ranked.order_by(*order).limit(limit).offset(offset))).all()


def list_words(query: str) -> Words:
    """Return the words that a query looks for. Stop words count only where it has no others."""
    return dict(list((query_words(query) or {term: {term} for term in stop_words(query)}).items())[:MAX_TERMS])


def list_starts(query: str) -> dict[str, str]:
    """Return, as they were typed, those of a query's words that may be the start of another. Numbers are whole."""
    words, starts = list_words(query), {}
    for typed in split_words(query):
        own = terms(typed)
        if len(typed) >= MIN_START and len(own) == 1 and own[0] in words and not typed.isdigit():
            starts[own[0]] = fold(typed)
    return starts


def fold(text: str) -> str:
    """Return a text without capitals and accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


async def _complete(db: Connection, memory_owner: str | None, start: str) -> set[str]:
    """Return the indexed terms that start so."""
    term = postings.c.term
    starting = select(term).where(postings.c.owner_id.in_(index.owner_ids(memory_owner)), term > start)
    # This character follows every alphabet's letters, by code point and in a language's collation alike.
    starting = starting.where(term < start + "\u9fa5").distinct().order_by(term)
    return {found for found in await db.scalars(starting.limit(MAX_COMPLETIONS)) if found.startswith(start)}


def _guess_stems(start: str) -> set[str]:
    """Return the stems of English words that were cut inside their ending, as the index has "run" for "runni"."""
    rests = (ending[n:] for ending in _ENDINGS for n in range(1, len(ending)) if start.endswith(ending[:n]))
    return {stem for rest in rests for stem in terms(start + rest)}


def snippet(text: str, query: str, width: int) -> tuple[str, list[MatchSpan]]:
    """Return one line of at most `width` characters around the best match, and where the query's words are in it."""
    text = " ".join(text.split())
    matches = _matches(text, query)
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


def _matches(text: str, query: str) -> dict[MatchSpan, str]:
    """Return where each of a query's words is in a text, in order."""
    found, starts = {}, list_starts(query)
    wanted = {term: word for word, forms in list_words(query).items() for term in forms}
    languages = detect_languages(text)
    for piece in _PIECE.finditer(text):
        start, end = piece.span()
        for word, typed in starts.items():
            if fold(piece[0]).startswith(typed):
                found[start, end] = word
        for term in wanted.keys() & ([*terms(piece[0]), *stem_in(languages, piece[0])] or stop_words(piece[0])):
            found[start, end] = wanted[term]
        if (pair := text[start : start + 2]) in wanted and _PAIR.fullmatch(pair):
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
