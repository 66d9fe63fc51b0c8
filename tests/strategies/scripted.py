"""This module holds the one context that strategies are tested against."""

import inspect
from dataclasses import replace

from askhop.core.citations import cited_numbers
from askhop.core.context import Judge, OutOfBudget
from askhop.core.ledger import Ledger
from askhop.core.loose_json import parse_json
from askhop.core.model import ModelProfile, Reply, ToolSpec
from askhop.core.ranking import rank
from askhop.core.records import Message, Observation, Passage, Source, Step
from askhop.core.tool import Tool
from askhop.core.translator import Translator
from strategies.prompts import with_time

SMALL, CAPABLE = ModelProfile(8192, tools=False, small=True), ModelProfile(128_000, tools=False)
DECLARED = {
    "search": {"output": "matches", "step": lambda call: Step("follow_up", call["query"])},
    "recall": {"output": "matches"},
    "read": {"output": "source"},
    "wikipedia": {"output": "source"},
    "document": {"output": "source"},
    "python": {"output": "computed", "outside_text": False},
    "sql": {"output": "computed"},
}


async def _take_query(query: str):
    """This stands for a tool's signature. The context runs its own functions."""


def passage(title, text):
    return Passage(text, Source(title, f"https://example.org/{title.replace(' ', '_')}"))


def showing(*passages):
    return Observation(
        "\n".join(f"{p.source.title}: {p.text}" for p in passages), passages, shown=tuple(range(len(passages)))
    )


def search_over(*passages):
    return lambda query: showing(*rank(query, passages)[:3])


def cited(answer):
    """Return the sources that an answer's marks point to."""
    return [answer.sources[number - 1] for number in sorted(cited_numbers(answer.text))]


class ScriptedContext:
    """A ScriptedContext gives its replies in order. One that is a function gets the prompt. A tool is any function."""

    def __init__(
        self,
        *replies,
        tools=None,
        history=(),
        recalled="",
        additions=None,
        notes=None,
        max_calls=40,
        profile=SMALL,
        check="rules",
    ):
        self.replies, self.max_calls = list(replies), max_calls
        self.profile, self.ledger, self.images = profile, Ledger(), ()
        self.functions = tools or {}
        self.tools = {name: f"The {name} tool." for name in self.functions}
        self.tool_specs = tuple(ToolSpec(name, description, {}) for name, description in self.tools.items())
        self.history, self.recalled, self.documents = history, recalled, ()
        self.added = additions or {}
        self.notes = {} if notes is None else notes
        self.steps, self.emitted, self.prompts, self.used, self.previews = [], [], [], [], []
        self.caps = []
        self.judge = Judge(check, profile, self._ask_judge)

    @property
    def all_tools(self):
        return {name: Tool(name, text, _take_query, **DECLARED.get(name, {})) for name, text in self.tools.items()}

    say = staticmethod(Translator("en"))
    local_time = "Monday 2026-03-02 09:00 UTC"
    rank = staticmethod(rank)
    parse_json = staticmethod(parse_json)

    async def ask(self, messages, *, max_tokens=None, stop=None, watch=None):
        if len(self.prompts) == self.max_calls:
            raise OutOfBudget
        self.prompts.append("\n".join(message.content for message in messages))
        self.caps.append(max_tokens)
        reply = self.replies.pop(0)
        reply = reply(self.prompts[-1]) if callable(reply) else reply
        for end in range(4, len(reply) + 4, 4):
            if watch:
                watch(reply[:end])
            if stop and stop(reply[:end]):
                return reply[:end].strip()
        return reply.strip()

    def format_transcript(self, instructions, question, tools=True):
        request = with_time("\n\n".join(filter(None, [self.recalled, question])), self.local_time)
        return [Message("system", instructions), *self.history, Message("user", request)]

    async def complete(self, request):
        return Reply(await self.ask(request.messages))

    async def _ask_judge(self, request):
        return parse_json(await self.ask(request.messages))

    async def use(self, tool, text):
        self.used.append((tool, text))
        if tool not in self.functions:
            return Observation(f"There is no tool {tool}. Choose from: {', '.join(self.tools)}.", failed=True)
        result = self.functions[tool](text)
        result = await result if inspect.isawaitable(result) else result
        result = result if isinstance(result, Observation) else Observation(result)
        self.ledger.record(result.passages)
        return result

    call = use

    def emit(self, step):
        step = replace(step, number=step.number or len(self.steps) + 1)
        self.steps[step.number - 1 : step.number] = [step]
        self.emitted.append(step)
        return step

    def preview(self, text, tentative=False):
        self.previews.append(text)

    def additions(self, kind):
        return self.added.get(kind, [])

    async def find_notes(self, kind, query, *, alike=True):
        return [note for (its_kind, _), note in self.notes.items() if its_kind == kind][-3:]

    async def save_note(self, kind, note):
        self.notes[kind, note.topic] = note
