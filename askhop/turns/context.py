"""The Context that a strategy gets for one turn: every call is budgeted and remembered."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from askhop.extensions import Extensions
from askhop.locales.catalogue import Catalogue
from askhop.models import Model, Stop, Watch
from askhop.remembering.prompt import PromptMemory, load_prompt_memory
from askhop.remembering.search import MemorySearch
from askhop.settings import Settings
from askhop.text import ranking
from askhop.text.language import language_of
from askhop.text.loose_json import parse_json
from askhop.tools.registry import Toolkit
from askhop.tools.tool import Tool, ToolContext
from askhop.turns.budget import Budget
from askhop.turns.journal import Journal
from askhop.turns.result import Sink
from memory import notes
from memory.database import Database
from memory.terms import terms
from memory.turns import Turn
from strategies.evidence.ledger import Ledger
from strategies.model import ModelProfile, ModelRequest, Reply, ToolSpec
from strategies.parts.prompts import with_date
from strategies.records import Message, Note, Observation, Passage, Source, Step

NOTES_FOUND = 3


@dataclass
class TurnContext:
    turn: Turn
    model: Model
    profile: ModelProfile
    toolkit: Toolkit
    database: Database
    journal: Journal
    budget: Budget
    sink: Sink
    added: Mapping[str, Sequence[str]]
    past: PromptMemory = field(default_factory=PromptMemory)
    steps: list[Step] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    cut_short: bool = False
    """The last reply that could be the answer ran into the cap on output."""
    used_fallback_model: bool = False
    images: tuple[str, ...] = ()
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def local_time(self) -> str:
        return f"{self.turn.local_time:%A %Y-%m-%d %H:%M %Z}"

    @property
    def tool_specs(self) -> tuple[ToolSpec, ...]:
        return self.toolkit.specs

    @property
    def history(self) -> Sequence[Message]:
        return self.past.history

    @property
    def recalled(self) -> str:
        return self.past.recalled

    @property
    def tools(self) -> Mapping[str, str]:
        # "And in Dover?" needs the tools of the question before it.
        before = [message.content for message in self.history[-2:-1]]
        return self.toolkit.offered(" ".join([*before, self.turn.quoted[:500], self.turn.question]))

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int | None = None,
        stop: Callable[[str], bool] | None = None,
        watch: Callable[[str], None] | None = None,
    ) -> str:
        request = ModelRequest(with_date(messages, self.turn.day), max_tokens=max_tokens)
        return (await self.complete(request, stop=stop, watch=watch)).text

    async def complete(self, request: ModelRequest, *, stop: Stop | None = None, watch: Watch | None = None) -> Reply:
        self.budget.start_call()
        key = "model", request.messages, request.max_tokens
        reply = await self.journal.run_or_replay(key, Reply, lambda: self.model.complete(request, stop, watch))
        self.budget.end_call(reply)
        self.used_fallback_model |= reply.used_fallback_model
        if request.max_tokens is None:
            self.cut_short = reply.cut_short
        if watch:
            watch(reply.text)  # A remembered reply was not streamed.
        return reply

    async def use(self, tool: str, text: str | Mapping[str, Any]) -> Observation:
        self.budget.check()
        found = await self.journal.run_or_replay(
            ("tool", tool, text), Observation, lambda: self.toolkit.use(tool, text)
        )
        self.ledger.record(found.passages)
        return found

    async def call(self, tool: str, arguments: str | Mapping[str, Any]) -> Observation:
        return await self.use(tool, arguments)

    def emit(self, step: Step) -> Step:
        if not step.number:
            step = replace(step, number=len(self.steps) + 1)
            self.sink.preview("")
        if step.status != "running" and (told := self.turn.options.corrections.get(step.number)):
            source = Source(Catalogue(self.turn.language)("correction.source"))
            step = replace(step, result=told, sources=(source,), quote="", status="corrected")
        self.steps[step.number - 1 : step.number] = [step]
        for source in step.sources:
            self.cite(source)
        self.sink.step(step, self.sources)
        return step

    def cite(self, source: Source) -> int:
        """A source keeps one number for the whole turn."""
        if source not in self.sources:
            self.sources.append(source)
        return self.sources.index(source) + 1

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self.sink.preview(text, tentative=tentative)

    def rank(self, query: str, passages: Iterable[Passage]) -> list[Passage]:
        return ranking.rank(query, passages)

    def parse_json(self, text: str) -> dict[str, Any]:
        return parse_json(text)

    def additions(self, kind: str) -> Sequence[str]:
        return self.added.get(kind, ())

    async def find_notes(self, kind: str, query: str) -> list[Note]:
        async def find() -> list[Note]:
            async with self.database.read() as db:
                stored = [note for note in await notes.of_scope(db, self.turn.scope) if note.kind == kind]
            best = ranking.best_first(query, stored, lambda note: note.topic)
            # Tasks of one kind may share no words, so it is the model that judges structures.
            best = [note for note in best if kind == "structure" or _is_alike(query, note.topic)]
            return [Note(note.topic, note.text) for note in best[:NOTES_FOUND]]

        return await self.journal.run_or_replay(("notes", kind, query), list[Note], find)

    async def save_note(self, kind: str, note: Note) -> None:
        async with self.database.write() as db:
            await notes.save(db, self.turn.scope, kind, note.topic, note.text)


async def open_context(
    turn: Turn,
    model: Model,
    built_in_tools: Callable[[ToolContext], list[Tool]],
    extensions: Extensions,
    search: MemorySearch,
    journal: Journal,
    settings: Settings,
    sink: Sink,
) -> TurnContext:
    """Load what the turn is told of its model and of the past. A replay is told the same."""
    profile = await journal.run_or_replay("profile", ModelProfile, model.profile, defer_write=True)
    context = ToolContext(language_of(turn.question), "", profile.result_tokens)
    tools = [*built_in_tools(context), search.tool, *extensions.tools]
    toolkit = Toolkit(tools, settings.tools.timeout, profile, unlisted=[search.document_tool])
    past = await journal.run_or_replay(
        "memory", PromptMemory, lambda: load_prompt_memory(search, turn, profile.context_tokens), defer_write=True
    )
    budget = Budget(settings.budget)
    return TurnContext(
        turn, model, profile, toolkit, search.database, journal, budget, sink, extensions.additions, past
    )


def _is_alike(question: str, other: str) -> bool:
    ours, theirs = set(terms(question)), set(terms(other))
    return 5 * len(ours & theirs) >= 2 * max(min(len(ours), len(theirs)), 1)
