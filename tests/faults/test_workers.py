"""One intake and two workers run as real processes on a real Postgres."""

import asyncio
import signal

import psycopg
import pytest

from tests.bot.conftest import TWO_HOPS, answer_to, self_ask
from tests.conftest import on_postgres
from tests.faults.conftest import answers, parrot, question_of
from tests.research import QUESTION, ResearchModel, make_pages, results_of
from tests.servers.model import Hang

pytestmark = on_postgres


@pytest.fixture
async def team(world, start):
    """Start the processes. Each asks for a model of its own name, which shows who has a turn."""

    async def team(**settings):
        world.configure(telegram={"allowed_users": ["*"]})
        world.configure(**settings)
        commands = {"intake": "run", "one": "worker", "two": "worker"}
        processes = {name: await start(command, ASKHOP_MODEL__NAME=name) for name, command in commands.items()}
        await world.until(lambda: all("t.me/ourbot" in process.log for process in processes.values()), 90)
        return processes

    world.model.respond = parrot
    return team


async def held_by_a_worker(world, text, *replies):
    """Ask in new chats until a worker takes the turn, and return the chat and that worker's name."""
    for chat in range(100, 130):
        asked = len(world.model.requests) + len(replies)
        world.model.script(*replies, Hang())
        world.telegram.send(text, user=chat)
        await world.until(lambda asked=asked: len(world.model.requests) > asked)
        if (name := world.model.requests[-1]["model"]) != "intake":
            return chat, name
        world.telegram.send("/stop", user=chat)
        await world.until(lambda: not world.model.open)
    raise AssertionError("No worker took a turn.")


async def test_order_and_telegrams_limits_hold_across_processes(world, team):
    limits = {"chat_send_interval": 0.5, "sends_per_second": 8}
    world.telegram.chat_interval, world.telegram.per_second = 0.5, 8
    await team(telegram=limits)
    chats, questions = range(1, 13), [f"Q{number}" for number in range(5)]
    for question in questions:
        for chat in chats:
            world.telegram.send(question, user=chat)
    for chat in chats:
        world.telegram.send("/usage", user=chat)
    await world.until(lambda: len(world.telegram.messages) == 72, 90)
    assert all(answers(world.telegram, chat) == [f"Re: {question}" for question in questions] for chat in chats)
    assert len(world.model.requests) == 60 and len({body["model"] for body in world.model.requests}) > 1
    # Each turn saw the answer before it, whoever wrote that.
    assert all("Re: Q3" in prompt for prompt in world.model.prompts if prompt.endswith("Q4"))


async def test_a_groups_limit_holds_across_processes(world, team):
    def sends():
        return sum(method in ("sendMessage", "editMessageText") for method, *_ in world.telegram.calls)

    world.telegram.group_per_minute = 4
    await team(telegram={"group_sends_per_minute": 4})
    for topic in range(1, 9):
        world.telegram.send("@ourbot Hello", chat=-5, topic=topic)
        await world.until(lambda topic=topic: len(world.model.requests) == topic)
    await world.until(lambda: sends() >= 4)
    await asyncio.sleep(1)
    assert sends() == 4


async def test_stop_reaches_a_workers_turn_and_those_behind_it(world, team):
    processes = await team()
    chat, _ = await held_by_a_worker(world, "Slow")
    world.telegram.send("Queued", user=chat)
    world.telegram.send("/stop", user=chat)
    await world.until(lambda: not world.model.open)
    await answer_to(world.telegram, "Next", user=chat)
    assert world.telegram.texts(chat)[0] == "Stopped." and answers(world.telegram, chat) == ["Re: Next"]
    assert not any("Queued" in prompt for prompt in world.model.prompts)
    assert not any("ERROR" in process.log for process in processes.values())


async def test_the_buttons_of_research_reach_another_machine(world, team):
    await team()
    telegram, model = world.telegram, ResearchModel()
    world.search.set_pages(make_pages(2))
    world.model.respond, usual = model, model.researcher
    model.researcher = lambda body: Hang() if "coast1" in "".join(results_of(body)) else usual(body)
    buttons = ["Stop", "Write it now"]
    for chat in range(100, 130):
        telegram.send(f"/research {QUESTION}", user=chat)
        await world.until(lambda chat=chat: "✓ Berths at coast0?" in "".join(telegram.texts(chat)))
        [live] = [message for message in telegram.messages if message.chat == chat]
        button = "Stop" if world.model.requests[-1]["model"] == "intake" else buttons.pop()
        telegram.press(live, button, user=chat)
        await world.until(lambda live=live: not (world.model.open or live.buttons))
        if button == "Stop":
            await world.until(lambda chat=chat: telegram.texts(chat) == ["Stopped."])
        else:
            await world.until(lambda chat=chat: answers(telegram, chat) == ["The harbours"])
        if not buttons:
            return
    raise AssertionError("No worker took a turn.")


