"""This module finds and hides the turns that restate a forgotten fact. It searches while holding no lock."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Row, Text, cast, select

from askhop.core.language import FUNCTION_WORDS
from askhop.core.loose_json import parse_json
from askhop.core.sentences import split_sentences
from askhop.core.terms import Words, detect_languages, split_words, stem_in, terms
from memory import notes, schema, transcript
from memory.database import BATCH_ROWS, Connection, Database, read_rows, split, write_batch
from memory.forgetting import erasure_jobs
from memory.forgetting.erasure_jobs import Job
from memory.forgetting.hiding import drop_summaries, hide_turns, owned_by
from memory.schema import conversations, turns
from memory.search import index
from memory.search.indexing import refresh_owner
from memory.search.turn_search import fold
from memory.transcript import Round, RoundKey
from memory.turns import QUOTE_SEARCHED

# Many facts share these words, which therefore point to none.
_COMMON = frozenset(
    terms(
        """always called favorite favourite go like live love move name never not now prefer really use used user want
        work year old 我的 我是 我们 我住 住在 喜欢 我喜 现在 я мы меня мне мой моя у в на с и не"""
    )
).union(*(terms(" ".join(words)) for words in FUNCTION_WORDS.values()))
RARE = 20
"""A word that no more turns than this hold points to the fact."""
ROOT = 6
"""Stems that share this many first letters count as one word, as those of "allergic" and "allergy" do."""

_READ = "id", "asked_at", "language", "question", "quoted", "description", "answer", "steps"
_SAID = select(*(turns.c[name] for name in _READ))
_ROUND = schema.transcript.c
_BODIES = select(_ROUND.turn_id, _ROUND.position, cast(_ROUND.body, Text).label("body"))


@dataclass(frozen=True)
class _Statement:
    """A Statement is a fact's words, and the rare ones among them."""

    words: Words
    rare: set[str]
    _located: dict[tuple[str, ...], dict[str, list[str]]] = field(default_factory=dict)

    @cached_property
    def _word_by_root(self) -> dict[str, str]:
        return {_root(form): word for word, forms in self.words.items() for form in forms}

    def locate(self, text: str, language: str = "") -> list[list[str]]:
        """Return, for each term of each sentence, the fact's word that it is, or ""."""
        languages, sentences = detect_languages(text) or [language[:2]], []
        known = self._located.setdefault(tuple(languages), {})
        for sentence in split_sentences(text):
            found = []
            for written in split_words(sentence):
                if written not in known:
                    known[written] = self._locate_word(written, languages)
                found += known[written]
            sentences.append(found)
        return sentences

    def _locate_word(self, written: str, languages: list[str]) -> list[str]:
        stems = stem_in(languages, written)
        each = ((self._word_by_root.get(_root(form)) for form in (term, *stems)) for term in terms(written))
        return [next(filter(None, words), "") for words in each]

    @cached_property
    def _starts(self) -> list[set[str]]:
        """These are the letters with which each word starts in any form. A stem's last letter may be its own."""
        roots = ({_root(form.rpartition(":")[2]) for form in forms} for forms in self.words.values())
        return [{fold(root[: max(len(root) - 1, 2)]) for root in each} for each in roots]

    def may_be_in(self, text: str) -> bool:
        """Say whether a text has the starts of as many words as `is_in` needs. Most texts quickly fail this."""
        folded, count = fold(text), len(self.words)
        held = sum(any(start in folded for start in starts) for starts in self._starts)
        return held == count or held >= max(2, count / 2)

    def find_rare(self, text: str) -> set[str]:
        return self.rare.intersection(word for sentence in self.locate(text) for word in sentence)

    def is_in(self, text: str, language: str = "") -> bool:
        """Say whether a sentence has all the words close together, or half of them with a rare one among those."""
        count = len(self.words)
        for sentence in self.locate(text, language):
            held = set(sentence) - {""}
            if held & self.rare and len(held) >= max(2, count / 2):
                return True
            windows = (set(sentence[start : start + count + 1]) for start in range(len(sentence)))
            if len(held) == count and any(window >= held for window in windows):
                return True
        return False


def _root(term: str) -> str:
    return term[:ROOT] if term.isalpha() else term


