"""This module is a person's search of their past: by titles, words and their starts, files, and dates.

Titles and the names of files are short, and are read whole for each search. So they have no index to keep or erase.
"""

import calendar
import heapq
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from itertools import islice
from typing import Literal

from sqlalchemy import ColumnElement, Text, cast, func, select, true

from askhop.core.markdown import to_plain_text
from askhop.core.terms import UNSPACED, split_words
from memory import conversations, schema, turns
from memory.conversations import Conversation
from memory.database import Connection
from memory.search import turn_search
from memory.search.index_schema import entries
from memory.search.periods import Period, parse_period
from memory.search.turn_search import fold, list_starts, list_words

RANKED = 200
"""At least this many entries of the index are ranked, so that the pages of one search fit together."""

_MONTH_NAMES = frozenset(name.lower() for name in calendar.month_name if name)
_ENDINGS = ("", "s", "e", "es", "ed", "ing")
_UNSPACED = re.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class SearchResult:
    """A SearchResult is a conversation, a turn or a file that a search has found."""

    conversation: Conversation
    turn_id: int
    """This turn has the words, or brought or made the file. It is 0 if only the title or the date matches."""
    file: str
    """This is the file's name, if the words are in that name or in the file."""
    text: str
    """The words are in this text, which is for `turn_search.snippet`. It is "" for a title, a date or a name."""


@dataclass(frozen=True)
class _Hit:
    held: int
    """It has this many of the query's words."""
    conversation_id: int
    kind: Literal["conversation", "name", "passage", "turn"] = "conversation"
    turn_id: int = 0
    file: str = ""
    passage_id: int = 0


async def search(
    db: Connection, memory_owner: str, query: str, *, limit: int, offset: int = 0, zone: tzinfo | None = None
) -> list[SearchResult]:
    """Return a page of matches. Those with more of the words come first, and among equals titles and names.

    A date in the query, such as "March" or "last week", stands for that time in `zone`, and for its own words too.
    """
    wanted = offset + limit
    hits = await _find(db, memory_owner, query, None, wanted)
    period, rest = _split_date(query, zone)
    if period:
        date_words = len(list_words(query)) - len(list_words(rest))
        dated = await _find(db, memory_owner, rest, period, wanted)
        hits = [*(replace(hit, held=hit.held + date_words) for hit in dated), *hits]
    return await _load(db, memory_owner, _merge(hits)[offset:wanted])


def _split_date(query: str, zone: tzinfo | None) -> tuple[Period | None, str]:
    """Return the time that a query names, and the rest of it. In a search, a month's name alone is a date too."""
    shift = (datetime.now(UTC).astimezone(zone).utcoffset() or UTC.utcoffset(None)).total_seconds()
    # `parse_period` knows a year and month in figures only as Chinese writes them.
    query = re.sub(r"\b(\d{4})-(\d\d)\b(?!-)", r"\1年\2月", query)
    period, rest = parse_period(query, time.time() + shift)
    month = next((word for word in split_words(query) if word.lower() in _MONTH_NAMES), None)
    if month and not period:
        period, rest = parse_period(query.replace(month, f"in {month}", 1), time.time() + shift)
    return period and (period[0] - shift, period[1] - shift), rest


async def _find(db: Connection, memory_owner: str, query: str, period: Period | None, wanted: int) -> list[_Hit]:
    """Find titles, then names of files, and then texts. With a period and no words, find all its conversations."""
    table, documents, files = schema.conversations, schema.documents, schema.turn_files
    chosen = (table.c.memory_owner == memory_owner) & (
        _is_within(table.c.started_at, period) | _is_within(table.c.updated_at, period)
    )
    if not list_words(query):
        latest = select(table.c.id).where(chosen).order_by(table.c.updated_at.desc()).limit(wanted)
        return [_Hit(0, one) for one in await db.scalars(latest)] if period else []
    # A title is one line. As one text, the titles load several times faster than as rows.
    joined = (func.aggregate_strings(column, "\n") for column in (cast(table.c.id, Text), table.c.title))
    ids, titles = (text or "" for text in (await db.execute(select(*joined).where(chosen))).one())
    by_id = dict(zip(map(int, ids.split()), map(fold, titles.split("\n")), strict=False))
    hits = [_Hit(held, id_) for id_, held in islice(_rank_names(by_id, query), wanted)]

    of_turns = select(schema.turns.c.conversation_id, schema.turns.c.id.label("turn_id")).select_from
    uploaded = of_turns(documents.join(schema.turns)).add_columns(documents.c.name, documents.c.id)
    uploaded = uploaded.where(documents.c.memory_owner == memory_owner, _is_within(documents.c.saved_at, period))
    uploads = {row.id: row for row in await db.execute(uploaded)}
    made = of_turns(schema.attachments.join(files).join(schema.turns)).add_columns(files.c.name)
    made = made.where(schema.attachments.c.memory_owner == memory_owner, files.c.role.in_(["sent", "kept"]))
    named = [*uploads.values(), *await db.execute(made.where(_is_within(schema.turns.c.asked_at, period)))]
    named.sort(key=lambda row: row.turn_id)
    for n, held in _rank_names({n: fold(row.name) for n, row in enumerate(named)}, query):
        hits.append(_Hit(held, named[n].conversation_id, "name", named[n].turn_id, named[n].name))

    # A long file has many passages that match, and they make one hit.
    limit = RANKED
    while True:
        ranked = await turn_search.rank(db, memory_owner, query, _is_within(entries.c.at, period), limit=limit)
        texts = []
        for kind, ref, group_id, held in ranked:
            if kind == "turn":
                texts.append(_Hit(held, group_id, "turn", ref))
            elif upload := uploads.get(group_id):
                texts.append(_Hit(held, upload.conversation_id, "passage", upload.turn_id, upload.name, ref))
        if len(ranked) < limit or len(_merge(texts)) >= wanted:
            return hits + texts
        limit *= 8


