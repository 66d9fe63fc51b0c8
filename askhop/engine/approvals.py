"""This module words, stores and ends the requests that a person answers with Allow or Refuse.

Code writes a request from the call itself, so nothing that the model says about the call is part of it.
`lifecycle.decide` takes the answer, and `call_guard` decides which calls need one.
"""

import hashlib
import inspect
import json
import time
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from askhop.core.strings import clip, format_code_block
from askhop.core.tool import Call
from askhop.core.translator import Translator
from memory import effects, turns
from memory.database import Connection, Database
from memory.effects import Effect, EffectState
from memory.forgetting.derived_work import erase_late_work
from memory.search import index
from memory.turns import Turn

Approve = Callable[[Call], bool | Awaitable[bool]]
"""An Approve answers a request at once, for a caller that waits for the result."""

Lapse = Literal["message", "expired", "stopped"]

QUOTED_LENGTH = 2000
# These join emoji and the letters of several scripts.
_HARMLESS = "\n\t\u200c\u200d"


@dataclass(frozen=True)
class ApprovalRequest:
    """An ApprovalRequest is a stored call that its asker may allow. It is an Announcement too."""

    id: int
    call: Call

    def describe(self, translate: Translator) -> str:
        return describe_call(self.call, translate)


def describe_call(call: Call, translate: Translator) -> str:
    """Word a request as plain text. A value's further lines are indented, so that none passes for an argument."""
    arguments = [f"  {name}: {value}".replace("\n", "\n    | ") for name, value in list_arguments(call)]
    return "\n".join([write_heading(call, translate), *arguments, *list_notes(call, translate)])


def write_heading(call: Call, translate: Translator) -> str:
    key = "approval.ask_server" if call.server else "approval.ask"
    return call.heading or translate(key, tool=call.name, server=call.server)


def list_arguments(call: Call) -> list[tuple[str, str]]:
    """Return each argument's name and whole value, with any character that a screen would hide spelt out."""
    shown = call.labelled or call.arguments.items()
    return [(_reveal(name).replace("\n", "\\n"), _reveal(value)) for name, value in shown]


def list_notes(call: Call, translate: Translator) -> list[str]:
    """Return what the tool says of the call, and why it waits."""
    values = {"sites": _reveal(", ".join(call.sites)), "codes": ", ".join(call.codes)}
    reasons = [translate(f"approval.why_{reason}", **values) for reason in call.reasons]
    return [_reveal(call.preview), *reasons] if call.preview else reasons


def _reveal(value: Any) -> str:
    text = value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)
    return "".join(ascii(character)[1:-1] if _is_hidden(character) else character for character in text)


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _HARMLESS


async def ask(approve: Approve, call: Call) -> bool:
    answer = approve(call)
    return bool(await answer if inspect.isawaitable(answer) else answer)


def make_effect(turn: Turn, call: Call, state: EffectState, occurrence: int = 0) -> Effect:
    return Effect(
        turn_id=turn.id,
        question_id=turn.question_id,
        tool=call.name,
        digest=make_call_digest(call),
        occurrence=occurrence,
        state=state,
        call=call,
    )


def make_call_digest(call: Call) -> str:
    """Return what identical calls have in common. It must stay the same from release to release."""
    return hashlib.sha256(json.dumps([call.server, call.name, call.arguments], sort_keys=True).encode()).hexdigest()


async def offer(db: Connection, turn: Turn, call: Call) -> ApprovalRequest:
    """Store a call that runs when the asker allows it, without holding up the answer. A repeat adds no second one.

    The call names one of the turn's tools, which may be hidden. One that is offered in mid-turn is shown under the
    answer, and a later one is for its feature to announce.
    """
    offered = make_effect(turn, call, "offered", effects.OFFER)
    known = [one for one in await effects.of_turn(db, turn.id) if one.is_offer and one.digest == offered.digest]
    return ApprovalRequest((known[0] if known else await effects.add(db, offered)).id, call)


async def list_open(db: Connection, turn_id: int) -> list[ApprovalRequest]:
    """List a turn's requests that can still be answered."""
    return [ApprovalRequest(one.id, one.call) for one in await effects.of_turn(db, turn_id) if one.is_open and one.call]


async def end_waiting(db: Connection, cause: Lapse, **wanted: Any) -> list[int]:
    """End the waiting turns that have the `wanted` columns, with no model call, and return their ids.

    Each gets an answer that says which call was not run and why, which is what the model reads in later turns.
    """
    turn_ids = await effects.list_waiting_turns(db, **wanted)
    for turn in await turns.by_id(db, turn_ids):
        translate, lines = Translator(turn.language), []
        for effect in await effects.of_turn(db, turn.id):
            if effect.state == "waiting":
                await effects.change_state(db, effect, "lapsed")
                lines += [translate(f"approval.lapsed_{cause}"), _quote(effect)]
            elif effect.state in ("done", "started"):
                lines += [translate(f"approval.was_{effect.state}"), _quote(effect)]
        await turns.change_if(db, turn.id, ["waiting"], status="answered", answer="\n".join(lines), delivered=True)
    ended = await turns.by_id(db, turn_ids)
    await index.add_finished_turns(db, ended)
    await erase_late_work(db, ended)
    return turn_ids


async def end_expired(database: Database) -> list[Turn]:
    """End the turns that have waited for a day, and return them."""
    async with database.read() as db:
        expired = await turns.by_id(db, await effects.list_waiting_turns(db, before=time.time() - effects.OPEN_SECONDS))
    for turn in expired:
        async with database.write(turn.memory_owner) as db:
            await end_waiting(db, "expired", id=turn.id)
    return expired


def format_effect(effect: Effect) -> str:
    arguments = json.dumps(effect.call.arguments, ensure_ascii=False) if effect.call else ""
    return clip(f"{effect.tool} {arguments}".strip(), QUOTED_LENGTH)


def _quote(effect: Effect) -> str:
    return format_code_block(format_effect(effect))
