"""These tests cover what a person sees between a question and its answer."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.bot.conftest import TWO_HOPS, answer_to, echo, next_answer, running, self_ask
from tests.servers.model import Error, Hang, Stream


async def test_a_two_hop_question_shows_sourced_steps_and_a_follow_on_works_after_a_restart(world):
    world.model.respond = self_ask
    async with running(world, chat={"strategy": "selfask"}) as telegram:
        question = telegram.send(TWO_HOPS)
        answer = await next_answer(telegram, 0)

    first, second, _ = telegram.messages
    assert first.text.startswith(
        "Follow up: Who built Skerry Light?\nIntermediate answer: It was built by Maren Holt. [1]"
    )
    assert second.text.startswith(
        "Follow up: Where was Maren Holt born?\nIntermediate answer: She was born in Bergen. [2]"
    )
    assert [e["url"].rpartition("/")[2] for e in second.entities if e["type"] == "text_link"] == ["Maren_Holt"]
    assert answer.text.startswith(
        "Its builder, Maren Holt, came from Bergen. [2]\n\nSources: 2 Maren Holt (127.0.0.1)\n"
    )
    assert "Self-Ask · 2 steps · " in answer.text
    assert [m.silent for m in telegram.messages] == [True, True, False]
    assert answer.reply_to == question["message"]["message_id"]
    assert not any(m.link_preview for m in telegram.messages)

    async with running(world) as telegram:
        assert (await answer_to(telegram, "And when did she die?")).text.startswith("Holt died in 1902. [1]")


async def test_a_step_is_posted_before_its_answer_is_known(world, telegram):
    world.model.respond, world.search.hang = self_ask, True
    telegram.send(f"/selfask {TWO_HOPS}")
    step = await telegram.message("Follow up")
    assert step.text == "Follow up: Who built Skerry Light?"
    world.search.hang = False
    await next_answer(telegram, 0)
    assert "Intermediate answer: It was built by Maren Holt." in step.text


def six_follow_ups(body):
    if "Follow up:" not in body["messages"][0]["content"]:
        return "It was built in 1871."
    done = sum("Skerry" in m["content"] for m in body["messages"] if m["role"] == "assistant")
    return f"Follow up: When was Skerry Light built, try {done + 1}?" if done < 6 else "So the final answer is: 1871"


async def test_six_steps_are_silent_and_from_the_fourth_on_share_a_message(world, telegram):
    world.model.respond = six_follow_ups
    await answer_to(telegram, "/selfask How old is it?")
    assert [m.text.count("Follow up:") for m in telegram.messages] == [1, 1, 1, 3, 0]
    assert [m.silent for m in telegram.messages] == [True] * 4 + [False]


async def test_the_compact_display_ends_as_one_collapsed_quote(world):
    world.model.respond = self_ask
    async with running(world, telegram={"display": "compact"}) as telegram:
        await answer_to(telegram, f"/selfask {TWO_HOPS}")
    steps, _ = telegram.messages
    assert steps.text.count("Intermediate answer:") == 2
    assert {"type": "expandable_blockquote", "offset": 0, "length": len(steps.text)} in steps.entities


async def test_the_off_display_shows_only_the_answer(world):
    world.model.respond = self_ask
    async with running(world, telegram={"display": "off"}) as telegram:
        answer = await answer_to(telegram, f"/selfask {TWO_HOPS}")
    assert telegram.messages == [answer]


async def test_the_answer_streams_as_a_draft_with_a_stop_button(world, telegram):
    world.model.script(reply := Hang(after="The **first** half", then=" and the rest."))
    telegram.send("Tell me")
    await telegram.until(lambda: any(draft["text"] == "The first half" for draft in telegram.drafts))
    assert telegram.drafts[-1]["can_stop"]
    assert telegram.messages == []
    reply.release.set()
    assert (await next_answer(telegram, 0)).text.startswith("The first half and the rest.")


@pytest.mark.parametrize("refusal", [(400, "Bad Request: TEXTDRAFT_PEER_INVALID"), (404, "Not Found")])
async def test_where_drafts_are_refused_the_answer_streams_by_edits(world, telegram, refusal):
    telegram.fail("sendMessageDraft", *refusal, times=99)
    world.model.script(reply := Hang(after="The first half", then=" and the rest."))
    telegram.send("/chat Tell me")
    preview = await telegram.message("The first half")
    reply.release.set()
    assert await next_answer(telegram, 0) is preview
    assert len(telegram.messages) == 1


async def test_a_last_edit_that_changes_nothing_is_a_success(world):
    async with running(world, telegram={"drafts": False}) as telegram:
        world.model.script(reply := Hang(after="Whole."))
        telegram.send("/chat Tell me")
        await telegram.message("Whole.")
        telegram.fail("editMessageText", 400, "Bad Request: message is not modified: the same")
        reply.release.set()
        await answer_to(telegram, "Next")
    assert [text.split("\n")[0] for text in telegram.texts()] == ["Whole.", "OK."]


async def test_a_429_makes_that_chat_alone_wait_and_stale_previews_are_dropped(world):
    async with running(world, telegram={"drafts": False}) as telegram:
        world.model.script(Stream(["**Bold** "] + ["word "] * 12, delay=0.05))
        telegram.fail("editMessageText", 429, "Too Many Requests: retry after 2", chat=1, retry_after=2)
        telegram.send("/chat Slow")
        await telegram.until(lambda: any(call[0] == "editMessageText" for call in telegram.calls))
        await answer_to(telegram, "Quick", user=2)
        [first] = [m for m in telegram.messages if m.chat == 1]
        assert not first.buttons
        await telegram.until(lambda: first.buttons)
    assert len(first.versions) == 2
    assert first.text.count("word") == 12
    assert {"type": "bold", "offset": 0, "length": 4} in first.entities


@pytest.mark.parametrize("fault", [(429, "Too Many Requests: retry after 1"), (502, "Bad Gateway")])
async def test_an_answer_that_is_turned_away_arrives_once_and_formatted(world, telegram, fault):
    telegram.fail("sendMessage", *fault, **({"retry_after": 1} if fault[0] == 429 else {}))
    world.model.script("**Yes**")
    answer = await answer_to(telegram, "Well?")
    assert telegram.messages == [answer]
    assert answer.entities[0] == {"type": "bold", "offset": 0, "length": 3}


async def test_a_long_answer_arrives_in_order_and_only_its_first_part_notifies(world, telegram):
    words = [f"word{n}" for n in range(1100)]
    world.model.script(Stream([" ".join(words)]))
    await answer_to(telegram, "/agent Go on")
    assert " ".join(telegram.texts()).split()[: len(words)] == words
    assert [(m.silent, bool(m.buttons)) for m in telegram.messages] == [(False, False), (True, False), (True, True)]


async def test_refused_formatting_costs_no_words(world, telegram):
    telegram.fail("sendMessage", 400, "Bad Request: can't parse entities: odd")
    world.model.script("**Yes**")
    answer = await answer_to(telegram, "Well?")
    assert (answer.text[:3], answer.entities) == ("Yes", [])


@pytest.mark.parametrize("method", ["sendMessage", "editMessageText"])
async def test_a_step_that_telegram_refuses_does_not_cost_the_answer(world, telegram, method):
    world.model.respond = self_ask
    telegram.fail(method, 400, "Bad Request: MESSAGE_ID_INVALID")
    assert "came from Bergen" in (await answer_to(telegram, f"/selfask {TWO_HOPS}")).text


@pytest.mark.slow
async def test_sends_keep_within_the_chat_and_overall_limits(world):
    world.telegram.chat_interval, world.telegram.per_second = 0.1, 10
    world.model.respond = self_ask
    limits = {"chat_send_interval": 0.1, "sends_per_second": 10, "allowed_users": ["*"]}
    async with running(world, telegram=limits) as telegram:
        for user in range(1, 13):
            telegram.send(f"/selfask {TWO_HOPS}", user=user)
        await world.until(lambda: sum(bool(m.buttons) for m in telegram.messages) == 12)
    assert telegram.violations == []
    assert all("".join(telegram.texts(user)).count("Intermediate answer:") == 2 for user in range(1, 13))


async def test_a_block_ends_the_turn_and_other_chats_carry_on(world, telegram):
    world.model.script(Stream(["on and "] * 1000, delay=0.05))
    telegram.send("Hello?")
    await telegram.until(lambda: world.model.open)
    telegram.blocked.add(1)
    await telegram.until(lambda: not world.model.open)
    await answer_to(telegram, "Hello?", user=2)
    telegram.blocked.clear()
    await answer_to(telegram, "Back again")
    assert len(telegram.texts(1)) == 1


async def test_the_answer_to_a_deleted_question_goes_without_the_link(world, telegram):
    world.model.script(reply := Hang(then="Still here."))
    telegram.delete(telegram.send("Never mind"))
    reply.release.set()
    answer = await next_answer(telegram, 0)
    assert (answer.text[:11], answer.reply_to) == ("Still here.", None)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (Error(401, "Incorrect API key provided: sk-abcdefghijkl"), "refused the API key"),
        (Error(429, {"error": {"type": "insufficient_quota", "message": "Pay up"}}), "out of credit"),
        (Error(404, "The model does not exist"), "has no model gpt-6-luna"),
    ],
)
async def test_a_model_failure_is_one_sentence_with_a_retry_button(world, telegram, error, words):
    world.model.script(error)
    failure = await answer_to(telegram, "Hello?")
    assert words in failure.text
    assert "\n" not in failure.text and "sk-" not in failure.text
    assert len(world.model.requests) == 1
    world.model.respond = echo
    telegram.press(failure, "Retry")
    assert (await next_answer(telegram, 1)).text.startswith("Re: Hello?")


async def test_a_database_that_cannot_be_written_does_not_get_the_answer_sent_again(world, telegram, caplog):
    await answer_to(telegram, "First")
    with closing(
        sqlite3.connect(world.folder / "data" / "askhop.db", isolation_level=None, check_same_thread=False)
    ) as raw:
        # To the bot, this is what a full disk looks like just after a send.
        fault = "CREATE TRIGGER full BEFORE INSERT ON messages BEGIN SELECT abs(-9223372036854775808); END"
        await asyncio.to_thread(raw.execute, fault)
        await answer_to(telegram, "/agent Second")
        await world.until(lambda: "waits for the database" in caplog.text)
        await asyncio.to_thread(raw.execute, "DROP TRIGGER full")
    await answer_to(telegram, "Third")
    assert len(telegram.messages) == len(world.model.requests) == 3


@pytest.mark.slow
async def test_fifty_chats_finish_together(world):
    everyone = asyncio.Barrier(50)

    async def together(body):
        await everyone.wait()
        return echo(body)

    world.model.respond = together
    async with running(world, telegram={"allowed_users": ["*"]}) as telegram:
        for user in range(1, 51):
            telegram.send(f"I am {user}", user=user)
        await world.until(lambda: len(telegram.messages) == 50, 60)
    assert all(m.text.endswith(f"I am {m.chat}") for m in telegram.messages)
