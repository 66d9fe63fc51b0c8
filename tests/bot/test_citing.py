import pytest

from askhop.core.passages import make_page_source
from askhop.core.records import Source
from askhop.core.translator import Translator
from bot.citing import list_marks, remove_marks, word_citations

PDF, SITE = "https://example.org/plan.pdf", "https://example.org/"
SOURCES = (
    make_page_source("plan.pdf", 27, Translator(), PDF),
    Source("Home", SITE),
    make_page_source("plan.pdf", 3, Translator("zh"), PDF),
    Source("Home page", SITE),
    make_page_source("notes.pdf", 2, Translator()),
)


@pytest.mark.parametrize(
    ("written", "shown", "listed"),
    [
        ("A [1]. B [3]. `x [1]`", "A [p. 27]. B [p. 3]. `x [1]`", {1: "plan.pdf"}),
        ("A [3]. B [2]. C [5].", "A [1, p. 3]. B [2]. C [5, p. 2].", {1: "plan.pdf", 2: "Home", 5: "notes.pdf"}),
        ("A [2][4].", "A [2].", {2: "Home"}),
        ("Item [9] of rows[1].", "Item [9] of rows[1].", {}),
    ],
)
def test_a_document_is_cited_by_its_page_and_listed_once_if_it_is_cited(written, shown, listed):
    text, documents = word_citations(written, SOURCES, Translator())
    assert (text, {number: source.title for number, source in documents.items()}) == (shown, listed)


def test_a_step_uses_the_numbers_of_the_answer():
    assert list(list_marks(SOURCES[1:4], SOURCES, Translator())) == ["[2]", "[1, p. 3]"]


@pytest.mark.parametrize("source", [Source("plan.pdf, p. 1 – plan.pdf, p. 9"), Source("Best tyres, p. 4", SITE)])
def test_a_title_that_only_ends_like_a_page_is_cited_whole(source):
    assert word_citations("A [1].", [source], Translator()) == ("A [1].", {1: source})


def test_marks_with_pages_are_removed_and_other_brackets_stay():
    shown = "A [1, p. 3]. B [2]. C [p. 27], rows[1] [sic]."
    assert remove_marks(shown, SOURCES, Translator()) == "A. B. C, rows[1] [sic]."
    assert remove_marks(shown, (), Translator()) == shown
