"""A schedule comes through outages, backlogs, wrong clocks and a model's slips, or its author hears why not."""

import json
import time
from itertools import repeat

import pytest
from aiohttp import web

from askhop.features.schedules import ticker
from askhop.features.web import download, reader
from tests.bot.conftest import answer_to, reply_to, running
from tests.bot.telegram.features.test_schedules import (
    GROUP,
    NINE,
    call,
    change,
    press,
    run_now,
    schedule,
    statuses,
    telegram,
)
from tests.bot.telegram.test_worker import at_rest, stored
from tests.servers.loopback import serve
from tests.servers.model import Calls, Error, Hang

__all__ = ["telegram"]

UNCHANGED = "set no reminder, and changed none"
YEAR = 365 * 86400


@pytest.fixture(autouse=True)
def quick_ticker(monkeypatch):
    monkeypatch.setattr(ticker, "LOCAL_SECONDS", 0.05)


def next_at(world):
    return stored(world, "SELECT next_at FROM schedules")[0][0]


def send_earlier(telegram, text, seconds):
    telegram.send(text)["message"]["date"] -= seconds


def look(verdict="nothing", quote=""):
    return json.dumps({"state": "As it is.", "verdict": verdict, "quote": quote, "message": "It has changed."})


@pytest.mark.parametrize(
    ("question", "claim"),
    [
        ("Stop the stretch reminder", "Done, I have cancelled the stretch reminder."),
        ("Mañana a las 9, llamar al banco", "Listo, te lo recordaré mañana a las 9."),
        ("Ping me tomorrow at 9 about the bank", "Got it, tomorrow at 9:00: call the bank."),
    ],
)
async def test_a_claim_with_no_call_is_put_to_the_model_and_marked_if_it_stays(world, telegram, question, claim):
    await schedule(world, "stretch")
    world.model.script(claim, claim)
    assert UNCHANGED in (await answer_to(telegram, question)).text and statuses(world) == ["active"]
    world.model.script(claim, Calls(("reminders", {"action": "cancel", "id": 1})), "It is off.")
    assert UNCHANGED not in (await answer_to(telegram, question)).text and statuses(world) == ["cancelled"]


@pytest.mark.parametrize(
    ("question", "claim"),
    [
        ("Erinnere mich morgen früh an die Bank", "Klar, ich erinnere dich morgen früh."),
        ("Напомни завтра утром про банк", "Хорошо, напомню."),
        ("Ping me tomorrow about the bank", "Got it, tomorrow: call the bank. Anything else?"),
    ],
)
async def test_a_claim_is_put_to_the_model_with_no_figure_in_the_request_or_before_a_question(
    world, telegram, question, claim
):
    world.model.script(claim, Calls(("schedule", {"text": "bank", "at": "PT20H"})), "OK.")
    await reply_to(telegram, question)
    await telegram.until(lambda: statuses(world) == ["active"])


@pytest.mark.parametrize(
    ("question", "replies"),
    [
        ("Remind me who wrote Emma", ["Jane Austen.", "DONE"]),
        ("Remind me at 9", ["Gladly. Of what?", "DONE"]),
        ("so you will really remind me?", ["Yes, I'll remind you at the time that we set.", "DONE"]),
        ("so you will really remind me?", ["Yes, I'll remind you at the time that we set."] * 2),
        ("Will you remind me at 9?", ["Yes, I'll remind you at 9.", "DONE"]),
        ("How do I delete a reminder on my phone?", ["Swipe it to the left.", "DONE"]),
        ("Remind me at 9", ["Of what?"]),
        ("Cancel out 6/8", ["It is 3/4."]),
    ],
)
async def test_a_true_word_gets_no_warning(world, telegram, question, replies):
    await schedule(world)
    asked = len(world.model.requests)
    world.model.script(*replies)
    text = (await answer_to(telegram, question)).text
    assert text.startswith(replies[0]) and UNCHANGED not in text
    assert len(world.model.requests) - asked == len(replies)


@pytest.mark.parametrize(("question", "is_marked"), [("Antworte Bob auf Englisch", False), ("Notify me", True)])
async def test_a_promise_that_the_model_stands_by_is_marked_only_if_one_was_asked(world, telegram, question, is_marked):
    world.model.script("I'll let you know when the parcel arrives.", "DONE")
    assert (UNCHANGED in (await answer_to(telegram, question)).text) == is_marked


