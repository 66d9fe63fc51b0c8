"""The JSON export. Each field is named here, so that a change in storage cannot change the format."""

import json
from collections.abc import Sequence
from datetime import tzinfo

from askhop.turns.result import Result
from bot.export.transcript import Entry, moment
from memory.turns import Turn
from strategies.records import Source

FORMAT = 1
"""Goes up when a field is removed or changes its meaning."""


def as_json(
    entries: Sequence[Entry],
    facts: Sequence[str],
    notes: Sequence[str],
    documents: Sequence[tuple[str, str]],
    zone: tzinfo | None,
) -> str:
    conversations = [
        {
            "id": conversation.id,
            "title": conversation.title,
            "started_at": _time(conversation.started_at, zone),
            "updated_at": _time(conversation.updated_at, zone),
            "summary": conversation.summary,
            "turns": [_turn(turn, zone) for turn in turns],
        }
        for conversation, turns in entries
    ]
    whole = {
        "format": FORMAT,
        "conversations": conversations,
        "facts": list(facts),
        "notes": list(notes),
        "documents": [{"name": name, "text": text} for name, text in documents],
    }
    return json.dumps(whole, ensure_ascii=False, indent=2) + "\n"


def _turn(turn: Turn, zone: tzinfo | None) -> dict[str, object]:
    result = Result.of(turn)
    steps = [
        {
            "kind": step.kind,
            "text": step.text,
            "result": step.result,
            "quote": step.quote,
            "status": step.status,
            "sources": _sources(step.sources),
        }
        for step in result.steps
    ]
    return {
        "asked_at": _time(turn.asked_at, zone),
        "speaker": turn.speaker,
        "question": turn.question,
        "quoted": turn.quoted,
        "strategy": turn.strategy,
        "status": turn.status,
        "superseded": turn.superseded,
        "answer": turn.answer,
        "error": turn.error,
        "notices": turn.notices,
        "steps": steps,
        "sources": _sources(result.sources),
        "calls": turn.calls,
        "input_tokens": turn.input_tokens,
        "output_tokens": turn.output_tokens,
        "seconds": turn.seconds,
    }


def _sources(sources: Sequence[Source]) -> list[dict[str, str]]:
    return [{"title": source.title, "url": source.url} for source in sources]


def _time(timestamp: float, zone: tzinfo | None) -> str:
    return moment(timestamp, zone).isoformat(timespec="seconds")
