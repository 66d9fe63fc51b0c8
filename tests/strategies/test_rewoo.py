import asyncio

import pytest

from askhop.core.citations import strip_citations
from askhop.core.context import OutOfBudget
from askhop.core.records import Observation
from strategies import rewoo
from tests.strategies.scripted import ScriptedContext, cited, passage, search_over

BRIDGE = passage("Kell Bridge", "The Kell Bridge was designed by Mara Lind.")
LIND = passage("Mara Lind", "Mara Lind was born in Tartu.")
TOOLS = {"search": search_over(BRIDGE, LIND)}
QUESTION = "Where was the designer of the Kell Bridge born?"


@pytest.mark.parametrize(
    "plan",
    [
        "Plan: Find it.\n**#E1** = Search[Kell Bridge]\nPlan: Read.\n#E2 = llm[Who? #E1]\n#E3 = search[#E2 born]",
        "#E1 = search[Kell Bridge]\n#E2 = search[#E1 born]",
        "#E1 = search[Kell Bridge]\n#E2 = LLM[Who designed it?]\n#E3 = search[#E2 born]",
    ],
)
async def test_a_later_search_gets_a_short_answer_from_an_earlier_one(plan):
    ctx = ScriptedContext(plan, "Mara Lind.", "Tartu.", tools=TOOLS)
    answer = await rewoo.run(QUESTION, ctx)
    assert ctx.used == [("search", "Kell Bridge"), ("search", "Mara Lind born")]
    assert BRIDGE.text in ctx.prompts[1]
    assert LIND.text in ctx.prompts[2]
    assert (strip_citations(answer.text), cited(answer), answer.fallback) == ("Tartu.", [LIND.source], False)


async def test_independent_slots_overlap_and_each_gets_its_own_result():
    all_started, finished = asyncio.Barrier(4), [asyncio.Event() for _ in range(5)]
    finished[4].set()

    async def slow(text):
        await all_started.wait()
        await finished[int(text) + 1].wait()
        finished[int(text)].set()
        return f"result {text}"

    ctx = ScriptedContext("\n".join(f"#E{n + 1} = slow[{n}]" for n in range(4)), "Done.", tools={"slow": slow})
    await asyncio.wait_for(rewoo.run("All four?", ctx), 5)
    assert [step.number for step in ctx.emitted] == [1, 2, 3, 4, 5, 5, 4, 3, 2]
    assert [step.result for step in ctx.steps[1:]] == [f"result {n}" for n in range(4)]
    assert all(f"slow[{n}] (#E{n + 1}) gave: result {n}" in ctx.prompts[1] for n in range(4))


async def test_slot_1_is_not_put_into_slot_10_or_into_a_result():
    plan = "#E1 = echo[a]\n#E10 = echo[b]\n#E2 = echo[#E10 and #E1]"
    ctx = ScriptedContext(plan, "Done.", tools={"echo": lambda text: f"{text}#E1"})
    await rewoo.run("Echo?", ctx)
    assert ctx.used[-1] == ("echo", "b#E1 and a#E1")


@pytest.mark.parametrize(
    ("plan", "complaint"),
    [
        ("#E1 = Google[x]", "no tool Google"),
        ("#E1 = search[#E2]\n#E2 = search[x]", "#E1 uses #E2"),
        ("#E1 = search[#E2]\n#E2 = search[#E1]", "#E1 uses #E2"),
        ("#E1 = search[#E1]", "#E1 uses #E1"),
        ("#E1 = search[x]\n#E2 = search[#E10]", "#E2 uses #E10"),
        ("#E1 = search[x]\n#E1 = search[y]", "set twice"),
        ("#E1 = look it up", "not of the form"),
        ("Plan: I will look it up.", "A plan has"),
        ("\n".join(f"#E{n} = search[x]" for n in range(1, 30)), "#E9"),
    ],
)
async def test_a_broken_plan_never_runs_and_is_written_again(plan, complaint):
    ctx = ScriptedContext(plan, "#E1 = search[Mara Lind]", "Tartu.", tools=TOOLS)
    answer = await rewoo.run(QUESTION, ctx)
    assert complaint in ctx.prompts[1]
    assert ctx.used == [("search", "Mara Lind")]
    assert not answer.fallback


async def test_empty_evidence_skips_what_needs_it_and_is_replanned_only_once():
    plan = "#E1 = search[x]\n#E2 = LLM[Who? #E1]"
    ctx = ScriptedContext(plan, plan, "I found nothing.", tools={"search": lambda _: Observation("No hits.")})
    answer = await rewoo.run(QUESTION, ctx)
    assert "That plan found nothing" in ctx.prompts[1]
    assert [step.status for step in ctx.steps] == ["done", "nothing", "nothing"] * 2
    assert (answer.text, answer.fallback) == ("I found nothing.", True)


async def test_a_spent_budget_passes_unwrapped_and_cancels_the_other_slots():
    ended = []

    async def endless(text):
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(text)

    ctx = ScriptedContext("#E1 = LLM[b]\n#E2 = endless[a]", tools={"endless": endless}, max_calls=1)
    with pytest.raises(OutOfBudget):
        await rewoo.run(QUESTION, ctx)
    assert ended == ["a"]
