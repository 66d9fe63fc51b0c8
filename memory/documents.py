"""The documents and passages tables hold the files that people sent, as passages with their page numbers."""

import time
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Select, Text, bindparam, cast, func, insert, literal, select, text, update

from askhop.core.records import Source
from memory import attachments
from memory.database import Connection
from memory.forgetting import erasure_jobs
from memory.forgetting.derived_work import erase_work
from memory.forgetting.erasure_jobs import TRASH, trash_of
from memory.forgetting.hiding import hide_turns, owned_by
from memory.schema import document_uses, documents, passages, turns
from memory.search import index
from memory.turns import Turn

_OF_OWNER = select(documents).filter_by(memory_owner=bindparam("memory_owner")).order_by(documents.c.id.desc())
# The turn or the document may have been erased meanwhile.
_RECORD_USE = text(
    "INSERT INTO document_uses (document_id, turn_id) SELECT documents.id, turns.id FROM documents, turns"
    " WHERE documents.id = :document_id AND turns.id = :turn_id ON CONFLICT DO NOTHING"
)


@dataclass(frozen=True)
class Document:
    id: int
    memory_owner: str
    author: str
    name: str
    turn_id: int | None
    saved_at: float
    page_count: int
    """This is 0 if the number of pages is not known."""
    unread: str
    """This note tells a model what the file holds that could not be read."""
    index_from: int | None
    """Passages from this id on are still to be indexed. It is None once all are."""
    digest: str
    """A second copy of the file is recognised by this SHA-256 of its bytes."""
    attachment_id: int | None
    """This attachment has the original's bytes. Releases before 0.3.0 did not keep them."""

    def is_source(self, source: Source) -> bool:
        """Return whether a source is this document, or some of its pages."""
        rest = source.title.removeprefix(self.name)
        return not source.url and rest != source.title and not (rest[:1].isalnum() or rest.startswith(" ("))


@dataclass(frozen=True)
class Excerpt:
    id: int
    name: str
    page: int
    """This is 0 in a format that has no pages."""
    text: str
    saved_at: float
    document_id: int


def entry_of(memory_owner: str, excerpt: Excerpt) -> index.IndexEntry:
    words = f"{excerpt.name} {excerpt.text}"
    return index.IndexEntry(memory_owner, "passage", excerpt.id, excerpt.document_id, "", excerpt.saved_at, words)


async def add(
    db: Connection,
    turn: Turn,
    name: str,
    parts: Sequence[tuple[int, str]],
    page_count: int = 0,
    unread: str = "",
    original: bytes = b"",
) -> int:
    """Store the file that came with a turn and its (page, text) passages, and return its id.

    It replaces only the sender's copy of the very same file.
    `memory.search.indexing` then makes it known to recall.
    """
    stored, digest = await of_owner(db, turn.memory_owner), attachments.digest_of(original) if original else ""
    replaced = [old for old in stored if digest and (old.name, old.author, old.digest) == (name, turn.asker, digest)]
    row = {
        "memory_owner": turn.memory_owner,
        "author": turn.asker,
        "name": name,
        "turn_id": turn.id,
        "saved_at": time.time(),
    }
    row |= {"page_count": page_count, "unread": unread, "index_from": 0, "digest": digest}
    if original:
        row["attachment_id"] = await attachments.add(db, turn.memory_owner, turn.asker, original)
    document_id: int = (await db.execute(insert(documents).returning(documents.c.id), row)).scalar_one()
    await db.execute(
        insert(passages), [{"document_id": document_id, "page": page, "text": text} for page, text in parts]
    )
    for old in replaced:
        # The talk about the file goes on with the new copy, and is forgotten with that.
        uses = select(literal(document_id), document_uses.c.turn_id).filter_by(document_id=old.id)
        await db.execute(insert(document_uses).from_select(list(document_uses.c), uses))
        if old.turn_id:
            await record_use(db, old.turn_id, [document_id])
        await _move_to_trash(db, old)
    return document_id


