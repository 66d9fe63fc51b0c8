import pytest

from strategies import reflect
from strategies.parsing.verdicts import parse_verdict
from tests.strategies.scripted import ScriptedContext

REVISE, GOOD = "Critique: It does not rhyme.\nVerdict: revise", "Critique: It rhymes.\nVerdict: good"


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ("**Verdict:** Pass.", True),
        ("Verdict: incorrect", False),
        ("理由：算错了。\n结论：不通过", False),
        ("结论：通过", True),
        ("Wrong. It is 56.", False),
        ("No errors here.", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_and_never_guessed(reply, passed):
    assert parse_verdict(reply).passed is passed


async def test_the_draft_is_revised_until_the_critic_is_content():
    ctx = ScriptedContext("First.", REVISE, "Second.", GOOD)
    assert (await reflect.run("Write a couplet.", ctx)).text == "Second."
    assert "It does not rhyme." in ctx.prompts[2]
    assert [step.kind for step in ctx.steps] == ["draft", "critique", "revision", "approval"]
    assert not ctx.previews


async def test_when_the_rounds_are_spent_the_last_revision_is_the_answer():
    ctx = ScriptedContext("First.", REVISE, "Second.", REVISE, "Third.", REVISE, "Last.")
    assert (await reflect.run("Write a couplet.", ctx)).text == "Last."
    assert ctx.previews == ["Last", "Last."]


@pytest.mark.parametrize("revision", ["First.", ""])
async def test_a_revision_that_brings_nothing_ends_the_rounds(revision):
    assert (await reflect.run("Write a couplet.", ScriptedContext("First.", REVISE, revision))).text == "First."
