"""The real command is killed with `kill -9` amid /research."""

import asyncio
from collections import Counter

import pytest

from tests.faults.conftest import answers
from tests.research import QUESTION, ResearchModel, make_pages, results_of, role_of
from tests.servers.model import Error, Hang

pytestmark = pytest.mark.slow


async def test_research_goes_on_after_each_kill_and_repeats_no_finished_call(world, start):
    world.search.set_pages(make_pages(3))
    del world.model.background["judge"]
    # Two researchers make the same search, and one fails.
    model, served, held = ResearchModel(["coast0", "coast0 coast1", "coast2"]), Counter(), []
    stops = ["researcher", "judge"]

    def respond(body):
        role, question = role_of(body), body["messages"][1]["content"]
        if [role] == stops[:1] and (role == "judge" or ("coast1" in question and results_of(body))):
            held.append(role)
            return Hang()
        served[str(body["messages"])] += 1
        return Error(400) if role == "researcher" and "coast2" in question else model

    world.model.respond = respond
    world.telegram.send(f"/research {QUESTION}")
    for kills in range(2):
        process = await start()
        await world.until(lambda kills=kills: len(held) > kills, 60)
        await world.telegram.message("✓ Berths at coast0?")
        await world.telegram.message("✗ Berths at coast2?")
        await asyncio.sleep(0.3)  # Only a call in flight may be repeated.
        await process.kill()
        stops.pop(0)
    await start()
    await world.until(lambda: answers(world.telegram), 60)

    live, file, answer = world.telegram.messages
    assert "2 of 2 claims confirmed" in answer.text and file.document and not live.buttons
    assert list(served.values()) == [1] * 9 and sorted(world.search.queries) == ["coast0", "coast0", "coast1"]
