"""This module keeps a forgotten or replaced fact from coming back through old turns, summaries and lessons."""

import asyncio

from sqlalchemy import ColumnElement, Text, cast, select, update

from askhop.core.language import FUNCTION_WORDS
from askhop.core.terms import Words, find_words, has_in_one_sentence, query_words, terms
from memory import notes
from memory.database import Connection
from memory.forgetting import erasure_jobs
from memory.schema import conversations, turns
from memory.search import index
from memory.turns import QUOTE_SEARCHED

# Many facts share these words, which therefore point to none.
_COMMON = frozenset(
    terms(
        """always called favorite favourite go like live love move name never not now prefer really use used user want
        work year old 我的 我是 我们 我住 住在 喜欢 我喜 现在 я мы меня мне мой моя у в на с и не"""
    )
).union(*(terms(" ".join(words)) for words in FUNCTION_WORDS.values()))
# A term that no more turns than this hold gives the fact away on its own.
RARE = 20
RECENT = 200


def owned_by(memory_owner: str) -> ColumnElement[bool]:
    """Return the condition for an owner's turns. It goes by their conversations, whose `memory_owner` has an index."""
    return turns.c.conversation_id.in_(select(conversations.c.id).filter_by(memory_owner=memory_owner))


def key_words(words: Words) -> Words:
    """Return those of a fact's words by which a mention of it is recognised."""
    return {word: forms for word, forms in words.items() if word not in _COMMON} or words


async def hide(db: Connection, memory_owner: str, key: Words, source: int | None, sparing: int | None = None) -> None:
    """Hide from the model the turn that a fact came from, and each that mentions it.

    Too many is better than too few.
    """
    rare, holders = await find_mentions(db, memory_owner, key)
    # Steps are not in the index, but the last answer's go into the prompt.
    recent = await _find_recent(db, memory_owner) if rare else []
    stating = {source, *holders, *await find_in_steps(db, recent, rare)}
    # A job looks through the steps of older turns, and through entries that are still to be filed anew.
    if len(recent) == RECENT or await index.is_stale(db, memory_owner):
        await erasure_jobs.add(db, memory_owner, terms=" ".join(",".join(forms) for forms in key.values()))
    await hide_turns(db, [turn_id for turn_id in stating - {sparing} if turn_id])
    await _drop_mentions(db, memory_owner, key, rare)


async def hide_statements(
    db: Connection, memory_owner: str, statement: str, source: int | None, saved_at: float
) -> None:
    """Hide from the model the turn of a fact that should not have been saved, and the turns that state it.

    Turns that were told the fact may have put it in other words, so for those a rare key word is enough.
    """
    words = query_words(statement)
    stating = {source, *await _find_stating(db, memory_owner, words, statement)}
    told = list(await db.scalars(select(turns.c.id).where(owned_by(memory_owner), turns.c.asked_at >= saved_at)))
    if told:
        rare, holders = await _find_rare(db, memory_owner, key_words(words), since=min(told))
        stating.update(holders, await find_in_steps(db, sorted(told)[-RECENT:], rare))
    await hide_turns(db, [turn_id for turn_id in stating if turn_id])
    await _drop_mentions(db, memory_owner, words, words, at_least=len(words))


async def _find_stating(db: Connection, memory_owner: str, words: Words, statement: str) -> list[int]:
    """Return the turns that have all of a statement's words, and in one sentence if it is one."""
    holders = await index.find_containing(db, memory_owner, "turn", words, len(words))
    if len(words) < 2 or not has_in_one_sentence(words, statement):
        return holders
    said = select(turns.c.id, turns.c.language, turns.c.question, turns.c.quoted, turns.c.answer)
    stating: list[int] = []
    for start in range(0, len(holders), RECENT):
        rows = await db.execute(said.where(turns.c.id.in_(holders[start : start + RECENT])))
        texts = [(row, "\n".join([row.question, row.quoted[:QUOTE_SEARCHED], row.answer])) for row in rows]
        found = (row.id for row, text in texts if has_in_one_sentence(words, text, row.language))
        stating += await asyncio.to_thread(list, found)
    return stating


async def find_mentions(db: Connection, memory_owner: str, key: Words) -> tuple[Words, set[int]]:
    """Return a fact's rare key words, and the turns that hold one of those, or half of all and at least two."""
    enough = max((len(key) + 1) // 2, min(len(key), 2))
    rare, holders = await _find_rare(db, memory_owner, key)
    return rare, holders.union(await index.find_containing(db, memory_owner, "turn", key, enough))


async def _find_rare(db: Connection, memory_owner: str, key: Words, since: int = 0) -> tuple[Words, set[int]]:
    """Return the words that few of the turns from the id `since` on hold, and those turns."""
    rare, turn_ids = {}, set()
    for word, forms in key.items():
        holders = [
            ref for ref in await index.find_containing(db, memory_owner, "turn", {word: forms}, 1) if ref >= since
        ]
        if len(holders) <= RARE:
            rare[word] = forms
            turn_ids.update(holders)
    return rare, turn_ids


async def find_in_steps(db: Connection, turn_ids: list[int], words: Words) -> list[int]:
    """Return those of these turns whose steps hold any of the words."""
    has_steps = cast(turns.c.steps, Text) != "[]"
    rows = await db.execute(select(turns.c.id, turns.c.steps).where(turns.c.id.in_(turn_ids), has_steps))
    return [row.id for row in rows if find_words(words, " ".join(f"{s['text']} {s['result']}" for s in row.steps))]


async def _find_recent(db: Connection, memory_owner: str) -> list[int]:
    latest = select(conversations.c.id).filter_by(memory_owner=memory_owner).order_by(conversations.c.updated_at.desc())
    in_latest = select(turns.c.id).where(turns.c.conversation_id.in_(latest.limit(RECENT)))
    return list(await db.scalars(in_latest.order_by(turns.c.id.desc()).limit(RECENT)))


async def _drop_mentions(
    db: Connection, memory_owner: str, in_summaries: Words, in_lessons: Words, at_least: int = 1
) -> None:
    at_least = max(at_least, 1)
    summaries = select(conversations.c.thread_id, conversations.c.summary).filter_by(memory_owner=memory_owner)
    rows = await db.execute(summaries.where(conversations.c.summary != ""))
    await drop_summaries(db, [row.thread_id for row in rows if len(find_words(in_summaries, row.summary)) >= at_least])
    for note in await notes.of_owner(db, memory_owner):
        if note.kind == "lesson" and len(find_words(in_lessons, note.text)) >= at_least:
            await notes.remove(db, memory_owner, note.id)


async def hide_turns(db: Connection, turn_ids: list[int]) -> None:
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(hidden_from_model=True))
    await index.hide(db, "turn", turn_ids)
    # A summary may have put the same thing in other words.
    thread_ids = await db.scalars(
        select(conversations.c.thread_id).join(turns).where(turns.c.id.in_(turn_ids)).distinct()
    )
    await drop_summaries(db, list(thread_ids))


async def drop_summaries(db: Connection, thread_ids: list[str]) -> None:
    """Empty the summaries of threads. Each is written anew from the latest turns, after the next answer."""
    emptied = update(conversations).values(summary="", summarized_through=0)
    await db.execute(emptied.where(conversations.c.thread_id.in_(thread_ids)))
