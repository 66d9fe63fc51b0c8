"""A chart's names, figures and dates as text."""

import re
import textwrap
from collections.abc import Sequence
from datetime import date, datetime

# Our fonts lack them, and the words beside them say the same.
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2705\u274c\u2b50\ufe0f]")


def format_name(name: str) -> str:
    return name.replace("count_star()", "count").replace('"', "").replace("_", " ")


def format_labels(xs: Sequence[object]) -> list[str]:
    """Months, as `date_trunc` gives them, lose their day."""
    labels = list(map(format_label, xs))
    is_monthly = all(isinstance(x, date) and label.endswith("-01") for x, label in zip(xs, labels, strict=True))
    return [label[:-3] for label in labels] if is_monthly else labels


def format_label(value: object) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    text = " ".join(str(value).split())
    return "—" if value is None else _EMOJI.sub("", text).strip() or text


def format_number(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1 else f"{value:.3g}"


def format_tick(value: float) -> str:
    return f"{round(value, 12) + 0:,.12g}"


def measure_width(text: str) -> int:
    """In Latin letters. A Chinese character is as wide as two."""
    return sum(1 + (character >= "\u2e80") for character in text)


def wrap(text: str, width: int, most_lines: int) -> str:
    width = width * len(text) // max(measure_width(text), 1) or 1
    lines = textwrap.wrap(text, width)
    return "\n".join(lines[:most_lines]) + "…" * (len(lines) > most_lines)
