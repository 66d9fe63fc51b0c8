"""The JSON export names each of its fields here, so that a change in storage cannot change the format."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from zoneinfo import ZoneInfo

from askhop.core.records import Claim, Source
from askhop.engine.result import Result
from bot.export.contents import ExportContents, to_datetime
from memory.schedules import Schedule
from memory.turns import Turn

FORMAT = 1
"""The format's number goes up when a field is removed or changes its meaning."""


def as_json(contents: ExportContents, zone: tzinfo | None) -> Iterator[str]:
    conversations = (
        {
            "id": conversation.id,
            "title": conversation.title,
            "started_at": _format_time(conversation.started_at, zone),
            "updated_at": _format_time(conversation.updated_at, zone),
            "summary": conversation.summary,
            "turns": (_dump_turn(turn, zone) for turn in turns),
        }
        for conversation, turns in contents.conversations
    )
    whole = {
        "format": FORMAT,
        "conversations": conversations,
        "facts": list(contents.facts),
        "notes": list(contents.notes),
        "documents": ({"name": name, "text": text} for name, text in contents.documents),
        "files": (
            {"name": file.name, "asked_at": _format_time(file.at, zone), "base64": b64encode(file.data).decode()}
            for file in contents.read_files("sent")
        ),
    }
    if other_files := contents.read_files("kept", "photo", "upload"):
        whole["attachments"] = (
            {
                "name": file.name,
                "role": file.role,
                "at": _format_time(file.at, zone),
                "base64": b64encode(file.data).decode(),
            }
            for file in other_files
        )
    if contents.schedules:
        whole["schedules"] = [_dump_schedule(schedule) for schedule in contents.schedules]
    yield from _encode(whole)
    yield "\n"


def _encode(value: object, newline: str = "\n") -> Iterator[str]:
    """Yield what `json.dumps` gives with an indent of 2. An iterator stands for a list that is never held whole."""
    members: Iterable[tuple[str, object]]
    if isinstance(value, Iterator):
        opening, closing, members = "[", "]", (("", item) for item in value)
    elif isinstance(value, dict) and any(isinstance(item, Iterator) for item in value.values()):
        opening, closing, members = "{", "}", ((f'"{key}": ', item) for key, item in value.items())
    else:
        yield json.dumps(value, ensure_ascii=False, indent=2).replace("\n", newline)
        return
    yield opening
    separator = ""
    for label, item in members:
        yield f"{separator}{newline}  {label}"
        yield from _encode(item, f"{newline}  ")
        separator = ","
    yield newline + closing if separator else closing


def _dump_turn(turn: Turn, zone: tzinfo | None) -> dict[str, object]:
    result = Result.of(turn)
    steps = [
        {
            "kind": step.kind,
            "text": step.text,
            "result": step.result,
            "quote": step.quote,
            "status": step.status,
            "sources": [_dump_source(source) for source in step.sources],
        }
        for step in result.steps
    ]
    return {
        "asked_at": _format_time(turn.asked_at, zone),
        "speaker": turn.speaker,
        "question": turn.question,
        "quoted": turn.quoted,
        **({"description": turn.description} if turn.has_pictures else {}),
        "strategy": turn.strategy,
        "status": turn.status,
        "superseded": turn.superseded,
        "answer": turn.answer,
        "error": turn.error,
        "notices": turn.notices,
        "steps": steps,
        "sources": [_dump_source(source) for source in result.sources],
        "claims": [_dump_claim(claim) for claim in turn.claims],
        "calls": turn.calls,
        "input_tokens": turn.input_tokens,
        "output_tokens": turn.output_tokens,
        "seconds": turn.seconds,
    }


def _dump_claim(claim: Claim) -> dict[str, object]:
    quotes = [{"source": _dump_source(q.source), "quote": q.text, "date": q.date} for q in claim.quotes]
    first = quotes[0] if quotes else {"source": None, "quote": "", "date": ""}
    return {
        "text": claim.text,
        "verdict": claim.verdict,
        **first,
        "other_quotes": quotes[1:],
        "detail": claim.detail,
        "by_rules": claim.by_rules,
    }


def _dump_schedule(schedule: Schedule) -> dict[str, str]:
    named = {name: getattr(schedule, name) for name in ("kind", "text", "speaker", "status", "rule", "zone")}
    return named | {"next_at": _format_time(schedule.next_at, ZoneInfo(schedule.zone))}


def _dump_source(source: Source) -> dict[str, str]:
    return {"title": source.title, "url": source.url}


def _format_time(timestamp: float, zone: tzinfo | None) -> str:
    return to_datetime(timestamp, zone).isoformat(timespec="seconds")
