import pytest
from hypothesis import given
from hypothesis import strategies as st

from askhop.evals.datasets import BUILT_IN, read_questions
from askhop.evals.scorecard import compute_wilson_interval
from askhop.evals.scoring import score

WHERE = "Where was the builder of Skerry Light born?"
COST = "Ann buys 4 lamps and 2 rugs. How much does she pay?"
FIRST = "Which band formed first, Korda or the Lumen Trio?"
OPTIONS = "Which is a fish?\nOptions:\n(A) seal\n(B) pike\n(C) otter"

# A question, its gold answer, replies that are right, and replies that are wrong.
CASES = [
    (
        WHERE,
        "São Tomé",
        [
            "sao tome",
            "She was born in **São Tomé** [1][2].",
            "It was built by Dr. M. Holt. She came from São Tomé.",
            "I am not sure, but I think it was São Tomé.",
            "Holt built it. She was an engineer. She moved often. So she was born in São Tomé.",
            "Some say Lisbon.\n\n**Answer:**\nSão Tomé",
        ],
        [
            "",
            "Tomé",
            "She was born in Lisbon, not São Tomé.",
            "Either Lisbon or São Tomé.",
            "São Tomé, Lisbon or Porto.",
            "Lisbon, Porto, São Tomé, Faro, Braga.",
            "Lisbon Porto São Tomé Faro Braga Tavira",
            "Candidates:\n- São Tomé\n- Lisbon\n- Porto",
            "It could be Lisbon. It could be São Tomé. It could be Porto.",
            "She lived in São Tomé. The answer is Lisbon.",
            "The passages do not say whether she came from São Tomé.",
            "town " * 80 + "São Tomé",
        ],
    ),
    (WHERE, "the U.S.", ["In the US."], ["In Russia."]),
    (WHERE, "Ely, Nevada", ["The builder, Holt, was born in Ely, Nevada, USA."], ["Nevada"]),
    (WHERE, "Ely", ["The builder, Holt, was born in Ely.", "In Ely, White Pine, Nevada, USA."], ["Surely there."]),
    ("他出生在哪里？", "无锡", ["他出生在江苏无锡。[1]"], ["他出生在无为。", "北京、上海、无锡、南京、苏州"]),
    (
        "Are both towns ports?",
        "no",
        ["No.", "**No**, only one is.", "One lies inland, so no.", "The answer is no.", "不是，只有一个。"],
        ["I do not know.", "Not sure.", "Yes, no doubt.", "Yes and no.", "No information is given.", "Nobody knows"],
    ),
    ("Are both towns ports?", "Yes", ["Yes, both are.", "yes they are", "是的，都是。", "True"], ["No.", "Eyes"]),
    (
        COST,
        "18",
        [
            "18",
            "She pays $18.00 for the 4 lamps and 2 rugs.",
            "Lamps cost 4 * 3 = 12. Rugs cost 6. In all 12 + 6 = 18 dollars.",
            "She pays 18, because the lamps cost 12 and the rugs 6.",
            "18.\nThe lamps cost 12 and the rugs 6.",
            "Eighteen dollars.",
            r"We get $\boxed{18}$ from 12 and 6.",
            "她一共付了18元。",
        ],
        [
            "180",
            "1.18",
            "-18",
            "The lamps cost 18. With the rugs she pays 24.",
            "The lamps cost 18, so she pays 24.",
            "18 + 6 = 24",
            "It is 17 or 18.",
            "16, 17, 18",
            "She pays 24 [18].",
        ],
    ),
    (COST, "1200", ["$1,200.00", "1.2 thousand", "She pays 1200."], ["12,000", "200"]),
    (COST, "-12", ["The result is −12."], ["12", "20-12"]),
    (COST, "0.5", ["1/2", "0.50"], ["5"]),
    (COST, "4", ["She pays 4."], [COST]),
    ("How many live there?", "3,400 people", ["It had 3400 residents in 2010."], ["It had 340 people."]),
    ("How many sons had he?", "two", ["He had 2 sons.", "Two."], ["He had three."]),
    ("When did it open?", "1871", ["It opened on 9 May 1871, after 3 years."], ["18710", "In 1870 or 1871."]),
    (
        "When did it open?",
        "9 May 1871",
        ["It opened on May 9th, 1871.", "1871-05-09", "1871年5月9日", "9.5.1871", "the 9th of May, 1871"],
        ["19 May 1871", "May 1871", "5 September 1871"],
    ),
    (
        OPTIONS,
        "(B)",
        ["(B)", "B", "B. pike", "The pike is a fish.", "(A) is a mammal. So it is (B).", "The answer is B."],
        ["(A)", "(A) or (B)", "A seal.", OPTIONS, "Both are."],
    ),
    (
        FIRST,
        "Lumen Trio",
        [
            "The Lumen Trio.",
            "The Lumen Trio formed before Korda.",
            "Korda formed in 1988 and the Lumen Trio in 1971, so the Lumen Trio did.",
            "Of Korda and the Lumen Trio, the Lumen Trio formed first.",
            "The Lumen Trio formed first, in 1971, while Korda formed in 1988.",
            "The Lumen Trio, not Korda.",
            "The Lumen Trio, from Ely, is older than Korda, from Bergen.",
        ],
        [
            FIRST,
            FIRST.rstrip("?"),
            "Korda and the Lumen Trio.",
            "Lumen Trio, Korda",
            "Korda formed before the Lumen Trio.",
            "Korda dates from 1960, which is earlier than the Lumen Trio.",
            "The Lumen Trio formed in 1971 and Korda formed in 1988.",
            "The Lumen Trio formed in 1991. Korda formed in 1988. Therefore, Korda formed first.",
        ],
    ),
    ("长江和黄河，哪条更长？", "长江", ["长江更长。", "长江比黄河长。"], ["黄河比长江长。", "长江和黄河都很长。"]),
]


@pytest.mark.parametrize(("question", "gold", "right", "wrong"), CASES, ids=[case[1] for case in CASES])
def test_right_replies_count_and_wrong_ones_do_not(question, gold, right, wrong):
    assert [reply for reply in right + wrong if score(question, reply, [gold]).right] == right


def test_an_alias_counts_and_f1_falls_with_extra_words():
    assert score(WHERE, "Bjørgvin", ["Bergen", "Bjorgvin"]).f1 == 1
    assert score(WHERE, "Born in Bergen.", ["Bergen"]).f1 == 0.5


def test_each_built_in_answer_is_right_and_its_question_is_not():
    for item in read_questions(BUILT_IN):
        assert all(score(item.question, gold, item.gold).right for gold in item.gold)
        assert not score(item.question, item.question, item.gold).right


PIECES = st.lists(st.sampled_from([*"1 0,./-=()?\n年月B²٣", " or ", "Answer:", "May ", "no", "so "])).map("".join)


@given(PIECES, PIECES, PIECES)
def test_any_text_gets_a_score(question, reply, gold):
    assert 0 <= score(question, reply, [gold]).f1 <= 1


def test_the_interval_is_wilsons():
    assert compute_wilson_interval(81, 263) == (0.2553, 0.3662)
    assert compute_wilson_interval(0, 20) == (0, 0.1611)
