"""These tests start, kill and type at the real command, in a process of its own."""

import asyncio
import json
import os
import re

import httpx
import pytest

from tests.bot.conftest import TWO_HOPS, command, next_answer, running, self_ask, start_process, tool_results
from tests.bot.web.conftest import find_free_port
from tests.servers.model import Calls, Error, Hang
from tests.servers.telegram import TOKEN

pytestmark = pytest.mark.slow


async def kill(process):
    process.kill()
    await process.communicate()


async def test_a_question_accepted_before_a_kill_is_answered_and_nothing_is_paid_for_or_posted_twice(world):
    world.model.script(self_ask, self_ask, Hang())
    world.model.respond = self_ask
    world.telegram.send(f"/selfask {TWO_HOPS}")
    process = await start_process("run")
    try:
        await world.until(lambda: len(world.model.requests) == 3 and "Maren" in "".join(world.telegram.texts()), 60)
        await world.until(lambda: not world.telegram.pending)
    finally:
        await kill(process)

    async with running(world) as telegram:
        answer = await next_answer(telegram, 0)
    assert "came from Bergen" in answer.text
    assert len(telegram.messages) == 3
    assert [world.model.prompts.count(prompt) for prompt in dict.fromkeys(world.model.prompts)] == [1, 1, 2, 1, 1, 1]
    assert world.search.queries.count("Who built Skerry Light?") == 1


async def test_after_a_kill_in_mid_plan_each_slot_gets_its_own_result(world):
    plan = "Plan: Ask twice.\n#E1 = LLM[the slow one]\n#E2 = LLM[the quick one]"
    hung = []

    def respond(body):
        last = body["messages"][-1]["content"]
        if last.endswith("the slow one") and not hung:
            hung.append(True)
            return Hang()
        return "tortoise" if last.endswith("slow one") else "hare" if last.endswith("quick one") else "Solved."

    world.model.script(plan)
    world.model.respond = respond
    world.telegram.send("/rewoo Who races?")
    process = await start_process("run")
    try:
        await world.until(lambda: hung and "hare" in "".join(world.telegram.texts()), 60)
    finally:
        await kill(process)

    async with running(world) as telegram:
        await next_answer(telegram, 0)
        await telegram.until(lambda: "tortoise" in "".join(telegram.texts()))
    # The kill may come before a message's id is stored, and then that message is sent anew.
    steps = [step for text in reversed(telegram.texts()) for step in text.split("\n\n")]
    assert "tortoise" in next(t for t in steps if "slow one" in t and "quick one" not in t)
    assert "hare" in next(t for t in steps if "quick one" in t and "slow one" not in t)
    assert sum(prompt.endswith("the quick one") for prompt in world.model.prompts) == 1


async def test_sigterm_stops_cleanly_during_a_hung_search_and_debug_logs_hold_no_secret_or_text(world):
    os.environ.update(OPENAI_API_KEY="sk-not-for-the-log", ASKHOP_LOG_LEVEL="debug")
    world.model.respond, world.search.hang = self_ask, True
    world.telegram.send(f"/selfask {TWO_HOPS}")
    process = await start_process()
    try:
        await world.until(lambda: world.search.queries, 60)
    finally:
        process.terminate()
        log = b"".join(await process.communicate()).decode()
    assert process.returncode == 0
    assert "Stopped" in log
    assert not any(word in log for word in (TOKEN, "sk-not", "Skerry", "Traceback"))


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"TELEGRAM_BOT_TOKEN": ""}, ["TELEGRAM_BOT_TOKEN", "BotFather"]),
        ({"TELEGRAM_BOT_TOKEN": "123456:wrong-token"}, ["refused TELEGRAM_BOT_TOKEN"]),
        ({"ASKHOP_MODEL__BASE_URL": "https://127.0.0.1:9/v1"}, ["OPENAI_API_KEY", "platform.openai.com"]),
        ({"ASKHOP_CHAT__STRATEGY": "guess"}, ["chat.strategy", "selfask"]),
    ],
)
async def test_a_bad_start_ends_in_one_line(world, database, variables, words):
    os.environ.update(variables)
    status, out, err = await command("run")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert all(word in err for word in words)
    assert "wrong-token" not in err


@pytest.mark.parametrize("name", ["worker", "move-to-postgres"])
async def test_a_command_for_several_machines_says_that_it_needs_postgres(world, name):
    status, _, err = await command(name)
    assert status == 1 and "Set database_url" in err


async def test_ask_shows_steps_and_sources_and_follows_on_without_a_token(world):
    del os.environ["TELEGRAM_BOT_TOKEN"]
    world.model.respond = self_ask
    status, out, err = await command("ask", "--strategy", "self-ask", TWO_HOPS)
    assert status == 0
    assert err.startswith("Follow up: Who built Skerry Light?\nIntermediate answer: It was built by Maren Holt. [1]\n")
    assert out.startswith("Its builder, Maren Holt, came from Bergen. [2]\n[2] Maren Holt http://")

    result = json.loads((await command("ask", "-c", "--json", "/selfask And when did she die?"))[1])
    assert result["answer"] == "Holt died in 1902. [1]"
    assert result["steps"][0]["sources"] == result["sources"]
    assert result["calls"] == 5 and result["input_tokens"] > 0


async def test_chat_keeps_a_conversation_and_survives_a_failure(world):
    world.model.script("Hi \x1b[2JAda.", Error(401), "Ada.", "No idea.")
    status, out, err = await command("chat", typed="I am Ada\nWho am I?\n/retry\n/new Who am I?\n/help\n")
    assert status == 0
    assert out.startswith("Hi [2JAda.\nAda.\nNew conversation.\nNo idea.\n") and "/selfask" in out
    assert "refused the API key" in err
    assert ["I am Ada" in prompt for prompt in world.model.prompts] == [True, True, True, False]


@pytest.mark.skipif(not os.environ.get("TEST_SANDBOXES"), reason="This machine may have no sandbox.")
async def test_python_runs_on_a_file_with_a_skill_at_hand(world):
    (world.folder / "costs.csv").write_text("item,cost\nTea,2\nJam,40")
    code = "import pandas\nprint(pandas.read_csv('costs.csv').cost.sum() * 101)"
    world.model.script(Calls(("skill", {"name": "pdf"}), ("python", {"code": code})), "Done.")
    assert (await command("ask", "--file", "costs.csv", "Add it up."))[0] == 0
    skill, output = tool_results(world.model.requests[-1])
    assert "typst" in skill and output.startswith("4242")


async def test_the_web_page_is_served_with_no_token(world):
    del os.environ["TELEGRAM_BOT_TOKEN"]
    process = await start_process("web", "--port", str(find_free_port()))
    try:
        link = None
        while not link:
            line = await asyncio.wait_for(process.stdout.readline(), 60)
            assert line, "It ended without a link."
            link = re.search(r"http://\S+", line.decode())
        async with httpx.AsyncClient(follow_redirects=True) as client:
            page = await client.get(link[0])
            style = await client.get(page.url.join(re.search(r'stylesheet" href="([^"]+)', page.text)[1]))
        assert "<textarea" in page.text and style.status_code == 200
    finally:
        await kill(process)
