"""Picks the passages against which an answer's statements are checked."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from askhop.core.records import Passage, Source
from strategies.evidence.quotes import find_terms
from strategies.evidence.statements import Statement, strip_markup
from strategies.evidence.words import is_translated
from strategies.prompts import take_within

OTHER_PASSAGES = 2
"""For each statement, from sources that it does not cite: the citation may be wrong, or the sources may disagree."""


class Evidence:
    """What a turn retrieved. `cited` are the answer's sources, and `outputs` what tools such as Python printed."""

    def __init__(self, passages: Iterable[Passage], cited: Sequence[Source], outputs: Sequence[Passage] = ()) -> None:
        self.passages = list(dict.fromkeys(replace(passage, text=strip_markup(passage.text)) for passage in passages))
        self.cited, self.outputs = cited, outputs
        self._terms = {passage: find_terms(f"{passage.source.title} {passage.text}") for passage in self.passages}
        self._holders = Counter(term for terms in self._terms.values() for term in terms)

    def find_cited(self, statement: Statement) -> list[Source]:
        """Its own sources, or else those of its paragraph, or else those of the answer."""
        numbers = statement.cites or statement.nearby_cites
        return [self.cited[number - 1] for number in numbers if number <= len(self.cited)] or list(self.cited)

    def find_own(self, statement: Statement) -> list[Passage]:
        sources = set(self.find_cited(statement))
        return [passage for passage in self.passages if passage.source in sources] or self.passages

    def is_foreign(self, statement: Statement) -> bool:
        """Whether its sources are in another language."""
        return is_translated(statement.text, " ".join(passage.text for passage in self.find_own(statement)[:3]))

    def rank(self, statement: Statement) -> list[Passage]:
        """The best passage of each source that it cites, the best of other sources, and the rest of those cited."""
        wanted, sources = find_terms(statement.text), set(self.find_cited(statement))
        around = find_terms(statement.heading) - wanted

        def score(passage: Passage) -> float:
            held = self._terms[passage]
            return self._weigh(wanted & held) + self._weigh(around & held) / 3

        ranked = sorted(self.passages, key=score, reverse=True)
        own = [passage for passage in ranked if passage.source in sources] or ranked
        best_of_each = {passage.source: passage for passage in reversed(own)}
        leading = [passage for passage in own if best_of_each[passage.source] is passage][:3]
        others = [passage for passage in ranked if passage.source not in sources and wanted & self._terms[passage]]
        return list(dict.fromkeys([*leading, *own[:3], *others[:OTHER_PASSAGES], *own]))

    def select(self, statements: Sequence[Statement], tokens: int) -> list[Passage]:
        """The statements take turns to add their next best passage. Cited sources that fit are thus given whole."""
        outputs = take_within(reversed(self.outputs), tokens // 4)
        in_turn = (passage for row in zip_longest(*map(self.rank, statements)) for passage in row if passage)
        taken = set(take_within(dict.fromkeys([*outputs, *in_turn]), tokens))
        return [passage for passage in [*self.passages, *self.outputs] if passage in taken]

    def _weigh(self, terms: set[object]) -> float:
        """Rare terms count for more. fsum does not depend on the set's order, so a replay builds the same prompt."""
        return math.fsum(math.log(1 + len(self.passages) / self._holders[term]) for term in terms)
