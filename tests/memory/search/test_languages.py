"""A word is found in any of its forms, and a stale index is filed anew."""

import asyncio
import time

import pytest
from sqlalchemy import select, update

from askhop.core.ranking import sort_by_relevance
from memory import documents, facts, turns
from memory.facts import Fact
from memory.forgetting import erasure, purge
from memory.search import index, index_schema, indexing, vectors
from memory.search.recall_ranking import recall
from memory.search.turn_search import search, snippet
from tests.conftest import on_both
from tests.memory.filling import dump_rows, store

pytestmark = on_both

MEMORY_OWNER = "user:1"
# What was said, the word in it, and another form of that word.
FORMS = [
    ("Мы купили палатку", "палатку", "палатка"),
    ("Ми купили намети", "намети", "наметі"),
    ("Kırmızı çadır", "Kırmızı", "KIRMIZI"),
    ("IŞIK YOK", "IŞIK", "ışık"),
    ("Dün kitapları aldık", "kitapları", "kitap"),
    ("یک کتاب خریدم", "کتاب", "كتاب"),
    ("ذهبت إلى المدرسة", "المدرسة", "مدرسة"),
    ("שָׁלוֹם עולם", "שָׁלוֹם", "שלום"),
    ("मैंने किताबें खरीदीं", "किताबें", "किताब"),
    ("Αγοράσαμε σκηνές", "σκηνές", "ΣΚΗΝΗ"),
    ("เราซื้อเต็นท์ใหม่", "เต็นท์", "เต็นท์"),
    ("Wir haben zwei Häuser", "Häuser", "Haus"),
    ("Nous avons deux chevaux", "chevaux", "cheval"),
    ("Ya hemos comprado la tienda", "comprado", "comprar"),
]


async def store_apart(database, texts):
    """Store each text in a conversation of its own, so that none is recalled as another's neighbour."""
    return [(await store(database, [(1, text)], chat_key=f"1:{n}"))[0].id for n, text in enumerate(texts)]


async def find(database, query):
    """Return what /search finds, and what recall finds."""
    async with database.read() as db:
        hits = await recall(db, MEMORY_OWNER, query, limit=10, now=time.time())
        return await search(db, MEMORY_OWNER, query, limit=10), [hit.ref for hit in hits]


async def forget(database, text, remove=facts.forget):
    """Forget a fact, and return the questions that are hidden from the model afterwards."""
    async with database.write() as db:
        await remove(db, await facts.add(db, Fact(MEMORY_OWNER, "1", text)))
    await purge.delete_rows(database, None)
    return await list_hidden(database)


async def list_hidden(database):
    async with database.read() as db:
        return set(await db.scalars(select(turns.turns.c.question).where(turns.turns.c.hidden_from_model)))


async def test_search_recall_and_hiding_find_each_form(database):
    hidden_from_model = set()
    for turn_id, (said, _, form) in zip(await store_apart(database, [row[0] for row in FORMS]), FORMS, strict=True):
        assert await find(database, form) == ([turn_id], [turn_id]), form
        assert await forget(database, form) == (hidden_from_model := hidden_from_model | {said})


@pytest.mark.parametrize(("said", "word", "form"), FORMS)
def test_a_form_is_marked_in_a_snippet_and_picks_its_fact(said, word, form):
    shown, [(start, end)] = snippet(said, form, 80)
    assert shown[start:end] == word
    assert sort_by_relevance(form, [row[0] for row in FORMS], str, matching=True) == [said]


async def test_the_askers_language_stands_in_where_a_text_shows_none(database):
    [turn] = await store(database, [(1, "Kitaplar geldi")], language="tr")
    assert await find(database, "kitap") == ([turn.id], [turn.id])


async def test_english_is_not_stemmed_as_another_language(database):
    await store(database, [(1, "We have a plan for the trip to Los Angeles")])
    assert await find(database, "plane") == ([], [])


async def test_undo_hides_only_the_turns_that_state_the_fact(database):
    others = [f"Which {word} is number {n}?" for word in ("play", "night") for n in range(25)] + ["A chess opening?"]
    await store(database, [(1, text) for text in [*others, "I played chess", "I work nights"]])
    assert await forget(database, "I play chess", facts.undo) == {"I played chess"}
    assert await forget(database, "I work at night", facts.undo) == {"I played chess", "I work nights"}


async def test_undo_spares_a_turn_with_the_words_in_separate_sentences(database):
    stating = {"Hi. I do like tea!", "Wir haben zwei Häuser. Schön, oder?", "Ask Dr. Berg. She is my dentist."}
    await store(database, [(1, text) for text in [*stating, "I like jazz. Is tea bad?", "What is it like?\nTea"]])
    for text in ("I like tea", "Zwei Haus", "Dr. Berg. My dentist"):
        hidden_from_model = await forget(database, text, facts.undo)
    assert hidden_from_model == stating


