"""The turns table holds each question from the moment that it is accepted, and later its answer and steps."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter
from sqlalchemy import Executable, Text, bindparam, case, cast, func, insert, select, update

from askhop.core.records import Claim, Source, Step
from memory import conversations, schema
from memory.database import Connection
from memory.schema import turns
from memory.turn_records import Options, Origin, Recalled

TurnStatus = Literal["pending", "waiting", "answered", "failed", "stopped"]

TEMPORARY = "temporary:"
"""A memory owner whose name starts so has one conversation, and is erased after its answer."""
QUOTE_SEARCHED = 4000
MAX_HISTORY = 1000
"""A prompt holds no more turns than this, however short they are."""

# Every turn runs these several times, and building a statement costs more than running it.
_GET = select(turns).where(turns.c.id == bindparam("id"))
_CHANGE = update(turns).where(turns.c.id == bindparam("turn_id"))
_CHANGE_IF = _CHANGE.where(turns.c.status.in_(bindparam("among", expanding=True)))
_ADD = insert(turns).returning(turns.c.id)
_CLOSE = (
    update(turns)
    .where(turns.c.id.in_(bindparam("ids", expanding=True)))
    .values(status=case((turns.c.status == "pending", "stopped"), else_=turns.c.status), delivered=True)
    .returning(turns)
)
_CLOSE_IN = _CLOSE.where(turns.c.memory_owner == bindparam("within"))
_UNDELIVERED = select(turns).where(~turns.c.delivered).order_by(turns.c.id)
_UNDELIVERED_AT = _UNDELIVERED.where(turns.c.chat_key == bindparam("chat_key"))
_UNDELIVERED_OF = _UNDELIVERED.where(
    (turns.c.memory_owner == bindparam("memory_owner")) | (turns.c.asker == bindparam("asker"))
)
_HERE, _EARLIER = schema.conversations.alias(), schema.conversations.alias()
# A question that is asked again may lie among the summarised turns. The summary would then tell it its own answer.
_THROUGH = case((_HERE.c.summarized_through < bindparam("before"), _HERE.c.summarized_through), else_=0)
# A turn that ended with no answer still counts if it has done something.
_HAS_JOINED = (turns.c.status == "answered") | ((turns.c.status != "pending") & (cast(turns.c.steps, Text) != "[]"))
_HISTORY = (
    select(turns, case((_THROUGH > 0, _HERE.c.summary), else_="").label("summary"))
    .select_from(_HERE)
    .join(_EARLIER, (_EARLIER.c.thread_id == _HERE.c.thread_id) & (_EARLIER.c.id <= _HERE.c.id))
    .outerjoin(
        turns,
        (turns.c.conversation_id == _EARLIER.c.id)
        & (turns.c.id > _THROUGH)
        & (turns.c.id < bindparam("before"))
        & (_HAS_JOINED & ~turns.c.superseded & ~turns.c.hidden_from_model),
    )
    .where(_HERE.c.id == bindparam("here"), turns.c.id.is_not(None) | (_EARLIER.c.id == _HERE.c.id))
    .order_by(_EARLIER.c.id.desc(), turns.c.id.desc())
    .limit(MAX_HISTORY + 1)
)


@dataclass(frozen=True, kw_only=True)
class Question:
    memory_owner: str
    """The memory owner is "user:ID", "group:ID", "terminal" or a temporary one."""
    chat_key: str
    """The chat key names the chat, and any topic, where the question was asked."""
    asker: str
    question: str
    strategy: str
    day: str
    """This is the asker's date, as YYYY-MM-DD."""
    speaker: str = ""
    language: str = "en"
    quoted: str = ""
    model: str = ""
    """This is the key of the asker's model in the settings, or "" for the main one."""
    options: Options = field(default_factory=Options)
    origin: Origin = field(default_factory=Origin)
    asked_at: float = field(default_factory=time.time)
    """A rerun from a corrected step has its original's time, since that is in the prompts that it replays."""

    @property
    def is_temporary(self) -> bool:
        return self.memory_owner.startswith(TEMPORARY)

    @property
    def is_reminder(self) -> bool:
        return self.origin.run is not None and self.origin.run.kind == "remind"

    @property
    def queue_key(self) -> str:
        """Turns with the same queue key run in order. A reminder does not wait behind its chat's running turn."""
        if self.options.own_queue:  # It holds up no chat, and each person's runs one at a time.
            return f"{self.strategy}:{self.asker}"
        return f"{self.chat_key}:reminders" if self.is_reminder else self.chat_key

    @property
    def title(self) -> str:
        """A conversation that begins with this question gets this title."""
        return conversations.as_title(self.question or "".join(file.name for file in self.origin.attachments[:1]))

    @property
    def local_time(self) -> datetime:
        """This is the time of the question in the asker's zone."""
        zone = ZoneInfo(self.options.zone) if self.options.zone else None
        return datetime.fromtimestamp(self.asked_at, zone).astimezone(zone)


