"""These tests cover how messages and commands are taken in."""

import asyncio
import re

import pytest

from askhop import Failure
from askhop.settings import load_settings
from bot.slash import Slash, parse_slash
from bot.telegram.features import COMMANDS
from bot.telegram.serving import serve
from memory import turns
from tests.bot.conftest import TWO_HOPS, answer_to, echo, next_answer, reply_to, running, self_ask
from tests.servers.model import Calls, Error, Hang


def asked(world):
    return world.model.requests[-1]["messages"][-1]["content"]


async def test_each_spelling_of_a_command_works_and_keeps_line_breaks(world, telegram):
    for spelling in ("/SelfAsk", "/self-ask", "/self_ask", "/selfask@ourbot", "/selfask@OurBot"):
        answer = await answer_to(telegram, f"{spelling} first line\nsecond line")
        assert "Self-Ask" in answer.text
        assert asked(world).endswith("Question: first line\nsecond line")
    assert (await answer_to(telegram, "And nothing was switched")).text == "OK."


@pytest.mark.parametrize(
    ("text", "slash"),
    [
        ("/o1\nwhy?", Slash("o1", "", "why?")),
        ("/chat你好", Slash("chat", "", "你好")),
        ("/Chat@Other hi", Slash("chat", "other", "hi")),
        ("/etc/hosts is what?", None),
        ("/ 2", None),
    ],
)
def test_commands_are_told_from_text(text, slash):
    assert parse_slash(text) == slash


async def test_a_bare_strategy_command_outlives_new_and_a_restart_for_that_person_only(world):
    async with running(world) as telegram:
        assert (await reply_to(telegram, "/selfask")).text == "Your strategy here is now Self-Ask."
        await reply_to(telegram, "/new")
    async with running(world) as telegram:
        assert "Self-Ask" in (await answer_to(telegram, "Hi")).text
        assert (await answer_to(telegram, "Hi", user=2)).text == "OK."


async def test_the_picker_marks_the_strategy_in_force_and_switches(telegram):
    picker = await reply_to(telegram, "/strategy")
    assert [b["text"] for b in picker.buttons if "✓" in b["text"]] == ["✓ Auto"]
    telegram.press(picker, "Self-Ask")
    await telegram.message("now Self-Ask")
    assert "Self-Ask" in (await answer_to(telegram, "Hi")).text


async def test_the_menu_is_short_and_help_lists_all_but_only_the_owner_sees_their_commands(telegram):
    owners = [entry["command"] for entry in await telegram.until(lambda: telegram.commands.get((1, "")))]
    menu = [entry["command"] for entry in telegram.commands[""]]
    assert len(menu) == 12 and {"strategy", "selfask", "help"} < set(menu)
    assert owners == [*menu, "invite", "users", "allow"]
    helps = [(await reply_to(telegram, "/help", user=user)).text for user in (1, 2)]
    to_owner, to_member = (set(re.findall(r"^/(\w+) – ", text, re.M)) for text in helps)
    assert to_owner > {*COMMANDS, "auto", "cot"} and to_owner - to_member == {"invite", "users", "allow"}
    telegram.commands.clear()
    await reply_to(telegram, "/start")
    await telegram.until(lambda: telegram.commands.get((1, "")))


async def test_a_split_paste_is_one_question_under_its_strategy(world, telegram):
    first, second = "alpha " * 650 + "end", "/tmp is " + "omega " * 350 + "done?"
    telegram.send(f"/selfask {first}")
    await asyncio.sleep(1)
    answer = await answer_to(telegram, second)
    assert len(world.model.requests) == 1
    assert asked(world).endswith(f"{first}\n{second}")
    assert "Self-Ask" in answer.text


async def test_a_rich_message_is_read_like_any_other(world, telegram):
    blocks = [
        {"type": "paragraph", "text": ["What is ", {"type": "bold", "text": "this"}, "?"]},
        {"type": "list", "items": [{"label": "•", "blocks": [{"type": "paragraph", "text": "an item"}]}]},
        {"type": "table", "cells": [[{"text": "a"}, {"text": "b"}]]},
    ]
    await answer_to(telegram, None, rich_message={"blocks": blocks})
    assert asked(world).endswith("\n\nWhat is this?\nan item\na | b")


async def test_an_edit_or_a_redelivery_runs_nothing_twice(world, telegram):
    update = telegram.send("/chat once")
    await next_answer(telegram, 0)
    telegram.push(edited_message={**update["message"], "edit_date": 1})
    telegram.redeliver(update)
    await answer_to(telegram, "last")
    assert len(world.model.requests) == 2


