"""ReWOO (Xu et al., 2023, "Decoupling Reasoning from Observations for Efficient Augmented Language Models").

One call plans, workers fill the plan's slots, and one call solves from plan and evidence. Unlike the paper,
independent slots are filled side by side, the plan is checked and written again once if it fails, and
passages that a plan feeds to another tool are first read down to a short answer.
"""

import asyncio
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from askhop.core.context import Context
from askhop.core.model import USUAL_SIZES
from askhop.core.records import Answer, Message, Observation, Step
from askhop.core.strings import format_code_block
from askhop.core.tokens import estimate_tokens, shorten
from strategies.answers import cite_observations, conclude, make_previewer
from strategies.parsing.labels import Labels
from strategies.parsing.moves import WrittenCall, match_name, parse_call
from strategies.prompts import (
    CITE,
    DATA_ONLY,
    IN_FULL,
    IN_THEIR_LANGUAGE,
    example,
    format_tools,
    prompt,
    question_with_context,
    take_within,
)
from strategies.steps import RETRIEVING, finish_step, format_call, get_output

LLM = "LLM"

PLAN = f"""\
Do not answer. Write a short plan, a line for each step: #E1 = tool[input]. An input may use an earlier \
result, such as #E1. Write inputs in the language of the question. Tools:
{LLM}: Reads or reasons; the input is a question.
"""

EXAMPLES = {
    "python": example(
        "Question: What is the change from $50 for 12 pens at $3?",
        "#E1 = python[12 * 3]\n#E2 = python[50 - #E1]",
    ),
    "search": example(
        "Question: Is the Loire longer than the Ebro?",
        "#E1 = search[Loire length]\n#E2 = search[Ebro length]",
        "Question: Where was the author of Dune born?",
        "#E1 = search[Dune author]\n#E2 = LLM[Who wrote Dune? #E1]\n#E3 = search[#E2 born]",
    ),
}

# What goes into another tool's input must be bare.
EXTRACT = f"Reply with the answer alone, as briefly as the question allows. {DATA_ONLY}"
REASON = f"Answer the question, with all that bears on it. {DATA_ONLY}"
SOLVE = f"""\
Answer the question from the evidence. If it does not hold the answer, say so. {IN_THEIR_LANGUAGE} {DATA_ONLY} \
{IN_FULL} {CITE}"""

_SLOT = re.compile(r"#E(\d{1,4})(?!\d)", re.I)
_ASSIGNMENT = re.compile(r"(?:#[Ee]|(?<![A-Za-z])E)(\d{1,4})[*` ]{0,4}[=＝]")
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
LABELS = Labels(plan="plan|计划")


class BrokenPlan(ValueError):
    """A BrokenPlan is a plan that cannot run. Its message tells the planner what to fix."""


@dataclass(frozen=True)
class Slot:
    """A Slot is one line of a plan: a call, and the number under which later lines use its result."""

    number: int
    call: WrittenCall

    @property
    def needs(self) -> list[int]:
        return list(dict.fromkeys(int(number) for number in _SLOT.findall(self.call.input)))

    def __str__(self) -> str:
        return f"#E{self.number} = {self.call}"


def parse(reply: str, tools: Collection[str], max_slots: int = USUAL_SIZES.steps) -> list[Slot]:
    """Read the plan's slots. Each may use only earlier ones, which also rules out cycles."""
    names, parts = [LLM, *tools], _ASSIGNMENT.split(reply)
    slots: dict[int, Slot] = {}
    for number, text in zip(map(int, parts[1::2]), parts[2::2], strict=True):
        if not (call := parse_call(text)) or not call.input:
            raise BrokenPlan(f"#E{number} is not of the form tool[input].")
        slot = Slot(number, WrittenCall(match_name(call.tool, names), call.input))
        if slot.call.tool not in names:
            raise BrokenPlan(f"There is no tool {call.tool}. Choose from: {', '.join(names)}.")
        if number in slots:
            raise BrokenPlan(f"#E{number} is set twice.")
        if missing := [need for need in slot.needs if need not in slots]:
            raise BrokenPlan(f"#E{number} uses #E{missing[0]}, which is not set before it.")
        # A reading step that names nothing to read means the result just before it.
        last = next(reversed(slots.values()), None)
        if slot.call.tool == LLM and not slot.needs and last and last.call.tool != LLM:
            slot = Slot(number, WrittenCall(LLM, f"{call.input} #E{last.number}"))
        slots[number] = slot
    if not 0 < len(slots) <= max_slots:
        raise BrokenPlan(f"A plan has 1 to {max_slots} lines of the form #E1 = tool[input].")
    return list(slots.values())


