"""These tests use replies as capable models write them: long, with code, lists, LaTeX and a sign-off."""

import pytest

import askhop
from strategies.parsing.verdicts import parse_verdict

pytestmark = pytest.mark.usefixtures("migrated")

SEARCH = "Action: search\nAction Input: Skerry Light"


async def test_lists_and_indexes_in_a_searched_answer_are_no_citations(world):
    world.model.script(SEARCH, "Final Answer: Maren Holt. Sort [1, 2, 3], then take rows[2] or m[1][2].")
    answer = (await askhop.ask("Who built it?", strategy="react")).answer
    assert "Sort [1, 2, 3], then take rows[2] or m[1][2]." in answer


async def test_what_looks_like_a_label_in_code_does_not_cut_it(world):
    fenced, annotated = (
        "```python\nx = 3\n# Answer: double it\nprint(x * 2)\n```",
        "xs = [1, 2]\nanswer: int = sum(xs)\nanswer",
    )
    world.model.script(*(f"Action: python\nAction Input: {code}" for code in (fenced, annotated)), "Final Answer: 9")
    assert [step.result for step in (await askhop.ask("Sum?", strategy="react")).steps] == ["6", "3"]


async def test_headings_and_a_sign_off_are_no_invented_names(world):
    world.model.script(SEARCH, "Final Answer: **Builder:** Maren Holt, in 1871.\n\nLet me know if you want more.")
    result = await askhop.ask("Who built Skerry Light?", strategy="react")
    assert (result.notices, result.answer[-3:]) == ((), "[1]")


async def test_a_translated_answer_with_nothing_to_check_gets_no_citation_from_us(world):
    world.model.script(SEARCH, "Final Answer: 是爱迪生建造的。")
    assert (await askhop.ask("灯塔是谁建的？", strategy="react")).answer == "是爱迪生建造的。"


async def test_discover_runs_a_nested_tool_call_and_one_for_its_final_answer(world):
    first = '{"Step": {"compute": "python[17 * 23]"}, "final_answer": ""}'
    second = '{"Step": {"compute": "391"}, "final_answer": "python[391 + 1]"}'
    structure = '{"Step": {"compute": "python[]"}}'
    world.model.script("Kind: sum\nModules: 1", "- Compute", structure, first, second, '{"final_answer": "392"}')
    result = await askhop.ask("17 * 23 + 1?", strategy="discover")
    assert ([step.result for step in result.steps if step.kind == "tool"], result.answer) == (["391", "392"], "392")


async def test_latex_in_json_survives(world):
    world.model.script(r'{"final_answer": "$\frac{1}{2} \times \beta$\nthen \\frac{1}{3}"}')
    assert (
        await askhop.ask("Half?", strategy="codeprompt")
    ).answer == "$\\frac{1}{2} \\times \\beta$\nthen \\frac{1}{3}"


async def test_rewoo_passes_a_number_to_python_and_leaves_its_variables_alone(world):
    world.model.script("#E1 = LLM[Which year?]\n#E2 = python[e1 = 2026\ne1 - #E1]", "1,871", "155")
    assert (await askhop.ask("How old?", strategy="rewoo")).steps[-1].result == "155"


def test_a_critique_is_kept_whole_and_no_changes_is_a_pass():
    critique = "Two faults.\n1. **Check:** empty input crashes.\n2. Slow."
    verdict = parse_verdict(f"Critique: {critique}\nVerdict: revise")
    assert (verdict.passed, verdict.reason) == (False, critique)
    assert [parse_verdict(f"Verdict: {words}").passed for words in ("No changes needed", "不错，通过", "No")] == [
        True,
        True,
        False,
    ]
