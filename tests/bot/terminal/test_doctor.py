import json
import os
import sqlite3
from contextlib import closing

import pytest

from askhop.settings import load_settings
from bot.terminal.doctor import run_doctor
from tests.bot.conftest import answer_to, command, running
from tests.servers.embeddings import EmbeddingsServer
from tests.servers.loopback import serve
from tests.servers.model import Error, ModelServer
from tests.servers.telegram import TOKEN


@pytest.fixture
def doctor(world, capsys):

    async def checks():
        capsys.readouterr()
        status = await run_doctor(load_settings(world.file), as_json=True)
        report = json.loads(capsys.readouterr().out)
        assert (status == 0) == report["ok"] == all(check["ok"] for check in report["checks"])
        return {check["name"]: check for check in report["checks"]}

    return checks


def failed(checks):
    return {name: f"{check['detail']} {check['mend']}" for name, check in checks.items() if not check["ok"]}


async def test_all_is_well_beside_a_running_bot_which_carries_on(world, doctor):
    async with serve(EmbeddingsServer().app) as url, running(world) as telegram:
        world.configure(
            search={"providers": ["searxng", "wikipedia"]},
            memory={"embedding_model": "small", "embedding_url": f"{url}/v1"},
        )
        # The first poll returns at once, and the second stays open.
        await telegram.until(lambda: sum(call[0] == "getUpdates" for call in telegram.calls) == 2)
        known = len(telegram.calls)
        checks = await doctor()
        assert {call[0] for call in telegram.calls[known:]} <= {"getMe", "setMyCommands"}
        assert (await answer_to(telegram, "Still there?")).text.startswith("OK.")
    searches = ["search.searxng", "search.wikipedia"]
    assert list(checks) == ["telegram", "model", *searches, "embeddings", "limits", "sandbox", "database"]
    assert failed(checks) == {}
    assert "@ourbot" in checks["telegram"]["detail"]


@pytest.mark.slow
async def test_each_failure_comes_with_its_cure_and_no_secret(world):
    os.environ.update(TELEGRAM_BOT_TOKEN=f"{TOKEN}x", OPENAI_API_KEY="the-wrong-key")
    world.configure(search={"providers": ["searxng", "serpapi"]})
    world.model.key, world.search.json_enabled = "right", False
    (world.folder / "data").mkdir()
    (world.folder / "data" / "askhop.db").write_text("This is no database. " * 100)
    status, out, err = await command("doctor")
    assert (status, err, out.count("FAILED")) == (1, "", 5)
    assert all(cure in out for cure in ("BotFather", "new key", "search.formats", "SERPAPI_API_KEY", "backup"))
    assert TOKEN not in out and "the-wrong-key" not in out


async def test_each_model_is_tried_with_its_own_key(world, doctor):
    other = ModelServer()
    other.key, world.model.key = "other-key", "main-key"
    os.environ.update(OPENAI_API_KEY="main-key", OTHER_KEY="other-key")
    world.model.script(Error(402))
    async with serve(other.app) as url:
        own = {"base_url": f"{url}/v1", "api_key_variable": "OTHER_KEY"}
        world.configure(**{"models.own": own, "models.keyless": {"base_url": f"{url}/v1"}})
        checks = await doctor()
    assert failed(checks).keys() == {"model", "models.keyless"}
    assert "Add credit" in failed(checks)["model"]


async def test_a_tool_call_is_tried_and_a_server_that_ignores_it_is_caught(world, doctor):
    assert "It calls tools" in (await doctor())["model"]["detail"]
    world.model.script("I would rather not.")
    assert "It calls tools" in (await doctor())["model"]["detail"]
    world.model.ignores_tools = True
    assert 'set tools = "off"' in failed(await doctor())["model"]
    world.configure(model={"tools": "off"})
    assert "plain text" in (await doctor())["model"]["detail"]


async def test_a_server_that_refuses_tools_is_sound_if_it_answers_without_them(world, doctor):
    world.model.takes_tools = False
    assert (check := (await doctor())["model"])["ok"] and "plain text" in check["detail"]
    world.model.script(Error(402))
    assert "Add credit" in failed(await doctor())["model"]


async def test_a_provider_is_not_covered_for_by_the_next(world, doctor):
    world.configure(search={"providers": ["searxng", "wikipedia"]})
    world.search.fail = {"searxng"}
    assert failed(await doctor()).keys() == {"search.searxng"}


async def test_damage_inside_a_database_that_opens_is_found(world, doctor):
    async with world.app():
        pass
    with closing(sqlite3.connect(world.folder / "data" / "askhop.db")) as db:
        db.executescript(
            "CREATE TABLE t (a, b); CREATE INDEX i ON t (a); INSERT INTO t VALUES (1, 2); PRAGMA writable_schema = ON;"
            "UPDATE sqlite_schema SET sql = 'CREATE INDEX i ON t (b)' WHERE name = 'i'"
        )
    assert "missing from index" in failed(await doctor())["database"]


async def test_it_makes_no_database_but_knows_where_none_can_be_made(world, doctor):
    assert failed(await doctor()) == {}
    assert not (world.folder / "data").exists()
    (world.folder / "data").write_text("A file is in the way.")
    assert "data_dir" in failed(await doctor())["database"]


async def test_a_webhook_needs_a_port_and_is_left_alone(world, doctor):
    world.configure(telegram={"webhook_url": (url := "https://bot.example.org")})
    world.telegram.webhook = url
    assert "http.port" in failed(await doctor())["webhook"]
    world.configure(http={"port": 8080})
    assert "is registered" in (await doctor())["webhook"]["detail"]
    assert {call[0] for call in world.telegram.calls} == {"getMe", "getWebhookInfo"}


async def test_an_extension_that_cannot_load_is_a_failure(world, doctor):
    world.configure(extend={"modules": ["missing.py"]})
    assert "Cannot load missing.py" in failed(await doctor())["extensions"]


@pytest.mark.parametrize(("limit", "words"), [(0, "There is no cap"), (5000, "5,000 tokens a day")])
async def test_doctor_and_the_log_say_when_there_is_no_cap(world, doctor, caplog, limit, words):
    async with running(world, limits={"daily_tokens_per_user": limit}):
        assert words in (await doctor())["limits"]["detail"]
    assert ("There is no cap" in caplog.text) == (not limit)
