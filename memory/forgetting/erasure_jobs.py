"""The erasures table holds the erasures that are not finished. `purge` does their work, also after a crash."""

import time
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select, update

from memory.database import Connection
from memory.schema import conversations, erasures, turns

TRASH = "trash:"


@dataclass(frozen=True)
class Job:
    """A Job is an erasure for one memory owner.

    Each empties the owner's trash, and drops the terms of removed entries.
    """

    id: int
    memory_owner: str
    person: str
    """If this is set, all that this person said and stored under the memory owner is erased."""
    last_conversation_id: int
    """The owner's conversations up to this one are erased."""
    last_turn_id: int
    """The stored calls of turns up to this one are erased, since they hold what memory told them at the time."""
    terms: str
    """Turns up to `last_turn_id` are hidden if they restate these words. Spaces separate words, and commas forms."""
    told_since: float
    """Turns from this time on had the fact that `terms` come from in their prompts."""
    requested_at: float

    @property
    def index_owner(self) -> str:
        """The index of an owner who is erased whole waits under this name to be deleted."""
        return f"{TRASH}{self.id}"


def trash_of(memory_owner: str) -> str:
    """Return the name under which an owner's conversations and documents wait to be deleted, out of sight."""
    return TRASH + memory_owner


async def add(
    db: Connection,
    memory_owner: str,
    *,
    person: str = "",
    terms: str = "",
    told_since: float = 0,
    whole: bool = False,
    keep_calls: bool = False,
) -> Job:
    # Ids only rise, so these spare whatever is said from now on.
    last_conversation, last_turn = (select(func.coalesce(func.max(t.c.id), 0)) for t in (conversations, turns))
    row = insert(erasures).values(
        memory_owner=memory_owner,
        person=person,
        terms=terms,
        told_since=told_since,
        last_conversation_id=last_conversation.scalar_subquery() if whole else 0,
        last_turn_id=0 if keep_calls else last_turn.scalar_subquery(),
        requested_at=time.time(),
    )
    return Job(**(await db.execute(row.returning(erasures))).mappings().one())


async def list_pending(db: Connection) -> list[Job]:
    """List the unfinished jobs, the oldest first."""
    return [Job(**row) for row in (await db.execute(select(erasures).order_by(erasures.c.id))).mappings()]


async def clear_terms(db: Connection, job: Job) -> None:
    """Remove a job's terms before the disk is scrubbed, since the job's row outlasts that."""
    await db.execute(update(erasures).filter_by(id=job.id).values(terms=""))


async def remove(db: Connection, job: Job) -> None:
    # If its group has got a new id meanwhile, the job has work left there.
    await db.execute(delete(erasures).filter_by(id=job.id, memory_owner=job.memory_owner))
