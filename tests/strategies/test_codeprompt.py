import json

from strategies import codeprompt
from tests.strategies.scripted import ScriptedContext

OUTPUT = json.dumps(
    {
        "raw_query": "7 times 8?",
        "analysis": {"concepts": ["product", "integer"]},
        "expert": "A teacher",
        "expert_query": "Find the product.",
        "expert_analysis": "Two steps.",
        "actions": [{"action": "7 * 4 = 28", "check": "Right."}, {"action": "28 * 2 = 56", "check": "Yes."}],
        "final_answer": "It is 56, which is 7 times 8.",
    },
    indent=2,
)


async def test_the_parts_are_shown_before_the_answer_arrives():
    class Watching(ScriptedContext):
        def preview(self, text):
            self.previews.append((len(self.steps), text))

    ctx = Watching(OUTPUT)
    answer = await codeprompt.run("7 times 8?", ctx)
    assert [(step.kind, step.text, step.result) for step in ctx.steps] == [
        ("analysis", "concepts: product, integer", ""),
        ("expert", "A teacher\n\nFind the product.", "Two steps."),
        ("checked_step", "7 * 4 = 28", "Right."),
        ("checked_step", "28 * 2 = 56", "Yes."),
    ]
    assert (answer.text, len(ctx.prompts)) == ("It is 56, which is 7 times 8.", 1)
    assert all(shown == 4 and answer.text.startswith(text) for shown, text in ctx.previews)
    assert ctx.previews[0][1] != answer.text


async def test_loose_json_is_read():
    ctx = ScriptedContext("Output:\n```json\n{'actions': ['7 * 8',], final_answer: 56,}\n```")
    answer = await codeprompt.run("7 times 8?", ctx)
    assert (answer.text, answer.fallback, ctx.steps[0].text) == ("56", False, "7 * 8")


async def test_json_that_is_cut_before_its_answer_is_concluded_from():
    ctx = ScriptedContext(OUTPUT[: OUTPUT.index("Yes.")], "56")
    answer = await codeprompt.run("7 times 8?", ctx)
    assert (answer.text, answer.fallback) == ("56", True)
    assert "28 * 2 = 56" in ctx.prompts[1]
