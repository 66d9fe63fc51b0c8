"""This module stores the entries' embeddings, at a byte a dimension. A query is compared with all of its owner's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import LargeBinary, Text, cast, delete, func, insert, select, update

from memory.database import Connection
from memory.schema import passages, turns
from memory.search.index import owner_ids
from memory.search.index_schema import entries, vectors


@dataclass(frozen=True)
class Vector:
    model: str
    values: Sequence[float]


async def find_unembedded(db: Connection, model: str, limit: int) -> dict[int, str]:
    """Return the text of entries that this model has not embedded, by entry id."""
    text = func.coalesce(turns.c.question + "\n" + turns.c.answer, passages.c.text)
    query = select(entries.c.id, entries.c.speaker, text).select_from(entries)
    for kind, table in (("turn", turns), ("passage", passages)):
        query = query.outerjoin(table, (entries.c.kind == kind) & (table.c.id == entries.c.ref))
    # Unlike "!=", two ranges can use the index.
    stale = (entries.c.embedded_by < model) | (entries.c.embedded_by > model)
    rows = await db.execute(query.where(stale, ~entries.c.hidden_from_model, func.trim(text, " \n") != "").limit(limit))
    return {id_: (f"{speaker}: {said}" if speaker else said).strip() for id_, speaker, said in rows}


async def save(db: Connection, model: str, by_entry: dict[int, Sequence[float]]) -> None:
    """Store vectors, passing over entries that were removed meanwhile or that another transaction is changing.

    Since it never waits for a row, it needs no memory owner's lock.
    """
    free = select(entries.c.id).where(entries.c.id.in_(by_entry)).with_for_update(skip_locked=True)
    mark = update(entries).where(entries.c.id.in_(free)).values(embedded_by=model)
    rows = [
        {"owner_id": owner_id, "entry_id": id_, "model": model, "vector": _quantize(by_entry[id_])}
        for owner_id, id_ in await db.execute(mark.returning(entries.c.owner_id, entries.c.id))
    ]
    if rows:
        held = (vectors.c[name].in_({row[name] for row in rows}) for name in ("owner_id", "entry_id"))
        await db.execute(delete(vectors).where(*held))
        await db.execute(insert(vectors), rows)


async def find_nearest(db: Connection, memory_owner: str, vector: Vector, limit: int) -> dict[int, float]:
    """Return the closest entries' ids and closeness, which is 1 for the same meaning and 0 for no closer than most."""
    comparable = vectors.c.model == vector.model, func.length(vectors.c.vector) == len(vector.values)
    # Joined by the database, since a row for each vector takes longer to fetch than to compare.
    joined = select(
        func.aggregate_strings(cast(vectors.c.entry_id, Text), " "),
        cast(func.aggregate_strings(vectors.c.vector, ""), LargeBinary)
        if db.dialect.name == "sqlite"
        else func.string_agg(vectors.c.vector, b""),
    )
    ids, packed = (await db.execute(joined.where(vectors.c.owner_id.in_(owner_ids(memory_owner)), *comparable))).one()
    if not ids:
        return {}

    from memory.search import similarity

    listed = ids.split()
    found = await asyncio.to_thread(similarity.find_nearest, packed, vector.values, limit)
    return {int(listed[position]): close for position, close in found.items()}


def _quantize(values: Sequence[float]) -> bytes:
    """Pack a vector's direction into bytes, in which 128 stands for zero."""
    factor = 127 / max(map(abs, values))
    return bytes(128 + round(value * factor) for value in values)
