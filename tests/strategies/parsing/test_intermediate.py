import pytest

from strategies.parsing.intermediate import split_reply


@pytest.mark.parametrize(
    ("reply", "answers", "rest"),
    [
        ("Intermediate answer: A. [1]\nIntermediate answer: B.\n\nBoth.", ["A. [1]", "B."], "Both."),
        ("1. **Intermediate Answer 1:** A.\n- *Intermediate answer (B)*: B.\nBoth.", ["A.", "B."], "Both."),
        ("Follow up: Who?\nIntermediate answer: A.\nSo A.\nFollow-up: in May.", ["A."], "So A.\nFollow-up: in May."),
        ("Intermediate answer:\nA. [1]\nSo A.", ["A. [1]"], "So A."),
        ("**Intermediate answers:**\n- A.\n- B.\n\n- Both.", ["A.", "B."], "- Both."),
        ("Intermediate answer: A.\n\n---\n\n**Final answer:** **A**.", ["A."], "**A**."),
        ("Intermediate answer: A.\n## Final answer\nA.\n\n---\n\nB.", ["A."], "A.\n\n---\n\nB."),
        ("中间答案：甲。\n是甲。", ["甲。"], "是甲。"),
        ("Like so:\n```\nIntermediate answer: A.\n```", [], "Like so:\n```\nIntermediate answer: A.\n```"),
    ],
)
def test_intermediate_answers_are_taken_out_and_the_rest_stays(reply, answers, rest):
    assert split_reply(reply) == (answers, rest)


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_no_part_of_an_intermediate_answer_shows_while_it_streams(gap):
    reply = f"**Intermediate answer:**{gap}Ada. [1]\n\nIt was Ada."
    for end in range(len(reply) + 1):
        answers, rest = split_reply(reply[:end], finished=False)
        assert answers in ([], ["Ada. [1]"]) and "It was Ada.".startswith(rest)


@pytest.mark.parametrize(
    "answer",
    [
        "Follow-up: our meeting\n\nDear Ana,",
        "**Follow up:** our meeting",
        "追问：会议安排\n\n你好！",
        "First multiply.\nIntermediate answer: 36\nThen subtract.",
        "---\ntitle: Notes\n---\n\nText.",
    ],
)
@pytest.mark.parametrize("answers", [[], ["A."]])
def test_an_answers_own_labels_stay(answer, answers):
    opening = "".join(f"Follow up: Who?\nIntermediate answer: {one}\n\n" for one in answers)
    assert split_reply(opening + answer) == (answers, answer)
