from dataclasses import replace

import pytest

from askhop.core.citations import strip_citations
from askhop.core.records import Observation, Source
from strategies import react
from strategies.parsing.moves import WrittenCall, parse
from tests.strategies.scripted import SMALL, ScriptedContext, cited, passage, search_over

BRIDGE = passage("Kell Bridge", "The Kell Bridge was designed by Mara Lind.")
LIND = passage("Mara Lind", "Mara Lind was born in Tartu.")
TOOLS = {"search": search_over(BRIDGE, LIND), "python": lambda code: "42"}
QUESTION = "Where was the designer of the Kell Bridge born?"


def act(text, tool="search"):
    return f"Thought: I need more.\nAction: {tool}\nAction Input: {text}"


@pytest.mark.parametrize(
    "reply",
    [
        "Thought: Hm.\nAction: search\nAction Input: Kell",
        'Sure!\n**Action:** `Search`\n**Action Input:** "Kell"',
        "Thought 2: Hm. Action 2: Search[Kell]",
        "Action: search('Kell')",
        "Action: search: Kell",
        "search[Kell]",
        "思考：查一下。\n行动：search\n行动输入：Kell",
        "Action: search[Kell]\nObservation: Oslo.\nAction: python\nAction Input: 1\nFinal Answer: Oslo",
    ],
)
def test_an_action_parses_however_it_is_written(reply):
    assert parse(reply, TOOLS).call == WrittenCall("search", "Kell")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Final Answer: Write this.\nAction: search", "Write this.\nAction: search"),
        ("Your list.\nAction: call the bank", "Your list.\nAction: call the bank"),
        ("Thought: Easy.\nAction: None\nFinal Answer: 61", "61"),
        ("Action: Final Answer\nAction Input: 61", "61"),
        ("思考：好。\n最终答案：61", "61"),
        ("Thought: Hm.\nObservation: It is 61.\nFinal Answer: 61", ""),
    ],
)
def test_an_answer_is_told_from_an_action_and_from_an_invention(reply, answer):
    move = parse(reply, TOOLS)
    assert (move.answer, move.call) == (answer, None)


def test_code_keeps_its_lines():
    code = "```python\nx = [1]\nprint(x[0])\n```"
    assert parse(act(code, "python"), TOOLS).call == WrittenCall("python", code)


async def test_two_hops_end_in_a_sourced_answer():
    ctx = ScriptedContext(act("Kell Bridge"), act("Mara Lind born"), "Final Answer: Tartu.", tools=TOOLS)
    answer = await react.run(QUESTION, ctx)
    assert (strip_citations(answer.text), cited(answer)) == ("Tartu.", [LIND.source])
    assert not (answer.partial or answer.fallback or answer.unverified)
    assert [step.status for step in ctx.emitted] == ["running", "done"] * 2
    assert ctx.steps[0].sources[0] == BRIDGE.source
    assert ctx.previews[-1] == "Tartu."


async def test_an_invented_observation_is_dropped_and_the_real_tool_runs():
    invented = act("Mara Lind") + "\nObservation: Born in Oslo.\nFinal Answer: Oslo."
    ctx = ScriptedContext(invented, "Final Answer: Tartu.", tools=TOOLS)
    await react.run(QUESTION, ctx)
    assert ctx.used == [("search", "Mara Lind")]
    assert "Oslo" not in ctx.prompts[1] + "".join(ctx.previews)


@pytest.mark.parametrize(("found", "unverified"), [(Observation("Down.", failed=True), True), ("Tartu", False)])
async def test_an_answer_is_unverified_only_if_no_tool_gave_a_result(found, unverified):
    ctx = ScriptedContext(act("Lind", "atlas"), "Final Answer: Oslo.", tools={"atlas": lambda _: found})
    assert (await react.run(QUESTION, ctx)).unverified is unverified


async def test_a_failed_call_is_fed_back():
    ctx = ScriptedContext(act("Kell", "google"), "Final Answer: I cannot tell.", tools=TOOLS)
    await react.run(QUESTION, ctx)
    assert ctx.steps[0].status == "failed"
    assert "Observation: There is no tool google" in ctx.prompts[1]


async def test_the_same_call_runs_once_and_its_third_time_ends_the_loop():
    ctx = ScriptedContext(*[act("Kell")] * 3, "Perhaps Tartu.", tools=TOOLS)
    answer = await react.run(QUESTION, ctx)
    assert (answer.text, answer.partial, len(ctx.used)) == ("Perhaps Tartu.", True, 1)


async def test_the_step_limit_gives_a_partial_answer():
    ctx = ScriptedContext(*[act(f"Kell {n}") for n in range(SMALL.sizes.steps)], "Perhaps.", tools=TOOLS)
    answer = await react.run(QUESTION, ctx)
    assert (answer.text, answer.partial, len(ctx.steps)) == ("Perhaps.", True, SMALL.sizes.steps)


async def test_a_model_that_only_thinks_is_reminded_once():
    ctx = ScriptedContext("Thought: Hm.", "Thought: Hm.", "Perhaps.", tools=TOOLS)
    assert (await react.run(QUESTION, ctx)).fallback
    assert ctx.prompts[1].endswith(react.REMINDER)


async def test_it_carries_on_from_a_corrected_result():
    class Correcting(ScriptedContext):
        def emit(self, step):
            return super().emit(
                replace(step, result="Born in Riga.", sources=(Source("You"),), status="corrected")
                if step.result
                else step
            )

    ctx = Correcting(act("Mara Lind"), "Final Answer: Riga.", tools=TOOLS)
    answer = await react.run(QUESTION, ctx)
    assert ctx.prompts[1].endswith("Observation: [1] You\nBorn in Riga.")
    assert "Tartu" not in ctx.prompts[1]
    assert not answer.unverified
