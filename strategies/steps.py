"""This module shows a strategy's work as steps. What a tool declares decides how its calls and results are shown."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from askhop.core.citations import cited_numbers, normalize_citations, strip_citations
from askhop.core.context import Context
from askhop.core.loose_json import as_text
from askhop.core.records import Observation, Passage, Source, Step, ToolCall
from askhop.core.strings import clip, format_code_block, sanitize_text
from askhop.core.tool import Arguments, ToolOutput
from strategies.evidence.quotes import find_best_quote
from strategies.parsing.moves import WrittenCall

EXCERPT_LENGTH = 2000
EXCERPT_SOURCES = 3
RETRIEVING = ("matches", "source")
"""These kinds of output are passages. A result that has none has found nothing, whatever its words."""

BAD_ARGUMENTS = "The arguments must be one valid JSON object."
CORRECTED = "The user has corrected this step, and overrules any other source."


def get_output(tool: str, ctx: Context) -> ToolOutput:
    """Return the kind of output that a tool declares. A model may name a tool that does not exist."""
    return ctx.all_tools[tool].output if tool in ctx.all_tools else "data"


def describe_call(name: str, arguments: Mapping[str, Any], ctx: Context) -> Step:
    """Word a call's step as its tool declares, or else by its name and arguments."""
    tool = ctx.all_tools.get(name)
    if tool and (step := tool.describe_call(arguments)):
        return step
    details = as_text(arguments)
    return Step("tool_call", f"{name} ({details})" if details else name)


def format_call(call: WrittenCall, ctx: Context) -> str:
    """Word a written call in Markdown: under its tool's own label if it has one, and else as the papers write it."""
    tool = ctx.all_tools.get(call.tool)
    if tool and tool.step:
        is_json = call.input.startswith("{")
        step = tool.describe_call(
            ctx.parse_json(call.input) if is_json else {tool.parameters.text_parameter: call.input}
        )
        if step and _is_own_label(step.kind, ctx):
            return f"{step.kind}: {step.text}"
    if "\n" not in call.input and "`" not in call.input:
        return f"`{call}`"
    code = call.input if call.input.startswith("```") else format_code_block(call.input)
    return f"`{call.tool}`\n{code}"


def _is_own_label(kind: str, ctx: Context) -> bool:
    """Say whether a step's kind is a label in itself. askhop's own kinds are keys of the translations."""
    try:
        ctx.say(f"step.{kind}")
    except KeyError:
        return True
    return False


async def run_as_step(step: Step, tool: str, arguments: Arguments, ctx: Context) -> Observation:
    """Run a call that a model wrote as text, under a step that then shows its result."""
    step = ctx.emit(replace(step, status="running"))
    return finish_step(step, await ctx.call(tool, arguments), get_output(tool, ctx), ctx)


def finish_step(step: Step, found: Observation, output: ToolOutput, ctx: Context) -> Observation:
    """Show a result in its step, and return it or the person's correction of it.

    Of retrieved text, the step shows the start and links to the rest. The model reads all of it.
    """
    step = with_outcome(step, found, output)
    if not found.failed and (found.passages or output in RETRIEVING):
        sources = dict.fromkeys(passage.source for passage in found.shown_passages or found.passages)
        step = replace(step, result=clip(found.text, EXCERPT_LENGTH), sources=tuple(sources)[:EXCERPT_SOURCES])
    return _read_correction(ctx.emit(step)) or found


def with_outcome(step: Step, found: Observation, output: ToolOutput) -> Step:
    """Give a step its status and its result, unless that is retrieved text, which each caller shows in its own way."""
    # Advice on how to call a tool, and the notes below a computed result or a status, are addressed to the model.
    has_note = found.failed or output in ("computed", "status")
    text = found.text.removesuffix(found.note).strip() if has_note else found.text
    step = replace(step, quotes_memory=found.quotes_memory)
    if found.failed:
        return replace(step, result=text, status="failed", cause=found.cause)
    if found.shown:
        is_partial = output != "matches" and len(found.shown) < len(found.passages)
        return replace(step, status="partial" if is_partial else "done")
    if output in RETRIEVING:
        return replace(step, status="done" if found.passages or found.files else "nothing")
    return replace(step, result="" if found.confirmation else _describe_result(text, output), status="done")


def _describe_result(result: str, output: ToolOutput) -> str:
    if output == "computed":
        return format_code_block(result) if "\n" in result else result
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(result), dict | list):
            return as_text(value) or result
    return result


def _read_correction(step: Step) -> Observation | None:
    if step.status != "corrected":
        return None
    return Observation(step.result, (Passage(step.result, step.sources[0]),), shown=(0,))


@dataclass
class _Waiting:
    """A _Waiting is a step that waits for its intermediate answer. One that has no passages will show none."""

    step: Step
    passages: list[Passage]
    output: ToolOutput
    answer: str = ""

    def passages_of(self, sources: Iterable[Source]) -> list[Passage]:
        return [passage for source in sources for passage in self.passages if passage.source == source]

    @property
    def has_rows(self) -> bool:
        """A service's rows, such as a forecast's days, are so alike that words would pick the wrong one to quote."""
        is_one_source = len({passage.source for passage in self.passages}) == 1
        return self.output == "data" and is_one_source and any("\n" in passage.text for passage in self.passages)


