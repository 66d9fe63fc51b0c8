from tests.bot.conftest import TWO_HOPS, answer_to, next_answer, reply_to, running, self_ask
from tests.bot.telegram.features.test_history import labels, press
from tests.conftest import on_both
from tests.servers.model import Hang

pytestmark = on_both

GROUP = -5


async def test_only_commands_mentions_and_replies_are_answered(world, telegram):
    talk = telegram.send("Just talk", chat=GROUP)
    for text in ("/chat@otherbot hi", "/weather", "mail me at x@ourbot.org", "@ourbots hi"):
        telegram.send(text, chat=GROUP)
    telegram.send("So true", chat=GROUP, user=2, reply_to=talk)
    telegram.send("Not for the bot", chat=GROUP, user=77)
    first = await answer_to(telegram, "Tell us, @OurBot, why?", chat=GROUP)
    await answer_to(telegram, "And then?", chat=GROUP, user=2, reply_to=first)
    assert "Self-Ask" in (await answer_to(telegram, "@ourbot /selfask hi", chat=GROUP)).text
    await answer_to(telegram, "@ourbot", chat=GROUP, reply_to=talk)
    assert len(telegram.messages) == len(world.model.requests) == 4
    assert "User1: Tell us, why?" in world.model.prompts[1] and "User2: " in world.model.prompts[1]
    assert "Just talk" in world.model.prompts[3] and "Just talk" not in world.model.prompts[2]
    assert "So true" not in str([world.model.requests, world.model.background_requests])
    assert "You get only commands, mentions" in world.model.prompts[3]


async def test_steps_are_compact_and_sends_stay_within_the_group_limit(world):
    world.model.respond, world.telegram.group_per_minute = self_ask, 8
    async with running(world, telegram={"group_sends_per_minute": 8}) as telegram:
        await answer_to(telegram, f"/selfask {TWO_HOPS}", chat=GROUP)
        for _ in range(8):
            telegram.send("/help", chat=GROUP)
        await answer_to(telegram, "Elsewhere")
    assert "expandable_blockquote" in [entity["type"] for entity in telegram.messages[0].entities]
    assert telegram.messages[0].text.count("Intermediate answer") == 2
    assert sum(len(m.versions) for m in telegram.messages if m.chat == GROUP) <= 8


async def test_allow_admits_a_groups_members_there_only(telegram):
    assert "private" in (await reply_to(telegram, "/chat hi", chat=GROUP, user=77)).text
    assert "owner" in (await reply_to(telegram, "/allow", chat=GROUP, user=2)).text
    await reply_to(telegram, "/allow", chat=GROUP)
    await answer_to(telegram, "/chat hi", chat=GROUP, user=77)
    assert "private" in (await reply_to(telegram, "hi", user=78)).text
    assert "private" in (await reply_to(telegram, "/chat hi", chat=-6, user=79)).text


async def test_only_the_asker_or_an_admin_stops_a_turn_or_deletes_a_conversation(world, telegram):
    world.model.script(Hang())
    telegram.send("/chat A story", chat=GROUP)
    await telegram.until(lambda: world.model.open)
    for text in ("/stop", "/forget"):
        assert "or an admin" in (await reply_to(telegram, text, chat=GROUP, user=2)).text
    assert world.model.open

    telegram.admins.add(2)
    assert (await reply_to(telegram, "/stop", chat=GROUP, user=2)).text == "Stopped."
    question = await reply_to(telegram, "/forget", chat=GROUP, user=2)
    await press(telegram, question, "Delete", user=2)
    assert question.text == "Deleted."


async def test_one_member_can_spoil_neither_anothers_file_nor_question(world, telegram):
    for user in (1, 2):
        telegram.send_file("plan.txt", b"A plan.", caption="/chat Well?", chat=GROUP, user=user)
        await next_answer(telegram, len(telegram.messages))
    listing = await reply_to(telegram, "/memory", chat=GROUP, user=2)
    assert listing.text.count("Document · plan") == 2
    telegram.press(listing, "🗑 2", user=2)
    await telegram.until(lambda: "That is not yours to change." in telegram.toasts)

    page = await reply_to(telegram, "/history", chat=GROUP)
    await press(telegram, page, "Well?")
    await press(telegram, page, "Rename")
    assert (await answer_to(telegram, "@ourbot Is this a title?", chat=GROUP)).text.startswith("OK.")


async def test_on_joining_it_explains_privacy_mode_if_that_is_on(world):
    bot = {"id": 999, "is_bot": True, "first_name": "Bot"}
    joined = {
        "chat": {"id": GROUP, "type": "supergroup"},
        "from": {"id": 1, "is_bot": False, "first_name": "User1"},
        "date": 1,
        "old_chat_member": {"status": "left", "user": bot},
        "new_chat_member": {"status": "member", "user": bot},
    }
    for count, world.telegram.reads_all in enumerate((False, True), 1):
        async with running(world) as telegram:
            telegram.push(my_chat_member=joined)
            await telegram.until(lambda count=count: len(telegram.messages) == count)
    assert ["privacy mode" in text for text in telegram.texts(GROUP)] == [True, False]


async def test_an_upgrade_to_a_supergroup_keeps_history_access_and_a_running_turn(world, telegram):
    await reply_to(telegram, "/allow", chat=GROUP)
    await answer_to(telegram, "/chat About herons", chat=GROUP)
    await reply_to(telegram, "/selfask", chat=GROUP)
    world.model.script(slow := Hang(then="Late."))
    telegram.send("/chat Take your time", chat=GROUP)
    await telegram.until(lambda: world.model.open)
    telegram.migrated[GROUP] = -100
    telegram.send(chat=GROUP, migrate_to_chat_id=-100)
    telegram.send(chat=-100, migrate_from_chat_id=GROUP)
    assert labels(await reply_to(telegram, "/history", chat=-100, user=77)) == ["About herons"]
    slow.release.set()
    assert (await next_answer(telegram, len(telegram.messages))).chat == -100
    assert "Late." in (await reply_to(telegram, "/search heron time", chat=-100)).text
    assert "Self-Ask" in (await answer_to(telegram, "@ourbot go on", chat=-100)).text
    assert "About herons" in world.model.prompts[-1]