async def remove(db: Connection, document: Document) -> None:
    """Take a document out of memory at once, and erase the work of each turn that brought it or was shown it."""
    await _move_to_trash(db, document)
    shown = await db.scalars(select(document_uses.c.turn_id).filter_by(document_id=document.id))
    await erase_work(db, document.memory_owner, [*shown, *filter(None, [document.turn_id])])


async def record_use(db: Connection, turn_id: int, document_ids: Iterable[int]) -> None:
    """Note that a turn's model is shown text from these documents."""
    await db.execute(_RECORD_USE, [{"turn_id": turn_id, "document_id": one} for one in document_ids])


async def get(db: Connection, document_id: int) -> Document | None:
    row = (await db.execute(select(documents).filter_by(id=document_id))).mappings().first()
    return Document(**row) if row else None


async def find_used(db: Connection, turn_ids: Collection[int]) -> set[int]:
    """Return the ids of the documents that any of these turns was shown."""
    query = select(document_uses.c.document_id).where(document_uses.c.turn_id.in_(turn_ids))
    return set(await db.scalars(query)) if turn_ids else set()


async def of_owner(db: Connection, memory_owner: str) -> list[Document]:
    """List an owner's documents, the newest first."""
    return [Document(**row) for row in (await db.execute(_OF_OWNER, {"memory_owner": memory_owner})).mappings()]


async def contents(db: Connection, document_id: int, *, start: int = 0, limit: int | None = None) -> list[Excerpt]:
    """List a document's passages in order, from the one whose id is `start`."""
    following = _EXCERPTS.where(passages.c.document_id == document_id, passages.c.id >= start)
    return await _fetch(db, following.order_by(passages.c.id).limit(limit))


async def read_opening(db: Connection, document_id: int, characters: int) -> tuple[list[Excerpt], bool]:
    """Return a document's first passages, up to so many characters, and whether those are all."""
    lengths = select(func.length(passages.c.text)).filter_by(document_id=document_id).order_by(passages.c.id)
    totals = list(accumulate(await db.scalars(lengths)))
    count = bisect_right(totals, characters)
    return await contents(db, document_id, limit=count), count == len(totals)


async def excerpts(db: Connection, passage_ids: list[int]) -> list[Excerpt]:
    """Load passages by id. Those of a document that is being erased are left out."""
    if not passage_ids:
        return []
    wanted = passages.c.id.in_(passage_ids), ~documents.c.memory_owner.startswith(TRASH)
    return await _fetch(db, _EXCERPTS.where(*wanted))


_EXCERPTS = select(
    passages.c.id, documents.c.name, passages.c.page, passages.c.text, documents.c.saved_at, documents.c.id
).join(documents)


async def _fetch(db: Connection, query: Select[int, str, int, str, float, int]) -> list[Excerpt]:
    return [Excerpt(*row) for row in await db.execute(query)]


async def _move_to_trash(db: Connection, document: Document) -> None:
    """Put a document out of sight, and start the erasure job that deletes its text."""
    await erasure_jobs.add(db, document.memory_owner)
    await index.remove(db, "passage", list(await db.scalars(select(passages.c.id).filter_by(document_id=document.id))))
    await db.execute(update(documents).filter_by(id=document.id).values(memory_owner=trash_of(document.memory_owner)))
    if document.turn_id:
        # The turn that brought the file, and its reruns, say what it held.
        await hide_turns(db, [document.turn_id, *await _find_reruns(db, document.memory_owner, document.turn_id)])


async def _find_reruns(db: Connection, memory_owner: str, turn_id: int) -> list[int]:
    likely = owned_by(memory_owner), turns.c.id > turn_id, cast(turns.c.options, Text).contains(str(turn_id))
    rows = await db.execute(select(turns.c.id, turns.c.options).where(*likely))
    return [row.id for row in rows if turn_id in row.options.get("replaces", [])]
