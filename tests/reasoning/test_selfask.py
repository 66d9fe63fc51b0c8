import pytest

from strategies import selfask
from strategies.records import Message, Observation
from tests.reasoning.scripted import ScriptedContext, passage, search_over

LIGHT = passage("Skerry Light", "Skerry Light is a lighthouse. It was built by Maren Holt in 1871.")
HOLT = passage("Maren Holt", "Maren Holt was an engineer. She was born in Bergen.")
TOOLS = {"search": search_over(LIGHT, HOLT)}
QUESTION = "Where was the builder of Skerry Light born?"
FOLLOW_UP, DONE = "Follow up: Who built Skerry Light?", "So the final answer is: Bergen."


@pytest.mark.parametrize(
    "label",
    [
        "Follow up:",
        "Followup:",
        "**Follow up:**",
        "**Follow up**:",
        "Follow-up question:",
        "1. Follow up:",
        "追问：",
        "Sure, let me think.\nFollow up:",
        "Okay, follow up:",
        "Are follow up questions needed here: Yes. Follow up:",
        "Follow up:\n",
    ],
)
def test_a_follow_up_is_read_however_it_is_labelled(label):
    move = selfask.parse(f"{label} Who built it?\nIntermediate answer: Nobody.")
    assert (move.name, move.line) == ("follow_up", "Who built it?")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Are follow up questions needed here: No.\nFollow up: None.\nSo the final answer is: Hello!", "Hello!"),
        ("Are follow up questions needed here: No.\nHello!", "Hello!"),
        ("Subject line for the follow-up: Thanks", "Subject line for the follow-up: Thanks"),
        ("Therefore, the final answer is: 4", "4"),
    ],
)
async def test_what_is_no_follow_up_is_not_searched_for(reply, answer):
    assert (await selfask.run("Hi", ScriptedContext(reply))).text == answer


@pytest.mark.parametrize("question", ['About this text:\n"""\nMy diagnosis\n"""\nWho built it?', "And who built it?"])
async def test_neither_a_quote_nor_a_follow_on_is_searched_as_it_stands(question):
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", DONE, "Holt.", tools=TOOLS, history=[Message("user", "Skerry")])
    await selfask.run(question, ctx)
    assert ctx.used and not any("diagnosis" in query or query == question for _, query in ctx.used)


async def test_a_direct_answer_streams():
    ctx = ScriptedContext("So the final answer is: Roses are red.")
    await selfask.run("A poem", ctx)
    assert "Roses" in [preview[:5] for preview in ctx.previews[:-1]]


def test_an_answer_may_mention_a_label():
    assert selfask.parse("So the final answer is: Write this.\nFollow up: Tuesday").rest.endswith("Follow up: Tuesday")


async def test_an_invented_intermediate_answer_is_discarded_and_the_search_runs():
    invented = f"{FOLLOW_UP}\nIntermediate answer: Napoleon.\nSo the final answer is: Ajaccio."
    ctx = ScriptedContext(invented, "Maren Holt built it.", DONE, "In Bergen. [1][7]", tools=TOOLS)
    answer = await selfask.run(QUESTION, ctx)
    [step] = ctx.steps
    assert (step.result, step.sources, step.quote) == (
        "Maren Holt built it.",
        (LIGHT.source,),
        "It was built by Maren Holt in 1871.",
    )
    assert (answer.text, answer.sources, answer.unverified) == ("In Bergen. [1]", (HOLT.source,), False)
    assert not any("Napoleon" in prompt for prompt in ctx.prompts)


async def test_the_reader_sees_only_the_follow_up_and_the_last_call_sees_passages_and_conversation():
    history = [Message("user", "I like lighthouses"), Message("assistant", "So do I")]
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", DONE, "Bergen.", tools=TOOLS, history=history)
    await selfask.run(QUESTION, ctx)
    assert QUESTION not in ctx.prompts[1] and "I like" not in ctx.prompts[1]
    assert all(text in ctx.prompts[-1] for text in (LIGHT.text, HOLT.text, "I like lighthouses"))
    assert ("search", QUESTION) in ctx.used


