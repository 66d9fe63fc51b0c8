"""What a later turn has recalled of a conversation goes with that conversation."""

import pytest

from memory import conversations
from memory.forgetting import erasure, purge
from tests.bot.conftest import answer_to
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
    assert any("Quillfeather" in text for text in telegram.texts())
    async with database.write() as db:
        await erasure.delete_conversation(db, await conversations.get(db, old.conversation_id))
    await purge.finish_erasures(database)
    assert "Quillfeather" not in await dump_rows(database)
