"""The words and names of a text, in forms that can be compared across inflections and writing systems."""

import re
import unicodedata
from collections.abc import Iterable

from askhop.core.sentences import split_sentences
from strategies.evidence.numbers import MONTH

_UNSPACED = r"\u3400-\u9fff\u0e00-\u0e7f"
_KATAKANA = r"[\u30a1-\u30fa][\u30a1-\u30fa\u30fc]+"
# Hiragana is left out: it writes Japanese endings and particles. Indic vowel signs are no letters to `\w`.
WORD = re.compile(rf"[{_UNSPACED}]+|{_KATAKANA}|(?:[^\W\d_{_UNSPACED}\u3040-\u30ff]|[\u0900-\u0963\u0981-\u0dff])+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
_ACCENTS = re.compile(r"[\u0300-\u036f\u064b-\u0652]")
_LABEL = re.compile(r"(?:^|; )[^\w\n]*[^\W\d_][^:;.\n]{0,30}:(?!\d)", re.M)
_STOP_WORD_LIST = """about according after all almost also although an and answer are around as at based be because been
    before between both but by can did do does during each for from had has have he her here his how however if in is
    it its many more most neither no not of on once one only or our over passage passages she since so some that the
    their then there therefore these they this those though three thus to two under until was we were what when where
    which while who whose why with yes you your"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
# A few of the commonest words tell apart the languages that share the Latin alphabet.
_FUNCTION_WORDS = {
    "en": "the of and is was were are has have by with it its that from for to at",
    "de": "der die das und ist wurde von mit ein eine einer den dem im hat nicht sind",
    "fr": "le la les des du est et une été dans par pour au sont il elle",
    "es": "el la los las del es fue una por con y tiene en para",
    "pt": "os da do dos das é foi uma em com não tem no na",
    "it": "il della di è che gli una stato nel con ha sono",
    "nl": "het een van werd zijn en met door heeft niet",
    "pl": "w z jest się na przez nie roku oraz",
}
_LANGUAGES = {language: frozenset(listed.split()) for language, listed in _FUNCTION_WORDS.items()}
_BEFORE_GERMAN_NAME = ("in", "aus", "nach", "bei", "von")


def find_words(text: str) -> set[str]:
    """The words that carry meaning, without case, accents or plural s. Chinese gives pairs of characters."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))
    found: set[str] = set()
    for word in WORD.findall(plain):
        if _IS_UNSPACED.match(word):
            found.update(word[i : i + 2] for i in range(max(len(word) - 1, 1)))
        elif word not in _STOP_WORDS and len(word) > 1:
            found.add(word.removesuffix("s"))
    return found


def find_content_words(text: str) -> set[str]:
    """Like `find_words`, but without months, labels such as "Height:", or the language's commonest words."""
    return find_words(_LABEL.sub(" ", MONTH.sub("", text))) - find_words(_FUNCTION_WORDS.get(detect_language(text), ""))


def find_names(text: str, *, opening: bool = True) -> set[str]:
    """Words with a capital, and those in katakana. With `opening`, the text's very first word may be one too."""
    names, is_german = re.findall(_KATAKANA, text), detect_language(text) == "de"
    for place, sentence in enumerate(split_sentences(_LABEL.sub("\n", MONTH.sub("", text)))):
        found = WORD.findall(re.sub(r"\d+", " n ", sentence))  # A number parts the words on either side.
        for before, word, after in zip(["", *found], found, [*found[1:], ""], strict=False):
            if is_german:  # Every noun has a capital.
                is_name = before in _BEFORE_GERMAN_NAME or (before[:1].isupper() and before != found[0])
            else:
                may_open = opening and not place and not word.endswith(("ed", "ly", "ing"))
                is_name = bool(before) or not after.islower() or may_open
            if is_name and word[0].isupper():
                names.append(word)
    return find_words(" ".join(names))


def match_words(wanted: Iterable[str], held: set[str], *, ending: int = 3) -> set[str]:
    """Those of `wanted` that are held in a form which differs by no more than `ending` last letters."""

    def is_form(word: str, other: str) -> bool:
        shortest_stem = 4 if word.isascii() else 2 if "\uac00" <= word[0] <= "\ud7af" else 3
        stem = max(shortest_stem, len(word) - ending, len(other) - ending)
        return word[:stem] == other[:stem]

    return {word for word in wanted if word in held or any(is_form(word, o) for o in held if o[:2] == word[:2])}


def detect_script(text: str) -> str:
    """The writing system of most words, such as LATIN or CJK."""
    scripts = [unicodedata.name(word[0], "").partition(" ")[0] for word in re.findall(r"[^\W\d_]{1,3}", text[:2000])]
    scripts = ["CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script for script in scripts]
    return max(sorted(set(scripts)), key=scripts.count, default="LATIN")


def detect_language(text: str) -> str:
    """A language's code, or the script's name outside the Latin alphabet. Empty if the text is too short to tell."""
    if re.search(r"[\u3041-\u3096]", text):
        return "ja"
    if (script := detect_script(text)) != "LATIN":
        return script
    used = [word for word in WORD.findall(text[:1].lower() + text[1:2000]) if word.islower()]
    counts = {language: sum(word in common for word in used) for language, common in _LANGUAGES.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= (1 if best == "en" else 2) else ""


def is_translated(text: str, original: str) -> bool:
    """Whether two texts are known to be in different languages."""
    languages = detect_language(text), detect_language(original)
    return detect_script(text) != detect_script(original) or (all(languages) and languages[0] != languages[1])
