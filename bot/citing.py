"""This module words an answer's citations for a reader: a document is listed once, and cited by its page."""

import re
from collections.abc import Sequence
from functools import cache

from askhop.core.citations import cited_numbers, renumber, replace_marks
from askhop.core.records import Source
from askhop.core.translator import Translator, languages


def word_citations(text: str, sources: Sequence[Source], translate: Translator) -> tuple[str, dict[int, Source]]:
    """Return a text with its marks as a reader sees them, and the documents that it cites, by their numbers."""
    located = _locate(sources)
    # Two sources are the same place if a search and a reading have given one page two titles.
    text = renumber(text, lambda n: located.index(located[n - 1]) + 1 if n <= len(located) else n)
    cited = [located[n - 1] for n in cited_numbers(text) if n <= len(located)]
    documents = {number: _split_page(sources[number - 1])[0] for number, _ in sorted(cited)}

    def write_mark(n: int) -> str:
        number, page = located[n - 1] if n <= len(located) else (n, 0)
        return " " + _format_mark(number, page, translate, is_only_document=len(documents) == 1)

    if any(page for _, page in cited):
        text = replace_marks(text, write_mark)
    return text, documents


def list_marks(cited: Sequence[Source], sources: Sequence[Source], translate: Translator) -> dict[str, Source]:
    """Return the marks by which a step cites its sources. The numbers are those that `word_citations` gives."""
    located = _locate(sources)
    is_only = len({number for number, _ in located}) == 1
    return {_format_mark(*located[sources.index(one)], translate, is_only_document=is_only): one for one in cited}


def _format_mark(number: int, page: int, translate: Translator, *, is_only_document: bool) -> str:
    if not page:
        return f"[{number}]"
    place = translate("answer.page", page=page)
    return f"[{place}]" if is_only_document else f"[{number}, {place}]"


def _locate(sources: Sequence[Source]) -> list[tuple[int, int]]:
    """Return the number of each source's document, which is that of its first source, and its page or 0."""
    numbers: dict[str, int] = {}
    return [
        (numbers.setdefault(document.url or document.title, number), page)
        for number, (document, page) in enumerate(map(_split_page, sources), 1)
    ]


def _split_page(source: Source) -> tuple[Source, int]:
    for pattern in _compile_page_titles():
        if match := pattern.fullmatch(source.title):
            return Source(match["name"], source.url), int(match["page"])
    return source, 0


@cache
def _compile_page_titles() -> list[re.Pattern[str]]:
    """Return a pattern for each language's form of the title that askhop gives a document's page."""
    titles = (re.escape(Translator(code)("memory.page", name="NAME", page="PAGE")) for code in languages())
    return [re.compile(one.replace("NAME", "(?P<name>.+)").replace("PAGE", "(?P<page>[0-9]{1,6})")) for one in titles]
