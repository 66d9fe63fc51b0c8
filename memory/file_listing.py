"""This module lists the files that a turn may open: uploads, photos, and the newest version of each made file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, literal, select

from askhop.core.records import File, FileRole
from memory import documents as stored_documents
from memory import turn_files as files_of_turns
from memory.database import Connection
from memory.schema import attachments, conversations, document_uses, documents, erasures, turn_files, turns
from memory.turns import Turn


@dataclass(frozen=True)
class StoredFile:
    """A StoredFile names an attachment. `attachments.load` gives its bytes."""

    name: str
    role: FileRole | Literal["upload", "photo"]
    attachment_id: int
    size: int
    turn_id: int
    """This is the turn that brought or made the file, or 0 if that has been deleted."""


async def list_files(db: Connection, turn: Turn) -> list[StoredFile]:
    """List the files of a turn's memory owner, the newest first. Of several with one name, only the newest is listed.

    A question that is asked again starts from the versions that it had the first time.
    """
    uploads = (
        select(documents.c.name, literal("upload"), attachments.c.id, attachments.c.size)
        .add_columns(func.coalesce(documents.c.turn_id, 0))
        .join_from(documents, attachments)
        .where(documents.c.memory_owner == turn.memory_owner)
    )
    erased_through = select(func.coalesce(func.max(erasures.c.last_conversation_id), 0))
    is_standing = ~turns.c.superseded & turns.c.id.not_in(turn.options.replaces)
    of_turns = (
        select(turn_files.c.name, turn_files.c.role, attachments.c.id, attachments.c.size, turns.c.id)
        .select_from(attachments.join(turn_files).join(turns).join(conversations))
        .where(attachments.c.memory_owner == turn.memory_owner, conversations.c.memory_owner == turn.memory_owner)
        .where(conversations.c.id > erased_through.filter_by(memory_owner=turn.memory_owner).scalar_subquery())
        .where(
            ~turns.c.hidden_from_model,
            (turn_files.c.role == "photo")
            | (turn_files.c.role.in_(["sent", "kept"]) & is_standing)
            | ((turn_files.c.role == "fetched") & (conversations.c.id == turn.conversation_id)),
        )
    )
    # Of an upload and a file that the same turn made under its name, the sort leaves the made one last.
    found = [StoredFile(*row) for query in (uploads, of_turns) for row in await db.execute(query)]
    newest = {file.name: file for file in sorted(found, key=lambda file: file.turn_id)}
    return sorted(newest.values(), key=lambda file: -file.turn_id)


async def record_opening(db: Connection, turn: Turn, files: Sequence[StoredFile]) -> None:
    """Note that a turn has read these files, and so has drawn on the documents that they were made from."""
    made = [file for file in files if file.role != "upload"]
    await files_of_turns.add(db, turn.id, [File(file.name, b"") for file in made], "opened")
    uploaded = documents.c.attachment_id.in_(file.attachment_id for file in files)
    drawn_on = select(document_uses.c.document_id).where(document_uses.c.turn_id.in_(file.turn_id for file in made))
    used = select(documents.c.id).filter_by(memory_owner=turn.memory_owner)
    if ids := list(await db.scalars(used.where(uploaded | documents.c.id.in_(drawn_on)))):
        await stored_documents.record_use(db, turn.id, ids)
