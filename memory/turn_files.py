"""The turn_files table names the attachments of each turn. Its rows are deleted with their turn.

A row's role is a `FileRole`, or "photo" for a picture that came with the question, or "held" for bytes that one of
the turn's stored calls or messages refers to. A row with the role "opened" only names a file that the turn read.
One that is "unread" came with a question on the web page, and is kept only until the turn has read and stored it.
One that is "erased" stands for a made file that was erased, and has only the digest of its name.
"""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, delete, func, insert, literal, select, update

from askhop.core.pictures import fit_picture, from_data_url, to_data_url
from askhop.core.records import File, FileRole
from memory import attachments, schema
from memory.database import Connection
from memory.schema import turn_files, turns
from memory.turns import Turn

Role = FileRole | Literal["photo", "held", "opened", "unread", "erased"]

_BYTES, _PICTURE = "$bytes", "$picture"
_WITH_DATA = (
    select(turn_files.c.turn_id, turn_files.c.name, schema.attachments.c.data)
    .join(schema.attachments)
    .order_by(turn_files.c.turn_id, turn_files.c.position)
)
_IS_SHOWN = turn_files.c.role.in_(["photo", "sent", "kept"])


@dataclass(frozen=True)
class ShownFile:
    turn_id: int
    position: int
    role: Role
    name: str
    size: int


async def add(db: Connection, turn_id: int, files: Sequence[File], role: Role | None = None) -> None:
    """Store files with a turn, each in its own role unless one is given. A turn that was erased stores nothing."""
    if not files:
        return
    turn = (await db.execute(select(turns.c.memory_owner, turns.c.asker).filter_by(id=turn_id))).first()
    if not turn:
        return
    last = await db.scalar(select(func.max(turn_files.c.position)).filter_by(turn_id=turn_id)) or 0
    for position, file in enumerate(files, last + 1):
        row = {"turn_id": turn_id, "position": position, "role": role or file.role, "name": file.name}
        if role != "opened":
            row["attachment_id"] = await attachments.add(db, turn.memory_owner, turn.asker, file.data)
        await db.execute(insert(turn_files), row)


async def save_made(db: Connection, turn_id: int, files: Sequence[File], *, is_sending: bool) -> None:
    """Store the files that a turn's tools gave, in place of those that it had when it last stopped.

    A turn with no answer sends none. It still keeps them, since its steps say that they are stored.
    """
    if files:
        await db.execute(delete(turn_files).filter_by(turn_id=turn_id).where(turn_files.c.role.in_(get_args(FileRole))))
        unsent = [replace(file, role="kept") if file.role == "sent" else file for file in files]
        await add(db, turn_id, files if is_sending else unsent)


async def erase(db: Connection, turn_ids: Collection[int]) -> None:
    """Erase all but the photos of these turns. A made file leaves a mark, which tells that older versions are old."""
    theirs = turn_files.c.turn_id.in_(turn_ids)
    for row in (await db.execute(select(turn_files).where(theirs, turn_files.c.role.in_(["sent", "kept"])))).all():
        marked = update(turn_files).filter_by(turn_id=row.turn_id, position=row.position)
        await db.execute(marked.values(role="erased", name=digest_name(row.name), attachment_id=None))
    await db.execute(delete(turn_files).where(theirs, turn_files.c.role.not_in(["photo", "erased"])))


def digest_name(name: str) -> str:
    return attachments.digest_of(name.encode())


async def of_turn(db: Connection, turn_id: int, role: Role = "sent") -> tuple[File, ...]:
    rows = await db.execute(_WITH_DATA.where(turn_files.c.turn_id == turn_id, turn_files.c.role == role))
    return tuple(File(row.name, row.data) for row in rows)


async def load(db: Connection, turn_id: int, position: int) -> File | None:
    """Load one of the files that `list_shown` lists."""
    wanted = turn_files.c.turn_id == turn_id, turn_files.c.position == position, _IS_SHOWN
    row = (await db.execute(_WITH_DATA.where(*wanted))).first()
    return File(row.name, row.data) if row else None


async def list_shown(db: Connection, turn_ids: Collection[int]) -> list[ShownFile]:
    """List the photos and made files of these turns, without their bytes."""
    columns = turn_files.c.turn_id, turn_files.c.position, turn_files.c.role, turn_files.c.name
    query = select(*columns, schema.attachments.c.size).join(schema.attachments)
    rows = await db.execute(query.where(turn_files.c.turn_id.in_(turn_ids), _IS_SHOWN).order_by(*columns[:2]))
    return [ShownFile(*row) for row in rows]


