"""Reminders, recurring questions and watches, as people use them."""

import asyncio
import json
import re
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from aiohttp import web

from askhop.core.strings import find_urls
from tests.askhop.features.documents.test_uploads import make_small
from tests.bot.conftest import agent_model, answer_to, reply_to, running, tool_results
from tests.bot.telegram.test_worker import at_rest, stored
from tests.servers.loopback import serve
from tests.servers.model import Calls, Error, Hang

GROUP = -100
DAY = datetime.now(ZoneInfo("Asia/Kathmandu")).date() + timedelta(days=3)
NINE = f"{DAY}T09:00"
OWN_REMIND = """
import askhop

async def run(question, ctx):
    return askhop.Answer("Mine.")

remind = askhop.Strategy("remind", "Mine", run)
"""


@pytest.fixture
async def telegram(world):
    async with running(world) as telegram:
        await reply_to(telegram, "/settings Kathmandu")
        yield telegram


async def call(world, tool, *, said="Please do.", where=None, **arguments):
    """Have the model make one call, and return the messages that follow."""
    telegram, known = world.telegram, len(world.telegram.messages)
    world.model.script(Calls((tool, arguments)), "Fine.")
    await answer_to(telegram, said, **where or {})
    await at_rest(world)
    return telegram.messages[known:]


async def schedule(world, text="call the dentist", at=NINE, **arguments):
    arguments.setdefault("said", " ".join(["Please do.", *find_urls(text)]))
    return (await call(world, "schedule", text=text, at=at, **arguments))[-1]


async def press(telegram, message, label, **who):
    """Returns the toast."""
    known, before = len(telegram.toasts), message.text
    telegram.press(message, label, **who)
    [toast] = await telegram.until(lambda: telegram.toasts[known:])
    await telegram.until(lambda: toast or message.text != before)
    return toast


async def run_now(world):
    """Run the first schedule, and return what it sent."""
    listing = await reply_to(world.telegram, "/reminders")
    known = len(world.telegram.messages)
    await press(world.telegram, listing, "Run now")
    await at_rest(world)
    return world.telegram.messages[known:]


def statuses(world):
    return [status for (status,) in stored(world, "SELECT status FROM schedules ORDER BY id")]


async def change(world, assignments):
    """Update every schedule. A thread waits for the lock, since the bot needs this event loop to release it."""

    def update():
        with closing(sqlite3.connect(world.folder / "data" / "askhop.db")) as raw, raw:
            raw.execute(f"UPDATE schedules SET {assignments}")

    await asyncio.to_thread(update)


def turn_back(world, days):
    """While the bot is down, make it as if so many days had passed."""
    with closing(sqlite3.connect(world.folder / "data" / "askhop.db")) as raw, raw:
        change = "next_at = next_at - ?, wall_time = datetime(wall_time, ?)"
        raw.execute(f"UPDATE schedules SET {change}", (days * 86400, f"-{days} days"))


def tool_names(request):
    return {tool["function"]["name"] for tool in request.get("tools", [])}


async def test_code_confirms_the_stored_time_and_cancel_takes_it_back(world, telegram):
    answer, card = await call(world, "schedule", text="call the dentist", at=NINE)
    assert answer.text.startswith("Fine.") and len(json.dumps(world.model.requests[0])) < 10_000
    when = f"{DAY:%A} {DAY.day} {DAY:%B %Y}, 09:00 (Asia/Kathmandu)"
    assert card.text == f"⏰ I will remind you: call the dentist\n{when}"
    assert stored(world, "SELECT next_at FROM schedules") == [(datetime.fromisoformat(f"{NINE}+05:45").timestamp(),)]
    await press(telegram, card, "Cancel")
    assert (card.text, card.buttons, statuses(world)) == ("Cancelled: call the dentist", [], ["cancelled"])


