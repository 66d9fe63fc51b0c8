"""This module is the one tokenizer. It splits text into the terms that search, ranking and the claim check compare.

A word's term is its stem by the stemmer of its script, which for the Latin alphabet is English. A text in another
language of that alphabet is also filed under that language's stems, such as "de:haus" for "Häuser".

The search index stores these terms, so a change in what any text gives needs a migration that marks the index stale.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

import snowballstemmer

from askhop.core.language import count_signs, get_script

Words = dict[str, set[str]]
"""Words map the term of each word of a query to all the terms under which a form of that word may be filed."""

CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Thai, Lao, Burmese and Khmer have no spaces either.
UNSPACED = rf"{CJK}\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
# Vowel signs and accents are no letters to `re`, but they do not end a word.
_MARKS = "".join(char for char in map(chr, range(0x300, 0xE00)) if unicodedata.category(char)[0] == "M")
SPACED_WORD = rf"[^\W_{UNSPACED}]++(?>(?:[{_MARKS}\u200c]++[^\W_{UNSPACED}]*+)*)"
_WORD = re.compile(rf"([{UNSPACED}]+)|({SPACED_WORD})")
_RUN = re.compile(rf"[{CJK}]{{2,}}")
# Accents, joiners and the vowel points of Hebrew and Arabic are written by some and left out by others.
_OPTIONAL = re.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\u200c]")
# These letters differ by keyboard, or have one capital between them.
_VARIANTS = str.maketrans("ıłøđکیىہ", "ilodكييه")

_SCRIPT_STEMMERS = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
_LATIN_STEMMERS = dict(
    pair.split(":")
    for pair in """cs:czech da:danish de:german es:spanish fi:finnish fr:french hu:hungarian id:indonesian it:italian
    nl:dutch no:norwegian pl:polish pt:portuguese ro:romanian sv:swedish tr:turkish""".split()  # noqa: SIM905
)
# A query of so few words may show no language, or the wrong one.
FEW_WORDS = 6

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
    """Return the stems of the words that carry meaning. Scripts without spaces give pairs of characters."""
    found: list[str] = []
    for run, word in _WORD.findall(_lower(text)):
        if run:
            found += [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
        elif word not in STOP_WORDS:
            found.append(_stem(word[:40]))
    return found


def split_words(text: str) -> list[str]:
    """Split a text into its words as they are written. In a script without spaces, a whole run is one word."""
    return [run or word for run, word in _WORD.findall(text)]


def language_stems(text: str, hint: str = "") -> list[str]:
    """Return the further terms of a text that is not English. `hint` is the language to assume if it shows none."""
    return stem_in(detect_languages(text) or [hint[:2]], text)


def query_words(query: str) -> Words:
    """Return a query's words, each with the terms that its forms may have.

    Example: the "haus" of `query_words("Haus")` has "de:haus", which is among `language_stems("Die Häuser")`.
    """
    words = _split_spaced_words(query)
    languages: Collection[str] = detect_languages(query)
    if languages != ["en"] and len(words) <= FEW_WORDS:
        languages = _LATIN_STEMMERS
    found = {term: {term} for term in terms(query)}
    for word in set(words) - STOP_WORDS:
        found[_stem(word[:40])].update(stem_in(languages, word))
    return found


def find_words(words: Words, text: str) -> set[str]:
    """Find the words of a query that a text has in some form."""
    held = {*terms(text), *language_stems(text)}
    return {word for word, forms in words.items() if not held.isdisjoint(forms)}


def stop_words(text: str) -> list[str]:
    """Return the words that terms() leaves out, marked so that "will" differs from the stem of "willing"."""
    return [f"_{word}" for word in _split_spaced_words(text) if word in STOP_WORDS]


def characters(text: str) -> list[str]:
    """Return the characters that terms() gives only in pairs. Many are words by themselves."""
    return [character for run in _RUN.findall(_lower(text)) for character in run]


def detect_languages(text: str) -> list[str]:
    """Pick the languages to stem a text in, from the signs that `language.count_signs` finds.

    There are up to three, since neighbours share their small words, and a turn may be answered in another language.
    """
    words = _split_spaced_words(text)
    signs = count_signs(word for word in words if word not in STOP_WORDS)
    signs["en"] = sum(word in STOP_WORDS for word in words)
    # Chance gives an English text a "de" or a "la" now and then.
    enough = max(1, len(words) / 15, signs["en"] / 3, *(count * 0.6 for code, count in signs.items() if code != "en"))
    return [code for code, count in signs.most_common(3) if count >= enough]


def stem_in(languages: Collection[str], text: str) -> list[str]:
    """Return the stems of a text's Latin words in each of these languages, other than English."""
    codes = [code for code in languages if code in _LATIN_STEMMERS]
    words = _split_spaced_words(text) if codes else []
    latin = (word[:40] for word in words if word not in STOP_WORDS and "a" <= word[0] < "\u0250")
    return [_stem_latin(code, word) for word in latin for code in codes]


def stem_english(word: str) -> str:
    return _run_stemmer("english", _IRREGULAR.get(word, word))


def _split_spaced_words(text: str) -> list[str]:
    return [word for _, word in _WORD.findall(_lower(text)) if word]


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text.replace("İ", "i")).casefold()


def _fold(word: str) -> str:
    if word.isascii():
        return word
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFD", word)).translate(_VARIANTS)
    return unicodedata.normalize("NFC", re.sub(r"\d", lambda digit: str(int(digit[0])), bare))


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    stemmer = _SCRIPT_STEMMERS.get(get_script(word[0]), "english")
    if stemmer == "russian":
        # Its endings have й, which folds to и. Ukrainian's are near enough, once its letters are Russian.
        word = word.replace("\u0301", "").translate(str.maketrans("іїє", "иие"))
        return _fold(_run_stemmer(stemmer, word))
    folded = _fold(word) or word
    return stem_english(folded) if stemmer == "english" else _run_stemmer(stemmer, folded)


@lru_cache(maxsize=65_536)
def _stem_latin(code: str, word: str) -> str:
    return f"{code}:{_fold(_run_stemmer(_LATIN_STEMMERS[code], word))}"


def _run_stemmer(name: str, word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer(name).stemWord(word) or word)
