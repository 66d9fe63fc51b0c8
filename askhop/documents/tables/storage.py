"""Stores a document's tables, and lists those of a scope."""

from collections.abc import Sequence
from dataclasses import asdict

from askhop.documents.tables.records import Table
from memory import tables
from memory.database import Connection


async def store_tables(db: Connection, document_id: int, parsed: Sequence[Table]) -> None:
    await tables.add(db, document_id, [(asdict(table.info), table.data) for table in parsed])
