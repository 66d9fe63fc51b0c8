"""People can find past conversations from the chat, in any language."""

import time
from datetime import date, timedelta

import pytest
from babel.dates import format_date
from sqlalchemy import update

from memory import schema
from memory.search import index_schema
from memory.search.periods import DAY
from tests.bot.conftest import answer_to, reply_to, running, tool_results
from tests.bot.telegram.features.test_memory import confirm, prompt_for
from tests.servers.model import Calls

WEEK_AGO = str(date.today() - timedelta(7))  # noqa: DTZ011
SPELLED = format_date(date.fromisoformat(WEEK_AGO), "d MMMM y", "en")


@pytest.fixture
async def last_week(world):
    """Give a bot that was told of a tent a week ago, in another conversation."""
    async with running(world) as telegram:
        await answer_to(telegram, "Let us take the blue tent")
        await reply_to(telegram, "/new")
    async with world.app() as app, app.database.write() as db:
        await db.execute(update(schema.turns).values(day=WEEK_AGO, asked_at=time.time() - 7 * DAY))
        await db.execute(update(index_schema.entries).values(at=time.time() - 7 * DAY))
    async with running(world) as telegram:
        yield telegram


async def test_a_question_about_last_week_is_told_its_turns(world, last_week):
    assert "blue tent" in await prompt_for(world, "/chat What did we decide last week?")


async def test_an_answer_cites_the_conversation_that_recall_found(world, last_week):
    world.model.script(Calls(("recall", {"query": "", "since": WEEK_AGO, "until": WEEK_AGO})), "The blue tent [1].")
    answer = await answer_to(last_week, "/agent Which one was it?")
    [result] = next(filter(None, map(tool_results, world.model.requests)))
    assert result.startswith(f"[1] Our conversation on {SPELLED}\n") and "blue tent" in result
    assert answer.text.startswith(f"The blue tent [1].\n\nSources: 1 Our conversation on {SPELLED}")
    assert last_week.texts()[-2].startswith(f"Search my memory: {WEEK_AGO}\n")


async def test_an_old_answer_does_not_stand_in_for_a_search(world, last_week):
    world.model.script("Follow up: Is the tent blue?")
    await answer_to(last_week, "/selfask Is the tent blue?")
    assert "Is the tent blue?" in world.search.queries


async def test_search_and_forget_take_another_form_of_a_word(world, telegram):
    await answer_to(telegram, "Мы купили палатку")
    await reply_to(telegram, "/remember Мы купили палатки")
    assert "палатку" in (await reply_to(telegram, "/search палатка")).text
    await confirm(telegram, "/forget палатка", "Forgotten.")
    assert "палатк" not in await prompt_for(world, "Что мы купили?")


@pytest.mark.parametrize(("text", "language"), [("İzmir hava durumu yarın", "tr"), ("東京都庁 展望台", "ja")])
async def test_keywords_are_searched_in_the_language_of_the_askers_app(world, telegram, text, language):
    world.model.script(Calls(("search", {"query": text})))
    await answer_to(telegram, f"/agent {text}", language=language)
    assert world.search.requests[0][1]["language"] == language
