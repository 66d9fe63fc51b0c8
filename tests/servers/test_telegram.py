"""The bot's tests mean little unless the server that they run against is strict."""

from contextlib import asynccontextmanager

import pytest
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, ReplyParameters
from telegram.error import BadRequest, ChatMigrated, EndPointNotFound, Forbidden, RetryAfter, TimedOut

from tests.servers.loopback import serve
from tests.servers.telegram import TOKEN, TelegramServer

pytestmark = pytest.mark.filterwarnings("ignore:.*retry_after")


@asynccontextmanager
async def connected(**limits):
    server = TelegramServer(**limits)
    async with serve(server.app) as url, Bot(TOKEN, f"{url}/bot", f"{url}/file/bot") as bot:
        yield server, bot


def keyboard(data):
    return InlineKeyboardMarkup([[InlineKeyboardButton("Try again", callback_data=data)]])


async def test_what_breaks_a_rule_is_refused_and_noted():
    def marked(*entities):
        return {"text": "😀 marked", "entities": [MessageEntity(*entity) for entity in entities]}

    cases = [
        ({"text": "x" * 4097}, "too long"),
        ({"text": " \n"}, "non-empty"),
        (marked(("bold", 3, 7)), "after the end"),
        (marked(("bold", 1, 2)), "middle of a UTF-16"),
        (marked(("bold", 0, 5), ("italic", 3, 5)), "can't be part"),
        (marked(("code", 0, 9), ("bold", 3, 2)), "can't be part"),
        (marked(("text_link", 3, 2, "/relative")), "Wrong HTTP URL"),
        (marked(*[("bold", 3, 1)] * 101), "entities_too_long"),
        ({"text": "x", "reply_markup": keyboard("é" * 33)}, "button_data_invalid"),
        ({"text": "x", "reply_parameters": ReplyParameters(77)}, "replied not found"),
    ]
    async with connected() as (server, bot):
        for arguments, cause in cases:
            with pytest.raises(BadRequest, match=f"(?i){cause}"):
                await bot.send_message(1, **arguments)
        with pytest.raises(BadRequest, match=r"(?i)command_invalid"):
            await bot.set_my_commands([("self-ask", "Ask")])
        with pytest.raises(BadRequest, match=r"(?i)peer_invalid"):
            await bot.send_message_draft(-5, 1, "x")
        with pytest.raises(BadRequest, match="too big"):
            await bot.get_file(server.send_file("a", bytes(21 * 2**20))["message"]["document"]["file_id"])
        with pytest.raises(EndPointNotFound):
            await bot.do_api_request("sendNothing")
    assert len(server.violations) == len(cases) + 4
    assert not server.messages


@pytest.mark.parametrize("limit", [{"chat_interval": 60}, {"group_per_minute": 1}])
async def test_edits_share_the_limit_on_sends(limit):
    async with connected(**limit) as (server, bot):
        message = await bot.send_message(-5, "one")
        with pytest.raises(RetryAfter):
            await message.edit_text("two")
        await bot.send_message(-6, "another chat")
    assert len(server.violations) == 1


async def test_mishaps_are_refused_but_are_not_violations():
    async with connected() as (server, bot):
        server.blocked.add(2)
        server.migrated[-5] = -1005
        server.fail("sendMessage", 429, "Too Many Requests: retry after 3", chat=3, retry_after=3)
        for chat, error in ((2, Forbidden), (-5, ChatMigrated), (3, RetryAfter)):
            with pytest.raises(error):
                await bot.send_message(chat, "x")
        server.hang("sendMessage")
        with pytest.raises(TimedOut):
            await bot.send_message(1, "lost", read_timeout=0.1)
        server.delete(update := server.send("gone"))
        reply = ReplyParameters(update["message"]["message_id"], allow_sending_without_reply=True)
        message = await bot.send_message(1, "42", reply_parameters=reply)
        with pytest.raises(BadRequest, match="not modified"):
            await message.edit_text("42")
    assert (server.texts(), server.messages[0].reply_to, server.violations) == (["42"], None, [])


async def test_updates_stay_until_a_higher_offset_acknowledges_them():
    async with connected() as (server, bot):
        update = server.send("😀 /self-ask @ourbot")
        server.push(stopped_message_generation={"draft_id": 1})
        (first,) = await bot.get_updates(allowed_updates=["message"])
        assert list(first.message.parse_entities().values()) == ["/self", "@ourbot"]
        assert await bot.get_updates() == (first,)
        assert await bot.get_updates(first.update_id + 1) == ()
        server.redeliver(update)
        assert await bot.get_updates(first.update_id + 1) == (first,)
        assert await bot.get_updates(first.update_id + 1) == ()


async def test_buttons_edits_and_files_make_the_round_trip():
    async with connected() as (server, bot):
        await bot.send_message(1, "one", reply_markup=keyboard("retry"))
        server.press(sent := await server.message("one"), "again")
        server.send_file("in.txt", b"in", caption="Read this")
        press, upload = await bot.get_updates(timeout=1)
        await press.callback_query.answer(press.callback_query.data)
        await press.callback_query.edit_message_text("two")
        assert await (await upload.message.document.get_file()).download_as_bytearray() == b"in"
        await bot.send_document(1, b"out", filename="out.md")
        await upload.message.set_reaction("👀")
        server.admins.add(1)
        assert [admin.user.id for admin in await bot.get_chat_administrators(-5)] == [1]
    assert (sent.versions, sent.buttons, server.toasts) == (["one", "two"], [], ["retry"])
    assert server.messages[-1].document == ("out.md", b"out")
    assert server.reactions == [(1, upload.message.id, "👀")]
