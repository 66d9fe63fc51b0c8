"""Finds the numbers in a text, however they are written, so that two texts can be compared."""

import re
import unicodedata
from decimal import Decimal

_MONTHS = "January February March April May June July August September October November December"
_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"

_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, None)}
_WORD_NUMBERS = (
    {word: i for i, word in enumerate(_ONES.split())}
    | {word: 10 * i for i, word in enumerate(_TENS.split(), 2)}
    | {word: i for i, word in enumerate(_ORDINALS.split(), 1)}
)
_SCALES = {"thousand": 3, "万": 4, "million": 6, "亿": 8, "billion": 9, "trillion": 12, "万亿": 12}

_DIGITS = re.compile(
    r"(\d{1,3}(?:,\d{3}(?!\d))+|\d+)(\.\d+)?(?: ?(thousand|million|billion|trillion|万亿|万|亿))?", re.A
)
_DOTTED_DATE = re.compile(r"\b(\d{1,4})\.(\d{1,2})\.(\d{1,4})\b", re.A)
_WORDS = re.compile(rf"\b(?:({'|'.join(_TENS.split())})[- ])?({'|'.join(_WORD_NUMBERS)})\b", re.I | re.A)
MONTH = re.compile(rf"\b(?:{'|'.join(_MONTH_NUMBERS)})\b")


def parse_digits(text: str) -> list[Decimal]:
    """In order, and by value: "1,200", "1200.0" and "1.2 thousand" are the same."""
    text = _DOTTED_DATE.sub(r"\1 \2 \3", unicodedata.normalize("NFKC", text))
    return [
        Decimal(whole.replace(",", "") + fraction).scaleb(_SCALES.get(scale, 0))
        for whole, fraction, scale in _DIGITS.findall(text)
    ]


def parse_number_words(text: str) -> list[Decimal]:
    return [
        Decimal(_WORD_NUMBERS.get(tens.lower(), 0) + _WORD_NUMBERS[word.lower()]) for tens, word in _WORDS.findall(text)
    ]


def parse_months(text: str) -> list[Decimal]:
    return [Decimal(_MONTH_NUMBERS[name]) for name in MONTH.findall(text)]
