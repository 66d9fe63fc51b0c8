"""The answer stands out: rounds share messages, code is folded, and a plain reply comes alone."""

from tests.bot.conftest import answer_to, running
from tests.servers.model import Calls, Stream
from tests.servers.rich_messages import read_rich_message

WIDE = (
    "| Name | What it is | Known for | Year |\n|---|---|---|---|\n| Skerry Light | A lighthouse | Its tower | 1871 |\n"
)
NARROW = "| A | B |\n|---|---|\n| 1 | 2 |\n"


def searches(*queries):
    return [("search", {"query": query}) for query in queries]


def folded(message):
    quotes = (one for one in message.entities if one["type"] == "expandable_blockquote")
    return [message.text[one["offset"] : one["offset"] + one["length"]] for one in quotes]


async def test_a_plain_reply_has_no_footer_and_no_buttons_unless_it_is_cut_or_of_another_strategy(world, telegram):
    world.model.script("Hello!", "Hello!", Stream(["Hel"], finish="length"))
    plain = await answer_to(telegram, "hi")
    assert (plain.text, plain.buttons) == ("Hello!", [])
    assert "Chat · " in (await answer_to(telegram, "/chat hi")).text
    assert "Auto → Agent" in (await answer_to(telegram, "hi")).text


async def test_a_comparison_of_three_takes_three_messages_and_its_code_is_folded(world, telegram):
    world.model.script(
        Calls(*searches("lighthouse", "engineer", "city")),
        Calls(("wikipedia", {"title": "Bergen"})),
        Calls(("python", {"code": "print(1902 - 1871)"})),
        "She died 31 years later [2].",
    )
    answer = await answer_to(telegram, "Compare them")
    first, rest, _ = telegram.messages
    assert first.text.count("Follow up:") == 3 and rest.text.startswith("Wikipedia: Bergen")
    assert folded(rest) == ["print(1902 - 1871)\nResult: 31"]
    assert "\nSources: 2 Maren Holt (127.0.0.1)\n" in answer.text


async def test_calls_that_run_in_turn_share_the_message_of_their_round(world, telegram):
    world.model.script(Calls(("write", {"name": "a.txt", "text": "A"}), *searches("lighthouse")), "Done.")
    await answer_to(telegram, "Write it and look it up")
    assert "Write: a.txt" in telegram.texts()[0] and "Follow up: lighthouse" in telegram.texts()[0]


async def test_only_a_table_that_is_shown_as_a_list_gets_a_button_which_draws_it(world):
    world.model.script(NARROW, f"{NARROW}\nAnd:\n\n{WIDE}\nThat is all.")
    async with running(world) as telegram:
        assert not (await answer_to(telegram, "One")).buttons
        telegram.press(await answer_to(telegram, "Two"), "Show as a table")
        drawn = await telegram.until(lambda: telegram.messages[-1].rich)
    assert [block["type"] for block in drawn["blocks"]] == ["table"]
    assert read_rich_message(drawn).tables[0][1] == ["Skerry Light", "A lighthouse", "Its tower", "1871"]
