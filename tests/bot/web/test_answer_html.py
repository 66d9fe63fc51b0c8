"""An answer's HTML has claims, citations, formulas and code, and nothing that a model could slip in."""

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from askhop.core.records import Claim, Source
from askhop.core.translator import Translator
from bot.web.answer_html import render_answer, render_unguarded
from strategies.evidence.statements import split_statements

SOURCES = Source("Ebro", "https://example.org/ebro"), Source("notes.txt")


def render(markdown):
    """Render a text in which every statement has failed the check."""
    claims = [Claim(statement.text, "unsupported", end=statement.end) for statement in split_statements(markdown)]
    return BeautifulSoup(render_answer(markdown, SOURCES, claims, 7, Translator("en")), "html.parser"), claims


def test_each_claim_wraps_its_own_words():
    page, _ = render("Is it long? The **Ebro** is `930` km long [1]. It ends in a [delta](https://example.org).")
    words = ["".join(span.text for span in page.select(f"[data-claim=claim-7-{n}]")) for n in (0, 1)]
    assert words == ["The Ebro is 930 km long.", "It ends in a delta."]
    assert not page.select("a button")


def test_a_row_gets_its_mark_in_its_last_cell():
    page, _ = render("| River | km |\n|---|--:|\n| Ebro | 930 |\n| Tagus | 1007 |")
    assert [cell.text for cell in page.select("td")] == ["Ebro", "930⚠", "Tagus", "1007⚠"]


def test_only_real_citations_are_linked():
    page, _ = render("See rows[1], `x [1]` and [9]. It flows [1][2].")
    assert [(cite.text, cite.get("href")) for cite in page.select(".cite")] == [("1", SOURCES[0].url), ("2", None)]


def test_code_is_highlighted_and_formulas_are_typeset():
    page, _ = render("```python\ndef f(): return '<b>'\n```\n$$\\frac{a}{b} < 1$$")
    assert page.select_one("code .k").text == "def" and page.code.text == "def f(): return '<b>'\n"
    assert page.select_one("math[display=block] mfrac") and page.math.text == "ab<1"


@pytest.mark.parametrize(
    "markdown",
    [
        r"$\text{<img src=x>}$",
        r"$\text{&lt;img src=x&gt;}$",
        r"$\style{color:red}{x} + \color{red}{y}$",
        r"$\href{javascript:1}{x}$",
        r"$\frac{1}{ \left( x$",
        '```"><img src=x>\n<img src=x>\n```',
        "![a](https://example.org/a.png) [b](javascript:1) <img src=x>",
    ],
)
def test_nothing_is_fetched_run_or_styled(markdown):
    page, _ = render(markdown)
    assert not page.select("img, script, [style], [src], [href]:not(a[href^='https://'])")


def test_an_unguarded_text_shows_addresses_and_links_none():
    html = render_unguarded("[a](https://x.example/1) ![b](https://x.example/2) <https://x.example/3>", Translator())
    assert html == "<p>a (https://x.example/1) b (https://x.example/2) https://x.example/3</p>\n"


PIECES = ["It is 3 km", ". ", "。", " [1]", "**", "`", "\n", "\n\n", "- ", "> ", "$x^2$", "[a](https://b.c)", "é", "_"]


@given(st.lists(st.sampled_from([*PIECES, "| a | b |\n|---|---|\n| 1 | 2 |\n", "\r\n", "# "]), max_size=14))
def test_every_failed_claim_is_marked_once(pieces):
    page, claims = render("".join(pieces))
    assert sorted(mark["popovertarget"] for mark in page.select(".mark")) == sorted(
        f"claim-7-{position}" for position in range(len(claims))
    )
