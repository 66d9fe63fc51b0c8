import asyncio

from askhop.models.connection import _pass_on


async def test_a_reply_with_no_pause_leaves_most_rounds_of_the_event_loop_to_others():
    async def flood():
        for number in range(1000):
            yield number

    seen = []
    reading = asyncio.create_task(_pass_on(flood(), seen.append))
    for _ in range(50):
        await asyncio.sleep(0)
    assert 0 < len(seen) < 500
    await reading
    assert seen == list(range(1000))
