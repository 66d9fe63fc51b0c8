"""The Context that a strategy gets for one turn: every call is budgeted and remembered."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from askhop.core import ranking
from askhop.core.context import Branch, Judge, Outcome
from askhop.core.ledger import Ledger
from askhop.core.loose_json import parse_json
from askhop.core.model import ModelProfile, ModelRequest, Reply, ToolSpec, ToolsUnsupported
from askhop.core.records import File, Message, Note, Observation, OpenDocument, Passage, Source, Step
from askhop.core.translator import Failure, Translator
from askhop.engine.budget import Budget
from askhop.engine.journal import Journal
from askhop.engine.judging import make_judge
from askhop.engine.known_addresses import KnownAddresses
from askhop.engine.note_search import find_notes
from askhop.engine.outgoing_files import add_file
from askhop.engine.result import Progress
from askhop.engine.tool_calls import open_document, run_tool
from askhop.engine.toolkit import Toolkit
from askhop.features.memory.instructions import with_instructions
from askhop.features.memory.recollection import PromptMemory
from askhop.features.schedules.scheduler import Scheduler
from askhop.models import Model, OnText, Stop
from askhop.settings import EvidenceSettings
from memory import notes
from memory.database import Database
from memory.turns import Turn
from strategies.parts.prompts import with_date


@dataclass
class TurnContext:
    turn: Turn
    model: Model
    model_profile: ModelProfile
    build_toolkit: Callable[[ModelProfile], Toolkit]
    database: Database
    journal: Journal
    budget: Budget
    progress: Progress
    added: Mapping[str, Sequence[str]]
    past: PromptMemory
    evidence_settings: EvidenceSettings
    scheduler: Scheduler
    instructions: str
    """The operator's and the person's, for every request that a strategy makes."""
    steps: list[Step] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    """Those that steps and the answer cite, in the order of the numbers that people see."""
    files: list[File] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    cut_short: bool = False
    """The last reply that could be the answer ended before the model was done."""
    trimmed: bool = False
    """Something was left out of a prompt for lack of room."""
    used_fallback_model: bool = False
    read_in_parts: bool = False
    """The model went through all of a long document."""
    used_tools: set[str] = field(default_factory=set)
    """Those that gave a result."""
    branches: list["TurnContext"] = field(default_factory=list)
    """Those that are running."""
    read_in_branches: set[Source] = field(default_factory=set)
    """What those that have ended were shown."""
    _document_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        for document in self.documents:
            self.ledger.record(document.passages)
            for passage in document.passages:
                self.ledger.number(passage.source)

    @property
    def profile(self) -> ModelProfile:
        return self.model_profile.within(self.budget.limits.tokens)

    @property
    def judge(self) -> Judge:
        return make_judge(self.evidence_settings, self.profile, self.model, self.journal, self.budget, self.turn.day)

    @cached_property
    def toolkit(self) -> Toolkit:
        return self.build_toolkit(self.profile)

    @cached_property
    def addresses(self) -> KnownAddresses:
        said = [message.content for message in self.history if message.role == "user"]
        said += [self.turn.question, self.turn.quoted, *self.turn.options.corrections.values(), *self.past.addresses]
        said.append(self.instructions)
        return KnownAddresses(said, [message.content for message in self.history if message.role == "assistant"])

    @property
    def images(self) -> tuple[str, ...]:
        return self.past.images

    @property
    def local_time(self) -> str:
        return f"{self.turn.local_time:%A %Y-%m-%d %H:%M} {self.turn.options.zone or self.turn.local_time.tzname()}"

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
    def documents(self) -> Sequence[OpenDocument]:
        return self.past.documents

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

    async def complete(self, request: ModelRequest, *, stop: Stop | None = None, watch: OnText | None = None) -> Reply:
        self.budget.start_call()
        key = "model", request.messages, request.max_tokens
        try:
            reply = await self.journal.run_or_replay(
                key,
                Reply,
                lambda: self._send(request, stop, watch),
                may_end_turn=lambda reply: bool(watch) and not reply.tool_calls,
            )
        except ToolsUnsupported:
            self.budget.refund_call()
            raise
        self.budget.end_call(request, reply.usage)
        self.used_fallback_model |= reply.used_fallback_model
        self.trimmed |= reply.trimmed
        if request.max_tokens is None:
            self.cut_short = reply.cut_short
        if watch:
            watch(reply.text)  # A replayed reply was not streamed.
        return reply

    async def _send(self, request: ModelRequest, stop: Stop | None, watch: OnText | None) -> Reply:
        # They are added after the journal's key is made, so a replay finds its calls whatever the settings now say.
        request = replace(request, messages=with_instructions(request.messages, self.instructions))
        try:
            return await self.model.complete(request, stop, watch)
        except Failure as failure:
            if failure.key != "cannot_see" or not (self.images or any(message.images for message in self.history)):
                raise
        # Another model has put the pictures into words, and the prompt holds those too.
        messages = [replace(message, images=()) for message in request.messages]
        return await self.model.complete(replace(request, messages=messages), stop, watch)

    async def use(self, tool: str, text: str) -> Observation:
        return await run_tool(self, tool, text, from_model=False)

    async def call(self, tool: str, arguments: str | Mapping[str, Any]) -> Observation:
        if tool == "document":
            # One at a time and in the order of the calls, since each numbers steps and sources as it goes.
            async with self._document_lock:
                return await open_document(self, arguments)
        return await run_tool(self, tool, arguments, from_model=True)

    async def branch(self, branches: Sequence[Branch], *, share: float) -> list[Outcome]:
        from askhop.engine.branches import run_branches

        return await run_branches(self, branches, share)

    def emit(self, step: Step) -> Step:
        if not step.number:
            step = replace(step, number=len(self.steps) + 1)
            self.progress.preview("")
        step = replace(
            step, text=self.addresses.reveal_links(step.text), result=self.addresses.reveal_links(step.result)
        )
        if step.status != "running" and (told := self.turn.options.corrections.get(step.number)):
            source = Source(Translator(self.turn.language)("correction.source"))
            step = replace(step, result=told, sources=(source,), quote="", status="corrected")
        self.steps[step.number - 1 : step.number] = [step]
        for source in step.sources:
            self.cite(source)
        self.progress.step(step, self.sources)
        return step

    def attach(self, file: File) -> None:
        add_file(self.files, file)

    def cite(self, source: Source) -> int:
        """A source keeps one number for the whole turn."""
        if source not in self.sources:
            self.sources.append(source)
        return self.sources.index(source) + 1

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self.progress.preview(text, tentative=tentative)

    def rank(self, query: str, passages: Iterable[Passage]) -> list[Passage]:
        return ranking.rank(query, passages)

    def parse_json(self, text: str) -> dict[str, Any]:
        return parse_json(text)

    def say(self, key: str, **values: object) -> str:
        return Translator(self.turn.language)(key, **values)

    def additions(self, kind: str) -> Sequence[str]:
        return self.added.get(kind, ())

    async def find_notes(self, kind: str, query: str) -> list[Note]:
        return await self.journal.run_or_replay(
            ("notes", kind, query), list[Note], lambda: find_notes(self.database, self.turn.memory_owner, kind, query)
        )

    async def save_note(self, kind: str, note: Note) -> None:
        async with self.database.write(self.turn.memory_owner) as db:
            await notes.save(db, self.turn.memory_owner, kind, note.topic, note.text)
