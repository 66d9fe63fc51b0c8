"""The turn_files table holds the files that go out with an answer, such as charts. They are deleted with their turn."""

from collections.abc import Sequence

from sqlalchemy import insert, select

from askhop.core.records import File
from memory.database import Connection
from memory.schema import turn_files, turns


async def add(db: Connection, turn_id: int, files: Sequence[File]) -> None:
    for position, file in enumerate(files):
        row = {"turn_id": turn_id, "position": position, "name": file.name, "data": file.data}
        await db.execute(insert(turn_files), row)


async def of_turn(db: Connection, turn_id: int) -> tuple[File, ...]:
    query = select(turn_files.c.name, turn_files.c.data).filter_by(turn_id=turn_id).order_by(turn_files.c.position)
    return tuple(File(*row) for row in await db.execute(query))


async def list_turns(db: Connection, conversation_ids: Sequence[int]) -> list[tuple[int, float]]:
    """List the id and the time of each turn in these conversations that has files."""
    query = select(turns.c.id, turns.c.asked_at).join(turn_files).where(turns.c.conversation_id.in_(conversation_ids))
    return [(row.id, row.asked_at) for row in await db.execute(query.distinct().order_by(turns.c.id))]
