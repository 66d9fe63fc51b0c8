"""The schedules table holds reminders, recurring questions and watches."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self, TypedDict

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from memory.database import Connection
from memory.schema import schedules
from memory.turn_records import ScheduleKind
from memory.turns import Turn

ScheduleStatus = Literal["active", "paused", "needs_zone", "done", "cancelled"]

ENDED = ("done", "cancelled")
# While an ended one is kept, a call that is replayed finds it, and does not set it again.
KEEP_SECONDS = 7 * 24 * 3600

_IS_OPEN = schedules.c.status.not_in(ENDED)
_UPCOMING = (
    select(schedules.c.id, schedules.c.memory_owner, schedules.c.next_at)
    .where(schedules.c.status == "active")
    .order_by(schedules.c.next_at)
    .limit(bindparam("limit"))
)


class Leap(TypedDict):
    """A Leap is a span of time that a schedule passed over at once, and the wall time at which it had been due."""

    start: float
    end: float
    wall_time: str


@dataclass(frozen=True, kw_only=True)
class Schedule:
    id: int = 0
    key: str
    """The key names the request that set the schedule, so that making that request again sets no second one."""
    memory_owner: str
    chat: int
    topic: int | None = None
    message: int = 0
    """This message asked for the schedule, and each run replies to it."""
    owner: str
    speaker: str = ""
    username: str = ""
    language: str = "en"
    kind: ScheduleKind = "remind"
    text: str
    rule: str = ""
    """The rule is an RRULE, or "" for a schedule that runs once."""
    zone: str
    wall_time: datetime = datetime.min  # noqa: DTZ901
    """This is the next due time by the zone's clocks, which may skip that time. The rule goes on from here."""
    next_at: float = 0
    status: ScheduleStatus = "active"
    failures: int = 0
    """This many runs have failed in a row."""
    turn_id: int = 0
    """This turn set or last changed the schedule, and its answer confirms that."""
    run_id: int = 0
    """This is the turn of the latest run."""
    report_id: int = 0
    """This is the turn of the latest run that had something to say."""
    seen: dict[str, str] = field(default_factory=dict)
    """A watch keeps here what it found at its last check, and a question the outage that it is waiting out."""
    leap: Leap | None = None
    saved_at: float = field(default_factory=time.time)
    has_outside_text: bool = False
    """Whether a model wrote the text while its prompt held a stranger's words, so that it may pass those on."""

    @classmethod
    def from_turn(cls, turn: Turn, **fields: Any) -> Self:
        """Make a schedule for a turn's asker, in the chat where the turn was asked."""
        return cls(
            memory_owner=turn.memory_owner,
            chat=turn.origin.chat,
            topic=turn.origin.topic,
            message=turn.origin.message,
            owner=turn.asker,
            speaker=turn.speaker,
            username=turn.origin.username,
            language=turn.language,
            **fields,
        )

    @property
    def chat_key(self) -> str:
        return f"{self.chat}:{self.topic or 0}"


@dataclass(frozen=True)
class Due:
    id: int
    memory_owner: str
    next_at: float


async def add(db: Connection, schedule: Schedule) -> Schedule:
    values = {name: value for name, value in vars(schedule).items() if name != "id"}
    return replace(schedule, id=(await db.execute(insert(schedules).returning(schedules.c.id), values)).scalar_one())


async def save(db: Connection, schedule: Schedule) -> Schedule:
    """Store the changes to a schedule that was read in this transaction."""
    await db.execute(update(schedules).filter_by(id=schedule.id), vars(schedule) | {"saved_at": time.time()})
    return schedule


async def get(db: Connection, **wanted: object) -> Schedule | None:
    return next(iter(await _fetch(db, **wanted)), None)


async def list_open(db: Connection, **wanted: object) -> list[Schedule]:
    """List the schedules that have not ended, the next one first."""
    return await _fetch(db, _IS_OPEN, **wanted)


async def list_leapt(db: Connection) -> list[Schedule]:
    return await _fetch(db, schedules.c.leap.is_not(None))


async def changed_by(db: Connection, turn_id: int) -> list[Schedule]:
    return await _fetch(db, turn_id=turn_id)


async def changed_by_any(db: Connection, turn_ids: list[int]) -> list[Schedule]:
    return await _fetch(db, schedules.c.turn_id.in_(turn_ids))


async def upcoming(db: Connection, limit: int) -> list[Due]:
    return [Due(*row) for row in await db.execute(_UPCOMING, {"limit": limit})]


async def pause(db: Connection, **wanted: object) -> None:
    await db.execute(update(schedules).filter_by(status="active", **wanted).values(status="paused"))


async def remove(db: Connection, **wanted: object) -> None:
    await db.execute(delete(schedules).filter_by(**wanted))


async def remove_set_by(db: Connection, turn_ids: list[int]) -> None:
    """Delete the schedules that these turns have set, and not those that they only changed."""
    for turn_id in turn_ids:
        await db.execute(delete(schedules).filter_by(turn_id=turn_id).where(schedules.c.key.startswith(f"{turn_id}:")))


async def move(db: Connection, old: int, new: int) -> None:
    """Move a group's schedules to its supergroup, which numbers its messages afresh."""
    theirs = update(schedules).filter_by(memory_owner=f"group:{old}")
    await db.execute(theirs.values(memory_owner=f"group:{new}", chat=new, message=0))


async def _fetch(db: Connection, *conditions: ColumnElement[bool], **wanted: Any) -> list[Schedule]:
    query = select(schedules).where(*conditions).filter_by(**wanted).order_by(schedules.c.next_at, schedules.c.id)
    return [Schedule(**row) for row in (await db.execute(query)).mappings()]
