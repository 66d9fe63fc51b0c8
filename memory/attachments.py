"""The attachments table holds the bytes of uploads, photos and made files, once for each memory owner and content.

`turn_files` and `documents` refer to its rows. An erasure deletes each row that nothing refers to any more.
"""

import hashlib

from sqlalchemy import and_, exists, func, insert, select

from memory.database import Connection
from memory.schema import attachments, documents, turn_files

IS_UNUSED = and_(*(~exists().where(table.c.attachment_id == attachments.c.id) for table in (turn_files, documents)))


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


async def find(db: Connection, memory_owner: str, data: bytes) -> int | None:
    key = {"memory_owner": memory_owner, "digest": digest_of(data)}
    found: int | None = await db.scalar(select(attachments.c.id).filter_by(**key).limit(1))
    return found


async def add(db: Connection, memory_owner: str, author: str, data: bytes) -> int:
    """Store bytes, unless the memory owner has them already, and return their id."""
    if stored := await find(db, memory_owner, data):
        return stored
    row = {"memory_owner": memory_owner, "digest": digest_of(data), "author": author, "size": len(data), "data": data}
    added: int = (await db.execute(insert(attachments).returning(attachments.c.id), row)).scalar_one()
    return added


async def load(db: Connection, attachment_id: int) -> bytes | None:
    """Load an attachment's bytes, or return None if they have been erased."""
    data: bytes | None = await db.scalar(select(attachments.c.data).filter_by(id=attachment_id))
    return data


async def count_bytes(db: Connection, author: str) -> int:
    """Count the bytes that a person has stored, in private and in groups."""
    return await db.scalar(select(func.sum(attachments.c.size)).filter_by(author=author)) or 0
