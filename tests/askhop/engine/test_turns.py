"""A turn through the real agent, with no front."""

import asyncio
from datetime import datetime

import pytest

import askhop
from askhop.api import ask_at
from askhop.core.records import Message, ToolCall
from askhop.engine import lifecycle
from askhop.engine.journal import make_digest
from askhop.engine.result import Silent
from memory import turns
from tests.bot.conftest import TWO_HOPS, self_ask
from tests.conftest import on_both
from tests.servers.model import Hang, Stream

pytestmark = pytest.mark.usefixtures("migrated")


async def test_the_public_interface_answers_a_question(world):
    world.model.respond = self_ask
    result = await askhop.ask(TWO_HOPS, strategy="selfask", config=world.file)
    assert isinstance(result, askhop.Result)
    assert [source.title for source in result.sources] == ["Skerry Light", "Maren Holt"]


async def test_a_turn_is_stored_whole_and_every_prompt_has_the_date(world):
    world.model.respond = self_ask
    async with world.app() as app:
        result = await ask_at(app, "here", TWO_HOPS, "selfask", Silent())
        async with app.database.read() as db:
            turn = await turns.get(db, 1)
    assert askhop.Result.of(turn) == result
    assert (turn.strategy, len(turn.steps), turn.calls) == ("selfask", 2, 6)
    assert turn.input_tokens > turn.output_tokens > 0
    assert all(datetime.now().astimezone().date().isoformat() in prompt for prompt in world.model.prompts)


async def test_only_retrieved_sources_are_cited_and_code_is_left_alone(world):
    world.model.script(*[self_ask] * 5, "Bergen [2][9], says [4, 1]. See `rows[9]`, a[5] in [10, 20].")
    result = await askhop.ask(TWO_HOPS, strategy="selfask")
    assert result.answer == "Bergen [2], says [1]. See `rows[9]`, a[5] in [10, 20]."


async def test_brackets_in_an_answer_without_sources_are_plain_text(world):
    world.model.script("The list is [1, 2].")
    assert (await askhop.ask("Which list?")).answer == "The list is [1, 2]."


@pytest.mark.parametrize("budget", [{"calls": 4}, {"tokens": 480}])
async def test_a_turn_that_runs_out_of_budget_answers_from_its_findings_and_says_so(world, budget):
    world.configure(budget=budget)
    world.model.respond = lambda body: (
        "So far: Holt." if "Notes:" in body["messages"][-1]["content"] else self_ask(body)
    )
    result = await askhop.ask(TWO_HOPS, strategy="selfask")
    assert result.answer == "So far: Holt." and len(world.model.requests) <= budget.get("calls", 6)
    assert "out_of_budget" in result.notices
    assert "built by Maren Holt" in world.model.prompts[-1]
    assert "running" not in [step.status for step in result.steps]


async def test_thinking_reaches_neither_the_answer_nor_the_stored_turn(world):
    world.model.script(Stream(["<thi", "nk>a secret plan</th", "ink>Hello."], reasoning="another secret"))
    async with world.app() as app:
        assert (await ask_at(app, "here", "Hi", "auto", Silent())).answer == "Hello."
        async with app.database.read() as db:
            turn = await turns.get(db, 1)
    assert turn.answer == "Hello." and "secret" not in repr(turn)


async def test_a_reply_that_hits_the_cap_says_so(world):
    world.model.script(Stream(["It was a dark and"], finish="length"))
    assert (await askhop.ask("A story")).notices == ("cut_short",)


async def test_a_question_too_long_for_the_model_is_refused_without_a_call(world):
    world.configure(model={"context_tokens": 1000})
    result = await askhop.ask("word " * 1000)
    assert "too long" in result.error
    assert world.model.requests == []


async def pending_turn(app, **changes):
    question = turns.Question(
        memory_owner="s", chat_key="p", asker="1", question="Hi", strategy="chat", day="2026-01-02"
    )
    async with app.database.write() as db:
        turn = await turns.add(db, question)
        await turns.change(db, turn.id, question="Hi", **changes)
        return await turns.get(db, turn.id)


@pytest.mark.parametrize(("attempts", "status"), [(3, "answered"), (4, "failed")])
async def test_a_turn_is_taken_up_again_three_times_at_most(world, attempts, status):
    async with world.app() as app:
        result = await lifecycle.answer(app, await pending_turn(app, attempts=attempts), Silent())
    assert result.status == status
    assert ("given it up" in result.error) == (status == "failed")


async def test_a_shutdown_does_not_count_against_a_turn(world):
    world.model.script(Hang())
    async with world.app() as app:
        turn = await pending_turn(app)
        task = asyncio.create_task(lifecycle.answer(app, turn, Silent()))
        await world.until(lambda: world.model.open)
        task.cancel()
        await asyncio.wait([task])
        async with app.database.read() as db:
            turn = await turns.get(db, turn.id)
    assert (turn.status, turn.attempts) == ("pending", 0)


@on_both
@pytest.mark.parametrize("ends", ["cancelled", "answered"])
async def test_a_run_that_another_worker_has_overtaken_changes_nothing(world, ends):
    world.model.script(late := Hang(then="Stale."), "Fresh.")
    async with world.app() as app:
        async with app.database.write() as db:
            turn = await turns.add(
                db,
                turns.Question(
                    memory_owner="a", chat_key="a", asker="a", question="Hi", strategy="chat", day="2026-01-01"
                ),
            )
        overtaken = asyncio.create_task(lifecycle.answer(app, turn, Silent()))
        await world.until(lambda: world.model.open)
        fresh = await lifecycle.answer(app, turn, Silent())
        overtaken.cancel() if ends == "cancelled" else late.release.set()
        await asyncio.wait([overtaken])
        async with app.database.read() as db:
            assert askhop.Result.of(await turns.get(db, turn.id)) == fresh
    assert fresh.answer == "Fresh." and (overtaken.cancelled() or overtaken.result().status == "stopped")


async def test_half_a_surrogate_pair_in_a_search_result_costs_no_answer(world):
    world.model.respond = self_ask
    world.search.pages = [page | {"text": page["text"] + " \ud83d"} for page in world.search.pages]
    result = await askhop.ask(TWO_HOPS, strategy="selfask", config=world.file)
    assert [source.title for source in result.sources] == ["Skerry Light", "Maren Holt"] and "\ufffd" in str(
        world.model.prompts
    )


def test_a_calls_key_depends_on_all_its_values_and_not_on_their_order():
    def calling(arguments):
        return [Message("assistant", "", tool_calls=(ToolCall("1", "search", arguments),))]

    assert make_digest(("tool", {"a": 1, "b": 2})) == make_digest(("tool", {"b": 2, "a": 1}))
    assert make_digest(calling("Oslo")) == make_digest(calling("Oslo")) != make_digest(calling("Bergen"))
