"""The facts table holds facts about a person or a group, and their standing instructions, in their own words."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from sqlalchemy import bindparam, delete, insert, select, update

from askhop.core.terms import query_words
from memory import turns
from memory.database import Connection
from memory.forgetting import erasure_jobs
from memory.forgetting.hiding import hide_turns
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


async def list_from_turn(db: Connection, turn_id: int) -> list[Fact]:
    """List what a turn has stored that is still in force, the oldest first."""
    rows = await db.execute(select(facts).filter_by(turn_id=turn_id, replaced_by=None).order_by(facts.c.id))
    return [Fact(**row) for row in rows.mappings()]


async def list_replaced_by(db: Connection, new: Fact) -> list[Fact]:
    rows = await db.execute(select(facts).filter_by(memory_owner=new.memory_owner, replaced_by=new.id))
    return [Fact(**row) for row in rows.mappings()]


async def add(db: Connection, fact: Fact) -> Fact:
    values = {name: value for name, value in asdict(fact).items() if name != "id"}
    return Fact(**values, id=(await db.execute(insert(facts).returning(facts.c.id), values)).scalar_one())


async def supersede(db: Connection, old: Sequence[Fact], new: Fact) -> None:
    for fact in old:
        await db.execute(update(facts).filter_by(id=fact.id).values(replaced_by=new.id))


async def forget(db: Connection, fact: Fact) -> list[int]:
    """Delete a fact and its earlier versions, and hide and return the turns that they came from.

    An erasure job then hides the turns that restate the fact. An instruction's words do not point to it.
    """
    versions = [fact]
    for version in versions:
        versions += await list_replaced_by(db, version)
    await db.execute(delete(facts).where(facts.c.id.in_([version.id for version in versions])))
    sources = [version.turn_id for version in versions if version.turn_id]
    # A turn that is running has been told the fact already.
    running = [
        turn.id for turn in await turns.undelivered(db) if turn.attempts and turn.memory_owner == fact.memory_owner
    ]
    await hide_turns(db, [*sources, *running])
    words = {} if fact.is_instruction else query_words(fact.statement)
    terms = " ".join(",".join(forms) for forms in words.values())
    await erasure_jobs.add(db, fact.memory_owner, terms=terms, told_since=min(one.saved_at for one in versions))
    return sources


async def undo(db: Connection, fact: Fact) -> list[int]:
    """Forget a fact, and bring back what it replaced, unless its own turn had stored that."""
    for old in await list_replaced_by(db, fact):
        if not old.turn_id or old.turn_id != fact.turn_id:
            await db.execute(update(facts).filter_by(id=old.id).values(replaced_by=None))
    return await forget(db, fact)
