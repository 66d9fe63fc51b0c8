"""Starts the erasure of a conversation, a group or a person. Each is quick, and leaves the long work to `purge`."""

from sqlalchemy import delete, exists, or_, select, union, update

from memory.conversations import Conversation
from memory.database import Connection
from memory.forgetting import erasure_jobs
from memory.forgetting.erasure_jobs import trash_of
from memory.forgetting.withholding import drop_summaries
from memory.retrieval import index
from memory.schema import ASKED_IN_GROUP, conversations, documents, erasures, facts, notes, schedules, turns


async def delete_conversation(db: Connection, conversation: Conversation) -> None:
    await erasure_jobs.add(db, conversation.scope)
    await trash_conversations(db, conversation.scope, [conversation.id])
    await drop_summaries(db, [conversation.chain])


async def erase_scope(db: Connection, scope: str) -> None:
    """From here on, no prompt is told anything of the scope's past."""
    job = await erasure_jobs.add(db, scope, whole=True)
    await index.move_scope(db, scope, job.index_scope)
    await db.execute(update(conversations).filter_by(scope=scope, current=True).values(current=False))
    await db.execute(update(documents).filter_by(scope=scope).values(scope=trash_of(scope)))
    for table in (schedules, facts, notes):
        await db.execute(delete(table).filter_by(scope=scope))


async def erase_person(db: Connection, person: str) -> list[str]:
    """Erase someone's own memory, and what they said in groups. Returns the scopes to purge."""
    own = f"user:{person}"
    groups = await _find_groups(db, person)
    await erase_scope(db, own)
    await db.execute(delete(schedules).filter_by(owner=person))
    for group in groups:
        await erasure_jobs.add(db, group, person=person)
    return [own, *groups]


async def has_data(db: Connection, scope: str) -> bool:
    """Whether anything is left to erase of a group, or of a person, also in groups."""
    tables = conversations, facts, notes, documents, schedules, erasures
    held = (exists().where(table.c.scope == scope) for table in tables)
    kind, _, person = scope.partition(":")
    return bool(await db.scalar(select(or_(*held))) or (kind == "user" and await _find_groups(db, person)))


async def trash_conversations(db: Connection, scope: str, conversation_ids: list[int]) -> None:
    chosen = update(conversations).where(conversations.c.id.in_(conversation_ids))
    await db.execute(chosen.values(scope=trash_of(scope), current=False))


async def _find_groups(db: Connection, person: str) -> list[str]:
    scopes = union(
        select(turns.c.scope).where(turns.c.asker == person, ASKED_IN_GROUP),
        select(facts.c.scope).filter_by(author=person),
        select(documents.c.scope).filter_by(author=person),
        select(schedules.c.scope).filter_by(owner=person),
        select(erasures.c.scope).filter_by(person=person),
    )
    return [scope for scope in await db.scalars(scopes) if scope.startswith("group:")]
