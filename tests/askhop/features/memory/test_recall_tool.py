import time
from datetime import datetime, timedelta

import pytest

from askhop.api import MEMORY_OWNER, ask_at
from askhop.engine.result import Silent
from memory import facts, turns
from memory.search import index
from tests.bot.conftest import tool_results
from tests.servers.model import Calls

SAID = {20: "The tent is green.", 8: "We chose the blue tent.", 1: "The stove is broken."}


def days_ago(days):
    return (datetime.now().astimezone() - timedelta(days)).date().isoformat()


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"query": "tent"}, {20, 8}),
        ({"query": "tent", "since": days_ago(10)}, {8}),
        ({"query": "", "since": days_ago(8), "until": days_ago(8)}, {8}),
        ({"query": "decide", "since": days_ago(10), "until": days_ago(2)}, {8}),
        ({"query": ""}, {20, 8, 1}),
        ({"query": "", "until": days_ago(30)}, set()),
    ],
)
async def test_recall_finds_past_turns_by_words_and_by_dates(world, arguments, found):
    world.model.script(Calls(("recall", arguments)))
    async with world.app() as app:
        async with app.database.write() as db:
            for days, text in SAID.items():
                asked = {"question": text, "day": days_ago(days), "asked_at": time.time() - days * 86400}
                turn = await turns.add(
                    db, turns.Question(memory_owner=MEMORY_OWNER, chat_key=text, asker="1", strategy="chat", **asked)
                )
                await index.add(db, [index.entry_of(turn)])
        await ask_at(app, "here", "Well?", "agent", Silent())
    [result] = tool_results(world.model.requests[-1])
    assert {days for days, text in SAID.items() if text in result} == found


async def test_where_no_word_matches_the_facts_are_still_given(world):
    world.model.script(Calls(("recall", {"query": "diet"})))
    async with world.app() as app:
        async with app.database.write() as db:
            await facts.add(db, facts.Fact(MEMORY_OWNER, "1", "I am vegetarian."))
        await ask_at(app, "here", "Well?", "agent", Silent())
    assert "I am vegetarian." in tool_results(world.model.requests[-1])[0]
