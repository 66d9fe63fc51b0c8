"""A conversation is kept as the model saw it, so a follow-up needs no second look and its prompt starts alike."""

import json
import re
import time

import pytest
from sqlalchemy import update

from askhop.api import ask_at, post_process_at
from askhop.core.records import Observation, Passage, Source
from askhop.core.tool import Tool
from askhop.engine import lifecycle
from askhop.engine.feature import Bundle, Channel
from askhop.engine.result import Silent
from memory import conversations, schema, turns
from memory.forgetting import erasure, purge
from memory.turn_records import Origin, Run
from tests.conftest import on_both
from tests.servers.model import Calls, Error, Stream

MILL, BRIDGE, FERRY = (Source(name, f"https://{name.lower()}.example/") for name in ("Mill", "Bridge", "Ferry"))
TEXTS = {MILL: "The mill was built in 1802.", BRIDGE: "The bridge is 91 metres long.", FERRY: "The ferry runs hourly."}


async def look(name: str, words: int = 0):
    source = next(source for source in TEXTS if source.title == name)
    return Observation("", (Passage(TEXTS[source] + " Much else is told here." * (words // 5), source),))


async def ticket():
    return "Created ticket with id TK-88213"


@pytest.fixture
async def app(world):
    world.configure(model={"context_tokens": 200_000})
    async with world.app() as app:
        looking = Tool("look", "Looks.", look, read_only=True, output="source")
        app.features.append(Bundle(tools=[looking, Tool("ticket", "Opens a ticket.", ticket, approval="never")]))
        yield app


@pytest.fixture
def say(world, app):
    async def say(text, *replies, strategy=None, **options):
        world.model.script(*replies)
        result = await ask_at(app, "here", text, strategy, Silent(), before_check=lambda _: None, **options)
        await post_process_at(app, "here", Channel())
        assert result.status == "answered" or isinstance(replies[-1], Error), result.error
        return result

    return say


def looks(*names, words=0):
    return Calls(*(("look", {"name": name, "words": words}) for name in names))


def shared_start(world):
    """Return the share of the last request that is the same as the start of the one before it."""
    before, last = (json.dumps([body.get("tools"), body["messages"]]) for body in world.model.requests[-2:])
    return next((n for n, (a, b) in enumerate(zip(before, last, strict=False)) if a != b), len(before)) / len(last)


def cite(*titles):
    """Reply with the numbers that the prompt gives these sources."""

    def reply(body):
        prompt = "\n".join(message["content"] or "" for message in body["messages"])
        numbers = {title: re.search(rf"\[(\d+)\] {title}", prompt)[1] for title in titles}
        return " ".join(f"{TEXTS[s][:-1]} [{numbers[s.title]}]." for t in titles for s in TEXTS if s.title == t)

    return reply


async def let_hours_pass(app, hours):
    async with app.database.write() as db:
        await db.execute(update(schema.turns).values(asked_at=schema.turns.c.asked_at - hours * 3600))
        await db.execute(update(schema.conversations).values(updated_at=time.time() - hours * 3600))


@on_both
async def test_a_page_is_still_there_two_turns_later_and_the_prompt_has_only_grown(world, say):
    await say("Tell me of the mill.", looks("Mill", words=500), "Intermediate answer: Old. [1]\nIt is old [1].")
    await say("Thanks.", "Gladly.")
    assert shared_start(world) > 0.85
    result = await say("When exactly?", cite("Mill"))
    assert (result.sources, len(world.model.requests)) == ((MILL,), 4)
    assert world.model.requests[-1]["messages"][:-2] == world.model.requests[-2]["messages"]
    assert "Intermediate answer: Old. [1]\n\nIt is old [1]." in world.model.prompts[-1]
    assert TEXTS[MILL] in json.dumps(world.model.background_requests["judge"][-1])


async def test_a_file_stays_on_its_message_through_reminders_and_its_pages_can_be_cited(world, app, say, tmp_path):
    file = tmp_path / "lease.txt"
    file.write_text("The rent is 740 a month. " + "The tenant keeps the garden in order. " * 300)
    await say("What is this?", "A lease [1].", files=[file])
    async with app.database.write() as db:
        for number in range(8):
            origin = Origin(run=Run(1, "remind", time.time()))
            common = {"memory_owner": "terminal", "chat_key": "here", "asker": "terminal", "day": "2026-03-02"}
            question = turns.Question(**common, question="Due", strategy="", origin=origin)
            await lifecycle.submit_answered(db, question, f"Stretch {number}")
    await say("Nice.", "Indeed.")
    assert shared_start(world) > 0.85
    result = await say("And the rent?", "It is 740 a month [1].")
    assert shared_start(world) > 0.85 and result.sources == (Source("lease.txt"),)
    assert world.model.prompts[-1].count("The rent is 740") == 1
    assert [message["role"] for message in world.model.requests[-1]["messages"]].count("assistant") == 2
    assert "you sent this reminder: Stretch 7" in world.model.prompts[-1]


@pytest.mark.parametrize("hours", [0, 7])
async def test_an_earlier_source_and_a_new_one_are_both_cited_rightly(world, app, say, hours):
    await say("Sights?", looks("Mill", "Bridge"), cite("Bridge", "Mill"))
    await let_hours_pass(app, hours)
    result = await say("Again, with the ferry.", looks("Ferry"), cite("Bridge", "Ferry"))
    marks = [int(number) for number in re.findall(r"\[(\d+)\]", result.answer)]
    assert [result.sources[number - 1] for number in marks] == [BRIDGE, FERRY]


@pytest.mark.parametrize("strategy", ["chat", "cot"])
async def test_a_strategy_without_tools_can_cite_the_last_answers_sources(say, strategy):
    await say("Sights?", looks("Mill", "Bridge"), cite("Mill", "Bridge"))
    assert (await say("In short.", cite("Bridge"), strategy=strategy)).sources == (BRIDGE,)


async def test_marks_of_an_answers_own_are_not_taken_for_earlier_sources(say):
    await say("The mill?", looks("Mill"), cite("Mill"))
    result = await say("Show me how footnotes look.", "Like this [1], and this [2].")
    assert (result.answer, result.sources) == ("Like this [1], and this [2].", ())


async def test_after_six_idle_hours_only_what_acted_stays_and_the_rest_can_be_had_again(world, app, say):
    await say("Look, and open a ticket.", looks("Mill"), Calls(("ticket", {})), "Done.")
    await let_hours_pass(app, 7)
    await say("When was it built?", Calls(("recall", {"result": "1.0"})), cite("Mill"))
    assert "TK-88213" in world.model.prompts[-2] and "1802" not in world.model.prompts[-2]
    assert 'recall with result "1.0"' in world.model.prompts[-2] and "1802" in world.model.prompts[-1]


async def test_a_call_that_only_read_becomes_a_stub_though_its_tool_can_act(world, app, say):
    async def tickets(action: str):
        return f"Did {action} TK-88213"

    tool = Tool("tickets", "Lists.", tickets, by_call=lambda call: {"read_only": call["action"] == "list"})
    app.features.append(Bundle(tools=[tool]))
    await say("Which are open?", Calls(("tickets", {"action": "list"})), "One.")
    await let_hours_pass(app, 7)
    await say("And now?", "The same.")
    assert "TK-88213" not in world.model.prompts[-1]


async def test_a_call_that_acted_and_said_nothing_stays_too(world, app, say):
    async def ring():
        return ""

    app.features.append(Bundle(tools=[Tool("ring", "Rings the bell.", ring)]))
    await say("Ring the bell.", Calls(("ring", {})), "Done.")
    await let_hours_pass(app, 7)
    await say("Did you ring?", "Yes.")
    assert "There was no output." in world.model.prompts[-1]


async def test_so_does_a_call_that_may_have_acted(world, app, say):
    async def ring():
        return Observation("The bell gave no reply.", failed=True, uncertain=True)

    app.features.append(Bundle(tools=[Tool("ring", "Rings the bell.", ring)]))
    await say("Ring the bell.", Calls(("ring", {})), "I cannot tell.")
    await let_hours_pass(app, 7)
    await say("Did you ring?", "Perhaps.")
    assert "Do not repeat it." in world.model.prompts[-1]


async def test_another_memory_cannot_have_a_result(world, app, say):
    await say("The mill?", looks("Mill"), "Seen.")
    question = turns.Question(
        memory_owner="user:2", chat_key="2", asker="2", question="Get it.", strategy="agent", day="2026-03-02"
    )
    async with app.database.write() as db:
        turn = await lifecycle.submit(db, question)
    world.model.script(Calls(("recall", {"result": "1.0"})), "No.")
    await lifecycle.answer(app, turn, Silent())
    assert "No such result" in world.model.prompts[-1] and "1802" not in world.model.prompts[-1]


async def test_old_results_become_stubs_in_one_large_step(world, say):
    whole = []
    for number in range(8):
        await say(f"Page {number}?", looks("Mill", words=4000 + 5 * number), "Read.")
        results = [message["content"] for message in world.model.requests[-2]["messages"] if message["role"] == "tool"]
        whole.append(sum("1802" in result for result in results))
    assert whole == [0, 1, 2, 3, 4, 2, 3, 4]


async def test_what_a_failed_turn_did_is_known_to_the_next(world, say):
    await say("Open a ticket.", Calls(("ticket", {})), Error(400, "No."))
    await say("Did it work?", "Yes.")
    assert "TK-88213" in world.model.prompts[-1]


async def test_a_text_strategy_gets_no_tool_messages_but_has_the_time_and_the_last_steps(world, say):
    await say("Open a ticket.", Calls(("ticket", {})), "Done.")
    await say("Which id?", "So the final answer is: TK.", strategy="selfask")
    assert "tool" not in [message["role"] for message in world.model.requests[-1]["messages"]]
    assert re.search(r"Local time: \w+ [\d-]+ \d\d:\d\d", world.model.prompts[-1])
    assert "TK-88213" in world.model.prompts[-1]


async def fill(app, count, answer="Noted."):
    common = {"memory_owner": "terminal", "chat_key": "here", "asker": "terminal", "day": "2026-03-02"}
    async with app.database.write() as db:
        for number in range(count):
            await lifecycle.submit_answered(
                db, turns.Question(**common, question=f"Q{number}.", strategy="chat"), answer
            )


async def test_nothing_is_summarised_while_it_fits(world, app, say):
    await fill(app, 150)
    await say("And now?", "Fine.")
    assert "Q0." in world.model.prompts[-1] and not world.model.background_requests["summary"]


async def test_a_summary_that_is_cut_short_changes_nothing_and_is_written_later(world, app, say):
    await fill(app, 70, "Well, well. " * 200)
    world.model.background["summary"] = Stream(["The budget is"], finish="length")
    await say("One.", "Fine.")
    world.model.background["summary"] = "The budget is 900."
    await say("Two.", "Fine.")
    assert (
        "The budget is" not in world.model.prompts[-1] and "Earlier messages were left out" in world.model.prompts[-1]
    )
    assert "Q0." in json.dumps(world.model.background_requests["summary"][-1])
    await say("Three.", "Fine.")
    await say("Four.", "Fine.")
    assert "The budget is 900." in world.model.prompts[-1] and "were left out" not in world.model.prompts[-1]
    assert len(world.model.background_requests["summary"]) == 2 and shared_start(world) > 0.95


async def test_what_was_recalled_stays_on_its_message_until_it_is_erased(world, app, say):
    await say("The cellar key hangs behind the boiler.", "Noted.")
    await say("Where is the cellar key?", Calls(("recall", {"query": "cellar key"})), "I found it.", afresh=True)
    await say("Is the cellar key heavy?", "No.")
    assert world.model.prompts[-1].count("behind the boiler") == 2 and shared_start(world) > 0.85
    async with app.database.write() as db:
        await erasure.delete_conversation(db, await conversations.get(db, 1))
    await purge.finish_erasures(app.database)
    await say("And the cellar key now?", "Who knows.")
    assert "boiler" not in world.model.prompts[-1]
    assert not any(b"boiler" in file.read_bytes() for file in app.settings.data_dir.glob("askhop.db*"))
