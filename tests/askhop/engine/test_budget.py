import pytest

from askhop.api import ask_at
from askhop.core.context import OutOfBudget, Strategy
from askhop.core.model import ModelRequest, Usage
from askhop.core.records import Message
from askhop.engine.budget import Budget, to_limits
from askhop.engine.feature import Bundle
from askhop.engine.result import Silent
from askhop.settings import BudgetSettings


def count_rounds(history_tokens, result_tokens, cache_price):
    """Loop as the agent does until the budget ends, and return the rounds and the bill. A character is a token."""
    budget, rounds, bill, cached = Budget(to_limits(BudgetSettings())), 0, 0, 0
    messages = [Message("user", "h" * history_tokens, optional=True), Message("user", "Why?")]
    with pytest.raises(OutOfBudget):
        while True:
            budget.start_call()
            size = sum(len(message.content) for message in messages)
            counted = round(size - cached * (1 - cache_price))
            budget.end_call(ModelRequest(messages), Usage(size, counted_tokens=counted))
            messages.append(Message("tool", str(rounds).ljust(result_tokens)))
            rounds, bill, cached = rounds + 1, bill + counted, size
    return rounds, bill


def test_history_does_not_count_and_a_long_cached_conversation_gets_its_rounds():
    assert count_rounds(90_000, 8000, cache_price=0.1)[0] >= 8


@pytest.mark.parametrize("history_tokens", [0, 50_000])
def test_input_that_is_sent_again_at_full_price_ends_the_loop(history_tokens):
    rounds, bill = count_rounds(history_tokens, 4000, cache_price=1)
    assert rounds >= 4 and bill <= 3.2 * BudgetSettings().tokens


async def test_a_strategy_that_loops_is_billed_about_three_times_the_budget_and_still_answers(world):
    async def loop(question, ctx):
        while True:
            await ctx.ask([Message("user", "word " * 1500)])

    world.configure(budget={"tokens": 5000, "calls": 100})
    async with world.app() as app:
        app.features = [*app.features, Bundle([Strategy("loop", "Loop", loop)])]
        result = await ask_at(app, "here", "Why?", "loop", Silent())
    assert (result.answer, "out_of_budget" in result.notices) == ("OK.", True)
    assert 12_000 < result.input_tokens < 17_000