def _is_within(column: ColumnElement[float], period: Period | None) -> ColumnElement[bool]:
    # The sum keeps the database from choosing an index on the time, over the one on the words.
    return (column + 0 >= period[0]) & (column + 0 < period[1]) if period else true()


def _rank_names(folded: Mapping[int, str], query: str) -> Iterator[tuple[int, int]]:
    """Yield the key of each folded name that has any of a query's words, and how many. Among equals, high keys lead.

    Splitting a name into words is slow. So names queue by how many of the words they contain anywhere, which is an
    upper bound, and each is split only when it comes to the front.
    """
    starts, bounds = list_starts(query), Counter[int]()
    stems = {word: fold(word).removeprefix("_") for word in list_words(query)}
    for word, stem in stems.items():
        start = starts.get(word)
        bounds.update(key for key, name in folded.items() if stem in name or (start and start in name))

    def has_word(name: str, word: str) -> bool:
        if _UNSPACED.match(word):
            return stems[word] in name
        if word not in starts:
            return stems[word] in split_words(name)
        forms = [stems[word] + ending for ending in _ENDINGS]
        return any(one in forms or one.startswith(starts[word]) for one in split_words(name))

    queue = [(-bound, -key, False) for key, bound in bounds.items()]
    heapq.heapify(queue)
    while queue:
        count, place, is_exact = heapq.heappop(queue)
        if is_exact:
            yield -place, -count
        elif held := sum(has_word(folded[-place], word) for word in stems):
            heapq.heappush(queue, (-held, place, True))


def _merge(hits: list[_Hit]) -> list[_Hit]:
    """Order hits, and list each thing once. A title takes in its conversation's best hit, and a name its file's."""
    merged: list[_Hit] = []
    open_titles: dict[int, int] = {}
    places: dict[tuple[int, int, str], int] = {}
    listed: set[int] = set()
    for hit in sorted(hits, key=lambda hit: -hit.held):
        key = hit.conversation_id, hit.turn_id, hit.file
        if key in places:
            if merged[places[key]].kind == "name" and hit.kind == "passage":
                merged[places[key]] = hit
        elif hit.turn_id and hit.conversation_id in open_titles:
            places[key] = open_titles.pop(hit.conversation_id)
            merged[places[key]] = hit
        elif hit.turn_id or hit.conversation_id not in listed:
            places[key] = len(merged)
            if not hit.turn_id:
                open_titles[hit.conversation_id] = len(merged)
            merged.append(hit)
        listed.add(hit.conversation_id)
    return merged


async def _load(db: Connection, memory_owner: str, hits: list[_Hit]) -> list[SearchResult]:
    owned = await conversations.by_id(db, memory_owner, {hit.conversation_id for hit in hits})
    found = await turns.by_id(db, [hit.turn_id for hit in hits if hit.kind == "turn"])
    texts = {turn.id: replace(turn, answer=turn.error or _strip_markdown(turn.answer)).search_text for turn in found}
    wanted = schema.passages.c.id.in_([hit.passage_id for hit in hits])
    passages = dict((await db.execute(select(schema.passages.c.id, schema.passages.c.text).where(wanted))).all())
    return [
        SearchResult(
            owned[hit.conversation_id],
            hit.turn_id,
            hit.file,
            texts.get(hit.turn_id, "") if hit.kind == "turn" else passages.get(hit.passage_id, ""),
        )
        for hit in hits
        if hit.conversation_id in owned
    ]


def _strip_markdown(answer: str) -> str:
    return " ".join(to_plain_text(line.lstrip("#>| ")) for line in answer.splitlines() if line.strip("`|-: "))
