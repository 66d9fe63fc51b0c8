from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.text.tokens import estimate, fit, size
from strategies.records import Message

SYSTEM, QUESTION = Message("system", "Be brief."), Message("user", "And now?")


def exchange(word):
    return [Message(role, f"{word} " * 50, optional=True) for role in ("user", "assistant")]


def test_digits_and_other_scripts_cost_more_than_english():
    assert estimate("word " * 20) < 30
    assert estimate("北京" * 50) >= 100
    assert estimate("12" * 50) >= 100


def test_a_prompt_that_just_fits_is_left_alone():
    prompt = [SYSTEM, *exchange("old"), QUESTION]
    assert fit(prompt, size(prompt)) == prompt


def test_the_oldest_exchange_goes_first_and_whole():
    prompt = [SYSTEM, *exchange("old"), *exchange("new"), QUESTION]
    assert fit(prompt, size(prompt) - 1) == [SYSTEM, *exchange("new"), QUESTION]


def test_a_long_message_loses_its_middle_and_short_ones_nothing():
    system, long = fit([SYSTEM, Message("user", f"A report. {'filler ' * 5000}Who wrote it?")], 200)
    assert system == SYSTEM
    assert long.content.startswith("A report.") and long.content.endswith("Who wrote it?")
    assert "[…]" in long.content
    assert 150 < size([system, long]) <= 200


def test_an_impossible_limit_still_gives_a_prompt():
    assert fit([SYSTEM, *exchange("old"), QUESTION], 0) == [SYSTEM, QUESTION]


texts = st.builds(lambda text, times: text * times, st.text("ab 1北😀\n", max_size=8), st.integers(0, 300))
messages = st.builds(Message, st.sampled_from(["user", "assistant"]), texts, st.booleans())


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(messages, max_size=8), st.integers(200, 3000))
def test_any_prompt_fits_and_keeps_its_required_messages(prompt, tokens):
    fitted = fit(prompt, tokens)
    assert size(fitted) <= tokens
    assert [m.role for m in fitted if not m.optional] == [m.role for m in prompt if not m.optional]
