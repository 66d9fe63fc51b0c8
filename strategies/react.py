"""ReAct (Yao et al., 2022, "ReAct: Synergizing Reasoning and Acting in Language Models").

The model thinks, picks a tool by its description, and reads our observation, until it can answer. Zero-shot
ReAct has no examples; we show the format in two short ones, for the sake of small models.
"""

from collections import Counter
from dataclasses import replace

from strategies.context import Context
from strategies.parsing.calls import Call, observed, tool_list, verify_answer
from strategies.parsing.moves import next_move, start_step
from strategies.parts.conclusion import conclude
from strategies.parts.prompts import DATA_ONLY, example, prompt, question_with_context
from strategies.records import Answer, Message, Observation

MAX_STEPS = 8

INSTRUCTIONS = f"""\
Answer the question with tools, one small step at a time. Look up facts, and calculate with a tool. \
Write "Thought:", then either "Action:" with a tool's name and "Action Input:", or "Final Answer:". \
Keep these labels, and write the rest in the language of the question. {DATA_ONLY}
Tools:
"""

EXAMPLES = {
    "python": example(
        "Question: I buy 12 pens at $3 each and pay with $50. What is my change?",
        "Thought: The change is 50 minus the cost of the pens.\nAction: python\nAction Input: 50 - 12 * 3",
        "Observation: 14",
        "Thought: That is the change.\nFinal Answer: $14.",
    ),
    "search": example(
        "Question: In which city was the architect of the Sydney Opera House born?",
        "Thought: First I need the architect.\nAction: search\nAction Input: Sydney Opera House architect",
        "Observation: Sydney Opera House: It was designed by Jørn Utzon of Denmark.",
        "Thought: The architect is Jørn Utzon. Now I need his city of birth.\n"
        "Action: search\nAction Input: Jørn Utzon born",
        "Observation: Jørn Utzon: Utzon was born in Copenhagen.",
        "Thought: He was born in Copenhagen.\nFinal Answer: Copenhagen.",
    ),
}

REMINDER = 'Now write "Action:" and "Action Input:", or "Final Answer:".'
REPEATED = "Observation: You have done that already. Do something else, or give the final answer."


async def run(question: str, ctx: Context, max_steps: int = MAX_STEPS) -> Answer:
    examples = [turn for tool, turns in EXAMPLES.items() if tool in ctx.tools for turn in turns]
    messages = prompt(INSTRUCTIONS + tool_list(ctx), question_with_context(question, ctx), examples)
    observations: list[Observation] = []
    tried: Counter[Call | None] = Counter()
    for _ in range(max_steps):
        move = await next_move(messages, ctx.tools, ctx)
        if move.answer:
            return replace(verify_answer(question, move.answer, observations), fallback=not move.labelled)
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
        step = ctx.emit(start_step(move.thought, call))
        observation = await ctx.use(call.tool, call.input)
        # The step comes back with another result if the person has corrected it.
        result = ctx.emit(step := observed(step, call, observation)).result
        observations.append(observation if result == step.result else Observation(result))
        messages.append(Message("user", f"Observation: {result or 'Nothing was found.'}"))
    return await conclude(question, ctx, partial=True)
