"""What stored schedules cost an idle bot, how soon a reminder leaves, and how a burst of them goes out.

python -m benchmarks.schedules
"""

import asyncio
import sys
import time
from pathlib import Path
from statistics import median
from zoneinfo import ZoneInfo

from sqlalchemy import insert

from askhop.features.schedules.recurrence import to_wall
from askhop.features.schedules.ticker import LOCAL_SECONDS
from askhop.runtime.storage import open_storage
from askhop.settings import Settings
from benchmarks.load.rig import Rig, open_rig
from memory import schema
from memory.schedules import Schedule

STORED, SINGLE, BURST = 100_000, 20, 1000
IDLE_SECONDS = 10
# By then the ticker has seen the rows that this process stores.
START_SECONDS = LOCAL_SECONDS + 3
FIRST_CHAT = 10**6


def make_row(number: int, due: float) -> dict:
    """A daily reminder in a chat of its own. The rig notes when a text such as its own shows."""
    chat = FIRST_CHAT + number
    wall = to_wall(due, ZoneInfo("UTC"))
    schedule = Schedule(
        key=str(chat),
        memory_owner=f"user:{chat}",
        chat=chat,
        owner=str(chat),
        text=f"Answer {chat}.",
        rule="FREQ=DAILY",
        zone="UTC",
        wall_time=wall,
        next_at=due,
    )
    return vars(schedule) | {"id": number + 1}


async def store(rig: Rig, times: dict[int, float]) -> None:
    async with open_storage(Settings(data_dir=rig.folder / "data")) as database, database.write() as db:
        await db.execute(insert(schema.schedules), [make_row(number, due) for number, due in times.items()])


async def measure_idle(rig: Rig, stored: int) -> None:
    await rig.start()
    await asyncio.sleep(2)
    before = rig.cpu_seconds()
    await asyncio.sleep(IDLE_SECONDS)
    cpu = (rig.cpu_seconds() - before) / IDLE_SECONDS
    print(f"Idle with {stored:,} stored: {cpu * 1000:.2f} ms of CPU a second, {rig.megabytes():.0f} MB", flush=True)


async def main() -> None:
    async with open_rig(lambda *_: [str(Path(sys.executable).with_name("askhop")), "run"]) as rig:
        await measure_idle(rig, 0)
        await rig.kill()
        await store(rig, {number: time.time() + 3600 + number % 80_000 for number in range(STORED)})
        await measure_idle(rig, STORED)

        first, offset = time.time() + START_SECONDS, time.time() - time.monotonic()
        single = {STORED + n: first + n / 4 for n in range(SINGLE)}
        burst = dict.fromkeys(range(STORED + SINGLE, STORED + SINGLE + BURST), burst_at := first + SINGLE / 4 + 1)
        await store(rig, single | burst)
        await rig.time_question(1)
        shown = await rig.answered([FIRST_CHAT + number for number in single])
        delays = [at + offset - due for at, due in zip(shown, single.values(), strict=True)]
        print(f"A due reminder leaves after {median(delays) * 1000:.0f} ms, and at worst {max(delays) * 1000:.0f} ms")

        sending, waits = asyncio.create_task(rig.answered([FIRST_CHAT + number for number in burst])), []
        await asyncio.sleep(burst_at - time.time())
        cpu = rig.cpu_seconds()
        while not sending.done():
            waits.append((await rig.time_question(2 + len(waits)))[0])
            await asyncio.wait([sending], timeout=1)
        sent = sum(message.chat >= FIRST_CHAT + STORED + SINGLE for message in rig.telegram.messages)
        print(f"{BURST:,} due at once: {sent:,} messages in {max(sending.result()) + offset - burst_at:.1f} s")
        print(f"The bot's CPU time meanwhile: {rig.cpu_seconds() - cpu:.1f} s")
        print(f"Requests over Telegram's limits: {len(rig.telegram.violations)}")
        print(
            f"{len(waits)} questions meanwhile: answered after {median(waits):.2f} s, and at worst {max(waits):.2f} s"
        )


if __name__ == "__main__":
    asyncio.run(main())
