"""The `recall` tool is a model's own search of what it remembers, by words and by dates."""

from collections.abc import Mapping
from datetime import date, datetime, time
from functools import partial
from typing import Annotated

from askhop.core import ranking
from askhop.core.records import Observation, Passage, Source, Step
from askhop.core.tool import Tool, ToolError
from askhop.core.tool_results import fit_passages
from askhop.core.translator import Translator
from askhop.features.memory.memory_search import EXCERPT_LENGTH, HITS, MemorySearch

DESCRIPTION = "Searches the user's own facts, past conversations and documents."
MAX_HITS = 30
# About what one past turn takes, at a length that keeps its sense.
TOKENS_PER_HIT = 500


def build_recall_tool(search: MemorySearch, tokens: int) -> Tool:
    run = partial(recall, search=search, tokens=tokens)
    return Tool("recall", DESCRIPTION, run, read_only=True, output="matches", step=_describe_call, offer="last")


def _describe_call(call: Mapping[str, str]) -> Step:
    days = call["since"], call["until"]
    period = " – ".join(dict.fromkeys(day or "…" for day in days)) if any(days) else ""
    return Step("recall", ", ".join(filter(None, [call["query"], period])) or "…")


async def recall(
    query: Annotated[str, "a few words, or empty for everything in the period"],
    since: date | None = None,
    until: date | None = None,
    *,
    search: MemorySearch,
    tokens: int,
) -> Observation:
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
    if within and query.strip() and not found.lines:
        found, notes = await find(""), ["Nothing in that period has those words. This is what it has:"]
    if len(found.lines) == limit:
        notes.insert(0, f"These are the first {limit} matches. For others, give other words or a shorter period.")

    source = Source(Translator(turn.language)("memory.source"))
    # "Diet" shares no word with "I am vegetarian", so where nothing matches, any fact may be what is sought.
    facts = ranking.sort_by_relevance(query, found.facts, str, matching=bool(query.strip()))
    facts = (facts if facts or found.lines else found.facts)[:limit]
    evidence = [
        *(Passage(text, source, day[2:]) for day, _, text in (f.partition(": ") for f in facts)),
        *found.passages,
        *found.conversations,
    ]
    note = "\n".join(notes) if found.lines else ""
    return await fit_passages(evidence, tokens, note=note) if evidence else Observation("Nothing was found.")