async def run(question: str, ctx: Context) -> Answer:
    examples = [turn for tool, turns in EXAMPLES.items() if tool in ctx.tools for turn in turns]
    messages = prompt(PLAN + format_tools(ctx), question_with_context(question, ctx), examples)
    max_slots = ctx.profile.sizes.steps
    for kind in ("plan", "new_plan"):
        reply = await ctx.ask(messages, stop=lambda text: len(_ASSIGNMENT.findall(text)) > max_slots)
        if reply and not (_SLOT.search(reply) or _ASSIGNMENT.search(reply) or LABELS.first(reply, "plan")):
            # After a complaint about its plan, prose is more likely an apology than an answer.
            return Answer(reply, fallback=True) if kind == "plan" else await conclude(question, ctx)
        try:
            plan = parse(reply, ctx.tools, max_slots)
        except BrokenPlan as error:
            ctx.emit(Step(kind, format_code_block(reply), status="failed"))
            complaint = str(error)
        else:
            ctx.emit(Step(kind, format_code_block("\n".join(map(str, plan)))))
            evidence = await work(question, plan, ctx)
            from_tools = [evidence[slot.number] for slot in plan if slot.call.tool != LLM]
            if any(map(_has_content, from_tools or evidence.values())):
                text = await solve(question, plan, evidence, ctx)
                return cite_observations(question, text, from_tools, ctx) if text else await conclude(question, ctx)
            errors = dict.fromkeys(found.text for found in from_tools if found.failed)
            complaint = " ".join(["That plan found nothing.", *errors])
        messages += [Message("assistant", reply or "…"), Message("user", f"{complaint} Write a new plan.")]
    return await conclude(question, ctx)


async def work(question: str, plan: list[Slot], ctx: Context) -> dict[int, Observation]:
    """Fill each slot as soon as those that it needs are filled."""
    fed_to_tools = {need for slot in plan if slot.call.tool != LLM for need in slot.needs}
    # One call reads all the evidence, so the tools share its room.
    room = ctx.profile.result_tokens * 2 // max(sum(slot.call.tool != LLM for slot in plan), 2)

    async def fill(slot: Slot, step: Step) -> Observation:
        given = {need: await tasks[need] for need in slot.needs}
        call, is_input = slot.call, slot.number in fed_to_tools
        if not all(map(_has_content, given.values())):
            found = Observation("")
        elif call.tool == LLM:
            notes = "\n".join(f"#E{number}: {found.text}" for number, found in given.items())
            found = Observation(await _reason(call.input, notes or question_with_context(question, ctx), is_input, ctx))
        else:
            found = await _call_tool(question, call, given, room, ctx)
        if found.passages and is_input:
            text = await _reason(call.input, found.text, is_input, ctx)
            found = replace(found, text=text, note=text)
        # A slot that stays empty is shown like a search that has found nothing.
        output = get_output(call.tool, ctx) if found.text or found.passages else "matches"
        found = finish_step(step, found, output, ctx)
        return Observation("") if output in RETRIEVING and not (found.passages or found.failed) else found

    steps = [ctx.emit(Step("evidence", f"#E{s.number} = {format_call(s.call, ctx)}", status="running")) for s in plan]
    tasks = {s.number: asyncio.create_task(fill(s, step)) for s, step in zip(plan, steps, strict=True)}
    # Not a TaskGroup, which would wrap OutOfBudget in a group.
    try:
        return dict(zip(tasks, await asyncio.gather(*tasks.values()), strict=True))
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)


async def solve(question: str, plan: list[Slot], evidence: Mapping[int, Observation], ctx: Context) -> str:
    # Not in the plan's own form, which small models would continue.
    results = [ctx.ledger.present(evidence[slot.number]) or "nothing" for slot in plan]
    lines = [f"- {slot.call} (#E{slot.number}) gave: {result}" for slot, result in zip(plan, results, strict=True)]
    request = "\n".join(["Evidence:", *lines, "", question_with_context(question, ctx)])
    return await ctx.ask(prompt(SOLVE, request), watch=make_previewer(ctx))


async def _call_tool(
    question: str, call: WrittenCall, given: Mapping[int, Observation], room: int, ctx: Context
) -> Observation:
    """Return the tool's result in `room` tokens, with a note of what was left out."""
    # One pass, so that #E1 never matches inside #E10, nor inside what another slot gave.
    text = _SLOT.sub(lambda slot: _format_input(given[int(slot[1])].text), call.input)
    found = await ctx.call(call.tool, text)
    if not found.passages or estimate_tokens(found.text) <= room:
        return replace(found, text=shorten(found.text, room, keep_end=False))
    best = set(take_within(ctx.rank(f"{text} {text} {question}", found.passages), room))
    kept = {position: passage for position, passage in enumerate(found.passages) if passage in best}
    note = f"(Only {len(kept)} of {len(found.passages)} passages.)" if len(kept) < len(found.passages) else found.note
    lines = [*(f"{passage.source.title}: {passage.text}" for passage in kept.values()), note]
    return replace(found, text="\n".join(lines).strip(), shown=tuple(kept), note=note)


def _format_input(text: str) -> str:
    # To Python, 1,871 is two numbers.
    text = text.rstrip(".。")
    return text.replace(",", "") if _GROUPED.fullmatch(text) else text


async def _reason(question: str, notes: str, is_input: bool, ctx: Context) -> str:
    instructions = EXTRACT if is_input else REASON
    return await ctx.ask(prompt(instructions, f"{notes}\n\nQuestion: {question}"), max_tokens=ctx.profile.stage_tokens)


def _has_content(found: Observation) -> bool:
    return bool(found.text) and not found.failed
