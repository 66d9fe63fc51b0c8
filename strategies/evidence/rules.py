"""Finds the sentence in which a source says what an answer says. Code decides this, not a prompt."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from strategies.evidence.citations import CITATION
from strategies.evidence.numbers import MONTH, parse_digits, parse_months, parse_number_words
from strategies.records import Passage, Source
from strategies.sentences import split_sentences

_WORD = re.compile(r"[\u3400-\u9fff]+|[^\W\d_\u3400-\u9fff]+")
_HEADING = re.compile(r"^[^\w\n]*[A-Z][a-z ]{0,30}\**:", re.M)
_YEAR = re.compile(r"(?<![\d,.])(?:1\d|20)\d\d(?!\d)")
_STOP_WORD_LIST = """about according after all almost also although an and answer are around as at based be because been
    before between both but by can did do does during each for from had has have he her here his how however if in is
    it its many more most neither no not of on once one only or our over passage passages she since so some that the
    their then there therefore these they this those though three thus to two under until was we were what when where
    which while who whose why with yes you your"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())


@dataclass(frozen=True)
class Support:
    passage: Passage
    sentence: str
    """Empty if the answer is in another language and has no number, so that no sentence can be told from another."""


def find_support(question: str, answer: str, passages: Sequence[Passage]) -> Support | None:
    """The best sentence that holds all the numbers and names which the answer adds to the question."""
    answer = CITATION.sub("", answer)
    asked, said = words(question), words(answer)
    numbers, names = _find_claimed_numbers(answer) - _find_numbers(question), _find_names(answer) - asked
    # With no name or number to look for, most of the answer's own words must be there.
    gist = set() if numbers or names else words(MONTH.sub("", answer)) - asked
    if not (numbers or names or gist):
        # It only picks from the question, so its pick must be there. A bare yes or no stands for the whole question.
        picked = answer if said else question
        numbers, names, gist = _find_claimed_numbers(picked), _find_names(picked), words(picked)
    best, best_score = None, -1.0
    for place, passage in enumerate(passages):
        title, translated = passage.source.title, _detect_script(passage.text) != _detect_script(answer)
        for sentence in _sentence_windows(passage.text):
            held = words(f"{title} {sentence}")
            has_words = translated or (names <= held and 2 * len(gist & held) >= len(gist))
            # Among equals, the shorter quote and the higher-ranked passage.
            score = len((said | asked) & held) - len(sentence) / 200 + 1 / (2 + place)
            if has_words and numbers <= _find_numbers(f"{title} {sentence}") and (not best or score > best_score):
                best, best_score = (
                    Support(passage, "" if translated and not (numbers or said & held) else sentence),
                    score,
                )
    return best


def join_passages(passages: Sequence[Passage]) -> list[Passage]:
    """All of them as one sentence, in which to find an answer that draws on several."""
    parts = (part for passage in passages for part in (passage.source.title, *split_sentences(passage.text)))
    return (
        [Passage(" ".join(re.sub(r"[.!?](?!\w)|[。！？]", "", part) for part in parts), Source(""))] if passages else []
    )


def claims(question: str, answer: str) -> set[object]:
    """The names and numbers that an answer adds to its question."""
    answer = CITATION.sub("", answer)
    return {*(_find_claimed_numbers(answer) - _find_numbers(question)), *(_find_names(answer) - words(question))}


def is_about(question: str, passage: Passage) -> bool:
    """A passage that has none of a simple question's names is about something else."""
    subjects = _find_names(question) if _detect_script(question) == _detect_script(passage.text) else set()
    capitalised = [word for word in _WORD.findall(passage.text) if word[0].isupper()]
    return not subjects or bool(subjects & words(" ".join([passage.source.title, *capitalised])))


def invents(question: str, answer: str, passages: Sequence[Passage]) -> bool:
    """Whether an answer drawn from several passages has a name or a year that none of them has.

    Other numbers are let through: an answer may have worked them out.
    """
    known = " ".join([question, *(f"{passage.source.title} {passage.text}" for passage in passages)])
    years = set(_YEAR.findall(answer)) - set(_YEAR.findall(known))
    return bool(years or (_detect_script(answer) == _detect_script(known) and _find_names(answer) - words(known)))


def _sentence_windows(text: str) -> list[str]:
    """Each sentence, and each with the next, which often goes on with "he" or "it"."""
    single, pairs, at = split_sentences(text), [], 0
    for a, b in pairwise(single):
        at = text.index(a, at) + len(a)
        if text.startswith(f" {b}", at):
            pairs.append(f"{a} {b}")
    return single + pairs


def words(text: str) -> set[str]:
    """The words that carry meaning, without case, accents or plural s. Chinese gives pairs of characters."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    found: set[str] = set()
    for word in _WORD.findall(plain):
        if _detect_script(word) == "CJK":
            found.update(word[i : i + 2] for i in range(max(len(word) - 1, 1)))
        elif word not in _STOP_WORDS and len(word) > 1:
            found.add(word.removesuffix("s"))
    return found


def _find_names(text: str) -> set[str]:
    capitalised = []
    for place, sentence in enumerate(split_sentences(_HEADING.sub("", MONTH.sub("", text)))):
        found = _WORD.findall(sentence)
        # A sentence's first word has its capital anyway. Only an answer's very first is likely to be a name.
        if len(found) > 1 and found[1].islower() and (place or found[0].endswith(("ed", "ly", "ing"))):
            del found[0]
        capitalised += [word for word in found if word[0].isupper()]
    return words(" ".join(capitalised))


def _find_claimed_numbers(text: str) -> set[Decimal]:
    # "One" and "first" are too often not numbers at all.
    return {*parse_digits(text), *parse_months(text), *(n for n in parse_number_words(text) if n != 1)}


def _find_numbers(text: str) -> set[Decimal]:
    return {*parse_digits(text), *parse_months(text), *parse_number_words(text)}


def _detect_script(text: str) -> str:
    """The writing system of most words, such as LATIN or CJK."""
    scripts = [unicodedata.name(word[0], "").partition(" ")[0] for word in re.findall(r"[^\W\d_]{1,3}", text)]
    return max(sorted(set(scripts)), key=scripts.count, default="LATIN")
