"""This module stores a document's tables, and lists and loads those of a memory owner."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from askhop.features.tables.table_records import Table, TableInfo, make_unique
from memory import documents, tables
from memory.database import Connection
from memory.documents import Document

_INFO = TypeAdapter(TableInfo)


@dataclass(frozen=True)
class StoredTable:
    """A StoredTable describes a table in the database, and says where its cells are."""

    info: TableInfo
    document: Document
    position: int


async def store_tables(db: Connection, document_id: int, parsed: Sequence[Table]) -> None:
    await tables.add(db, document_id, [(asdict(table.info), table.data) for table in parsed])


async def list_tables(db: Connection, memory_owner: str) -> list[StoredTable]:
    """List a memory owner's tables, the newest file's first. If two have one name, the older gets a number."""
    files = await documents.of_owner(db, memory_owner)
    infos = await tables.load_infos(db, memory_owner) if files else {}
    found, names = [], set[str]()
    for document in files:
        for position, stored in enumerate(infos.get(document.id, ())):
            info = _INFO.validate_python(stored)
            found.append(StoredTable(replace(info, name=make_unique(info.name, names)), document, position))
    return found


async def load_tables(db: Connection, stored: Sequence[StoredTable]) -> list[Table]:
    """Load the tables' cells. A table that was erased meanwhile is left out."""
    cells = [await tables.load_data(db, table.document.id, table.position) for table in stored]
    return [Table(table.info, data) for table, data in zip(stored, cells, strict=True) if data]


async def load_tables_beyond_text(db: Connection, document: Document) -> list[Table]:
    """Load the tables of a file that was too long to keep whole as text. Any other file's text has all its rows."""
    infos = list(map(_INFO.validate_python, (await tables.load_infos(db, document.memory_owner)).get(document.id, ())))
    if not any(note.key == "text_cut" for info in infos for note in info.notes):
        return []
    return await load_tables(db, [StoredTable(info, document, position) for position, info in enumerate(infos)])
