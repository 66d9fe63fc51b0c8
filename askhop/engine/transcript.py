"""The transcript is a conversation as the model sees it. Features add to it, and a strategy takes one of its views.

A capable model gets the conversation view: every message as it was when the model first saw it, with the tool calls
and their results. So each prompt starts like the one before, and a server's cache hits. A small model, or a strategy
that speaks a text format, gets the plain view: the questions and answers, and one text with everything else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from askhop.core.citations import cited_numbers, renumber, strip_citations
from askhop.core.ledger import Ledger
from askhop.core.pictures import put_into_words
from askhop.core.records import ATTACHMENT_STEPS, Message, OpenDocument, Passage, Source, ToolCall
from askhop.core.strings import clip
from askhop.core.tokens import TURNS_NOTE, shorten
from memory.transcript import Round, ToolResult
from memory.turn_records import Recalled
from memory.turns import Question, Turn
from strategies.prompts import with_time

STUB = "This result was removed to save room."
NO_ANSWER = "(This was stopped, or failed, before I could answer.)"
STEPS_TOKENS = 2000


@dataclass(frozen=True)
class Part:
    """A Part is a text that a feature adds to a prompt."""

    text: str
    passages: tuple[Passage, ...] = ()
    """These passages follow the text, under the numbers of their sources."""
    is_outside: bool = False
    """Whether it can hold a stranger's words."""
    is_private: bool = False
    """Whether it is the person's own data, such as a file or their facts."""

    @property
    def texts(self) -> list[str]:
        return [self.text, *(passage.text for passage in self.passages)]

    def format(self, ledger: Ledger) -> str:
        return "\n".join(filter(None, [self.text, ledger.format(self.passages)]))


