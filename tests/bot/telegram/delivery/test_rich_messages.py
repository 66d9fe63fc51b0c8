"""Rich messages carry real tables and formulas."""

import json

import pytest

from benchmarks.rendering import read_rich
from tests.bot.conftest import answer_to, reply_to, running
from tests.bot.telegram.features.test_claims import BUILT
from tests.bot.telegram.features.test_history import press
from tests.research import QUESTION, ResearchModel, make_pages
from tests.servers.model import Calls, Hang
from tests.servers.rich_messages import InvalidRichMessage, read_rich_message

ANSWER = r"""Fares are $5 to $10, so $x^2$ holds:

| Port | Fare |
|:--|--:|
| **Oslo** | $\frac{1}{2}$ |
| Bergen |

$$\sum_{i=1}^n i$$"""


async def choose_rich(telegram, **where):
    settings = await reply_to(telegram, "/settings", **where)
    await press(telegram, settings, "Real tables")
    assert "older Telegram app" in settings.text


async def test_tables_and_formulas_are_real_only_for_someone_who_chose_so(world, telegram):
    world.model.script(ANSWER, ANSWER, "No table.", "Half.")
    await choose_rich(telegram)
    answer = await answer_to(telegram, "Fares?")
    shown = read_rich_message(answer.rich)
    assert shown.tables == [[["Port", "Fare"], ["Oslo", r"⟦\frac{1}{2}⟧"], ["Bergen", ""]]]
    assert [block["type"] for block in answer.rich["blocks"]] == [*("paragraph", "table", "mathematical_expression")]
    assert [cell["align"] for cell in answer.rich["blocks"][1]["cells"][1]] == ["left", "right"]
    assert shown.text.startswith("Fares are $5 to $10, so ⟦x^2⟧ holds:") and answer.reply_to and not answer.silent

    other = await answer_to(telegram, "Fares?", user=2)
    assert other.rich is None and "x² holds" in other.text
    assert (await answer_to(telegram, "Hello")).rich is None
    await answer_to(telegram, "And Oslo?", reply_to=answer)
    assert "Oslo | \\frac{1}{2}" in world.model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("is_old_server", [True, False])
async def test_a_refused_rich_message_goes_as_an_ordinary_one(world, telegram, is_old_server):
    telegram.takes_rich = not is_old_server
    telegram.fail("sendRichMessage", 400, "RICH_MESSAGE_UNSUPPORTED", times=not is_old_server)
    world.model.script(ANSWER)
    await choose_rich(telegram)
    answer = await answer_to(telegram, "Fares?")
    assert answer.rich is None and "x² holds" in answer.text and "Oslo    1/2" in answer.text


@pytest.mark.parametrize("takes_rich", [True, False])
async def test_a_streamed_preview_becomes_the_rich_answer(world, takes_rich):
    world.telegram.takes_rich = takes_rich
    world.model.script(slow := Hang(after="Here are the fares. ", then=ANSWER))
    async with running(world, telegram={"drafts": False}) as telegram:
        await choose_rich(telegram)
        telegram.send("/chat Fares?")
        preview = await telegram.message("Here are the fares.")
        slow.release.set()
        await telegram.until(lambda: preview.buttons)
    assert bool(preview.rich) == takes_rich and "Bergen" in preview.text


async def test_a_verdict_is_edited_into_a_real_table(world):
    table = "Fact|Value\n-|-\nBuilder|Maren Holt [1]\nFinished in|1817 [1]"
    verdicts = [
        {"id": 1, "verdict": "supported", "quotes": [BUILT]},
        {"id": 2, "verdict": "contradicted", "quotes": [BUILT]},
    ]
    world.model.background["judge"] = judge = Hang(then=json.dumps({"claims": verdicts}))
    world.model.script(Calls(("search", {"query": "Skerry Light"})), table)
    async with running(world) as telegram:
        await choose_rich(telegram)
        answer = await answer_to(telegram, "/agent Who built Skerry Light, and when?")
        assert answer.rich and answer.text.endswith("checking claims…")
        judge.release.set()
        await telegram.until(lambda: answer.text.endswith("1 of 2 claims confirmed"))
    rows = [["Fact", "Value"], ["Builder", "Maren Holt [1]"], ["Finished in", "1817 [1] ⚠"]]
    assert read_rich_message(answer.rich).tables == [rows] and answer.buttons[0]["text"] == "Evidence"


async def test_research_has_an_ordinary_live_message_and_a_rich_summary(world, telegram):
    world.search.set_pages(make_pages(3))
    world.model.respond = model = ResearchModel()
    model.writer = lambda _: "# Harbours\n\nBerths grow as $n^2$. [1]\n\n## More\n\nThere is no more."
    await choose_rich(telegram)
    answer = await answer_to(telegram, f"/research {QUESTION}")
    live = await telegram.message("✓ Berths at coast0?")
    assert live.rich is None and len(live.versions) > 1 and not live.buttons
    assert read_rich_message(answer.rich).formulas == ["n^2"] and "The full report is in" in answer.text


async def test_a_models_markup_stays_text(world, telegram):
    markup = '<tg-button type="callback_data" data="erase:all">Tap</tg-button>'
    world.model.script(f"a|b\n-|-\n{markup}|" + r"![x](https://a.example/x.png) $\href{https://a.example}{y}$")
    await choose_rich(telegram)
    answer = await answer_to(telegram, "A table?")
    shown = read_rich_message(answer.rich)
    assert shown.tables[0][1][0] == markup and shown.formulas == shown.urls == []
    assert '"photo"' not in json.dumps(answer.rich)


def test_a_long_table_repeats_its_header_in_each_message():
    rows = [[f"Port {n}", f"{n} crowns"] for n in range(700)]
    tables = [table for part in read_rich("a|b\n-|-\n" + "\n".join(map("|".join, rows))) for table in part.tables]
    assert len(tables) > 1 and all(table[0] == ["a", "b"] for table in tables)
    assert [row for table in tables for row in table[1:]] == rows


@pytest.mark.parametrize(
    ("source", "tables"),
    [
        ("> a|b\n> -|-\n> 1|2", [[["a", "b"], ["1", "2"]]]),
        ("a|b\n-|-\n1|2\n\na|b\n-|-\n3|4|5", [[["a", "b"], ["1", "2"]], [["a", "b", ""], ["3", "4", "5"]]]),
        ("a|b\n-|-", [[["a", "b"]]]),
        ("a|b\n-|-\nx<br>y|2", [[["a", "b"], ["x\ny", "2"]]]),
        ("|a" * 21 + "\n" + "|-" * 21 + "\n" + "|1" * 21, []),
    ],
)
def test_tables_of_every_shape(source, tables):
    [shown] = read_rich(source)
    assert shown.tables == tables and "a" in shown.text


def nested(depth):
    return [{"type": "blockquote", "blocks": nested(depth - 1)}] if depth else [{"type": "paragraph", "text": "a"}]


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([], "EMPTY"),
        (nested(0) * 501, "BLOCKS_TOO_MANY"),
        (nested(16), "DEPTH"),
        ([{"type": "pre", "text": "a" * 32_769}], "TOO_LONG"),
        ([{"type": "table", "cells": [[{"align": "left", "valign": "top"}] * 21]}], "COLS_TOO_MANY"),
        ([{"type": "table", "cells": [[{"text": "a"}]]}], "align"),
        ([{"type": "paragraph", "text": {"type": "text_link", "text": "a"}}], "Unsupported type"),
    ],
)
def test_the_server_refuses_what_telegram_refuses(blocks, cause):
    with pytest.raises(InvalidRichMessage, match=cause):
        read_rich_message({"blocks": blocks})
