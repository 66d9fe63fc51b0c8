"""Splits text into search terms, the same way for every database and for ranking."""

import re
import unicodedata
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
_RUN = re.compile(rf"[{UNSPACED}]{{2,}}")
_ACCENTS = re.compile(r"[\u0300-\u036f]")

STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before being both but by can could d did do does doing
    for from had has have having he her here hers him his how i if in into is it its just ll m me my of on or our
    re s she should so some such t than that the their them then there these they this those to too ve very was we
    were what when where which while who whom whose why will with would you your""".split()  # noqa: SIM905
)

# A question asks "When did you go?" of what was told as "I went". The stemmer knows only regular endings.
_IRREGULAR = dict(
    pair.split(":")
    for pair in """ate:eat began:begin bought:buy brought:bring built:build came:come children:child chose:choose
    drew:draw driven:drive drove:drive eaten:eat felt:feel flew:fly found:find gave:give given:give gone:go got:get
    grew:grow heard:hear held:hold kept:keep knew:know lost:lose made:make met:meet paid:pay ran:run said:say sang:sing
    saw:see seen:see sent:send sold:sell spent:spend spoke:speak taken:take taught:teach thought:think told:tell
    took:take went:go won:win written:write wrote:write""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Stems of the words that carry meaning. Chinese has no spaces, so it gives pairs of characters."""
    found: list[str] = []
    for run, word in _WORD.findall(_fold(text)):
        if run:
            found += [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
        elif word not in STOP_WORDS:
            found.append(_stem(word[:40]))
    return found


def stop_words(text: str) -> list[str]:
    """The words that terms() leaves out, marked so that "will" differs from the stem of "willing"."""
    return [f"_{word}" for _, word in _WORD.findall(_fold(text)) if word in STOP_WORDS]


def characters(text: str) -> list[str]:
    """The characters that terms() gives only in pairs. Many are words by themselves."""
    return [character for run in _RUN.findall(_fold(text)) for character in run]


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(EnglishStemmer().stemWord(_IRREGULAR.get(word, word)))