async def test_a_reminder_passes_a_running_turn_word_for_word_and_joins_its_topics_conversation(world, telegram):
    where, text = {"chat": GROUP, "topic": 7}, "*tea* [1] <b>"
    await schedule(world, text, "PT1S", said="@ourbot Remind me", where=where)
    world.model.script(slow := Hang(then="At last."))
    telegram.send("@ourbot Think hard", **where)
    reminder = await telegram.message(f"⏰ {text}")
    assert (reminder.text, reminder.topic, reminder.entities, reminder.silent) == (f"⏰ {text}", 7, [], False)
    await telegram.until(lambda: world.model.open)
    assert len(world.model.requests) == 3
    slow.release.set()
    await telegram.message("At last.")
    await answer_to(telegram, "@ourbot What was that?", **where)
    assert any(text in m["content"] for m in world.model.requests[-1]["messages"] if m["role"] == "user")


async def test_snooze_sets_it_once_more_and_done_ticks_it_off(world, telegram):
    telegram.send("/remind 0s stretch")
    reminder = await telegram.message("⏰ stretch")
    snooze = next(button["callback_data"] for button in reminder.buttons if "Snooze" in button["text"])
    done = next(button["callback_data"] for button in reminder.buttons if "Done" in button["text"])
    for _ in range(2):
        telegram.press_data(reminder, snooze)
    await telegram.until(lambda: len(telegram.toasts) == 2 and "I will remind you: stretch" in reminder.text)
    [(next_at,)] = stored(world, "SELECT next_at FROM schedules WHERE status = 'active'")
    assert 590 < next_at - time.time() <= 600 and not world.model.requests
    telegram.press_data(reminder, done)
    await telegram.until(lambda: reminder.text == "✓ stretch")


async def test_remind_needs_one_call_and_no_tools_and_takes_the_message_replied_to(world, telegram):
    world.model.takes_tools = False
    note = telegram.send("/help Bring the blue folder", user=1)
    await telegram.message("Commands")
    world.model.script(json.dumps({"text": "", "at": f"{NINE}:00Z", "repeat": "FREQ=WEEKLY", "kind": "remind"}))
    card = await reply_to(telegram, "/remind 每周这个时候", reply_to=note, language="zh")
    assert card.text.startswith("⏰ 我会提醒你：/help Bring the blue folder\n每周的星期") and "09:00" in card.text
    assert f"每周的星期{'一二三四五六日'[DAY.weekday()]}。下一次：" in card.text
    assert len(world.model.requests) == 1 and not world.model.refused


@pytest.mark.parametrize(("words", "repeats"), [("on Friday", False), ("every Friday", True)])
async def test_a_small_models_rhythm_counts_only_where_one_was_asked_for(world, words, repeats):
    make_small(world)
    world.model.script(json.dumps({"day": "Friday", "time": "09:00", "text": "tea"}))
    async with running(world) as telegram:
        await reply_to(telegram, "/settings Kathmandu")
        card = await reply_to(telegram, f"/remind tea {words}")
    assert card.text.startswith("⏰ I will remind you: tea") and ("Next" in card.text) == repeats
    assert re.search(r"Friday \d+ \w+ \d{4}, 09:00 \(Asia/Kathmandu\)", card.text)


async def test_a_small_model_only_names_the_time_of_a_plain_reminder_under_auto(world):
    make_small(world)
    world.model.script(json.dumps({"delay": "PT5M", "text": "tea"}))
    async with running(world) as telegram:
        assert (await reply_to(telegram, "Remind me of tea in 5 minutes")).text.startswith("⏰ I will remind you: tea")
    assert [tool_names(request) for request in world.model.requests] == [set()]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"day": "someday"}, "I found no time"),
        ({"day": "02-30"}, "gives no time"),
        ({"day": "today", "time": "0:00"}, "is in the past"),
    ],
)
async def test_a_small_models_impossible_time_is_said_and_not_stored(world, reply, cause):
    make_small(world)
    world.model.script(json.dumps(reply | {"text": "tea"}))
    async with running(world) as telegram:
        await reply_to(telegram, "/settings Kathmandu")
        assert cause in (await reply_to(telegram, "/remind tea then")).text
    assert statuses(world) == []


