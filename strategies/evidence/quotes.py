"""Picks the sentence of a source to show beside a step."""

from collections.abc import Sequence
from dataclasses import replace

from strategies.evidence.numbers import parse_digits
from strategies.evidence.rules import words
from strategies.records import Passage
from strategies.sentences import split_sentences

# Of an answer, only its opening says what a step found.
ANSWER_LENGTH = 1000


def best_quote(question: str, answer: str, passages: Sequence[Passage]) -> Passage:
    """The sentence that shares most with the answer and its question. Among equals, the first."""
    asked = _terms(question)
    added = _terms(answer[:ANSWER_LENGTH]) - asked

    def score(quote: Passage) -> int:
        held = _terms(quote.text)
        return 2 * len(added & held) + len(asked & (held | _terms(quote.source.title)))

    quotes = (replace(passage, text=sentence) for passage in passages for sentence in split_sentences(passage.text))
    return max(quotes, key=score, default=passages[0])


def _terms(text: str) -> set[object]:
    return {*words(text), *parse_digits(text)}
