"""The data_tables table holds the typed tables of documents. Each moves, and is erased, with its document."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import insert, select

from memory.database import Connection
from memory.schema import data_tables, documents


async def add(db: Connection, document_id: int, tables: Iterable[tuple[dict[str, Any], bytes]]) -> None:
    """Store each table's description and packed cells."""
    for position, (info, data) in enumerate(tables):
        row = {"document_id": document_id, "position": position, "info": info, "data": data}
        await db.execute(insert(data_tables), row)


async def load_infos(db: Connection, memory_owner: str) -> dict[int, list[dict[str, Any]]]:
    """Load the descriptions of each document's tables, in order, by the document's id."""
    query = select(documents.c.id, data_tables.c.info).join_from(documents, data_tables)
    infos: dict[int, list[dict[str, Any]]] = {}
    for row in await db.execute(query.where(documents.c.memory_owner == memory_owner).order_by(data_tables.c.position)):
        infos.setdefault(row.id, []).append(row.info)
    return infos


async def load_data(db: Connection, document_id: int, position: int) -> bytes | None:
    data: bytes | None = await db.scalar(
        select(data_tables.c.data).filter_by(document_id=document_id, position=position)
    )
    return data
