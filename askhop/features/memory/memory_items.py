"""This module lists what a memory holds, and has the rules by which people delete it, for every channel."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from askhop.core.ranking import sort_by_relevance
from askhop.core.terms import find_words, query_words
from askhop.core.translator import Translator
from askhop.features.memory.operations import Actor, Refusal
from memory import documents, facts, file_listing, notes, preferences, turns
from memory.database import Connection, Database
from memory.facts import Fact
from memory.forgetting import erasure_jobs, restatements

# The keys of all matches must fit in a button's 64 bytes.
MAX_MATCHES = 5


@dataclass(frozen=True)
class MemoryItem:
    key: str
    """The key is an id after a letter: "f" for a fact or instruction, "d" a document, "m" a made file, "n" a note."""
    kind: str
    """The kind is "fact", "instruction", "document", "file", "lesson" or "structure"."""
    text: str


Item = TypeVar("Item", MemoryItem, Fact)


async def list_items(db: Connection, memory_owner: str) -> list[MemoryItem]:
    items = [_to_item(fact) for fact in await facts.list_current(db, memory_owner)]
    items += [MemoryItem(f"d{one.id}", "document", one.name) for one in await documents.of_owner(db, memory_owner)]
    for made in await file_listing.list_made_files(db, memory_owner):
        items.append(MemoryItem(f"m{made.key}", "file", made.name))
    for note in await notes.of_owner(db, memory_owner):
        items.append(MemoryItem(f"n{note.id}", note.kind, note.text if note.kind == "lesson" else note.topic))
    return items


def _to_item(fact: Fact) -> MemoryItem:
    return MemoryItem(f"f{fact.id}", "instruction" if fact.is_instruction else "fact", fact.text)


def find_matches(items: Sequence[Item], text: str) -> list[Item]:
    """Find the item that is exactly this text, or else those that have all its words, or else the best match."""
    matches = [item for item in items if item.text == text]
    matches = matches or [item for item in items if item.text.casefold() == text.casefold()]
    matches = matches or sort_by_relevance(text, items, lambda item: item.text, matching=True)
    words = query_words(text)
    return [item for item in matches if find_words(words, item.text) == set(words)][:MAX_MATCHES] or matches[:1]


async def remove(db: Connection, actor: Actor, key: str) -> list[int]:
    """Take an item out of memory, or raise a Refusal. Return the turns that a fact came from, for `hide_restated`."""
    for fact in await facts.list_current(db, actor.memory_owner):
        if key == f"f{fact.id}":
            _require(actor.may_change(fact))
            return await facts.forget(db, fact)
    for document in await documents.of_owner(db, actor.memory_owner):
        if key == f"d{document.id}":
            _require(actor.is_admin or document.author == actor.asker)
            await documents.remove(db, document)
            return []
    for made in await file_listing.list_made_files(db, actor.memory_owner):
        if key == f"m{made.key}":
            _require(actor.is_admin or made.authors == {actor.asker})
            await file_listing.remove_made_file(db, actor.memory_owner, made.name)
            return []
    for note in await notes.of_owner(db, actor.memory_owner):
        if key == f"n{note.id}":
            _require(actor.is_admin)
            await notes.remove(db, actor.memory_owner, note.id)
            return []
    raise Refusal("history.gone")


async def may_delete_conversation(db: Connection, actor: Actor, conversation_id: int) -> bool:
    """Say whether someone may delete one of their memory's conversations. In a group, it may hold others' questions."""
    return actor.is_admin or set((await turns.load_askers(db, conversation_id)).values()) == {actor.asker}


async def undo(db: Connection, actor: Actor, key: str) -> list[int]:
    """Take back a fact, by its id, or all that a turn stored, by "t" and the turn's id. See also `remove`."""
    current = await facts.list_current(db, actor.memory_owner)
    saved = [fact for fact in current if key in (str(fact.id), f"t{fact.turn_id}")]
    if not saved:
        raise Refusal("history.gone")
    _require(all(map(actor.may_change, saved)))
    return [turn_id for fact in saved for turn_id in await facts.undo(db, fact)]


async def hide_restated(database: Database, memory_owner: str, sources: Collection[int]) -> int:
    """Hide the turns that restate the facts just removed, and count them along with their `sources`.

    The caller then clears the disk, with `purge.finish_erasures`.
    """
    async with database.read() as db:
        jobs = [job for job in await erasure_jobs.list_pending(db) if job.memory_owner == memory_owner and job.terms]
    hidden = set(sources)
    for job in jobs:
        hidden |= await restatements.hide_restatements(database, job)
    return len(hidden)


def describe_forgetting(hidden: int, translate: Translator) -> str:
    return translate("forget.done_hiding" if hidden else "forget.done", count=hidden)


async def is_automatic(db: Connection, memory_owner: str, by_default: bool) -> bool:
    """Say whether facts are picked up from what a memory's people say in passing."""
    chosen = await preferences.load(db, memory_owner)
    return chosen["automatic"] == "on" if "automatic" in chosen else by_default


async def set_automatic(db: Connection, actor: Actor, is_on: bool) -> None:
    _require(actor.is_admin)
    await preferences.save(db, actor.memory_owner, "automatic", "on" if is_on else "off")


def _require(is_allowed: bool) -> None:
    if not is_allowed:
        raise Refusal("forget.not_yours")
