"""These tests reach the webhook and /health over real HTTP."""

import asyncio
import os
import socket
import sqlite3
import time
from contextlib import asynccontextmanager, closing, suppress

import httpx
import pytest

from askhop.core.translator import Failure
from askhop.runtime.storage import reindex
from askhop.settings import load_settings
from bot.telegram.intake.incoming import UPDATE_KINDS
from bot.telegram.serving import serve
from tests.bot.conftest import answer_to, next_answer, reply_to, running, start_process
from tests.conftest import on_both

URL = "https://bot.example.org/telegram"
HEADER = "X-Telegram-Bot-Api-Secret-Token"


@pytest.fixture
async def client(world):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    world.configure(http={"port": port}, telegram={"poll_seconds": 1})
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=20) as client:
        yield client


def calls(world, method):
    return [params for name, params, _ in world.telegram.calls if name == method]


@asynccontextmanager
async def hooked(world, client, wait_for="getWebhookInfo"):
    """Run the bot in webhook mode. The client then sends the secret that Telegram was given."""
    world.configure(telegram={"webhook_url": URL})
    world.telegram.calls.clear()
    task = asyncio.create_task(serve(load_settings(world.file)))
    try:
        await world.until(lambda: task.done() or calls(world, wait_for))
        for registered in calls(world, "setWebhook"):
            client.headers[HEADER] = registered["secret_token"]
        yield world.telegram
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def health_becomes(client, **wanted):
    async with asyncio.timeout(20):
        while not wanted.items() <= (reply := await client.get("/health")).json().items():  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return reply.status_code


def sql(world, statement):
    with closing(sqlite3.connect(world.folder / "data" / "askhop.db", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def test_an_update_is_stored_before_it_is_acknowledged_and_is_answered_once(world, client):
    async with hooked(world, client) as telegram:
        update = telegram.send("Hello?")
        assert (await client.post("/telegram", json=update)).status_code == 200
        assert sql(world, "SELECT question FROM turns") == [("Hello?",)]
        assert (await client.post("/", json=update)).status_code == 200
        await next_answer(telegram, 0)
        assert (await client.get("/health")).json() == {"ok": True, "telegram": "ok", "database": "ok"}
    assert sql(world, "SELECT count(*) FROM turns") == [(1,)]
    [registered] = calls(world, "setWebhook")
    assert (registered["max_connections"], registered["allowed_updates"]) == (1, UPDATE_KINDS)
    assert telegram.webhook == URL
    assert not calls(world, "getUpdates") and not calls(world, "deleteWebhook")


async def test_only_the_secret_of_this_start_gets_in(world, client):
    async with hooked(world, client):
        earlier = client.headers[HEADER]
    async with hooked(world, client) as telegram:
        update, current = telegram.send("Hello?"), client.headers.pop(HEADER)
        for headers in ({}, *({HEADER: wrong} for wrong in ("", earlier, current[:-1], b"\xff\xfe"))):
            assert (await client.post("/telegram", json=update, headers=headers)).status_code == 403
        assert sql(world, "SELECT id FROM updates") == []


async def test_bad_and_oversized_bodies_are_refused(world, client):
    bodies = [b"", b"\xff", b"[]", b"null", b"{}", b'{"update_id": "1"}']
    bodies += [b"[" * 100_000, b'{"update_id": 99999999999999999999}']
    async with hooked(world, client) as telegram:
        assert [(await client.post("/", content=body)).status_code for body in bodies] == [400] * len(bodies)
        # Telegram would send a refused update again and again, so one that cannot be parsed is accepted and skipped.
        assert (await client.post("/", json={"update_id": 0, "message": 5})).status_code == 200
        assert (await client.post("/", json=telegram.send("x" * 2**20))).status_code == 413
        assert (await client.post("/", json=telegram.send("Hello?"))).status_code == 200


async def test_an_update_that_cannot_be_stored_must_come_again(world, client):
    async with hooked(world, client) as telegram:
        update = telegram.send("Hello?")
        sql(world, "ALTER TABLE updates RENAME TO hidden")
        assert (await client.post("/", json=update)).status_code == 503
        sql(world, "ALTER TABLE hidden RENAME TO updates")
        assert (await client.post("/", json=update)).status_code == 200
        assert (await next_answer(telegram, 0)).text.startswith("OK.")


async def test_until_telegram_is_reached_updates_wait_and_health_says_so(world, client):
    os.environ["TELEGRAM_WEBHOOK_SECRET"] = "my-own_secret"
    world.telegram.hang("getMe")
    async with hooked(world, client, wait_for="getMe") as telegram:
        reply = await client.post("/", json=telegram.send("Hello?"), headers={HEADER: "my-own_secret"})
        assert reply.status_code == 503
        assert await health_becomes(client, telegram="connecting") == 503


@pytest.mark.slow
async def test_health_notices_that_the_webhook_was_taken_away(world, client):
    async with hooked(world, client) as telegram:
        await health_becomes(client, ok=True)
        telegram.webhook = ""
        assert await health_becomes(client, telegram="stalled") == 503


@pytest.mark.slow
async def test_health_notices_stalled_polling_and_a_locked_database_and_their_recovery(world, client):
    async with running(world) as telegram:
        assert await health_becomes(client, ok=True) == 200
        assert (await client.post("/", json={"update_id": 1})).status_code == 404
        telegram.webhook = "https://a.second.copy"
        with closing(sqlite3.connect(world.folder / "data" / "askhop.db")) as db:
            db.execute("BEGIN IMMEDIATE")
            assert await health_becomes(client, database="locked") == 503
        assert await health_becomes(client, telegram="stalled", database="ok") == 503
        telegram.webhook = ""
        assert await health_becomes(client, ok=True) == 200


@pytest.mark.slow
async def test_health_notices_a_stalled_ticker_and_its_recovery(world, client, monkeypatch):
    def skip_a_minute():
        monkeypatch.setattr(time, "monotonic", lambda clock=time.monotonic: clock() + 60)

    async with running(world):
        await health_becomes(client, ok=True)
        sql(world, "ALTER TABLE schedules RENAME TO hidden")
        skip_a_minute()
        assert await health_becomes(client, schedules="stalled", telegram="ok", database="ok") == 503
        sql(world, "ALTER TABLE hidden RENAME TO schedules")
        skip_a_minute()
        assert await health_becomes(client, ok=True) == 200


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"ASKHOP_HTTP__PORT": "0"}, "needs http.port"),
        ({"TELEGRAM_WEBHOOK_SECRET": "no spaces"}, "TELEGRAM_WEBHOOK_SECRET"),
        ({}, "to resolve host"),
    ],
)
async def test_a_webhook_that_cannot_work_ends_the_start(world, client, variables, words):
    os.environ.update(variables, ASKHOP_TELEGRAM__WEBHOOK_URL=URL)
    world.telegram.fail("setWebhook", 400, "bad webhook: Failed to resolve host")
    with pytest.raises(Failure, match=words):
        await serve(load_settings(world.file))


