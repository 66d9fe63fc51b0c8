"""Keeps a forgotten or replaced fact from coming back through old turns and summaries."""

from sqlalchemy import select, update

from memory import index
from memory.database import Connection
from memory.schema import conversations, turns
from memory.terms import terms

# Words that many facts share, and that therefore point to none.
_COMMON = """always called favorite favourite go like live love move name never not now prefer really use used user want
    work year old 我的 我是 我们 我住 住在 喜欢 我喜 现在"""


def key_terms(fact: str) -> set[str]:
    """The terms by which a mention of the fact is recognised."""
    found = set(terms(fact))
    return found - set(terms(_COMMON)) or found


async def withhold(db: Connection, scope: str, key: set[str], source: int | None, sparing: int | None = None) -> None:
    """Withhold the turn that a fact came from, and each with half its key terms. Too many is better than too few."""
    enough = max((len(key) + 1) // 2, 1)
    stating = {*await index.holding(db, scope, "turn", key, enough), source} - {sparing}
    await withhold_turns(db, [turn_id for turn_id in stating if turn_id])
    summaries = select(conversations.c.chain, conversations.c.summary).filter_by(scope=scope)
    rows = await db.execute(summaries.where(conversations.c.summary != ""))
    await drop_summaries(db, [row.chain for row in rows if len(key & set(terms(row.summary))) >= enough])


async def withhold_turns(db: Connection, turn_ids: list[int]) -> None:
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(withheld=True))
    await index.withhold(db, "turn", turn_ids)
    # A summary may have put the same thing in other words.
    chains = await db.scalars(select(conversations.c.chain).join(turns).where(turns.c.id.in_(turn_ids)).distinct())
    await drop_summaries(db, list(chains))


async def drop_summaries(db: Connection, chains: list[str]) -> None:
    """Each is written anew, from the turns that remain, after its conversation's next answer."""
    await db.execute(
        update(conversations).where(conversations.c.chain.in_(chains)).values(summary="", summarized_through=0)
    )