async def test_a_small_model_is_offered_the_tools_only_for_timing_and_makes_no_second_call(world):
    make_small(world)
    async with running(world) as telegram:
        await answer_to(telegram, "/agent Hello")
        world.model.script(Calls(("schedule", {"text": "tea", "at": "PT5M"})))
        assert (await reply_to(telegram, "Tea in 5 minutes")).text.startswith("⏰ I will remind you: tea")
    assert ["schedule" in tool_names(request) for request in world.model.requests] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"at": "2020-01-01T09:00"}, "is in the past"),
        ({"repeat": "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"}, "gives no time"),
        ({"kind": "ask", "repeat": "FREQ=MINUTELY;INTERVAL=5"}, "every 15 minutes at most"),
        ({"kind": "watch", "repeat": "FREQ=HOURLY;BYMINUTE=0,1"}, "every 15 minutes at most"),
        ({"text": "x" * 4000}, "up to 3,500 characters"),
        ({"kind": "watch", "text": " ".join(f"https://shop.example/{n}" for n in "abcd")}, "up to 3 pages"),
    ],
)
async def test_what_cannot_be_set_is_said_and_not_stored(world, telegram, arguments, cause):
    said = " ".join(["Please do.", *find_urls(arguments.get("text", ""))])
    step, answer = await call(world, "schedule", said=said, **{"text": "tea", "at": NINE} | arguments)
    assert cause in step.text and "has set no reminder" in answer.text and statuses(world) == []


async def test_a_person_has_a_cap_and_a_daily_limit(world):
    async with running(world, limits={"schedules": 2, "daily_scheduled_runs": 30}):
        await schedule(world, "a", "PT1H", kind="watch")
        step, _ = await call(world, "schedule", text="b", at="PT1H", kind="watch")
        assert "48 times a day" in step.text
        await schedule(world, "c", "PT1H")
        assert "You have 2 schedules" in (await reply_to(world.telegram, "/remind 5m d")).text
    assert len(statuses(world)) == 2


async def test_a_promise_with_no_schedule_is_marked(world, telegram):
    world.model.script("Sure, I'll remind you at nine.")
    assert "has set no reminder" in (await answer_to(telegram, "Remind me at nine")).text
    world.model.script(*["I'll let you know when it is back in stock."] * 2)
    assert "has set no reminder" in (await answer_to(telegram, "Tell me when it is back")).text
    assert "has set no reminder" not in (await answer_to(telegram, "Write a reply to this customer")).text


async def test_half_an_emoji_in_a_call_does_not_cost_the_answer(world, telegram):
    assert "I will remind you: tea \ufffd\n" in (await schedule(world, "tea \ud83d")).text


async def test_retry_passes_over_a_reminder_and_a_watchs_news(world, shop, telegram):
    await schedule(world, f"Tell me when {shop.url} is under 400", kind="watch")
    await schedule(world, "tea", f"{DAY}T08:00")
    await answer_to(telegram, "Why is the sky blue?")
    listing = await reply_to(telegram, "/reminders")
    world.model.script("Scattering.", verdict("news", "costs 349 euros"))
    for label, sent in (("1. Run now", "⏰ tea"), ("2. Run now", "The kettle costs")):
        await press(telegram, listing, label)
        await at_rest(world)
        assert sent in telegram.messages[-1].text
        await answer_to(telegram, "/retry")
        await at_rest(world)
        assert world.model.requests[-1]["messages"][-1]["content"].endswith("Why is the sky blue?")


async def test_a_retry_replaces_one_that_was_moved_since(world, telegram):
    answer, _ = await call(world, "schedule", text="tea", at=NINE)
    await call(world, "reminders", action="move", id=1, at=f"{DAY}T10:00")
    world.model.script(Calls(("schedule", {"text": "Tea!", "at": NINE})), "Again.")
    telegram.press(answer, "Retry")
    await telegram.message("I will remind you: Tea!")
    assert statuses(world) == ["cancelled", "active"]


async def test_remind_needs_no_tap_for_a_file_that_it_has_not_read(world, telegram):
    telegram.send_file("notes.txt", b"Notes on boats.")
    await telegram.message("I have stored")
    assert "I will remind you: tea" in (await reply_to(telegram, "/remind 20m tea")).text


async def test_one_that_is_paused_out_of_reach_does_not_count_until_it_is_resumed(world):
    async with running(world, limits={"schedules": 1}) as telegram:
        await reply_to(telegram, "/remind 5m ours", chat=GROUP)
        telegram.send(chat=GROUP, user=2, left_chat_member={"id": 1, "is_bot": False, "first_name": "User1"})
        assert "I will remind you" in (await reply_to(telegram, "/remind 5m mine")).text
        assert "the limit" in await press(telegram, await reply_to(telegram, "/reminders", chat=GROUP), "Resume")
    assert statuses(world) == ["paused", "active"]


