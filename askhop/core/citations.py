"""This module reads and rewrites the citation marks in an answer, such as [2].

It reads whole answers on the event loop. `regex` skips ahead to the bracket that a pattern needs, and `re` does not.
"""

from collections.abc import Callable
from functools import cache

import regex

from askhop.core.sentences import is_sentence_end

_NUMBER = r"[1-9]\d{0,2}"
_MARKS = rf"(?>(?:\[{_NUMBER}\]){{1,20}})(?!\()"
# An index such as rows[2], m[1][2] or f(x)[1][0] is no citation, nor is a value after "=" or a link's text.
CITATION = regex.compile(rf" {{0,2}}(?<![A-Za-z0-9_\]=\[])(?<!= )(?<!=  ){_MARKS}(?!\[0\]|\])")

_CODE = regex.compile(r"(```.*?(?:```|\Z)|^~~~.*?(?:^~~~|\Z)|``[^\n]{1,500}?``|`[^`\n]*`)", regex.S | regex.M)
# Some models were trained on other forms: 【1†L1-L2】, 【1】, [1†source] and the footnote [^1].
_TRAINED_MARK = r"【(\d{1,3})(?:†[^【】\n]{0,80})?】|\[(\d{1,3})†[^\[\]\n]{0,80}\]|\[\^(\d{1,3})\](?!:)"
_TRAINED = regex.compile(rf" ?(?:{_TRAINED_MARK}){{1,20}}")
_AFTER_NAME = regex.compile(rf"(?<=(?<![\w.])(?:[A-Z][^\W\d_]+|\d[\d.,]{{0,20}})){_MARKS}")
_AFTER_WORD = regex.compile(rf"(?<=(?<![\w.])([a-z]{{2,}})){_MARKS}")
# This matches lists such as [1, 3], [2-4] and [Source 2].
_LIST = regex.compile(
    rf" ?(?<![a-z_\]\[])\[(?:[Ss]ources? |(?=\d+[,–-]))({_NUMBER}(?:(?:, ?|[–-]){_NUMBER}){{0,9}})\](?![(\[])"
)
# These words and marks stand before a list of data, and not before a citation.
_BEFORE_DATA = regex.compile(
    r"(?:^|[\n=:：|,→>*-]|\b(?:is|are|was|were|be|to|of|in|as|and|or|into|gives?|gets?|returns?|prints?|becomes?"
    r"|list|array|vector|range|interval|sort)|[是为到])[ *]*\Z",
    regex.I,
)


def normalize_citations(text: str, count: int) -> str:
    """Put a model's marks in the standard form, and drop those that cite none of its `count` sources."""

    def split_list(match: regex.Match[str]) -> str:
        spans = [[int(number) for number in item.split("-")] for item in match[1].replace("–", "-").split(",")]
        numbers = [number for span in spans for number in range(span[0], span[-1] + 1)]
        # In mid-sentence it takes more to tell it from data.
        cites = any if _ends_sentence(match) else all
        is_data = _BEFORE_DATA.search(match.string[max(match.start() - 12, 0) : match.start()])
        if is_data or not 0 < len(numbers) <= 20 or not cites(number <= count for number in numbers):
            return match[0]
        return " " + _format_marks(numbers)

    text = _sub_in_prose(_AFTER_NAME, lambda match: f" {match[0]}", _standardize(text))
    # One "rows[2]." is an index. Several different words that end their sentences so are a way of citing.
    after_words = (match for prose in _CODE.split(text)[::2] for match in _AFTER_WORD.finditer(prose))
    if len({match[1] for match in after_words if _ends_sentence(match)}) > 1:
        text = _sub_in_prose(_AFTER_WORD, lambda m: f" {m[0]}" if _ends_sentence(m) else m[0], text)
    text = _sub_in_prose(_LIST, split_list, text)
    return renumber(text, lambda number: number if number <= count else None).strip()


def renumber(text: str, new_number: Callable[[int], int | None]) -> str:
    """Rewrite each mark, and drop those that get no new number. A mark that recurs is worked out once."""

    @cache
    def rewrite(run: str) -> str:
        marks = _format_marks(list(filter(None, map(new_number, _read_marks(run)))))
        return marks and run[: run.index("[")] + marks

    return _sub_in_prose(CITATION, lambda match: rewrite(match[0]), text)


def replace_marks(text: str, write: Callable[[int], str]) -> str:
    """Put something else in the place of each mark."""
    return _sub_in_prose(CITATION, lambda run: "".join(map(write, _read_marks(run[0]))), text)


def strip_citations(text: str) -> str:
    """Remove the citation marks from a text."""
    return renumber(_standardize(text), lambda _: None)


def cited_numbers(text: str) -> set[int]:
    """Find the numbers that a text's standard marks cite."""
    runs = (run for prose in _CODE.split(text)[::2] for run in CITATION.findall(prose))
    return {number for run in runs for number in _read_marks(run)}


def _read_marks(run: str) -> list[int]:
    return [int(number) for number in run.strip(" []").split("][")]


def _ends_sentence(match: regex.Match[str]) -> bool:
    return is_sentence_end(match.string, match.end())


def _standardize(text: str) -> str:
    def rewrite(match: regex.Match[str]) -> str:
        numbers = [int("".join(groups)) for groups in regex.findall(_TRAINED_MARK, match[0])]
        marks = _format_marks([number for number in numbers if number])
        return marks and f" {marks}"

    return _sub_in_prose(_TRAINED, rewrite, text) if any(sign in text for sign in ("【", "†", "[^")) else text


def _format_marks(numbers: list[int]) -> str:
    return "".join(f"[{number}]" for number in dict.fromkeys(numbers))


def _sub_in_prose(pattern: regex.Pattern[str], rewrite: Callable[[regex.Match[str]], str], text: str) -> str:
    return "".join(part if i % 2 else pattern.sub(rewrite, part) for i, part in enumerate(_CODE.split(text)))
