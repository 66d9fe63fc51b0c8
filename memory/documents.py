"""The knowledge base: files that people sent, as passages with their page numbers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select, Text, cast, insert, select, update

from memory import erasure_jobs, index
from memory.database import Connection
from memory.erasure_jobs import trash_of
from memory.schema import documents, passages, turns
from memory.turns import Turn
from memory.withholding import in_scope, unquote, withhold_turns


@dataclass(frozen=True)
class Document:
    id: int
    scope: str
    author: str
    name: str
    turn_id: int | None
    saved_at: float
    page_count: int
    """0 if it has no pages, or was stored by release 0.1.0."""
    unread: str
    """Tells a model what the file holds that could not be read."""
    index_from: int | None
    """The id from which its passages are still to be indexed, or None once all are."""


@dataclass(frozen=True)
class Excerpt:
    id: int
    name: str
    page: int
    """0 in a format that has no pages."""
    text: str
    saved_at: float


async def add(db: Connection, turn: Turn, name: str, parts: Sequence[tuple[int, str]]) -> None:
    """Store the (page, text) passages of the file that came with a turn. It replaces the sender's of that name."""
    for old in await of_scope(db, turn.scope):
        if (old.name, old.author) == (name, turn.asker):
            await remove(db, old)
    now = time.time()
    row = {"scope": turn.scope, "author": turn.asker, "name": name, "turn_id": turn.id, "saved_at": now}
    document_id = (await db.execute(insert(documents).returning(documents.c.id), row)).scalar_one()
    await db.execute(
        insert(passages), [{"document_id": document_id, "page": page, "text": text} for page, text in parts]
    )
    stored = await contents(db, document_id)
    await index.add(
        db, [index.Entry(turn.scope, "passage", p.id, document_id, "", now, f"{name} {p.text}") for p in stored]
    )


async def remove(db: Connection, document: Document) -> None:
    """Take a document out of memory at once. An erasure job then deletes its text."""
    await erasure_jobs.add(db, document.scope)
    await index.remove(db, "passage", list(await db.scalars(select(passages.c.id).filter_by(document_id=document.id))))
    await db.execute(update(documents).filter_by(id=document.id).values(scope=trash_of(document.scope)))
    if document.turn_id:
        # These turns quote the file's opening.
        quoting = [document.turn_id, *await _find_reruns(db, document.scope, document.turn_id)]
        await unquote(db, quoting)
        await withhold_turns(db, quoting)


async def of_scope(db: Connection, scope: str) -> list[Document]:
    """Newest first."""
    rows = await db.execute(select(documents).filter_by(scope=scope).order_by(documents.c.id.desc()))
    return [Document(**row) for row in rows.mappings()]


async def contents(db: Connection, document_id: int) -> list[Excerpt]:
    return await _fetch(db, _EXCERPTS.where(passages.c.document_id == document_id).order_by(passages.c.id))


async def excerpts(db: Connection, passage_ids: list[int]) -> list[Excerpt]:
    return await _fetch(db, _EXCERPTS.where(passages.c.id.in_(passage_ids))) if passage_ids else []


_EXCERPTS = select(passages.c.id, documents.c.name, passages.c.page, passages.c.text, documents.c.saved_at).join(
    documents
)


async def _fetch(db: Connection, query: Select[int, str, int, str, float]) -> list[Excerpt]:
    return [Excerpt(*row) for row in await db.execute(query)]


async def _find_reruns(db: Connection, scope: str, turn_id: int) -> list[int]:
    likely = in_scope(scope), turns.c.id > turn_id, cast(turns.c.options, Text).contains(str(turn_id))
    rows = await db.execute(select(turns.c.id, turns.c.options).where(*likely))
    return [row.id for row in rows if turn_id in row.options.get("replaces", [])]