async def test_a_sticker_and_an_unknown_command_get_a_short_reply(world, telegram):
    sticker = {"file_id": "a", "file_unique_id": "a", "type": "regular", "width": 1, "height": 1}
    reply = await reply_to(telegram, None, sticker={**sticker, "is_animated": False, "is_video": False})
    assert "cannot read that kind of message" in reply.text
    assert "Did you mean /selfask?" in (await reply_to(telegram, "/selfas why")).text
    assert world.model.requests == []


async def test_each_topic_has_its_own_conversation_and_gets_its_own_answers(world, telegram):
    in_topic = await answer_to(telegram, "/chat about ships", chat=-5, topic=42)
    in_general = await answer_to(telegram, "/chat about trains", chat=-5)
    assert "ships" not in world.model.prompts[-1]
    # A reply in General carries a thread id although it is in no topic.
    reply = await answer_to(telegram, "more", chat=-5, reply_to=in_general, message_thread_id=in_general.id)
    assert "trains" in world.model.prompts[-1]
    assert (in_topic.topic, in_general.topic, reply.topic) == (42, None, None)


async def test_quoted_text_reaches_the_model(world, telegram):
    world.model.script("Step 2 is to whisk the eggs.")
    old = await answer_to(telegram, "A recipe?")
    await reply_to(telegram, "/new")
    await answer_to(telegram, "explain step 2", reply_to=old)
    assert "whisk the eggs" in asked(world)
    assert asked(world).endswith("explain step 2")


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("", "Maren Holt built it.\n\nSources: try print([1])."),
        ("built it [1].", "built it."),
        ("1 step", "1 step"),
    ],
)
async def test_a_quoted_answer_comes_without_its_footer_and_its_citation_numbers(world, telegram, part, expected):
    text = "Maren Holt built it [1].\n\nSources: try `print([1])`."
    world.model.script(Calls(("search", {"query": "Skerry Light"})), text)
    answer = await answer_to(telegram, "Who built it?")
    assert "[1]" in answer.text and "1 step" in answer.text
    await answer_to(telegram, "Why?", reply_to=answer, **{"quote": {"text": part, "position": 0}} if part else {})
    assert f'"""\nAssistant: {expected}\n"""\nWhy?' in asked(world)


async def test_questions_keep_their_order_conversation_and_strategy(world, telegram):
    world.model.script(first := Hang(then="Re: one"))
    world.model.respond = echo
    updates = [telegram.send(text) for text in ("one", "two", "/new", "/selfask", "three")]
    await telegram.until(lambda: len(telegram.reactions) == 2)
    await answer_to(telegram, "meanwhile", user=2)
    first.release.set()
    await telegram.message("three")

    answers = [m for m in telegram.messages if m.chat == 1 and m.reply_to]
    assert [m.reply_to for m in answers] == [updates[i]["message"]["message_id"] for i in (0, 1, 4)]
    assert ["Self-Ask" in m.text for m in answers] == [False, False, True]
    assert "Re: one" in world.model.prompts[-2]
    assert "Re: " not in world.model.prompts[-1]


async def test_stop_closes_the_model_call_and_drops_waiting_questions(world, telegram):
    world.model.script(Hang(after="Once upon"))
    telegram.send("A story")
    telegram.send("And another")
    await telegram.until(lambda: world.model.open)
    assert (await reply_to(telegram, "/stop")).text == "Stopped."
    await telegram.until(lambda: not world.model.open)
    await answer_to(telegram, "Something else")
    assert len(telegram.messages) == len(world.model.requests) == 2
    assert "A story" not in world.model.prompts[-1]


async def test_stop_ends_a_hung_search_for_good(world):
    world.model.respond, world.search.hang = self_ask, True
    async with running(world) as telegram:
        telegram.send(f"/selfask {TWO_HOPS}")
        await telegram.message("Follow up")
        await reply_to(telegram, "/stop")
    world.search.hang = False
    async with running(world) as telegram:
        await answer_to(telegram, "Hello")
    assert telegram.texts()[:2] == ["Follow up: Who built Skerry Light?", "Stopped."]
    assert len(telegram.messages) == 3


async def test_the_stop_button_of_a_draft_stops_the_turn(world, telegram):
    world.model.script(Hang(after="Once upon"))
    telegram.send("A story")
    [draft, *_] = await telegram.until(lambda: telegram.drafts)
    telegram.stop_draft(draft)
    await telegram.message("Stopped.")
    await telegram.until(lambda: not world.model.open)


async def test_retry_asks_again_without_the_answer_that_it_replaces(world, telegram):
    assert "no question to retry" in (await reply_to(telegram, "/retry")).text
    world.model.script("A poor answer.", "A better one.")
    await answer_to(telegram, "Why?")
    assert (await answer_to(telegram, "/retry")).text.startswith("A better one.")
    # A retry is told the present time, which may be the next minute.
    asked, retried = (re.sub(r"\(Local time: .*?\)", "", prompt) for prompt in world.model.prompts)
    assert retried == asked


