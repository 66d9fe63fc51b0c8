"""These tests hold for every strategy, whatever the model writes."""

import asyncio
from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.context import OutOfBudget
from askhop.core.records import Message, Observation
from strategies import answers, chat
from strategies.registry import BUILT_IN
from strategies.small import selfask
from tests.strategies.scripted import ScriptedContext, passage, search_over

BUDGET = 24
KELL = passage("Kell", "Kell is a town with 61 bridges.")
TOOLS = {
    "search": search_over(KELL),
    "wikipedia": lambda title: Observation(KELL.text, (KELL,)),
    "python": lambda code: Observation("SyntaxError", failed=True),
}
PLAIN_REQUESTS = (chat.INSTRUCTIONS, answers.CONCLUDE, selfask.ANSWER)

# "@" becomes the number of the call, so that a loop may also never quite repeat itself.
JUNK = [
    "",
    "It is 61.",
    "我不知道。",
    "Thought: Hm.",
    "Final Answer:",
    "Follow up: Where is Kell @?",
    "Action: search\nAction Input: Kell",
    "Action: Search[Kell @]\nObservation: Invented.\nFinal Answer: Invented.",
    "Action: Lookup[",
    "Action: Finish[]",
    "#E1 = search[Kell]\n#E2 = LLM[#E1]\n#E3 = python[#E2]",
    "#E1 = search[#E2]\n#E2 = nothing[#E1",
    "Kind: maths\nModules: 0, 2, 999\nReuse: C",
    '{"a@": "python[@]", "b": {"c": [null, {}]}, "final_answer": ',
    '{"actions": [1, {"action": {}}, {"check": 2}], "expert": [], "final_answer": null}',
    '{"final_answer": "61"}',
    "{[{[" * 20,
    "Solved: no\nStep: Count.\nResult: @",
    "Solved: yes",
    "Reason: No @.\nVerdict: fail",
    "Lesson: Try harder @.",
]
REPLY = st.one_of(
    st.sampled_from(JUNK),
    st.lists(st.sampled_from(JUNK), max_size=4).map("\n".join),
    st.builds(lambda junk, end: junk[:end], st.sampled_from(JUNK), st.integers(0, 40)),
    st.text(max_size=20),
)

every_strategy = pytest.mark.parametrize("strategy", BUILT_IN, ids=lambda strategy: strategy.name)


def saying(replies, **options):
    """Script a model that goes round these replies. Only a request for a plain answer is sure to get some text."""
    turns = enumerate(cycle(replies))

    def reply(prompt):
        number, text = next(turns)
        return text.replace("@", str(number)).strip() or ("Perhaps." if prompt.startswith(PLAIN_REQUESTS) else "")

    return ScriptedContext(*[reply] * BUDGET, tools=TOOLS, max_calls=BUDGET, **options)


async def outcome(strategy, ctx):
    try:
        return await strategy.run("How many bridges has Kell?", ctx)
    except OutOfBudget:
        return None


@every_strategy
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(replies=st.lists(REPLY, min_size=1, max_size=6))
def test_junk_ends_in_an_answer_within_the_budget_and_the_same_way_twice(strategy, replies):
    ctx, again = saying(replies), saying(replies)
    answer = asyncio.run(outcome(strategy, ctx))
    if answer is None:
        # Only Self-Ask's own limits allow more calls than the budget.
        assert strategy.name in ("selfask", "auto")
    else:
        assert answer.text.strip()
        assert all(step.status != "running" for step in ctx.steps)
    assert asyncio.run(outcome(strategy, again)) == answer
    assert (again.prompts, again.steps) == (ctx.prompts, ctx.steps)


@every_strategy
async def test_a_model_that_is_stuck_on_one_reply_still_gives_an_answer(strategy):
    for reply in JUNK:
        assert (await outcome(strategy, saying([reply]))).text.strip(), reply


@every_strategy
async def test_an_unlabelled_reply_is_the_answer(strategy):
    assert (await outcome(strategy, saying(["It is 61."]))).text.startswith("It is 61.")


@every_strategy
async def test_the_conversation_and_memory_reach_the_model(strategy):
    ctx = saying(["It is 61."], history=[Message("user", "Tell me of Kell.")], recalled="Likes bridges.")
    await outcome(strategy, ctx)
    assert "Tell me of Kell." in ctx.prompts[0]
    assert "Likes bridges." in ctx.prompts[0]


@every_strategy
async def test_a_spent_budget_is_let_through(strategy):
    assert await outcome(strategy, ScriptedContext(max_calls=0)) is None
