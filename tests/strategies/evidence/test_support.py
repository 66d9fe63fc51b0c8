import pytest

from strategies.evidence.support import adds_name_or_year, find_support, is_about
from tests.strategies.scripted import passage

BORN = "Ada Reyes (born March 1, 1994) is a singer from St. Louis."
SOLD = "Her first album sold 1.2 million copies."
PRIZES = "She has won twenty-one prizes."
PASSAGES = [passage("Ada Reyes", f"{BORN} {SOLD} {PRIZES}"), passage("Lima", "Lima was founded by Pizarro in 1535.")]


@pytest.mark.parametrize(
    ("question", "answer", "sentence"),
    [
        ("When was Ada Reyes born?", "1 March 1994.", BORN),
        ("When was Ada Reyes born?", "1994-03-01", BORN),
        ("When was Ada Reyes born?", "01.03.1994", BORN),
        ("When was Ada Reyes born?", "Reportedly on Mar. 1st, 1994 [1]", BORN),
        ("艾达·雷耶斯何时出生？", "她出生于1994年3月1日。", BORN),
        ("How many copies did Ada Reyes sell?", "About 1,200,000.", SOLD),
        ("她的专辑卖了多少张？", "卖了120万张。", SOLD),
        ("How many prizes has Ada Reyes won?", "21", PRIZES),
        ("What is Ada Reyes?", "She is a singer.", BORN),
    ],
)
def test_a_right_answer_passes_however_it_is_written(question, answer, sentence):
    assert find_support(question, answer, PASSAGES).sentence == sentence


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("When was Ada Reyes born?", "1 May 1994."),
        ("艾达·雷耶斯何时出生？", "她出生于1995年3月1日。"),
        ("Where is Ada Reyes from?", "Chicago."),
        ("How many copies did Ada Reyes sell?", "1.2 billion."),
        ("What is Ada Reyes?", "She is a painter."),
        ("Did Ada Reyes win a Nobel prize?", "Yes."),
        ("Which county is Ada Reyes from?", "Reyes County."),
    ],
)
def test_a_wrong_answer_finds_no_support(question, answer):
    assert find_support(question, answer, PASSAGES) is None


def test_a_passage_about_something_else_is_told_apart():
    assert [is_about("Who taught Ada Reyes?", passage) for passage in PASSAGES] == [True, False]
    assert is_about("谁教了Ada？", PASSAGES[1])


def test_chinese_is_checked_against_chinese():
    passages = [passage("围城", "《围城》是一部小说。作者是钱锺书。")]
    assert find_support("《围城》的作者是谁？", "是钱锺书。", passages).sentence == "作者是钱锺书。"
    assert find_support("《围城》的作者是谁？", "是鲁迅先生。", passages) is None


def test_a_text_may_work_out_numbers_but_not_add_names_or_years():
    original = " ".join(passage.text for passage in PASSAGES)
    assert not adds_name_or_year("Therefore Lima was 459 when Ada Reyes was born.", original)
    assert adds_name_or_year("Lima was founded in 1783.", original)
    assert adds_name_or_year("It was founded by Bolívar.", original)


def test_no_sentence_stands_for_a_very_long_answer():
    assert find_support("Who is Ada Reyes?", f"{BORN} " * 2, PASSAGES)
    assert find_support("Who is Ada Reyes?", f"{BORN} " * 200, PASSAGES) is None
