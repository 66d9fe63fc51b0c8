"""A fixed set of paragraphs in place of the web and Wikipedia, so that every strategy searches the same texts."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from askhop.evals.rows import read_rows
from askhop.text.passages import MAX_PASSAGES, cut
from askhop.tools.search import RESULTS, Search
from askhop.tools.tool import Tool, ToolError
from memory.terms import terms
from strategies.records import Observation, Passage, Source


def read_paragraphs(file: Path) -> list[Passage]:
    rows = read_rows(file, ("title", "text"))
    return list(dict.fromkeys(Passage(row.text("text"), Source(row.text("title"))) for row in rows))


class Corpus:
    """A search provider, and an encyclopedia whose articles are the paragraphs that share a title."""

    def __init__(self, paragraphs: Sequence[Passage], index: sqlite3.Connection) -> None:
        self._paragraphs, self._index = paragraphs, index
        index.execute("CREATE VIRTUAL TABLE paragraphs USING fts5(terms, tokenize = 'ascii')")
        # A title says what the whole paragraph is about, so it counts twice.
        bags = (" ".join(2 * terms(paragraph.source.title) + terms(paragraph.text)) for paragraph in paragraphs)
        index.executemany("INSERT INTO paragraphs (rowid, terms) VALUES (?, ?)", enumerate(bags))

    async def search(self, query: str, language: str = "") -> list[Passage]:
        any_term = " OR ".join(f'"{term}"' for term in dict.fromkeys(terms(query))) or '""'
        best = "SELECT rowid FROM paragraphs(?) ORDER BY rank, rowid LIMIT ?"
        return [self._paragraphs[number] for (number,) in self._index.execute(best, (any_term, RESULTS))]

    async def open(self, title: str) -> Observation:
        if not (title := _bare(title)):
            raise ToolError("Give the title of an article.")
        if article := [p for p in self._paragraphs if _bare(p.source.title).casefold() == title.casefold()]:
            passages = tuple(passage for p in article for passage in cut(p.text, p.source))
            return Observation("\n".join(p.text for p in article), passages[:MAX_PASSAGES])
        similar = list(dict.fromkeys(paragraph.source.title for paragraph in await self.search(title)))
        missing = f"Could not find [{title}]."
        return Observation(f"{missing} Similar: {'; '.join(similar[:5])}" if similar else missing)

    async def find(self, query: str) -> Observation:
        """What the search tool makes of our results."""
        return await Search({"corpus": self}, seconds=60).run(query, "")

    def offline(self, tools: Iterable[Tool]) -> list[Tool]:
        """The same tools, served from here. Of the others only Python stays, since it needs no network."""
        ours = {"search": self.find, "wikipedia": self.open, "read": _no_page}
        return [replace(t, run=ours.get(t.name, t.run)) for t in tools if t.name in (*ours, "python")]


@contextmanager
def open_corpus(paragraphs: Sequence[Passage]) -> Iterator[Corpus]:
    with closing(sqlite3.connect(":memory:")) as index:
        yield Corpus(paragraphs, index)


async def _no_page(url: str) -> Observation:
    raise ToolError("Nothing was found at that address.")


def _bare(title: str) -> str:
    return " ".join(title.replace("_", " ").split()).strip('[]"“”《》')[:200]
