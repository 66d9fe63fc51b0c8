"""The `recall` tool is a model's own search of what it remembers, by words and by dates."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, time
from functools import partial
from typing import Annotated

from askhop.core import ranking
from askhop.core.records import Observation, Step
from askhop.core.tokens import shorten
from askhop.core.tool import Tool, ToolError
from askhop.core.tool_results import fit_passages
from askhop.features.memory.memory_search import EXCERPT_LENGTH, HITS, MemorySearch
from memory import documents, facts, transcript, turns

DESCRIPTION = "Searches the user's own facts, past conversations and documents."
MAX_HITS = 30
# About what one past turn takes, at a length that keeps its sense.
TOKENS_PER_HIT = 500


def build_recall_tool(search: MemorySearch, tokens: int) -> Tool:
    run = partial(recall, search=search, tokens=tokens)
    return Tool(
        "recall",
        DESCRIPTION,
        run,
        read_only=True,
        private=True,
        local=True,
        output="matches",
        step=_describe_call,
        offer="last",
    )


def _describe_call(call: Mapping[str, str]) -> Step:
    days = call["since"], call["until"]
    period = " – ".join(dict.fromkeys(day or "…" for day in days)) if any(days) else ""
    return Step("recall", ", ".join(filter(None, [call["query"], period])) or "…")


async def recall(
    query: Annotated[str, "a few words, or empty for everything in the period"] = "",
    since: date | None = None,
    until: date | None = None,
    result: Annotated[str, "the id of a removed tool result, to get that again"] = "",
    *,
    search: MemorySearch,
    tokens: int,
) -> Observation:
    found = await (_restore(result, search, tokens, query) if result else _find(query, since, until, search, tokens))
    return replace(found, quotes_memory=True)


async def _find(query: str, since: date | None, until: date | None, search: MemorySearch, tokens: int) -> Observation:
    turn, within = search.turn, None
    if since and until and since > until:
        raise ToolError("since must not be after until.")
    if since or until or not query.strip():
        zone = turn.local_time.tzinfo
        start = datetime.combine(since, time.min, zone).timestamp() if since else 0
        within = start, datetime.combine(until, time.max, zone).timestamp() if until else turn.asked_at
    limit = max(HITS, min(MAX_HITS, tokens // TOKENS_PER_HIT))
    # A turn has two excerpts, and a token is about three characters. Half the room is left to facts and documents.
    find = partial(
        search.find, within=within, limit=limit, excerpt_length=max(EXCERPT_LENGTH, tokens * 3 // 4 // limit)
    )
    found, notes = await find(query), []
    if within and query.strip() and not found:
        found, notes = await find(""), ["Nothing in that period has those words. This is what it has:"]
    if len(found) == limit:
        notes.insert(0, f"These are the first {limit} matches. For others, give other words or a shorter period.")
    await search.record_use(found)

    async with search.database.read() as db:
        told = [fact for fact in await facts.list_current(db, turn.memory_owner) if not fact.is_instruction]
    matching = ranking.sort_by_relevance(query, told, lambda fact: fact.text, matching=bool(query.strip()))
    # "Diet" shares no word with "I am vegetarian", so where nothing matches, any fact may be what is sought.
    excerpts = [*map(search.quote_fact, (matching if matching or found else told)[:limit]), *found]
    evidence = sorted((excerpt.passage for excerpt in excerpts), key=lambda passage: passage.is_conversation)
    note = "\n".join(notes) if found else ""
    return await fit_passages(evidence, tokens, note=note) if evidence else Observation("Nothing was found.")


async def _restore(key: str, search: MemorySearch, tokens: int, goal: str) -> Observation:
    """Return the results of a round that has become a stub. Its key is a turn's id and a position, as in "12.0"."""
    match = re.fullmatch(r"(\d{1,9})\.(\d{1,4})", key.strip())
    turn_id, position = map(int, match.groups()) if match else (0, 0)
    async with search.database.write(search.turn.memory_owner) as db:
        turn = await turns.get(db, turn_id)
        is_allowed = turn and turn.memory_owner == search.turn.memory_owner and not turn.hidden_from_model
        bodies = await transcript.load_bodies(db, [(turn_id, position)] if is_allowed else [])
        if not bodies:
            raise ToolError("No such result is stored. Make the call again, if it only reads.")
        if used := await documents.find_used(db, [turn_id]):
            await documents.record_use(db, search.turn.id, used)
    results = [one.found for one in bodies[turn_id, position].results]
    passages = [passage for found in results for passage in found.passages]
    text = "\n\n".join(filter(None, (found.text or found.note for found in results)))
    if not passages:
        return Observation(text)
    return await fit_passages(passages, tokens, goal=goal, note=shorten(text, tokens // 2, keep_end=False))
