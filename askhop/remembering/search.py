"""Long-term memory as one turn may see it: that of its own user or group, and no other."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from askhop.documents.stored import to_passage
from askhop.locales.catalogue import Catalogue
from askhop.models.embeddings import Embedder
from askhop.text import ranking
from askhop.tools.tool import Tool
from memory import documents, facts, recall, search, turns
from memory.database import Connection, Database
from memory.documents import Excerpt
from memory.facts import Fact
from memory.recall import Hit
from memory.turns import QUOTE_SEARCHED, Turn
from strategies.evidence.citations import CITATION
from strategies.records import Observation, Passage, Source

HITS = 6
MAX_QUERY = 8000
EXCERPT_LENGTH = 300


@dataclass(frozen=True)
class Found:
    facts: list[str]
    """All of them, best match first: an allergy bears on a recipe although they share no word."""
    lines: list[str]
    """Past turns and passages of documents, best first."""
    passages: list[Passage]


@dataclass(frozen=True)
class MemorySearch:
    database: Database
    embedder: Embedder | None
    turn: Turn

    @property
    def tool(self) -> Tool:
        description = "Searches the user's own facts, past conversations and documents. Input: a few words."
        return Tool("recall", description, self._observe)

    async def find(self, query: str, known: Collection[int] = ()) -> Found:
        """`known` are the ids of turns that the prompt has already."""
        query = query[-MAX_QUERY:]  # After a long paste, the question comes last.
        scope, vector = self.turn.scope, await self.embedder.query(query) if self.embedder else None

        async def read(db: Connection) -> tuple[list[Hit], list[Turn], list[Excerpt], list[Fact]]:
            hits = await recall.recall(db, scope, query, limit=HITS, now=self.turn.asked_at, vector=vector, known=known)
            past = await turns.by_id(db, [hit.ref for hit in hits if hit.kind == "turn"])
            excerpts = await documents.excerpts(db, [hit.ref for hit in hits if hit.kind == "passage"])
            return hits, past, excerpts, await facts.known(db, scope)

        hits, past, excerpts, told = await self.database.run_read(read)
        if shown := {excerpt.document_id for excerpt in excerpts}:
            await self.database.run_write(scope, lambda db: documents.record_use(db, self.turn.id, shown))
        passages = {one.id: to_passage(one, Catalogue(self.turn.language), dated=True) for one in excerpts}
        lines = {("turn", turn.id): _turn_line(turn, query) for turn in past if not turn.superseded}
        lines |= {("passage", ref): f"- {p.source.title} ({p.date}): {p.text}" for ref, p in passages.items()}
        return Found(
            [f"- {_day(fact.saved_at)}: {fact.text}" for fact in ranking.best_first(query, told, lambda f: f.text)],
            [lines[hit.kind, hit.ref] for hit in hits if (hit.kind, hit.ref) in lines],
            [passages[hit.ref] for hit in hits if hit.kind == "passage" and hit.ref in passages],
        )

    async def _observe(self, query: str) -> Observation:
        found = await self.find(query)
        matching = ranking.best_first(query, found.facts, str, matching=True)
        # Old answers are no evidence: a question that is asked again deserves a new search.
        memory = Source(Catalogue(self.turn.language)("memory.source"))
        evidence = [*(Passage(fact.partition(": ")[2], memory) for fact in matching[:3]), *found.passages]
        return Observation("\n".join([*matching[:5], *found.lines]) or "Nothing was found.", tuple(evidence))


def _turn_line(turn: Turn, query: str) -> str:
    said = f"{turn.question} {turn.quoted[:QUOTE_SEARCHED]}"
    question, answer = (search.snippet(text, query, EXCERPT_LENGTH)[0] for text in (said, turn.answer))
    return f"- {turn.day}, {turn.speaker or 'User'}: {question} / You: {CITATION.sub('', answer)}"


def _day(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().date().isoformat()
