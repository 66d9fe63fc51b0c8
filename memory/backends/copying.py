"""This module copies all that one database holds into an empty one, of either kind."""

from sqlalchemy import Table, insert, select, text, tuple_

from memory import schema
from memory.database import Connection, StorageError
from memory.search import index_schema

# Parents come first.
# The tables in cluster.py and vacuums.py describe running processes and one file, so they are left out.
TABLES = [*schema.metadata.sorted_tables, *index_schema.metadata.sorted_tables]
BATCH = 2000
FILES_PER_BATCH = 4


async def copy(source: Connection, target: Connection, tables: list[Table] = TABLES) -> dict[str, int]:
    """Copy tables, and return how many rows each had."""
    counts = {}
    for table in tables:
        if (await target.execute(select(table).limit(1))).first():
            raise StorageError(f"it is in use already: the table {table.name} has rows")
        counts[table.name] = 0
        size = FILES_PER_BATCH if table is schema.attachments else BATCH
        query = in_order = select(table).order_by(*table.primary_key).limit(size)
        while rows := [dict(row) for row in (await source.execute(query)).mappings()]:
            await target.execute(insert(table), rows)
            counts[table.name] += len(rows)
            query = in_order.where(tuple_(*table.primary_key) > tuple(rows[-1][key.name] for key in table.primary_key))
        if table.autoincrement_column is not None and (last := await _last_id(source, table)):
            await _set_last_id(target, table, last)
    return counts


async def _last_id(db: Connection, table: Table) -> int | None:
    """Return the highest id that a table has given out. Deleted rows count, since old buttons still carry their ids."""
    if db.dialect.name == "sqlite":
        query = f"SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = :name), max(id)) FROM {table.name}"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    return (await db.execute(text(query), {"name": table.name})).scalar()


async def _set_last_id(db: Connection, table: Table, last: int) -> None:
    if db.dialect.name == "sqlite":
        queries = [
            "DELETE FROM sqlite_sequence WHERE name = :name",
            "INSERT INTO sqlite_sequence VALUES (:name, :last)",
        ]
    else:
        queries = ["SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"]
    for query in queries:
        await db.execute(text(query), {"name": table.name, "last": last})
