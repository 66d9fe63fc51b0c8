"""A corpus is a fixed set of paragraphs in place of the web, so that every strategy searches the same texts.

It stands in for a search engine, and so has a ranking of its own. The published figures depend on that ranking.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path

from askhop.core.records import Observation, Passage, Source
from askhop.core.terms import terms
from askhop.core.tool import Tool, ToolError
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.evals.datasets import read_rows
from askhop.features.web.search_provider import Article, Query, Results
from askhop.features.web.search_tools import build_search_tools, normalize_title

RESULTS = 8


def read_paragraphs(file: Path) -> list[Passage]:
    rows = read_rows(file, ("title", "text"))
    return list(dict.fromkeys(Passage(row.text("text"), Source(row.text("title"))) for row in rows))


class Corpus(Feature):
    """A Corpus is a search provider, and an encyclopedia whose articles are the paragraphs that share a title."""

    def __init__(self, paragraphs: Sequence[Passage], index: sqlite3.Connection) -> None:
        self._paragraphs, self._index = paragraphs, index
        index.execute("CREATE VIRTUAL TABLE paragraphs USING fts5(terms, tokenize = 'ascii')")
        # A title says what the whole paragraph is about, so it counts twice.
        bags = (" ".join(2 * terms(paragraph.source.title) + terms(paragraph.text)) for paragraph in paragraphs)
        index.executemany("INSERT INTO paragraphs (rowid, terms) VALUES (?, ?)", enumerate(bags))

    async def search(self, query: Query) -> Results:
        any_term = " OR ".join(f'"{term}"' for term in dict.fromkeys(terms(query.text))) or '""'
        best = "SELECT rowid FROM paragraphs(?) ORDER BY rank, rowid LIMIT ?"
        found = [self._paragraphs[number] for (number,) in self._index.execute(best, (any_term, RESULTS))]
        return Results.unfiltered(found, query)

    async def load_article(self, title: str, language: str) -> Article | None:
        own = [p for p in self._paragraphs if normalize_title(p.source.title).casefold() == title.casefold()]
        return Article("\n".join(p.text for p in own), own[0].source) if own else None

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        """Serve the searches from here, and let no other tool reach the network."""
        offline = [_disconnect(tool) for tool in earlier.values() if tool.opens]
        return [*build_search_tools(self, self, ctx.tool_context), *offline]


@contextmanager
def open_corpus(paragraphs: Sequence[Passage]) -> Iterator[Corpus]:
    with closing(sqlite3.connect(":memory:")) as index:
        yield Corpus(paragraphs, index)


def _disconnect(reader: Tool) -> Tool:
    @wraps(reader.run)
    async def refuse(*args: object, **kwargs: object) -> Observation:
        raise ToolError("Nothing was found at that address.")

    return replace(reader, run=refuse)
