import re
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.records import Message, ToolCall
from askhop.core.tokens import TURNS_NOTE, assume_foreign_cost, estimate_tokens, fit, shorten, size

SYSTEM, QUESTION = Message("system", "Be brief."), Message("user", "And now?")


def exchange(word):
    return [Message(role, f"{word} " * 50, optional=True) for role in ("user", "assistant")]


def look_up(word, optional=False):
    call = Message("assistant", "", optional, tool_calls=(ToolCall(word, "search", "{}"),))
    return [call, Message("tool", f"{word} " * 500, tool_call_id=word)]


def noted(message):
    return replace(message, content=TURNS_NOTE + message.content)


def test_digits_and_other_scripts_cost_more_than_english():
    assert estimate_tokens("word " * 20) < 30
    assert estimate_tokens("北京" * 50) >= 100
    assert estimate_tokens("12" * 50) >= 100


def test_the_first_guess_counts_russian_at_half_of_chinese_and_the_cost_leaves_english_alone():
    english, russian, chinese = "word" * 250, "мост" * 250, "北京" * 500
    assert [estimate_tokens(text) for text in (english, russian, chinese)] == [251, 501, 1001]
    with assume_foreign_cost(0.6):
        assert [estimate_tokens(text) for text in (english, russian, chinese)] == [251, 301, 601]


def test_a_prompt_that_just_fits_is_left_alone():
    prompt = [SYSTEM, *exchange("old"), QUESTION]
    assert fit(prompt, size(prompt)) == prompt


def test_the_oldest_exchange_goes_first_and_whole():
    prompt = [SYSTEM, *exchange("old"), *exchange("new"), QUESTION]
    asked, answered = exchange("new")
    assert fit(prompt, size(prompt) - 1) == [SYSTEM, noted(asked), answered, QUESTION]


def test_old_results_are_shortened_before_any_turn_is_dropped_and_the_newest_last():
    prompt = [SYSTEM, *exchange("old"), QUESTION, *look_up("first"), *look_up("second")]
    *start, first, _, second = fitted = fit(prompt, size(prompt) - 300)
    assert (start, second) == (prompt[:5], prompt[-1])
    kept, note = first.content.split("\n")
    assert prompt[5].content.startswith(kept) and note.startswith(f"[{len(prompt[5].content) - len(kept):,} of ")
    assert size(fitted) <= size(prompt) - 300
    *start, second = fit(prompt, 600)
    assert [message.role for message in start] == ["system", "user", "assistant", "tool", "assistant"]
    assert second.content.startswith("second") and "left out" in second.content


def test_calls_and_images_count_and_images_do_not_squeeze_out_the_question():
    call = Message("assistant", "", tool_calls=(ToolCall("1", "python", "code " * 400),))
    photos = Message("user", "What is in these photos? " * 10, images=("data:",) * 8)
    assert size([call]) > 400 and size([photos]) > 4000
    assert fit([photos], 3000) == [photos]


def test_a_long_message_loses_its_middle_and_short_ones_nothing():
    system, long = fit([SYSTEM, Message("user", f"A report. {'filler ' * 5000}Who wrote it?")], 200)
    assert system == SYSTEM
    assert long.content.startswith("A report.") and long.content.endswith("Who wrote it?")
    assert "characters left out" in long.content
    assert 150 < size([system, long]) <= 200


def test_an_impossible_limit_still_gives_a_prompt():
    system, question = fit([SYSTEM, *exchange("old"), QUESTION], 0)
    assert system == SYSTEM and question.content.endswith(QUESTION.content)


texts = st.builds(lambda text, times: text * times, st.text("ab 1北😀\n", max_size=8), st.integers(0, 300))
messages = st.builds(Message, st.sampled_from(["user", "assistant"]), texts, st.booleans())


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), max_size=4), st.integers(0, 4000))
def test_a_call_is_never_parted_from_its_result(turns, tokens):
    prompt = [SYSTEM]
    for turn, (optional, count) in enumerate(turns):
        asked, answered = (replace(message, optional=optional) for message in exchange("word"))
        prompt += [asked, *(message for n in range(count) for message in look_up(f"r{turn}{n}", optional)), answered]
    fitted = fit(prompt, tokens)
    assert [call.id for m in fitted for call in m.tool_calls] == [m.tool_call_id for m in fitted if m.role == "tool"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(messages, max_size=8), st.integers(200, 3000))
def test_any_prompt_fits_and_keeps_its_required_messages(prompt, tokens):
    fitted = fit(prompt, tokens)
    assert size(fitted) <= tokens
    assert [m.role for m in fitted if not m.optional] == [m.role for m in prompt if not m.optional]


@settings(derandomize=True, deadline=None, database=None)
@given(texts, st.integers(25, 500), st.booleans())
def test_a_shortened_text_fits_and_says_exactly_how_much_is_missing(text, tokens, keep_end):
    shortened = shorten(text, tokens, keep_end=keep_end)
    assert estimate_tokens(shortened) <= tokens
    if estimate_tokens(text) <= tokens:
        assert shortened == text
    else:
        start, count, end = re.split(r"\s\[(?:… )?([\d,]+) (?:of [\d,]+ )?characters left out(?: …] |])", shortened)
        assert text.startswith(start) and text.endswith(end) and (keep_end or not end)
        assert len(start) + int(count.replace(",", "")) + len(end) == len(text)


def test_with_no_room_the_note_stands_alone_unless_the_text_is_shorter():
    assert shorten("word " * 100, 0, keep_end=False) == "\n[500 of 500 characters left out]"
    assert shorten("Two words", 0) == "Two words"
