"""Brings replies and gold answers to one form: plain sentences, then tokens or values."""

import re
import unicodedata
from decimal import Decimal

import regex

from askhop.core.citations import CITATION
from strategies.evidence.numbers import parse_digits, parse_number_words

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<m>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b\.?"
)
_DAY, _YEAR = r"(?P<d>[0-3]?\d)(?:st|nd|rd|th)?\b", r"(?P<y>\d{4})\b"
_DATES = [
    re.compile(rf"\b{form}", re.I | re.A)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)\b(?: 00:00:00)?",
        r"(?P<y>\d{4}) ?年 ?(?P<m>\d\d?) ?月(?: ?(?P<d>\d\d?) ?[日号])?",
        rf"(?P<m>0?\d|1[0-2])/{_DAY}/{_YEAR}",
        rf"{_DAY}[./](?P<m>\d\d?)[./]{_YEAR}",
        rf"{_DAY}[ -](?:of )?{_MONTH}(?:,?[ -]{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
    )
]
NUMBER = re.compile(
    r"(?<![\w.])(?P<minus>(?<!\))-)?[$€£¥]?(?P<size>(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
    r"(?: ?(?:thousand|[mb]illion|trillion|万亿|万|亿))?)(?:/(?P<parts>[1-9]\d*))?",
    re.A,
)
_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\d+\.\d+|[^\W_\p{Han}\p{Hiragana}\p{Katakana}]+[+#]*")


def normalize_text(text: str) -> str:
    """Without citation marks, Markdown or LaTeX, and with each date as "1852 m6 d25"."""
    text = re.sub("[！？]", r"\g<0>\n", CITATION.sub("", text))
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    text = re.sub(r"\[([^][]*)\]\(http[^)]*\)", r"\1", text)
    text = re.sub(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", r"\nAnswer: \1\n", text)
    text = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    text = re.sub(r"^ *[*+•] ", "- ", text, flags=re.M)
    text = re.sub(r"\\[a-z]+|\\[][()]?|(?<!\d)\*|\*(?!\d)|[_`{}]|^[#>]+ ", "", text, flags=re.M)
    for form in _DATES:
        text = form.sub(_normalize_date, text)
    return text.strip()


def _normalize_date(match: re.Match[str]) -> str:
    month, day = match["m"].lower(), match.groupdict().get("d")
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    return f" {match['y'] or ''} m{number}{f' d{int(day)}' if day else ''} "


def tokenize(text: str) -> list[str]:
    """Words without case, accents, articles or punctuation. Chinese goes by character."""
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold().replace("&", " and ")))
    text = re.sub(r"(?<=\d),(?=\d{3})|'s\b|(?<=\b[a-z])\.(?=[a-z]\b)", "", text).replace("n't", " not")
    text = re.sub(r"(?<=\d) to (?=\d)", "-", text)
    found: list[str] = _TOKEN.findall(text.translate(str.maketrans("øłđı", "oldi")))
    return [token for token in found if token not in ("a", "an", "the")] or found


def find_values(text: str) -> list[Decimal]:
    """The numbers in digits, in order and with their signs, or else those in words."""
    return [
        parse_digits(number["size"])[0] * (-1 if number["minus"] else 1) / int(number["parts"] or 1)
        for number in NUMBER.finditer(text)
    ] or parse_number_words(text)
