"""This module finds the numbers in a text, however they are written, so that two texts can be compared."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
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

_SCALE_STEMS = {
    **dict.fromkeys(("万亿", "trillion"), 12),
    **dict.fromkeys(("billion", "bn", "milliard", "mrd", "миллиард", "млрд"), 9),
    **dict.fromkeys(("亿", "億"), 8),
    **dict.fromkeys(("million", "millon", "millón", "milhõ", "mio", "миллион", "млн"), 6),
    **dict.fromkeys(("万", "萬"), 4),
    **dict.fromkeys(("thousand", "тыс"), 3),
}
_FIGURE = re.compile(
    r"(?P<about>(?:\b(?:about|around|roughly|nearly|almost|approximately|some|etwa|rund|environ|около) |[~≈约約])\W?)?"
    r"(?P<digits>[0-9]{1,3}(?:[ '’][0-9]{3}(?![0-9]))+(?:[.,][0-9]+)?|[0-9]{1,30}(?:[.,][0-9]{1,30}){0,8})"
    rf"(?: ?(?P<scale>{'|'.join(_SCALE_STEMS)}))?",
    re.I,
)
_NO_SEPARATORS = str.maketrans("", "", " '’")
_HAN_DIGITS = {digit: value for value, digit in enumerate("〇一二三四五六七八九")} | {"零": 0, "两": 2}
_HAN_NUMBER = re.compile(f"[{''.join(_HAN_DIGITS)}十百千万]{{1,12}}")
# Other runs of these characters are often words, such as 十分 (very) and 千万 (by all means).
_HAN_FIGURE = re.compile("[一二两三四五六七八九][十百千]|十[一二三四五六七八九]")


def parse_digits(text: str) -> list[Decimal]:
    """Read the numbers in digits, in order and by value: "1,200", "1200.0" and "1.2 thousand" are the same."""
    text = _DOTTED_DATE.sub(r"\1 \2 \3", _to_ascii_digits(text))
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


@dataclass(frozen=True)
class Figure:
    """A figure is a number as it is written. "1.250" has two readings, since languages use the mark differently."""

    readings: frozenset[Decimal]
    is_round: bool = False
    """Whether it has a scale or a word such as "about", and so stands for whatever rounds to it."""

    def matches(self, values: Collection[Decimal]) -> bool:
        """Say whether a value rounds to the figure: at its last digit or, if it is round, at its last that is not 0."""
        for reading in self.readings:
            margin = _margin(reading) if self.is_round else Decimal("0.5").scaleb(int(reading.as_tuple().exponent))
            if any(abs(value - reading) <= margin for value in values):
                return True
        return False


def find_figures(text: str) -> set[Figure]:
    """Find the numbers that a text claims. "One" and "first" are too often not numbers at all."""
    text = _DOTTED_DATE.sub(r"\1, \2, \3", _to_ascii_digits(text))
    spelt = [*parse_months(text), *(number for number in parse_number_words(text) if number != 1)]
    spelt += [_parse_han(numeral) for numeral in _HAN_NUMBER.findall(text) if _HAN_FIGURE.match(numeral)]
    return {*map(_read_figure, _FIGURE.finditer(text)), *(Figure(frozenset([number])) for number in spelt)}


def find_values(text: str) -> set[Decimal]:
    """Find every value that a source's numbers can be read as."""
    readings = (reading for figure in find_figures(text) for reading in figure.readings)
    return {*readings, *parse_digits(text), *parse_number_words(text), *map(_parse_han, _HAN_NUMBER.findall(text))}


def _read_figure(match: re.Match[str]) -> Figure:
    digits, scale = match["digits"].translate(_NO_SEPARATORS), (match["scale"] or "").lower()
    written = []
    for group, point in (",.", ".,"):
        if re.fullmatch(rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)(?:[{point}]\d+)?", digits):
            written.append(digits.replace(group, "").replace(point, "."))
    power = next((power for name, power in _SCALE_STEMS.items() if scale.startswith(name)), 0)
    readings = frozenset(Decimal(number).scaleb(power) for number in written or digits.replace(",", ".").split("."))
    is_year = len(digits) == 4 and digits.isdigit() and digits[:2] in ("18", "19", "20")
    return Figure(readings, is_round=bool(power or (match["about"] and not is_year)))


def _margin(reading: Decimal) -> Decimal:
    """Return how far a round number may be off: half of its last digit that is not zero, and at most a tenth."""
    return min(Decimal("0.5").scaleb(int(reading.normalize().as_tuple().exponent)), reading / 10)


def _parse_han(numeral: str) -> Decimal:
    total = digit = 0
    for character in numeral:
        if character in "十百千":
            total, digit = total + (digit or 1) * 10 ** ("十百千".index(character) + 1), 0
        elif character == "万":
            total, digit = (total + digit) * 10_000, 0
        else:
            digit = digit * 10 + _HAN_DIGITS[character]
    return Decimal(total + digit)


def _to_ascii_digits(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("，", "、")).replace("\u066b", ".").replace("\u066c", ",")
    return re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
