"""ReAct (Yao et al., 2022, "ReAct: Synergizing Reasoning and Acting in Language Models").

The model thinks, picks a tool by its description, and reads our observation, until it can answer. Zero-shot
ReAct has no examples; we show the format in one, for the sake of weak models.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from askhop.core.citations import strip_citations
from askhop.core.context import Context
from askhop.core.records import Answer, Message, Observation, Step
from strategies.answers import cite_observations, conclude
from strategies.parsing.moves import LABELS, Move, WrittenCall, parse
from strategies.prompts import CITE, DATA_ONLY, IN_FULL, example, format_tools, prompt, question_with_context
from strategies.steps import format_call, run_as_step

INSTRUCTIONS = f"""\
Answer the question with tools, one small step at a time. Look up facts, and calculate with a tool. \
Write "Thought:", then either "Action:" with a tool's name and "Action Input:", or "Final Answer:". \
Keep these labels, and write the rest in the language of the question. {DATA_ONLY}"""

EXAMPLES = {
    "search": example(
        "Question: Why was the Tolle Bridge closed?",
        "Thought: I need reports of the closure.\nAction: search\nAction Input: Tolle Bridge closure reason",
        "Observation: [1] Tolle Council\nThe bridge closed in May, when divers found a cracked pier. Repairs will "
        "take a year.\n\n[2] Tolle Post\nEngineers blame the spring flood, and expect two years of work.",
        "Thought: That gives the cause and what follows.\nFinal Answer: It was closed in May because divers found a "
        "cracked pier [1]. Engineers put the damage down to the spring flood [2].\n\nIt will stay shut for some time. "
        "The council expects repairs to take a year [1], while engineers in the Tolle Post expect two [2].",
    ),
}

REMINDER = 'Now write "Action:" and "Action Input:", or "Final Answer:".'
REPEATED = "Observation: You have done that already. Do something else, or give the final answer."


async def run(question: str, ctx: Context, max_steps: int | None = None) -> Answer:
    messages = build_prompt(question, f"{INSTRUCTIONS} {IN_FULL} {CITE}", EXAMPLES, ctx)
    return await run_loop(question, messages, max_steps or ctx.profile.sizes.steps, ctx)


def build_prompt(
    question: str, instructions: str, examples: Mapping[str, list[Message]], ctx: Context
) -> list[Message]:
    """Build a prompt that lists the tools on offer, with the examples that use them."""
    usable = [turn for tool, turns in examples.items() if tool in ctx.tools for turn in turns]
    return prompt(f"{instructions}\nTools:\n{format_tools(ctx)}", question_with_context(question, ctx), usable)


async def run_loop(question: str, messages: list[Message], max_steps: int, ctx: Context) -> Answer:
    """Take the model's moves until it answers. A repeated call is not run again, and its third time ends the loop."""
    observations: list[Observation] = []
    tried: Counter[WrittenCall | None] = Counter()
    for _ in range(max_steps):
        move = await next_move(messages, ctx.tools, ctx)
        if move.answer:
            return replace(cite_observations(question, move.answer, observations, ctx), fallback=not move.labelled)
        call, said = move.call, f"Thought: {move.thought}"
        tried[call] += 1
        if call is None:
            if tried[call] > 1:
                return await conclude(question, ctx)
            messages += [Message("assistant", said), Message("user", REMINDER)]
            continue
        if tried[call] == 3:
            break
        messages.append(Message("assistant", f"{said}\nAction: {call.tool}\nAction Input: {call.input}"))
        if tried[call] == 2:
            messages.append(Message("user", REPEATED))
            continue
        observations.append(await run_as_step(describe_action(move.thought, call, ctx), call.tool, call.input, ctx))
        messages.append(Message("user", f"Observation: {ctx.ledger.present(observations[-1]) or 'Nothing was found.'}"))
    return await conclude(question, ctx, partial=True)


async def next_move(messages: list[Message], tools: Collection[str], ctx: Context) -> Move:
    """Ask for one move, previewing an answer and cutting the model off where it invents an observation."""

    def watch(reply: str) -> None:
        if (move := parse(reply, tools)).answer and move.labelled:
            ctx.preview(strip_citations(move.answer))

    def stop(reply: str) -> bool:
        return bool(LABELS.first(reply, "observation")) and not parse(reply, tools).answer

    return parse(await ctx.ask(messages, stop=stop, watch=watch), tools)


def describe_action(thought: str, call: WrittenCall, ctx: Context) -> Step:
    return Step("action", f"{thought}\n\n{format_call(call, ctx)}".strip(), status="running")
