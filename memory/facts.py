"""The facts table holds facts about a person or a group, and their standing instructions, in their own words."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from sqlalchemy import bindparam, delete, insert, select, update

from askhop.core.terms import find_words, query_words
from memory import turns
from memory.database import Connection
from memory.forgetting import erasure_jobs
from memory.forgetting.hiding import hide, hide_statements, hide_turns, key_words
from memory.schema import facts

MAX_LENGTH = 500
MAX_FACTS = 1000
MAX_INSTRUCTIONS = 2000
"""An owner's instructions may have this many characters together, since they go into every request."""

_KNOWN = select(facts).filter_by(memory_owner=bindparam("memory_owner"), replaced_by=None).order_by(facts.c.id.desc())


@dataclass(frozen=True)
class Fact:
    memory_owner: str
    author: str
    text: str
    turn_id: int | None = None
    """This is the turn that the fact was extracted from, or None if it was dictated."""
    replaced_by: int | None = None
    """A replaced fact is kept out of sight, so that its replacement can be undone."""
    saved_at: float = field(default_factory=time.time)
    is_instruction: bool = False
    """An instruction says how to answer. In a group it is the group's, whoever its author is."""
    id: int = 0

    @property
    def statement(self) -> str:
        # In a group, a fact starts with its speaker's name.
        is_signed = self.memory_owner.startswith("group:") and not self.is_instruction
        return self.text.partition(": ")[2] if is_signed else self.text


async def list_current(db: Connection, memory_owner: str) -> list[Fact]:
    """List the facts and instructions in force, the newest first."""
    rows = await db.execute(_KNOWN, {"memory_owner": memory_owner})
    return [Fact(**row) for row in rows.mappings()]


async def list_instructions(db: Connection, memory_owner: str) -> list[Fact]:
    """List the instructions in force, the oldest first."""
    return [fact for fact in reversed(await list_current(db, memory_owner)) if fact.is_instruction]


async def add(db: Connection, fact: Fact) -> Fact:
    values = {name: value for name, value in asdict(fact).items() if name != "id"}
    return Fact(**values, id=(await db.execute(insert(facts).returning(facts.c.id), values)).scalar_one())


async def supersede(db: Connection, old: Sequence[Fact], new: Fact) -> None:
    for fact in old:
        await db.execute(update(facts).filter_by(id=fact.id).values(replaced_by=new.id))
        if fact.is_instruction:
            await _hide_source(db, fact)
            continue
        key = key_words(query_words(fact.statement))
        for kept in find_words(key, new.statement):
            del key[kept]
        await hide(db, fact.memory_owner, key, fact.turn_id, sparing=new.turn_id)


async def forget(db: Connection, fact: Fact) -> None:
    """Delete a fact and its earlier versions, and keep the turns that mention it from every model."""
    await _delete(db, fact)
    if not fact.is_instruction:
        await hide(db, fact.memory_owner, key_words(query_words(fact.statement)), fact.turn_id)


async def undo(db: Connection, fact: Fact) -> None:
    """Delete a fact, bring back what it replaced, and keep the turns that state it from every model."""
    await db.execute(
        update(facts).filter_by(memory_owner=fact.memory_owner, replaced_by=fact.id).values(replaced_by=None)
    )
    await _delete(db, fact)
    if not fact.is_instruction:
        await hide_statements(db, fact.memory_owner, fact.statement, fact.turn_id, fact.saved_at)


async def _delete(db: Connection, fact: Fact) -> None:
    versions = [fact.id]
    while versions:
        await db.execute(delete(facts).where(facts.c.id.in_(versions)))
        versions = list(
            await db.scalars(
                select(facts.c.id).where(facts.c.memory_owner == fact.memory_owner, facts.c.replaced_by.in_(versions))
            )
        )
    # A turn that is running has been told the fact already.
    running = [turn for turn in await turns.undelivered(db) if turn.attempts]
    await hide_turns(db, [turn.id for turn in running if turn.memory_owner == fact.memory_owner])
    await _hide_source(db, fact)
    await erasure_jobs.add(db, fact.memory_owner)


async def _hide_source(db: Connection, fact: Fact) -> None:
    """Hide the turn that a fact came from. That is all for an instruction, whose words do not point to it."""
    if fact.turn_id:
        await hide_turns(db, [fact.turn_id])
