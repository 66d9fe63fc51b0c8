import pytest

from askhop.core.records import Message, Observation, OpenDocument, Passage, Source
from strategies import auto, selfask
from tests.strategies.scripted import CAPABLE, SMALL, ScriptedContext, cited, passage, search_over, showing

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
    assert (await auto.run_selfask("Hi", ScriptedContext(reply))).text == answer


@pytest.mark.parametrize("question", ['About this text:\n"""\nMy diagnosis\n"""\nWho built it?', "And who built it?"])
async def test_neither_a_quote_nor_a_follow_on_is_searched_as_it_stands(question):
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", DONE, "Holt.", tools=TOOLS, history=[Message("user", "Skerry")])
    await auto.run_selfask(question, ctx)
    assert ctx.used and not any("diagnosis" in query or query == question for _, query in ctx.used)


async def test_a_direct_answer_streams():
    ctx = ScriptedContext("So the final answer is: Roses are red.")
    await auto.run_selfask("A poem", ctx)
    assert "Roses" in [preview[:5] for preview in ctx.previews[:-1]]


def test_an_answer_may_mention_a_label():
    assert selfask.parse("So the final answer is: Write this.\nFollow up: Tuesday").rest.endswith("Follow up: Tuesday")


async def test_an_invented_intermediate_answer_is_discarded_and_the_search_runs():
    invented = f"{FOLLOW_UP}\nIntermediate answer: Napoleon.\nSo the final answer is: Ajaccio."
    ctx = ScriptedContext(invented, "Maren Holt built it.", DONE, "In Bergen. [1][7]", tools=TOOLS)
    answer = await auto.run_selfask(QUESTION, ctx)
    [step] = ctx.steps
    assert (step.result, step.sources, step.quote) == (
        "Maren Holt built it.",
        (LIGHT.source,),
        "It was built by Maren Holt in 1871.",
    )
    assert (answer.text, cited(answer), answer.unverified) == ("In Bergen. [2]", [HOLT.source], False)
    assert not any("Napoleon" in prompt for prompt in ctx.prompts)


async def test_the_reader_sees_only_the_follow_up_and_the_last_call_sees_passages_and_conversation():
    history = [Message("user", "I like lighthouses"), Message("assistant", "So do I")]
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", DONE, "Bergen.", tools=TOOLS, history=history)
    await auto.run_selfask(QUESTION, ctx)
    assert QUESTION not in ctx.prompts[1] and "I like" not in ctx.prompts[1]
    assert all(text in ctx.prompts[-1] for text in (LIGHT.text, HOLT.text, "I like lighthouses"))
    assert ("search", QUESTION) not in ctx.used  # It may be about something private that was said before.


async def test_the_second_hop_reaches_the_last_call_even_if_the_model_never_asks_for_it():
    ctx = ScriptedContext("Are follow up questions needed here: Yes.", "Bergen.")
    ctx.functions["search"] = lambda query: Observation("", (HOLT,) if "Maren Holt" in query else (LIGHT,))
    answer = await auto.run_selfask(QUESTION, ctx)
    assert (cited(answer), answer.fallback) == ([HOLT.source], True)


@pytest.mark.parametrize(
    "reply", ["It is 61.", "Are follow up questions needed here: No.\nSo the final answer is: It is 61."]
)
async def test_a_reply_without_a_follow_up_is_the_answer(reply):
    ctx = ScriptedContext(reply, tools=TOOLS)
    assert (await auto.run_selfask("What is 60 + 1?", ctx)).text == "It is 61."
    assert ctx.used == []


async def test_pages_are_read_when_snippets_fall_short():
    snippet = passage("Skerry Light", "Skerry Light is a lighthouse on …")
    tools = {"search": search_over(snippet), "read": lambda url: Observation("", (LIGHT,))}
    ctx = ScriptedContext(FOLLOW_UP, "Unknown.", "Maren Holt.", DONE, "Bergen.", tools=tools)
    await auto.run_selfask(QUESTION, ctx)
    assert ("read", snippet.source.url) in ctx.used
    assert ctx.steps[0].quote == "It was built by Maren Holt in 1871."


async def test_a_link_in_the_question_is_read():
    tools = {"read": lambda url: Observation("", (LIGHT,))}
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", DONE, "Maren Holt.", tools=tools)
    answer = await auto.run_selfask("Who built this (https://example.org/light)?", ctx)
    assert ctx.used == [("read", "https://example.org/light")]
    assert cited(answer) == [LIGHT.source]


