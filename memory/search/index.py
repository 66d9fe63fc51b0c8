"""The search index records which terms each turn and passage holds. It is plain tables, and keeps no text.

Entries are scored with the BM25 of `askhop.core.ranking`, added up in SQL so that only the best leave the database.
"""

import asyncio
import json
import math
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BindParameter,
    ColumnElement,
    Integer,
    Select,
    bindparam,
    case,
    cast,
    delete,
    func,
    insert,
    literal,
    select,
    true,
    update,
)

from askhop.core.ranking import K1, B
from askhop.core.terms import Words, characters, detect_languages, stem_in, stop_words, terms
from memory.database import Connection
from memory.search.index_schema import entries, memory_owners, postings, removals, vectors
from memory.turns import QUOTE_SEARCHED, Turn

Kind = Literal["turn", "passage"]

TEXT_WEIGHT = 5
"""A word of a person's, or of a document, is counted this many times, and a word of an answer once.

Answers are long, and touch on much that their turn is not about.
"""

_INDEXED_TURNS = select(entries.c.ref).where(
    entries.c.kind == "turn", entries.c.ref.in_(bindparam("refs", expanding=True))
)


@dataclass(frozen=True)
class IndexEntry:
    """An IndexEntry is a turn or a passage, as it is indexed."""

    memory_owner: str
    kind: Kind
    ref: int
    """This is the row's id in turns or passages."""
    group: int
    """The group is a turn's conversation, a passage's document, or 0."""
    speaker: str
    at: float
    text: str
    language: str = ""
    """The writer's language stands in where the text shows none."""
    answer: str = ""


def entry_of(turn: Turn) -> IndexEntry:
    return IndexEntry(
        turn.memory_owner,
        "turn",
        turn.id,
        turn.conversation_id,
        turn.speaker,
        turn.asked_at,
        replace(turn, answer="").search_text,
        turn.language,
        turn.answer,
    )


async def add(db: Connection, new: Iterable[IndexEntry]) -> None:
    """Index entries. Each replaces any with its kind and ref, and stays hidden from the model if that one was."""
    batches: dict[tuple[str, Kind], dict[int, IndexEntry]] = {}
    for entry in new:
        batches.setdefault((entry.memory_owner, entry.kind), {})[entry.ref] = entry
    for (memory_owner, kind), batch in batches.items():
        rows, bags = zip(*await asyncio.to_thread(list, map(analyze, batch.values())), strict=True)
        ids = await insert_entries(db, memory_owner, kind, rows)
        await insert_postings(db, {ids[ref]: bag for ref, bag in zip(batch, bags, strict=True)})


async def insert_entries(
    db: Connection, memory_owner: str, kind: Kind, rows: Sequence[dict[str, Any]]
) -> dict[int, int]:
    """Store rows that `analyze` gave, as yet without their postings, and return their ids by their refs."""
    known = select(entries.c.ref, entries.c.hidden_from_model).where(_with_refs(kind, [row["ref"] for row in rows]))
    if hidden_from_model := dict((await db.execute(known)).all()):
        await remove(db, kind, hidden_from_model)
    owner_id = await find_owner_id(db, memory_owner) or await db.scalar(
        insert(memory_owners).values(name=memory_owner).returning(memory_owners.c.id)
    )
    shared = {"owner_id": owner_id, "kind": kind, "embedded_by": "", "stale": False}
    stored = await db.execute(
        insert(entries).returning(entries.c.ref, entries.c.id),
        [row | shared | {"hidden_from_model": hidden_from_model.get(row["ref"], False)} for row in rows],
    )
    return {row.ref: row.id for row in stored}


async def add_finished_turns(db: Connection, turns: Iterable[Turn]) -> None:
    """Index the turns that are not indexed yet. A failed one is hidden from the model, or left out if it is long."""
    new = {
        turn.id: turn
        for turn in turns
        if turn.strategy and (turn.status == "answered" or (turn.error and len(turn.question) <= QUOTE_SEARCHED))
    }
    if not new:
        return
    for ref in (await db.scalars(_INDEXED_TURNS, {"refs": list(new)})).all():
        del new[ref]
    await add(db, map(entry_of, new.values()))
    if hidden_from_model := [turn.id for turn in new.values() if turn.hidden_from_model or turn.error]:
        await hide(db, "turn", hidden_from_model)


async def remove(db: Connection, kind: Kind, refs: Iterable[int]) -> None:
    """Remove entries, so that no query finds them. Their postings stay until `indexing.sweep` deletes them.

    To find an entry's postings at once would take a second index, as large as the first.
    """
    await remove_entries(db, _with_refs(kind, refs))


async def remove_entries(db: Connection, which: ColumnElement[bool]) -> None:
    by_owner: dict[int, list[int]] = {}
    for row in await db.execute(delete(entries).where(which).returning(entries.c.owner_id, entries.c.id)):
        by_owner.setdefault(row.owner_id, []).append(row.id)
    for owner_id, ids in by_owner.items():
        await db.execute(delete(vectors).where(vectors.c.owner_id == owner_id, vectors.c.entry_id.in_(_inline(ids))))
        await db.execute(
            insert(removals), {"owner_id": owner_id, "first_entry_id": min(ids), "last_entry_id": max(ids)}
        )


async def move_owner(db: Connection, old: str, new: str) -> None:
    if new_id := await find_owner_id(db, new):
        for table in (postings, vectors, entries, removals):
            await db.execute(update(table).where(table.c.owner_id.in_(owner_ids(old))).values(owner_id=new_id))
    else:
        await db.execute(update(memory_owners).where(memory_owners.c.name == old).values(name=new))


