import time
from dataclasses import replace

from askhop.core.records import Message
from askhop.core.tokens import size
from askhop.engine import lifecycle
from askhop.engine.result import Silent
from askhop.features.memory.summary import update_summary
from memory import conversations, turns
from memory.search import index
from tests.conftest import on_both

pytestmark = on_both


async def stored(db, text, answer="", **fields):
    question = turns.Question(
        memory_owner="s", chat_key="p", asker="1", question=text, strategy="chat", day="2026-01-02", **fields
    )
    turn = await turns.add(db, question)
    if answer:
        await turns.change(db, turn.id, status="answered", answer=answer)
    return replace(turn, answer=answer)


async def test_a_thousand_turns_fit_a_small_context_and_the_third_is_still_found(world):
    world.configure(model={"context_tokens": 4096})
    del world.model.background["summary"]
    async with world.app() as app:
        async with app.database.write() as db:
            past = [
                await stored(
                    db, "My locker number is 4417." if n == 3 else f"Tell me about item {n}.", "Well, well. " * 40
                )
                for n in range(1, 1001)
            ]
            await index.add(db, map(index.entry_of, past))
            turn = await stored(db, "What is my locker number?")
        world.model.script("They went through many items.")
        await update_summary(app.database, app.model_for("1", ""), past[-1], app.settings.budget.tokens)
        await lifecycle.answer(app, turn, Silent())
    for request in world.model.requests:
        assert size([Message(**message) for message in request["messages"]]) + request["max_tokens"] <= 4096
    assert all(text in world.model.prompts[-1] for text in ("4417", "item 1000", "They went through many items."))


async def test_six_idle_hours_start_a_new_entry_and_recent_turns_carry_over(world):
    async with world.app() as app:
        async with app.database.write() as db:
            await stored(db, "Yesterday's topic", "Fine.", asked_at=time.time() - 12 * 3600)
            await stored(db, "And its sequel", "Fine.", asked_at=time.time() - 6.1 * 3600)
            turn = await stored(db, "Go on")
            assert [c.title for c in await conversations.recent(db, "s")] == ["Go on", "Yesterday's topic"]
        await lifecycle.answer(app, turn, Silent())
    assert [m["content"].partition("\n\n")[2] for m in world.model.requests[0]["messages"][1::2]] == [
        "Yesterday's topic",
        "And its sequel",
        "Go on",
    ]
