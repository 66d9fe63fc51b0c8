import asyncio

from askhop.runtime.fair_slots import FairSlots, current_asker


async def test_one_person_cannot_take_the_last_slot_and_nobody_gets_more_than_there_are():
    slots, holders, done = FairSlots(3), [], asyncio.Event()

    async def work(asker):
        current_asker.set(asker)
        async with slots.hold():
            holders.append(asker)
            await done.wait()

    tasks = [asyncio.create_task(work(asker)) for asker in "aaaabc"]
    await asyncio.sleep(0)
    assert holders == ["a", "a", "b"]
    done.set()
    await asyncio.gather(*tasks)
    assert holders[3] == "c" and len(holders) == 6
