"""The channel serves strategies, tools and announcements that no face knows, by what they declare."""

from collections import Counter

import pytest

from askhop.features.memory.feature import Memory
from bot.telegram.features import FACES
from tests.bot.conftest import answer_to, next_answer, reply_to, running, tool_results
from tests.bot.telegram.features.test_history import labels
from tests.bot.telegram.features.test_reruns import pressed
from tests.servers.model import Calls, Hang

EXTENSION = """
import askhop

async def run_survey(question, ctx):
    first = await ctx.ask([askhop.Message("user", question)])
    ctx.emit(askhop.Step("Harbour", "Dover", first))
    return askhop.Answer(await ctx.ask([askhop.Message("user", "And the rest?")]))

async def run_muse(question, ctx):
    ctx.emit(askhop.Step("Thought", "Perhaps Dover."))
    return askhop.Answer("To Dover.")

async def high_tide(harbour: str):
    return "11:15"

survey = askhop.Strategy("survey", "Survey", run_survey, own_queue=True, can_be_default=False)
muse = askhop.Strategy("muse", "Muse", run_muse, correctable=True)
tides = askhop.Tool("tides", "Gives high tide.", high_tide, step=lambda call: askhop.Step("Tide", call["harbour"]))
"""


@pytest.fixture
async def extended(world):
    (world.folder / "harbours.py").write_text(EXTENSION)
    async with running(world, extend={"modules": ["harbours.py"]}) as telegram:
        yield telegram


def test_no_two_faces_claim_one_command_or_button():
    names = Counter(f"/{name}" for face in FACES for name in face.commands)
    names.update(name for face in FACES for name in face.buttons)
    assert [name for name, count in names.items() if count > 1] == []


async def test_an_operators_long_job_has_a_live_message_and_can_be_told_to_write_now(world, extended):
    telegram = extended
    world.model.script(first := Hang(then="It is busy."), Hang(), "Only Dover was surveyed.")
    telegram.send("/survey the harbours")
    live = await telegram.message("Working…")
    assert labels(live) == ["Stop", "Write it now"]

    first.release.set()
    await telegram.until(lambda: "It is busy." in live.text and len(world.model.requests) == 2)
    assert live.text.startswith("Harbour: Dover") and labels(live) == ["Stop", "Write it now"]
    answer = await pressed(telegram, live, "Write it now")
    assert answer.text.startswith("Only Dover was surveyed.") and "Partial" in answer.text
    assert labels(live) == []

    telegram.press_data(live, "write:1")
    await telegram.until(lambda: "That job is over." in telegram.toasts)
    assert "research" not in " ".join([*telegram.texts(), *filter(None, telegram.toasts)]).lower()


async def test_an_operators_long_jobs_wait_for_each_other_and_stop_by_their_button(world, extended):
    telegram = extended
    world.model.script(Hang(), "Hello to you.")
    telegram.send("/survey the harbours")
    live = await telegram.message("Working…")
    await telegram.until(lambda: world.model.requests)
    assert "one long job for you at a time" in (await reply_to(telegram, "/survey the rivers")).text
    assert (await answer_to(telegram, "/chat Hello")).text.startswith("Hello to you.")

    known = len(telegram.messages)
    telegram.press(live, "Stop")
    assert "Survey" in (await next_answer(telegram, known)).text
    await telegram.until(lambda: live.text == "Stopped.")


async def test_a_groups_admin_may_have_anothers_long_job_written_now(world, extended):
    telegram = extended
    world.model.script(Hang(), "Nothing yet.")
    telegram.send("/survey the harbours", chat=-5, user=2)
    live = await telegram.message("Working…")
    await telegram.until(lambda: world.model.requests)
    telegram.press(live, "Write it now", user=1)
    await telegram.until(lambda: any("or an admin" in toast for toast in filter(None, telegram.toasts)))
    telegram.admins.add(1)
    telegram.press(live, "Write it now", user=1)
    await telegram.message("Nothing yet.")


async def test_a_step_in_an_operators_own_words_can_be_corrected(world, extended):
    telegram = extended
    world.model.script(Calls(("tides", {"harbour": "Dover"})), "At 11:15.", "At 11:40.")
    await answer_to(telegram, "/agent When is high tide?")
    offer = await reply_to(telegram, "It is at 11:40.", reply_to=await telegram.message("Tide: Dover"))
    await pressed(telegram, offer, "Rerun from this step")
    [result] = tool_results(world.model.requests[-1])
    assert "11:40" in result and "11:15" not in result


async def test_a_step_with_no_result_is_not_offered_for_correction(extended):
    telegram = extended
    await answer_to(telegram, "/muse Where to?")
    answer = await answer_to(telegram, "Brest is nicer.", reply_to=await telegram.message("Thought: Perhaps Dover"))
    assert labels(answer) == []


async def test_an_announcement_that_no_face_knows_is_sent_as_its_description(world, telegram, monkeypatch):
    class TideWarning:
        def describe(self, translate):
            return f"The tide is turning ({translate.language})."

    async def follow_up(self, services, turn, channel):
        await channel.announce(TideWarning())

    monkeypatch.setattr(Memory, "follow_up", follow_up)
    await answer_to(telegram, "Hello")
    notice = await telegram.message("The tide is turning (en).")
    assert notice.silent and labels(notice) == []


async def test_a_button_with_no_handler_gets_a_toast(telegram):
    telegram.press_data(await answer_to(telegram, "Hello"), "bygone:1")
    assert await telegram.until(lambda: telegram.toasts) == ["That button no longer works."]
