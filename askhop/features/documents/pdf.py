"""This module reads a PDF's pages as Markdown, and draws pictures of the pages that have no text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import pypdfium2 as pdfium
from liteparse import LiteParse, ParsedPage, ParseError

from askhop.features.documents.parsed_file import MAX_PAGES, MAX_SCANS, Page, ParsedFile, Unreadable
from askhop.features.documents.pdf_pictures import count_pictures

# A scan often has a page number or a scanner's stamp as text.
_STAMP_LENGTH = 100
_FIGURE = re.compile(r"\d[\d.,−-]*\d")

Box = tuple[float, float, float, float]
"""A Box is a rectangle's left, bottom, right and top."""


def parse_pdf(data: bytes) -> ParsedFile:
    pages, unread = [], []
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable("document_encrypted" if is_locked else "document_broken") from None
    if len(document) > MAX_PAGES:
        raise Unreadable("document_pages")
    parsed = {page.page_num: _write_page(page, document[page.page_num - 1]) for page in _parse_pages(data)}
    for number in range(1, len(document) + 1):
        if (text := parsed.get(number)) is None:
            unread.append(number)
        else:
            pages.append(Page(number, text))
    pictures = {page.number: count_pictures(document[page.number - 1]) for page in pages}
    return ParsedFile(
        tuple(pages),
        page_count=len(document),
        unread_pages=tuple(unread),
        scans=_render(data, unread),
        unread_pictures=sum(pictures.values()),
        pictured_pages=tuple(number for number, count in pictures.items() if count),
    )


def _parse_pages(data: bytes) -> Iterator[ParsedPage]:
    parser = LiteParse(
        ocr_enabled=False,
        output_format="markdown",
        image_mode="off",
        keep_headers_footers=True,
        extract_form_fields=True,
        extract_annotations=True,
        continue_on_page_error=True,
        max_pages=MAX_PAGES,
    )
    for batch in parser.parse_batches(data):
        yield from batch.result.pages


def _render(data: bytes, numbers: list[int]) -> dict[int, bytes]:
    if not numbers:
        return {}
    wanted = ",".join(map(str, numbers[:MAX_SCANS]))
    try:
        parser = LiteParse(ocr_enabled=False, extract_screenshots=True, target_pages=wanted, dpi=120)
        return {picture.page_num: picture.image_bytes for picture in parser.parse(data).screenshots}
    except ParseError:
        return {}  # The pages are named as unread, and the rest of the file is still worth having.


def _write_page(parsed: ParsedPage, page: pdfium.PdfPage) -> str | None:
    """Return a page's text with its form fields and comments, or None if the page is mainly a picture."""
    text = parsed.text.strip()
    if len(text) < _STAMP_LENGTH and _is_picture(page, has_text=bool(text)):
        return None
    lines = [_separate_figures(parsed.markdown, page) if text else ""]
    for field in parsed.form_fields or ():
        label = field.alternate_name or field.name
        if field.type == "checkbox":
            lines.append(f"[{'x' if field.checked else ' '}] {label}")
        elif field.checked:
            lines.append(f"{label}: {field.export_value}")
        elif field.type != "radio" and field.value and field.value not in text:
            lines.append(f"{label}: {field.value}")
    lines += [f"(Comment: {note.contents})" for note in parsed.annotations or () if note.contents and not note.uri]
    return "\n".join(lines)


def _is_picture(page: pdfium.PdfPage, *, has_text: bool) -> bool:
    if not has_text:
        return any(True for _ in page.get_objects())
    boxes = (picture.get_bounds() for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > page.get_width() * page.get_height() / 2)


def _separate_figures(markdown: str, page: pdfium.PdfPage) -> str:
    """Mark raised and struck-out digits. liteparse joins them to those beside them, so 10⁵ would be 105."""
    characters = page.get_textpage()
    boxes = (path.get_bounds() for path in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH], max_depth=1))
    rules = [box for box in boxes if box[3] - box[1] < 3 < box[2] - box[0] < 150]
    readings = defaultdict(set)
    # Read one by one, the characters keep the positions by which their boxes are found.
    text = "".join(chr(pdfium.raw.FPDFText_GetUnicode(characters, n)) for n in range(characters.count_chars()))
    for figure in _FIGURE.finditer(text):
        glyphs = [characters.get_charbox(position, loose=True) for position in range(*figure.span())]
        readings[figure[0]].add(_mark(figure[0], glyphs, rules))
    for plain, marked in readings.items():
        if marked == {plain}:
            continue
        alone = rf"(?<![\d~^])(?<!\d[.,]){re.escape(plain)}(?![.,]?\d|~)"
        if len(marked) == 1:
            markdown = re.sub(alone, marked.pop(), markdown)
        else:
            markdown += f"\n(One {plain} on this page is printed as {' or '.join(sorted(marked - {plain}))}.)"
    return markdown


def _mark(figure: str, glyphs: list[Box], rules: list[Box]) -> str:
    _, base, _, top = glyphs[0]
    height = top - base

    def style(glyph: Box) -> str:
        left, bottom, right, top = glyph
        middle, size = (left + right) / 2, top - bottom
        if size < 0.9 * height and bottom > base + 0.2 * height:
            return "^{}"
        is_struck = any(
            a < middle < c and bottom + 0.35 * size < (b + d) / 2 < top - 0.35 * size for a, b, c, d in rules
        )
        return "~~{}~~" if is_struck else "{}"

    runs = groupby(zip(figure, glyphs, strict=True), key=lambda pair: style(pair[1]))
    return "".join(form.format("".join(character for character, _ in run)) for form, run in runs)
