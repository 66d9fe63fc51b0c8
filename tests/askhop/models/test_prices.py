import pytest

from askhop.core.model import Usage
from askhop.models.prices import look_up_price, price_call
from askhop.settings import ModelSettings

CACHED = Usage(input_tokens=100_000, output_tokens=1000, cached_tokens=80_000, cache_write_tokens=10_000)
HOME = "http://127.0.0.1:11434/v1"


@pytest.mark.parametrize(
    ("settings", "cost", "counted"),
    [
        # Luna's input costs $0.10, a read a tenth of that, a write a quarter more, and its output $0.50.
        ({}, 0.00355, 31_500),
        ({"base_url": "https://proxy.example/v1"}, 0.00355, 31_500),
        ({"input_price": 1, "output_price": 2}, 0.0325, 31_500),
        ({"name": "home-made", "base_url": HOME}, 0, 29_000),
        ({"name": "deepseek-r1:8b", "base_url": HOME}, 0, 29_000),
        ({"local": True}, 0, 0),
    ],
)
def test_a_call_costs_its_price_and_cached_input_counts_by_it(settings, cost, counted):
    spent = price_call(ModelSettings(**settings), CACHED)
    assert (spent.tokens, spent.cached_tokens, spent.cache_write_tokens) == (101_000, 80_000, 10_000)
    assert (spent.cost, spent.counted_tokens) == (pytest.approx(cost), counted)


def test_a_server_that_reports_more_cached_tokens_than_input_earns_no_credit():
    assert price_call(ModelSettings(), Usage(1000, 0, cached_tokens=5000, cache_write_tokens=10)).counted_tokens == 100


def test_speech_is_priced_by_the_second():
    price = look_up_price("gpt-transcribe", "https://api.openai.com/v1", audio_seconds=60, input_audio_seconds=60)
    assert sum(price) == pytest.approx(0.0045)
