"""A model that is not small sees all that fits, and its answer arrives whole with its citations."""

import asyncio
import json

import pytest

from askhop.core.records import Observation
from strategies import codeprompt, cot, discover, docstore, o1, react, reflect, reflexion, rewoo
from strategies.prompts import IN_FULL
from tests.strategies.scripted import CAPABLE, SMALL, ScriptedContext, cited, passage, showing

PAGE = [passage("Kell Bridge", f"Part {number} of the story." + " It stood." * 60) for number in range(10)]
LIND = passage("Mara Lind", "Mara Lind built the Kell Bridge. She worked in Visby.")
TOOLS = dict.fromkeys(["search", "read", "wikipedia"], lambda _: showing(*PAGE, LIND))

WRITTEN = "Mara Lind built it【2†L1-L2】, and it stood [1][3].\n\nAnswer: in 2 parts.\n\nShe worked in Visby【2†L1】."
WHOLE = "Mara Lind built it [2], and it stood [1].\n\nAnswer: in 2 parts.\n\nShe worked in Visby [2]."
ACT = "Action: search[Kell]"
STRUCTURE = "Kind: history\nModules: 1", "- Search", '{"find": "search[]"}'

WITH_TOOLS = {
    react: [ACT, f"Final Answer: {WRITTEN}"],
    docstore: [ACT, f"Action: Finish[{WRITTEN}]"],
    rewoo: ["#E1 = search[Kell]", WRITTEN],
    discover: [*STRUCTURE, '{"find": "search[Kell]"}', json.dumps({"final_answer": WRITTEN})],
    reflexion: [ACT, f"Final Answer: {WRITTEN}", "Verdict: pass"],
}
WITHOUT_TOOLS = {
    cot: ["Reasoning: So.\nAnswer: Yes."],
    codeprompt: ['{"final_answer": "Yes."}'],
    o1: ["Kind: general", "Expert: One", "Solved: yes", "Yes."],
    reflect: ["Yes.", "Critique: Fine.\nVerdict: good"],
}


@pytest.mark.parametrize("strategy", WITH_TOOLS)
async def test_the_model_sees_the_whole_result_and_keeps_its_text_and_citations(strategy):
    ctx = ScriptedContext(*WITH_TOOLS[strategy], tools=TOOLS, profile=CAPABLE)
    answer = await strategy.run("Who built the Kell Bridge?", ctx)
    assert (answer.text, cited(answer), answer.unverified) == (WHOLE, [PAGE[0].source, LIND.source], False)
    assert all(one.text in ctx.prompts[-1] for one in [*PAGE, LIND])
    assert f"[2] Mara Lind ({LIND.source.url})" in ctx.prompts[-1]
    assert not any("†L1】" in preview for preview in ctx.previews)


@pytest.mark.parametrize("strategy", WITH_TOOLS | WITHOUT_TOOLS)
@pytest.mark.parametrize("profile", [SMALL, CAPABLE])
async def test_every_model_is_asked_for_a_full_answer_and_only_a_small_one_gets_tight_caps(strategy, profile):
    ctx = ScriptedContext(*(WITH_TOOLS | WITHOUT_TOOLS)[strategy], "Lesson:", tools=TOOLS, profile=profile)
    await strategy.run("Who built the Kell Bridge?", ctx)
    assert any(IN_FULL in prompt for prompt in ctx.prompts)
    assert all((cap <= 500) == profile.small for cap in ctx.caps if cap)


async def test_a_mark_after_a_failed_search_is_dropped():
    tools = {"search": lambda _: Observation("It is down.", failed=True)}
    answer = await react.run("Who?", ScriptedContext(ACT, "Final Answer: Perhaps Lind [2].", tools=tools))
    assert answer.text == "Perhaps Lind."


async def test_a_finish_that_was_cut_short_keeps_its_paragraphs():
    answer = await docstore.run("Why?", ScriptedContext("Action: Finish[First this.\n\nThen th", profile=CAPABLE))
    assert answer.text == "First this.\n\nThen th"


async def test_rewoo_numbers_sources_in_the_plans_order():
    second_is_done = asyncio.Event()

    async def search(query):
        await second_is_done.wait() if query == "first" else second_is_done.set()
        return showing(passage(query, "Text."))

    ctx = ScriptedContext("#E1 = search[first]\n#E2 = search[second]", "So. [1]", tools={"search": search})
    assert [source.title for source in (await rewoo.run("Both?", ctx)).sources] == ["first", "second"]


async def test_rewoo_tells_the_model_and_the_person_when_a_page_does_not_fit():
    ctx = ScriptedContext("#E1 = read[https://example.org]", "It stood.", tools=TOOLS)
    await rewoo.run("What does it say?", ctx)
    assert "of 11 passages.)" in ctx.prompts[-1]
    assert ctx.steps[-1].status == "partial"


async def test_no_action_of_a_long_code_prompt_goes_unshown():
    ctx = ScriptedContext(json.dumps({"actions": [f"a{n}" for n in range(32)], "final_answer": "Done."}))
    await codeprompt.run("Count.", ctx)
    assert ctx.steps[-1].text == "a30, a31"
