"""The transcript table holds each turn's rounds of tool calls. The questions and answers around them are in `turns`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select, tuple_, update

from askhop.core.records import Observation, Opaque, Source, ToolCall
from askhop.core.tool import ToolOutput
from memory import turn_files
from memory.database import Connection
from memory.schema import conversations, transcript, turns

RoundKey = tuple[int, int]
"""A round's key is its turn's id and its position in that turn."""


@dataclass(frozen=True)
class ToolResult:
    """A ToolResult is what the model was shown of one call's result."""

    found: Observation
    output: ToolOutput = "status"
    private_to: str | None = None
    """If the result is private data, this is its tool's `server`."""
    images: tuple[str, ...] = ()


@dataclass(frozen=True)
class RoundBody:
    """A RoundBody is the part of a round that leaves the prompt when the round becomes a stub."""

    text: str = ""
    """What the model wrote beside its calls. In it, [1] cites the first of `sources`."""
    sources: tuple[Source, ...] = ()
    opaque: Opaque | None = None
    results: tuple[ToolResult, ...] = ()
    """The results, in the order of the calls."""


@dataclass(frozen=True, kw_only=True)
class Round:
    """A Round is one reply of the model with the results of its calls.

    A last round with no calls holds the intermediate answers that stood before the final one.
    """

    calls: tuple[ToolCall, ...] = ()
    tokens: int = 0
    """The size of the body, so that it need be loaded only if it goes into a prompt."""
    has_acted: bool = False
    is_from_memory: bool = False
    """Whether a result quotes other turns or facts. Any erasure in that memory then empties the body."""
    body: RoundBody | None = None


_ROUND, _BODY = TypeAdapter(Round), TypeAdapter(RoundBody)
_OUTLINE = [column for column in transcript.c if column.name != "body"]
_KEY = tuple_(transcript.c.turn_id, transcript.c.position)
_EMPTY = update(transcript).values(body={}, tokens=0, is_from_memory=False)


async def save(db: Connection, turn_id: int, rounds: Sequence[Round]) -> None:
    """Store a turn's rounds, in place of those that it had when it last stopped to wait."""
    rows = [_ROUND.dump_python(one) | {"turn_id": turn_id, "position": n} for n, one in enumerate(rounds)]
    if rows:
        await remove(db, [turn_id])
        await db.execute(insert(transcript), await turn_files.pack(db, turn_id, rows))


async def load_outlines(db: Connection, turn_ids: Collection[int]) -> dict[int, list[Round]]:
    """Load the rounds of these turns, by turn id and without their bodies."""
    if not turn_ids:
        return {}
    found = defaultdict(list)
    query = select(*_OUTLINE).where(transcript.c.turn_id.in_(turn_ids)).order_by(transcript.c.position)
    for row in (await db.execute(query)).mappings():
        found[row["turn_id"]].append(_ROUND.validate_python(dict(row)))
    return found


async def load_bodies(db: Connection, keys: Collection[RoundKey]) -> dict[RoundKey, RoundBody]:
    """Load the bodies of these rounds. One that was erased is left out."""
    if not keys:
        return {}
    turn_ids = {turn_id for turn_id, _ in keys}
    query = select(transcript.c.turn_id, transcript.c.position, transcript.c.body)
    rows = (await db.execute(query.where(transcript.c.turn_id.in_(turn_ids), _KEY.in_(keys)))).all()
    bodies = await turn_files.unpack(db, turn_ids, [row.body for row in rows])
    return {(row[0], row[1]): _BODY.validate_python(body) for row, body in zip(rows, bodies, strict=True) if body}


async def load_whole(db: Connection, turn_ids: Collection[int]) -> list[Round]:
    """Load the rounds of these turns with their bodies, the oldest first."""
    outlines = await load_outlines(db, turn_ids)
    rounds = {(turn_id, n): one for turn_id in sorted(outlines) for n, one in enumerate(outlines[turn_id])}
    bodies = await load_bodies(db, list(rounds))
    return [replace(one, body=bodies.get(key)) for key, one in rounds.items()]


async def remove(db: Connection, turn_ids: Collection[int]) -> None:
    await db.execute(delete(transcript).where(transcript.c.turn_id.in_(turn_ids)))


async def empty(db: Connection, keys: Collection[RoundKey]) -> None:
    """Make stubs of these rounds for good."""
    await db.execute(_EMPTY.where(_KEY.in_(keys)))


async def empty_recalled(db: Connection, memory_owner: str) -> None:
    """Empty the results that quote an owner's memory, since something in it is being erased."""
    theirs = select(turns.c.id).join(conversations).where(conversations.c.memory_owner == memory_owner)
    quoting = transcript.c.is_from_memory, transcript.c.turn_id.in_(theirs)
    await db.execute(_EMPTY.where(*quoting))