async def test_the_second_hop_reaches_the_last_call_even_if_the_model_never_asks_for_it():
    ctx = ScriptedContext("Are follow up questions needed here: Yes.", "Bergen.")
    ctx.functions["search"] = lambda query: Observation("", (HOLT,) if "Maren Holt" in query else (LIGHT,))
    answer = await selfask.run(QUESTION, ctx)
    assert (answer.sources, answer.fallback) == ((HOLT.source,), True)


@pytest.mark.parametrize(
    "reply", ["It is 61.", "Are follow up questions needed here: No.\nSo the final answer is: It is 61."]
)
async def test_a_reply_without_a_follow_up_is_the_answer(reply):
    ctx = ScriptedContext(reply, tools=TOOLS)
    assert (await selfask.run("What is 60 + 1?", ctx)).text == "It is 61."
    assert ctx.used == []


async def test_pages_are_read_when_snippets_fall_short():
    snippet = passage("Skerry Light", "Skerry Light is a lighthouse on …")
    tools = {"search": search_over(snippet), "read": lambda url: Observation("", (LIGHT,))}
    ctx = ScriptedContext(FOLLOW_UP, "Unknown.", "Maren Holt.", DONE, "Bergen.", tools=tools)
    await selfask.run(QUESTION, ctx)
    assert ("read", snippet.source.url) in ctx.used
    assert ctx.steps[0].quote == "It was built by Maren Holt in 1871."


async def test_a_link_in_the_question_is_read():
    tools = {"read": lambda url: Observation("", (LIGHT,))}
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", DONE, "Maren Holt.", tools=tools)
    answer = await selfask.run("Who built this (https://example.org/light)?", ctx)
    assert ctx.used == [("read", "https://example.org/light")]
    assert answer.sources == (LIGHT.source,)


async def test_with_nothing_found_it_rephrases_once_and_says_so():
    ctx = ScriptedContext(
        FOLLOW_UP, "skerry builder", "So the final answer is: I cannot tell.", tools={"search": lambda _: ""}
    )
    answer = await selfask.run(QUESTION, ctx)
    assert [query for _, query in ctx.used] == ["Who built Skerry Light?", "skerry builder", QUESTION]
    assert (ctx.steps[0].status, ctx.steps[0].result) == ("nothing", "")
    assert (answer.text, answer.unverified) == ("I cannot tell.", True)


async def test_a_failed_search_is_shown_with_its_cause():
    tools = {"search": lambda _: Observation("The search is down.", failed=True)}
    ctx = ScriptedContext(FOLLOW_UP, DONE, tools=tools)
    await selfask.run(QUESTION, ctx)
    assert (ctx.steps[0].status, ctx.steps[0].result) == ("failed", "The search is down.")


async def test_an_answer_that_no_source_holds_is_tried_again_and_then_marked():
    ctx = ScriptedContext(FOLLOW_UP, "Napoleon did.", "Napoleon, surely.", DONE, "Bergen.", tools=TOOLS)
    answer = await selfask.run(QUESTION, ctx)
    assert (ctx.steps[0].status, ctx.steps[0].sources, answer.unverified) == ("unverified", (), True)
    assert not ctx.replies


async def test_a_repeated_follow_up_breaks_the_loop_with_a_partial_answer():
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", FOLLOW_UP.lower() + " ?", "Bergen.", tools=TOOLS)
    answer = await selfask.run(QUESTION, ctx)
    assert (len(ctx.steps), answer.partial, answer.text) == (1, True, "Bergen. [1]")


async def test_an_operators_examples_go_in_as_chat_turns():
    transcript = "Question: Dose?\nFollow up: Weight?\nIntermediate answer: 4 kg.\nSo the final answer is: 8 mg."
    examples = selfask._examples("Hi", ScriptedContext(additions={"selfask_examples": [transcript]}))
    assert [(m.role, m.content) for m in examples[-4:]] == list(
        zip(["user", "assistant"] * 2, transcript.split("\n"), strict=True)
    )
