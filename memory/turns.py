"""Turns: a question from the moment it is accepted, and later its answer and steps."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter
from sqlalchemy import Select, bindparam, case, func, insert, select, update

from memory import conversations, schema
from memory.conversations import Conversation
from memory.database import Connection
from memory.records import Options, Origin
from memory.schema import turns
from strategies.records import Source, Step

Status = Literal["pending", "answered", "failed", "stopped"]

QUOTE_SEARCHED = 4000

# Every turn runs these several times, and building a statement costs more than running it.
_GET = select(turns).where(turns.c.id == bindparam("id"))
_CHANGE = update(turns).where(turns.c.id == bindparam("turn_id"))
_UNDELIVERED = select(turns).where(~turns.c.delivered).order_by(turns.c.id)
_UNDELIVERED_AT = _UNDELIVERED.where(turns.c.place == bindparam("place"))


@dataclass(frozen=True, kw_only=True)
class Question:
    scope: str
    """Whose memory this is: "user:ID", "group:ID" or "terminal"."""
    place: str
    """Where it was asked. The turns of one place run in order."""
    asker: str
    question: str
    strategy: str
    day: str
    """The asker's date, as YYYY-MM-DD."""
    speaker: str = ""
    language: str = "en"
    quoted: str = ""
    model: str = ""
    """The key of the asker's model in the settings, or "" for the main one."""
    options: Options = field(default_factory=Options)
    origin: Origin = field(default_factory=Origin)
    asked_at: float = field(default_factory=time.time)
    """A rerun from a corrected step has its original's, since the time is in the prompts that it replays."""

    @property
    def local_time(self) -> datetime:
        """When it was asked, in the asker's zone."""
        zone = ZoneInfo(self.options.zone) if self.options.zone else None
        return datetime.fromtimestamp(self.asked_at, zone).astimezone(zone)


@dataclass(frozen=True, kw_only=True)
class Turn(Question):
    id: int = 0
    conversation_id: int
    status: Status = "pending"
    attempts: int = 0
    delivered: bool = False
    superseded: bool = False
    """It was asked again and answered, so it stays in history but is left out of prompts."""
    withheld: bool = False
    """It states a fact that was forgotten or replaced, so it stays in history but no model sees it again."""
    post_processed: bool = True
    """False from its answer until its facts are drawn and the summary is up to date."""
    answer: str = ""
    route: str = ""
    error: str = ""
    steps: tuple[Step, ...] = ()
    sources: tuple[Source, ...] = ()
    notices: tuple[str, ...] = ()
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0

    @property
    def words(self) -> str:
        """What a search looks through."""
        return " — ".join(filter(None, [self.question, self.quoted[:QUOTE_SEARCHED], self.answer]))

    @property
    def retry_options(self) -> Options:
        """The options of a turn that asks this one again."""
        return replace(
            self.options,
            replaces=(*self.options.replaces, self.id),
            corrections={},  # They belong to the stored calls of the run that they were made on.
            extract_facts=self.options.extract_facts and self.status != "answered",
        )


_TURN = TypeAdapter(Turn)
_JSON_COLUMNS: dict[str, TypeAdapter[Any]] = {
    "options": TypeAdapter(Options),
    "origin": TypeAdapter(Origin),
    "steps": TypeAdapter(tuple[Step, ...]),
    "sources": TypeAdapter(tuple[Source, ...]),
}


async def add(db: Connection, question: Question) -> Turn:
    now = time.time() if question.options.corrections else question.asked_at
    conversation_id = await conversations.touch(db, question.scope, question.place, now, question.question)
    turn = Turn(**vars(question), conversation_id=conversation_id, delivered=not question.origin.chat)
    values = _as_stored(vars(turn))
    del values["id"]
    return replace(turn, id=(await db.execute(insert(turns).returning(turns.c.id), values)).scalar_one())


async def change(db: Connection, turn_id: int, **values: Any) -> None:
    await db.execute(_CHANGE, _as_stored(values) | {"turn_id": turn_id})