async def test_with_nothing_found_it_rephrases_once_and_says_so():
    ctx = ScriptedContext(
        FOLLOW_UP, "skerry builder", "So the final answer is: I cannot tell.", tools={"search": lambda _: ""}
    )
    answer = await auto.run_selfask(QUESTION, ctx)
    assert [query for _, query in ctx.used] == ["Who built Skerry Light?", "skerry builder", QUESTION]
    assert (ctx.steps[0].status, ctx.steps[0].result) == ("nothing", "")
    assert (answer.text, answer.unverified) == ("I cannot tell.", True)


async def test_a_failed_search_is_shown_with_its_cause():
    tools = {"search": lambda _: Observation("The search is down.", failed=True)}
    ctx = ScriptedContext(FOLLOW_UP, DONE, tools=tools)
    await auto.run_selfask(QUESTION, ctx)
    assert (ctx.steps[0].status, ctx.steps[0].result) == ("failed", "The search is down.")


async def test_an_answer_that_no_source_holds_is_tried_again_and_then_marked():
    ctx = ScriptedContext(FOLLOW_UP, "Napoleon did.", "Napoleon, surely.", DONE, "Bergen.", tools=TOOLS)
    answer = await auto.run_selfask(QUESTION, ctx)
    assert (ctx.steps[0].status, ctx.steps[0].sources, cited(answer)) == ("unverified", (), [HOLT.source])
    assert not ctx.replies


async def test_a_repeated_follow_up_breaks_the_loop_with_a_partial_answer():
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt.", FOLLOW_UP.lower() + " ?", "Bergen.", tools=TOOLS)
    answer = await auto.run_selfask(QUESTION, ctx)
    assert (len(ctx.steps), answer.partial, answer.text) == (1, True, "Bergen. [2]")


async def test_an_operators_examples_go_in_as_chat_turns():
    transcript = "Question: Dose?\nFollow up: Weight?\nIntermediate answer: 4 kg.\nSo the final answer is: 8 mg."
    examples = selfask._load_added_examples(ScriptedContext(additions={"selfask_examples": [transcript]}))
    assert [(m.role, m.content) for m in examples[-4:]] == list(
        zip(["user", "assistant"] * 2, transcript.split("\n"), strict=True)
    )


async def test_a_capable_models_long_answer_keeps_its_text_and_citations():
    draft = "So the final answer is: She came from Bergen.\n\nShe was an engineer."
    full = "Maren Holt built it in 1871【1†L1-L2】.\n\nShe was an engineer [2][9], born in Bergen [2]."
    ctx = ScriptedContext(FOLLOW_UP, "Maren Holt did.", draft, full, tools=TOOLS, profile=CAPABLE)
    answer = await auto.run_selfask(QUESTION, ctx)
    assert answer.text == "Maren Holt built it in 1871 [1].\n\nShe was an engineer [2], born in Bergen [2]."
    assert (cited(answer), answer.unverified) == ([LIGHT.source, HOLT.source], False)
    assert "She came from Bergen.\n\nShe was an engineer." in ctx.prompts[-1]
    assert not any("one sentence" in prompt or "short sentence" in prompt for prompt in ctx.prompts)


@pytest.mark.parametrize("profile", [SMALL, CAPABLE])
async def test_the_last_call_sees_every_steps_answer(profile):
    replies = FOLLOW_UP, "Maren Holt did.", "Follow up: Where was Maren Holt born?", "In Bergen.", DONE, "Bergen."
    ctx = ScriptedContext(*replies, tools=TOOLS, profile=profile)
    await auto.run_selfask(QUESTION, ctx)
    assert "- Who built Skerry Light? Maren Holt did.\n- Where was Maren Holt born? In Bergen." in ctx.prompts[-1]


async def test_a_capable_models_step_may_draw_on_several_passages():
    found = "Maren Holt built it in 1871.\n\nShe was born in Bergen. The passages do not say more."
    ctx = ScriptedContext(
        "Follow up: Who was Maren Holt, of Skerry Light?", found, DONE, "Bergen.", tools=TOOLS, profile=CAPABLE
    )
    await auto.run_selfask(QUESTION, ctx)
    assert (ctx.steps[0].status, ctx.steps[0].result, ctx.steps[0].sources) == ("done", found, (LIGHT.source,))


PARAGRAPHS = [passage("Scheme", f"Paragraph {number} is on the scheme." + " More." * 60) for number in range(10)]


async def test_a_link_that_fits_is_given_whole_and_in_order():
    ctx = ScriptedContext(DONE, "It ends. [1]", tools={"read": lambda _: showing(*PARAGRAPHS)}, profile=CAPABLE)
    await auto.run_selfask("Summarise https://example.org/Scheme, above all paragraph 7", ctx)
    assert "\n".join(paragraph.text for paragraph in PARAGRAPHS) in ctx.prompts[-1]
    assert [(step.kind, step.status) for step in ctx.steps] == [("read", "done")]


