"""These tests cover who may erase what, and exports of any size."""

import io
import json
import zipfile

import pytest

from askhop.runtime.storage import open_storage
from askhop.settings import load_settings
from bot.export.writing import BATCH
from tests.bot.conftest import answer_to, reply_to, running
from tests.bot.telegram.features.test_history import labels, press
from tests.conftest import on_both
from tests.memory.filling import dump_rows, start_afresh, store


async def stored_text(world):
    async with open_storage(load_settings(world.file)) as database:
        return await dump_rows(database)


async def remove_a_member_who_has_a_fact(telegram):
    await reply_to(telegram, "/remember I keep a quokka", user=2)
    users = await reply_to(telegram, "/users")
    await press(telegram, users, "Remove 2")
    return users


async def test_a_removed_member_can_erase_their_data_and_do_nothing_else(world, telegram):
    await remove_a_member_who_has_a_fact(telegram)
    assert "/forget all" in (await reply_to(telegram, "/memory", user=2)).text
    assert "private" in (await reply_to(telegram, "/forget all", user=9)).text
    question = await reply_to(telegram, "/forget all", user=2)
    await press(telegram, question, "Erase", user=2)
    assert question.text == "Everything is erased." and "quokka" not in await stored_text(world)


@on_both
async def test_the_owner_can_erase_a_removed_member_and_nobody_else(world, telegram):
    await reply_to(telegram, "/allow 3")
    await reply_to(telegram, "/remember I keep a heron", user=3)
    users = await remove_a_member_who_has_a_fact(telegram)
    telegram.press_data(users, "erase_person:3:sure")
    await press(telegram, users, "Erase the data of 2")
    await press(telegram, users, "Erase")
    rows = await stored_text(world)
    assert users.text == "Everything is erased." and "quokka" not in rows and "heron" in rows
    assert labels(await reply_to(telegram, "/users")) == ["Remove 3"]


async def test_only_the_person_who_was_asked_can_cancel(telegram):
    await answer_to(telegram, "/chat Hello", chat=-5)
    question = await reply_to(telegram, "/forget", chat=-5)
    telegram.press(question, "Cancel", user=2)
    await telegram.until(lambda: any("not yours" in str(toast) for toast in telegram.toasts))
    assert question.text.startswith("Delete the conversation")
    await press(telegram, question, "Cancel")
    assert question.text == "Nothing was changed."


async def test_a_strangers_commands_in_a_group_cost_one_refusal_and_no_other_call(telegram):
    for _ in range(5):
        telegram.send("/stop", user=9, chat=-5)
    await reply_to(telegram, "/help")
    await telegram.until(lambda: telegram.texts(1))
    assert len(telegram.texts(-5)) == 1
    assert "getChatAdministrators" not in [method for method, *_ in telegram.calls]


@on_both
@pytest.mark.slow
async def test_forty_exports_at_once_make_one_file_that_holds_every_batch(world):
    async with open_storage(load_settings(world.file)) as database:
        await store(database, [(1, f"Question {n}") for n in range(BATCH + 1)])
        await start_afresh(database, 1)
        await store(database, [(1, "The last")])
    async with running(world) as telegram:
        telegram.fail("sendDocument", 502, "Bad Gateway", times=10**6)
        for _ in range(40):
            telegram.send("/export all")
        await telegram.until(lambda: not telegram.pending and any(call[0] == "sendDocument" for call in telegram.calls))
        telegram._faults.clear()
        sent = await telegram.until(lambda: next((m for m in telegram.messages if m.document), None))
        telegram.press(sent, "JSON")
        await telegram.until(lambda: len(telegram.messages) == 3)
    files = dict(m.document for m in telegram.messages if m.document)
    assert "still on its way" in "".join(telegram.texts()) and list(files) == ["askhop-all.md", "askhop-all.json"]
    assert files["askhop-all.md"].count(b"Question") == BATCH + 2  # One is the title.
    data = json.loads(files["askhop-all.json"])
    assert files["askhop-all.json"].decode() == json.dumps(data, ensure_ascii=False, indent=2) + "\n"
    assert [len(conversation["turns"]) for conversation in data["conversations"]] == [BATCH + 1, 1]


async def test_an_export_too_large_to_send_is_zipped(world):
    async with open_storage(load_settings(world.file)) as database:
        # JSON takes six bytes for each of these.
        await store(database, [(1, "Look")], quoted="\x01" * 9_000_000)
    async with running(world) as telegram:
        telegram.press_data(await reply_to(telegram, "/help"), "export:all:json")
        sent = await telegram.until(lambda: next((m for m in telegram.messages if m.document), None), 60)
    name, data = sent.document
    [member] = zipfile.ZipFile(io.BytesIO(data)).infolist()
    assert (name, member.filename) == ("askhop-all.json.zip", "askhop-all.json") and member.file_size > 54_000_000
