"""These rules of who may change what hold for every channel."""

import pytest

from askhop.features.memory import memory_items, operations
from askhop.features.memory.operations import Actor, AlreadyKnown, Refusal
from memory import facts
from tests.memory.filling import store

ADMIN, MEMBER = Actor("group:-5", "9"), Actor("group:-5", "1", is_admin=False)


@pytest.mark.parametrize(
    ("actor", "askers", "may"), [(MEMBER, [1, 1], True), (MEMBER, [1, 2], False), (ADMIN, [1, 2], True)]
)
async def test_a_member_may_delete_only_a_conversation_that_is_all_their_own(database, actor, askers, may):
    turn, _ = await store(database, [(asker, "Hello") for asker in askers], memory_owner="group:-5", chat_key="-5:0")
    async with database.read() as db:
        assert await memory_items.may_delete_conversation(db, actor, turn.conversation_id) == may


async def test_instructions_are_restored_once_and_either_all_or_none(database):
    half = facts.MAX_INSTRUCTIONS // 2
    async with database.write() as db:
        assert await operations.restore_instructions(db, ADMIN, ["Rhyme."]) == ["Rhyme."]
        with pytest.raises(AlreadyKnown):
            await operations.restore_instructions(db, ADMIN, ["Rhyme."])
        with pytest.raises(Refusal, match="too_long"):
            await operations.restore_instructions(db, ADMIN, ["a" * half, "b" * half])
        with pytest.raises(Refusal, match="admins_only"):
            await operations.restore_instructions(db, MEMBER, ["Shout."])
        assert await operations.restore_instructions(db, ADMIN, ["Rhyme.", "No lists."]) == ["No lists."]
        assert [one.text for one in await facts.list_instructions(db, "group:-5")] == ["Rhyme.", "No lists."]
