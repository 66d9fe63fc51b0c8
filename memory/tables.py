"""The typed tables of stored documents. They belong to their document, and move and go with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select

from memory.database import Connection
from memory.schema import data_tables, documents


@dataclass(frozen=True)
class StoredTable:
    document_id: int
    position: int
    file_name: str
    turn_id: int | None
    """The turn that brought the file."""
    info: dict[str, Any]


async def add(db: Connection, document_id: int, tables: Iterable[tuple[dict[str, Any], bytes]]) -> None:
    """Store each table's description and packed cells."""
    for position, (info, data) in enumerate(tables):
        row = {"document_id": document_id, "position": position, "info": info, "data": data}
        await db.execute(insert(data_tables), row)


async def of_scope(db: Connection, scope: str) -> list[StoredTable]:
    """Without their cells. The newest file's come first."""
    query = (
        select(documents.c.id, data_tables.c.position, documents.c.name, documents.c.turn_id, data_tables.c.info)
        .join_from(documents, data_tables)
        .where(documents.c.scope == scope)
        .order_by(documents.c.id.desc(), data_tables.c.position)
    )
    return [StoredTable(*row) for row in await db.execute(query)]


async def load_data(db: Connection, document_id: int, position: int) -> bytes | None:
    return await db.scalar(select(data_tables.c.data).filter_by(document_id=document_id, position=position))
