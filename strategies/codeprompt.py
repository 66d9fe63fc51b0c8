"""A Code-Prompt is the procedure of `o1.py` as pseudo-code, which the model "runs" in one call. It has no paper.

The model prints JSON, whose parts we show as they arrive. Unlike `o1.py`, it has no templates, and nothing
but the model acts on a failed check.
"""

import json
from collections.abc import Iterator
from typing import Any

from askhop.core.context import Context
from askhop.core.loose_json import as_text
from askhop.core.records import Answer, Step
from strategies.answers import conclude
from strategies.prompts import DATA_ONLY, FULL_EXAMPLE_ANSWER, IN_FULL, example, prompt, question_with_context
from strategies.steps import LiveSteps

MAX_ACTION_STEPS = 30

PROGRAM = f"""\
Run this program in your head. The functions of `you` are your own abilities. Reply with only what it prints.
{DATA_ONLY}

def main(raw_query):
    you.write_in(language_of(raw_query))
    analysis = you.analyse(raw_query)  # concepts, fields, constraints
    expert = you.become_expert(analysis)  # name, description
    expert_query = expert.restate(raw_query)
    expert_analysis = expert.analyse(expert_query)  # no solving yet
    actions = []
    while not expert.is_solved(expert_query, actions):
        action = expert.do_one_small_step(actions)  # with its result; redo a step that failed
        actions.append({{"action": action, "check": expert.check(action)}})
    final_answer = expert.infer(raw_query, expert_analysis, actions)
    print(json.dumps(locals()))

{IN_FULL}"""

_QUESTION = "Question: What is my change from $50 for 12 pens at $3?"
_OUTPUT = (
    '{"raw_query": "What is my change from $50 for 12 pens at $3?", '
    '"analysis": "Cost and change; arithmetic; one price.", '
    '"expert": "A cashier, quick with prices", "expert_query": "Find the balance due.", '
    '"expert_analysis": "I need the cost, then the change.", "actions": ['
    '{"action": "The cost is 12 * 3 = 36.", "check": "Right: 36 / 3 = 12."}, '
    '{"action": "The change is 50 - 36 = 14.", "check": "Right: 14 + 36 = 50."}], '
    '"final_answer": '
)
EXAMPLES = example(_QUESTION, f"{_OUTPUT}{json.dumps(FULL_EXAMPLE_ANSWER, ensure_ascii=False)}}}")

_FINAL = '"final_answer"'


def build_steps(output: dict[str, Any]) -> Iterator[Step]:
    if analysis := as_text(output.get("analysis")):
        yield Step("analysis", analysis)
    expert = "\n\n".join(filter(None, (as_text(output.get(key)) for key in ("expert", "expert_query"))))
    if expert:
        yield Step("expert", expert, as_text(output.get("expert_analysis")))
    actions = output.get("actions")
    actions = actions if isinstance(actions, list) else [actions]
    # Any beyond the limit share one last step.
    for entry in [*actions[:MAX_ACTION_STEPS], actions[MAX_ACTION_STEPS:]]:
        parts = entry if isinstance(entry, dict) and "action" in entry else {"action": entry}
        if action := as_text(parts["action"]):
            yield Step("checked_step", action, as_text(parts.get("check")))


async def run(question: str, ctx: Context) -> Answer:
    live, parsed = LiveSteps(ctx), 0

    def watch(reply: str) -> None:
        nonlocal parsed
        # All before the newest key is whole, so there is news only when a key arrives.
        if (newest := reply.rfind('":')) != parsed and newest > 0:
            parsed = newest
            live.show(build_steps(ctx.parse_json(reply[: reply.rfind('"', 0, newest)])))
        if _FINAL in reply and (text := _read_answer(ctx.parse_json("{" + reply[reply.rindex(_FINAL) :]))):
            ctx.preview(text)

    reply = await ctx.ask(prompt(PROGRAM, question_with_context(question, ctx), EXAMPLES), watch=watch)
    output = ctx.parse_json(reply)
    live.show(build_steps(output))
    if answer := _read_answer(output):
        return Answer(answer)
    if reply and "{" not in reply:
        return Answer(reply, fallback=True)
    return await conclude(question, ctx)


def _read_answer(output: dict[str, Any]) -> str:
    return as_text(output.get("final_answer"))