@dataclass(frozen=True, kw_only=True)
class Turn(Question):
    id: int = 0
    conversation_id: int
    status: TurnStatus = "pending"
    attempts: int = 0
    delivered: bool = False
    superseded: bool = False
    """The question was asked again and answered, so this turn stays in history but is left out of prompts."""
    hidden_from_model: bool = False
    """The turn holds something that was forgotten or replaced, so it stays in history but no model sees it again."""
    saw_erased_file: bool = False
    """The turn was shown a file that has been forgotten since, so nothing of its work is kept but the answer."""
    post_processed: bool = True
    """This is false from the answer until its facts are extracted and the summary is up to date."""
    description: str = ""
    """The question's pictures in words, for search and for a model that does not get them. It may come later."""
    recalled: tuple[Recalled, ...] = ()
    has_acted: bool = False
    """One of its calls has changed something, so its steps stay in the prompt."""
    has_outside_text: bool = False
    """Its prompt held a stranger's words, so its answer may repeat orders that were planted there."""
    answer: str = ""
    route: str = ""
    error: str = ""
    steps: tuple[Step, ...] = ()
    sources: tuple[Source, ...] = ()
    claims: tuple[Claim, ...] = ()
    notices: tuple[str, ...] = ()
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0

    @property
    def question_id(self) -> int:
        """This is the id of the first turn that asked this question, which a retry, an edit or a rerun asks again."""
        return self.options.replaces[0] if self.options.replaces else self.id

    @property
    def position(self) -> float:
        """The position orders a conversation, on the scale of ids. A report follows the turns that overtook it."""
        return max(self.id, self.options.answered_after + 0.5)

    @property
    def has_pictures(self) -> bool:
        return self.options.has_photos or bool(self.description)

    @property
    def search_text(self) -> str:
        """A search looks through this text."""
        return " — ".join(filter(None, [self.question, self.quoted[:QUOTE_SEARCHED], self.description, self.answer]))

    @property
    def retry_options(self) -> Options:
        """A turn that asks this one again gets these options."""
        return replace(
            self.options,
            replaces=(*self.options.replaces, self.id),
            write_now=False,
            corrections={},  # They belong to the stored calls of the run that they were made on.
            extract_facts=self.options.extract_facts and self.status != "answered",
        )


@dataclass(frozen=True)
class History:
    turns: list[Turn] = field(default_factory=list)
    """These are the turns that the summary does not cover, oldest first."""
    summary: str = ""
    has_gap: bool = False
    """Whether there are more such turns than a prompt may hold."""


_TURN = TypeAdapter(Turn)
_JSON_COLUMNS: dict[str, TypeAdapter[Any]] = {
    "options": TypeAdapter(Options),
    "origin": TypeAdapter(Origin),
    "steps": TypeAdapter(tuple[Step, ...]),
    "sources": TypeAdapter(tuple[Source, ...]),
    "recalled": TypeAdapter(tuple[Recalled, ...]),
    "claims": TypeAdapter(tuple[Claim, ...]),
}


