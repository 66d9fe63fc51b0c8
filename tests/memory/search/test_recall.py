from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.search import index, periods
from memory.search.index import IndexEntry
from memory.search.periods import DAY
from memory.search.recall_ranking import recall
from tests.conftest import on_both

pytestmark = on_both


def on(*date):
    return datetime(*date, tzinfo=UTC).timestamp()


NOW = on(2024, 6, 20, 12)


def turn(ref, text, group=None, speaker="", at=NOW - 300 * DAY, memory_owner="a"):
    return IndexEntry(memory_owner, "turn", ref, group or 100 + ref, speaker, at, text)


@pytest.fixture
def recalled(database):
    async def recalled(query, *entries, **options):
        async with database.write() as db:
            await index.add(db, entries)
            return [hit.ref for hit in await recall(db, "a", query, limit=10, now=NOW, **options)]

    return recalled


async def test_another_owner_is_never_recalled_even_as_a_neighbour(recalled):
    assert await recalled("peanuts", turn(1, "I am allergic to peanuts", 7, memory_owner="b")) == []
    assert await recalled("peanuts", turn(2, "peanuts are legumes", 7)) == [2]


@pytest.mark.parametrize("text", ["Hi, how are you today?", "ok thanks!", "what's up?", "你好，谢谢", "", '"', "👍"])
async def test_small_talk_recalls_nothing(recalled, text):
    assert await recalled(text, turn(1, text, at=NOW - 60)) == []


async def test_one_common_word_of_a_question_about_something_else_is_no_match(recalled):
    past = [turn(ref, f"a list of {ref} songs") for ref in range(1, 30)]
    assert await recalled("List the moons of Jupiter", *past) == []


async def test_neighbours_follow_the_match_and_the_reply_leads_them(recalled):
    texts = ["one", "two", "three", "Which telescope did you pick?", "The small Dobsonian", "six", "seven"]
    found = await recalled("my telescope", *(turn(ref, text, 7) for ref, text in enumerate(texts, 1)))
    assert found[:2] == [4, 5]
    assert set(found) == {2, 3, 4, 5, 6}


async def test_an_entry_between_two_matches_stays_below_both(recalled):
    found = await recalled("telescope", turn(1, "telescope", 7), turn(2, "lunch", 7), turn(3, "telescope", 7))
    assert found == [3, 1, 2]


async def test_a_passage_lends_nothing_to_other_documents_or_to_turns(recalled):
    oboe = IndexEntry("a", "passage", 1, 7, "", NOW, "Plays the oboe")
    other = IndexEntry("a", "passage", 2, 8, "", NOW, "Lives in Lyon")
    assert await recalled("oboe", oboe, other, turn(3, "tea")) == [1]


async def test_a_hidden_entry_is_neither_recalled_nor_lends_nor_borrows(recalled, database):
    await recalled("", turn(1, "I live in Paris", 7), turn(2, "A fine city", 7))
    async with database.write() as db:
        await index.hide(db, "turn", [1])
    assert (await recalled("Paris"), await recalled("city")) == ([], [2])
    async with database.write() as db:
        await index.hide(db, "turn", [1], hidden_from_model=False)
    assert await recalled("Paris") == [1, 2]


async def test_what_a_named_speaker_said_comes_before_what_was_said_to_them(recalled):
    said = turn(1, "I bought a kayak", speaker="Ada Byron"), turn(2, "Ada, I bought a kayak", speaker="Bo")
    assert await recalled("Which kayak did Ada buy?", *said) == [1, 2]


@pytest.mark.parametrize("when", ["on 8 May", "in May 2024", "May 8th, 2024", "2024-05-08", "6 weeks ago", "5月8日"])
async def test_a_named_date_lifts_its_entries(recalled, when):
    hikes = turn(1, "a hike", at=on(2024, 5, 8, 9)), turn(2, "a hike", at=NOW), turn(3, "a hike")
    assert (await recalled(f"the hike {when}", *hikes))[0] == 1


async def test_a_date_alone_finds_what_was_discussed_then(recalled):
    said = turn(1, "tax forms", at=NOW - DAY), turn(2, "bread", at=NOW - 9 * DAY)
    assert await recalled("What did we talk about yesterday?", *said) == [1]
    assert await recalled("我们昨天聊了什么？") == [1]
    assert await recalled("Who won the match yesterday?") == []


@pytest.mark.parametrize(
    "question",
    [
        "What did we decide last week?",
        "What was agreed last week?",
        "Which did I pick last week?",
        "What you suggested last week?",
        "我们上周决定了什么",
    ],
)
async def test_a_look_back_finds_the_turns_of_that_time_whatever_its_verb(recalled, question):
    ages = {1: 7, 2: 40, 3: 0.1, 4: 1.5}
    said = (turn(ref, "decide, pick, suggest" if ref in (2, 3) else "tents", at=NOW - ages[ref] * DAY) for ref in ages)
    assert (await recalled(question, *said))[:2] == [1, 4]


async def test_a_look_back_with_a_subject_puts_that_first(recalled):
    said = turn(1, "the stove", at=NOW - 7 * DAY), turn(2, "the tent", at=NOW - 12 * DAY)
    assert await recalled("What did we decide about the tent last week?", *said) == [2, 1]


async def test_what_a_person_said_comes_before_what_an_answer_said_but_both_are_found(recalled):
    answered = replace(turn(2, "Name some instruments"), answer="An oboe, or a bass oboe. " + "Many more. " * 200)
    assert await recalled("my oboe", turn(1, "I bought an oboe in Lyon"), answered, turn(3, "tea")) == [1, 2]


async def test_a_long_neighbour_borrows_less_than_a_short_one(recalled):
    said = turn(1, "Yes", 7), turn(2, "telescope", 7), turn(3, "Something else entirely. " * 30, 7)
    assert await recalled("telescope", *said) == [2, 1, 3]


async def test_chinese_words_of_one_and_two_characters_are_recalled(recalled):
    assert await recalled("我的猫叫什么？", turn(1, "我养了一只猫"), turn(2, "我下个月去北京出差")) == [1]
    assert await recalled("北京的天气") == [2]


async def test_a_question_after_a_long_paste_is_still_heard(recalled):
    assert await recalled(" ".join(f"w{n}" for n in range(5000)) + " my oboe?", turn(1, "oboe"), turn(2, "x")) == [1]


@pytest.mark.parametrize("text", ["May I march on?", "31 February 2024", "13月", "room 2024"])
def test_what_only_looks_like_a_date_is_no_day(text):
    found, _ = periods.parse_period(text, NOW)
    assert found in (None, (on(2024, 2, 1), on(2024, 3, 1)))


def test_a_date_with_no_year_is_in_the_past():
    assert periods.parse_period("in December", NOW)[0] == (on(2023, 12, 1), on(2024, 1, 1))


@given(st.lists(st.sampled_from(["0", "29", "99", "2023", " ", "-", "feb", "in ", "月", "日", "年", " days ago"])))
def test_a_period_always_runs_forwards(pieces):
    found, _ = periods.parse_period("".join(pieces), NOW)
    assert found is None or found[0] < found[1]
