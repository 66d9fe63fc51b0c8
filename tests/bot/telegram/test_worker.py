"""A turn's commits, and what follows its answer."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import Engine, event

from askhop.settings import load_settings
from bot.terminal.ask import run_ask
from tests.bot.conftest import TWO_HOPS, agent_model, answer_to, command, next_answer, reply_to, running
from tests.servers.model import Hang


@contextmanager
def statements_into(log):
    listeners = {"before_cursor_execute": lambda *call: log.append(call[2]), "commit": lambda _: log.append("COMMIT")}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    try:
        yield
    finally:
        for name, listener in listeners.items():
            event.remove(Engine, name, listener)


def stored(world, query):
    with closing(sqlite3.connect(world.folder / "data" / "askhop.db")) as raw:
        return raw.execute(query).fetchall()


async def at_rest(world):
    await world.until(lambda: not stored(world, "SELECT 1 FROM turns WHERE NOT delivered OR NOT post_processed"))


def before_each(host, path, action):
    async def intercept(request):
        if request.path.endswith(path):
            action()

    host.intercept = intercept


async def test_a_plain_answer_follows_two_commits_and_fourteen_statements(world):
    log, counted = [], []
    with statements_into(log):
        async with running(world) as telegram:
            await answer_to(telegram, "Suggest a name for a boat.", user=2, username="ada")
            await at_rest(world)
            [(spent_before,)] = stored(world, "SELECT tokens FROM usage")
            log.clear()
            before_each(world.hosts["telegram"], "sendMessage", lambda: counted.append((list(log), kept())))

            def kept():
                turn = "SELECT status, attempts, (SELECT count(*) FROM calls WHERE turn_id = 2) FROM turns WHERE id = 2"
                return stored(world, turn), stored(world, "SELECT tokens FROM usage")

            answer = await answer_to(telegram, "Suggest a name for a second boat.", user=2, username="ada")
    [(before, (turn, usage))] = counted
    queries = [statement for statement in before if not statement.startswith(("BEGIN", "COMMIT", "PRAGMA"))]
    assert answer.text == "OK." and before.count("COMMIT") == 2
    assert 5 < len(queries) <= 14, "\n".join(queries)
    # The answer and its charge are on disk. With no step to rerun from, its calls are not kept.
    assert turn == [("answered", 1, 0)]
    assert usage == [(spent_before + len(world.model.prompts[-1].split()) + 1,)]


async def test_a_call_and_its_charge_are_on_disk_before_the_work_that_it_asks_for(world, telegram):
    world.model.respond, found = agent_model, []
    replies = "SELECT count(*), (SELECT tokens > 0 FROM usage) FROM calls WHERE result LIKE '%\"usage\"%'"
    before_each(world.hosts["search"], "/search", lambda: found.extend(stored(world, replies)))
    await answer_to(telegram, f"/agent {TWO_HOPS}")
    assert found == [(1, 1), (2, 1)]


async def test_a_streamed_reply_is_stored_as_soon_as_its_strategy_waits_for_something_else(world):
    (world.folder / "slow.py").write_text(
        "import asyncio, askhop\n"
        "async def run(question, ctx):\n"
        "    await ctx.ask([askhop.Message('user', question)], watch=ctx.preview)\n"
        "    await asyncio.Event().wait()\n"
        "SLOW = askhop.Strategy('slow', 'Slow', run)\n"
    )
    async with running(world, extend={"modules": ["slow.py"]}) as telegram:
        telegram.send("/slow Hello")
        await world.until(lambda: stored(world, "SELECT 1 FROM calls, usage WHERE result LIKE '%OK.%'"))


@pytest.mark.parametrize("way", ["search", "question"])
async def test_an_answer_can_be_found_before_its_turn_is_closed(world, telegram, way):
    fault = "SELECT abs(-9223372036854775808)"
    stored(world, f"CREATE TRIGGER slow BEFORE UPDATE OF delivered ON turns WHEN old.id = 1 BEGIN {fault}; END")
    world.model.script("Call her Kittiwake.")
    await answer_to(telegram, "/chat A name for a boat?", chat=-5, topic=7)
    assert not stored(world, "SELECT 1 FROM index_entries")
    if way == "search":
        assert "A name for a boat?" in (await reply_to(telegram, "/search Kittiwake", chat=-5)).text
    else:
        await answer_to(telegram, "/chat Why Kittiwake?", chat=-5, topic=8)
        assert "Call her Kittiwake" in world.model.prompts[-1]


LEEDS = '{"operations": [{"action": "remember", "text": "I live in Leeds."}]}'


async def test_facts_catch_up_after_a_restart_and_only_once(world):
    del world.model.background["facts"]
    world.model.script("Nice city.", Hang())
    async with running(world) as telegram:
        await answer_to(telegram, "I live in Leeds.")
        await world.until(lambda: len(world.model.requests) == 2)
    world.model.script(LEEDS)
    async with running(world) as telegram:
        await telegram.message("I live in Leeds.")
        await at_rest(world)
    async with running(world) as telegram:
        assert "Nice city" in (await reply_to(telegram, "/search Leeds")).text
    assert len(world.model.requests) == 3 and stored(world, "SELECT text FROM facts") == [("I live in Leeds.",)]


async def test_the_summary_catches_up_after_a_restart(world):
    world.model.respond = lambda body: "word " * 500
    world.model.background["summary"] = Hang()
    async with running(world, model={"context_tokens": 2000}) as telegram:
        for question in ("One", "Two"):
            await answer_to(telegram, question)
        await world.until(lambda: world.model.background_requests["summary"])
    world.model.background["summary"] = "They counted."
    async with running(world):
        await world.until(lambda: stored(world, "SELECT summary FROM conversations") == [("They counted.",)])


@pytest.mark.slow
async def test_the_terminal_learns_a_fact_and_says_so_beside_the_answer(world, capsys):
    world.model.script("Nice city.")
    world.model.background["facts"] = LEEDS
    await run_ask(load_settings(world.file), "I live in Leeds.", None, follow=False, as_json=False, files=[])
    out, err = capsys.readouterr()
    assert out == "Nice city.\n" and "I live in Leeds." in err

    world.model.script("Hello.", "Hello again.")
    _, out, _ = await command("chat", typed="/memory\nHi\n/forget 1\n/memory\nHi again\n")
    assert "1. I live in Leeds." in out and "nothing about you" in out
    assert ["Leeds" in prompt for prompt in world.model.prompts[-2:]] == [True, False]


@pytest.mark.parametrize(("budget", "cause"), [(2000, "over 8,000 characters"), (100_000, "tokens")])
@pytest.mark.slow
async def test_a_paste_that_is_too_long_is_refused_once_and_not_indexed(world, budget, cause):
    async with running(world, budget={"tokens": budget}, model={"context_tokens": 4000}) as telegram:
        for _ in range(8):
            telegram.send("quokka " * 500)
        refusal = await next_answer(telegram, 0)
        assert "too long" in refusal.text and cause in refusal.text
        telegram.press(refusal, "Retry")
        assert (await next_answer(telegram, 1)).text == refusal.text
        await at_rest(world)
    assert stored(world, "SELECT 1 FROM index_postings") == []
    assert world.model.requests == []
    assert stored(world, "SELECT max(length(question)) FROM turns")[0][0] < 4 * budget + 4096


async def test_a_download_that_fails_once_is_tried_again(world, telegram):
    telegram.fail("getFile", 502, "Bad Gateway")
    telegram.send_file("notes.txt", b"The quay needs bolts.")
    await telegram.message("I have stored")
    assert [call[0] for call in telegram.calls].count("getFile") == 2
    await answer_to(telegram, "What does the quay need?")
    assert "The quay needs bolts." in world.model.prompts[-1]


async def test_a_daily_limit_counts_the_calls_of_the_running_turn(world):
    world.model.respond = agent_model
    async with running(world, limits={"daily_tokens_per_user": 10}) as telegram:
        assert "10 tokens" in (await answer_to(telegram, f"/agent {TWO_HOPS}")).text
    assert len(world.model.requests) == 1
