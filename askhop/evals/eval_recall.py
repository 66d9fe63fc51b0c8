"""This module measures recall on conversations in LoCoMo's form, through the storage and ranking that chats use."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from askhop.core.translator import Failure
from askhop.engine import lifecycle
from askhop.models.embeddings import Embedder, open_embedder
from askhop.settings import Settings, read_text
from memory import turns
from memory.backends.sqlite import open_sqlite
from memory.database import Database
from memory.search import index
from memory.search.recall_ranking import recall

RETURNED = 10


def _parse_date(text: object) -> datetime:
    return datetime.strptime(str(text), "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)


class Utterance(BaseModel):
    id: str
    speaker: str
    text: str


class DialogueSession(BaseModel):
    date: Annotated[datetime, BeforeValidator(_parse_date)]
    turns: list[Utterance]


class RecallQuestion(BaseModel):
    """A RecallQuestion is a question with the ids of the utterances that answer it."""

    question: str
    evidence: set[str] = Field(min_length=1)
    category: int | str


class Dialogue(BaseModel):
    """A Dialogue is one line of the file: a conversation in dated sessions, and questions about it."""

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
    """Measure recall. `recall_at_10` is the mean share of a question's evidence among the ten best turns."""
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
        "conversations": len(dialogues),
        "turns": sum(len(session.turns) for dialogue in dialogues for session in dialogue.sessions),
        "questions_with_under_10_returned": short,
        "embedding_model": settings.memory.embedding_model or None,
        "by_category": {category: _summarize(shares[category]) for category in sorted(shares)},
    }


def _read(file: Path) -> list[Dialogue]:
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
                entries.append(index.entry_of(turn))
        await index.add(db, entries)
    return ids


def _summarize(shares: list[float]) -> dict[str, Any]:
    return {"recall_at_10": round(fmean(shares), 4), "questions": len(shares)}
