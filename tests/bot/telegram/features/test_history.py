"""People can review past conversations, in the chat and in the terminal."""

import asyncio
import json
import os
import random
import re
import shutil
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from bot.telegram.features import BUTTONS
from memory.database import read_rows
from memory.schema import turns
from memory.turns import Question, add
from tests.bot.conftest import TWO_HOPS, answer_to, command, next_answer, reply_to, running, self_ask
from tests.conftest import on_both
from tests.memory.filling import dump_rows, start_afresh, store
from tests.servers.model import Hang

pytestmark = on_both


async def press(telegram, message, label, **fields):
    """Press a button, and wait for its message to change."""
    before = message.text, message.buttons
    telegram.press(message, label, **fields)
    await telegram.until(lambda: (message.text, message.buttons) != before)


async def post_processed(database):
    async with asyncio.timeout(20):
        while await read_rows(database, select(turns.c.id).where(~turns.c.post_processed)):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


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


async def test_the_oldest_of_200_is_two_taps_away_and_every_way_back_returns_there(database, telegram):
    async with database.write() as db:
        for n in range(200):
            asked_at = datetime(2024, 1 + n // 20, 2 + n % 20, tzinfo=UTC).timestamp()
            asked = {"question": f"Topic {n}", "strategy": "chat", "day": "", "asked_at": asked_at}
            question = Question(memory_owner="user:1", chat_key=f"1:{n + 1}", asker="1", **asked)
            await add(db, question, status="answered", answer="Noted.")
    page = await reply_to(telegram, "/history")
    await press(telegram, page, "⏭")
    assert (page.text, labels(page)[:2]) == ("Your conversations · 199–200 of 200", ["Topic 1", "Topic 0"])
    for label in ("Jump to a month", "Mar 2024 (20)"):
        await press(telegram, page, label)
    there = labels(page)
    assert there[0] == "Topic 59"
    for label in ("Topic 58", "Answer 1", "Back", "Rename", "Cancel", "Delete", "Cancel", "Back"):
        await press(telegram, page, label)
    assert labels(page) == there
    for label in ("Topic 58", "Delete", "Delete", "Back"):
        await press(telegram, page, label)
    assert labels(page)[:2] == ["Topic 59", "Topic 57"]


async def test_a_search_has_pages_and_back_returns_to_its_page_from_a_whole_answer(world, database, telegram):
    world.model.script(" ".join(f"word{n}" for n in range(900)))
    await answer_to(telegram, "The first of all my long questions about the grey herons")
    for n in range(12):
        await start_afresh(database, 1)
        await store(database, [(1, f"Herons {n}")])
    page = await reply_to(telegram, "/history hero")
    await press(telegram, page, "▶")
    there = page.text
    assert [label.partition(".")[0] for label in labels(page)] == ["9", "10", "11", "12", "13", "◀"]
    await press(telegram, page, "The first")
    await press(telegram, page, "Answer 1")
    read = page.text
    await press(telegram, page, "▶")
    assert re.findall(r"word(\d+)", f"{read} {page.text}") == [str(n) for n in range(900)]
    for label in ("Back", "Back"):
        await press(telegram, page, label)
    assert page.text == there


async def test_the_model_titles_a_conversation_once_it_has_a_subject(world, telegram):
    world.model.background["title"] = lambda body: '"Sourdough".' if "flour" in str(body["messages"][1]) else "NONE"
    for text in ("hi", "Which flour is best?"):
        await answer_to(telegram, text, topic=7)
    await telegram.until(lambda: telegram.topic_names == {(1, 7): "Sourdough"})
    await answer_to(telegram, "And which oven?", topic=7)
    assert labels(await reply_to(telegram, "/history sourd")) == ["1. Sourdough"]
    assert len(world.model.background_requests["title"]) == 2


async def test_an_edited_question_gets_a_new_title_and_a_repeated_one_does_not(world, database, telegram):
    world.model.background["title"] = lambda body: "Austria" if "Austria" in str(body["messages"][1]) else "Australia"
    asked = telegram.send("What is the capital of Austria?", topic=7)
    await telegram.until(lambda: telegram.topic_names == {(1, 7): "Austria"})
    telegram.edit(asked, "What is the capital of Australia?")
    await telegram.until(lambda: telegram.topic_names == {(1, 7): "Australia"})
    await answer_to(telegram, "/retry", topic=7)
    await post_processed(database)
    assert len(world.model.background_requests["title"]) == 2


async def test_a_match_is_shown_without_marks_whose_sources_are_not_listed(world, telegram):
    world.model.respond = self_ask
    assert "[2]" in (await answer_to(telegram, f"/selfask {TWO_HOPS}")).text
    found = await reply_to(telegram, "/history Bergen")
    assert "Bergen" in found.text.partition("\n")[2] and "[" not in found.text


async def test_a_name_that_is_given_while_the_model_writes_stays(world, database, telegram):
    world.model.background["title"] = writing = Hang(then="Sourdough")
    await answer_to(telegram, "Which flour is best?", topic=7)
    page = await reply_to(telegram, "/history")
    for label in ("flour", "Rename"):
        await press(telegram, page, label)
    await reply_to(telegram, "Baking")
    writing.release.set()
    await post_processed(database)
    assert labels(await reply_to(telegram, "/history")) == ["Baking"]
    assert telegram.topic_names == {(1, 7): "Baking"}


async def test_a_topic_that_a_person_named_or_that_is_a_groups_keeps_its_name(world, database, telegram):
    world.model.background["title"] = "Sourdough"
    telegram.send(topic=5, forum_topic_created={"name": "Mine", "icon_color": 0})
    telegram.send(topic=6, forum_topic_edited={"name": "Mine too"})
    telegram.send(topic=7, forum_topic_created={"name": "New Chat", "icon_color": 0, "is_name_implicit": True})
    for where in ({"topic": 5}, {"topic": 6}, {"topic": 7}, {"topic": 8, "chat": -5}):
        await answer_to(telegram, "/chat Which flour is best?", **where)
    await post_processed(database)
    assert (len(world.model.background_requests["title"]), telegram.topic_names) == (4, {(1, 7): "Sourdough"})


async def test_a_title_is_erased_with_the_file_that_it_tells_of(world, database, telegram):
    world.model.background["title"] = "Quokka takeover"
    telegram.send_file("plan.txt", b"We will buy Quokka Ltd.", caption="What is this?")
    await next_answer(telegram, 0)
    await post_processed(database)
    assert labels(await reply_to(telegram, "/history")) == ["Quokka takeover"]
    await press(telegram, await reply_to(telegram, "/forget plan.txt"), "Forget")
    assert labels(await reply_to(telegram, "/history")) == ["Untitled"]
    assert "takeover" not in await dump_rows(database)


async def test_a_conversation_can_be_opened_unfolded_renamed_resumed_and_deleted(world, telegram):
    world.model.respond = self_ask
    await answer_to(telegram, f"/selfask {TWO_HOPS}")
    await answer_to(telegram, "/new Something else")
    page = await reply_to(telegram, "/history")
    await press(telegram, page, "Skerry")
    assert f"1. {TWO_HOPS}\nIts builder" in page.text
    await press(telegram, page, "Steps of 1")
    assert "Intermediate answer: She was born in Bergen. [2]" in page.text and "Sources: 2 Maren Holt" in page.text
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


@pytest.mark.slow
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


async def test_export_sends_markdown_at_once_and_offers_the_other_forms(telegram, caplog):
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
    assert "trying again" not in caplog.text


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