async def load_unread(db: Connection, turn: Turn, digest: str) -> bytes | None:
    """Load a file that came with a turn, or with one that it asks again. Its name is its digest."""
    row = (await db.execute(_WITH_DATA.where(*_is_unread_of(turn), turn_files.c.name == digest))).first()
    return row.data if row else None


async def remove_unread(db: Connection, turn: Turn) -> None:
    await db.execute(delete(turn_files).where(*_is_unread_of(turn)))


def _is_unread_of(turn: Turn) -> list[ColumnElement[bool]]:
    return [turn_files.c.turn_id.in_([turn.id, *turn.options.replaces]), turn_files.c.role == "unread"]


async def load_pictures(db: Connection, asked: Collection[Turn]) -> dict[int, tuple[str, ...]]:
    """Load the pictures that came with these questions, as data: URLs by turn id and in a size for a model."""
    found: dict[int, tuple[str, ...]] = {}
    if ids := [turn.id for turn in asked if turn.has_pictures]:
        for row in await db.execute(_WITH_DATA.where(turn_files.c.turn_id.in_(ids), turn_files.c.role == "photo")):
            picture = await asyncio.to_thread(fit_picture, row.data)
            found[row.turn_id] = (*found.get(row.turn_id, ()), to_data_url(picture))
    return found


async def list_in_conversations(db: Connection, conversation_ids: Sequence[int]) -> list[tuple[str, str, float, int]]:
    """List the name, role, time and attachment of each photo and made file in these conversations."""
    query = select(turn_files.c.name, turn_files.c.role, turns.c.asked_at, turn_files.c.attachment_id).join(turns)
    theirs = turns.c.conversation_id.in_(conversation_ids), _IS_SHOWN
    return [(*row,) for row in await db.execute(query.where(*theirs).order_by(turns.c.id, turn_files.c.position))]


async def pack(db: Connection, turn_id: int, value: Any) -> Any:
    """Turn a record's dump into JSON that refers to its bytes and its `images`, and store those with a turn."""
    held: dict[str, bytes] = {}

    def refer(item: Any, key: str) -> Any:
        is_picture = key == "images" and isinstance(item, str) and item.startswith("data:image/")
        if not is_picture and not isinstance(item, bytes):
            return to_jsonable_python(item)
        data = from_data_url(item) if is_picture else item
        digest = attachments.digest_of(data)
        held[digest] = data
        return {_PICTURE if is_picture else _BYTES: digest}

    packed = _map_leaves(value, refer)
    await add(db, turn_id, [File(digest, data) for digest, data in held.items()], "held")
    return packed


async def unpack(db: Connection, turn_ids: Collection[int], value: Any) -> Any:
    """Put the bytes and pictures back into JSON that `pack` made for these turns."""
    references: list[dict[str, str]] = []
    _map_leaves(value, lambda item, _: references.append(item) if isinstance(item, dict) else None)
    if not references:
        return value
    digests = {digest for reference in references for digest in reference.values()}
    wanted = turn_files.c.turn_id.in_(turn_ids), turn_files.c.role == "held", turn_files.c.name.in_(digests)
    held = {row.name: row.data for row in await db.execute(_WITH_DATA.where(*wanted))}

    def restore(item: Any, _: str) -> Any:
        if not isinstance(item, dict):
            return item
        [(kind, digest)] = item.items()
        if digest not in held:
            return item  # It only looks like one of our references.
        return to_data_url(held[digest]) if kind == _PICTURE else held[digest]

    return _map_leaves(value, restore)


async def copy(db: Connection, source: int, target: int, role: Role) -> None:
    """Give a new turn, which asks another's question again, that one's files in a role."""
    rows = select(literal(target), *list(turn_files.c)[1:]).where(turn_files.c.turn_id == source)
    await db.execute(insert(turn_files).from_select(list(turn_files.c), rows.where(turn_files.c.role == role)))


def _map_leaves(value: Any, change: Callable[[Any, str], Any], key: str = "") -> Any:
    """Copy nested lists and dictionaries. `change` gets each other value or reference, and the key above it."""
    if isinstance(value, list | tuple):
        return [_map_leaves(item, change, key) for item in value]
    if isinstance(value, dict) and not (len(value) == 1 and isinstance(value.get(_BYTES, value.get(_PICTURE)), str)):
        return {name: _map_leaves(item, change, name) for name, item in value.items()}
    return change(value, key)