@dataclass
class ToolSteps:
    """ToolSteps runs native tool calls, and shows each as a step with the model's intermediate answer."""

    ctx: Context
    started: bool = False
    waiting: list[_Waiting] = field(default_factory=list)
    confirmations: list[str] = field(default_factory=list)

    def start(self, call: ToolCall, *, joins_previous: bool = False) -> Step:
        self.started = True
        step = describe_call(call.name, _parse_arguments(call) or {}, self.ctx)
        return self.ctx.emit(replace(step, status="running", joins_previous=joins_previous))

    def only_reads(self, call: ToolCall) -> bool:
        tool = self.ctx.all_tools.get(call.name)
        return not tool or tool.for_call(_parse_arguments(call) or {}).read_only

    async def run(self, call: ToolCall, step: Step) -> Observation:
        """Run a call, and return its result or the person's correction of it."""
        if (arguments := _parse_arguments(call)) is None:
            found = Observation(BAD_ARGUMENTS, failed=True, cause="bad_call")
        else:
            found = await self.ctx.call(call.name, arguments)
        output = get_output(call.name, self.ctx)
        step = self.ctx.emit(with_outcome(step, found, output))
        correction = _read_correction(step)
        if found.confirmation and not correction:
            self.confirmations.append(found.confirmation)
        if found.shown or output in RETRIEVING:
            self.waiting.append(_Waiting(step, [] if correction else found.shown_passages, output))
            self.waiting.sort(key=lambda lookup: lookup.step.number)
        return replace(correction, note=CORRECTED) if correction else found

    def show_answers(self, answers: Sequence[str]) -> None:
        """Put each intermediate answer into a step that has a source which it cites, or else into the next one."""
        matched: dict[int, str] = {}
        for answer in sorted(answers, key=lambda answer: not self._cited(answer)):
            cited = self._cited(answer)
            fitting = [i for i, lookup in enumerate(self.waiting) if not cited or lookup.passages_of(cited)]
            if fitting:
                position = next((i for i in fitting if i not in matched), fitting[-1])
                matched[position] = f"{matched.get(position, '')} {answer}".strip()
        for position, answer in matched.items():
            if (lookup := self.waiting[position]).passages and lookup.answer != answer:
                lookup.answer = answer
                self._show_answer(lookup)

    def settle(self, final_text: str) -> None:
        """Give each step that got no intermediate answer its best sentence, from a cited source if there is one."""
        cited = self._cited(final_text)
        for lookup in self.waiting:
            if lookup.passages and not lookup.answer:
                quote = find_best_quote(lookup.step.text, final_text, lookup.passages_of(cited) or lookup.passages)
                # No one sentence stands for a whole page or file.
                result = self._name_reading(lookup) if lookup.output == "source" or lookup.has_rows else quote.text
                self.ctx.emit(replace(lookup.step, result=result, sources=(quote.source,)))
        self.waiting.clear()

    def _name_reading(self, lookup: _Waiting) -> str:
        pages = len({passage.source for passage in lookup.passages})
        return self.ctx.say("result.pages", count=pages) if pages > 1 else lookup.passages[0].source.title

    def _show_answer(self, lookup: _Waiting) -> None:
        text = strip_citations(normalize_citations(lookup.answer, len(self.ctx.ledger.sources)))
        step = replace(lookup.step, result=text)
        if passages := lookup.passages_of(self._cited(lookup.answer)):
            quote = replace(passages[0], text="") if lookup.has_rows else find_best_quote(step.text, text, passages)
            sources = tuple(dict.fromkeys(passage.source for passage in (quote, *passages)))
            step = replace(step, sources=sources, quote=quote.text)
        self.ctx.emit(step)

    def _cited(self, text: str) -> list[Source]:
        sources = self.ctx.ledger.sources
        return [sources[number - 1] for number in sorted(cited_numbers(normalize_citations(text, len(sources))))]


def _parse_arguments(call: ToolCall) -> dict[str, Any] | None:
    """Parse strictly, since arguments that were cut off and then repaired could mean something else."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments, strict=False, object_hook=_sanitize), dict):
            return arguments
    return None


def _sanitize(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: sanitize_text(value) if isinstance(value, str) else value for name, value in fields.items()}


@dataclass
class LiveSteps:
    """LiveSteps shows the parts of one reply as steps while it is still arriving."""

    ctx: Context
    _shown: list[Step] = field(default_factory=list)

    def show(self, steps: Iterable[Step]) -> None:
        """Take all the steps so far, and emit those that are new or have changed."""
        for position, step in enumerate(steps):
            if position == len(self._shown):
                self._shown.append(replace(step, number=self.ctx.emit(step).number))
            elif (step := replace(step, number=self._shown[position].number)) != self._shown[position]:
                self._shown[position] = step
                self.ctx.emit(step)
