"""This module checks a short answer against some passages by the rules, with no model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from askhop.core.citations import CITATION
from askhop.core.language import detect_script
from askhop.core.records import Passage
from strategies.evidence.numbers import find_figures
from strategies.evidence.quotes import find_best_quote
from strategies.evidence.rules import match_statement
from strategies.evidence.statements import strip_markup
from strategies.evidence.words import find_names, find_words, match_words, split_plain_words

MAX_ANSWER_LENGTH = 4000
"""No few sentences say all that a longer answer does, and comparing it would hold up other chats."""

_YEAR = re.compile(r"(?<![\d,.])(?:1\d|20)\d\d(?!\d)")


@dataclass(frozen=True)
class Support:
    """Support is the passage that backs an answer, and the sentence in it that says so."""

    passage: Passage
    sentence: str
    """It is empty if the answer is in another language and has no number, so that no sentence stands out."""

    @classmethod
    def of(cls, quote: Passage, passages: Sequence[Passage]) -> "Support":
        return cls(next(p for p in passages if p.source == quote.source and quote.text in p.text), quote.text)


def find_support(question: str, answer: str, passages: Sequence[Passage]) -> Support | None:
    """Find the sentence that best says what an answer adds to its question, if the passages have all of those words."""
    if len(answer) > MAX_ANSWER_LENGTH:
        return None
    answer = strip_markup(CITATION.sub("", answer))
    # A bare yes or no stands for the whole question.
    text = answer if find_words(answer) or find_figures(answer) else question
    match = match_statement(question, text, passages) if passages else None
    if not match or match.lacking:
        return None
    if not match.is_close:
        return Support(passages[0], "") if match.is_foreign else None
    return Support.of(find_best_quote(question, text, match.quotes), passages)


def find_added_terms(question: str, answer: str) -> set[object]:
    """Find the names and numbers that an answer adds to its question."""
    answer = CITATION.sub("", answer)
    numbers = {figure.readings for figure in find_figures(answer)} - {f.readings for f in find_figures(question)}
    return {*map(max, numbers), *(find_names(answer) - find_words(question))}


def is_about(question: str, passage: Passage) -> bool:
    """Tell whether a passage may be about a simple question. One that has none of the question's names is not."""
    subjects = find_names(question) if detect_script(question) == detect_script(passage.text) else set()
    unlike_common = [word for word in split_plain_words(passage.text) if not word[0].islower()]
    held = find_words(" ".join([passage.source.title, *unlike_common]))
    return not subjects or bool(match_words(subjects, held, ending=0 if question.isascii() else 2))


def adds_name_or_year(text: str, original: str) -> bool:
    """Tell whether a text has a name or a year that its original lacks. Other numbers may have been worked out."""
    years = set(_YEAR.findall(text)) - set(_YEAR.findall(original))
    return bool(years or (detect_script(text) == detect_script(original) and find_names(text) - find_words(original)))
