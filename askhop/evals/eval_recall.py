"""This module measures recall on LoCoMo or BEAM, through the storage and ranking that chats use."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from askhop.core.terms import split_words
from askhop.core.translator import Failure
from askhop.engine import lifecycle
from askhop.evals import beam
from askhop.models.embeddings import Embedder, open_embedder
from askhop.settings import Settings, read_text
from memory import turns
from memory.backends.sqlite import open_sqlite
from memory.database import Database
from memory.search import index
from memory.search.recall_ranking import recall

RETURNED = 10


def _parse_date(text: object) -> datetime:
    if isinstance(text, datetime):
        return text
    return datetime.strptime(str(text), "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)


class Utterance(BaseModel):
    id: str
    speaker: str
    text: str
    answer: str = ""


class DialogueSession(BaseModel):
    date: Annotated[datetime, BeforeValidator(_parse_date)]
    turns: list[Utterance]


class RecallQuestion(BaseModel):
    """A RecallQuestion is a question with the ids of the utterances that answer it."""

    question: str
    evidence: set[str] = Field(min_length=1)
    category: int | str


class Dialogue(BaseModel):
    """A Dialogue is a conversation in dated sessions, and questions about it."""

    sessions: list[DialogueSession]
    questions: list[RecallQuestion] = Field(min_length=1)

    @model_validator(mode="after")
    def _evidence_names_turns(self) -> Self:
        ids = [turn.id for session in self.sessions for turn in session.turns]
        if len(set(ids)) < len(ids):
            raise ValueError("two turns have the same id")
        if unknown := {id_ for asked in self.questions for id_ in asked.evidence}.difference(ids):
            raise ValueError(f"no turn has the id {min(unknown)}")
        return self


async def evaluate_recall(settings: Settings, file: Path) -> dict[str, Any]:
    """Measure recall. `recall_at_10` is the mean share of a question's evidence among the ten best turns.

    `file` has a line for each conversation in LoCoMo's form, or is a folder of BEAM's chats.
    """
    dialogues = _read(file)
    shares: dict[str, list[float]] = defaultdict(list)
    short = 0
    with TemporaryDirectory() as folder:
        async with open_sqlite(Path(folder)) as database, open_embedder(settings) as embedder:
            for number, dialogue in enumerate(dialogues):
                answers = await _ask(database, embedder, f"group:{number}", dialogue)
                for asked, found in zip(dialogue.questions, answers, strict=True):
                    shares[str(asked.category)].append(len(asked.evidence & found) / len(asked.evidence))
                    short += len(found) < RETURNED
    return {
        **_summarize([share for category in shares.values() for share in category]),
        "fts5_recall_at_10": round(fmean(share for one in dialogues for share in _score_fts5(one)), 4),
        "conversations": len(dialogues),
        "turns": sum(len(session.turns) for dialogue in dialogues for session in dialogue.sessions),
        "questions_with_under_10_returned": short,
        "embedding_model": settings.memory.embedding_model or None,
        "by_category": {category: _summarize(shares[category]) for category in sorted(shares)},
    }


def _read(file: Path) -> list[Dialogue]:
    if file.is_dir():
        return _read_beam(file)
    dialogues = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        try:
            if line.strip():
                dialogues.append(Dialogue.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            parts = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
            raise Failure("data_row", file=file, line=number, cause=": ".join(filter(None, parts))) from None
    if not dialogues:
        raise Failure("data_empty", file=file)
    return dialogues


def _read_beam(folder: Path) -> list[Dialogue]:
    dialogues = []
    for chat in sorted(folder.glob("*/chat.json")):
        try:
            dialogues.append(Dialogue.model_validate(beam.read_chat(chat.parent)))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Failure("data_row", file=chat, line=1, cause=f"not one of BEAM's chats ({error!r})") from None
    if not dialogues:
        raise Failure("data_empty", file=folder)
    return dialogues


def _score_fts5(dialogue: Dialogue) -> list[float]:
    """Score the baseline: SQLite's FTS5 with Porter's stemmer, asked for any of a question's words."""
    said = [turn for session in dialogue.sessions for turn in session.turns]
    shares = []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE said USING fts5(id UNINDEXED, text, tokenize = 'porter unicode61')")
        db.executemany("INSERT INTO said VALUES (?, ?)", [(t.id, f"{t.speaker} {t.text} {t.answer}") for t in said])
        for asked in dialogue.questions:
            query = " OR ".join(f'"{word}"' for word in split_words(asked.question)) or '""'
            rows = db.execute("SELECT id FROM said WHERE said MATCH ? ORDER BY rank LIMIT ?", (query, RETURNED))
            shares.append(len(asked.evidence.intersection(id_ for (id_,) in rows)) / len(asked.evidence))
    return shares


async def _ask(database: Database, embedder: Embedder | None, memory_owner: str, dialogue: Dialogue) -> list[set[str]]:
    """Return, for each question, the file's ids of the turns that were recalled."""
    ids = await _store(database, memory_owner, dialogue)
    if embedder:
        await embedder.catch_up(database)
    now = max(session.date for session in dialogue.sessions).timestamp()
    answers = []
    for asked in dialogue.questions:
        # Unlike a chat, a measurement must not fall back to words when the server fails.
        vector = await embedder.vector(asked.question) if embedder else None
        async with database.read() as db:
            hits = await recall(db, memory_owner, asked.question, limit=RETURNED, now=now, vector=vector)
        answers.append({ids[hit.ref] for hit in hits})
    return answers


async def _store(database: Database, memory_owner: str, dialogue: Dialogue) -> dict[int, str]:
    """Store each utterance as a turn in a group chat, and return the file's ids by the turns' ids."""
    ids, entries = {}, []
    async with database.write() as db:
        for session in dialogue.sessions:
            for said in session.turns:
                question = turns.Question(
                    memory_owner=memory_owner,
                    chat_key=memory_owner,
                    asker=said.speaker,
                    speaker=said.speaker,
                    question=said.text,
                    strategy="chat",
                    day=session.date.date().isoformat(),
                    asked_at=session.date.timestamp(),
                )
                turn = await lifecycle.submit(db, question)
                ids[turn.id] = said.id
                entries.append(index.entry_of(replace(turn, answer=said.answer)))
        await index.add(db, entries)
    return ids


def _summarize(shares: list[float]) -> dict[str, Any]:
    return {"recall_at_10": round(fmean(shares), 4), "questions": len(shares)}
