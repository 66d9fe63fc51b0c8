"""A question on the page is a turn like any other."""

import asyncio
import io
import json
import random
import re
from contextlib import asynccontextmanager

import pytest
from PIL import Image

from askhop.core.pictures import MAX_PICTURE_BYTES
from askhop.core.translator import Failure
from askhop.runtime.storage import open_storage
from bot.web.standalone import serve_locally
from tests.acting_tools import done
from tests.bot.conftest import answer_to, running
from tests.bot.web.conftest import Client, find_free_port, get_link, store_conversations
from tests.conftest import on_both
from tests.servers.model import Calls, Error, Hang, Stream


@asynccontextmanager
async def alone(world, capsys):
    """Run `askhop web` in this process, and yield a client that has opened its link."""
    task, printed = asyncio.create_task(serve_locally(world.prepare(), find_free_port())), ""
    try:
        while not (link := re.search(r"(http\S+)/sign-in/\w+", printed)):
            assert not task.done(), task.result()
            await asyncio.sleep(0.02)
            printed += capsys.readouterr().out
        async with Client(link[1]) as client:
            (await client.get(link[0])).raise_for_status()
            yield client
    finally:
        task.cancel()
        await asyncio.wait([task])


@on_both
async def test_a_conversation_goes_on_between_telegram_and_the_page_in_order(world, client):
    world.model.script(first := Hang(then="One."), "Two.", "Three.")
    world.telegram.send("First?")
    await world.until(lambda: world.model.requests)
    await client.ask("Second?", "/c/1")
    assert "Waiting to start" in (await client.wait("/c/1", "#turn-2")).text
    first.release.set()
    assert "Two." in (await client.wait("/c/1")).text
    assert "One." in world.model.prompts[1] and "web page" in world.model.prompts[1]
    assert "writing to a Telegram" not in world.model.prompts[1]
    await answer_to(world.telegram, "Third?")
    assert "Two." in world.model.prompts[2] and "Two." not in " ".join(world.telegram.texts())


async def test_a_new_conversation_leaves_the_chats_own_alone(world, client):
    await answer_to(world.telegram, "About herons")
    await client.wait(await client.ask("Something else"))
    await answer_to(world.telegram, "Go on")
    assert "herons" not in world.model.prompts[1]
    assert "herons" in world.model.prompts[2] and "Something else" not in world.model.prompts[2]


@on_both
async def test_a_question_and_its_file_survive_a_restart(world, address):
    async with Client(address) as client:
        world.model.script(Hang())
        async with running(world) as telegram:
            await client.post(await get_link(telegram))
            path = await client.ask("First?")
            await world.until(lambda: world.model.requests)
            await client.ask("What is the code?", path, [("gate.txt", b"The gate code is 4471.")])
        async with running(world):
            turn = await client.wait(path)
            assert "OK." in turn.text and "4471" in world.model.prompts[-1]
            assert (await client.get(turn.select_one(".files a")["href"])).text == "The gate code is 4471."


async def test_a_forgotten_upload_leaves_the_disk(world, client):
    await client.wait(await client.ask("Read this.", files=[("gate.txt", b"The password is xylophonist.")]))
    assert "gate.txt" not in (await client.post("/memory/d1/delete")).text
    assert not any(b"xylophonist" in file.read_bytes() for file in (world.folder / "data").glob("askhop.db*"))


async def test_stop_ends_the_call_and_retry_asks_once_more(world, client):
    world.model.script(Hang(after="So far"), again := Hang(then="At last."))
    path = await client.ask("Hello?")
    await client.press(await client.wait(path, ".turn:-soup-contains('So far')"), "Stop")
    stopped = await client.wait(path)
    assert "Stopped." in stopped.text
    assert [(await client.press(stopped, "Retry")).status_code for _ in range(2)] == [200, 422]
    again.release.set()
    assert "At last." in (await client.wait(path)).text and len(world.model.requests) == 2


async def test_a_failure_is_shown_and_an_answer_that_was_cut_short_can_be_continued(world, client):
    world.model.script(Error(401), Stream(["One, two"], finish="length"), "three.")
    path = await client.ask("Count.", strategy="chat")
    await client.press(await client.wait(path, ".turn:has(.note.warn)"), "Retry")
    await client.press(await client.wait(path), "Continue")
    assert "three." in (await client.wait(path)).text


@on_both
@pytest.mark.parametrize(("label", "booked"), [("Allow", ["a"]), ("Refuse", []), ("Stop", [])])
async def test_a_call_waits_for_its_answer(world, client, label, booked):
    world.model.script(Calls(("ask_first", {"table": "a"})), "Settled.")
    path = await client.ask("Book.")
    waiting = await client.wait(path, ".turn:has(.request)")
    assert "May I run ask_first on bistro?" in waiting.text and not done()
    await client.press(waiting, label)
    await client.wait(path, ".turn[data-poll='0']:not(:has(.request))")
    assert (await client.press(waiting, "Allow")).status_code == 422 and done() == booked