async def test_the_same_schedule_again_is_not_set_twice_and_a_paused_one_starts(world, telegram):
    await schedule(world, "stretch", repeat="FREQ=DAILY")
    again = await schedule(world, "Stretch!", repeat="FREQ=DAILY;BYHOUR=9;BYMINUTE=0")
    assert "You have this one already" in again.text and "Every day" in again.text and statuses(world) == ["active"]
    await change(world, "status = 'paused'")
    await schedule(world, "stretch", repeat="FREQ=DAILY")
    await schedule(world, "stretch", repeat="FREQ=WEEKLY")
    assert statuses(world) == ["active", "active"]


async def test_a_first_reminder_is_one_message_from_its_question_to_its_confirmation(world):
    world.model.script(Calls(("schedule", {"text": "renew the pass", "at": "2060-06-01T09:00"})), "OK.")
    world.model.respond = lambda body: pytest.fail("The request was read again.")
    async with running(world) as telegram:
        card = await reply_to(telegram, "Remind me to renew the pass on 1 June 2060")
        await at_rest(world)
        assert "Which time zone" in card.text and not card.silent
        await press(telegram, card, "UTC")
    assert telegram.messages == [card] and "I will remind you" in card.text and "zone is now UTC" in card.text
    assert "I will remind you" in stored(world, "SELECT answer FROM turns")[0][0]


async def test_a_short_answer_to_the_rest_of_the_message_is_not_taken_for_filler(world, telegram):
    world.model.script(Calls(("schedule", {"text": "tea", "at": NINE})), "No problem.")
    telegram.send("Remind me of tea on Friday. And what does 'kein Problem' mean?")
    await telegram.message("I will remind you: tea")
    assert telegram.texts()[-2].startswith("No problem.")


async def test_a_capable_model_without_native_calls_is_offered_the_tool_whatever_the_words(world):
    async with running(world, model={"tools": "off"}) as telegram:
        await answer_to(telegram, "Dans vingt minutes, le thé")
    assert "- schedule: The only way to act later" in world.model.prompts[0]


async def test_a_run_is_not_sent_the_chat_around_it(world, telegram):
    await schedule(world, "Is the pass open?", kind="ask", repeat="FREQ=DAILY")
    world.model.script("The walrus has tusks.", "It is open.")
    await answer_to(telegram, "Tell me about the walrus")
    assert "It is open." in (await run_now(world))[-1].text
    assert world.model.prompts[-1].endswith("Is the pass open?") and "walrus" not in world.model.prompts[-1]


async def test_remind_is_told_what_its_author_said_before_but_not_what_was_answered(world, telegram):
    world.model.script("A stranger's words.", json.dumps({"text": "News of the Ebro", "at": NINE, "kind": "ask"}))
    await answer_to(telegram, "Is the Ebro in flood?")
    await reply_to(telegram, "/remind on Friday, look that up again")
    assert "Ebro in flood" in world.model.prompts[-1] and "stranger" not in world.model.prompts[-1]


async def test_a_city_under_its_local_name_gives_its_zone(telegram):
    assert "Europe/Berlin" in (await reply_to(telegram, "/settings München")).text


@pytest.mark.parametrize("outlasts_patience", [False, True])
async def test_a_question_stays_due_through_an_outage(world, telegram, outlasts_patience):
    await schedule(world, "Is the pass open?", kind="ask")
    world.model.respond, known = lambda body: Error(503, headers={"retry-after": "9999"}), len(telegram.messages)
    await change(world, "next_at = strftime('%s') - 100, wall_time = '2020-01-01 09:00:00.000000'")
    await world.until(lambda: stored(world, "SELECT 1 FROM schedules WHERE seen LIKE '%failing_since%'"))
    await at_rest(world)
    assert statuses(world) == ["active"] and next_at(world) < time.time() + 15 and not telegram.messages[known:]
    if outlasts_patience:
        await change(world, "seen = json_set(seen, '$.failing_since', '0')")
    else:
        world.model.respond = lambda body: "It is open."
    await change(world, "next_at = strftime('%s')")
    told = await telegram.message("could not answer this time" if outlasts_patience else "It is open.")
    assert "Late: this was due" in told.text and statuses(world) == ["done"]


