"""A turn searches the long-term memory of its own user or group, and no other."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from askhop.core import ranking
from askhop.core.citations import CITATION
from askhop.core.records import Passage, Source
from askhop.core.translator import Translator
from askhop.features.documents.stored import to_passage
from askhop.models.embeddings import Embedder
from memory import documents, facts, turns
from memory.database import Database
from memory.search import recall_ranking, turn_search
from memory.search.periods import Period
from memory.turns import QUOTE_SEARCHED, Turn

HITS = 6
MAX_QUERY = 8000
EXCERPT_LENGTH = 300


@dataclass(frozen=True)
class Found:
    facts: list[str]
    """All the facts, best match first: an allergy bears on a recipe although they share no word."""
    lines: list[str]
    """Past turns and passages of documents, best first."""
    passages: list[Passage]
    conversations: list[Passage]
    """The past turns of `lines`, in a form that can be cited."""
    instructions: list[str]
    """The standing instructions, oldest first."""


@dataclass(frozen=True)
class MemorySearch:
    database: Database
    embedder: Embedder | None
    turn: Turn

    async def find(
        self,
        query: str,
        known: Collection[int] = (),
        *,
        within: Period | None = None,
        limit: int = HITS,
        excerpt_length: int = EXCERPT_LENGTH,
    ) -> Found:
        """Find what bears on a query. `known` are the ids of turns that the prompt has already."""
        query = query[-MAX_QUERY:]  # After a long paste, the question comes last.
        memory_owner, vector = self.turn.memory_owner, await self.embedder.query(query) if self.embedder else None
        async with self.database.read() as db:
            hits = await recall_ranking.recall(
                db, memory_owner, query, limit=limit, now=self.turn.asked_at, vector=vector, known=known, within=within
            )
            past = await turns.by_id(db, [hit.ref for hit in hits if hit.kind == "turn"])
            excerpts = await documents.excerpts(db, [hit.ref for hit in hits if hit.kind == "passage"])
            stored = await facts.list_current(db, memory_owner)
        if shown := {excerpt.document_id for excerpt in excerpts}:
            async with self.database.write(memory_owner) as db:
                await documents.record_use(db, self.turn.id, shown)
        translate, past = Translator(self.turn.language), [turn for turn in past if not turn.superseded]
        passages = {one.id: to_passage(one, translate, dated=True) for one in excerpts}
        said = [(turn, _format_turn(turn, query, excerpt_length)) for turn in past]
        lines = {("turn", turn.id): f"- {turn.day}, {text}" for turn, text in said}
        lines |= {("passage", ref): f"- {p.source.title} ({p.date}): {p.text}" for ref, p in passages.items()}
        told = ranking.sort_by_relevance(
            query, [fact for fact in stored if not fact.is_instruction], lambda fact: fact.text
        )
        return Found(
            [f"- {_day(fact.saved_at)}: {fact.text}" for fact in told],
            [lines[hit.kind, hit.ref] for hit in hits if (hit.kind, hit.ref) in lines],
            [passages[hit.ref] for hit in hits if hit.kind == "passage" and hit.ref in passages],
            # A conversation's title is its first question, which may be withheld. So its date names it.
            [
                Passage(text, Source(translate("memory.conversation", day=t.day)), is_conversation=True)
                for t, text in said
            ],
            [fact.text for fact in reversed(stored) if fact.is_instruction],
        )


def _format_turn(turn: Turn, query: str, length: int) -> str:
    said = f"{turn.question} {turn.quoted[:QUOTE_SEARCHED]}"
    question, answer = (turn_search.snippet(text, query, length)[0] for text in (said, turn.answer))
    return f"{turn.speaker or 'User'}: {question} / Assistant: {CITATION.sub('', answer)}"


def _day(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().date().isoformat()
