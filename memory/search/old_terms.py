"""The terms of release 0.1.0, by which its entries are found until `upgrading` has filed them anew.

It stemmed English alone, and ended a word at each vowel sign.
"""

import re
import unicodedata
from itertools import filterfalse

from askhop.core.terms import CJK, STOP_WORDS, Words, query_words, stem_english, terms

_WORD = re.compile(rf"[^\W_{CJK}]+")


def old_terms(text: str) -> list[str]:
    """Without those of Chinese, Japanese and Korean, which have not changed."""
    bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    words = _WORD.findall(unicodedata.normalize("NFC", bare))
    return [stem_english(word[:40]) for word in words if word not in STOP_WORDS]


def with_old_terms(query: str) -> Words:
    """Like `query_words`, for an index that may have entries of both kinds."""
    words = query_words(query)
    for piece in filterfalse(str.isascii, query.split()):
        new = set(terms(piece))
        if old := [term for term in old_terms(piece) if term not in new]:
            for term in new.intersection(words):
                words[term].add(max(old, key=len))
    return words
