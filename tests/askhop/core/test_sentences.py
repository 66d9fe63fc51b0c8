import pytest
from babel.dates import get_month_names

from askhop.core.sentences import is_sentence_end, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lind met John F. Kell in St. Louis.", "Was it on Mar. 1?", "No.", "It was 2.5 days later."],
        ["She said “Stop.”", "He did. [1][2]", "12 others, e.g. the mayor, did not."],
        ["Wir kommen am 26. Oktober an.", "Er wird 26.", "Maike kam 2026.", "Oktober ist kalt."],
        ["It is 21°C.", "Bake at 350 °F.", "It takes 12 V.", "In 1925 F. Scott lived at 45 N. Main Street."],
        ["1. Buy flour.", "Bake it!"],
        ["他说：“好。”", "我们走吧！"],
        ["Это т. е. мост.", "यह पुल है।", "هل هو جسر؟", "Yes."],
    ],
)
@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_text_splits_into_its_sentences(sentences, gap):
    assert split_sentences(gap.join(sentences)) == sentences


@pytest.mark.parametrize("locale", ["cs", "da", "de", "de_AT", "en", "et", "fi", "gsw", "hr", "lb", "lv", "sk", "sr"])
@pytest.mark.parametrize("width", ["wide", "abbreviated"])
def test_a_day_stays_with_its_month(locale, width):
    for month in get_month_names(width, locale=locale).values():
        assert len(split_sentences(f"Am 3. {month.rstrip('.')} oder 26. {month}")) == 1


@pytest.mark.parametrize(
    ("rest", "ends"),
    [("", True), ("**. Next", True), ("。好", True), (" \nmore", True), (".5 m", False), (", so", False)],
)
def test_a_position_ends_a_sentence_if_only_closing_marks_follow(rest, ends):
    assert is_sentence_end(f"It fell{rest}", len("It fell")) == ends
