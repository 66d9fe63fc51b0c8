import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.search import index
from memory.search.index import IndexEntry
from memory.search.turn_search import search, snippet
from tests.conftest import on_both

pytestmark = on_both

TEXTS = {
    1: "我下个月去北京出差",
    2: "Is GPT-4 any good at long division, with remainders, decimals and all the rest?",
    3: "gpt gpt gpt",
    4: "What's up? Not much, just reading about the lighthouses of Norway.",
    5: "Up!",
    6: "Who are you?",
    7: "Un café à Lyon",
}


@pytest.fixture
async def db(database):
    async with database.write() as db:
        await index.add(db, [IndexEntry("a", "turn", ref, 1, "", 0, text) for ref, text in TEXTS.items()])
        await index.add(
            db, [IndexEntry("b", "turn", 8, 2, "", 0, "Lyon"), IndexEntry("a", "passage", 9, 0, "", 0, "Lyon")]
        )
        yield db


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("北京", [1]),
        ("京", [1]),
        ("gpt-4", [2, 3]),
        ("what's up?", [4, 5]),
        ("who are you", [6]),
        ("the CAFE", [7]),
        ("lighthouse zeppelin", [4]),
        ("Lyon", [7]),
        *[(nothing, []) for nothing in ('"', "'", "", "%", "NEAR(x*", "\0", "\ud800")],
    ],
)
async def test_turns_with_all_the_words_come_before_those_with_any(db, query, found):
    assert await search(db, "a", query, limit=10) == found


async def test_no_owner_searches_everyone_a_page_at_a_time(db):
    assert [await search(db, None, "Lyon", limit=1, offset=offset) for offset in range(3)] == [[8], [7], []]


async def test_a_hidden_turn_is_still_found(db):
    await index.hide(db, "turn", [7])
    assert await search(db, "a", "Lyon", limit=10) == [7]


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("Two\nlighthouses, one Café", "cafe lighthouse", ["lighthouses", "Café"]),
        ("很长" * 50 + "去北京大学读书" + "很长" * 50, "北京大学", ["北京大学"]),
        ("我养了一只猫", "猫", ["猫"]),
        ("Who are you?", "who", ["Who"]),
        ("red " + "filler " * 40 + "a red kite " + "filler " * 40, "red kite", ["red", "kite"]),
        ("filler " * 40, "kite", []),
    ],
)
def test_a_snippet_marks_the_words_of_the_best_match(text, query, marked):
    shown, spans = snippet(text, query, 40)
    assert [shown[start:end] for start, end in spans] == marked


def test_a_snippet_is_cut_between_words():
    shown, _ = snippet("filler " * 40 + "kite " + "filler " * 40, "kite", 60)
    assert shown[0] == shown[-1] == "…"
    assert set(shown.strip("…").split()) == {"filler", "kite"}


@given(st.text("ab 北京\n🙂ß½"), st.text("ab 北京ß1", max_size=6), st.integers(3, 30))
def test_a_snippet_fits_its_width_and_its_marks_are_in_order_inside_it(text, query, width):
    shown, spans = snippet(text, query, width)
    edges = [0, *(edge for span in spans for edge in span), len(shown), width]
    assert edges == sorted(edges)
