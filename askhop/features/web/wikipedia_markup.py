"""A rendered Wikipedia article as text, with its infobox and tables."""

from copy import deepcopy
from itertools import accumulate

from lxml import html

from askhop.core.records import Source
from askhop.features.documents.markup import convert_html
from askhop.features.web.search_provider import Article

_CLUTTER = ("mw-editsection", "navbox", "reference", "references", "toc")
# Sort keys, and a second copy of each formula.
_HIDDEN = ".//*[contains(translate(@style, ' ', ''), 'display:none')]"


def convert_article(markup: str, source: Source) -> Article:
    root = html.fragment_fromstring(markup, create_parent=True)
    note = "The article's footnotes are left out." if root.find_class("references") else ""
    for element in {*(found for name in _CLUTTER for found in root.find_class(name)), *root.xpath(_HIDDEN)}:
        element.drop_tree()
    # The words of a link to another article are enough to open it, at a fraction of the tokens.
    for link in root.xpath(".//a[not(contains(@class, 'external'))]"):
        link.drop_tag()
    # The infobox is written first, but an article should open with what it is about.
    for opening in root.xpath("(.//p[normalize-space() and not(ancestor::table)])[1]"):
        root.insert(0, opening)
    for table in root.xpath(".//table[.//@rowspan and not(.//table)]"):
        _repeat_spanning_cells(table)
    return Article(convert_html(html.tostring(root, encoding="unicode"), source.url).text, source, note)


def _repeat_spanning_cells(table: html.HtmlElement) -> None:
    """Markdown has no cell that spans rows. Without a copy in each, the cells beside it would slip a column."""
    carried: list[tuple[int, html.HtmlElement]] = []
    for row in table.xpath("tr | */tr"):
        for column, cell in carried:
            row.insert(sum(start < column for start, _ in _locate_cells(row)), cell)
        carried = []
        for column, cell in _locate_cells(row):
            if (rows := _read_span(cell, "rowspan")) > 1:
                carried.append((column, copy := deepcopy(cell)))
                copy.set("rowspan", str(rows - 1))
            cell.attrib.pop("rowspan", None)


def _locate_cells(row: html.HtmlElement) -> list[tuple[int, html.HtmlElement]]:
    """Each cell, after the column in which it starts."""
    starts = accumulate((_read_span(cell, "colspan") for cell in row), initial=0)
    return list(zip(starts, row, strict=False))


def _read_span(cell: html.HtmlElement, attribute: str) -> int:
    span = cell.get(attribute, "")
    return int(span[:5]) if span.isdecimal() else 1
