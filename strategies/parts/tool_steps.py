"""Runs native tool calls, and shows each as a step in plain words."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from askhop.core.citations import cited_numbers, normalize_citations, strip_citations
from askhop.core.context import Context
from askhop.core.json_values import as_text
from askhop.core.records import Observation, Passage, Source, Step, ToolCall
from askhop.core.strings import sanitize_text
from strategies.evidence.quotes import find_best_quote
from strategies.parsing.calls import format_code_block
from strategies.parts import documents

# For each of our tools: its kind of step, and the argument that says what it does.
_KINDS = {
    "search": ("follow_up", "query"),
    "read": ("read", "url"),
    "python": ("calculate", "code"),
    "sql": ("sql", "query"),
    "recall": ("recall", "query"),
    "document": ("document", "name"),
    "wikipedia": ("wikipedia", "title"),
    "schedule": ("schedule", "text"),
    "reminders": ("reminders", "action"),
}
_CODE = ("calculate", "sql")
BAD_ARGUMENTS = "The arguments must be one valid JSON object."
CORRECTED = "The user has corrected this step, and overrules any other source."


@dataclass
class _Lookup:
    """A step that waits for its intermediate answer. A search that came to nothing has no passages, and shows none."""

    step: Step
    passages: list[Passage]
    answer: str = ""

    def passages_of(self, sources: Iterable[Source]) -> list[Passage]:
        return [passage for source in sources for passage in self.passages if passage.source == source]


@dataclass
class ToolSteps:
    ctx: Context
    started: bool = False
    waiting: list[_Lookup] = field(default_factory=list)
    confirmations: list[str] = field(default_factory=list)

    def start(self, call: ToolCall) -> Step:
        self.started = True
        return self.ctx.emit(replace(_describe(call), status="running"))

    async def run(self, call: ToolCall, step: Step) -> Observation:
        """The tool's result, or the person's correction of it."""
        if (arguments := _parse_arguments(call)) is None:
            found = Observation(BAD_ARGUMENTS, failed=True)
        else:
            found = await self.ctx.call(call.name, arguments)
        step = self.ctx.emit(_finish(step, found))
        if step.status == "corrected":
            return Observation(step.result, (Passage(step.result, step.sources[0]),), shown=(0,), note=CORRECTED)
        if found.confirmation:
            self.confirmations.append(found.confirmation)
        if found.shown or (step.kind == "follow_up" and not found.passages):
            self.waiting.append(_Lookup(step, found.shown_passages))
            self.waiting.sort(key=lambda lookup: lookup.step.number)
        return found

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
        """A step that got no intermediate answer shows its best sentence, from a source that was cited if any was."""
        cited = self._cited(final_text)
        for lookup in self.waiting:
            if lookup.passages and not lookup.answer:
                quote = find_best_quote(lookup.step.text, final_text, lookup.passages_of(cited) or lookup.passages)
                # No one sentence stands for a whole page or file.
                result = self._name_reading(lookup) if lookup.step.kind in ("read", "document") else quote.text
                self.ctx.emit(replace(lookup.step, result=result, sources=(quote.source,)))
        self.waiting.clear()

    def _name_reading(self, lookup: _Lookup) -> str:
        pages = len({passage.source for passage in lookup.passages})
        return self.ctx.say("result.pages", count=pages) if pages > 1 else lookup.passages[0].source.title

    def _show_answer(self, lookup: _Lookup) -> None:
        text = strip_citations(normalize_citations(lookup.answer, len(self.ctx.ledger.sources)))
        step = replace(lookup.step, result=text)
        if passages := lookup.passages_of(self._cited(lookup.answer)):
            sources = tuple(dict.fromkeys(passage.source for passage in passages))
            step = replace(step, sources=sources, quote=find_best_quote(step.text, text, passages).text)
        self.ctx.emit(step)

    def _cited(self, text: str) -> list[Source]:
        sources = self.ctx.ledger.sources
        return [sources[number - 1] for number in sorted(cited_numbers(normalize_citations(text, len(sources))))]


def _parse_arguments(call: ToolCall) -> dict[str, Any] | None:
    """Strictly, since arguments that were cut off and then mended could mean something else."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments, strict=False, object_hook=_sanitize), dict):
            return arguments
    return None


def _sanitize(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: sanitize_text(value) if isinstance(value, str) else value for name, value in fields.items()}


def _describe(call: ToolCall) -> Step:
    arguments = _parse_arguments(call) or {}
    kind, main = _KINDS.get(call.name, ("tool_call", ""))
    text = as_text(arguments.get(main))
    if kind == "recall":
        days = [as_text(arguments.get(name)) for name in ("since", "until")]
        period = " – ".join(dict.fromkeys(day or "…" for day in days)) if any(days) else ""
        return Step(kind, ", ".join(filter(None, [text, period])) or "…")
    if not text:
        details = as_text(arguments)
        return Step("tool_call", f"{call.name} ({details})" if details else call.name)
    if kind == "document":
        return Step(kind, documents.describe_call(text, as_text(arguments.get("pages"))))
    return Step(kind, format_code_block(text, call.name) if kind in _CODE else text)


def _finish(step: Step, found: Observation) -> Step:
    if step.kind == "document":
        return documents.finish_step(step, found)
    # Advice on how to call a tool, and what sql adds to its rows, are addressed to the model.
    text = found.text.removesuffix(found.note).strip() if found.failed or step.kind == "sql" else found.text
    if found.failed:
        return replace(step, result=text, status="failed")
    if found.shown:
        # A search always has more results. Of anything else, the person should know that some was not read.
        is_partial = step.kind not in ("follow_up", "recall") and len(found.shown) < len(found.passages)
        return replace(step, status="partial" if is_partial else "done")
    if found.confirmation:
        return replace(step, status="done")
    if step.kind in ("follow_up", "wikipedia"):
        return replace(step, status="nothing")
    return replace(step, result=_describe_result(step, text), status="done")


def _describe_result(step: Step, result: str) -> str:
    if step.kind in _CODE:
        return format_code_block(result) if "\n" in result else result
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(result), dict | list):
            return as_text(value) or result
    return result