async def save_reading(db: Connection, turn: Turn, title: str) -> None:
    """Store what reading a turn's files has changed. A conversation that they began gets its title only now."""
    names = "question", "quoted", "strategy", "origin", "status", "answer", "error", "steps"
    await change(db, turn.id, **{name: getattr(turn, name) for name in names})
    untitled = update(schema.conversations).filter_by(id=turn.conversation_id, title="")
    await db.execute(untitled.values(title=conversations.as_title(title)))


async def close(db: Connection, turn_ids: list[int]) -> None:
    """Nothing more is run or delivered for these turns. Those still pending count as stopped."""
    status = case((turns.c.status == "pending", "stopped"), else_=turns.c.status)
    await db.execute(update(turns).where(turns.c.id.in_(turn_ids)).values(status=status, delivered=True))


async def get(db: Connection, turn_id: int) -> Turn | None:
    return next(iter(await fetch(db, _GET, id=turn_id)), None)


async def by_id(db: Connection, turn_ids: list[int]) -> list[Turn]:
    """In the order of the ids."""
    if not turn_ids:
        return []
    found = {turn.id: turn for turn in await fetch(db, select(turns).where(turns.c.id.in_(turn_ids)))}
    return [found[turn_id] for turn_id in turn_ids if turn_id in found]


async def latest(db: Connection, place: str, asker: str) -> Turn | None:
    """Someone's last turn in the place's current conversation."""
    mine = schema.conversations.c.place == place, schema.conversations.c.current, turns.c.asker == asker
    query = select(turns).join(schema.conversations).where(*mine).order_by(turns.c.id.desc()).limit(1)
    return next(iter(await fetch(db, query)), None)


async def undelivered(db: Connection, place: str | None = None) -> list[Turn]:
    return await (fetch(db, _UNDELIVERED) if place is None else fetch(db, _UNDELIVERED_AT, place=place))


async def still_open(db: Connection, turn_ids: list[int]) -> set[int]:
    return set(await db.scalars(select(turns.c.id).where(turns.c.id.in_(turn_ids), ~turns.c.delivered)))


async def waiting_count(db: Connection, asker: str) -> int:
    query = select(func.count()).where(~turns.c.delivered, turns.c.asker == asker)
    return int((await db.execute(query)).scalar_one())


async def of_conversation(db: Connection, conversation_id: int) -> list[Turn]:
    return await fetch(db, select(turns).filter_by(conversation_id=conversation_id).order_by(turns.c.id))


async def outline(db: Connection, conversation_id: int) -> dict[int, str]:
    """The asker of each turn of a conversation, by the turn's id and in order."""
    query = select(turns.c.id, turns.c.asker).filter_by(conversation_id=conversation_id).order_by(turns.c.id)
    return {row.id: row.asker for row in await db.execute(query)}


async def leading_up(db: Connection, conversation: Conversation, before: int, limit: int) -> list[Turn]:
    """The turns that a model may be told of, newest first. They carry over from earlier entries of the chain."""
    earlier = select(schema.conversations.c.id).where(
        schema.conversations.c.chain == conversation.chain, schema.conversations.c.id <= conversation.id
    )
    usable = turns.c.status == "answered", ~turns.c.superseded, ~turns.c.withheld
    query = select(turns).where(turns.c.conversation_id.in_(earlier), turns.c.id < before, *usable)
    return await fetch(db, query.order_by(turns.c.conversation_id.desc(), turns.c.id.desc()).limit(limit))


async def fetch(db: Connection, query: Select[Any], **parameters: object) -> list[Turn]:
    return [_TURN.validate_python(dict(row)) for row in (await db.execute(query, parameters)).mappings()]


def _as_stored(values: dict[str, Any]) -> dict[str, Any]:
    return values | {
        name: adapter.dump_python(values[name], mode="json", by_alias=True)
        for name, adapter in _JSON_COLUMNS.items()
        if name in values
    }
