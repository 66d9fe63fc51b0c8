"""Keeps a forgotten or replaced fact from coming back through old turns, summaries and lessons."""

from sqlalchemy import ColumnElement, Text, cast, or_, select, update

from memory import erasure_jobs, index, notes
from memory.database import Connection
from memory.schema import conversations, turns
from memory.terms import terms
from memory.turns import by_id

# Words that many facts share, and that therefore point to none.
_COMMON = """always called favorite favourite go like live love move name never not now prefer really use used user want
    work year old 我的 我是 我们 我住 住在 喜欢 我喜 现在"""
# A term that no more turns than this hold gives the fact away on its own.
RARE = 20
RECENT = 200


def in_scope(scope: str) -> ColumnElement[bool]:
    """The turns of a scope. Unlike their own `scope` column, their conversation's has an index."""
    return turns.c.conversation_id.in_(select(conversations.c.id).filter_by(scope=scope))


def key_terms(fact: str) -> set[str]:
    """The terms by which a mention of the fact is recognised."""
    found = set(terms(fact))
    return found - set(terms(_COMMON)) or found


async def withhold(db: Connection, scope: str, key: set[str], source: int | None, sparing: int | None = None) -> None:
    """Withhold the turn that a fact came from, and each with a rare key term or half of them all.

    Too many is better than too few.
    """
    stating = {source, *await index.find_containing(db, scope, "turn", key, max((len(key) + 1) // 2, 1))}
    rare = set()
    for term in key:
        if len(holders := await index.find_containing(db, scope, "turn", {term}, 1)) <= RARE:
            rare.add(term)
            stating.update(holders)
    # Steps are not in the index, but the last answer's go into the prompt. A job looks through those of older turns.
    if rare:
        latest = select(conversations.c.id).filter_by(scope=scope).order_by(conversations.c.updated_at.desc())
        in_latest = select(turns.c.id).where(turns.c.conversation_id.in_(latest.limit(RECENT)))
        recent = list(await db.scalars(in_latest.order_by(turns.c.id.desc()).limit(RECENT)))
        stating.update(await find_in_steps(db, recent, rare))
        if len(recent) == RECENT:
            await erasure_jobs.add(db, scope, terms=" ".join(rare))
    await withhold_turns(db, [turn_id for turn_id in stating - {sparing} if turn_id])

    summaries = select(conversations.c.chain, conversations.c.summary).filter_by(scope=scope)
    rows = await db.execute(summaries.where(conversations.c.summary != ""))
    await drop_summaries(db, [row.chain for row in rows if key & set(terms(row.summary))])
    for note in await notes.of_scope(db, scope):
        if note.kind == "lesson" and rare & set(terms(note.text)):
            await notes.remove(db, scope, note.id)


async def find_in_steps(db: Connection, turn_ids: list[int], wanted: set[str]) -> list[int]:
    """Those of these turns whose steps hold any of the terms."""
    likely = or_(*(cast(turns.c.steps, Text).icontains(term, autoescape=True) for term in wanted))
    rows = await db.execute(select(turns.c.id, turns.c.steps).where(turns.c.id.in_(turn_ids), likely))
    return [row.id for row in rows if any(wanted & set(terms(f"{s['text']} {s['result']}")) for s in row.steps)]


async def withhold_turns(db: Connection, turn_ids: list[int]) -> None:
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(withheld=True))
    await index.withhold(db, "turn", turn_ids)
    # A summary may have put the same thing in other words.
    chains = await db.scalars(select(conversations.c.chain).join(turns).where(turns.c.id.in_(turn_ids)).distinct())
    await drop_summaries(db, list(chains))


async def drop_summaries(db: Connection, chains: list[str]) -> None:
    """Each is written anew from the latest turns, after the next answer. Older turns are left to recall."""
    emptied = update(conversations).values(summary="", summarized_through=0)
    await db.execute(emptied.where(conversations.c.chain.in_(chains)))


async def unquote(db: Connection, turn_ids: list[int]) -> None:
    """Take the quoted text out of turns. It takes an erasure job to drop its terms from the index."""
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(quoted=""))
    await index.add(db, map(index.entry_of, await by_id(db, turn_ids)))
