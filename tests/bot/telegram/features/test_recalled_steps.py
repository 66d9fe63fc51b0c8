"""What a later turn has recalled of a conversation goes with that conversation."""

import pytest

from memory import conversations, turns
from memory.forgetting import erasure, purge
from tests.bot.conftest import answer_to, running
from tests.memory.filling import dump_rows, start_afresh, store
from tests.servers.model import Calls


@pytest.mark.parametrize(
    ("strategy", "replies"),
    [
        ("agent", [Calls(("recall", {"query": "parcel"})), "Found."]),
        ("react", ["Action: recall[parcel]", "Final Answer: Found."]),
    ],
)
async def test_a_step_that_quotes_a_deleted_conversation_is_emptied(world, database, telegram, strategy, replies):
    [old] = await store(database, [(1, "The parcel is for Quillfeather")], day="2026-03-02")
    await start_afresh(database, 1)
    world.model.script(*replies)
    await answer_to(telegram, f"/{strategy} Look it up")
    await assert_it_goes(database, old)


async def test_so_is_a_plans_step_that_had_room_for_only_a_part_of_the_result(world, database):
    async with running(world, model={"context_tokens": 4096}) as telegram:
        said = [(1, f"Parcel {n} is for Quillfeather. " + "It is a heavy parcel. " * 12) for n in range(6)]
        old, *_ = await store(database, said, day="2026-03-02")
        await start_afresh(database, 1)
        plan = ["#E1 = recall[parcel]", *(f"#E{n} = python[{n} + 1]" for n in range(2, 8))]
        world.model.script("\n".join(plan), "Found.")
        await answer_to(telegram, "/rewoo Look it up")
        assert "(Only " in world.model.prompts[-1]
        await assert_it_goes(database, old)


async def test_so_is_a_step_that_lists_a_branchs_work(world, database, telegram):
    def reply(body):
        is_acting = "Action:" in body["messages"][0]["content"] and "Quillfeather" not in str(body)
        return "Action: recall[parcel]" if is_acting else "Final Answer: Found."

    [old] = await store(database, [(1, "The parcel is for Quillfeather")], day="2026-03-02")
    await start_afresh(database, 1)
    world.model.script(*[reply] * 4)
    await answer_to(telegram, "/compare react chat Look it up")
    await assert_it_goes(database, old)


async def assert_it_goes(database, old):
    async with database.read() as db:
        assert "Quillfeather" in str((await turns.latest(db, old.chat_key, old.asker)).steps)
    async with database.write() as db:
        await erasure.delete_conversation(db, await conversations.get(db, old.conversation_id))
    await purge.finish_erasures(database)
    assert "Quillfeather" not in await dump_rows(database)
