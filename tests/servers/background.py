"""Background calls are those that askhop makes beside an answer. This module tells them apart, and has dull replies."""

import json
import re

OPENINGS = {
    "judge": ("You are a fact checker",),
    "facts": ("Copy out the lasting facts", "A person has told us something new"),
    "description": ("Someone who cannot see these images",),
    "summary": ("Bring the summary of a conversation",),
    "title": ("Write a title for this conversation",),
}
"""Each kind of call is known by the words that open its instructions."""


def find_kind(prompt):
    return next((kind for kind, openings in OPENINGS.items() if prompt.startswith(openings)), None)


def find_no_claims(body):
    """Reply as a judge who sees nothing to check, which leaves an answer unmarked."""
    claims = (body.get("messages") or body["input"])[-1]["content"].rpartition("Claims:\n")[2]
    numbers = re.findall(r"^(\d+)\. ", claims, re.M)
    return json.dumps({"claims": [{"id": int(number), "quotes": [], "verdict": "none"} for number in numbers]})


NEUTRAL_REPLIES = {
    "judge": find_no_claims,
    "facts": '{"operations": []}',
    "summary": "They talked.",
    "description": "A picture.",
    "title": "NONE",
}
