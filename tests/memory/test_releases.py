"""What a release stored opens whole: as it is, and after a move to Postgres.

releases/ has a database from each, never to be changed. It is the release.db that the first test leaves in --basetemp
when it is run with `-o tmp_path_retention_policy=all`.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import psycopg
import pytest

from memory import sessions
from memory.backends.copying import TABLES
from tests.bot.conftest import TWO_HOPS, answer_to, command, next_answer, reply_to, running, self_ask
from tests.bot.telegram.features.test_history import labels, press
from tests.bot.telegram.features.test_memory import confirm, prompt_for, report
from tests.conftest import on_both, on_postgres
from tests.memory.filling import RELEASES_FOLDER, copy_unmigrated
from tests.servers.embeddings import EmbeddingsServer
from tests.servers.loopback import serve
from tests.servers.model import Calls, Hang

RELEASES = sorted(RELEASES_FOLDER.glob("*.db"))


@pytest.fixture(autouse=True)
async def embeddings(world):
    server = EmbeddingsServer()
    async with serve(server.app) as url:
        world.configure(memory={"embedding_model": "small", "embedding_url": f"{url}/v1"})
        yield server


async def use_everything(world, embeddings):
    world.model.respond = self_ask
    async with running(world) as telegram:
        await answer_to(telegram, f"/selfask {TWO_HOPS}")
        await answer_to(telegram, "/new Our beagle snores, 很吵 🐶")
        await telegram.until(lambda: any("beagle" in text for text in embeddings.texts))
        world.model.script("Final Answer: 9", "Verdict: fail", "Lesson: Count each spider.", "Final Answer: 16")
        await answer_to(telegram, "/reflexion How many legs have two spiders?")
        telegram.send_file("survey.docx", report())
        await telegram.message("I have stored")
        offer = "memory", {"action": "remember", "text": "Buys plenty of jam"}
        world.model.script(Calls(("sql", {"query": "FROM costs", "chart": "pie"}), offer), "Mostly jam.")
        telegram.send_file("costs.csv", b"item,cost\nTea,2\nJam,3")
        await telegram.message("stored costs.csv")
        await answer_to(telegram, "/agent Chart it.")
        await telegram.message("plenty of jam")
        for text in (
            "/remember I play chess",
            "/remember I ski",
            "/settings Tokyo",
            "/allow 7",
            "/invite",
            "/remind 90h tea",
        ):
            await reply_to(telegram, text)
        # Or it would come due in some later run of these tests.
        await press(telegram, await reply_to(telegram, "/reminders"), "Pause")
        await confirm(telegram, "/forget ski", "Forgotten.")
        await answer_to(telegram, "/chat Hello all", chat=-5)
        world.model.script(Hang())
        telegram.send("Still waiting", user=7)
        await telegram.until(lambda: world.model.open and not telegram.pending)
    async with world.app() as app, app.database.write() as db:
        await sessions.add_link(db, sessions.Visitor("1"))


async def until_index_is_fresh(world):
    url = os.environ.get("ASKHOP_DATABASE_URL")
    raw = psycopg.connect(url, autocommit=True) if url else sqlite3.connect(world.folder / "data" / "askhop.db")
    with closing(raw):
        await world.until(lambda: not raw.execute("SELECT 1 FROM index_entries WHERE stale").fetchall())


async def find_everything(world):
    world.model.respond = lambda body: "Here."
    # As on the real Telegram, later updates have later ids.
    world.telegram.update_ids = count(10**6)
    known = len(world.telegram.messages)
    async with running(world) as telegram:
        assert (await next_answer(telegram, known)).chat == 7 and world.model.prompts[-1].endswith("Still waiting")
        assert "beagle" in (await reply_to(telegram, "/search 很吵")).text
        await until_index_is_fresh(world)
        page = await reply_to(telegram, "/history")
        assert labels(page)[0] == "Our beagle snores, 很吵 🐶"
        await press(telegram, page, "Skerry")
        await press(telegram, page, "Steps of 1")
        assert "She was born in Bergen. [2]" in page.text and "Sources: 2 Maren Holt" in page.text
        assert labels(await reply_to(telegram, "/history", chat=-5)) == ["Hello all"]
        assert "beagle" in (await reply_to(telegram, "/search 很吵")).text
        listing = (await reply_to(telegram, "/memory")).text
        assert all(kept in listing for kept in ("I play chess", "Count each spider.", "survey.docx"))
        assert "Tokyo" in (await reply_to(telegram, "/settings")).text
        await reply_to(telegram, "/new")
        assert "beagle" in await prompt_for(world, "Puppy?")
        assert "340 new bolts" in await prompt_for(world, "What does the quay need?")
        # The forgotten fact had the id 2, and an old button may still carry it.
        assert (await reply_to(telegram, "/remember I row")).buttons[0]["callback_data"] == "undo:3"
        assert "private" not in (await answer_to(telegram, "Hello", user=7)).text


def counts(connection):
    return {table.name: connection.execute(f"SELECT count(*) FROM {table.name}").fetchone()[0] for table in TABLES}


def restore(world, file):
    (world.folder / "data").mkdir()
    return shutil.copy(file, world.folder / "data" / "askhop.db")


@pytest.mark.slow
async def test_this_version_stores_something_in_every_table_and_finds_it_again(world, embeddings):
    await use_everything(world, embeddings)
    await command("backup", "release.db")
    with closing(sqlite3.connect(world.folder / "release.db")) as raw:
        # These two have rows only during an erasure.
        assert {name for name, rows in counts(raw).items() if not rows} - {"erasures", "index_removals"} == set()
    await find_everything(world)
    async with running(world) as telegram:
        assert "⏰ tea" in (await reply_to(telegram, "/reminders")).text


@on_both
@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)
async def test_a_releases_database_opens_whole(world, database_url, release):
    if database_url:
        # As from another machine. It makes the tables, which must not pass for a move.
        assert (await command("history"))[0] == 0
    restore(world, release)
    if database_url:
        assert "move-to-postgres" in (await command("history"))[2]
        assert "Copied 4 conversations" in (await command("move-to-postgres"))[1]
    await find_everything(world)


@on_postgres
@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)
async def test_a_releases_postgres_is_upgraded_in_place_and_its_pending_turn_is_answered(world, database_url, release):
    await copy_unmigrated(Path(shutil.copy(release, world.folder)), database_url)
    with psycopg.connect(database_url) as raw:
        assert (
            raw.execute("TABLE alembic_version").fetchone()[0]
            == {"0.1.0": "0003", "0.2.0": "0004", "0.3.0": "0005"}[release.stem]
        )
    await find_everything(world)


@on_postgres
async def test_a_move_takes_every_row_and_only_into_an_empty_database(world, database_url):
    file = restore(world, RELEASES[-1])
    moved = json.loads((await command("move-to-postgres", "--json"))[1])
    status, _, error = await command("move-to-postgres")
    assert status == 1 and "in use already" in error
    with closing(sqlite3.connect(file)) as source, psycopg.connect(database_url) as target:
        assert counts(source) == counts(target) == moved

    from_postgres = await command("history", "export", "--user", "1", "--json")
    del os.environ["ASKHOP_DATABASE_URL"]
    assert from_postgres == await command("history", "export", "--user", "1", "--json")
    assert "340 new bolts" in from_postgres[1]


@on_postgres
async def test_schedules_move_to_postgres_and_go_on_from_where_they_were(world, database_url):
    del os.environ["ASKHOP_DATABASE_URL"]
    world.model.script(Calls(("schedule", {"text": "tea", "at": "PT1H", "repeat": "FREQ=DAILY"})), "Fine.")
    async with running(world) as telegram:
        await answer_to(telegram, "/agent Tea, daily")
        await telegram.message("I will remind you")
        before = (await reply_to(telegram, "/reminders")).text
    os.environ["ASKHOP_DATABASE_URL"] = database_url
    assert json.loads((await command("move-to-postgres", "--json"))[1])["schedules"] == 1
    async with running(world) as telegram:
        assert (await reply_to(telegram, "/reminders")).text == before
        with psycopg.connect(database_url) as raw:
            raw.execute("UPDATE schedules SET next_at = next_at - 86400, wall_time = wall_time - interval '1 day'")
        await telegram.message("⏰ tea\n\nLate")
        assert (await reply_to(telegram, "/reminders")).text == before
        await answer_to(telegram, "/retry")
        assert "Tea, daily" in world.model.requests[-1]["messages"][-1]["content"]
        assert "schedule:2:cancel" in str((await reply_to(telegram, "/remind 5m cake")).buttons)