async def test_a_port_in_use_ends_the_start(world, client):
    with socket.create_server(("127.0.0.1", client.base_url.port)), pytest.raises(Failure, match="already in use"):
        await serve(load_settings(world.file))


@pytest.mark.slow
async def test_sigterm_stops_a_webhook_cleanly_and_leaves_it_registered(world, client):
    os.environ.update(ASKHOP_TELEGRAM__WEBHOOK_URL=URL, ASKHOP_LOG_LEVEL="debug")
    process = await start_process("run")
    try:
        [registered] = await world.until(lambda: calls(world, "setWebhook"), 60)
        client.headers[HEADER] = registered["secret_token"]
        await client.post("/", json=world.telegram.send("A private matter"))
        await client.post("/", json={"update_id": 7, "message": {"text": "A private matter"}})
    finally:
        process.terminate()
        log = b"".join(await process.communicate()).decode()
    assert (process.returncode, world.telegram.webhook) == (0, URL)
    assert "Stopped" in log
    assert not any(word in log for word in (registered["secret_token"], "private", "Traceback"))


@on_both
async def test_health_answers_while_telegram_cannot_be_reached_at_the_start(world, client):
    world.telegram.fail("getMe", 502, "Bad Gateway", times=100)
    task = asyncio.create_task(serve(load_settings(world.file)))
    try:
        await world.until(lambda: calls(world, "getMe"))
        assert (await client.get("/health")).json() == {"ok": False, "telegram": "connecting", "database": "ok"}
    finally:
        task.cancel()
        await asyncio.wait([task])


async def test_a_zeroed_page_is_told_to_people_fails_health_and_is_fixed_by_reindexing(world, client):
    async with running(world) as telegram:
        await answer_to(telegram, "About herons")
        await reply_to(telegram, "/search herons")
    [(page,)] = sql(world, "SELECT rootpage FROM sqlite_schema WHERE name = 'index_postings'")
    with (world.folder / "data" / "askhop.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))

    async with running(world) as telegram:
        for text in ("What about cranes?", "/search herons", "And storks?"):
            assert "database is damaged" in (await reply_to(telegram, text)).text
        assert await health_becomes(client, database="damaged") == 503
    await reindex(load_settings(world.file))
    async with running(world) as telegram:
        assert "About herons" in (await reply_to(telegram, "/search herons")).text
        assert await health_becomes(client, ok=True) == 200


@on_both
async def test_reindexing_keeps_a_turn_hidden_from_the_model(world):
    async with running(world) as telegram:
        await answer_to(telegram, "I keep a quokka")
        telegram.press(await reply_to(telegram, "/remember I keep a quokka"), "Undo")
        await telegram.message("Forgotten.")
        await reply_to(telegram, "/new")
    await reindex(load_settings(world.file))
    async with running(world) as telegram:
        assert "I keep a" in (await reply_to(telegram, "/search quokka")).text
        await answer_to(telegram, "What of my quokka?")
    assert "I keep a" not in world.model.prompts[-1]
