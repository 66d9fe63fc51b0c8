"""The effects table records each call that acts or needs approval, from the intent to the outcome.

A row holds nobody's words. The call and its result are kept in the journal, and so are erased with it.
Their keys there are "call" and "result". A migration that drops the journal must keep these, for turns that wait.
"""

import time
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Select, bindparam, insert, select, update

from askhop.core.records import Observation
from askhop.core.tool import Call
from memory import calls, schema, turn_files
from memory.database import Connection
from memory.schema import effects, turns

EffectState = Literal["waiting", "offered", "allowed", "refused", "lapsed", "started", "done", "failed"]
"""A turn stands still for a "waiting" call, but not for an "offered" one. A "started" one has no known outcome."""

OPEN = ("waiting", "offered")
OPEN_SECONDS = 24 * 3600
OFFER = -1
"""An offer has this occurrence, since it has no place among the turn's own calls."""

_CALL, _RESULT = TypeAdapter(Call), TypeAdapter(Observation)


@dataclass(frozen=True, kw_only=True)
class Effect:
    id: int = 0
    turn_id: int
    question_id: int
    """This is the first turn that asked the question, which Retry, an edit and a rerun have in common."""
    tool: str
    digest: str
    occurrence: int = 0
    """The turn had made the same call this often before."""
    state: EffectState
    made_at: float = field(default_factory=time.time)
    call: Call | None = None
    """The call is None once the journal no longer has it."""
    result: Observation | None = None

    @property
    def is_offer(self) -> bool:
        return self.occurrence == OFFER

    @property
    def is_open(self) -> bool:
        """Whether the asker can still allow the call."""
        return self.state in OPEN and self.call is not None and time.time() < self.made_at + OPEN_SECONDS


async def add(db: Connection, effect: Effect) -> Effect:
    assert effect.call
    values = {name: value for name, value in vars(effect).items() if name not in ("id", "call", "result")}
    effect_id = (await db.execute(insert(effects).returning(effects.c.id), values)).scalar_one()
    await calls.save(db, effect.turn_id, {("call", effect_id): _CALL.dump_python(effect.call)})
    return replace(effect, id=effect_id)


async def change_state(db: Connection, effect: Effect, state: EffectState) -> bool:
    """Move an effect on from the state in which it was read, and say whether nobody else has done so first."""
    query = update(effects).filter_by(id=effect.id, state=effect.state).values(state=state)
    return bool((await db.execute(query)).rowcount)


async def save_result(db: Connection, effect: Effect, result: Observation, *, keep: bool) -> None:
    if keep:
        await calls.save(db, effect.turn_id, {("result", effect.id): _RESULT.dump_python(result)})
    if not result.uncertain:
        await change_state(db, effect, "failed" if result.failed else "done")


async def get(db: Connection, effect_id: int) -> Effect | None:
    return next(iter(await _fetch(db, effects.c.id == effect_id)), None)


async def of_question(db: Connection, question_id: int) -> list[Effect]:
    return await _fetch(db, effects.c.question_id == question_id)


async def of_turn(db: Connection, turn_id: int) -> list[Effect]:
    return await _fetch(db, effects.c.turn_id == turn_id)


async def filter_asking(db: Connection, turn_ids: list[int]) -> set[int]:
    """Return those of the turns that have a request which nobody has answered."""
    return set(
        await db.scalars(select(effects.c.turn_id).where(effects.c.turn_id.in_(turn_ids), effects.c.state.in_(OPEN)))
    )


async def list_waiting_turns(db: Connection, *, before: float | None = None, **wanted: Any) -> list[int]:
    """List the turns that have the `wanted` columns and wait for a call, perhaps only since before a moment."""
    query = _select_waiting(tuple(wanted))
    return list(await db.scalars(query.where(effects.c.made_at < before) if before else query, wanted))


@cache  # Each question runs this, and building it costs more than running it.
def _select_waiting(columns: tuple[str, ...]) -> Select[int]:
    wanted = (turns.c[name] == bindparam(name) for name in columns)
    return select(turns.c.id).join(effects).where(effects.c.state == "waiting", *wanted)


async def _fetch(db: Connection, which: ColumnElement[bool]) -> list[Effect]:
    def kept(digest: str) -> Any:
        own = (schema.calls.c.turn_id == effects.c.turn_id) & (schema.calls.c.occurrence == effects.c.id)
        return select(schema.calls.c.result).where(own, schema.calls.c.digest == digest).scalar_subquery().label(digest)

    query = select(effects, kept("call"), kept("result")).where(which).order_by(effects.c.id)
    found = []
    for row in (await db.execute(query)).mappings().all():
        call = row["call"] and _CALL.validate_python(row["call"])
        result = row["result"] and _RESULT.validate_python(await turn_files.unpack(db, [row["turn_id"]], row["result"]))
        found.append(Effect(**{**row, "call": call, "result": result}))
    return found