@pytest.mark.parametrize("is_moved", [False, True])
async def test_a_question_that_is_moved_or_resumed_after_an_outage_is_not_called_late(world, telegram, is_moved):
    await schedule(world, "Is the pass open?", kind="ask", repeat="FREQ=DAILY")
    await change(world, "seen = json_object('failing_since', '1000', 'due_at', '1000')")
    if is_moved:
        await call(world, "reminders", action="move", id=1, at="PT1H")
    else:
        listing = await reply_to(telegram, "/reminders")
        await press(telegram, listing, "Pause")
        await press(telegram, listing, "Resume")
    world.model.script("It is open.")
    await change(world, "next_at = strftime('%s') + 1")
    assert "Late" not in (await telegram.message("It is open.")).text


async def test_a_download_waits_out_a_long_outage(world, telegram, monkeypatch):
    monkeypatch.setattr("bot.telegram.intake.content.backoff_delays", lambda longest: repeat(0))
    telegram.fail("getFile", 502, "Bad Gateway", times=20)
    telegram.send_file("notes.txt", b"The quay needs bolts.")
    await telegram.message("I have stored")
    assert [method for method, *_ in telegram.calls].count("getFile") == 21


@pytest.mark.parametrize(("refusals", "chat", "remark"), [(1, GROUP, "is closed"), (2, 1, "cannot post in the group")])
async def test_a_reminder_that_its_topic_refuses_goes_elsewhere_and_stays_set(world, telegram, refusals, chat, remark):
    await schedule(world, "bins", repeat="FREQ=DAILY", said="@ourbot Please do", where={"chat": GROUP, "topic": 7})
    telegram.fail("sendMessage", 400, "Bad Request: TOPIC_CLOSED", times=refusals, chat=GROUP)
    await change(world, "next_at = strftime('%s')")
    sent = await telegram.message("⏰ bins")
    await at_rest(world)
    assert (sent.chat, sent.topic, sent.reply_to, bool(sent.buttons)) == (chat, None, None, chat == GROUP)
    assert remark in sent.text and statuses(world) == ["active"]


@pytest.mark.parametrize(("seconds_apart", "answered"), [(3600, 14), (1, 10)])
async def test_a_backlog_is_no_flood_unless_it_was_written_as_one(world, seconds_apart, answered):
    for number in range(14):
        send_earlier(world.telegram, f"Question {number}", 600 + (14 - number) * seconds_apart)
    release = Hang(then="OK.")
    world.model.script(release)
    async with running(world) as telegram:
        await telegram.until(lambda: not telegram.pending)
        release.release.set()
        await at_rest(world)
    assert len(world.model.requests) == answered


async def test_a_delay_counts_from_when_it_was_written(world):
    send_earlier(world.telegram, "/remind 30m tea", 1200)
    async with running(world) as telegram:
        await telegram.message("I will remind you")
    assert 500 < next_at(world) - time.time() <= 600


async def test_a_clock_that_was_a_year_ahead_silences_nothing(world, telegram, monkeypatch):
    await schedule(world, "daily", repeat="FREQ=DAILY")
    await schedule(world, "once")
    query = "SELECT status, next_at FROM schedules ORDER BY id"
    before, real = stored(world, query), time.time
    with monkeypatch.context() as clock:
        clock.setattr(time, "time", lambda: real() + YEAR)
        await telegram.message("⏰ daily")
        await telegram.message("⏰ once")
        assert stored(world, query) != before
    await world.until(lambda: stored(world, query) == before)


@pytest.fixture
async def page(world):
    page = {"status": 200, "text": "The shop is shut."}

    async def show(request):
        return web.Response(status=page["status"], text=page["text"])

    app = web.Application()
    app.router.add_get("/shop", show)
    async with serve(app) as url:
        world.configure(tools={"allowed_hosts": [url.removeprefix("http://")]})
        page["url"] = f"{url}/shop"
        yield page


async def watch(world, page):
    await schedule(world, f"Changes at {page['url']}", kind="watch", said=f"Watch {page['url']}")


async def test_a_watch_whose_site_is_down_checks_less_often_and_goes_on(world, page, telegram):
    await watch(world, page)
    page["status"], known = 404, len(telegram.messages)
    for failures in range(1, 6):
        await change(world, "next_at = strftime('%s'), wall_time = datetime('now', '-1 day') || '.000000'")
        await world.until(lambda count=failures: stored(world, "SELECT failures FROM schedules") == [(count,)])
        await at_rest(world)
    assert ["less often" in sent.text for sent in telegram.messages[known:]] == [False, False, True]
    assert statuses(world) == ["active"] and next_at(world) > time.time() + 3600
    page["status"] = 200
    world.model.script(look("news", "The shop is shut."))
    assert "It has changed." in (await run_now(world))[0].text


