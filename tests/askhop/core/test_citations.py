import pytest

from askhop.core.citations import cited_numbers, normalize_citations, renumber, strip_citations


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("She built it【1†L1-L2】. She worked in Visby【2†L1】.", "She built it [1]. She worked in Visby [2]."),
        ("It fell 【1†L1】【1†L9】【3】【0†x】.", "It fell [1][3]."),
        ("It fell[^2] twice[1†source].", "It fell [2] twice [1]."),
        ("In Bergen[2], in 1871[1][3].", "In Bergen [2], in 1871 [1][3]."),
        ("She built it[1]. It is tall[2].", "She built it [1]. It is tall [2]."),
        ("It fell [1, 3]. It rose. [2,900]", "It fell [1][3]. It rose. [2]"),
        ("It fell [1, 3] and rose [2-4], twice [Source 5].", "It fell [1][3] and rose [2][3][4], twice [5]."),
        ("It fell [900][1], and rose [400].", "It fell [1], and rose."),
        ("It fell [120].", "It fell [120]."),
        ("它倒了[1]。", "它倒了[1]。"),
    ],
)
def test_marks_are_put_in_one_form_and_those_outside_the_ledger_are_dropped(written, normal):
    assert normalize_citations(written, 120) == normal


@pytest.mark.parametrize(
    "text",
    [
        "Take rows[2].",
        "Use m[1][2], grid[i][7], t[10][20][30] or df.Total[9].",
        "Sort [1, 2, 3], then stop.",
        "The result is [1, 2, 3].",
        "The pair [2, 40] and the years [5-2] are odd.",
        "Sorted:\n[1, 2, 3]",
        "So x = [7] and y = [[1], [9]].",
        "Run `a [7]` or\n```\nb = f( [9] )【1】\n```",
        "See [7](https://example.org) of [2024].",
    ],
)
def test_data_and_code_are_left_alone(text):
    assert (normalize_citations(text, 3), strip_citations(text), cited_numbers(text)) == (text, text, set())


def test_renumbering_keeps_the_spacing_and_merges_equal_marks():
    assert renumber("A [3][100][2].\n  [2] B [3].", {100: 1, 2: 1}.get) == "A [1].\n  [1] B."
    assert strip_citations("It fell【1†L1】 twice [2][3].") == "It fell twice."


def test_a_mark_that_a_long_answer_repeats_is_worked_out_once():
    asked = []
    assert renumber("It is [2]. So [1]. " * 500, lambda n: asked.append(n) or 3 - n) == "It is [1]. So [2]. " * 500
    assert asked == [2, 1]
