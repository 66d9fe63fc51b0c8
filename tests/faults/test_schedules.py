"""Schedules survive a `kill -9` of the real command."""

import asyncio
from collections import Counter

import psycopg
import pytest

from tests.bot.conftest import tool_results
from tests.conftest import on_both, on_postgres
from tests.servers.model import Calls, Hang

pytestmark = pytest.mark.slow


def reminders(telegram):
    return Counter(m.text.partition("\n")[0] for m in telegram.messages if any("done:" in str(b) for b in m.buttons))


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
async def test_two_workers_send_each_reminder_once_and_one_outlives_the_rest(world, start, database_url):
    telegram, people = world.telegram, "abcdefgh"
    world.configure(telegram={"allowed_users": ["*"]})
    intake, one, two = [await start(command) for command in ("run", "worker", "worker")]
    await world.until(lambda: all("t.me/ourbot" in process.log for process in (intake, one, two)), 90)
    held, killed = [], asyncio.Event()

    async def hold_reminders(request):
        if "done:" in str((await request.post()).get("reply_markup")):
            held.append(request)
            await killed.wait()

    # All three tick while these come due, and two of them die with the reminders on their way.
    world.hosts["telegram"].intercept = hold_reminders
    for user, name in enumerate(people, 1):
        telegram.send(f"/remind 2s for {name}", user=user)
    await world.until(lambda: len(held) >= len(people), 60)
    for process in (intake, one):
        await process.kill()
    killed.set()
    await world.until(lambda: len(reminders(telegram)) == len(people), 60)
    with psycopg.connect(database_url, autocommit=True) as raw:
        await world.until(lambda: not raw.execute("SELECT 1 FROM turns WHERE NOT delivered").fetchall(), 30)
    assert reminders(telegram) == {f"⏰ for {name}": 1 for name in people} and "Traceback" not in two.log
