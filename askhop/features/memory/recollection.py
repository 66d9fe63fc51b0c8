"""This module tells a turn the facts, and what earlier conversations and files hold on its question."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from askhop.core.tokens import estimate_tokens
from askhop.engine.transcript import Part
from askhop.engine.turn_context import TurnContext
from askhop.features.memory.fact_wording import format_fact, format_memory
from askhop.features.memory.memory_search import MemoryExcerpt, MemorySearch
from memory import facts
from memory.turn_records import Recalled

T = TypeVar("T")

# These are shares of the model's context. Beyond this size, more that was not asked for costs more than it helps.
USEFUL_CONTEXT = 24_000
FACTS, RECALL = 0.1, 0.13

RECALL_HEADING = "From earlier conversations and the user's documents, in case it helps:"


@dataclass(frozen=True)
class _Recollection:
    """A _Recollection is what a turn was told of its memory. It is journalled, so that a replay is told the same."""

    facts: str
    instructions: tuple[str, ...]
    recalled: tuple[Recalled, ...]


async def recollect(ctx: TurnContext, search: MemorySearch) -> None:
    """Put the facts into the system message, and each recalled excerpt on the question that first needed it."""
    past = ctx.past
    earlier = [entry for entry in past.earlier if entry.is_live and ctx.profile.is_agentic]
    shown = [one for entry in earlier for one in entry.turn.recalled]
    found = await ctx.journal.run_or_replay(
        "memory", _Recollection, lambda: _choose(ctx, search, shown), defer_write=True
    )
    past.instructions, past.recalled = found.instructions, found.recalled
    if found.facts:
        past.sections.append(Part(found.facts, is_private=True))
    excerpts = await search.load([*shown, *found.recalled])
    for entry, recalled in [*((entry, entry.turn.recalled) for entry in earlier), (past.current, found.recalled)]:
        own = [excerpts[one] for one in recalled if one in excerpts]
        if own:
            text = "\n".join([RECALL_HEADING, *(excerpt.line for excerpt in own)])
            entry.notes.append(Part(text, is_outside=any(excerpt.is_outside for excerpt in own), is_private=True))
    past.passages += [excerpts[one].passage for one in found.recalled if one.kind == "passage" and one in excerpts]


def share(part: float, context: int) -> int:
    return int(part * min(context, USEFUL_CONTEXT))


async def _choose(ctx: TurnContext, search: MemorySearch, shown: list[Recalled]) -> _Recollection:
    turn, context = ctx.turn, ctx.profile.context_tokens
    async with ctx.database.read() as db:
        stored = await facts.list_current(db, turn.memory_owner)
    section, instructions = format_memory(stored, share(FACTS, context))
    unlisted = [fact for fact in stored if not fact.is_instruction and format_fact(fact) not in section]
    if turn.origin.run:
        return _Recollection(section, instructions, ())
    known = [*turn.options.replaces, *(entry.turn.id for entry in ctx.past.earlier)]
    found = await search.find(turn.question, known, among=unlisted)
    repeated = {(one.kind, one.ref) for one in shown}
    new = [one for one in found if (one.recalled.kind, one.recalled.ref) not in repeated and not _is_open(one, ctx)]
    recalled = _take_within(((one.recalled, one.line) for one in new), share(RECALL, context))
    return _Recollection(section, instructions, tuple(recalled))


def _is_open(excerpt: MemoryExcerpt, ctx: TurnContext) -> bool:
    """Say whether an excerpt is of an open file's text, or is stray rows of a table that the model should query."""
    for document in ctx.documents if excerpt.recalled.kind == "passage" else ():
        if document.has_tables and document.name == excerpt.passage.source.title:
            return True
        if any(passage.text == excerpt.passage.text for passage in document.passages):
            return True
    return False


def _take_within(items: Iterable[tuple[T, str]], tokens: int) -> list[T]:
    kept = []
    for item, line in items:
        if estimate_tokens(line) <= tokens:
            tokens -= estimate_tokens(line)
            kept.append(item)
    return kept