async def hide(db: Connection, kind: Kind, refs: Iterable[int], hidden_from_model: bool = True) -> None:
    """Hide entries from the model, so that they are never recalled or embedded. A person's search still finds them."""
    await db.execute(update(entries).where(_with_refs(kind, refs)).values(hidden_from_model=hidden_from_model))


def count_words(words: Words) -> ColumnElement[int]:
    """Count how many of the words an entry holds, in whatever forms. The postings must be grouped by entry."""
    # COUNT(DISTINCT) would have SQLite open a temporary table for each entry.
    each = (func.max(case((postings.c.term.in_(forms), 1), else_=0)) for forms in words.values())
    return reduce(operator.add, each)


async def find_containing(db: Connection, memory_owner: str, kind: Kind, words: Words, at_least: int) -> list[int]:
    """Return the refs of the entries that hold at least so many of the words, hidden or not."""
    if not words:
        return []
    holders = select(postings.c.entry_id).where(match_terms(memory_owner, set().union(*words.values())))
    enough = holders.group_by(postings.c.entry_id).having(count_words(words) >= at_least).subquery()
    rows = await db.execute(select(entries.c.kind, entries.c.ref).join(enough, enough.c.entry_id == entries.c.id))
    return sorted(row.ref for row in rows if row.kind == kind)


async def find_owner_id(db: Connection, memory_owner: str) -> int | None:
    return (await db.execute(owner_ids(memory_owner))).scalar()


def owner_ids(memory_owner: str | None) -> Select[Any]:
    """Select the index's id for a memory owner, or with None for everyone."""
    return (
        select(memory_owners.c.id)
        if memory_owner is None
        else select(memory_owners.c.id).where(memory_owners.c.name == memory_owner)
    )


def match_terms(memory_owner: str | None, wanted: Iterable[str]) -> ColumnElement[bool]:
    """Return the condition for an owner's postings of these terms."""
    return postings.c.owner_id.in_(owner_ids(memory_owner)) & postings.c.term.in_(list(wanted))


def as_speaker(term: str) -> str:
    """Return the term under which what someone said is filed, apart from what was said of them."""
    return f"@{term}"


def _with_refs(kind: Kind, refs: Iterable[int]) -> ColumnElement[bool]:
    return (entries.c.kind == kind) & entries.c.ref.in_(_inline(refs))


def _inline(ids: Iterable[int]) -> BindParameter[int]:
    # Written into the statement, since a large document has more passages than a statement may have parameters.
    return bindparam("ids", list(ids), Integer, expanding=True, literal_execute=True)


def analyze(entry: IndexEntry) -> tuple[dict[str, Any], Counter[str]]:
    """Return an entry's row, and how often it holds each term."""
    bag, length = Counter(map(as_speaker, terms(entry.speaker))), 0
    languages = detect_languages(f"{entry.text} {entry.answer}") or [entry.language[:2]]
    for text, weight in ((entry.text, TEXT_WEIGHT), (entry.answer, 1)):
        main_terms = terms(text)
        length += weight * len(main_terms)
        for term in (*main_terms, *stem_in(languages, text), *stop_words(text), *characters(text)):
            bag[term] += weight
    return {"ref": entry.ref, "group_id": entry.group, "speaker": entry.speaker, "at": entry.at, "length": length}, bag


async def insert_postings(db: Connection, bags: Mapping[int, Mapping[str, int]]) -> None:
    """Store each entry's terms. One statement writes them in key order, several times faster than row by row."""
    packed = literal(await asyncio.to_thread(json.dumps, bags))
    on_sqlite = db.dialect.name == "sqlite"
    bag = func.json_each(packed if on_sqlite else cast(packed, JSON)).table_valued("key", "value")
    term = (func.json_each if on_sqlite else func.json_each_text)(bag.c.value).table_valued("key", "value")
    columns = entries.c.owner_id, term.c.key, entries.c.id, cast(term.c.value, Integer), entries.c.length
    held = select(*columns).select_from(bag).join(entries, entries.c.id == cast(bag.c.key, Integer)).join(term, true())
    await db.execute(insert(postings).from_select(list(postings.c), held.order_by(term.c.key, entries.c.id)))


async def count_document_frequencies(db: Connection, memory_owner: str | None, wanted: Iterable[str]) -> dict[str, int]:
    """Count the entries that hold each term. A term that none holds is left out."""
    rows = await db.execute(
        select(postings.c.term, func.count()).where(match_terms(memory_owner, wanted)).group_by(postings.c.term)
    )
    return dict(rows.all())


async def measure_corpus(db: Connection, memory_owner: str | None) -> tuple[int, float]:
    """Return the number of an owner's entries, and their mean length."""
    query = select(func.count(), func.avg(entries.c.length)).where(entries.c.owner_id.in_(owner_ids(memory_owner)))
    count, length = (await db.execute(query)).one()
    return count, float(length or 1)


def compute_idf(holders: int, total: int) -> float:
    """Return a term's weight, from how many of all entries hold it."""
    return math.log(1 + (total + 1) / (holders + 0.5))


def term_score(weights: dict[str, float], mean_length: float) -> ColumnElement[float]:
    """Return what a posting adds to its entry's score. A term that a person said once adds about its weight."""
    damping = TEXT_WEIGHT * K1 * (1 - B) + TEXT_WEIGHT * K1 * B / mean_length * postings.c.length
    return case(weights, value=postings.c.term) * (K1 + 1) * postings.c.times / (damping + postings.c.times)


def select_scores(memory_owner: str | None, weights: dict[str, float], mean_length: float) -> Select[int, float]:
    """Select each `entry_id` that holds any of the terms, and its `score`."""
    score = func.sum(term_score(weights, mean_length)).label("score")
    return select(postings.c.entry_id, score).where(match_terms(memory_owner, weights)).group_by(postings.c.entry_id)
