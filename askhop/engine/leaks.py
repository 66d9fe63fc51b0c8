"""This module finds what a call that leaves the machine could give away: by its words, or by its choice of links."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from askhop.core.strings import find_urls

FREE_LINKS = 3
"""A page can spell out a secret by offering a link for each letter. So only this many open unasked in a turn."""

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)+", re.ASCII)
_WORD = re.compile(r"[a-z0-9]{4,}")
_DIGITS = re.compile(r"[0-9]{4,}")
_GROUPED_DIGITS = re.compile(r"(?<![0-9])[0-9]{2,6}+(?:[ -][0-9]{2,6}+(?![0-9])){1,7}")
_YEAR = r"(?:1\d|20)\d\d"
_COMMON = re.compile(rf"{_YEAR}(?:[01]\d[0-3]\d|{_YEAR})?|[0-3]\d[0-3]\d{_YEAR}|\d{{1,3}}00+")
"""Years, dates and round sums are in everyone's files and searches. One counts only where it is called a code."""
_CALLED_A_CODE = re.compile(r"(?:\b(?:pin|code|passcode|password)\b|密码|验证码)[^\d\n.]{0,20}(\d{4,})")
_ADDRESS_PARAMETER = re.compile(r"ur[li]|link|site|host|domain", re.I)
LONG = 6


def list_texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """List all that a call's arguments say, however deeply, each with the name that it stands under."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield "", key
            yield from list_texts(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from list_texts(inner, name)
    elif value is not None:
        yield name, str(value)


def find_addresses(arguments: dict[str, Any]) -> list[str]:
    """Find the web addresses in a call. A bare name counts only where one is expected, since a file's looks alike."""
    found = []
    for name, text in list_texts(arguments):
        is_address = bool(_ADDRESS_PARAMETER.search(name))
        found += [url for url in find_urls(text, bare=True) if is_address or url.lower().startswith(("http", "www."))]
    return found


def find_leaked_codes(sent: str, private: Iterable[str], allowed: Iterable[str]) -> list[str]:
    """Find the codes, long numbers and email addresses that `sent` has from the private texts and from no allowed one.

    Other spacing, case and percent-encoding do not hide one, and a part of a long number counts too.
    """
    sent = unquote(sent).lower()
    own, folded = _find_codes(sent), _fold(sent)
    if "@" not in sent and not any(map(str.isdigit, folded)):
        return []
    parts, leaked = [code for code in own if code.isdigit() and len(code) >= LONG - 1], set()
    words = set(_DIGITS.findall(sent))
    for text in private:
        for code in _find_codes(text):
            if code in own or code in words or (len(code) >= LONG and _fold(code) in folded):
                leaked.add(code)
            elif len(code) > LONG:
                leaked.update(part for part in parts if part in code)
    for text in map(_fold, allowed if leaked else ()):
        leaked = {code for code in leaked if _fold(code) not in text}
    return sorted(code for code in leaked if not _is_part(code, leaked))


def _is_part(code: str, others: set[str]) -> bool:
    return any(code in other for other in others - {code})


def _find_codes(text: str) -> frozenset[str]:
    text = text.lower()
    numbers = _DIGITS.findall(text)
    numbers += [digits for digits in map(_fold, _GROUPED_DIGITS.findall(text)) if len(digits) > LONG]
    mixed = [word for word in _WORD.findall(text) if len(word) >= LONG and not (word.isalpha() or word.isdigit())]
    rare = [number for number in numbers if not _COMMON.fullmatch(number)]
    return frozenset([*rare, *_CALLED_A_CODE.findall(text), *mixed, *_EMAIL.findall(text)])


def _fold(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())
