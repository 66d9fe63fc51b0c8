"""This module converts a web page or an HTML file to Markdown.

Nothing is taken for clutter unless the page marks it so. Extractors that guess at the main text drop lists of links,
prices and comments, and the model would not know.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from htmldate import find_date
from lxml import etree, html
from markdownify import markdownify

# Converting costs about a kilobyte for each element, so a page with more is read as plain text.
MAX_ELEMENTS = 60_000
# With less text than this, as on many a home page, the menus are what a page has to offer.
LITTLE_TEXT = 500

# Not all of the head: where a page has no body tag, the parser puts its article there.
_UNSEEN = "//head/title | //script | //style | //template | //svg"
_MENUS = "//nav | //*[@role='navigation']"
_MAIN = "//main | //*[@role='main']"
# markdownify would run these into the text around them.
_BLOCKS = "address aside button details fieldset figure footer form header legend main nav option summary title"
_LAYOUT_TABLES = "//table[.//table or .//h1 or .//h2]"


@dataclass(frozen=True)
class PageArticle:
    """A PageArticle is a page's text as Markdown, with its title and its date if it states them."""

    text: str
    title: str = ""
    date: str = ""


def read_html(markup: str) -> str:
    """Return an HTML file's title and text."""
    article = convert_html(markup, "")
    return article.text if article.title in article.text else f"{article.title}\n\n{article.text}"


def split_html_tables(markup: str) -> Iterator[list[str]]:
    """Yield the cells of each table row, with an empty row after each table."""
    from askhop.features.tables.layout import trim_row
    from askhop.features.tables.workbooks import format_cell

    if (root := _parse(markup)) is None:
        return
    for line_break in root.iter("br"):
        line_break.text = " "
    for table in root.iter("table"):
        for row in table.xpath("(tr | */tr)[not(.//table)]"):
            cells: list[str] = []
            for cell in row.xpath("td | th"):
                span = cell.get("colspan", "")
                cells += [format_cell(cell.text_content()), *[""] * (int(span[:3]) - 1 if span.isdecimal() else 0)]
            yield trim_row(cells)
        yield []


def convert_html(markup: str, url: str) -> PageArticle:
    """Convert a page. `url` is its address, or "" for a file that someone sent."""
    if (root := _parse(markup)) is None:
        return PageArticle("")
    title = " ".join((root.findtext(".//title") or root.xpath("string(//h1)")).split())
    is_huge = root.xpath("count(//*)") > MAX_ELEMENTS
    # A date that is only guessed from the text would mislead.
    date = "" if is_huge else find_date(root, extensive_search=False, original_date=True) or ""
    root.make_links_absolute(url, handle_failures="discard")
    for element in root.xpath(_UNSEEN):
        element.drop_tree()
    if not is_huge:
        if url:  # A file that someone sent keeps its menus and its order.
            _put_content_first(root)
        _simplify(root)
        try:
            return PageArticle(_write_markdown(root), title, date)
        except RecursionError:
            pass
    return PageArticle("\n".join(filter(None, map(str.strip, root.itertext()))), title, date)


def _parse(markup: str) -> html.HtmlElement | None:
    return etree.fromstring(markup.encode(), html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True))


def _put_content_first(root: html.HtmlElement) -> None:
    if root.xpath("string-length(normalize-space(.))") > LITTLE_TEXT + sum(map(_count_text, root.xpath(_MENUS))):
        for menu in root.xpath(f"({_MENUS})[parent::* and not(.//main or .//article or .//h1)]"):
            menu.drop_tree()
    for main in root.xpath(f"({_MAIN})[parent::*][1]"):
        # An element takes the text after it along when it moves.
        main.addnext(placeholder := html.Element("div"))
        placeholder.text, main.tail = main.tail, None
        root.insert(0, main)


def _count_text(element: html.HtmlElement) -> int:
    return int(element.xpath("string-length(normalize-space(.))"))


def _simplify(root: html.HtmlElement) -> None:
    for table in root.xpath(_LAYOUT_TABLES):
        for element in table.xpath(". | tr | */tr | tr/td | */tr/td"):
            element.tag = "div"
    for element in root.iter():
        if element.tag in _BLOCKS.split():
            element.tag = "div"
        elif element.tag == "a":
            address = element.attrib.pop("href", "")
            element.attrib.clear()
            if address.startswith(("http:", "https:", "mailto:", "tel:")):
                element.set("href", address.replace(" ", quote(" ")))
        elif element.tag == "strike":
            element.tag = "s"  # Unmarked, an old price would run into the new one.
        elif element.tag == "img":
            element.tag, element.text = "span", element.get("alt") and f" {element.get('alt')} "
        elif element.tag in ("td", "th") and len(element.get("colspan", "")) > 1:
            del element.attrib["colspan"]  # Each column that it spans would be written out.
        elif element.tag == "ol" and len(element) > 1000:
            element.tag = "ul"  # Numbering takes quadratic time.
    # Style sheets set these apart. Run together, "Model 3" and "19 EUR" would give a false figure.
    for element in root.xpath("//span[not(ancestor::pre or ancestor::code)]"):
        if not element.tail and element.getnext() is not None:
            element.tail = " "


def _write_markdown(root: html.HtmlElement) -> str:
    return markdownify(
        html.tostring(root, encoding="unicode"),
        bs4_options="lxml",
        heading_style="atx",
        bullets="-",
        sup_symbol="<sup>",
        sub_symbol="<sub>",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
