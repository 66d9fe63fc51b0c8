import pytest

from askhop.core.records import Note
from strategies import discover
from strategies.discover import MODULES, mask_values
from tests.strategies.scripted import ScriptedContext

TASK = "Priya has 10 apples, gives 3 away and buys 5. How many has she now?"
SELECTED = "Kind: counting problem\nModules: 1, 5"
ADAPTED = "- Follow each change.\n- Doubt the total."
STRUCTURE = '```json\n{"start": "", "changes": "", "final_answer": ""}\n```'
FILLED = '{"start": 10, "changes": ["-3", "+5"], "final_answer": 12}'


def test_there_are_39_modules():
    assert len(set(MODULES)) == 39


async def test_modules_structure_and_values_are_shown():
    ctx = ScriptedContext(SELECTED, ADAPTED, STRUCTURE, FILLED)
    answer = await discover.run(TASK, ctx)
    assert (answer.text, answer.fallback) == ("12", False)
    modules, structure, filled = ctx.steps
    assert (modules.text, modules.result) == (f"- {MODULES[0]}\n- {MODULES[4]}", ADAPTED)
    assert structure.text.startswith('```json\n{\n "start"')
    assert filled.text == "- start: 10\n- changes: -3, +5"


@pytest.mark.parametrize("selected", ["Kind: sums\nReuse: A", "类型：加减\n复用：A", SELECTED])
async def test_a_second_task_of_the_kind_takes_two_calls(selected):
    notes = {}
    await discover.run(TASK, ScriptedContext(SELECTED, ADAPTED, STRUCTURE, FILLED, notes=notes))
    ctx = ScriptedContext(selected, '{"start": 4, "changes": "+2", "final_answer": "6"}', notes=notes)
    assert (await discover.run("I have 4 pears and buy 2. How many?", ctx)).text == "6"
    assert len(ctx.prompts) == 2
    assert all('"changes": ""' in text for text in ctx.prompts)
    assert ctx.steps[0].kind == "stored_structure"


async def test_a_task_of_another_kind_gets_its_own_structure():
    notes = {("structure", "riddle"): Note("riddle", '{"clues": ""}')}
    await discover.run(TASK, ScriptedContext(SELECTED, ADAPTED, STRUCTURE, FILLED, notes=notes))
    assert [note.topic for note in notes.values()] == ["riddle", "counting problem"]


async def test_a_stored_structure_holds_no_values_of_its_task():
    leaky = '{"priya_start": 10, "changes": {"after giving 3": "7"}, "final_answer": "12"}'
    ctx = ScriptedContext("Kind: Priya's sums\nModules: 1", ADAPTED, leaky, FILLED)
    await discover.run(TASK, ctx)
    kept = Note("X's sums", '{"X_start": "", "changes: after giving X": "", "final_answer": ""}')
    assert list(ctx.notes.values()) == [kept]


def test_chinese_words_of_the_task_are_masked():
    assert mask_values("计算王小明的余额", "王小明有10元，花了3元。") == "计算X的余额"


async def test_stage_two_calls_a_tool_that_the_structure_names():
    guess = '{"total": "python[10 - 3 + 5]", "final_answer": "99"}'
    ctx = ScriptedContext(
        *(SELECTED, "- Add with python.", '{"total": "python[]"}', guess, '{"final_answer": "12"}'),
        tools={"python": lambda code: "12"},
    )
    assert (await discover.run(TASK, ctx)).text == "12"
    assert "The python tool." in ctx.prompts[1]
    assert ctx.used == [("python", "10 - 3 + 5")]
    assert "Result: 12" in ctx.prompts[-1]
    assert "99" not in ctx.prompts[-1]


async def test_an_operators_module_can_be_selected():
    added = {"discover_modules": ["Check the units"]}
    ctx = ScriptedContext("Modules: 40, 77", ADAPTED, STRUCTURE, FILLED, additions=added)
    await discover.run(TASK, ctx)
    assert ctx.steps[0].text == "- Check the units"


async def test_a_structure_that_gave_no_answer_is_not_stored():
    ctx = ScriptedContext(SELECTED, ADAPTED, STRUCTURE, '{"start": 10, "chan', "Perhaps 12.")
    assert (await discover.run(TASK, ctx)).fallback
    assert not ctx.notes