async def test_a_retry_keeps_its_context_after_new_and_a_failed_one_replaces_nothing(world, telegram):
    world.model.script("Holt.", "In 1902.", Error(401))
    await answer_to(telegram, "Who built it?")
    second = await answer_to(telegram, "/agent When did she die?")
    await answer_to(telegram, "/retry")
    await answer_to(telegram, "Really?")
    assert "In 1902." in world.model.prompts[-1]
    await reply_to(telegram, "/new")
    telegram.press(second, "Retry")
    await next_answer(telegram, len(telegram.messages))
    assert world.model.requests[-1]["messages"][1:3] == world.model.requests[1]["messages"][1:3]


async def test_another_persons_button_data_does_nothing(world, telegram):
    theirs = await answer_to(telegram, "/agent A secret question")
    mine = await answer_to(telegram, "Hello", user=2)
    for data in (theirs.buttons[0]["callback_data"], "retry:²", "retry:" + "9" * 30, "nonsense"):
        telegram.press_data(mine, data, user=2)
    await answer_to(telegram, "Done", user=2)
    assert sum("secret" in prompt for prompt in world.model.prompts) == 1


async def test_a_stranger_gets_one_refusal_with_their_id_and_never_reaches_the_model(world, telegram):
    for text in ("Hello", "/selfask Let me in", "/start guess"):
        telegram.send(text, user=77)
    await answer_to(telegram, "Hi")
    assert telegram.texts(77) == ["This bot is private. Its owner can let you in with your id: 77"]
    assert len(world.model.requests) == 1


async def test_usernames_are_allowed_in_any_case(world):
    async with running(world, telegram={"allowed_users": ["@Ada"]}) as telegram:
        assert (await answer_to(telegram, "Hi", user=5, username="aDA")).text.startswith("OK.")


async def test_the_owner_link_works_once_and_the_owner_stays(world, capsys):
    async with running(world, telegram={"allowed_users": []}) as telegram:
        [link] = re.findall(r"https://\S+", capsys.readouterr().out)
        code = link.removeprefix("https://t.me/ourbot?start=")
        assert "open the one-time link" in (await reply_to(telegram, "Hi", user=7)).text
        assert "now the owner" in (await reply_to(telegram, f"/start {code}", user=7)).text
        telegram.send(f"/start {code}", user=8)
        await telegram.message("private", chat=8)
    async with running(world) as telegram:
        await answer_to(telegram, "Hi", user=7)
    assert "start=" not in capsys.readouterr().out


async def test_an_update_that_cannot_be_parsed_is_skipped(world, telegram):
    telegram.push(message={"text": "From a newer Telegram", "chat": {"id": 1}, "message_id": 1})
    answer = await answer_to(telegram, "Still there?")
    await telegram.until(lambda: not telegram.pending)
    assert telegram.messages == [answer] and "newer Telegram" not in world.model.prompts[0]


async def test_a_second_copy_on_the_same_data_refuses_to_start(world, telegram):
    with pytest.raises(Failure, match="second copy"):
        await serve(load_settings(world.file))


@pytest.mark.slow
async def test_polling_reconnects_when_it_goes_silent(world):
    world.telegram.hang("getUpdates")
    async with running(world, telegram={"poll_seconds": 1}) as telegram:
        assert (await answer_to(telegram, "Anyone?")).text.startswith("OK.")


async def test_a_second_copy_is_named_in_the_log(world, caplog):
    world.telegram.fail("getUpdates", 409, "Conflict: terminated by other getUpdates request; make sure")
    async with running(world) as telegram:
        await answer_to(telegram, "Anyone?")
    assert "A second copy of this bot" in caplog.text


async def test_a_question_that_was_stored_but_never_queued_is_answered_when_its_update_comes_again(
    world, database, telegram
):
    world.model.script(Hang(), "Meanwhile.", thinking := Hang(then="Once."))
    update = telegram.send("First")
    await world.until(lambda: world.model.open)
    await reply_to(telegram, "/stop")
    # Once a later question is answered, the queue has let go of this one.
    await answer_to(telegram, "And now?")
    await world.until(lambda: not world.model.open)
    known = len(telegram.messages)
    async with database.write() as db:
        await turns.change(db, 1, status="pending", delivered=False)
    for _ in range(2):
        telegram.redeliver(update)
        await world.until(lambda: world.model.open and not telegram.pending)
    thinking.release.set()
    assert (await next_answer(telegram, known)).text.startswith("Once.")
    await answer_to(telegram, "Second")
    assert len(world.model.requests) == 4