async def test_one_whose_last_time_went_by_while_it_was_paused_has_ended(world):
    async with running(world) as telegram:
        card = await schedule(world, "tea", "PT1H", repeat="FREQ=DAILY;COUNT=2")
        await press(telegram, await reply_to(telegram, "/reminders"), "Pause")
        await change(world, "rule = 'FREQ=DAILY;UNTIL=20200101T090000', next_at = 0")
        telegram.press_data(card, "schedule:1:resume")
        await telegram.until(lambda: card.text == "Ended: tea")


async def test_asking_again_sets_no_second_one_and_stop_leaves_none_unconfirmed(world, telegram):
    answer, _ = await call(world, "schedule", text="tea", at=NINE)
    world.model.script(Calls(("schedule", {"text": "tea", "at": NINE})), "Again.")
    telegram.press(answer, "Retry")
    again = await telegram.message("Again.")
    await at_rest(world)
    assert statuses(world) == ["active"]
    world.model.script(Calls(("schedule", {"text": "tea", "at": f"{DAY}T10:00"})), "Later.")
    telegram.press(again, "Retry")
    await telegram.message("Cancelled: tea")
    await at_rest(world)
    world.model.script(Calls(("schedule", {"text": "cake", "at": NINE})), Hang())
    telegram.send("And cake")
    await telegram.until(lambda: len(statuses(world)) == 3)
    telegram.send("/stop")
    await telegram.message("Stopped.")
    assert statuses(world) == ["cancelled", "active"]


async def test_stop_says_what_the_turn_had_already_changed(world, telegram):
    await schedule(world)
    world.model.script(Calls(("reminders", {"action": "cancel", "id": 1})), Hang())
    telegram.send("Cancel it")
    await telegram.until(lambda: statuses(world) == ["cancelled"])
    telegram.send("/stop")
    await telegram.message("Cancelled: call the dentist")


async def test_an_unknown_zone_is_asked_for_once_and_the_request_is_kept(world):
    def model(body):
        now = re.search(r"Local time: \w+ (\S+) \S+ (\S+)\)", str(body["messages"]))
        tomorrow = datetime.fromisoformat(now[1]) + timedelta(days=1)
        return "Fine." if tool_results(body) else Calls(("schedule", {"text": "tea", "at": f"{tomorrow:%F}T09:00"}))

    world.model.respond = model
    async with running(world) as telegram:
        # At any hour, one of these two has another date than this machine.
        for user, city in ((1, "Kiritimati"), (2, "Pago_Pago")):
            telegram.send("Tea tomorrow at 9", user=user)
            await telegram.message("Which time zone", chat=user)
            telegram.send(city.replace("_", " "), user=user)
            card = await telegram.message("I will remind you", chat=user)
            tomorrow = datetime.now(ZoneInfo(f"Pacific/{city}")) + timedelta(days=1)
            assert f"{tomorrow.day} {tomorrow:%B %Y}, 09:00 (Pacific/{city})" in card.text
    assert statuses(world) == ["active", "active"]


async def test_a_city_in_the_request_gives_its_zone_and_one_that_the_model_guessed_does_not(world):
    async with running(world):
        card = await schedule(world, said="Напомни в 9 по Москве", city="Москва")
        assert card.text.endswith("09:00 (Europe/Moscow)")
        _, card = await call(world, "reminders", action="move", id=1, at=f"{DAY}T10:00")
        assert card.text.endswith("10:00 (Europe/Moscow)")
        await schedule(world, text="bins", city="Lisbon")
        assert "ask for the city" in tool_results(world.model.requests[-1])[-1]
    assert statuses(world) == ["active"]


async def test_a_reminder_comes_word_for_word(world, telegram):
    await schedule(world, text="Check the tyres if\n> 2.5 bar", at="PT1S")
    await telegram.message("⏰ Check the tyres if\n> 2.5 bar")


