"""Citation marks such as [2] in an answer."""

import re
from collections.abc import Callable

# Not an index such as a[5], nor a link's text.
CITATION = re.compile(r" {0,2}(?<!\b[A-Za-z])\[([1-9]\d?(?:, ?[1-9]\d?){0,9})\](?!\()")
_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*`)", re.S)


def cited(text: str) -> list[int]:
    prose = " ".join(_CODE.split(text)[::2])
    return [int(number) for marks in CITATION.findall(prose) for number in marks.split(",")]


def renumber(text: str, new_number: Callable[[int], int | None]) -> str:
    """Rewrite each mark outside code, and drop those that get no new number."""

    def rewrite(match: re.Match[str]) -> str:
        numbers = dict.fromkeys(new_number(int(number)) for number in match[1].split(","))
        marks = "".join(f"[{number}]" for number in numbers if number)
        if not marks and "," in match[1]:  # A range or a list, then.
            return match[0]
        return f" {marks}" if marks and match[0].startswith(" ") else marks

    return "".join(part if i % 2 else CITATION.sub(rewrite, part) for i, part in enumerate(_CODE.split(text)))