@dataclass
class Entry:
    """An Entry is one turn of a transcript."""

    turn: Turn
    rounds: list[Round] = field(default_factory=list)
    """A round with no body is a stub."""
    live_rounds: list[int] = field(default_factory=list)
    """The positions of the rounds that are not to be stubs."""
    tokens: int = 0
    """The entry's size in a prompt, without its files."""
    is_idle: bool = False
    """Whether six idle hours have passed since, so that its files and pictures are stubs."""
    is_live: bool = True
    """Whether its steps, and what was recalled for it, are still in the prompt."""
    images: tuple[str, ...] = ()
    files: list[Part] = field(default_factory=list)
    """The files that came with the question."""
    notes: list[Part] = field(default_factory=list)
    """What else the model was told with the question."""

    @property
    def shows_results(self) -> bool:
        """Whether the prompt may hold what its tools returned."""
        return any(one.body for one in self.rounds) or (self.is_live and bool(self.turn.steps))

    def format_question(self, question: str = "") -> str:
        """Word the question. A group's says who spoke, and a picture that the model does not get is described."""
        turn = self.turn
        speaker = f"{turn.speaker}: " if turn.memory_owner.startswith("group:") else ""
        if question or self.images or not turn.has_pictures or (turn.description and turn.description in turn.quoted):
            return speaker + (question or question_with_quote(turn))
        return put_into_words(speaker + question_with_quote(turn), turn.description)

    def to_message(self, text: str) -> Message:
        return Message("user", text, images=self.images, alt_text=self.turn.description)

    def format_steps(self, tokens: int) -> str:
        steps = [step for step in self.turn.steps if step.kind not in ATTACHMENT_STEPS]
        lines = []
        for step in steps:
            status = "" if step.status == "done" else f" ({step.status})"
            line = f"Step {step.number}{status}: {step.text} {strip_citations(step.result)}".strip()
            lines.append(shorten(line, tokens // len(steps)))
        return "\n".join(["The steps behind your last answer:", *lines]) if lines else ""


@dataclass
class Transcript:
    """A Transcript holds all that one turn's prompts say besides a strategy's own instructions."""

    current: Entry
    earlier: list[Entry] = field(default_factory=list)
    """The earlier turns that fit, oldest first."""
    summary: str = ""
    """The summary of the turns before those."""
    has_gap: bool = False
    """Whether turns are left out that the summary does not cover."""
    is_cut: bool = False
    """Whether the last exchange was too long for the model, and is shortened."""
    situation: list[str] = field(default_factory=list)
    """What a capable model is told of where it is. It follows the strategy's instructions."""
    sections: list[Part] = field(default_factory=list)
    """What holds for the whole conversation, such as the facts. It ends the system message."""
    instructions: tuple[str, ...] = ()
    """The person's or the group's standing instructions, oldest first."""
    documents: list[OpenDocument] = field(default_factory=list)
    recalled: tuple[Recalled, ...] = ()
    """What was recalled for the current question. It is stored with the turn."""
    passages: list[Passage] = field(default_factory=list)
    """The passages of earlier files that were recalled for the current question."""
    stub: str = STUB
    """What stands for a result that was trimmed. A feature may add how to get it again, by its round's {key}."""

    @property
    def entries(self) -> list[Entry]:
        return [*self.earlier, self.current]

    @property
    def parts(self) -> list[Part]:
        return [*self.sections, *(part for entry in self.entries for part in (*entry.files, *entry.notes))]

    @property
    def has_outside_text(self) -> bool:
        """Whether any of it can hold orders that were planted for the model. A summary may be of anything."""
        asker = self.current.turn.asker
        if self.summary or self.current.turn.quoted or self.current.turn.has_pictures:
            return True
        if any(entry.turn.has_outside_text or entry.turn.asker != asker for entry in self.earlier):
            return True
        return any(part.is_outside for part in self.parts)

    @property
    def private(self) -> list[tuple[str, str]]:
        """The person's private data: each text, after the server that it came from or "" for askhop's own."""
        texts = [("", text) for part in self.parts if part.is_private for text in part.texts]
        for _, result in self.list_results():
            if result.private_to is not None:
                shown = [result.found.text, result.found.note, *(one.text for one in result.found.passages)]
                texts += [(result.private_to, text) for text in shown if text]
        return texts

    def list_results(self) -> Iterator[tuple[ToolCall, ToolResult]]:
        """List the earlier turns' calls whose results are still in the prompt."""
        for entry in self.earlier:
            for one in entry.rounds:
                if one.body:
                    yield from zip(one.calls, one.body.results, strict=True)

    def list_evidence(self) -> list[Passage]:
        """List the passages that earlier turns' tools showed, and the quotes in their steps and checked claims."""
        shown = [passage for _, result in self.list_results() for passage in result.found.passages]
        return [*shown, *self.list_quotes()]

    def list_quotes(self) -> list[Passage]:
        """List the quotes in earlier turns' steps and checked claims. They outlast the results that they come from."""
        passages: list[Passage] = []
        for turn in (entry.turn for entry in self.earlier):
            passages += [Passage(step.quote, step.sources[0]) for step in turn.steps if step.quote and step.sources]
            passages += [quote for claim in turn.claims for quote in claim.quotes]
        return passages

    def list_outputs(self) -> list[Passage]:
        """List the earlier turns' results that have no source to cite, such as a sum. Each is titled with its call."""
        return [
            Passage(result.found.text, Source(f"{call.name}: {clip(call.arguments, 300)}"))
            for call, result in self.list_results()
            if result.output in ("data", "computed") and result.found.text
        ]

    def format_conversation(self, instructions: str, question: str, ledger: Ledger, *, tools: bool) -> list[Message]:
        """Return the conversation view. Its sources get their numbers in the order in which they first stood in it."""
        system = [instructions, " ".join(self.situation), *(part.format(ledger) for part in self.sections)]
        messages = [Message("system", "\n\n".join(filter(None, system)))]
        carried = [self._format_summary()]
        for entry in self.earlier:
            if entry.turn.is_reminder:
                carried.append(_format_reminder(entry.turn))
                continue
            exchange = [_ask(entry, carried, "", ledger), *(_replay_rounds(entry, self.stub, ledger) if tools else ())]
            shown = set(ledger.sources)
            exchange.append(Message("assistant", _format_answer(entry, ledger)))
            messages += [replace(message, optional=True) for message in exchange]
            has_steps = (entry.is_live or entry.turn.has_acted) and not (tools and entry.rounds and entry.turn.answer)
            unshown = [source for source in _list_cited(entry.turn) if source not in shown]
            carried = [entry.format_steps(STEPS_TOKENS) if has_steps else "", _format_sources(unshown, ledger)]
        return [*messages, _ask(self.current, carried, question, ledger)]

    def format_history(self) -> list[Message]:
        """Return the questions and answers of the plain view."""
        messages, carried = list[Message](), list[str]()
        for entry in self.earlier:
            turn = entry.turn
            if turn.is_reminder:
                carried.append(_format_reminder(turn))
                continue
            messages.append(entry.to_message("\n".join([*carried, entry.format_question()])))
            answer = strip_citations(turn.answer) if turn.sources else turn.answer
            messages.append(Message("assistant", answer or NO_ANSWER))
            carried = []
        return messages

    def format_rest(self, ledger: Ledger, steps_tokens: int, *, numbered: bool) -> str:
        """Return the plain view's text. With `numbered`, the last answer's sources can be cited again."""
        files = [part for entry in reversed(self.entries) for part in entry.files]
        texts = [part.format(ledger) for part in dict.fromkeys([*files, *self.sections, *self.current.notes])]
        texts.append(self._format_summary())
        answered = [entry for entry in self.earlier if not entry.turn.is_reminder]
        if answered:
            last = answered[-1]
            sources = _format_sources(last.turn.sources, ledger if numbered else None)
            texts += [last.format_steps(steps_tokens), shorten(sources, steps_tokens, keep_end=False)]
        last_id = answered[-1].turn.id if answered else 0
        texts += [_format_reminder(e.turn) for e in self.earlier if e.turn.is_reminder and e.turn.id > last_id]
        if self.current.turn.memory_owner.startswith("group:"):
            texts.append(f"This is a group chat. The next message is from:\n{self.current.turn.speaker}")
        return "\n\n".join(filter(None, texts))

    def _format_summary(self) -> str:
        summary = self.summary and f"Summary of this conversation's older turns:\n{self.summary}\n"
        return (summary + (TURNS_NOTE if self.has_gap else "")).strip()


def question_with_quote(question: Question) -> str:
    """Word a question as the model reads it, after what it quotes."""
    if not question.quoted:
        return question.question
    return f'About this text:\n"""\n{question.quoted}\n"""\n{question.question}'


def format_time(question: Question) -> str:
    """Word the time at which a question was asked, with the weekday and the asker's zone."""
    return f"{question.local_time:%A %Y-%m-%d %H:%M} {question.options.zone or question.local_time.tzname()}"


def _ask(entry: Entry, carried: Sequence[str], question: str, ledger: Ledger) -> Message:
    """Word an entry's question, after what is `carried` over from the entries before it."""
    parts = [part.format(ledger) for part in (*entry.files, *entry.notes)]
    context = "\n\n".join(filter(None, [*carried, *parts]))
    text = entry.format_question(question)
    if context:
        text = f"{context}\n\nThe user's message:\n{text}"
    return entry.to_message(with_time(text, format_time(entry.turn)))


def _replay_rounds(entry: Entry, stub: str, ledger: Ledger) -> Iterator[Message]:
    for position, one in enumerate(entry.rounds):
        if not one.calls:
            continue
        if not one.body:
            text = stub.format(key=f"{entry.turn.id}.{position}")
            yield Message("assistant", "", tool_calls=one.calls)
            yield from (Message("tool", text, tool_call_id=call.id) for call in one.calls)
            continue
        text = _renumber(one.body.text, one.body.sources, ledger)
        yield Message("assistant", text, tool_calls=one.calls, opaque=one.body.opaque)
        for call, result in zip(one.calls, one.body.results, strict=True):
            yield Message("tool", ledger.present(result.found), tool_call_id=call.id, images=result.images)


def _format_answer(entry: Entry, ledger: Ledger) -> str:
    last = entry.rounds[-1].body if entry.rounds and not entry.rounds[-1].calls else None
    opening = _renumber(last.text, last.sources, ledger) if last else ""
    answer = _renumber(entry.turn.answer, entry.turn.sources, ledger)
    return "\n\n".join(filter(None, [opening, answer])) or NO_ANSWER


def _renumber(text: str, sources: Sequence[Source], ledger: Ledger) -> str:
    """Turn marks that count through `sources` into the conversation's numbers."""
    if not sources:
        return text
    return renumber(text, lambda number: ledger.number(sources[number - 1]) if number <= len(sources) else None)


def _list_cited(turn: Turn) -> list[Source]:
    cited = cited_numbers(turn.answer) if turn.sources else ()
    return [source for number, source in enumerate(turn.sources, 1) if number in cited]


def _format_sources(sources: Iterable[Source], ledger: Ledger | None) -> str:
    lines = [f"{f'[{ledger.number(s)}]' if ledger else '-'} {s.title} {s.url}".strip() for s in sources]
    return "\n".join(["The sources of your last answer:", *lines]) if lines else ""


def _format_reminder(turn: Turn) -> str:
    return f"(At {turn.local_time:%H:%M} on {turn.day} you sent this reminder: {turn.answer})"
