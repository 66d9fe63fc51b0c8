"""Deletes conversations, and all that is known of a person or a group."""

from sqlalchemy import ColumnElement, delete, exists, select, update

from memory import calls, documents, index, schema
from memory.conversations import Conversation, as_title
from memory.database import Connection, Database
from memory.facts import Fact, forget
from memory.schema import conversations, facts, notes, turns
from memory.turns import with_reruns
from memory.withholding import drop_summaries, unquote


async def delete_conversation(db: Connection, conversation: Conversation) -> None:
    await _delete_turns(db, conversation.scope, turns.c.conversation_id == conversation.id)
    await db.execute(delete(conversations).filter_by(id=conversation.id))
    await drop_summaries(db, [conversation.chain])


async def erase_scope(db: Connection, scope: str) -> None:
    await index.remove_scope(db, scope)
    for table in (facts, notes, schema.documents, conversations):
        await db.execute(delete(table).filter_by(scope=scope))


async def erase_person(db: Connection, person: str) -> None:
    """Their own memory, and what they said in groups."""
    await erase_scope(db, f"user:{person}")
    for row in (await db.execute(select(facts).filter_by(author=person))).mappings().all():
        await forget(db, Fact(**row))
    for row in (await db.execute(select(schema.documents).filter_by(author=person))).mappings().all():
        await documents.remove(db, documents.Document(**row))
    for scope in list(await db.scalars(select(turns.c.scope).filter_by(asker=person).distinct())):
        await _erase_from_group(db, scope, person)


async def scrub(database: Database) -> None:
    """After an erasure, remove what is left of it in the index's own pages, free pages and the log."""
    async with database.write() as db:
        await index.compact(db)
    await database.scrub()


async def _erase_from_group(db: Connection, scope: str, person: str) -> None:
    asked = set(await db.scalars(select(turns.c.id).filter_by(scope=scope, asker=person)))
    theirs = turns.c.id.in_(await with_reruns(db, scope, asked))
    said = (await db.execute(select(turns.c.question, turns.c.conversation_id).where(theirs))).all()
    await _delete_turns(db, scope, theirs)
    # Their words are also in what others quoted, in lessons, and in titles and summaries.
    quotes = await db.execute(select(turns.c.id, turns.c.quoted).where(turns.c.scope == scope, turns.c.quoted != ""))
    await unquote(db, [row.id for row in quotes if any(_overlap(row.quoted, text) for text, _ in said)])
    await db.execute(delete(notes).filter_by(scope=scope))
    await drop_summaries(db, list(await db.scalars(select(conversations.c.chain).filter_by(scope=scope))))
    has_turns = exists().where(turns.c.conversation_id == conversations.c.id)
    await db.execute(delete(conversations).where(conversations.c.scope == scope, ~has_turns))
    for conversation_id in {row.conversation_id for row in said}:
        first = select(turns.c.question).filter_by(conversation_id=conversation_id).order_by(turns.c.id).limit(1)
        title = as_title(await db.scalar(first) or "")
        await db.execute(update(conversations).filter_by(id=conversation_id).values(title=title))


def _overlap(quote: str, message: str) -> bool:
    """A quote may be a part of a message, or hold it after a command. A word or two in common is chance."""
    shorter, longer = sorted((quote, message), key=len)
    return shorter == longer or (len(shorter) >= 8 and shorter in longer)


async def _delete_turns(db: Connection, scope: str, which: ColumnElement[bool]) -> None:
    await index.remove(db, "turn", list(await db.scalars(select(turns.c.id).where(which))))
    await db.execute(delete(turns).where(which))
    await calls.drop(db, scope)