async def hide_restatements(database: Database, job: Job) -> set[int]:
    """Keep a job's fact from coming back through turns, summaries and lessons, and return the turns that it hid."""
    await refresh_owner(database, job.memory_owner)
    async with database.read() as db:
        statement, candidates = await _find_candidates(db, job)
    restating: set[int] = set()
    # The newest go first, since the next prompt would hold them.
    for ids in split(sorted(candidates, reverse=True), BATCH_ROWS):
        rows = await read_rows(database, _SAID.where(turns.c.id.in_(ids), ~turns.c.hidden_from_model))
        async with database.read() as db:
            rounds = await transcript.load_outlines(db, [row.id for row in rows if row.steps])
        if found := await asyncio.to_thread(_find_restating, rows, rounds, statement, job.told_since):
            async with write_batch(database, job.memory_owner) as db:
                await hide_turns(db, found)
            restating.update(found)
    await _empty_results(database, job, statement)

    def gives_away(text: str) -> bool:
        return bool(statement.find_rare(text)) or statement.is_in(text)

    summaries = select(conversations.c.thread_id, conversations.c.summary).filter_by(memory_owner=job.memory_owner)
    rows = await read_rows(database, summaries.where(conversations.c.summary != ""))
    thread_ids = await asyncio.to_thread(lambda: [row.thread_id for row in rows if gives_away(row.summary)])
    async with database.write(job.memory_owner) as db:
        await drop_summaries(db, thread_ids)
        for note in await notes.of_owner(db, job.memory_owner):
            if note.kind == "lesson" and gives_away(note.text):
                await notes.remove(db, job.memory_owner, note.id)
        await erasure_jobs.clear_terms(db, job)
    return restating


async def _empty_results(database: Database, job: Job, statement: _Statement) -> None:
    """Empty the tools' results that state the fact. Their turns stay, since a page may have its words by chance."""
    shown = owned_by(job.memory_owner), turns.c.id <= job.last_turn_id, ~turns.c.hidden_from_model
    calling = select(turns.c.id).where(*shown, turns.c.id.in_(select(_ROUND.turn_id)))
    for batch in split(await read_rows(database, calling.order_by(turns.c.id.desc())), BATCH_ROWS):
        rows = await read_rows(database, _BODIES.where(_ROUND.turn_id.in_(row.id for row in batch)))
        if found := await asyncio.to_thread(_find_in_rounds, rows, statement):
            async with write_batch(database, job.memory_owner) as db:
                await transcript.empty(db, found)


async def _find_candidates(db: Connection, job: Job) -> tuple[_Statement, set[int]]:
    words = {forms: set(forms.split(",")) for forms in job.terms.split()}
    # One word may stand in a form that the index keeps apart.
    candidates = set(await index.find_containing(db, job.memory_owner, "turn", words, max(len(words) - 1, 1)))
    rare = set()
    for word, forms in words.items():
        if _COMMON.isdisjoint(forms):
            holders = await index.find_containing(db, job.memory_owner, "turn", {word: forms}, 1)
            if len(holders) <= RARE:
                rare.add(word)
                candidates.update(holders)
    # Steps are not in the index.
    has_steps = owned_by(job.memory_owner), cast(turns.c.steps, Text) != "[]", turns.c.asked_at >= job.told_since
    candidates.update(await db.scalars(select(turns.c.id).where(*has_steps)))
    return _Statement(words, rare), {turn_id for turn_id in candidates if turn_id <= job.last_turn_id}


def _find_restating(
    rows: Sequence[Row[Any]], rounds: Mapping[int, list[Round]], statement: _Statement, told_since: float
) -> list[int]:
    """Return the turns that state the fact, and those in which a model that knew it brought up a rare word of it."""
    found = []
    for row in rows:
        asked = "\n\n".join([row.question, row.quoted[:QUOTE_SEARCHED], row.description])
        calls = [call for one in rounds.get(row.id, ()) for call in one.calls]
        arguments = [str(value) for call in calls for value in parse_json(call.arguments).values()]
        written = "\n\n".join([row.answer, *(f"{step['text']} {step['result']}" for step in row.steps), *arguments])
        was_told = statement.rare and row.asked_at >= told_since
        is_brought_up = was_told and statement.find_rare(written) - statement.find_rare(asked)
        if is_brought_up or statement.is_in(f"{asked}\n\n{written}", row.language):
            found.append(row.id)
    return found


def _find_in_rounds(rows: Sequence[Row[Any]], statement: _Statement) -> list[RoundKey]:
    """Return the rounds that state the fact in a tool's result, or in what the model wrote beside its calls."""
    found = []
    for row in rows:
        lines = _list_lines(json.loads(row.body)) if statement.may_be_in(row.body) else ()
        if statement.is_in("\n".join(filter(statement.may_be_in, lines))):
            found.append((row.turn_id, row.position))
    return found


def _list_lines(body: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of a stored RoundBody. It is read as plain JSON, so that its pictures need not be loaded."""
    results = [result["found"] for result in body.get("results", ())]
    for part in (body, *results, *(passage for found in results for passage in found["passages"])):
        yield from part.get("text", "").splitlines()
