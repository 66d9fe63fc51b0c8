"""This module reads a PDF's pages as Markdown and its tables, and draws pictures of the pages that have no text."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

import pypdfium2 as pdfium
from liteparse import LiteParse, ParsedPage, ParseError

from askhop.features.documents.parsed_file import MAX_PAGES, MAX_SCANS, Page, ParsedFile, Unreadable
from askhop.features.documents.pdf_pictures import count_pictures
from askhop.features.documents.pdf_tables import (
    PrintedTable,
    find_printed_tables,
    join_pages,
    loses_layout,
    read_lines,
    write_lines,
)
from askhop.features.tables.table_reading import read_sheets
from askhop.features.tables.table_records import Sheet, Table, TableNote

MAX_TABLES = 20
# A scan often has a page number or a scanner's stamp as text.
_STAMP_LENGTH = 100
_FIGURE = re.compile(r"\d[\d.,−-]*\d")

Box = tuple[float, float, float, float]
"""A Box is a rectangle's left, bottom, right and top."""


def parse_pdf(name: str, data: bytes, locale: str) -> ParsedFile:
    pages, unread, printed = [], [], list[PrintedTable]()
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable("document_encrypted" if is_locked else "document_broken") from None
    if len(document) > MAX_PAGES:
        raise Unreadable("document_pages")
    parsed = {page.page_num: _write_page(page, document[page.page_num - 1], printed) for page in _parse_pages(data)}
    for number in range(1, len(document) + 1):
        if (text := parsed.get(number)) is None:
            unread.append(number)
        else:
            pages.append(Page(number, text))
    pictures = {page.number: count_pictures(document[page.number - 1]) for page in pages}
    return ParsedFile(
        tuple(pages),
        _type_tables(name, join_pages(printed), locale),
        page_count=len(document),
        unread_pages=tuple(unread),
        scans=_render(data, unread),
        unread_pictures=sum(pictures.values()),
        pictured_pages=tuple(number for number, count in pictures.items() if count),
    )


def _type_tables(name: str, printed: list[PrintedTable], locale: str) -> tuple[Table, ...]:
    """Type the longest tables. The longest of all, which in a statement is its payments, gets the file's name."""
    sheets = []
    for table in sorted(printed, key=lambda table: -len(table.body))[:MAX_TABLES]:
        pages = "–".join(map(str, sorted({table.pages[0], table.pages[-1]})))
        sheets.append(Sheet("", table.split(), notes=[TableNote("pdf_table", {"pages": pages})]))
    notes = [TableNote("tables_cut", {"count": MAX_TABLES})] if len(printed) > MAX_TABLES else []
    return read_sheets(name, sheets, locale, notes).tables


def _parse_pages(data: bytes) -> Iterator[ParsedPage]:
    parser = LiteParse(
        ocr_enabled=False,
        output_format="markdown",
        image_mode="off",
        keep_headers_footers=True,
        extract_blocks=True,
        emit_word_boxes=True,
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


def _write_page(parsed: ParsedPage, page: pdfium.PdfPage, printed: list[PrintedTable]) -> str | None:
    """Return a page's text, fields and comments, or None if it is mainly a picture. Add its tables to `printed`."""
    text = parsed.text.strip()
    if len(text) < _STAMP_LENGTH and _is_picture(page, has_text=bool(text)):
        return None
    mark, remarks = _separate_figures(page)
    printed_lines, prose = read_lines(parsed, mark)
    tables = find_printed_tables(printed_lines, parsed.page_num)
    printed += tables
    markdown = mark(parsed.markdown) if text else ""
    lines = [write_lines(printed_lines + prose, tables) if loses_layout(markdown, tables) else markdown, *remarks]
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


def _separate_figures(page: pdfium.PdfPage) -> tuple[Callable[[str], str], list[str]]:
    """Return a function that marks a page's raised and struck-out digits, and remarks on those that it cannot tell.

    liteparse joins such digits to those beside them, so 10⁵ would be 105.
    """
    characters = page.get_textpage()
    paths = [path.get_bounds() for path in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH], max_depth=1)]
    turned = ([_turn(box, turns) for box in paths] for turns in range(4))
    rules = [[box for box in boxes if box[3] - box[1] < 3 < box[2] - box[0] < 150] for boxes in turned]
    readings = defaultdict(set)
    # Read one by one, the characters keep the positions by which their boxes are found.
    text = "".join(chr(pdfium.raw.FPDFText_GetUnicode(characters, n)) for n in range(characters.count_chars()))
    for figure in _FIGURE.finditer(text):
        turns = round(pdfium.raw.FPDFText_GetCharAngle(characters, figure.start()) / (math.pi / 2)) % 4
        glyphs = [_turn(characters.get_charbox(position, loose=True), turns) for position in range(*figure.span())]
        readings[figure[0]].add(_mark(figure[0], glyphs, rules[turns]))
    marks = {plain: min(marked) for plain, marked in readings.items() if len(marked) == 1}
    remarks = [
        f"(One {plain} on this page is printed as {' or '.join(sorted(marked - {plain}))}.)"
        for plain, marked in readings.items()
        if len(marked) > 1
    ]
    return lambda text: _FIGURE.sub(lambda figure: marks.get(figure[0], figure[0]), text), remarks


def _turn(box: Box, turns: int) -> Box:
    """Turn a box to the left by so many right angles, so that text which was turned to the right stands upright."""
    left, bottom, right, top = box
    return _turn((-top, left, -bottom, right), turns - 1) if turns else box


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
