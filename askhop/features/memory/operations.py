"""One function applies every change to facts and instructions, whether a tool, a command or a background call asks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from askhop.core.strings import clip
from askhop.core.translator import Translator
from memory import facts
from memory.database import Connection
from memory.facts import Fact

MemoryAction = Literal["remember", "instruct", "forget"]

_CONTRACTION = re.compile(r"(?:n['’]t|['’](?:m|re|ve|ll))\b")
_IN_FULL = {"t": " not", "m": " am", "re": " are", "ve": " have", "ll": " will"}


@dataclass(frozen=True)
class Operation:
    action: MemoryAction
    text: str
    replaces: int | None = None
    """The id of the fact or instruction that ends."""


@dataclass(frozen=True)
class Actor:
    """An Actor is a person who changes a memory."""

    memory_owner: str
    asker: str
    speaker: str = ""
    is_admin: bool = True
    """Everyone is the admin of their private memory."""

    def may_change(self, fact: Fact) -> bool:
        return self.is_admin or (fact.author == self.asker and not fact.is_instruction)


class Refusal(Exception):
    """A Refusal says, by a translation key, why memory was not changed."""

    def __init__(self, key: str, **values: object) -> None:
        self.key, self.values = key, values

    def describe(self, translate: Translator) -> str:
        return translate(self.key, **self.values)


class AlreadyKnown(Refusal):
    """Memory holds the same words already."""


@dataclass(frozen=True)
class SavedFact:
    fact: Fact
    replaced: Sequence[Fact] = ()

    def describe(self, translate: Translator) -> str:
        saved = translate(
            "instructions.saved" if self.fact.is_instruction else "memory.remembered", text=self.fact.text
        )
        return "\n".join([saved, *(translate("memory.replaces", text=clip(old.text, 100)) for old in self.replaced)])


@dataclass(frozen=True)
class MemoryNotice:
    """A MemoryNotice is the one announcement of all that a turn has stored, and of what it could not store."""

    turn_id: int
    saved: Sequence[SavedFact]
    refused: Sequence[tuple[str, Refusal]] = ()

    def describe(self, translate: Translator) -> str:
        lines = [one.describe(translate) for one in self.saved]
        for text, refusal in self.refused:
            lines.append(translate("memory.refused", text=clip(text, 100), cause=refusal.describe(translate)))
        return "\n".join(lines)


async def list_saved(db: Connection, turn_id: int) -> list[SavedFact]:
    """List what a turn has stored that is still in force, each with what it replaced."""
    return [SavedFact(fact, await facts.list_replaced_by(db, fact)) for fact in await facts.list_from_turn(db, turn_id)]


async def apply(db: Connection, actor: Actor, operation: Operation, turn_id: int | None = None) -> SavedFact:
    """Store a fact or an instruction, or raise a Refusal. Forgetting asks first, and is done by `memory_items`."""
    known = await facts.list_current(db, actor.memory_owner)
    new, replaced = check(known, actor, operation, turn_id)
    new = new if new.id else await facts.add(db, new)
    await facts.supersede(db, replaced, new)
    return SavedFact(new, replaced)


async def restore_instructions(db: Connection, actor: Actor, texts: Sequence[str]) -> list[str]:
    """Set again the instructions that were cleared, and return those that were missing. A Refusal leaves all unset."""
    known, restored = await facts.list_current(db, actor.memory_owner), list[Fact]()
    for text in texts:
        with suppress(AlreadyKnown):
            restored.append(check([*known, *restored], actor, Operation("instruct", text))[0])
    if not restored:
        raise AlreadyKnown("memory.known")
    return [(await facts.add(db, instruction)).text for instruction in restored]


def check(
    known: Sequence[Fact], actor: Actor, operation: Operation, turn_id: int | None = None
) -> tuple[Fact, list[Fact]]:
    """Return the fact that an operation would store and those that it would replace, or raise a Refusal."""
    is_instruction, text = operation.action == "instruct", operation.text.strip()
    if is_instruction and not actor.is_admin:
        raise Refusal("instructions.admins_only")
    if not text:
        raise Refusal("memory.usage")
    if not is_instruction and len(text) > facts.MAX_LENGTH:
        raise Refusal("memory.too_long", limit=facts.MAX_LENGTH)
    if not is_instruction and actor.memory_owner.startswith("group:"):
        text = f"{actor.speaker}: {text.removeprefix(f'{actor.speaker}: ')}"
    replaced = [fact for fact in known if fact.id == operation.replaces]
    if operation.replaces and not replaced:
        raise Refusal("memory.unknown_id", id=operation.replaces)
    if not all(map(actor.may_change, replaced)):
        raise Refusal("forget.not_yours")

    alike = [fact for fact in known if fact.is_instruction == is_instruction]
    if same := next((fact for fact in alike if _normalize(fact.text) == _normalize(text)), None):
        if replaced in ([], [same]):
            raise AlreadyKnown("memory.known")
        return same, replaced
    kept = [fact for fact in alike if fact not in replaced]
    if is_instruction and len(text) + sum(len(fact.text) for fact in kept) > facts.MAX_INSTRUCTIONS:
        raise Refusal("instructions.too_long", limit=facts.MAX_INSTRUCTIONS)
    if len(kept) >= facts.MAX_FACTS:
        raise Refusal("memory.full", limit=facts.MAX_FACTS)
    return Fact(actor.memory_owner, actor.asker, text, turn_id, is_instruction=is_instruction), replaced


def _normalize(text: str) -> list[str]:
    """Return a text's words without what is only form. Marks inside a word stay, since 1.5 is not 15."""
    in_full = _CONTRACTION.sub(lambda short: _IN_FULL[re.split("['’]", short[0])[1]], text.casefold())
    return [word.rstrip(".,;!。，！") for word in in_full.split()]