async def test_a_place_that_is_not_known_is_said_once_and_one_in_a_sentence_is_taken(world):
    async with running(world) as telegram:
        await schedule(world)
        for text in ("Paraty", "Hello"):
            await answer_to(telegram, text)
        assert sum("your request still waits" in text for text in telegram.texts()) == 1
        world.model.script(Calls(("schedule", {"text": "call the dentist", "at": NINE})), "Fine.")
        telegram.send("I'm in Campinas.")
        assert "09:00 (America/Sao_Paulo)" in (await telegram.message("I will remind you")).text


async def test_a_zone_button_starts_the_request_and_a_duration_needs_no_zone(world):
    async with running(world) as telegram:
        assert "I will remind you" in (await schedule(world, "tea", "PT20M")).text
        await press(telegram, await schedule(world, "cake"), "UTC")
        assert "09:00 (UTC)" in (await telegram.message("I will remind you: cake")).text
    assert statuses(world) == ["active", "active"]


async def test_they_are_listed_moved_and_cancelled_in_words(world, telegram):
    await schedule(world, repeat="FREQ=DAILY")
    await call(world, "reminders", action="list")
    assert tool_results(world.model.requests[-1])[-1].startswith("id 1: ⏰ call the dentist · Every day. Next:")
    assert "10:00" in (await call(world, "reminders", action="move", id=1, at=f"{DAY}T10:00"))[-1].text
    listing = await reply_to(telegram, "/reminders")
    await press(telegram, listing, "Pause")
    assert "10:00" in listing.text and statuses(world) == ["paused"]
    await press(telegram, listing, "Resume")
    assert [message.text for message in await run_now(world)] == ["⏰ call the dentist"]
    assert (await call(world, "reminders", action="cancel", id=1))[-1].text == "Cancelled: call the dentist"
    assert (await reply_to(telegram, "/reminders")).text.startswith("Nothing is scheduled")


async def test_a_weekly_one_is_skipped_once_and_keeps_its_day(world, telegram):
    def show(days):
        day = DAY + timedelta(days)
        return f"{day:%A} {day.day} {day:%B %Y}, 09:00 (Asia/Kathmandu)"

    await schedule(world, repeat="FREQ=WEEKLY")
    step, _ = await call(world, "reminders", action="skip", id=1, at=f"{DAY}T00:00")
    assert f"Nothing is due by then. The next time is {show(0)}" in step.text
    _, card = await call(world, "reminders", action="skip", id=1, at=NINE)
    assert card.text.endswith(f"Every week on {DAY:%A}. Next: {show(7)}")


@pytest.mark.parametrize("in_words", [False, True])
async def test_cancelling_a_question_stops_its_run(world, telegram, in_words):
    card = await schedule(world, "the news", kind="ask", repeat="FREQ=DAILY")
    world.model.script(slow := Hang(then="Stale news."))
    await press(telegram, await reply_to(telegram, "/reminders"), "Run now")
    await telegram.until(lambda: world.model.open)
    if in_words:
        world.model.script(Calls(("reminders", {"action": "cancel", "id": 1})), "Fine.")
        await answer_to(telegram, "Cancel the news", topic=7)
    else:
        await press(telegram, card, "Cancel")
    slow.release.set()
    await at_rest(world)
    assert stored(world, "SELECT status FROM turns WHERE question = 'the news'") == [("stopped",)]
    assert statuses(world) == ["cancelled"] and "Stale news." not in str(telegram.texts())


async def test_only_its_author_or_an_admin_changes_one_and_only_in_its_chat(world, telegram):
    card = await schedule(world, said="@ourbot Remind us", where={"chat": GROUP})
    other = {"said": "@ourbot Cancel it", "where": {"chat": GROUP, "user": 2}}
    assert "Only the person" in await press(telegram, card, "Cancel", user=2)
    await reply_to(telegram, "/new", chat=GROUP)  # Another member's words would have the call wait for Allow.
    assert "Only the person" in (await call(world, "reminders", action="cancel", id=1, **other))[0].text
    assert "no schedule" in (await call(world, "reminders", action="cancel", id=1))[0].text
    assert statuses(world) == ["active"]
    telegram.admins.add(2)
    await call(world, "reminders", action="cancel", id=1, **other)
    assert statuses(world) == ["cancelled"]


