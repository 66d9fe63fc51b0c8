"""These tables record which updates have come in and which messages have gone out, so a restart repeats neither."""

import time

from sqlalchemy import delete, select, text

from memory.database import Connection
from memory.schema import messages, turns, updates

# Telegram redelivers for a day, and may number updates afresh after a silent week.
KEEP_SECONDS = 2 * 24 * 3600

_CLAIM = text("INSERT INTO updates (id, received_at) VALUES (:id, :now) ON CONFLICT DO NOTHING")
# A turn may be erased while its message is on the way.
_RECORD = text(
    "INSERT INTO messages (turn_id, role, position, message_id)"
    " SELECT id, :role, :position, :message_id FROM turns WHERE id = :turn_id"
    " ON CONFLICT (turn_id, role, position) DO UPDATE SET message_id = excluded.message_id"
)


async def claim_update(db: Connection, update_id: int) -> bool:
    """Record an update, and say whether it is new."""
    return bool((await db.execute(_CLAIM, {"id": update_id, "now": time.time()})).rowcount)


async def prune(db: Connection) -> None:
    await db.execute(delete(updates).where(updates.c.received_at < time.time() - KEEP_SECONDS))


async def load_message_ids(db: Connection, turn_id: int) -> dict[tuple[str, int], int]:
    """Load the ids of a turn's messages, by role ("steps" or "answer") and position."""
    rows = await db.execute(select(messages).where(messages.c.turn_id == turn_id))
    return {(row.role, row.position): row.message_id for row in rows}


async def turn_of_message(db: Connection, chat_key: str, message_id: int, role: str) -> int:
    """Return the id of the turn that a message shows in this role, such as "steps" or "answer", or 0."""
    query = select(turns.c.id).join(messages).where(turns.c.chat_key == chat_key, messages.c.message_id == message_id)
    return await db.scalar(query.where(messages.c.role == role)) or 0


async def record(db: Connection, turn_id: int, role: str, position: int, message_id: int | None) -> None:
    """Note which message holds a part of a turn, or that none does any longer."""
    row = {"turn_id": turn_id, "role": role, "position": position}
    if message_id:
        await db.execute(_RECORD, row | {"message_id": message_id})
    else:
        await db.execute(delete(messages).filter_by(**row))
