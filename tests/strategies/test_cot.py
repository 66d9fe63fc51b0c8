import pytest

from strategies import cot
from tests.strategies.scripted import ScriptedContext


@pytest.mark.parametrize(
    "reply",
    [
        "Reasoning: 60 + 1\nAnswer: 61",
        "**Reasoning:** 60 + 1\n\n**Final answer:** 61",
        "60 + 1\nSo the answer is: 61",
        "推理：60 + 1\n答案：61",
    ],
)
async def test_the_reasoning_is_a_step_and_only_the_answer_is_previewed(reply):
    ctx = ScriptedContext(reply)
    answer = await cot.run("What follows 60?", ctx)
    assert (answer.text, answer.fallback) == ("61", False)
    assert [(step.kind, step.text) for step in ctx.emitted] == [("reasoning", "60 + 1")]
    assert ctx.previews[-1] == "61"
    assert not any("+" in preview for preview in ctx.previews)


async def test_reasoning_that_is_cut_short_is_concluded_from():
    ctx = ScriptedContext("Reasoning: 60 + 1 makes", "61")
    answer = await cot.run("What follows 60?", ctx)
    assert (answer.text, answer.fallback) == ("61", True)
    assert "60 + 1 makes" in ctx.prompts[1]
