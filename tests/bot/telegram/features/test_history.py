"""People can review past conversations, in the chat and in the terminal."""

import json
import os
import random
import shutil

import pytest

from bot.telegram.features import BUTTONS
from tests.bot.conftest import TWO_HOPS, answer_to, command, reply_to, running, self_ask
from tests.conftest import on_both

pytestmark = on_both


async def press(telegram, message, label, **fields):
    """Press a button, and wait for its message to change."""
    before = message.text, message.buttons
    telegram.press(message, label, **fields)
    await telegram.until(lambda: (message.text, message.buttons) != before)


def labels(message):
    return [button["text"].rpartition(" · ")[2] for button in message.buttons]


async def test_history_is_paged_in_one_message(telegram):
    for n in range(8):
        await answer_to(telegram, f"/new Topic {n}")
    listing = await reply_to(telegram, "/history")
    assert labels(listing) == [*(f"Topic {n}" for n in range(7, 1, -1)), "▶"]
    await press(telegram, listing, "▶")
    assert labels(listing) == ["Topic 1", "Topic 0", "◀"]
    assert telegram.messages[-1] is listing


async def test_a_conversation_can_be_opened_unfolded_renamed_resumed_and_deleted(world, telegram):
    world.model.respond = self_ask
    await answer_to(telegram, f"/selfask {TWO_HOPS}")
    await answer_to(telegram, "/new Something else")
    page = await reply_to(telegram, "/history")
    await press(telegram, page, "Skerry")
    assert f"1. {TWO_HOPS}\nIts builder" in page.text
    await press(telegram, page, "Steps of 1")
    assert "Intermediate answer: She was born in Bergen. [2]" in page.text and "Sources: 1 Skerry Light" in page.text
    await press(telegram, page, "Back")
    await press(telegram, page, "Rename")
    assert (await reply_to(telegram, "Light *houses*")).text == "Renamed to “Light *houses*”."

    page = await reply_to(telegram, "/history")
    await press(telegram, page, "Light *houses*")
    await press(telegram, page, "Resume")
    await answer_to(telegram, "Go on")
    assert world.model.requests[-1]["messages"][1]["content"].endswith(TWO_HOPS)

    page = await reply_to(telegram, "/forget")
    await press(telegram, page, page.buttons[0]["text"])
    assert labels(await reply_to(telegram, "/history")) == ["Something else"]
    assert (await reply_to(telegram, "/search Bergen")).text == "Nothing matches."


async def test_a_nul_in_a_question_an_answer_or_a_step_blocks_nothing(world, telegram):
    world.model.script("Thought: a\0b\nAction: python[1 + 1]", "Final Answer: Two\0 herons.")
    assert "herons" in (await answer_to(telegram, "/react Count\0 the birds")).text
    assert "herons" in (await reply_to(telegram, "/search birds\0")).text


async def test_any_button_data_is_acted_on_or_passed_over_without_a_fault(telegram, caplog):
    message, choose = await answer_to(telegram, "Hello"), random.Random(0)
    fields = "", "0", "1", "-1", "c1", "f1", "md", "all", "x", "²", "٣", "9" * 20, "\0", "%s", "'"
    for name in [*BUTTONS, "unknown"]:
        for length in 0, 1, 1, 1, 2, 2, 3:
            telegram.press_data(message, ":".join([name, *choose.choices(fields, k=length)]))
    await telegram.until(lambda: not telegram.pending, 60)
    await telegram.until(lambda: len(telegram.toasts) == 7 * (len(BUTTONS) + 1))
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []


async def test_another_persons_button_data_shows_and_changes_nothing(telegram):
    await answer_to(telegram, "A private matter")
    await reply_to(telegram, "/remember A private fact")
    theirs = await reply_to(telegram, "/help", user=2)
    forged = ["open:1:0", "unfold:1:0", "resume:1", "rename:1", "export:1:md", "delete:1", "erase:c1", "undo:1"]
    for data in [*forged, "drop:f1:0", "erase:f1", "erase:", "drop:", "open:x:y", "export::"]:
        telegram.press_data(theirs, data, user=2)
    await answer_to(telegram, "Done", user=2)
    assert not any("private" in text for m in telegram.messages if m.chat == 2 for text in m.versions)
    assert labels(await reply_to(telegram, "/history")) == ["A private matter"]
    assert "A private fact" in (await reply_to(telegram, "/memory")).text


async def test_search_shows_the_words_around_a_match_and_opens_its_page(telegram):
    for text in ("one", "two", "three", "我明天去北京开会"):
        await answer_to(telegram, text)
    for odd in ('"', "gpt-4", "what's up?"):
        assert (await reply_to(telegram, f"/search {odd}")).text == "Nothing matches."
    found = await reply_to(telegram, "/search 北京")
    assert "我明天去北京开会" in found.text
    await press(telegram, found, "1. one")
    assert "4. 我明天去北京开会" in found.text


async def test_export_sends_markdown_at_once_and_offers_the_other_forms(telegram):
    await reply_to(telegram, "/remember I ski")
    await answer_to(telegram, "First")
    await answer_to(telegram, "/new <script>alert(1)</script>")
    one, everything = await reply_to(telegram, "/export"), await reply_to(telegram, "/export all")
    assert (one.document[0], b"First" in one.document[1]) == ("askhop-2.md", False)
    assert b"First" in everything.document[1] and b"I ski" in everything.document[1]
    telegram.press(everything, "HTML")
    page = await telegram.until(
        lambda: next((m for m in telegram.messages if m.document and ".html" in m.document[0]), 0)
    )
    assert b"&lt;script&gt;alert" in page.document[1]


@pytest.mark.slow
async def test_the_terminal_lists_searches_shows_and_backs_up_while_the_bot_runs(world):
    async with running(world) as telegram:
        await answer_to(telegram, "About herons")
        await answer_to(telegram, "About cranes", user=2)
        [row] = json.loads((await command("history", "list", "--user", "2", "--json"))[1])
        assert (row["title"], row["turns"]) == ("About cranes", 1)
        assert "About herons" in (await command("history", "search", "heron"))[1]
        assert "About cranes" in (await command("history", "show", str(row["id"])))[1]
        assert (await command("backup", "copy.db"))[0] == 0
        assert "exists already" in (await command("backup", "copy.db"))[2]

    # A backup is a SQLite file, whatever it was made from.
    os.environ.pop("ASKHOP_DATABASE_URL", None)
    shutil.rmtree(world.folder / "data", ignore_errors=True)
    assert "Nothing is stored" in (await command("history"))[2]
    (world.folder / "data").mkdir()
    (world.folder / "copy.db").rename(world.folder / "data" / "askhop.db")
    async with running(world) as telegram:
        assert labels(await reply_to(telegram, "/history")) == ["About herons"]
