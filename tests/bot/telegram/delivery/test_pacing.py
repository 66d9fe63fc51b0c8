"""The pacer says when work that nobody waits for may start."""

import asyncio

from askhop.settings import TelegramSettings
from bot.telegram.delivery import pacing


async def test_a_gap_in_a_burst_is_no_lull(monkeypatch):
    monkeypatch.setattr(pacing, "QUIET_SECONDS", 3600)
    pacer = pacing.Pacer(TelegramSettings(sends_per_second=1))
    async with pacer.sending(1):
        pass
    while pacer.is_congested:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    waiting = asyncio.create_task(pacer.wait_for_lull())
    await asyncio.sleep(0)
    assert not waiting.done()
    monkeypatch.setattr(pacing, "QUIET_SECONDS", 0)
    await asyncio.wait_for(waiting, pacing.LULL_SECONDS - 5)
