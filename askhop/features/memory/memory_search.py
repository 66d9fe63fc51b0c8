"""A turn searches the long-term memory of its own user or group, and no other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

from askhop.core import ranking
from askhop.core.citations import CITATION
from askhop.core.records import Passage, Source
from askhop.core.translator import Translator
from askhop.features.documents.stored import to_passage
from askhop.features.memory.fact_wording import format_fact
from askhop.models.embeddings import Embedder
from memory import documents, facts, turns
from memory.database import Connection, Database
from memory.facts import Fact
from memory.search import recall_ranking, turn_search
from memory.search.periods import Period
from memory.turn_records import Recalled
from memory.turns import QUOTE_SEARCHED, Turn

HITS = 6
MAX_QUERY = 8000
EXCERPT_LENGTH = 300


@dataclass(frozen=True)
class MemoryExcerpt:
    """A MemoryExcerpt is a fact, a file's passage or a part of a past turn, in words."""

    recalled: Recalled
    line: str
    """The excerpt as a line of a prompt."""
    passage: Passage
    """The excerpt in a form that can be cited."""
    is_outside: bool
    document_id: int = 0


@dataclass(frozen=True)
class MemorySearch:
    """A MemorySearch finds and loads excerpts for one turn, and records which files and turns it has been shown."""

    database: Database
    embedder: Embedder | None
    turn: Turn
    _found: dict[Recalled, MemoryExcerpt] = field(default_factory=dict)

    async def find(
        self,
        query: str,
        known: Collection[int] = (),
        *,
        among: Sequence[Fact] = (),
        within: Period | None = None,
        limit: int = HITS,
        excerpt_length: int = EXCERPT_LENGTH,
    ) -> list[MemoryExcerpt]:
        """Find what bears on a query: the facts `among` those given, and then turns and passages, best first.

        `known` are the ids of turns that the prompt has already.
        """
        query = query[-MAX_QUERY:]  # After a long paste, the question comes last.
        memory_owner, vector = self.turn.memory_owner, await self.embedder.query(query) if self.embedder else None
        matching = ranking.sort_by_relevance(query, among, lambda fact: fact.text, matching=True)[:limit]
        async with self.database.read() as db:
            hits = await recall_ranking.recall(
                db, memory_owner, query, limit=limit, now=self.turn.asked_at, vector=vector, known=known, within=within
            )
            past = {turn.id: turn for turn in await turns.by_id(db, [hit.ref for hit in hits if hit.kind == "turn"])}
            wanted = [Recalled("fact", fact.id) for fact in matching]
            for hit in hits:
                if hit.kind != "turn":
                    wanted.append(Recalled("passage", hit.ref))
                elif hit.ref in past and not past[hit.ref].superseded:
                    spans = (_find_span(text, query, excerpt_length) for text in _list_texts(past[hit.ref]))
                    wanted.append(Recalled("turn", hit.ref, tuple(spans)))
            found = await self._put_into_words(db, wanted, past)
        self._found.update(found)
        return list(found.values())

    async def load(self, wanted: Sequence[Recalled]) -> dict[Recalled, MemoryExcerpt]:
        """Load the excerpts that go into the prompt. What has been erased or hidden since is left out."""
        missing = [one for one in wanted if one not in self._found]
        if missing:
            async with self.database.read() as db:
                past = await turns.by_id(db, [one.ref for one in missing if one.kind == "turn"])
                self._found.update(await self._put_into_words(db, missing, {turn.id: turn for turn in past}))
        loaded = {one: self._found[one] for one in wanted if one in self._found}
        await self.record_use(loaded.values())
        return loaded

    async def record_use(self, shown: Collection[MemoryExcerpt]) -> None:
        if document_ids := {excerpt.document_id for excerpt in shown if excerpt.document_id}:
            async with self.database.write(self.turn.memory_owner) as db:
                await documents.record_use(db, self.turn.id, document_ids)

    def quote_fact(self, fact: Fact) -> MemoryExcerpt:
        source = Source(Translator(self.turn.language)("memory.source"))
        worded = format_fact(fact)
        return MemoryExcerpt(Recalled("fact", fact.id), f"- {worded}", Passage(worded, source), is_outside=False)

    async def _put_into_words(
        self, db: Connection, wanted: Sequence[Recalled], past: dict[int, Turn]
    ) -> dict[Recalled, MemoryExcerpt]:
        translate, found = Translator(self.turn.language), {}
        for stored in await documents.excerpts(db, [one.ref for one in wanted if one.kind == "passage"]):
            passage, one = to_passage(stored, translate, dated=True), Recalled("passage", stored.id)
            line = f"- {passage.source.title} ({passage.date}): {passage.text}"
            found[one] = MemoryExcerpt(one, line, passage, True, stored.document_id)
        if any(one.kind == "fact" for one in wanted):
            current = await facts.list_current(db, self.turn.memory_owner)
            found |= {excerpt.recalled: excerpt for excerpt in map(self.quote_fact, current)}
        for one in wanted:
            turn = past.get(one.ref) if one.kind == "turn" else None
            if turn and not turn.hidden_from_model:
                # A conversation's title may tell of what is forgotten. So its date names it.
                day = translate.format_date(date.fromisoformat(turn.day), "long")
                text, source = _quote_turn(turn, one), Source(translate("memory.conversation", day=day))
                is_outside = turn.has_outside_text or turn.asker != self.turn.asker
                found[one] = MemoryExcerpt(one, f"- {turn.day}, {text}", Passage(text, source, "", True), is_outside)
        return {one: found[one] for one in wanted if one in found}


def _list_texts(turn: Turn) -> list[str]:
    said = f"{turn.question} {turn.quoted[:QUOTE_SEARCHED]} {turn.description}"
    return [" ".join(text.split()) for text in (said, CITATION.sub("", turn.answer))]


def _find_span(text: str, query: str, length: int) -> tuple[int, int]:
    best = turn_search.snippet(text, query, length)[0].strip("…")
    start = max(text.find(best), 0)
    return start, start + len(best)


def _quote_turn(turn: Turn, recalled: Recalled) -> str:
    question, answer = (
        ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
        for text, (start, end) in zip(_list_texts(turn), recalled.spans, strict=True)
    )
    return f"{turn.speaker or 'User'}: {question} / Assistant: {answer}"