async def add(db: Connection, question: Question, **state: Any) -> Turn:
    """Store a question as a turn. `state` has further fields of the Turn."""
    now = time.time() if question.options.corrections else question.asked_at
    conversation_id = await conversations.touch(db, question.memory_owner, question.chat_key, now, question.title)
    turn = Turn(**vars(question), **state, conversation_id=conversation_id, delivered=not question.origin.is_queued)
    values = _as_stored(vars(turn))
    del values["id"]
    return replace(turn, id=(await db.execute(_ADD, values)).scalar_one())


async def change(db: Connection, turn_id: int, **values: Any) -> None:
    await db.execute(_CHANGE, _as_stored(values) | {"turn_id": turn_id})


async def change_if(db: Connection, turn_id: int, statuses: list[TurnStatus], **values: Any) -> bool:
    """Change a turn only if it has one of these statuses, and say whether it had."""
    return bool((await db.execute(_CHANGE_IF, _as_stored(values) | {"turn_id": turn_id, "among": statuses})).rowcount)


async def move(db: Connection, turn: Turn, chat_key: str) -> None:
    """Put a turn into the current conversation of another chat of its memory owner."""
    conversation_id = await conversations.touch(db, turn.memory_owner, chat_key, time.time(), turn.title)
    await change(db, turn.id, chat_key=chat_key, conversation_id=conversation_id)


async def save_reading(db: Connection, turn: Turn, old_title: str) -> bool:
    """Store what reading a pending turn's files has changed. A conversation that they began gets a better title."""
    names = "question", "quoted", "strategy", "options", "origin", "answer", "steps"
    if not await change_if(db, turn.id, ["pending"], **{name: getattr(turn, name) for name in names}):
        return False
    title = schema.conversations.c.title
    begun = update(schema.conversations).filter_by(id=turn.conversation_id, titled_by="")
    await db.execute(begun.where(title.in_(["", old_title])).values(title=turn.title))
    return True


async def close(db: Connection, turn_ids: list[int], memory_owner: str | None = None) -> list[Turn]:
    """Mark turns as delivered, and those still pending as stopped. Given a memory owner, change only that one's."""
    if memory_owner:
        return await fetch(db, _CLOSE_IN, ids=turn_ids, within=memory_owner)
    return await fetch(db, _CLOSE, ids=turn_ids)


async def get(db: Connection, turn_id: int) -> Turn | None:
    return next(iter(await fetch(db, _GET, id=turn_id)), None)


async def by_id(db: Connection, turn_ids: list[int]) -> list[Turn]:
    """Load turns in the order of their ids in the list, passing over any that are gone."""
    if not turn_ids:
        return []
    found = {turn.id: turn for turn in await fetch(db, select(turns).where(turns.c.id.in_(turn_ids)))}
    return [found[turn_id] for turn_id in turn_ids if turn_id in found]


async def latest(db: Connection, chat_key: str, asker: str) -> Turn | None:
    """Load someone's last turn in a chat's current conversation. Reminders and watches do not count."""
    is_question = func.coalesce(turns.c.origin["run", "kind"].as_string(), "ask") == "ask"
    mine = schema.conversations.c.chat_key == chat_key, schema.conversations.c.current, turns.c.asker == asker
    query = select(turns).join(schema.conversations).where(*mine, is_question).order_by(turns.c.id.desc()).limit(1)
    return next(iter(await fetch(db, query)), None)


async def last_answered_id(db: Connection, conversation_id: int) -> int:
    query = select(func.max(turns.c.id)).filter_by(conversation_id=conversation_id, status="answered")
    return await db.scalar(query) or 0


async def last_delivered(db: Connection, chat_key: str, asker: str, limit: int) -> list[Turn]:
    """List someone's latest delivered turns in a chat, the newest first."""
    query = select(turns).filter_by(delivered=True, chat_key=chat_key, asker=asker)
    return await fetch(db, query.order_by(turns.c.id.desc()).limit(limit))


