"""These tests cover invitations, budgets, floods, and each person's choices."""

import os
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.bot.conftest import TWO_HOPS, answer_to, reply_to, running, self_ask
from tests.bot.telegram.features.test_history import press
from tests.servers.loopback import serve
from tests.servers.model import Error, Hang, ModelServer


async def test_an_invitation_works_once_and_a_removal_at_once(world, telegram):
    for text in ("/invite", "/users"):
        assert "Only the bot's owner" in (await reply_to(telegram, text, user=2)).text
    assert "private chat" in (await reply_to(telegram, "/invite", chat=-5)).text
    code = re.search(r"start=([\w-]+)", (await reply_to(telegram, "/invite")).text)[1]
    telegram.send(f"/start {code}", user=7)
    telegram.send(f"/start {code}", user=8)
    await telegram.message("private", chat=8)
    world.model.script(Hang())
    telegram.send("A story", user=7)
    await telegram.until(lambda: world.model.open)

    users = await reply_to(telegram, "/users")
    assert users.text.split("\n")[1:] == ["User7 (7)", "2"]
    await press(telegram, users, "Remove User7")
    await telegram.until(lambda: not world.model.open)
    await press(telegram, users, "Remove 2")
    for user in (7, 2):
        assert "private" in (await reply_to(telegram, "Hello?", user=user)).text
    await reply_to(telegram, "/allow 7")
    await answer_to(telegram, "Hello?", user=7)


async def test_someone_allowed_by_name_is_removed_at_once_and_their_stopped_call_is_counted(world, telegram):
    await reply_to(telegram, "/allow @Bobby")
    world.model.script(Hang())
    telegram.send("A story", user=7, username="bobby")
    await telegram.until(lambda: world.model.open)
    await press(telegram, await reply_to(telegram, "/users"), "Remove @bobby")
    await telegram.until(lambda: not world.model.open)
    await reply_to(telegram, "/allow @bobby")
    assert "Today: 0 tokens" not in (await reply_to(telegram, "/usage", user=7, username="bobby")).text


@pytest.mark.parametrize(("limit", "others_served"), [("daily_tokens_per_user", True), ("daily_tokens", False)])
async def test_a_daily_budget_stops_a_turn_with_its_findings_and_background_calls_too(world, limit, others_served):
    world.model.respond = self_ask
    async with running(world, limits={limit: 600}) as telegram:
        answer = await answer_to(telegram, f"/selfask I wonder. {TWO_HOPS}")
        assert "600 tokens for today" in answer.text and "built by Maren Holt" in answer.text
        assert "600 tokens for today" in (await answer_to(telegram, "I keep bees.")).text
        calls = len(world.model.requests)
        assert world.model.background_requests["facts"] == []
        await answer_to(telegram, "Hello", user=2)
        assert (len(world.model.requests) > calls) == others_served


async def test_a_flood_is_refused_once_and_starves_nobody(world):
    world.model.script(first := Hang(then="OK."))
    async with running(world, limits={"queue_length": 3}) as telegram:
        for n in range(20):
            telegram.send(f"Question {n}")
        await telegram.until(lambda: world.model.open and not telegram.pending)
        await answer_to(telegram, "And me?", user=2)
        first.release.set()
        await telegram.until(lambda: len(telegram.texts()) == 4)
        await answer_to(telegram, "Once more")
    assert sum("3 questions waiting" in text for text in telegram.texts()) == 1
    assert len(world.model.requests) == 5


async def test_a_chosen_model_on_another_server_gets_only_its_own_key_and_has_a_fallback(world):
    other = ModelServer()
    other.background["title"] = world.model.background["title"]
    other.key, other.respond, world.model.key = "other-key", lambda body: "From afar.", "main-key"
    os.environ.update(OPENAI_API_KEY="main-key", OTHER_KEY="other-key")
    async with serve(other.app) as url:
        world.configure(**{"models.far": {"name": "big", "base_url": f"{url}/v1", "api_key_variable": "OTHER_KEY"}})
        async with running(world) as telegram:
            picker = await reply_to(telegram, "/model")
            assert [button["text"] for button in picker.buttons] == ["✓ gpt-6-luna", "big"]
            await press(telegram, picker, "big")
            assert (await answer_to(telegram, "Hi")).text.startswith("From afar.")
            assert (await answer_to(telegram, "Hi", user=2)).text.startswith("OK.")

            other.respond = lambda body: Error(402)
            for _ in range(2):
                assert "OK.\n\nYour model was down" in (await answer_to(telegram, "Hi")).text
    assert len(other.requests) == 2


async def test_settings_change_the_display_the_language_and_the_date(world, telegram):
    world.model.respond = self_ask
    page = await reply_to(telegram, "/settings")
    await press(telegram, page, "Off")
    assert "do not know that time zone" in (await reply_to(telegram, "/settings Atlantis")).text
    for city, zone in (("pago pago", "Pacific/Pago_Pago"), ("Kiritimati", "Pacific/Kiritimati")):
        assert f"Time zone: {zone}" in (await reply_to(telegram, f"/settings {city}")).text
        await answer_to(telegram, f"/selfask {TWO_HOPS}")
        assert f"({datetime.now(ZoneInfo(zone)).date()})" in world.model.prompts[-1]
    assert not any("Follow up" in text for text in telegram.texts())
    await press(telegram, page, "中文")
    assert (await reply_to(telegram, "/new")).text == "已开始新对话。"


async def test_the_bot_follows_the_users_telegram_language(world, telegram):
    world.model.respond = self_ask
    answer = await answer_to(telegram, f"/selfask {TWO_HOPS}", language="zh-hans")
    assert telegram.messages[0].text.startswith("追问： Who built")
    assert [button["text"] for button in answer.buttons] == ["重试", "换个方法"]
    assert {"command": "new", "description": "开始新对话"} in telegram.commands["zh"]
    assert (await reply_to(telegram, "/new", user=2, language="fi")).text == "New conversation."
