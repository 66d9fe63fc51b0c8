"""Starts the erasure of a conversation, a group or a person. Each is quick, and leaves the long work to `purge`."""

from sqlalchemy import delete, exists, or_, select, union, update

from memory.conversations import Conversation
from memory.database import Connection
from memory.forgetting import erasure_jobs
from memory.forgetting.erasure_jobs import trash_of
from memory.forgetting.hiding import drop_summaries
from memory.schema import ASKED_IN_GROUP, conversations, documents, erasures, facts, notes, schedules, turns
from memory.search import index


async def delete_conversation(db: Connection, conversation: Conversation) -> None:
    await erasure_jobs.add(db, conversation.memory_owner)
    await trash_conversations(db, conversation.memory_owner, [conversation.id])
    await drop_summaries(db, [conversation.thread_id])


async def erase_owner(db: Connection, memory_owner: str) -> None:
    """From here on, no prompt is told anything of the scope's past."""
    job = await erasure_jobs.add(db, memory_owner, whole=True)
    await index.move_owner(db, memory_owner, job.index_owner)
    await db.execute(update(conversations).filter_by(memory_owner=memory_owner, current=True).values(current=False))
    await db.execute(update(documents).filter_by(memory_owner=memory_owner).values(memory_owner=trash_of(memory_owner)))
    for table in (schedules, facts, notes):
        await db.execute(delete(table).filter_by(memory_owner=memory_owner))


async def erase_person(db: Connection, person: str) -> list[str]:
    """Erase someone's own memory, and what they said in groups. Returns the scopes to purge."""
    own = f"user:{person}"
    groups = await _find_groups(db, person)
    await erase_owner(db, own)
    await db.execute(delete(schedules).filter_by(owner=person))
    for group in groups:
        await erasure_jobs.add(db, group, person=person)
    return [own, *groups]


async def has_data(db: Connection, memory_owner: str) -> bool:
    """Whether anything is left to erase of a group, or of a person, also in groups."""
    tables = conversations, facts, notes, documents, schedules, erasures
    held = (exists().where(table.c.memory_owner == memory_owner) for table in tables)
    kind, _, person = memory_owner.partition(":")
    return bool(await db.scalar(select(or_(*held))) or (kind == "user" and await _find_groups(db, person)))


async def trash_conversations(db: Connection, memory_owner: str, conversation_ids: list[int]) -> None:
    chosen = update(conversations).where(conversations.c.id.in_(conversation_ids))
    await db.execute(chosen.values(memory_owner=trash_of(memory_owner), current=False))


async def _find_groups(db: Connection, person: str) -> list[str]:
    memory_owners = union(
        select(turns.c.memory_owner).where(turns.c.asker == person, ASKED_IN_GROUP),
        select(facts.c.memory_owner).filter_by(author=person),
        select(documents.c.memory_owner).filter_by(author=person),
        select(schedules.c.memory_owner).filter_by(owner=person),
        select(erasures.c.memory_owner).filter_by(person=person),
    )
    return [memory_owner for memory_owner in await db.scalars(memory_owners) if memory_owner.startswith("group:")]