async def undelivered(db: Connection, chat_key: str | None = None) -> list[Turn]:
    return await (fetch(db, _UNDELIVERED) if chat_key is None else fetch(db, _UNDELIVERED_AT, chat_key=chat_key))


async def filter_undelivered(db: Connection, turn_ids: list[int]) -> set[int]:
    return set(await db.scalars(select(turns.c.id).where(turns.c.id.in_(turn_ids), ~turns.c.delivered)))


async def undelivered_of(db: Connection, memory_owner: str, asker: str) -> list[Turn]:
    """List the undelivered turns of a memory owner, and those that a person has asked anywhere."""
    return await fetch(db, _UNDELIVERED_OF, memory_owner=memory_owner, asker=asker)


async def is_quiet_since(db: Connection, moment: float) -> bool:
    """Return whether no turn is under way, and none has been asked since a moment."""
    last_asked_at = await db.scalar(select(turns.c.asked_at).order_by(turns.c.id.desc()).limit(1))
    under_way = await db.scalar(select(turns.c.id).where(~turns.c.delivered).limit(1))
    return not under_way and (last_asked_at or 0) < moment


async def to_post_process(db: Connection) -> list[Turn]:
    return await fetch(db, select(turns).where(~turns.c.post_processed, turns.c.delivered).order_by(turns.c.id))


async def is_continued(db: Connection, turn: Turn, strategy: str) -> bool:
    """Return whether a later turn with this strategy has gone on from this one's answer, or is doing so."""
    later = (
        select(turns.c.options)
        .join(schema.conversations)
        .where(schema.conversations.c.memory_owner == turn.memory_owner)
    )
    later = later.where(turns.c.id > turn.id, turns.c.strategy == strategy, turns.c.status.in_(["pending", "answered"]))
    return any(options.get("continues", [])[-1:] == [turn.id] for options in await db.scalars(later))


async def load_askers(db: Connection, conversation_id: int) -> dict[int, str]:
    """Load the asker of each turn of a conversation, by the turn's id and in order."""
    query = select(turns.c.id, turns.c.asker).filter_by(conversation_id=conversation_id).order_by(turns.c.id)
    return {row.id: row.asker for row in await db.execute(query)}


async def load_history(db: Connection, conversation_id: int, before: int) -> History:
    """Load what a model may be told of a conversation before a turn, with the earlier conversations of its thread."""
    rows = (await db.execute(_HISTORY, {"here": conversation_id, "before": before})).mappings().all()
    loaded = [_TURN.validate_python(dict(row)) for row in rows[:MAX_HISTORY] if row["id"]]
    loaded.sort(key=lambda turn: (turn.conversation_id, turn.position))
    return History(loaded, rows[0]["summary"] if rows else "", len(rows) > MAX_HISTORY)


async def load_history_before(db: Connection, turn: Turn) -> History:
    """Load what led up to a turn.

    A question that is asked again gets what led up to it the first time, the rest of an answer gets the conversation
    up to that answer, and a scheduled run gets nothing.
    """
    if turn.origin.run:
        return History()
    if turn.options.continues:
        parts = await by_id(db, list(turn.options.continues))
        past = await load_history_before(db, parts[0]) if parts else History()
        return replace(past, turns=[*past.turns, *(part for part in parts if not part.hidden_from_model)])
    first = (await get(db, turn.options.replaces[0]) if turn.options.replaces else None) or turn
    return await load_history(db, first.conversation_id, first.id)


async def fetch(db: Connection, query: Executable, **parameters: object) -> list[Turn]:
    return [_TURN.validate_python(dict(row)) for row in (await db.execute(query, parameters)).mappings()]


def _as_stored(values: dict[str, Any]) -> dict[str, Any]:
    return values | {
        name: adapter.dump_python(values[name], mode="json")
        for name, adapter in _JSON_COLUMNS.items()
        if name in values
    }
