"""This runs every strategy on a real model. A tiny one is the hardest test of parsers, so only the form is checked."""

import os

import pytest

import askhop
from strategies.registry import BUILT_IN
from tests.bot.conftest import TWO_HOPS

pytestmark = pytest.mark.model


@pytest.mark.parametrize("strategy", [strategy.name for strategy in BUILT_IN])
async def test_a_real_model_gets_to_an_answer_within_budget(world, strategy):
    model = {"base_url": os.environ["TEST_MODEL_URL"], "name": os.environ["TEST_MODEL_NAME"]}
    world.configure(model={**model, "temperature": 0, "answer_tokens": 200}, budget={"calls": 8})
    world.configure(evidence={"check": "rules"})  # A judge's calls lie outside the budget.
    result = await askhop.ask(TWO_HOPS, strategy=strategy)
    assert (result.status, result.error) == ("answered", "")
    assert result.answer.strip()
    assert 1 <= result.calls <= 8
    assert result.input_tokens > 0
