"""This module reads a folder of BEAM's chats (Tavakoli et al.), in which a person talks with an assistant."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from askhop.settings import read_text

# What follows this in a person's message is a note of the data set's makers.
NOTE = "->->"


def read_chat(folder: Path) -> dict[str, Any]:
    """Return one chat in LoCoMo's form. A message and its answer are one turn, which is evidence if either is."""
    sessions, turn_of = [], {}
    for batch in json.loads(read_text(folder / "chat.json")):
        messages = [message for exchange in batch["turns"] for message in exchange]
        turns = []
        for asked, answered in zip(messages[::2], messages[1::2], strict=True):
            id_ = turn_of[asked["id"]] = turn_of[answered["id"]] = str(asked["id"])
            text = asked["content"].partition(NOTE)[0]
            turns.append({"id": id_, "speaker": "", "text": text, "answer": answered["content"]})
        date = datetime.strptime(messages[0]["time_anchor"], "%B-%d-%Y").replace(tzinfo=UTC)
        sessions.append({"date": date, "turns": turns})
    questions = []
    for category, probes in json.loads(read_text(folder / "probing_questions" / "probing_questions.json")).items():
        for probe in probes:
            if evidence := {turn_of[id_] for id_ in _flatten(probe.get("source_chat_ids") or [])}:
                questions.append({"question": probe["question"], "evidence": evidence, "category": category})
    return {"sessions": sessions, "questions": questions}


def _flatten(ids: Any) -> list[int]:
    if isinstance(ids, dict):
        ids = list(ids.values())
    return [id_ for part in ids for id_ in _flatten(part)] if isinstance(ids, list) else [ids]
