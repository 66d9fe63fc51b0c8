"""Reads JSON as models write it: fenced, commented, or cut off in the middle."""

import re
from typing import Any

import json_repair

# Mending takes more than linear time on some inputs, and no honest reply is longer.
MAX_LENGTH = 20_000
# LaTeX whose backslash JSON would read as a tab or the like.
_LATEX = re.compile(r"(?<!\\)\\(?=[fb][a-z]|(?:times|text|theta|tan|right|rho|neq)\b)")


def parse_json(text: str) -> dict[str, Any]:
    if "{" not in text:
        return {}
    try:
        value = json_repair.loads(_LATEX.sub(r"\\\\", text[text.index("{") :][:MAX_LENGTH]))
    except (ValueError, RecursionError):
        return {}
    candidates = value if isinstance(value, list) else [value]
    return next((candidate for candidate in candidates if isinstance(candidate, dict)), {})