async def test_what_was_missed_comes_once_and_says_that_it_is_late(world):
    async with running(world):
        await schedule(world, "tea", "PT1H", repeat="FREQ=DAILY")
    turn_back(world, 8)
    async with running(world) as telegram:
        assert "Late: this was due" in (await telegram.message("⏰ tea")).text
        await at_rest(world)
    [(next_at,)] = stored(world, "SELECT next_at FROM schedules")
    assert sum(text.startswith("⏰ tea") for text in telegram.texts()) == 1 and next_at > time.time()


async def test_a_question_is_a_normal_turn_that_knows_its_last_report_and_cannot_schedule(world, telegram):
    await schedule(world, "Who built Skerry Light?", kind="ask", repeat="FREQ=DAILY")
    world.model.script(agent_model, "Maren Holt built it. [1]")
    assert re.match(r"🗓 Who built Skerry Light\?\n\nMaren Holt.*Sources: 1", (await run_now(world))[-1].text, re.S)
    await reply_to(telegram, "/new")
    known = len(world.model.requests)
    world.model.script(Calls(("schedule", {"text": "more", "at": "PT1M"})), "Nothing new.")
    await run_now(world)
    request = world.model.requests[known]
    assert re.search("You reported this on .*\nMaren Holt built it", request["messages"][-1]["content"])
    assert not tool_names(request) & {"schedule", "reminders"} and statuses(world) == ["active"]


async def test_three_failures_in_a_row_pause_it_with_a_notice(world, telegram):
    await schedule(world, "The news", kind="ask", repeat="FREQ=DAILY")
    world.model.respond = lambda body: Error(401)
    texts = [(await run_now(world))[-1].text for _ in range(3)]
    assert all("I could not answer" in text for text in texts) and statuses(world) == ["paused"]
    assert ["I have paused it" in text for text in texts] == [False, False, True]


@pytest.fixture
async def shop(world):
    """A page whose text a test changes. With none, it is down."""

    class Shop:
        text = "The kettle costs 349 euros."

    async def page(request):
        body = f"<title>Shop</title><article><p>Free delivery on all orders.</p><p>{Shop.text}</p></article>"
        return web.Response(text=body, content_type="text/html", status=200 if Shop.text else 404)

    app = web.Application()
    app.router.add_get("/kettle", page)
    async with serve(app) as url:
        Shop.url = f"{url}/kettle"
        world.configure(tools={"allowed_hosts": [url.removeprefix("http://")]})
        yield Shop


def verdict(kind, quote=""):
    return json.dumps({"state": "It has a price.", "verdict": kind, "quote": quote, "message": "It is under 300."})


async def test_a_watch_speaks_only_with_news_that_the_page_proves(world, shop, telegram):
    await schedule(world, f"Tell me when {shop.url} is under 300", kind="watch")
    turns, asked = stored(world, "SELECT count(*) FROM turns"), len(world.model.requests)
    world.model.script(verdict("nothing"))
    assert await run_now(world) == [] and await run_now(world) == []
    assert len(world.model.requests) == asked + 1  # A page that has not changed costs no call.
    assert (
        stored(world, "SELECT count(*) FROM turns") == turns and len(stored(world, "SELECT 1 FROM conversations")) == 1
    )

    shop.text = "The kettle costs 329 euros."
    world.model.script(verdict("news", "The kettle costs 289 euros."))
    [doubt] = await run_now(world)
    assert "its quote is not in what was fetched" in doubt.text and "under 300." not in doubt.text

    shop.text = "The kettle costs 289 euros."
    world.model.script(verdict("news", "costs 289 euros"))
    [news] = await run_now(world)
    [quote] = [entity for entity in news.entities if "blockquote" in entity["type"]]
    assert "It is under 300. [1]" in news.text and "\nThe kettle costs 289 euros.\n" in news.text
    assert quote["length"] == len(
        shop.text
    ) and "Gone from the page since your last look:\nThe kettle costs 349" in "".join(world.model.prompts)

    shop.text += " It comes in red."
    world.model.script(verdict("news", "The kettle costs 289 euros."))
    assert await run_now(world) == []
    await answer_to(telegram, "Should I buy it?")
    assert "It is under 300." in str(world.model.requests[-1]["messages"][:-1])