async def test_one_daily_budget_is_shared(world, team):
    await team(limits={"daily_tokens": 1000})
    world.model.respond = lambda body: "word " * 100
    replies = [(await answer_to(world.telegram, "Talk", user=chat)).text for chat in range(1, 13)]
    spent = sum(len(prompt.split()) + 100 for prompt in world.model.prompts)
    titles = world.model.background_requests["title"]
    on_titles = sum(len(message["content"].split()) + 1 for body in titles for message in body["messages"])
    assert 1000 - on_titles <= spent < 1000 + spent / len(world.model.prompts)
    assert all("1,000 tokens" in reply for reply in replies[len(world.model.prompts) :])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
async def test_a_worker_that_ends_or_freezes_has_its_turns_finished_by_another(world, team, database_url, how):
    processes = await team()
    chat, name = await held_by_a_worker(world, f"/selfask {TWO_HOPS}", self_ask, self_ask)
    await world.until(lambda: "Maren" in "".join(world.telegram.texts(chat)))
    await asyncio.sleep(0.3)
    asked = len(world.model.requests)
    # The turn stays with its new worker until a frozen one has woken and let go.
    world.model.script(resumed := Hang(then="Follow up: Where was Maren Holt born?"))
    world.model.respond = lambda body: parrot(body) if question_of(body) == "Next" else self_ask(body)
    world.telegram.send("Next", user=chat)
    processes[name].child.send_signal(how)

    await world.until(lambda: len(world.model.requests) > asked, 60)
    if how == signal.SIGSTOP:
        processes[name].child.send_signal(signal.SIGCONT)
        await world.until(lambda: world.model.open == 1)
        await asyncio.sleep(1)
    resumed.release.set()
    await world.until(lambda: len(answers(world.telegram, chat)) == 2)
    assert answers(world.telegram, chat) == ["Its builder, Maren Holt, came from Bergen. [2]", "Re: Next"]
    assert len(world.telegram.texts(chat)) == 4 and len(world.model.requests) == asked + 5
    assert not any("Traceback" in process.log for process in processes.values())
    if how == signal.SIGTERM:
        assert await processes[name].end() == 0
    with psycopg.connect(database_url) as raw:
        assert "Skerry" not in str(raw.execute("SELECT * FROM dbos.workflow_status").fetchall())


async def test_a_worker_whose_token_is_revoked_ends(world, start):
    worker = await start("worker")
    await world.until(lambda: "t.me/ourbot" in worker.log, 60)
    world.telegram.fail("getMe", 401, "Unauthorized")
    assert await worker.end() == 1 and "refused TELEGRAM_BOT_TOKEN" in worker.log


async def test_turns_outlive_the_death_of_every_process(world, team, start):
    processes = await team()
    chat, _ = await held_by_a_worker(world, "Before")
    world.telegram.send("Queued", user=chat)
    await world.until(lambda: not world.telegram.pending)
    for process in processes.values():
        await process.kill()
    await start()
    await world.until(lambda: len(answers(world.telegram, chat)) == 2, 90)
    assert answers(world.telegram, chat) == ["Re: Before", "Re: Queued"]


async def test_all_carry_on_after_postgres_has_been_away(world, team, database_url):
    processes = await team()
    world.model.script(thinking := Hang(then="Re: Before"))
    world.telegram.send("Before")
    await world.until(lambda: world.model.open)
    server, _, name = database_url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        thinking.release.set()
        world.telegram.send("During")
        await world.until(lambda: "wait at Telegram" in processes["intake"].log)
        await asyncio.sleep(2)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await world.until(lambda: len(answers(world.telegram)) == 2, 90)
    assert answers(world.telegram) == ["Re: Before", "Re: During"]
    assert [process.child.returncode for process in processes.values()] == [None] * 3
