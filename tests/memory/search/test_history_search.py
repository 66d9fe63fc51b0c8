"""A person's search finds titles, the starts of words, files and dates, a page at a time."""

import asyncio
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from askhop.core.records import File
from askhop.core.terms import split_words
from memory import conversations, documents, turn_files
from memory.forgetting import erasure, hiding, purge
from memory.search import history_search
from memory.search.indexing import finish_indexing
from tests.conftest import on_both
from tests.memory.filling import start_afresh, store

pytestmark = on_both


async def talk(database, *questions, title="", by="1", **fields):
    await start_afresh(database, 1)
    stored = await store(database, [(1, question) for question in questions], **fields)
    if title:
        async with database.write() as db:
            await conversations.rename(db, stored[0].conversation_id, title, by)
            await conversations.change(db, stored[0].conversation_id, titled_through=stored[0].id)
    return stored


async def find(database, query, owner="user:1", limit=20, **page):
    async with database.read() as db:
        return await history_search.search(db, owner, query, limit=limit, **page)


async def titles(database, query, **more):
    return [match.conversation.title for match in await find(database, query, **more)]


async def test_titles_and_the_starts_of_words_are_found(database):
    await talk(database, "hi", title="Crème brûlée für Zoë")
    await talk(database, "hi", title="去北京出差")
    await talk(database, "hi", "We were running a conversation on lighthouses in Санкт-Петербург", title="Coast")
    expected = {
        "Crème brûlée für Zoë": ["BRULEE", "zoë", "crèm"],
        "去北京出差": ["北京", "京"],
        "Coast": ["coasts", "ligh", "lighthou", "runni", "conversati", "петер"],
    }
    for title, queries in expected.items():
        assert {query: await titles(database, query) for query in queries} == {query: [title] for query in queries}
    for query in ("oast", "li", "", "%", "\0", "(", "\ud800", "lightning", "2026-13"):
        assert await titles(database, query) == []
    assert await titles(database, "coast", owner="user:2") == []


async def test_pages_list_each_match_once_and_a_title_shows_its_best_turn(database):
    stored = [turn for n in range(6) for turn in await talk(database, f"heron {n}", "another heron")]
    await talk(database, "hi", title="Herons")
    pages = [await find(database, "heron", limit=5, offset=offset) for offset in (0, 5, 10, 15)]
    assert [len(page) for page in pages] == [5, 5, 3, 0]
    assert sorted(match.turn_id for page in pages for match in page) == [0, *(turn.id for turn in stored)]


async def test_titles_with_more_whole_words_come_first_however_many_newer_ones_only_contain_them(database):
    for title in ("Art of rain", "Old art", "Start of the train", "Art and brain", "Rain", "Smart drain"):
        await talk(database, "hi", title=title)
    pages = [await titles(database, "art rain", limit=1, offset=offset) for offset in range(5)]
    assert pages == [["Art of rain"], ["Rain"], ["Art and brain"], ["Old art"], []]


async def test_only_the_titles_of_a_page_are_split_into_words(database, monkeypatch):
    for n in range(10):
        await talk(database, "hi", title=f"Heron {n}")
    split = []
    monkeypatch.setattr(history_search, "split_words", lambda text: split.append(text) or split_words(text))
    assert await titles(database, "herons", limit=2) == ["Heron 9", "Heron 8"]
    assert len(split) < 6


async def test_a_file_is_found_once_by_its_name_or_its_text_until_it_is_forgotten(database):
    [brought, made] = await talk(database, "Look", "Draw it")
    async with database.write() as db:
        await documents.add(db, brought, "flat_lease.pdf", [(n, f"The deposit is {n}.") for n in range(600)])
        await turn_files.add(db, made.id, [File("rent-chart.png", b"x")])
    await finish_indexing(database, asyncio.Lock())
    await talk(database, "A much longer question, which speaks of many things, and of a deposit among them")
    for query, files in {
        "lease": ["flat_lease.pdf"],
        "depos": ["flat_lease.pdf", ""],
        "chart": ["rent-chart.png"],
    }.items():
        assert [match.file for match in await find(database, query)] == files
    async with database.write() as db:
        await documents.remove(db, (await documents.of_owner(db, "user:1"))[0])
    assert await find(database, "lease") == []


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("March 2024", ["Owls", "Tax"]),
        ("2024-03", ["Owls", "Tax"]),
        ("2024年4月", ["Late"]),
        ("tax march 2024", ["Tax"]),
    ],
)
async def test_a_month_finds_its_conversations_in_the_persons_zone(database, query, found):
    for title, day, hour in (("Tax", 2, 12), ("Owls", 20, 12), ("Late", 31, 20)):
        await talk(database, title, asked_at=datetime(2024, 3, day, hour, tzinfo=UTC).timestamp())
    assert await titles(database, query, zone=ZoneInfo("Asia/Tokyo")) == found


async def test_a_months_name_alone_is_a_date_and_a_word(database):
    month = f"{datetime.now(UTC):%B}"
    await talk(database, f"Snow in {month}", asked_at=1e9)
    await talk(database, "Tax")
    assert await titles(database, month.lower(), zone=UTC) == ["Tax", f"Snow in {month}"]


async def test_a_deleted_conversation_is_not_found_while_it_waits_to_be_purged(database):
    [turn] = await talk(database, "heron")
    async with database.write() as db:
        await erasure.delete_conversation(db, await conversations.get(db, turn.conversation_id))
    assert await find(database, "heron") == []


@pytest.mark.parametrize(
    ("by", "hidden", "title"),
    [("model", 0, "Thanks"), ("model", 1, "Gate"), ("1", 0, "Gate"), ("", 0, "Thanks"), ("", 1, "Gate")],
)
async def test_a_title_goes_with_the_turn_that_it_was_drawn_from_unless_a_person_gave_it(database, by, hidden, title):
    stored = await talk(database, "The code is 4471", "Thanks", title="Gate", by=by)
    async with database.write() as db:
        await hiding.hide_turns(db, [stored[hidden].id])
        assert (await conversations.get(db, stored[0].conversation_id)).title == title


@pytest.mark.parametrize(("by", "title"), [("model", "Two"), ("1", "Two"), ("2", "Plans")])
async def test_erasing_a_member_takes_a_groups_title_unless_another_gave_it(database, by, title):
    [first, _] = await store(database, [(1, "One"), (2, "Two")], memory_owner="group:-5", chat_key="-5:0")
    async with database.write() as db:
        await conversations.rename(db, first.conversation_id, "Plans", by)
        await erasure.erase_person(db, "1")
    await purge.finish_erasures(database)
    assert await titles(database, "two", owner="group:-5") == [title]
