"""Measure retrieval with no model: the share of a question's supporting titles among the first passages.

    python benchmarks/retrieval.py questions.jsonl corpus.jsonl

The files are those of `askhop eval qa`. Questions without `supporting_titles` are passed over.
"""

import argparse
import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import cast

from askhop.core import ranking
from askhop.core.context import Context
from askhop.core.records import Observation, Passage
from askhop.core.tool import ToolContext
from askhop.core.translator import Failure
from askhop.evals.corpus import Corpus, open_corpus, read_paragraphs
from askhop.evals.datasets import read_questions
from askhop.evals.eval_qa import retrieve
from askhop.evals.transcripts import share_found
from askhop.features.web.search_tools import build_search_tools
from strategies.lookup import search_with_bridge


@dataclass(frozen=True)
class SearchOnly:
    """The part of a Context that retrieval needs."""

    corpus: Corpus

    async def use(self, tool: str, text: str) -> Observation:
        tools = {one.name: one for one in build_search_tools(self.corpus, self.corpus, ToolContext())}
        return cast(Observation, await tools[tool].run(text))

    def rank(self, query: str, passages: Iterable[Passage]) -> list[Passage]:
        return ranking.rank(query, passages)


async def measure(questions: Path, paragraphs: Path) -> None:
    items = [item for item in read_questions(questions) if item.supporting_titles]
    if not items:
        raise SystemExit(f"No question in {questions} has supporting_titles.")
    print(f"{len(items)} questions\n{'':10}{'passages':>9}{'titles found':>14}{'all found':>11}")
    with open_corpus(read_paragraphs(paragraphs)) as corpus:
        for name, way in {"baseline": retrieve, "bridge": search_with_bridge}.items():
            found = [(item, await way(item.question, cast(Context, SearchOnly(corpus)))) for item in items]
            for count in (3, 4):
                shares = [share_found(item.supporting_titles, passages[:count]) for item, passages in found]
                print(f"{name:10}{count:9}{fmean(shares):14.1%}{shares.count(1):11}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    try:
        asyncio.run(measure(arguments.questions, arguments.corpus))
    except Failure as failure:
        raise SystemExit(str(failure)) from None
