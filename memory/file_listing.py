"""This module knows a memory owner's files by name: uploads, photos, and the versions of each made file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import BindParameter, Integer, Select, bindparam, cast, exists, func, literal, select, union

from askhop.core.records import File, FileRole
from memory import attachments as stored_bytes
from memory import documents as stored_documents
from memory import turn_files as files_of_turns
from memory.database import Connection
from memory.forgetting.derived_work import erase_work
from memory.forgetting.hiding import owned_by
from memory.schema import attachments, conversations, document_uses, documents, erasures, turn_files, turns
from memory.turns import Turn

_IS_MADE = turn_files.c.role.in_(["sent", "kept"])


@dataclass(frozen=True)
class StoredFile:
    """A StoredFile names an attachment. `attachments.load` gives its bytes."""

    name: str
    role: FileRole | Literal["upload", "photo"]
    attachment_id: int
    size: int
    turn_id: int
    """This is the turn that brought or made the file, or 0 if that has been deleted."""


@dataclass(frozen=True)
class MadeFile:
    """A MadeFile stands for all the versions of one name."""

    name: str
    key: str
    """The key names the newest version, in few enough bytes for a button."""
    authors: set[str]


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
    is_standing = ~turns.c.superseded & turns.c.id.not_in(turn.options.replaces)
    of_turns = _select_of_turns(turn.memory_owner, turn_files.c.name, turn_files.c.role, attachments.c.id)
    of_turns = of_turns.add_columns(attachments.c.size, turns.c.id).where(
        ~turns.c.hidden_from_model,
        (turn_files.c.role == "photo")
        | (_IS_MADE & is_standing)
        | ((turn_files.c.role == "fetched") & (conversations.c.id == turn.conversation_id)),
    )
    # Of an upload and a file that the same turn made under its name, the sort leaves the made one last.
    found = [StoredFile(*row) for query in (uploads, of_turns) for row in await db.execute(query)]
    newest = {file.name: file for file in sorted(found, key=lambda file: file.turn_id)}
    return sorted(newest.values(), key=lambda file: -file.turn_id)


async def name_made_files(db: Connection, memory_owner: str, but_turns: Collection[int], limit: int) -> dict[str, bool]:
    """Name the files that other turns have made. Those that were only kept, as lists are, come before the newest.

    Each name comes with whether it was only ever written amid outside text, and so may be a stranger's words.
    """
    rows = await db.execute(_NAMES, {"owner": memory_owner, "but_turns": list(but_turns), "limit": limit})
    return {name: bool(is_outside) for name, is_outside in rows}


async def list_made_files(db: Connection, memory_owner: str) -> list[MadeFile]:
    """List all the files that were made for a memory owner, the newest first, also those that no model is shown."""
    columns = turn_files.c.name, turns.c.asker, turns.c.id, turn_files.c.position
    files: dict[str, MadeFile] = {}
    for row in await db.execute(_select_of_turns(memory_owner, *columns).where(_IS_MADE).order_by(turns.c.id.desc())):
        files.setdefault(row.name, MadeFile(row.name, f"{row.id}-{row.position}", set())).authors.add(row.asker)
    return list(files.values())


async def remove_made_file(db: Connection, memory_owner: str, name: str) -> None:
    """Erase every version of a made file, with the work of each turn that wrote or opened it.

    The later turns of their conversations had its text in their prompts. They go too, unless they made another file.
    """
    named = turn_files.c.name == name, _IS_MADE | (turn_files.c.role == "opened")
    used = select(turns.c.id, turns.c.conversation_id).join(turn_files).where(owned_by(memory_owner), *named).subquery()
    follows = (turns.c.conversation_id == used.c.conversation_id) & (turns.c.id > used.c.id)
    has_made = exists().where(turn_files.c.turn_id == turns.c.id, _IS_MADE)
    later = select(turns.c.id).join(used, follows).where(~has_made)
    await erase_work(db, memory_owner, list(await db.scalars(union(select(used.c.id), later))))


async def has_lost_version(db: Connection, turn: Turn, file: StoredFile) -> bool:
    """Say whether a file had a newer version, which was hidden or erased along with something that was forgotten."""
    names = file.name, files_of_turns.digest_name(file.name)
    versions = turn_files.c.name.in_(names), _IS_MADE | (turn_files.c.role == "erased")
    newer = turns.c.id > file.turn_id, ~turns.c.superseded, turns.c.id.not_in(turn.options.replaces)
    lost = select(turns.c.id).join(turn_files).where(owned_by(turn.memory_owner), turns.c.hidden_from_model)
    return bool(await db.scalar(lost.where(*versions, *newer).limit(1)))


async def load_originals(db: Connection, turn: Turn) -> list[File]:
    """Load the uploads that a turn has drawn on, and the files that its conversation has fetched."""
    used = select(document_uses.c.document_id).filter_by(turn_id=turn.id)
    ids = set(await db.scalars(select(documents.c.attachment_id).where(documents.c.id.in_(used))))
    wanted = [file for file in await list_files(db, turn) if file.attachment_id in ids or file.role == "fetched"]
    return [File(file.name, await stored_bytes.load(db, file.attachment_id) or b"") for file in wanted]


async def record_opening(db: Connection, turn: Turn, files: Sequence[StoredFile]) -> None:
    """Note that a turn has read these files, and so has drawn on the documents that they were made from."""
    made = [file for file in files if file.role != "upload"]
    await files_of_turns.add(db, turn.id, [File(file.name, b"") for file in made], "opened")
    uploaded = documents.c.attachment_id.in_(file.attachment_id for file in files)
    drawn_on = select(document_uses.c.document_id).where(document_uses.c.turn_id.in_(file.turn_id for file in made))
    used = select(documents.c.id).filter_by(memory_owner=turn.memory_owner)
    if ids := list(await db.scalars(used.where(uploaded | documents.c.id.in_(drawn_on)))):
        await stored_documents.record_use(db, turn.id, ids)


def _select_of_turns(memory_owner: str | BindParameter[str], *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select from the files of an owner's turns. Those that wait to be erased are left out."""
    erased_through = select(func.coalesce(func.max(erasures.c.last_conversation_id), 0))
    return (
        select(*columns)
        .select_from(attachments.join(turn_files).join(turns).join(conversations))
        .where(attachments.c.memory_owner == memory_owner, conversations.c.memory_owner == memory_owner)
        .where(conversations.c.id > erased_through.filter_by(memory_owner=memory_owner).scalar_subquery())
    )


# Every turn runs this, and building it costs more than running it.
_NAMES = (
    _select_of_turns(bindparam("owner"), turn_files.c.name, func.min(cast(turns.c.has_outside_text, Integer)))
    .where(_IS_MADE, ~turns.c.hidden_from_model, ~turns.c.superseded)
    .where(turns.c.id.not_in(bindparam("but_turns", expanding=True)))
    .group_by(turn_files.c.name)
    .order_by(func.min(turn_files.c.role), func.max(turns.c.id).desc())
    .limit(bindparam("limit"))
)
