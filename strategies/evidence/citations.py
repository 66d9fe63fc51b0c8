"""Citation marks such as [2] in an answer."""

import re
from collections.abc import Callable

# Not an index such as rows[2] or m[1][2], nor a link's text.
CITATION = re.compile(r" {0,2}(?<![A-Za-z0-9_])(?<![A-Za-z0-9_]\[\d\])\[([1-9]\d?)\](?!\()")
# What a model writes when it was asked to cite: Bergen[2] and [1, 3] too.
_LOOSE = re.compile(r" {0,2}(?<!\b[A-Za-z])((?:\[[1-9]\d?(?:, ?[1-9]\d?){0,9}\]){1,10})(?!\()")
_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*`)", re.S)


def normalize_citations(text: str, sources: int) -> str:
    """Put a model's marks in the standard form, and drop those that cite none of its sources."""

    def rewrite(match: re.Match[str]) -> str:
        numbers = dict.fromkeys(map(int, re.findall(r"\d+", match[1])))
        if marks := "".join(f"[{number}]" for number in numbers if number <= sources):
            return f" {marks}"
        return match[0] if "," in match[1] else ""  # With a comma it is a range or a list.

    return _in_prose(_LOOSE, rewrite, text).strip()


def renumber(text: str, new_number: Callable[[int], int | None]) -> str:
    """Rewrite each mark, and drop those that get no new number."""

    def rewrite(match: re.Match[str]) -> str:
        number = new_number(int(match[1]))
        return f"{' ' * match[0].startswith(' ')}[{number}]" if number else ""

    return _in_prose(CITATION, rewrite, text)


def unmarked(text: str) -> str:
    return renumber(text, lambda _: None)


def _in_prose(pattern: re.Pattern[str], rewrite: Callable[[re.Match[str]], str], text: str) -> str:
    return "".join(part if i % 2 else pattern.sub(rewrite, part) for i, part in enumerate(_CODE.split(text)))
