"""TurnContext is the Context that a strategy gets for one turn. Every call through it is budgeted and journalled."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from askhop.core import ranking
from askhop.core.citations import renumber
from askhop.core.context import Branch, Context, Judge, Outcome
from askhop.core.language import detect_question_language
from askhop.core.ledger import Ledger
from askhop.core.loose_json import as_text, parse_json
from askhop.core.model import ModelProfile, ModelRequest, Reply, ToolSpec, ToolsUnsupported
from askhop.core.pictures import present_pictures, to_data_url
from askhop.core.records import File, Message, Note, Observation, OpenDocument, Passage, Source, Step
from askhop.core.strings import clip
from askhop.core.tool import Arguments, Tool, ToolContext, ToolOutput
from askhop.core.translator import Failure, Translator
from askhop.engine.budget import Budget
from askhop.engine.file_links import guard_files
from askhop.engine.journal import Journal
from askhop.engine.judging import make_judge
from askhop.engine.known_addresses import KnownAddresses
from askhop.engine.note_search import find_notes
from askhop.engine.outgoing_files import add_file
from askhop.engine.recording import make_round
from askhop.engine.result import Progress
from askhop.engine.services import Services
from askhop.engine.sight import explain_refusal
from askhop.engine.standing_instructions import format_instructions, with_instructions
from askhop.engine.storage_quota import keep_within_quota
from askhop.engine.toolkit import Toolkit, observe, observe_with_model
from askhop.engine.transcript import STEPS_TOKENS, Transcript, format_time
from askhop.models import Model, OnText, Stop
from memory import notes
from memory.database import Database
from memory.transcript import Round
from memory.turns import Turn
from strategies.prompts import with_date


class Guard(Protocol):
    """A Guard stands between a turn and its tools. `call_guard.CallGuard` is the one, and documents these."""

    saw_outside_text: bool

    async def run(self, ctx: "TurnContext", tool: Tool, arguments: Arguments, *, from_model: bool) -> Observation: ...

    async def catch_up(self, ctx: "TurnContext") -> str: ...


@dataclass
class TurnContext:
    """A TurnContext is the state of one running turn, or of one of its branches. `Context` documents its methods."""

    services: Services
    turn: Turn
    model: Model
    model_profile: ModelProfile
    journal: Journal
    budget: Budget
    progress: Progress
    build_toolkit: Callable[["TurnContext"], Toolkit]
    run_branches: Callable[["TurnContext", Sequence[Branch], float], Awaitable[list[Outcome]]]
    past: Transcript
    guard: Guard
    rounds: list[Round] = field(default_factory=list)
    """The rounds of tool calls that join the transcript when the turn ends."""
    steps: list[Step] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    """The sources that steps and the answer cite, in the order of the numbers that people see."""
    files: list[File] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    cut_short: bool = False
    """Whether the last reply that could be the answer ended before the model was done."""
    trimmed: bool = False
    """Whether something was left out of a prompt for lack of room."""
    used_fallback_model: bool = False
    notices: list[str] = field(default_factory=list)
    """Further caveats for the result, from the turn and its branches."""
    unsent_files: set[str] = field(default_factory=set)
    """The names of the files that were kept back for the addresses in them."""
    failure: Failure | None = None
    """The failure that ended the strategy, if one did."""
    results: list[tuple[Tool, Observation]] = field(default_factory=list)
    """The tool calls of the turn and its branches that did not fail."""
    states: dict[type, object] = field(default_factory=dict)
    """What features keep for the turn and its branches. See `ToolContext.state`."""
    branches: list["TurnContext"] = field(default_factory=list)
    """The child contexts of the branches that are still running."""
    read_in_branches: set[Source] = field(default_factory=set)
    """The sources that the branches which have ended were shown."""
    is_branch: bool = False
    wrote_calls_first: bool = False
    """Whether the model wrote the calls of its last reply before it had seen any outside text."""
    _model_tool_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @staticmethod
    def of(ctx: Context) -> "TurnContext":
        """Return a strategy's context as what it is, for a feature that needs the turn or its services."""
        assert isinstance(ctx, TurnContext)
        return ctx

    @property
    def database(self) -> Database:
        return self.services.database

    @property
    def profile(self) -> ModelProfile:
        return self.model_profile.within(self.budget.limits.tokens)

    @property
    def judge(self) -> Judge:
        settings = self.services.settings.evidence
        return make_judge(settings, self.profile, self.model, self.journal, self.budget, self.turn.day)

    @cached_property
    def tool_context(self) -> ToolContext:
        language = detect_question_language(self.turn.question, self.turn.language)
        return ToolContext(language, self.turn.options.zone, self.profile.result_tokens, self.states)

    @cached_property
    def toolkit(self) -> Toolkit:
        return self.build_toolkit(self)

    @property
    def instructions(self) -> str:
        """The operator's and the person's standing instructions, for every request that a strategy makes."""
        return format_instructions(self.services.settings.chat.instructions, self.past.instructions)

    @cached_property
    def addresses(self) -> KnownAddresses:
        # A reminder's text, and a schedule's question, were written by a model.
        asked = [entry.turn for entry in self.past.earlier if not entry.turn.is_reminder]
        said = [text for turn in asked if not turn.origin.run for text in (turn.question, turn.quoted)]
        said += [self.turn.question, self.turn.quoted, *self.turn.options.corrections.values(), self.instructions]
        said += [text for part in self.past.sections if not part.is_outside for text in part.texts]
        said += [passage.text for file in self.documents for passage in file.passages]
        said += [passage.text for passage in self.past.passages]
        said += [source.url for turn in asked for source in turn.sources]
        addresses = KnownAddresses(said, [turn.answer for turn in asked])
        for call, result in self.past.list_results():
            _trust(addresses, result.output, result.found, list(parse_json(call.arguments).values()))
        return addresses

    @property
    def saw_untrusted_text(self) -> bool:
        """Whether the prompt holds a stranger's words, so that the model may be following planted orders."""
        if self.guard.saw_outside_text or self.read_in_branches or self.past.has_outside_text:
            return True
        return any(tool.outside_text for tool, _ in self.results)

    @property
    def topic(self) -> str:
        """The question, after its quote and the question before it. "And in Dover?" says little alone."""
        before = [entry.turn.question for entry in self.past.earlier[-1:]]
        return " ".join([*before, self.turn.quoted[:500], self.turn.question])

    @property
    def can_see(self) -> bool:
        """Whether the turn's model is the one that reads pictures, and is not known to be blind."""
        is_chosen = self.services.settings.senses.vision_model in ("", self.turn.model)
        return is_chosen and self.model_profile.vision and self.turn.model not in self.services.blind_models

    @property
    def images(self) -> tuple[str, ...]:
        return self.past.current.images

    @property
    def local_time(self) -> str:
        return format_time(self.turn)

    @property
    def tool_specs(self) -> tuple[ToolSpec, ...]:
        return self.toolkit.specs

    @cached_property
    def history(self) -> Sequence[Message]:
        return self.past.format_history()

    @cached_property
    def recalled(self) -> str:
        tokens = min(STEPS_TOKENS, self.profile.context_tokens // 12)
        return self.past.format_rest(self.ledger, tokens, numbered=self.profile.sizes.cites_earlier)

    @property
    def documents(self) -> Sequence[OpenDocument]:
        return self.past.documents

    @property
    def tools(self) -> Mapping[str, str]:
        return self.toolkit.offered(self.topic)

    @property
    def all_tools(self) -> Mapping[str, Tool]:
        return self.toolkit.tools

    def record_documents(self) -> None:
        self.ledger.record(passage for document in self.documents for passage in document.passages)

    def format_transcript(self, instructions: str, question: str, *, tools: bool = True) -> list[Message]:
        return self.past.format_conversation(instructions, question, self.ledger, tools=tools)

    def record(self, reply: Message, results: Sequence[Observation] = ()) -> list[Message]:
        messages = [
            Message(
                "tool", self.ledger.present(found), tool_call_id=call.id, images=tuple(map(to_data_url, found.pictures))
            )
            for call, found in zip(reply.tool_calls, results, strict=True)
        ]
        self.rounds.append(make_round(reply, results, messages, self.toolkit, self.ledger))
        return messages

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
        self.wrote_calls_first = bool(reply.tool_calls) and not self.saw_untrusted_text
        self.used_fallback_model |= reply.used_fallback_model
        self.trimmed |= reply.trimmed
        if reply.lost_tool:
            self.notices.append("tool_left_out")
        if request.max_tokens is None:
            self.cut_short = reply.cut_short
        if watch:
            watch(reply.text)  # A replayed reply was not streamed.
        return reply

    async def _send(self, request: ModelRequest, stop: Stop | None, watch: OnText | None) -> Reply:
        # They are added after the journal's key is made, so a replay finds its calls whatever the settings now say.
        messages = with_instructions(request.messages, self.instructions)
        if note := await self.guard.catch_up(self):
            last = max((n for n, message in enumerate(messages) if message.role == "user"), default=-1)
            messages[last] = replace(messages[last], content=f"{messages[last].content}\n\n{note}")

        async def send(*, can_see: bool) -> Reply:
            presented = [present_pictures(message, can_see=can_see) for message in messages]
            return await self.model.complete(replace(request, messages=presented), stop, watch)

        try:
            return await send(can_see=self.can_see)
        except Failure as failure:
            if failure.key != "cannot_see":
                raise
        refusal = await explain_refusal(self.services, self.turn.asker, self.turn.model)
        if self.images:
            raise refusal  # The question is about these. Earlier pictures and a tool's can be put into words.
        return await send(can_see=False)

    async def complete_for_tool(self, request: ModelRequest) -> Reply:
        """Make a model call for a tool that declares `uses_model`. It counts against `Limits.calls_by_tools` alone."""
        key = "model", request.messages, request.max_tokens
        reply = await self.journal.run_or_replay(key, Reply, lambda: self.model.complete(request))
        self.budget.add_call_by_tool(reply.usage)
        self.used_fallback_model |= reply.used_fallback_model
        return reply

    async def use(self, tool: str, text: str) -> Observation:
        found = self.toolkit.find(tool)
        return await self.run_tool(found, text, from_model=False) if found else self.toolkit.refuse(tool)

    async def call(self, tool: str, arguments: Arguments) -> Observation:
        found = self.toolkit.find(tool)
        return await self.run_tool(found, arguments, from_model=True) if found else self.toolkit.refuse(tool)

    async def run_tool(self, tool: Tool, arguments: Arguments, *, from_model: bool) -> Observation:
        self.budget.check()
        found = await self.guard.run(self, tool, arguments, from_model=from_model)
        if found.from_files:
            tool = replace(tool, outside_text=True, private=True)
        if found.files and tool.local and (tool.outside_text or self.saw_untrusted_text):
            made, found = found, await guard_files(self.database, self.turn, self.addresses, found)
            self.unsent_files.update(
                new.name for old, new in zip(made.files, found.files, strict=True) if old.role != new.role
            )
        self._record(tool, [arguments] if isinstance(arguments, str) else list(arguments.values()), found, from_model)
        return found

    async def perform(self, tool: Tool, arguments: Arguments) -> Observation:
        """Call a tool's function. This is for the guard, through which every call goes."""
        if not tool.uses_model:
            seconds = tool.timeout or self.services.settings.tools.timeout
            found = await observe(tool, arguments, seconds, self.profile.result_tokens)
        else:
            # Such a tool numbers steps and sources as it goes, so its calls keep their order.
            async with self._model_tool_lock:
                found = await observe_with_model(tool, arguments)
        return await keep_within_quota(self.services, self.turn, found, self.files)

    def _record(self, tool: Tool, arguments: list[Any], found: Observation, from_model: bool) -> None:
        """Note what the turn now has: evidence, files, and addresses that the model may open. A replay does so too."""
        self.ledger.record(found.passages)
        for file in found.files:
            self.attach(file)
        if found.failed:
            return
        self.results.append((tool, found))
        if tool.output in ("data", "computed") and found.text and not found.passages:
            self.ledger.record_output(f"{tool.name}: {clip(' '.join(as_text(arguments).split()), 300)}", found.text)
        _trust(self.addresses, tool.output, found, arguments if from_model else [])

    async def branch(self, branches: Sequence[Branch], *, share: float) -> list[Outcome]:
        return await self.run_branches(self, branches, share)

    def emit(self, step: Step) -> Step:
        if not step.number:
            is_beside = bool(self.steps) and self.steps[-1].status == "running"
            step = replace(step, number=len(self.steps) + 1, joins_previous=step.joins_previous or is_beside)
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
        """Return the number by which people see a source. It keeps that number for the whole turn."""
        if source not in self.sources:
            self.sources.append(source)
        return self.sources.index(source) + 1

    def number_citations(self, text: str, cited: Sequence[Source]) -> str:
        """Turn marks that count through `cited` into the numbers that people see."""
        return renumber(text, lambda number: self.cite(cited[number - 1]) if number <= len(cited) else None)

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self.progress.preview(text, tentative=tentative)

    def rank(self, query: str, passages: Iterable[Passage]) -> list[Passage]:
        return ranking.rank(query, passages)

    def parse_json(self, text: str) -> dict[str, Any]:
        return parse_json(text)

    def say(self, key: str, **values: object) -> str:
        return Translator(self.turn.language)(key, **values)

    def additions(self, kind: str) -> Sequence[str]:
        return self.services.additions.get(kind, ())

    async def find_notes(self, kind: str, query: str, *, alike: bool = True) -> list[Note]:
        return await self.journal.run_or_replay(
            ("notes", kind, query),
            list[Note],
            lambda: find_notes(self.database, self.turn.memory_owner, kind, query, alike),
        )

    async def save_note(self, kind: str, note: Note) -> None:
        async with self.database.write(self.turn.memory_owner) as db:
            await notes.save(db, self.turn.memory_owner, kind, note.topic, note.text)


def _trust(addresses: KnownAddresses, output: ToolOutput, found: Observation, written: Sequence[object]) -> None:
    """Trust the addresses in a result that is retrieved content. `written` holds the arguments that a model gave."""
    if output in ("computed", "status"):
        return
    # An earlier answer or a made file was written by a model, and so is no retrieved content.
    shown = [passage.text for passage in found.shown_passages if not passage.is_conversation]
    own_words = found.text if output == "data" else found.note if output == "source" else ""
    addresses.add("\n".join({passage.source.url for passage in found.passages}))
    addresses.add("\n".join([own_words, *shown]), written=map(str, written))
