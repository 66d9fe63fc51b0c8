from dataclasses import replace

import pytest

from strategies import o1
from tests.strategies.scripted import ScriptedContext

QUESTION = "What is 7 times 8?"
ANALYSIS = "Kind: maths\nConcepts: product\nFields: arithmetic\nConstraints: none"
EXPERT = "Expert: A teacher\nRestated: Find the product.\nAnalysis: One step will do."
PASS, FAIL = "Reason: It divides back.\nVerdict: pass", "Reason: That is 6 times 9.\nVerdict: fail"


def step(result):
    return f"Solved: no\nStep: Multiply.\nSummary: 7 * 8 = {result}\nSettled: the product\nResult: {result}"


async def test_a_failed_check_undoes_the_step_and_changes_the_next():
    ctx = ScriptedContext(ANALYSIS, EXPERT, step(54), FAIL, step(56), PASS, "Solved: yes", "It is 56.")
    answer = await o1.run(QUESTION, ctx)
    assert (answer.text, answer.fallback, answer.partial) == ("It is 56.", False, False)
    assert "That is 6 times 9." in ctx.prompts[4]
    assert "Result: 56" in ctx.prompts[-1]
    assert "54" not in ctx.prompts[-1]
    assert [(step.kind, step.status) for step in ctx.steps[2:]] == [
        ("small_step", "failed"),
        ("check", "failed"),
        ("small_step", "done"),
        ("check", "done"),
    ]
    assert ctx.previews and all("It is 56.".startswith(preview) for preview in ctx.previews)


@pytest.mark.parametrize(
    ("kind", "template"),
    [
        ("Kind: History.", o1.TEMPLATES["history"]),
        ("类型：编程", o1.TEMPLATES["programming"]),
        ("Kind: cookery", o1.TEMPLATES["general"]),
        ("Kind: law", "Cite the rule: then apply it."),
        ("Kind: math", "Draw it."),
    ],
)
async def test_the_kind_picks_a_template_of_ours_or_the_operators(kind, template):
    added = {"o1_templates": ["Law: Cite the rule: then apply it.", "maths: Draw it."]}
    ctx = ScriptedContext(kind, EXPERT, "已解决：是", "56", additions=added)
    await o1.run(QUESTION, ctx)
    assert ctx.prompts[1].endswith(template)


async def test_only_the_first_of_several_steps_is_taken():
    ctx = ScriptedContext(ANALYSIS, EXPERT, f"{step(56)}\n{step(99)}", PASS, "Solved: yes", "56")
    await o1.run(QUESTION, ctx)
    assert ctx.steps[2].result == "56"
    assert "99" not in ctx.prompts[-1]


async def test_the_same_step_three_times_gives_a_partial_answer():
    ctx = ScriptedContext(ANALYSIS, EXPERT, step(56), PASS, step(56), step(56), "56")
    assert (await o1.run(QUESTION, ctx)).partial
    assert ctx.prompts[5].endswith(o1.REPEATED.format(result=56))
    assert len(ctx.steps) == 4


async def test_a_repeated_result_that_the_model_confirms_is_the_solution():
    ctx = ScriptedContext(ANALYSIS, EXPERT, step(56), PASS, step(56), PASS, "56")
    answer = await o1.run(QUESTION, ctx)
    assert (answer.text, answer.partial, answer.fallback) == ("56", False, False)


async def test_it_carries_on_from_a_corrected_result():
    class Correcting(ScriptedContext):
        def emit(self, step):
            return super().emit(replace(step, result="56") if step.result == "54" else step)

    ctx = Correcting(ANALYSIS, EXPERT, step(54), "Solved: yes", "56")
    await o1.run(QUESTION, ctx)
    assert "Result: 56" in ctx.prompts[-1]
    assert "54" not in ctx.prompts[-1]
