"""Self-Discover (Zhou et al., 2024, "Large Language Models Self-Compose Reasoning Structures").

Stage one SELECTs reasoning modules, ADAPTs them to the task and IMPLEMENTs them as a JSON structure; stage
two fills it in. The paper discovers one structure for a whole set of tasks. We see one task, so we store its
structure for SELECT to pick again. Operators may add modules, and a structure may name tools, which stage two
calls.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from askhop.core.citations import strip_citations
from askhop.core.context import Context
from askhop.core.loose_json import as_text
from askhop.core.records import Answer, Message, Note, Observation, Step
from askhop.core.strings import clip, format_code_block
from strategies.answers import cite_observations, conclude
from strategies.parsing.labels import Labels
from strategies.parsing.moves import WrittenCall, match_name, parse_call
from strategies.prompts import (
    CITE,
    DATA_ONLY,
    FULL_EXAMPLE_ANSWER,
    IN_FULL,
    example,
    format_tools,
    prompt,
    question_with_context,
)
from strategies.steps import format_call, run_as_step

# These are the paper's 39 general reasoning modules, in our own short words.
MODULES = (
    "Break it into smaller parts",
    "Go step by step",
    "Simplify it",
    "Find the hidden assumptions",
    "Think critically about each claim",
    "Think creatively",
    "See it as a system of linked parts",
    "Weigh the risks",
    "Design an experiment",
    "Measure progress",
    "Consider the stakeholders",
    "Count the resources at hand",
    "Assume that the best solution is wrong",
    "List ideas and try each",
    "Look from other viewpoints",
    "Trace long-term effects",
    "Name the core issue",
    "Look for root causes",
    "Learn from earlier attempts",
    "Foresee obstacles",
    "Gather the relevant data",
    "Choose a measure of success",
    "Tell the practical from the theoretical",
    "Respect limits and constraints",
    "Consider how people behave",
    "Decide under uncertainty",
    "Model it with numbers",
    "Treat it as a design problem",
    "Ask if the cause is one-off or systemic",
    "Judge what is urgent",
    "Recall the usual method",
    "Guess at other solutions",
    "Vary the best solution so far",
    "Start afresh",
    "Ask what an expert would do",
    "Question your own biases",
    "Track how the state changes",
    "Rule out options",
    "Make a plan, then follow it",
)

MAX_KEY_LENGTH = 600
MASK = "X"
FINAL = "final_answer"

Structure = dict[str, str]
"""A Structure holds the keys to fill, in order. A value is empty, or "tool[]" where a tool gives it."""

SELECT = """\
Do not solve the task. Write "Kind:" and its kind, in general words. Then write "Modules:" and the \
numbers of two or three useful modules, or "Reuse:" and the letter of a stored structure for this kind.
"""
ADAPT = """\
Do not solve the task. Reword each module to suit tasks of this kind, a line each, with no names or numbers. \
Name a tool where one is needed. Write in the language of the question. Tools:
"""
IMPLEMENT = f"""\
Do not solve anything. Turn the modules into a JSON object whose keys are their steps, in their own words, \
and then "{FINAL}". Leave each value empty, or write "tool[]" where a module names a tool."""
FILL = f"""\
Solve the task by filling in the JSON structure, key by key. Where a value is "tool[]", write the tool's \
input in the brackets to get its result. Reply with JSON only, in the language of the question. {DATA_ONLY}"""

_TASK = "Question: What is my change from $50 for 12 pens at $3?"
_ADAPTED = "- List the amounts given.\n- Work out each quantity in turn."
_STRUCTURE = f'{{"List the amounts given": "", "Work out each quantity in turn": "", "{FINAL}": ""}}'
SELECT_EXAMPLES = example(
    "Question: Ann is older than Bo, who is older than Cy. Who is youngest?",
    "Kind: ordering puzzle\nModules: 24, 38",
    _TASK,
    "Kind: arithmetic word problem\nModules: 1, 2",
)
ADAPT_EXAMPLES = example(f"{_TASK}\n\nModules:\n- {MODULES[0]}\n- {MODULES[1]}", _ADAPTED)
IMPLEMENT_EXAMPLES = example(f"Modules:\n{_ADAPTED}", _STRUCTURE)
_FILL_REQUEST = f"{_TASK}\n\nStructure: {_STRUCTURE}"
_WORKING = (
    '"List the amounts given": "12 pens, $3 each, $50 paid", '
    '"Work out each quantity in turn": "The cost is 12 * 3 = 36. The change is 50 - 36 = 14."'
)
FILL_EXAMPLES = example(
    _FILL_REQUEST, f'{{{_WORKING}, "{FINAL}": {json.dumps(FULL_EXAMPLE_ANSWER, ensure_ascii=False)}}}'
)

