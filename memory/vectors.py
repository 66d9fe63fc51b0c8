"""The entries' embeddings. Each is stored at a byte a dimension, and a query compares all of its scope's."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select, update

from memory.database import Connection
from memory.index import entries, scope_ids, vectors
from memory.schema import facts, passages, turns

# With fewer vectors than this, their median says nothing about how alike unrelated texts are.
ENOUGH_FOR_A_BASELINE = 8


@dataclass(frozen=True)
class Vector:
    model: str
    values: Sequence[float]


async def missing(db: Connection, model: str, limit: int) -> dict[int, str]:
    """The text of entries that this model has not embedded, by entry id."""
    text = func.coalesce(turns.c.question + "\n" + turns.c.answer, facts.c.text, passages.c.text)
    query = select(entries.c.id, entries.c.speaker, text).select_from(entries)
    for kind, table in (("turn", turns), ("fact", facts), ("passage", passages)):
        query = query.outerjoin(table, (entries.c.kind == kind) & (table.c.id == entries.c.ref))
    # Unlike "!=", two ranges can use the index.
    stale = (entries.c.embedded_by < model) | (entries.c.embedded_by > model)
    rows = await db.execute(query.where(stale, ~entries.c.withheld, func.trim(text, " \n") != "").limit(limit))
    return {id_: (f"{speaker}: {said}" if speaker else said).strip() for id_, speaker, said in rows}


async def save(db: Connection, model: str, by_entry: dict[int, Sequence[float]]) -> None:
    """Entries that were removed while their text was being embedded are passed over."""
    mark = update(entries).where(entries.c.id.in_(by_entry)).values(embedded_by=model)
    rows = [
        {"scope_id": scope_id, "entry_id": id_, "model": model, "vector": _packed(by_entry[id_])}
        for scope_id, id_ in await db.execute(mark.returning(entries.c.scope_id, entries.c.id))
    ]
    if rows:
        held = vectors.c.scope_id.in_({row["scope_id"] for row in rows}), vectors.c.entry_id.in_(by_entry)
        await db.execute(delete(vectors).where(*held))
        await db.execute(insert(vectors), rows)


async def nearest(db: Connection, scope: str, vector: Vector, limit: int) -> dict[int, float]:
    """The closest entries' ids and closeness: 1 for the same meaning, 0 for no closer than most."""
    import numpy as np

    comparable = vectors.c.model == vector.model, func.length(vectors.c.vector) == len(vector.values)
    query = select(vectors.c.entry_id, vectors.c.vector).where(vectors.c.scope_id.in_(scope_ids(scope)), *comparable)
    rows = (await db.execute(query)).all()
    if not rows:
        return {}
    ids, packed = zip(*rows, strict=True)
    stored = np.frombuffer(b"".join(packed), np.int8).reshape(len(rows), -1)
    asked = np.array(vector.values, np.float32)
    cosines = np.einsum("ij,j->i", stored, asked / (np.linalg.norm(asked) * _scale(len(asked)) or 1))
    # Unrelated texts are 0.1 alike to one model and 0.7 to another.
    baseline = min(float(np.median(cosines)), 0.9) if len(rows) >= ENOUGH_FOR_A_BASELINE else 0
    return {ids[i]: (float(cosines[i]) - baseline) / (1 - baseline) for i in np.argsort(-cosines)[:limit]}


def _packed(values: Sequence[float]) -> bytes:
    factor = _scale(len(values)) / (math.hypot(*values) or 1)
    return array("b", [max(-127, min(127, round(value * factor))) for value in values]).tobytes()


def _scale(dimensions: int) -> float:
    """The length that vectors are stored at. It leaves room for a value sixteen times the usual size."""
    return max(127, 8 * math.sqrt(dimensions))
