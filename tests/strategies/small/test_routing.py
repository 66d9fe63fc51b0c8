import pytest

from askhop.core.records import Observation
from strategies import auto
from strategies.small import maths, routing
from tests.strategies.scripted import ScriptedContext, cited, passage, search_over

LIGHT = passage("Skerry Light", "Skerry Light was built by Maren Holt.")
TOOLS = {
    "search": search_over(LIGHT),
    "python": lambda code: {"6 * 7": "42"}.get(code, Observation("Error", failed=True)),
}
QUESTION = "Who built Skerry Light?"


@pytest.mark.parametrize(
    "reply", ["Kind: request\nHello there, friend!", "Hello there, friend!", "**Kind:** Request: Hello there, friend!"]
)
async def test_small_talk_takes_one_call_and_streams_without_its_label(reply):
    ctx = ScriptedContext(reply, tools=TOOLS)
    answer = await auto.run("Hi", ctx)
    assert (answer.text, answer.route, ctx.used) == ("Hello there, friend!", "chat", [])
    assert ctx.previews and all("Hello there, friend!".startswith(preview) for preview in ctx.previews)


def test_an_answer_may_mention_a_route():
    assert routing.parse("Take the A1.\nKind: factual, with signs.")[0] == "reply"


async def test_a_fact_goes_to_self_ask():
    ctx = ScriptedContext(
        "Kind: factual question",
        f"Follow up: {QUESTION}",
        "Maren Holt.",
        "So the final answer is: Holt",
        "Maren Holt.",
        tools=TOOLS,
    )
    answer = await auto.run(QUESTION, ctx)
    assert (answer.route, cited(answer)) == ("selfask", [LIGHT.source])


@pytest.mark.parametrize(
    ("second", "route", "unverified"), [("Maren Holt.", "react", False), ("Caesar.", "selfask", True)]
)
async def test_a_searched_answer_with_no_support_is_tried_once_another_way(second, route, unverified):
    react = "Action: search\nAction Input: Skerry Light", f"Final Answer: {second}"
    ctx = ScriptedContext("Kind: factual question", "So the final answer is: Napoleon.", *react, tools=TOOLS)
    answer = await auto.run(QUESTION, ctx)
    assert (answer.route, answer.unverified, ctx.replies) == (route, unverified, [])


async def test_a_word_problem_shows_its_working_and_python_corrects_it():
    slip, fixed = (f"Working: 6 * 7 = {n}\nPython: 6 * 7\nAnswer: {n} eggs." for n in (44, 42))
    ctx = ScriptedContext("Kind: math problem", slip, fixed, tools=TOOLS)
    answer = await auto.run("6 boxes of 7 eggs?", ctx)
    assert (answer.text, answer.route, answer.unverified) == ("42 eggs.", "maths", False)
    assert [step.kind for step in ctx.steps] == ["working", "python"] * 2
    assert "Python gave: 42" in ctx.prompts[-1]


async def test_working_that_python_cannot_confirm_is_marked():
    ctx = ScriptedContext(*["Working: Easy.\nPython: six times seven\nAnswer: 42"] * 2, tools=TOOLS)
    answer = await maths.run("6 boxes of 7 eggs?", ctx)
    assert "42" in answer.text and answer.unverified


@pytest.mark.parametrize(
    ("answer", "computed", "agree"),
    [
        ("$1,200", "1200.0", True),
        ("About 3.33", "3.3333", True),
        ("25%", "0.25", True),
        ("It is -10.", "-10.0", True),
        ("3.4", "3.3333", False),
        ("18", "180", False),
        ("$14", "14.5", False),
        ("-5", "5", False),
        ("The 3 friends pay $9 each", "3.25", False),
    ],
)
def test_an_answer_agrees_with_python_up_to_rounding(answer, computed, agree):
    assert maths.agrees("What do 3 friends pay?", answer, computed) == agree


@pytest.mark.parametrize(
    ("reply", "question", "route"),
    [
        ("Kind: math problem", "Which came first, the 1962 film or the novel of 1958?", "search"),
        ("Kind: math problem", "How many seats has the arena that opened on 3 May 1999?", "search"),
        ("Kind: math problem", "Who was the 16th mayor of one of the 3 ports?", "search"),
        ("Kind: math problem", "Ann has five hens and Bo twice as many. What is the total?", "maths"),
        ("Kind: math problem", "I walk 4 km a day. How many in a week?", "maths"),
        ("Kind: math problem", "What is 1999 + 2001?", "maths"),
        ("Kind: math problem", "三个人分十二个苹果，每人得多少？", "maths"),
        ("Kind: history question\nIt was Napoleon.", QUESTION, "search"),
        ("Kind: trivia", QUESTION, "search"),
        ("Kind: tool task", QUESTION, "search"),
        ("Kind: greeting\nHello!", "Hi", "reply"),
        ("Kind: request\nThe page says that all went well.", "Summarise https://example.org/a", "search"),
        ("Kind: request\nUse a timeout.", "Mend this:\n```\nget('https://example.org/a')\n```", "reply"),
    ],
)
async def test_a_doubtful_route_searches(reply, question, route):
    ctx = ScriptedContext(reply, tools=TOOLS)
    assert (await routing.SmallRouter(question, ctx).choose_route())[0] == route
    assert route == "reply" or not any(ctx.previews)


@pytest.mark.parametrize(
    "opening",
    [
        ["Kind: tool task"],
        ["Kind: tides"],
        ["Kind: factual question", "So the final answer is: I have no such tool."],
        ["Kind: factual question", "Follow up: When is high tide?", "So the final answer is: The search is down."],
    ],
)
async def test_an_operators_tool_gives_the_answer(opening):
    tools = {"search": lambda _: Observation("It is down.", failed=True), "tides": lambda _: "11:15"}
    ctx = ScriptedContext(*opening, "Action: tides[Dover]", "Final Answer: At 11:15.", tools=tools)
    answer = await auto.run("When is high tide in Dover?", ctx)
    assert (answer.text, answer.route, answer.unverified) == ("At 11:15.", "react", False)
    assert "- tides: The tides tool." in ctx.prompts[0]


@pytest.mark.parametrize(
    "reply",
    ["It is 42.", "Working: Easy.\nAnswer: 42", "Python: 42\nAnswer: 42", "Python: six times seven\nAnswer: 42"],
)
async def test_the_route_claims_no_check_that_python_did_not_make(reply):
    ctx = ScriptedContext("Kind: math problem", reply, reply, tools=TOOLS)
    assert (await auto.run("6 boxes of 7 eggs?", ctx)).route == "working"