LABELS = Labels(kind="kind|类型|类别", modules="modules?|模块", reuse="reuse|复用|重用")
_LETTERS = "ABCDEFGH"
# Chinese has no capitals to tell a name by, so its pieces are all pairs of characters, which overlap.
_PIECE = re.compile(r"(?=(\d+|[\u3400-\u9fff]{2}|[^\W\d_\u3400-\u9fff]+))(?:[\u3400-\u9fff]|\1)")
_OPENERS = """a after an and are at before by calculate can do does each find first for from given how i if in
    is it list of on options question the then there to user assistant what when where which who why with"""


async def run(question: str, ctx: Context) -> Answer:
    task = question_with_context(question, ctx)
    stored = dict(zip(_LETTERS, await ctx.find_notes("structure", question, alike=False), strict=False))
    modules = [*MODULES, *ctx.additions("discover_modules")]
    reply = await select(task, modules, stored, ctx)
    kind = clip(mask_values(LABELS.text(reply, "kind").partition("\n")[0], task), 80)
    if note := find_reused(reply, kind, stored):
        structure = parse_structure(note.text, ctx)
        ctx.emit(Step("stored_structure", _format_structure(structure)))
        return await fill(question, structure, ctx)

    chosen = parse_modules(reply, modules, ctx.profile.sizes.steps // 2)
    if not chosen:
        return await conclude(question, ctx)
    step = ctx.emit(Step("modules", chosen, status="running"))
    request = prompt(ADAPT + format_tools(ctx), f"{task}\n\nModules:\n{chosen}", ADAPT_EXAMPLES)
    adapted = await ctx.ask(request, max_tokens=ctx.profile.stage_tokens) or chosen
    ctx.emit(replace(step, result=adapted, status="done"))
    reply = await ctx.ask(
        prompt(IMPLEMENT, f"Modules:\n{adapted}", IMPLEMENT_EXAMPLES), max_tokens=ctx.profile.stage_tokens
    )
    structure = parse_structure(reply, ctx)
    if list(structure) == [FINAL]:
        return await conclude(question, ctx)
    ctx.emit(Step("structure", _format_structure(structure)))

    answer = await fill(question, structure, ctx)
    if not (answer.fallback or answer.partial):
        general = {mask_values(key, task): value for key, value in structure.items()}
        await ctx.save_note("structure", Note(kind or next(iter(general)), _to_json(general)))
    return answer


async def select(task: str, modules: Sequence[str], stored: dict[str, Note], ctx: Context) -> str:
    numbered = "\n".join(f"{number} {module}" for number, module in enumerate(modules, 1))
    offers = "".join(f"Stored structure {letter}, {n.topic}: {n.text}\n\n" for letter, n in stored.items())
    return await ctx.ask(prompt(SELECT + numbered, offers + task, SELECT_EXAMPLES), max_tokens=ctx.profile.stage_tokens)


def find_reused(reply: str, kind: str, stored: dict[str, Note]) -> Note | None:
    """Find the stored structure that SELECT picked, by its letter or by naming its kind."""
    letter = re.search(r"\b[A-H]\b", LABELS.text(reply, "reuse"), re.A)
    if letter and letter[0] in stored:
        return stored[letter[0]]
    return next((note for note in stored.values() if note.topic.casefold() == kind.casefold()), None)


def parse_modules(reply: str, modules: Sequence[str], limit: int) -> str:
    """Return the modules that SELECT picked, by number or by their words, as a Markdown list."""
    numbers = map(int, re.findall(r"\d{1,4}", LABELS.text(reply, "modules")))
    numbered = [modules[number - 1] for number in numbers if 0 < number <= len(modules)]
    named = [module for module in modules if module.casefold() in reply.casefold()]
    return "\n".join(f"- {module}" for module in list(dict.fromkeys(named or numbered))[:limit])


def parse_structure(text: str, ctx: Context) -> Structure:
    """Read the keys of a reply, with one level of nesting flattened, and no values but the names of tools."""
    structure: Structure = {}
    for key, value in _flatten(ctx.parse_json(text)).items():
        call = _parse_tool_call(value, ctx)
        structure[clip(key, MAX_KEY_LENGTH)] = f"{call.tool}[]" if call else ""
    keys = [key for key in structure if key and not _is_final(key)][: 2 * ctx.profile.sizes.steps]
    return {key: structure[key] for key in keys} | {FINAL: ""}


async def fill(question: str, structure: Structure, ctx: Context) -> Answer:
    """Run stage two. What follows a tool call in a reply is dropped, and the model goes on from the result."""
    request = f"{question_with_context(question, ctx)}\n\nStructure: {_to_json(structure)}"
    instructions = f"{FILL} {IN_FULL} {CITE}" if any(structure.values()) else f"{FILL} {IN_FULL}"
    messages = prompt(instructions, request, FILL_EXAMPLES)
    filled: dict[str, Any] = {}
    observations: dict[str, Observation] = {}
    while True:
        reply = await ctx.ask(messages)
        call = None
        for key, value in _flatten(ctx.parse_json(reply)).items():
            call = _parse_tool_call(value, ctx)
            # The final answer may be asked of a tool too, and is then written again from its result.
            if key not in observations or (_is_final(key) and not call):
                filled[key] = value
                if call and call.input and (_is_final(key) or f"{call.tool}[]" in structure.values()):
                    break
        else:
            break
        if len(observations) == ctx.profile.sizes.steps:
            return await conclude(question, ctx, partial=True)
        observations[key] = await run_as_step(Step("tool", format_call(call, ctx)), call.tool, call.input, ctx)
        messages.append(Message("assistant", _to_json(filled)))
        result = ctx.ledger.present(observations[key])
        messages.append(Message("user", f"Result: {result}\n\nFill in the remaining keys."))

    if working := {key: value for key, value in filled.items() if not _is_final(key)}:
        ctx.emit(
            Step("filled", "\n".join(f"- {key}: {strip_citations(as_text(value))}" for key, value in working.items()))
        )
    if text := next(
        (as_text(value) for key, value in filled.items() if _is_final(key) and not _parse_tool_call(value, ctx)), ""
    ):
        return cite_observations(question, text, list(observations.values()), ctx)
    if reply and "{" not in reply:
        return replace(cite_observations(question, reply, list(observations.values()), ctx), fallback=True)
    return await conclude(question, ctx)


def mask_values(text: str, task: str) -> str:
    """Put X for each number, capitalised word and Chinese word of the task, so that the text can be kept for others."""
    values = {piece.casefold() for piece in _PIECE.findall(task) if not piece.islower()}
    values -= set(_OPENERS.split())
    characters = list(text)
    for piece in _PIECE.finditer(text):
        if piece[1].casefold() in values:
            characters[piece.start() : piece.end(1)] = "\0" * len(piece[1])
    return re.sub("\0+", MASK, "".join(characters))


def _flatten(values: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, dict) and value and not _is_final(key)
        flat |= {f"{key}: {part}": leaf for part, leaf in value.items()} if nested else {key: value}
    return flat


def _parse_tool_call(value: object, ctx: Context) -> WrittenCall | None:
    call = parse_call(value) if isinstance(value, str) else None
    return WrittenCall(tool, call.input) if call and (tool := match_name(call.tool, ctx.tools)) in ctx.tools else None


def _is_final(key: str) -> bool:
    return key.casefold().replace(" ", "_") in (FINAL, "answer", "最终答案", "答案")


def _to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _format_structure(structure: Structure) -> str:
    return format_code_block(_to_json(structure, indent=1), "json")
