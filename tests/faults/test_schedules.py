"""Schedules across kill -9, on the real command."""

import asyncio
from collections import Counter

from tests.bot.conftest import tool_results
from tests.conftest import on_both, on_postgres
from tests.servers.model import Calls, Hang


def reminders(telegram):
    return Counter(m.text.partition("\n")[0] for m in telegram.messages if any("done:" in str(b) for b in m.buttons))


def confirmations(telegram):
    return [message for message in telegram.messages if "I will remind you" in message.text]


@on_both
async def test_a_reminder_is_set_and_sent_once_across_kills(world, start, database_url):
    telegram, setting = world.telegram, Calls(("schedule", {"text": "tea", "at": "PT2S"}))
    world.model.respond = lambda body: "Fine." if tool_results(body) else setting
    world.model.script(setting, Hang())
    telegram.hang("sendMessage", times=1000)
    telegram.send("/auto Remind me of tea")

    # Killed with the schedule stored and not confirmed, and then with its reminder on the way.
    process = await start()
    await world.until(lambda: len(world.model.requests) == 2, 60)
    await process.kill()
    process = await start()
    await world.until(lambda: any("⏰ tea" in str(call[1].get("text")) for call in telegram.calls), 60)
    await process.kill()

    telegram.mend()
    await start()
    await world.until(lambda: reminders(telegram) and "Fine." in "".join(telegram.texts()), 60)
    telegram.send("/reminders")
    await telegram.message("Nothing is scheduled")
    assert reminders(telegram) == {"⏰ tea": 1}


@on_postgres
async def test_two_workers_send_each_reminder_once_while_the_others_are_killed(world, start, database_url):
    telegram, people = world.telegram, range(1, 21)
    world.configure(telegram={"allowed_users": ["*"]})
    intake, one, two = [await start(command) for command in ("run", "worker", "worker")]
    await world.until(lambda: all("t.me/ourbot" in process.log for process in (intake, one, two)), 90)

    # All three tick while these come due.
    for person in people:
        telegram.send(f"/remind 1s first of {chr(96 + person)}", user=person)
    await world.until(lambda: len(reminders(telegram)) == len(confirmations(telegram)) == 20, 60)

    # Those that are held on their way die with their processes, and one worker is left.
    held = asyncio.Event()

    async def hold(request):
        if "done%3A" in await request.text() and not held.is_set():
            waiting.append(request)
            await asyncio.Event().wait()

    waiting, world.hosts["telegram"].intercept = [], hold
    for person in people:
        telegram.send(f"/remind 1s second of {chr(96 + person)}", user=person)
    await world.until(lambda: len(waiting) == 20 and len(confirmations(telegram)) == 40, 60)
    for process in (intake, one, two):
        await process.kill()
    held.set()
    workers = [await start("worker") for _ in range(2)]
    await world.until(lambda: len(reminders(telegram)) == 40, 90)
    assert set(reminders(telegram).values()) == {1} and not any("Traceback" in worker.log for worker in workers)