async def test_a_rare_word_hides_a_turn_only_where_a_model_that_knew_the_fact_brought_it_up(database):
    async def talk(*exchanges):
        for question, answer in exchanges:
            [turn] = await store(database, [(1, question)])
            async with database.write() as db:
                await turns.change(db, turn.id, answer=answer, asked_at=time.time())
                await index.add(db, [index.entry_of(await turns.get(db, turn.id))])

    await talk(("What is in satay?", "Peanuts."), ("My peanut allergy is bad", "Sorry."))
    async with database.write() as db:
        fact = await facts.add(db, Fact(MEMORY_OWNER, "1", "I am allergic to peanuts"))
    await talk(("A snack?", "No peanuts for you."), ("Where do peanuts grow?", "Peanuts grow underground."))
    async with database.write() as db:
        await facts.forget(db, fact)
    await purge.delete_rows(database, None)
    assert await list_hidden(database) == {"My peanut allergy is bad", "A snack?"}


async def test_common_words_hide_a_turn_only_where_they_stand_together(database):
    scattered = [f"Play {n} rounds, then stop the clock and the music" for n in range(25)]
    await store(database, [(1, text) for text in [*scattered, "I often play loud music"]])
    assert await forget(database, "I play music") == {"I often play loud music"}


async def test_one_everyday_word_of_a_forgotten_fact_hides_nothing(database):
    await store(database, [(1, f"{word} {n}") for word in ("play", "music") for n in range(25)] + [(1, "I play music")])
    assert await forget(database, "I play music") == {"I play music"}


async def make_stale(database):
    """Leave the index as a migration does when the terms have changed: no entry has a term of today's."""
    async with database.write() as db:
        await db.execute(update(index_schema.entries).values(stale=True))
        await db.execute(update(index_schema.postings).values(term="old " + index_schema.postings.c.term))


async def list_postings(database):
    """List each entry's terms, without those of the answer, which `store` does not index."""
    entries, postings = index_schema.entries, index_schema.postings
    query = select(entries.c.kind, entries.c.ref, postings.c.term, postings.c.times)
    async with database.read() as db:
        rows = await db.execute(query.outerjoin_from(postings, entries, entries.c.id == postings.c.entry_id))
    return {row for row in rows if "not" not in row.term}


async def test_a_stale_index_is_filed_anew_and_keeps_its_vectors_and_what_is_hidden(database):
    [first, second, *_] = await store_apart(database, [row[0] for row in FORMS])
    async with database.write() as db:
        await documents.add(db, await turns.get(db, first), "a.txt", [(0, "Рюкзаки лежат дома")])
    await indexing.finish_indexing(database, asyncio.Lock())
    async with database.write() as db:
        await index.hide(db, "turn", [second])
        await vectors.save(db, "small", {1: [1.0, 0.0], 3: [0.0, 1.0]})
        unembedded = sorted((await vectors.find_unembedded(db, "small", 99)).values())
    fresh = await list_postings(database)
    await make_stale(database)
    await indexing.refresh_index(database)
    assert await list_postings(database) == fresh
    assert [await find(database, word) for word in ("палатка", "наметі")] == [([first], [first]), ([second], [])]
    async with database.read() as db:
        assert sorted((await vectors.find_unembedded(db, "small", 99)).values()) == unembedded
        hits = await recall(db, MEMORY_OWNER, "tent", limit=1, now=0, vector=vectors.Vector("small", [1.0, 0.0]))
        assert [hit.ref for hit in hits] == [first]
        assert not await db.scalar(select(index_schema.entries.c.id).where(index_schema.IS_STALE))


async def test_a_fact_that_is_forgotten_while_the_index_is_stale_is_hidden_by_the_same_rules(database):
    common = [(1, f"{word} {n}") for word in ("play", "music") for n in range(25)]
    await store(database, [*common, (1, "Мы купили палатку"), (1, "I play music")])
    await make_stale(database)
    assert await forget(database, "I play music") == {"I play music"}
    await make_stale(database)
    assert await forget(database, "Купили палатки") == {"I play music", "Мы купили палатку"}


@pytest.mark.parametrize("erased", [False, True])
async def test_a_refresh_resumes_after_a_crash_and_leaves_nothing_of_what_is_erased_meanwhile(database, erased):
    await store(database, [(1, f"Мы купили палатку {n}") for n in range(3 * indexing.STALE_ENTRIES)])
    fresh = await list_postings(database)
    await make_stale(database)
    task = asyncio.create_task(indexing.refresh_index(database))
    while not (await find(database, "палатка"))[0]:  # noqa: ASYNC110
        await asyncio.sleep(0)
    if erased:
        async with database.write() as db:
            await erasure.erase_person(db, "1")
        await asyncio.gather(purge.delete_rows(database, None), task)
        assert "палатк" not in await dump_rows(database)
    else:
        task.cancel()
        await asyncio.wait([task])
        await indexing.refresh_index(database)
        assert await list_postings(database) == fresh
