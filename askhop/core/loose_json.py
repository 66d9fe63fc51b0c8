"""This module reads JSON as models write it: fenced, commented, cut off, or with values of the wrong type."""

import json
import re
from contextlib import suppress
from typing import Any

# Repair takes more than linear time on some inputs, so only JSON that is valid may be longer.
MAX_LENGTH = 20_000
# JSON would read the backslash of these LaTeX commands as a tab or another control character.
_LATEX = re.compile(r"(?<!\\)\\(?=[fb][a-z]|(?:times|text|theta|tan|right|rho|neq)\b)")


def parse_json(text: str) -> dict[str, Any]:
    """Return the first JSON object in a model's reply, repaired if need be, or {} if there is none."""
    import json_repair

    if "{" not in text:
        return {}
    text = _LATEX.sub(r"\\\\", text[text.index("{") :])
    with suppress(ValueError, RecursionError):
        return dict(json.JSONDecoder(strict=False).raw_decode(text)[0])
    try:
        value = json_repair.loads(text[:MAX_LENGTH])
    except (ValueError, RecursionError):
        return {}
    candidates = value if isinstance(value, list) else [value]
    return next((candidate for candidate in candidates if isinstance(candidate, dict)), {})


def as_text(value: object, depth: int = 4) -> str:
    """Write any JSON value as text, since a model that is asked for a string may write a list or an object.

    Nested values stand in brackets, as in `stock: (north: 14; south: 0); days: 2, 5`.
    """
    if not isinstance(value, dict | list):
        return "" if value is None else str(value).strip()
    if not depth:
        return "…" if value else ""
    if isinstance(value, list):
        return ", ".join(filter(None, (_as_part(part, depth, isinstance(part, dict | list)) for part in value)))
    parts = ((key, _as_part(part, depth, isinstance(part, dict))) for key, part in value.items())
    return "; ".join(f"{key}: {text}" for key, text in parts if text)


def _as_part(value: object, depth: int, in_brackets: bool) -> str:
    text = as_text(value, depth - 1)
    return f"({text})" if text and in_brackets else text