async def test_the_model_and_the_person_are_told_how_much_of_a_long_page_was_left_out():
    ctx = ScriptedContext(DONE, "It ends.", tools={"read": lambda _: showing(*PARAGRAPHS)})
    await auto.run_selfask("Summarise https://example.org/Scheme", ctx)
    shown = sum(paragraph.text in ctx.prompts[-1] for paragraph in PARAGRAPHS)
    assert 0 < shown < 10 and f"Only {shown} of the 10 passages" in ctx.prompts[-1]
    assert (ctx.steps[0].status, ctx.steps[0].result) == ("partial", f"{shown} / 10")


async def test_a_link_that_cannot_be_read_is_told_to_the_model_and_the_person():
    ctx = ScriptedContext(DONE, tools={"read": lambda _: Observation("The site answered 403.", failed=True)})
    answer = await auto.run_selfask("Summarise https://example.org/a", ctx)
    assert "https://example.org/a could not be read" in ctx.prompts[0] and "403" in ctx.prompts[0]
    assert (ctx.steps[0].status, ctx.steps[0].result, answer.unverified) == ("failed", "The site answered 403.", True)


async def test_links_past_the_limit_are_named():
    ctx = ScriptedContext(DONE, "Holt.", tools={"read": lambda _: showing(LIGHT)})
    await auto.run_selfask(" ".join(f"https://example.org/{name}" for name in "abcd"), ctx)
    assert (ctx.steps[-1].status, ctx.steps[-1].text) == ("unfinished", "https://example.org/d")
    assert "not read: https://example.org/d" in ctx.prompts[-1]


PRIVATE = "Is my biopsy result worrying?"


@pytest.mark.parametrize(
    ("replies", "queries"),
    [
        (["Follow up: What is the result?", "Benign."], []),
        (["Are follow up questions needed here: Yes."], []),
        ([FOLLOW_UP, "Maren Holt."], ["Who built Skerry Light?"]),
        ([f"Follow up: {PRIVATE}", "Unknown.", "benign growth outlook", "An engineer."], ["benign growth outlook"]),
    ],
)
async def test_of_a_question_about_an_upload_only_the_models_own_queries_reach_the_web(replies, queries):
    tools = TOOLS | {"recall": lambda _: showing(passage("scan.pdf", "The biopsy result is benign."))}
    ctx = ScriptedContext(*replies, DONE, "It is benign.", tools=tools, recalled="From the user's documents: …")
    await auto.run_selfask(PRIVATE, ctx)
    assert [query for tool, query in ctx.used if tool == "search"] == queries
    assert "The biopsy result is benign." in ctx.prompts[-1]


@pytest.mark.parametrize("profile", [SMALL, CAPABLE])
@pytest.mark.parametrize("file_is", ["open", "recalled", "quoted"])
@pytest.mark.parametrize("opening", [["Are follow up questions needed here: Yes."], ["Follow up: About Zebra Labs"]])
async def test_no_fallback_searches_the_persons_words_while_a_file_bears_on_them(profile, file_is, opening):
    question = "Is my result from Skerry Clinic worrying?"
    scan = Passage("Tissue sample 4: benign.", Source("scan.pdf"))
    tools = {"search": lambda _: "", "recall": lambda _: showing(scan) if file_is == "recalled" else ""}
    ctx = ScriptedContext(*opening, *["About Zebra Labs"] * 3, tools=tools, recalled="Something.", profile=profile)
    if file_is == "open":
        ctx.documents = (OpenDocument("scan.pdf", (scan,), True, False, True),)
    await auto.run_selfask(f'"""\n{scan.text}\n"""\n{question}' if file_is == "quoted" else question, ctx)
    assert {query for tool, query in ctx.used if tool == "search"} == {"About Zebra Labs"}


async def test_an_unrelated_fact_does_not_keep_the_question_from_being_searched():
    fact = Passage("I am vegetarian.", Source(ScriptedContext.say("memory.source")))
    tools = TOOLS | {"recall": lambda _: showing(fact)}
    ctx = ScriptedContext("Are follow up questions needed here: Yes.", "Bergen.", tools=tools, recalled=fact.text)
    await auto.run_selfask(QUESTION, ctx)
    assert ("search", QUESTION) in ctx.used


async def test_with_no_follow_up_in_a_conversation_the_model_writes_the_query():
    replies = "Are follow up questions needed here: Yes.", "Skerry Light builder", "Maren Holt."
    ctx = ScriptedContext(*replies, tools=TOOLS, history=[Message("user", "Skerry Light")])
    assert cited(await auto.run_selfask("Who built it?", ctx)) == [LIGHT.source]
    assert ctx.used == [("search", "Skerry Light builder")]
