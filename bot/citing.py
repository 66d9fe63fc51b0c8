"""This module words an answer's citations for a reader: a document is listed once, and cited by its page."""

from collections.abc import Sequence

from askhop.core.citations import cited_numbers, renumber, replace_marks, strip_citations
from askhop.core.records import Source
from askhop.core.translator import Translator


def word_citations(text: str, sources: Sequence[Source], translate: Translator) -> tuple[str, dict[int, Source]]:
    """Return a text with its marks as a reader sees them, and the documents that it cites, by their numbers."""
    located = _locate(sources)
    # Two sources are the same place if a search and a reading have given one page two titles.
    text = renumber(text, lambda n: located.index(located[n - 1]) + 1 if n <= len(located) else n)
    cited = [located[n - 1] for n in cited_numbers(text) if n <= len(located)]
    documents = {number: _get_document(sources[number - 1]) for number, _ in sorted(cited)}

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
    in_order = sorted(map(sources.index, cited))
    return {_format_mark(*located[at], translate, is_only_document=is_only): sources[at] for at in in_order}


def remove_marks(text: str, sources: Sequence[Source], translate: Translator) -> str:
    """Take the marks that `word_citations` gives out of a text."""
    for number, page in _locate(sources):
        for is_only in (True, False) if page else ():
            text = text.replace(" " + _format_mark(number, page, translate, is_only_document=is_only), "")
    return strip_citations(text) if sources else text


def _format_mark(number: int, page: int, translate: Translator, *, is_only_document: bool) -> str:
    if not page:
        return f"[{number}]"
    place = translate("answer.page", page=page)
    return f"[{place}]" if is_only_document else f"[{number}, {place}]"


def _locate(sources: Sequence[Source]) -> list[tuple[int, int]]:
    """Return the number of each source's document, which is that of its first source, and its page or 0."""
    numbers: dict[str, int] = {}
    return [
        (numbers.setdefault(source.url or source.document or source.title, number), source.page)
        for number, source in enumerate(sources, 1)
    ]


def _get_document(source: Source) -> Source:
    return Source(source.document or source.title, source.url)
