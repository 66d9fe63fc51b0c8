"""These tests cover the agent's steps in a chat, and what can be done with them."""

from tests.bot.conftest import TWO_HOPS, agent_model, answer_to, next_answer, reply_to, running, tool_results
from tests.bot.telegram.features.test_reruns import pressed
from tests.servers.model import Calls, Hang

TIDES = """
import askhop

async def high_tide(harbour: str, days: int = 1):
    return {"harbour": harbour, "times": ["06:42"] * days}

tides = askhop.Tool("tides", "Gives the times of high tide.", high_tide)
"""


async def test_each_follow_up_is_posted_at_once_and_its_answer_edited_in(world, telegram):
    world.model.respond = agent_model
    world.search.hang = True
    telegram.send(f"/auto {TWO_HOPS}")
    step = await telegram.message("Follow up: Who built Skerry Light?")
    world.search.hang = False
    answer = await next_answer(telegram, 0)
    [quote] = [entity for entity in step.entities if entity["type"] == "expandable_blockquote"]
    assert step.text.split("\n")[1] == "Intermediate answer: Maren Holt. [1]"
    assert step.text[quote["offset"] :] == "It was built by Maren Holt in 1871."
    assert answer.text.startswith("Maren Holt built it [1], and came from Bergen [2].\n\nSources: 1 Skerry Light")
    assert [message.silent for message in telegram.messages] == [True, True, False]


async def test_an_operators_tool_shows_in_plain_words(world):
    (world.folder / "tides.py").write_text(TIDES)
    world.model.script(Calls(("tides", {"harbour": "Brest", "days": 2})), "At 06:42.")
    async with running(world, extend={"modules": ["tides.py"]}) as telegram:
        assert (await answer_to(telegram, "/auto When is high tide?")).text.startswith("At 06:42.")
    assert telegram.texts()[0] == "Use: tides (harbour: Brest; days: 2)\nResult: harbour: Brest; times: 06:42, 06:42"


async def test_a_correction_replaces_that_steps_result_and_earlier_calls_cost_nothing(world, telegram):
    world.model.respond = agent_model
    await answer_to(telegram, f"/agent {TWO_HOPS}")
    reply = await answer_to(telegram, "No, in Tromsø.", reply_to=telegram.messages[1])
    paid, searched = len(world.model.requests), len(world.search.queries)
    world.model.script("From Tromsø. [2]")
    answer = await pressed(telegram, reply, "Rerun from this step")
    [request] = world.model.requests[paid:]
    assert "Your correction\nNo, in Tromsø." in tool_results(request)[1] and len(world.search.queries) == searched
    assert answer.text.startswith("From Tromsø. [2]") and "2 Your correction" in answer.text


async def test_stop_ends_the_agent_between_its_steps(world, telegram):
    world.model.script(agent_model, Hang())
    telegram.send(f"/agent {TWO_HOPS}")
    await telegram.message("Follow up:")
    await telegram.until(lambda: len(world.model.requests) == 2)
    await reply_to(telegram, "/stop")
    await telegram.until(lambda: not world.model.open)
    assert "Stopped." in telegram.texts() and len(world.model.requests) == 2


async def test_the_agent_can_be_compared(world, telegram):
    world.model.respond = lambda body: agent_model(body) if "tools" in body else "Maren Holt, from Bergen."
    answer = await answer_to(telegram, f"/compare agent chat {TWO_HOPS}")
    assert "came from Bergen [2]" in answer.text and "2 Maren Holt" in answer.text