@pytest.mark.slow
async def test_a_watch_sees_a_change_far_down_a_long_page(world, page, telegram, monkeypatch):
    monkeypatch.setattr(reader, "CACHE_SECONDS", 0)
    long = "\n".join(f"Shelf {number} holds nothing of note at all." for number in range(9000))
    page["text"] = f"{long}\nThe kettle is sold out."
    await watch(world, page)
    world.model.script(look(), look("news", "The kettle is back in stock."))
    assert not await run_now(world) and not await run_now(world)
    page["text"] = f"{long}\nThe kettle is back in stock."
    assert "back in stock" in (await run_now(world))[0].text
    assert "since your last look:\nThe kettle is back in stock.\n" in world.model.prompts[-1]


async def test_a_watch_says_once_what_it_cannot_read(world, page, telegram, monkeypatch):
    monkeypatch.setattr(download, "TEXT_MEGABYTES", 1)
    page["text"] = "The shop is shut." + "\n" * 2**20
    await watch(world, page)
    world.model.script(look())
    assert "cannot watch all of it" in (await run_now(world))[0].text
    assert not await run_now(world)


async def test_a_watch_quotes_a_pages_brackets_and_signs_as_words(world, page, telegram):
    page["text"] = "The kettle [model a^2] fell from $40 to $30."
    await watch(world, page)
    world.model.script(look("news", page["text"]))
    assert "\nThe kettle (model a^2) fell from $40 to $30.\n" in (await run_now(world))[0].text


@pytest.mark.parametrize("button", ["UTC", "Cancel"])
async def test_two_first_reminders_share_one_question_for_the_zone(world, button):
    calls = [("schedule", {"text": text, "at": f"2060-06-0{day}T09:00"}) for day, text in enumerate(["tea", "bins"], 1)]
    world.model.script(Calls(*calls), "OK")
    async with running(world) as telegram:
        card = await reply_to(telegram, "Remind me of tea on 1 June 2060, and of the bins a day later")
        await at_rest(world)
        assert telegram.messages == [card] and card.text.startswith("Not set yet: tea\nNot set yet: bins\nWhich time")
        assert stored(world, "SELECT answer FROM turns") == [(card.text,)]
        await press(telegram, card, button)
    if button == "Cancel":
        assert card.text == "Cancelled: tea\n\nCancelled: bins" and statuses(world) == ["cancelled"] * 2
    else:
        [(answer,)] = stored(world, "SELECT answer FROM turns")
        assert "remind you: tea" in answer and "remind you: bins" in answer and statuses(world) == ["active"] * 2


async def test_a_schedule_that_hits_a_bug_says_so_and_can_be_resumed(world, telegram, monkeypatch):
    await schedule(world, "tea")
    with monkeypatch.context() as patch:
        patch.setattr(ticker, "submit_run", lambda *_: 1 / 0)
        await change(world, "next_at = strftime('%s')")
        told = await telegram.message("so I have paused it: tea")
    assert statuses(world) == ["paused"]
    telegram.press(told, "Resume")
    await telegram.message("⏰ tea")


async def test_whoever_unblocks_the_bot_hears_what_was_paused(world, telegram):
    def set_status(user, old, new):
        bot = {"id": 999, "is_bot": True, "first_name": "Bot"}
        members = {"old_chat_member": {"status": old}, "new_chat_member": {"status": new}}
        members = {name: member | {"user": bot, "until_date": 0} for name, member in members.items()}
        sender = {"id": user, "is_bot": False, "first_name": "User"}
        telegram.push(my_chat_member={"chat": {"id": user, "type": "private"}, "from": sender, "date": 1, **members})

    await schedule(world, "tea")
    known = len(telegram.messages)
    set_status(77, "kicked", "member")
    set_status(1, "member", "kicked")
    set_status(1, "kicked", "member")
    listing = await telegram.message("· Paused")
    assert len(telegram.messages) == known + 2 and "Resume what you still want" in telegram.messages[known].text
    await press(telegram, listing, "Resume")
    assert statuses(world) == ["active"]
