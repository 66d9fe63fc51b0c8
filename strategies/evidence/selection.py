"""This module picks the passages against which an answer's statements are checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from askhop.core.language import is_translated
from askhop.core.ranking import Ranker
from askhop.core.records import Passage, Source
from askhop.core.terms import query_words
from strategies.evidence.statements import Statement, strip_markup
from strategies.evidence.words import spell_numbers_alike
from strategies.prompts import take_within

OTHER_PASSAGES = 2
"""A statement gets this many from sources that it does not cite, which may be the right ones, or may disagree."""


class Evidence:
    """Evidence is the passages that a turn retrieved, ready to be ranked for each statement.

    `cited` are the answer's sources, and `outputs` are what tools such as Python printed.
    """

    def __init__(self, passages: Iterable[Passage], cited: Sequence[Source], outputs: Sequence[Passage] = ()) -> None:
        self.passages = list(dict.fromkeys(replace(passage, text=strip_markup(passage.text)) for passage in passages))
        self.cited, self.outputs = cited, outputs
        self._ranker = Ranker(spell_numbers_alike(f"{p.source.title} {p.text}") for p in self.passages)
        self._score_heading = cache(self._score)
        self._positions: dict[Source, list[int]] = {}
        for position, passage in enumerate(self.passages):
            self._positions.setdefault(passage.source, []).append(position)

    def find_cited(self, statement: Statement) -> list[Source]:
        """Find the sources that a statement cites, or else those of its paragraph, or else those of the answer."""
        numbers = statement.cites or statement.nearby_cites
        return [self.cited[number - 1] for number in numbers if number <= len(self.cited)] or list(self.cited)

    def find_own(self, statement: Statement) -> list[Passage]:
        """Find the passages of a statement's sources, or all passages if those have none."""
        return [self.passages[position] for position in self._find_positions(statement)] or self.passages

    def is_foreign(self, statement: Statement) -> bool:
        """Tell whether a statement's sources are in another language."""
        return is_translated(statement.text, " ".join(passage.text for passage in self.find_own(statement)[:3]))

    def rank(self, statement: Statement) -> list[Passage]:
        """Rank passages for a statement: the best of each cited source, the best of others, then the rest cited."""
        # This runs over all passages for each statement, so it goes by their positions, which are quick to hash.
        cited = set(self._find_positions(statement))
        direct, by_heading = self._score(statement.text), self._score_heading(statement.heading)
        ranked = sorted(range(len(direct)), key=lambda n: direct[n] + by_heading[n] / 3, reverse=True)
        own = [n for n in ranked if n in cited] or ranked
        best_of_each: dict[Source, int] = {}
        for n in own:
            if len(best_of_each) < 3:
                best_of_each.setdefault(self.passages[n].source, n)
        others = [n for n in ranked if n not in cited and direct[n]]
        order = dict.fromkeys([*best_of_each.values(), *own[:3], *others[:OTHER_PASSAGES], *own])
        return [self.passages[n] for n in order]

    def select(self, statements: Sequence[Statement], tokens: int) -> list[Passage]:
        """Select the passages that fit into `tokens`.

        The statements take turns to add their next best passage, so cited sources that fit are given whole.
        """
        outputs = take_within(reversed(self.outputs), tokens // 4)
        in_turn = (passage for row in zip_longest(*map(self.rank, statements)) for passage in row if passage)
        taken = set(take_within(dict.fromkeys([*outputs, *in_turn]), tokens))
        return [passage for passage in [*self.passages, *self.outputs] if passage in taken]

    def _find_positions(self, statement: Statement) -> list[int]:
        return sorted({n for source in self.find_cited(statement) for n in self._positions.get(source, ())})

    def _score(self, text: str) -> list[float]:
        return self._ranker.score(query_words(spell_numbers_alike(text)))
