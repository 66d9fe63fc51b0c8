"""These tests give the agent the slips of real models and servers, at the wire."""

import json

import pytest

import askhop
from strategies.parsing.slips import hide_markup, only_announces
from tests.askhop.features.documents.test_uploads import make_small
from tests.servers.model import Calls

pytestmark = pytest.mark.usefixtures("migrated")

CALL = '{"name": "search", "arguments": {"query": "Bergen"}}'
INVOKE = '<invoke name="search">\n<parameter name="query">Bergen</parameter>\n</invoke>'
SEARCH = Calls(("search", {"query": "Bergen"}))


async def ask(question="Where is Bergen?"):
    return await askhop.ask(question, strategy="agent")


@pytest.mark.parametrize(
    ("written", "is_small"),
    [
        (f"<tool_call>{CALL}</tool_call>", False),
        (f"[TOOL_CALLS][{CALL}]", False),
        (json.dumps(json.loads(CALL), indent=2), False),
        (f"{CALL}\n<tool_call>", True),
    ],
)
async def test_a_reply_that_is_one_call_as_json_is_run(world, written, is_small):
    if is_small:
        make_small(world)
    world.model.script(written, "In Norway. [1]")
    assert ((await ask()).answer, world.search.queries) == ("In Norway. [1]", ["Bergen"])


@pytest.mark.parametrize(
    "written",
    [
        INVOKE,
        f"I need a source.\n<tool_call>{CALL}</tool_call>",
        "<function=search><parameter=query>Bergen</parameter></function>",
        '<|channel|>commentary to=functions.search<|message|>{"query": "Bergen"}',
    ],
)
async def test_a_call_in_other_markup_is_asked_for_again(world, written):
    world.model.script(written, SEARCH, "In Norway. [1]")
    assert ((await ask()).answer, world.search.queries) == ("In Norway. [1]", ["Bergen"])


async def test_markup_that_comes_twice_is_not_shown(world):
    world.model.script(INVOKE, INVOKE, "In Norway.")
    assert (await ask()).answer == "In Norway." and "tools" not in world.model.requests[-1]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How does a call look?", f"```\n<tool_call>{CALL}</tool_call>\n```"),
        ("How does a call look?", f"Like <tool_call>{CALL}</tool_call>, mostly."),
        ("How does a call look?", 'It opens with `<invoke name="search">` [as here]'),
        (f"Repeat: <tool_call>{CALL}</tool_call>", f"<tool_call>{CALL}</tool_call>"),
        ("Write a search box.", '<input name="search">'),
        ("Write a package.json.", '{"name": "search", "version": "1.0"}'),
    ],
)
async def test_markup_that_an_answer_quotes_never_runs(world, question, answer):
    world.model.script(answer)
    assert ((await ask(question)).answer, world.search.queries) == (answer, [])


@pytest.mark.parametrize(
    "call",
    [
        ("functions.search", {"query": "Bergen"}),
        (" search", {"query": "Bergen"}),
        ("search<|channel|>commentary", {"query": "Bergen"}),
        ("search", {"arguments": {"query": "Bergen"}}),
        ("search", {"name": "search", "parameters": '{"query": "Bergen"}'}),
        ("search", json.dumps('{"query": "Bergen"}')),
    ],
)
async def test_a_name_or_arguments_in_a_wrapping_are_unwrapped(world, call):
    world.model.script(Calls(call), "In Norway. [1]")
    assert [step.kind for step in (await ask()).steps] == ["follow_up"] and world.search.queries == ["Bergen"]


async def test_a_name_that_could_mean_two_tools_and_a_real_parameter_are_left_alone(world):
    query = '{"query": "Bergen"}'
    world.model.script(Calls(("wikipedia.search", {"query": "Oslo"}), ("search", {"query": query})), "Done.")
    await ask()
    assert world.search.queries == [query]


@pytest.mark.parametrize(
    ("beside", "last", "kept"),
    [
        ("15% of 80 is 12. Let me look that up.", "In Norway.", "15% of 80 is 12.\n\n"),
        ("15% of 80 is 12.", "It is 12, and in Norway.", ""),
        ("Let me check.", "In Norway.", ""),
        ("Un momento, lo busco.", "In Norway.", ""),
        ("Bergen may be in Sweden.", "In Norway.", ""),
    ],
)
async def test_a_short_part_of_the_answer_beside_a_call_is_kept(world, beside, last, kept):
    world.model.script(Calls(("search", {"query": "Bergen"}), text=beside), last)
    assert (await ask("What is 15% of 80, and where is Bergen?")).answer == kept + last


@pytest.mark.parametrize(
    ("replies", "answer", "notices"),
    [
        ([SEARCH, "In Norway."], "In Norway.", ()),
        (["I'll search now."], "I'll search now.", ("partial",)),
        (["DONE"], "Let me search for that now.", ()),
    ],
)
async def test_a_model_that_only_announces_its_next_step_is_asked_once_to_go_on(world, replies, answer, notices):
    world.model.script("Let me search for that now.", *replies)
    result = await ask()
    assert (result.answer, "partial" in result.notices) == (answer, bool(notices))


@pytest.mark.parametrize(
    "text",
    ["Let me know if that helps.", "Send the link, and I'll read it.", "Shall I search?", "Let me see. 4."],
)
def test_an_offer_or_an_answer_is_no_announcement(text):
    assert not only_announces(text)


@pytest.mark.parametrize("markup", [f"<tool_call>{CALL}</tool_call>", CALL, INVOKE])
def test_no_preview_shows_markup(markup):
    assert {hide_markup(markup[:end]) for end in range(len(markup))} == {""}
