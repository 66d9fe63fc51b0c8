"""This module picks out the words and names of a statement that its source must have, as terms of the tokenizer."""

import re
from collections.abc import Iterable

from askhop.core.language import FUNCTION_WORDS, find_sure_languages
from askhop.core.sentences import split_sentences
from askhop.core.terms import split_words, terms
from strategies.evidence.numbers import MONTH, find_values

_KATAKANA = re.compile(r"[\u30a1-\u30fa][\u30a1-\u30fa\u30fc]+")
_DIGITS = re.compile(r"\d+")
# Numbers are compared by value, and hiragana writes Japanese endings and particles.
_NOT_WORDS = re.compile(r"[\d\u3040-\u30a0\u30fb]+")
_LABEL = re.compile(r"(?:^|; )[^\w\n]*[^\W\d_][^:;.\n]{0,30}:(?!\d)", re.M)
# A search may need these words, but a source can support a statement without them.
_FILLER = frozenset(
    """according almost although answer around based because between during each however many more most neither no not
    once one only over passage passages since therefore though three thus two under until yes""".split()  # noqa: SIM905
)
_BEFORE_GERMAN_NAME = ("in", "aus", "nach", "bei", "von")


def split_plain_words(text: str) -> list[str]:
    """Split a text into its words as they are written, without numbers or Japanese particles."""
    return split_words(_NOT_WORDS.sub(" ", text))


def find_words(text: str) -> set[str]:
    """Find the terms of the words that can make a statement true or false. An initial is not one of them."""
    words = (word for word in split_plain_words(text) if word.lower() not in _FILLER)
    return {term for term in terms(" ".join(words)) if len(term) > 1 or term.upper() == term}


def find_content_words(text: str) -> set[str]:
    """Find a text's words as `find_words` does, less months, labels such as "Height:" and small words."""
    small_words = (word for code in find_sure_languages(text) for word in FUNCTION_WORDS.get(code, ()))
    return find_words(_LABEL.sub(" ", MONTH.sub("", text))) - find_words(" ".join(small_words))


def find_names(text: str, *, opening: bool = True) -> set[str]:
    """Find the terms of words with a capital, and of those in katakana. With `opening`, the first word may be one."""
    names, is_german = _KATAKANA.findall(text), find_sure_languages(text) == {"de"}
    for number, sentence in enumerate(split_sentences(_LABEL.sub("\n", MONTH.sub("", text)))):
        found = split_plain_words(_DIGITS.sub(" n ", sentence))  # A number parts the words on either side.
        for before, word, after in zip(["", *found], found, [*found[1:], ""], strict=False):
            if is_german:  # Every noun has a capital.
                is_name = before in _BEFORE_GERMAN_NAME or (before[:1].isupper() and before != found[0])
            else:
                may_open = opening and not number and not word.endswith(("ed", "ly", "ing"))
                is_name = bool(before) or not after.islower() or may_open
            if is_name and word[0].isupper():
                names.append(word)
    return find_words(" ".join(names))


def match_words(wanted: Iterable[str], held: set[str], *, ending: int = 3) -> set[str]:
    """Find the `wanted` terms that are held, give or take `ending` last letters, which a stemmer may have missed."""

    def is_form(word: str, other: str) -> bool:
        stem = max(4 if word.isascii() else 3, len(word) - ending, len(other) - ending)
        return word[:stem] == other[:stem]

    return {word for word in wanted if word in held or any(is_form(word, o) for o in held if o[:2] == word[:2])}


def spell_numbers_alike(text: str) -> str:
    """Rewrite a text for the ranker with each number as one word, which is the same for "1,200" and "1.2 thousand"."""
    numbers = (f"{value.normalize():f}".replace(".", "x") for value in sorted(find_values(text)))
    return " ".join([_DIGITS.sub(" ", text), *numbers])
