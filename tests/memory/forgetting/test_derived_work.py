import pytest

from askhop.core.records import Source, Step
from memory.forgetting.derived_work import _empty_if_recalled


@pytest.mark.parametrize(
    ("title", "left"),
    [("Unser Gespräch vom 2. März 2026", ""), ("Our conversation on 2026-03-02", ""), ("Mietvertrag.pdf", "4471")],
)
def test_a_recalled_conversation_is_known_by_its_title_also_from_before_the_translation(title, left):
    step = Step("follow_up", "Der Code?", result="4471", sources=(Source(title),))
    assert _empty_if_recalled(step, "de").result == left