@pytest.mark.parametrize("quote", ["costs 289 euros", "costs 349 euros"])
@pytest.mark.parametrize(("check", "old_price"), [("auto", 349), ("rules", 349), ("rules", 394)])
async def test_a_watchs_own_words_are_checked_against_both_looks(world, shop, check, old_price, quote):
    message = f"The kettle fell from {old_price} to 289 euros."
    ruling = {"id": 1, "verdict": "supported", "quotes": ["costs 349 euros"]}
    world.model.background["judge"] = json.dumps({"claims": [ruling]})
    async with running(world, evidence={"check": check}) as telegram:
        await reply_to(telegram, "/settings Kathmandu")
        await schedule(world, f"Tell me when {shop.url} is under 300", kind="watch")
        world.model.script(verdict("nothing"))
        await run_now(world)
        shop.text = "The kettle costs 289 euros."
        world.model.script(verdict("news", quote).replace("It is under 300.", message))
        [news] = await run_now(world)
        await telegram.until(lambda: "checking" not in news.text)
    assert ("⚠" in news.text) == (old_price != 349)
    [(claims,)] = stored(world, "SELECT claims FROM turns ORDER BY id DESC LIMIT 1")
    assert [claim["text"] for claim in json.loads(claims)] == [message]


async def test_a_watch_that_cannot_look_says_so(world, shop, telegram):
    await schedule(world, f"If {shop.url} changes", kind="watch")
    shop.text = ""
    [notice] = await run_now(world)
    assert "I could not check" in notice.text and "404" in notice.text


async def test_a_watch_with_no_page_searches(world, telegram):
    await schedule(world, "Tell me when the builder of Skerry Light is known", kind="watch")
    world.model.script(agent_model, "Maren Holt.", verdict("news", "built by Maren Holt"))
    [news] = await run_now(world)
    assert "It was built by Maren Holt in 1871." in news.text
    world.model.script("I think nothing has changed.")
    assert "looked nothing up" in (await run_now(world))[0].text


async def test_a_blocked_bot_and_a_member_who_leaves_pause_them(world, telegram):
    await schedule(world, "ours", said="@ourbot Remind us", where={"chat": GROUP})
    await schedule(world, "mine")
    listing = await reply_to(telegram, "/reminders")
    telegram.blocked.add(1)
    telegram.press(listing, "Run now")
    await telegram.until(lambda: statuses(world) == ["active", "paused"])
    telegram.send(chat=GROUP, user=2, left_chat_member={"id": 1, "is_bot": False, "first_name": "User1"})
    await telegram.until(lambda: statuses(world) == ["paused", "paused"])


async def test_someone_who_is_no_longer_admitted_gets_no_more_runs_and_hears_why(world):
    async with running(world, telegram={"allowed_users": [1, "@ada", "@bob"]}):
        for user, name in ((2, "ada"), (3, "bob")):
            await schedule(world, name, "PT1H", where={"user": user, "username": name})
    turn_back(world, 1)
    async with running(world, telegram={"allowed_users": [1, "@ada"]}) as telegram:
        await telegram.until(lambda: statuses(world) == ["done", "paused"])
        await telegram.message("⏰ ada")
        await telegram.message("may no longer use me here, so I have paused it: bob")


async def test_they_follow_a_group_and_are_exported_and_erased(world, telegram):
    await schedule(world, "ours", said="@ourbot Remind us", where={"chat": GROUP})
    await schedule(world, "mine")
    telegram.send(chat=GROUP, migrate_to_chat_id=-200)
    assert "ours" in (await reply_to(telegram, "/reminders", chat=-200)).text
    export = await reply_to(telegram, "/export all")
    assert "⏰ mine" in export.document[1].decode() and "⏰ ours" not in export.document[1].decode()
    telegram.press(export, "JSON")
    await telegram.until(lambda: telegram.messages[-1] is not export)
    assert json.loads(telegram.messages[-1].document[1])["schedules"][0]["next_at"] == f"{NINE}:00+05:45"
    telegram.press(await reply_to(telegram, "/forget all"), "Erase")
    await telegram.message("Everything is erased.")
    assert statuses(world) == []


async def test_an_operators_remind_wins_over_ours(world):
    (world.folder / "own.py").write_text(OWN_REMIND)
    async with running(world, extend={"modules": ["own.py"]}) as telegram:
        assert (await answer_to(telegram, "/remind 5m tea")).text.startswith("Mine.")
