import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.passages import LENGTH, split_passages
from askhop.core.records import Passage, Source

SOURCE = Source("A page")


def test_a_short_text_is_one_passage_with_its_source_and_date():
    assert split_passages(" Short. ", SOURCE, "2024-01-02") == (Passage("Short.", SOURCE, "2024-01-02"),)


@pytest.mark.parametrize("sentence", ["Dr. J. Smith paid 3.50 for it, and left. ", "他说：“北京是首都，人很多。”"])
def test_passages_end_where_sentences_do(sentence):
    passages = split_passages(sentence * 100, SOURCE)
    assert len(passages) > 1
    assert all(passage.text.endswith(sentence.strip()) for passage in passages)


def test_a_paragraph_end_is_preferred_to_a_later_sentence_end():
    paragraph = ("One more sentence. " * 25).strip()
    assert [passage.text for passage in split_passages(f"{paragraph}\n\n{paragraph}", SOURCE)] == [paragraph] * 2


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.text("ab .!\n。北”", max_size=8), st.integers(1, 400)), max_size=8))
def test_no_text_is_lost_and_no_passage_is_too_long(runs):
    text = "".join(run * times for run, times in runs)
    passages = split_passages(text, SOURCE)
    assert "".join("".join(passage.text for passage in passages).split()) == "".join(text.split())
    assert all(0 < len(passage.text) <= LENGTH for passage in passages)


def test_code_keeps_its_indentation_across_passages():
    code = "def count():" + "\n    total += 1" * 200
    assert "\n".join(passage.text for passage in split_passages(code, SOURCE)) == code
