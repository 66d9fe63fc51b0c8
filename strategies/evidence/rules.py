"""This module compares a statement's words with its sources', with no model.

It can tell that a source lacks a figure, a name or a quotation. It cannot tell "Spain beat England" from its reverse,
so a match confirms nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.core.language import find_sure_languages, is_translated
from askhop.core.records import Passage, Source
from askhop.core.sentences import split_sentences
from strategies.evidence.numbers import Figure, find_figures, find_values
from strategies.evidence.quotes import confirm_quote
from strategies.evidence.words import find_content_words, find_names, find_words, match_words, split_plain_words

MAX_QUOTES = 4

_QUOTATION = re.compile(r'["“„«「]([^"“”„«»「」]{12,500})["”“»」]')


@dataclass(frozen=True)
class WordMatch:
    """A WordMatch is how far a statement's words stand in its sources."""

    quotes: list[Passage]
    """The few sentences that hold most of them, the nearest first."""
    lacking: list[str]
    """The statement's figures, names and quotations that no source has, as it writes them."""
    is_close: bool
    """Whether the quotes hold most of its other words too."""
    is_foreign: bool
    """Whether the sources are in another language, so that only figures could be compared."""


@dataclass(frozen=True)
class _Sentence:
    quote: Passage
    held: frozenset[str | Figure]
    """The statement's words and figures that the sentence has."""


def match_statement(
    question: str, text: str, passages: Sequence[Passage], outputs: Sequence[Passage] = ()
) -> WordMatch | None:
    """Compare a statement with passages and tools' outputs, or return None if it has no word or figure to compare."""
    figures, names, words = find_figures(text), find_names(text, opening=False), find_content_words(text)
    if not (figures or words):
        return None
    is_english = "en" in find_sure_languages(text)
    sentences = [
        _Sentence(one, _find_held(f"{_describe_source(one.source)} {one.text}", words, names, figures, is_english))
        for one in _split(passages)
    ]
    # A program prints whatever it is told to, so only its figures count.
    sentences += [_Sentence(q, _find_held(q.text, set(), set(), figures, is_english)) for q in _split(outputs)]
    key_terms: set[str | Figure] = {*names, *figures}
    chosen = _cover(sentences, key_terms)
    quotes, held = [sentence.quote for sentence in chosen], {term for sentence in chosen for term in sentence.held}

    # The source need not repeat what the question gave, unless the statement adds nothing to that.
    asked = {*find_words(question), *find_figures(question)}
    added = {*words, *figures} - asked or {*words, *figures}
    # With no name or figure of its own, as in "Yes, she built it in 1999", it asserts those of the question.
    missing = (key_terms & added or key_terms) - held
    if not passages or is_translated(text, " ".join(passage.text for passage in passages[:2])):
        is_close = bool(held & added & key_terms) and not missing
        return WordMatch(quotes, _find_as_written(text, missing & figures), is_close, is_foreign=bool(passages))
    share = len({*words, *figures} & (held | asked)) / len({*words, *figures})
    # That a page names its own subject shows nothing.
    new = added - find_words(quotes[0].source.title if quotes else "") or added
    enough = share >= (0.5 if is_english else 0.3) if new & key_terms else 2 * len(new & held) >= len(new)
    unquoted = [quotation for quotation in _QUOTATION.findall(text) if not confirm_quote(quotation, passages)]
    return WordMatch(quotes, [*_find_as_written(text, missing), *unquoted], enough and bool(quotes), is_foreign=False)


def _find_as_written(text: str, terms: set[str | Figure]) -> list[str]:
    """Return the words of a text that hold these terms, or the whole text where spaces do not part them."""
    words = [word for word in text.split() if terms & {*find_figures(word), *find_words(word)}]
    return list(dict.fromkeys(word.strip('.,;:()"“”') for word in words or [text])) if terms else []


def _split(passages: Sequence[Passage]) -> list[Passage]:
    return [replace(passage, text=sentence) for passage in passages for sentence in split_sentences(passage.text)]


def _describe_source(source: Source) -> str:
    """Return what a source's sentences may take for granted: the site's name, and a title that is no question."""
    host = source.url.partition("//")[2].partition("/")[0]
    return " ".join([*split_plain_words(host), "" if "?" in source.title else source.title])


def _find_held(
    sentence: str, words: set[str], names: set[str], figures: set[Figure], is_english: bool
) -> frozenset[str | Figure]:
    there, values = find_words(sentence), find_values(sentence) if figures else set()
    # English names do not inflect, and Niger is not Nigeria.
    found = match_words(words - names, there) | match_words(names, there, ending=0 if is_english else 2)
    return frozenset([*found, *(figure for figure in figures if figure.matches(values))])


def _cover(sentences: Sequence[_Sentence], key_terms: set[str | Figure]) -> list[_Sentence]:
    """Pick the few sentences that hold most between them. The first is the nearest, and the rest fill its gaps."""
    chosen, held = list[_Sentence](), set[str | Figure]()

    def gain(sentence: _Sentence) -> tuple[int, int]:
        new = sentence.held - held
        return len(new) + (3 if chosen else 1) * len(new & key_terms), len(sentence.held)

    while sentences and len(chosen) < MAX_QUOTES:
        best = max(sentences, key=gain)
        # One more plain word is no reason to quote one more sentence.
        if gain(best)[0] < (2 if chosen else 1):
            break
        chosen.append(best)
        held |= best.held
    return chosen