async def test_a_fact_is_announced_listed_and_undone(world, client):
    operation = {"action": "remember", "text": "I keep bees."}
    world.model.background["facts"] = json.dumps({"operations": [operation]})
    turn = await client.wait(await client.ask("I keep bees."))
    assert "Remembered:" in turn.text and "keep bees" in (await client.read("/memory")).main.text
    assert "Forgotten." in (await client.press(turn, "Undo")).text
    assert "keep bees" not in (await client.read("/memory")).main.text


async def test_a_reminder_is_confirmed_listed_and_deleted(world, client):
    world.model.script(Calls(("schedule", {"text": "Feed the bees", "at": "PT2H"})), "That is arranged, as you asked.")
    assert (
        "Feed the bees" in (await client.wait(await client.ask("Remind me in two hours."))).select_one(".remarks").text
    )
    assert "Feed the bees" in (await client.read("/memory")).main.text
    await client.post("/schedules/1/delete")
    assert "Feed the bees" not in (await client.read("/memory")).main.text
    assert re.search(r"[1-9][\d,]* tokens", (await client.read("/usage")).main.text)


async def test_bad_input_is_refused_with_its_cause(world, address):
    world.configure(memory={"document_megabytes": 1}, limits={"storage_megabytes": 1})
    async with running(world) as telegram, Client(address) as client:
        await client.post(await get_link(telegram))
        for fields, files, cause in [
            ({"question": " "}, [], "empty"),
            ({"question": "Hi", "strategy": "nonesuch"}, [], "nonesuch"),
            ({}, [("big.txt", bytes(2**20 + 1))], "big.txt is too large"),
            ({}, [(f"{n}.txt", b"a") for n in range(11)], "up to 10 files"),
            ({}, [(f"{n}.txt", bytes([n]) * 2**20) for n in range(2)], "was not stored"),
        ]:
            reply = await client.post("/c/new/ask", data=fields, files=[("files", file) for file in files])
            assert reply.status_code == 422 and cause in reply.text
        garbled = await client.post("/c/new/ask", content=b"x", headers={"Content-Type": "multipart/form-data"})
        assert garbled.status_code == 400
        for path in ("/c/0", "/c/x", "/c/99999999999999999999", "/turns/1"):
            assert (await client.get(path)).status_code == 404
        assert "no conversations yet" in (await client.get("/history?start=x&q=%00")).text


@pytest.mark.slow
async def test_a_phones_large_photo_is_shrunk(world, client):
    photo = io.BytesIO()
    Image.frombytes("L", (4000, 1000), random.Random(1).randbytes(4_000_000)).save(photo, "PNG")
    turn = await client.wait(await client.ask("What is this?", files=[("photo.png", photo.getvalue())]))
    assert len((await client.get(turn.img["src"])).content) < MAX_PICTURE_BYTES < photo.tell()


async def test_conversations_are_paged_renamed_exported_and_shown_in_the_persons_language(world, client):
    async with open_storage(world.prepare()) as database:
        await store_conversations(database, [(f"Question {n}", f"Answer {n}") for n in range(101)])
    assert [b.text for b in (await client.read("/history?start=100")).select(".entries b")] == ["Question 0"]
    assert sum(int(month.text) for month in (await client.read("/history?months")).select(".months small")) == 101
    await client.post("/c/1/rename", data={"title": " The\nfirst "})
    assert "The first" in (exported := await client.get("/c/1/export.md")).text and "Answer 1" not in exported.text
    assert "Answer 100" in (await client.get("/export.json")).text
    assert (await client.post("/c/1/rename", data={"title": " "})).status_code == 422
    async with Client(str(client.base_url)) as visitor:
        assert "你尚未登录" in (await visitor.get("/", headers={"Accept-Language": "zh-CN,zh"})).text


async def test_alone_the_page_is_the_owners(world, capsys):
    async with running(world) as telegram:
        await answer_to(telegram, "About herons")
    async with alone(world, capsys) as client:
        assert "OK." in (await client.wait(await client.ask("And cranes?", "/c/1"))).text
    assert "About herons" in world.model.prompts[-1]


async def test_with_no_owner_the_page_has_the_terminals_memory_and_no_schedules(world, capsys):
    world.configure(telegram={"allowed_users": []})
    async with open_storage(world.prepare()) as database:
        await store_conversations(database, [("In the terminal", "Yes.")], "terminal")
    async with alone(world, capsys) as client:
        await client.wait(await client.ask("Remind me at noon.", "/c/1"))
        assert "Schedules" not in (await client.read("/memory")).text
    assert "In the terminal" in world.model.prompts[-1]
    assert "schedule" not in [tool["function"]["name"] for tool in world.model.requests[-1]["tools"]]


@on_both
async def test_beside_a_running_bot_the_command_points_to_its_link(world, client):
    with pytest.raises(Failure, match="send it /web"):
        await serve_locally(world.prepare(), find_free_port())


async def test_a_long_conversation_has_pages_that_hold_each_turn_once(world, client):
    path = await client.ask("Question 0")
    for number in range(1, 12):
        await client.wait(path)
        await client.ask(f"Question {number}", path)
    last = await client.read(path)
    first = await client.read(path + last.find("a", string="Earlier messages")["href"])
    assert [turn["id"] for page in (first, last) for turn in page.select(".turn")] == [
        f"turn-{n}" for n in range(1, 13)
    ]
