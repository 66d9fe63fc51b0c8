"""This module keeps a turn's evidence."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from askhop.core.records import Observation, Passage, Source


@dataclass
class Ledger:
    """A ledger holds every passage that a tool returned, and the numbers by which a model cites their sources.

    Example: `Answer(reply.text, ctx.ledger.sources)`, for a reply to results that `ledger.present` wrote.
    """

    _passages: dict[Passage, None] = field(default_factory=dict)
    _numbers: dict[Source, int] = field(default_factory=dict)
    _outputs: set[Passage] = field(default_factory=set)

    @property
    def passages(self) -> list[Passage]:
        """The passages are sorted by source and not by arrival, so that a replay builds the same prompt."""
        return sorted(self._passages, key=lambda passage: (passage.source.url, passage.source.title))

    @property
    def sources(self) -> tuple[Source, ...]:
        """The sources that have a number are listed in the order of their numbers."""
        return tuple(self._numbers)

    @property
    def outputs(self) -> list[Passage]:
        """Outputs are the results that have no source to cite, such as a sum. Each is titled with its call."""
        return sorted(self._outputs, key=lambda output: (output.source.title, output.text))

    def record_output(self, call: str, text: str) -> None:
        self._outputs.add(Passage(text, Source(call)))

    def record(self, passages: Iterable[Passage]) -> None:
        self._passages.update(dict.fromkeys(passages))

    def number(self, source: Source) -> int:
        """Return a source's number, and give it the next one if it has none.

        Numbers enter the next request. So ask for them in the order of the calls, never in that of the results.
        """
        return self._numbers.setdefault(source, len(self._numbers) + 1)

    def present(self, observation: Observation) -> str:
        """Write a tool's result as a model reads it, with a number for each source."""
        if not observation.shown:
            return observation.text
        return "\n\n".join(filter(None, [self.format(observation.shown_passages), observation.note]))

    def format(self, passages: Iterable[Passage]) -> str:
        """Write passages for a prompt, under the number, title, address and date of each source."""
        blocks = []
        for (source, date), own in groupby(passages, key=lambda passage: (passage.source, passage.date)):
            heading = [f"[{self.number(source)}]", source.title, source.url and f"({source.url})", date]
            blocks.append("\n".join([" ".join(filter(None, heading)), *(passage.text for passage in own)]))
        return "\n\n".join(blocks)
