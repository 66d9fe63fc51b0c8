"""This module writes an export while it reads the database, a batch at a time, so that memory use stays flat."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from typing import Literal, TypeVar

from sqlalchemy import select

from askhop.core.translator import Translator
from askhop.features.tables.table_records import format_rows
from askhop.features.tables.table_storage import load_tables_beyond_text
from bot.export.contents import ConversationTurns, ExportContents, ExportedFile, Lazy
from bot.export.json_export import as_json
from bot.export.markdown_export import as_markdown
from bot.export.worded import as_html, put_into_words
from memory import attachments, documents, facts, notes, schedules, schema, turn_files, turns
from memory.conversations import Conversation
from memory.database import Connection, Database, split
from memory.documents import Document
from memory.forgetting.erasure_jobs import TRASH
from memory.turns import Turn

T = TypeVar("T")
Form = Literal["md", "json", "html"]

BATCH = 100
SLICE_SECONDS = 0.05

# All exports take turns on one thread: however many there are, they cost one core, and a short one is soon done.
_THREAD = ThreadPoolExecutor(1, "export")


async def write_export(
    database: Database,
    what: Conversation | str | None,
    form: Form,
    titles: Mapping[str, str],
    translate: Translator,
    write: Callable[[str], object],
    zone: tzinfo | None = None,
    *,
    with_originals: bool = True,
) -> None:
    """Export one conversation, all that a memory owner has, or everyone's conversations if `what` is None.

    `write` is called with each piece of the text, on another thread. The originals are uploads and photos.
    """
    known, lessons, stored, planned = [], [], [], []
    async with database.read() as db:
        ids = [what.id] if isinstance(what, Conversation) else await _list_conversations(db, what)
        if isinstance(what, str):
            known = [fact.text for fact in await facts.list_current(db, what)]
            planned = await schedules.list_open(db, memory_owner=what)
            lessons = [f"{note.topic}: {note.text}" for note in await notes.of_owner(db, what)]
            stored = await documents.of_owner(db, what)
        listed = [row for batch in split(ids, BATCH) for row in await turn_files.list_in_conversations(db, batch)]
    listed += [(one.name, "upload", one.saved_at, one.attachment_id) for one in stored if one.attachment_id]
    reader = _ExportReader(database, asyncio.get_running_loop())
    entries = Lazy(len(ids), lambda: reader.read_entries(ids))
    texts = Lazy(len(stored), lambda: reader.read_documents(stored))

    def read_files(*roles: str) -> Lazy[ExportedFile]:
        chosen = [row for row in listed if row[1] in roles and (with_originals or row[1] in ("sent", "kept"))]
        return Lazy(len(chosen), lambda: reader.read_files(chosen))

    contents = ExportContents(entries, known, lessons, planned, texts, read_files)
    pieces = render_export(contents, form, titles, translate, zone)
    unfinished = True
    while unfinished:
        running = asyncio.wrap_future(_THREAD.submit(_write_slice, pieces, write))
        try:
            unfinished = await asyncio.shield(running)
        finally:
            await asyncio.wait([running])  # The file and the database must outlive it.


def render_export(
    contents: ExportContents, form: Form, titles: Mapping[str, str], translate: Translator, zone: tzinfo | None
) -> Iterator[str]:
    """Yield the file's text, piece by piece. Times are in `zone`, or else in the machine's."""
    if form == "json":
        yield from as_json(contents, zone)
    else:
        worded = put_into_words(contents, titles, translate, zone)
        yield from as_html(worded, translate) if form == "html" else as_markdown(worded, translate)


def _write_slice(pieces: Iterator[str], write: Callable[[str], object]) -> bool:
    """Write pieces for a short while, and return whether there may be more."""
    deadline = time.monotonic() + SLICE_SECONDS
    for piece in pieces:
        write(piece)
        if time.monotonic() > deadline:
            return True
    return False


@dataclass(frozen=True)
class _ExportReader:
    """An _ExportReader reads the database from the export's thread. It holds no connection between batches."""

    database: Database
    loop: asyncio.AbstractEventLoop

    def read_entries(self, ids: Sequence[int]) -> Iterator[ConversationTurns]:
        for batch in split(ids, BATCH):
            for conversation in self._run(partial(_load_conversations, ids=batch)):
                yield conversation, self._read_turns(conversation.id)

    def read_documents(self, stored: Sequence[Document]) -> Iterator[tuple[str, str]]:
        for file in stored:
            parts = self._run(partial(documents.contents, document_id=file.id))
            yield file.name, "\n\n".join(part.text for part in parts)
            for table in self._run(partial(load_tables_beyond_text, document=file)):
                yield f"{table.info.name}.tsv", format_rows(table)

    def read_files(self, listed: Sequence[tuple[str, str, float, int]]) -> Iterator[ExportedFile]:
        for name, role, at, attachment_id in listed:
            if (data := self._run(partial(attachments.load, attachment_id=attachment_id))) is not None:
                yield ExportedFile(name, role, at, data)

    def _read_turns(self, conversation_id: int) -> Iterator[Turn]:
        after: int | None = 0
        while after is not None:
            batch = self._run(partial(_load_turns, conversation_id=conversation_id, after=after))
            for turn in batch:
                # Hands over the GIL, for which the event loop would otherwise wait 5 ms after each system call.
                time.sleep(0)
                yield turn
            after = batch[-1].id if len(batch) == BATCH else None

    def _run(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        async def read() -> T:
            async with self.database.read() as db:
                return await work(db)

        return asyncio.run_coroutine_threadsafe(read(), self.loop).result()


async def _list_conversations(db: Connection, memory_owner: str | None) -> list[int]:
    """Return the ids of the conversations to export, ending with the one that was used last."""
    columns = schema.conversations.c
    chosen = columns.memory_owner == memory_owner if memory_owner else ~columns.memory_owner.startswith(TRASH)
    return list(await db.scalars(select(columns.id).where(chosen).order_by(columns.updated_at, columns.id)))


async def _load_conversations(db: Connection, ids: Sequence[int]) -> list[Conversation]:
    rows = await db.execute(select(schema.conversations).where(schema.conversations.c.id.in_(ids)))
    return sorted((Conversation(**row) for row in rows.mappings()), key=lambda found: ids.index(found.id))


async def _load_turns(db: Connection, conversation_id: int, after: int) -> list[Turn]:
    following = select(schema.turns).filter_by(conversation_id=conversation_id).where(schema.turns.c.id > after)
    return await turns.fetch(db, following.order_by(schema.turns.c.id).limit(BATCH))
