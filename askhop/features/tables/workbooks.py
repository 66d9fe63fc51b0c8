"""This module reads a workbook's sheets as their sender sees them: with units, comments, links and what is hidden.

Calamine reads the values of every format quickly, and nothing else. So each format's own reader adds the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import cache
from io import BytesIO, StringIO
from unicodedata import normalize
from zipfile import ZipFile, is_zipfile

from lxml import etree

from askhop.features.tables.layout import trim_row
from askhop.features.tables.table_records import MAX_CELLS, MAX_COLUMNS, Sheet, SheetRow, TableNote, format_duration
from askhop.features.tables.values import Cell, StoredNumber, is_currency

MAX_STYLED_BYTES = 20 * 2**20
"""Of a workbook that unpacks to more, only the values are read, as the rest would take too much memory."""

_FAILED_FORMULA = re.compile(
    rb'<c [^>]*t="e"|<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
    rb'|<table:table-cell [^>]*calcext:value-type="error"'
)
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\ufeff\ud800-\udfff]")
_PARSER = etree.XMLParser(resolve_entities=False, recover=True, encoding="utf-8")

Place = tuple[int, int]
"""A Place is a cell's row and column, from 0."""


@dataclass
class Looks:
    """Looks holds what a sheet shows besides its values."""

    formats: dict[Place, str] = field(default_factory=dict)
    notes: dict[Place, str] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    def add_note(self, place: Place, comment: str | None, link: str | None) -> None:
        if parts := [f"({kind}: {text.strip()})" for kind, text in (("Comment", comment), ("Link", link)) if text]:
            self.notes[place] = format_cell(" ".join(parts))


def split_workbook(data: bytes) -> tuple[list[Sheet], list[TableNote]]:
    """Return the sheets of an xlsx, xlsm, xlsb, xls or ods file, and the notes on all of it."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    archive = ZipFile(BytesIO(data)) if is_zipfile(BytesIO(data)) and data.startswith(b"PK") else None
    parts = (
        [p for p in archive.infolist() if re.match(r"xl/worksheets/\w+\.|content.xml", p.filename)] if archive else []
    )
    # Calamine gives a cell with an error, or with no result, as empty.
    failed = sum(len(_FAILED_FORMULA.findall(archive.read(part))) for part in parts if archive)
    notes = [TableNote("failed_formulas", {"count": failed})] if failed else []
    looks: dict[str, Looks] = {}
    # These readers are stricter than calamine and raise anything, and the values are still worth having.
    with suppress(Exception):
        if not archive:
            looks = _look_at_xls(data)
        elif sum(part.file_size for part in parts) <= MAX_STYLED_BYTES:
            looks = _look_at_ods(archive.read(parts[0])) if parts[0].filename == "content.xml" else _look_at_xlsx(data)

    def read_rows(name: str) -> Iterator[SheetRow]:
        if (sheet := workbook.get_sheet_by_name(name)).start:
            yield from _show_rows(sheet.iter_rows(), sheet.start[1], looks.get(name, Looks()), sheet.merged_cell_ranges)

    wanted = [about for about in workbook.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    sheets = [Sheet(about.name, read_rows(about.name), about.visible != SheetVisibleEnum.Visible) for about in wanted]
    return sheets, notes if looks else [*notes, TableNote("values_only", {})]


def split_xml_workbook(text: str) -> Iterator[Sheet]:
    """Yield the sheets of a workbook in Excel's 2003 XML format."""
    root, ss = etree.fromstring(text.strip().encode(), _PARSER), "{urn:schemas-microsoft-com:office:spreadsheet}"
    styles = {one.getparent().get(f"{ss}ID"): one.get(f"{ss}Format", "") for one in root.iter("{*}NumberFormat")}

    def number(elements: Iterable[etree._Element], span: str) -> Iterator[tuple[int, etree._Element]]:
        index = 0
        for element in elements:
            index = int(element.get(f"{ss}Index", index + 1))
            yield index - 1, element
            index += int(element.get(f"{ss}{span}", 0))

    for sheet in root.iter("{*}Worksheet"):
        looks, rows = Looks(), defaultdict[int, dict[int, object]](dict)
        looks.hidden_columns = {
            c for c, one in number(sheet.iter("{*}Column"), "Span") if one.get(f"{ss}Hidden") == "1"
        }
        for r, row in number(sheet.iter("{*}Row"), "Span"):
            looks.hidden_rows |= {r} if row.get(f"{ss}Hidden") == "1" else set()
            for c, cell in number(row.iter("{*}Cell"), "MergeAcross"):
                looks.formats[r, c] = styles.get(cell.get(f"{ss}StyleID"), "").replace("Percent", "0%")
                looks.add_note((r, c), _read_text(cell, "Comment"), cell.get(f"{ss}HRef"))
                value, kind = _read_text(cell, "Data"), cell.xpath("string(*/@*[local-name()='Type'])")
                rows[r][c] = (
                    float(value)
                    if kind == "Number" and value
                    else re.sub(r"(T00:00:00)?\.000$", "", value)
                    if kind == "DateTime"
                    else value
                )
        widths = {r: min(max(row, default=0), MAX_COLUMNS) + 1 for r, row in rows.items()}
        cells = (
            [rows[r].get(c, "") for c in range(widths[r])] if r in widths else []
            for r in range(min(max(rows, default=0), MAX_CELLS) + 1)
        )
        yield Sheet(
            sheet.get(f"{ss}Name", ""),
            list(_show_rows(cells, 0, looks, None)),
            "Hidden" in _read_text(sheet, "*/{*}Visible"),
        )


def _read_text(element: etree._Element, path: str) -> str:
    return " ".join("".join(found.itertext()) for found in element.iterfind(f"{{*}}{path}"))


def _look_at_xlsx(data: bytes) -> dict[str, Looks]:
    import openpyxl

    found = {}
    for sheet in openpyxl.load_workbook(BytesIO(data), keep_links=False).worksheets:
        looks = found[sheet.title] = Looks(hidden_rows={n - 1 for n, row in sheet.row_dimensions.items() if row.hidden})
        looks.hidden_columns = {
            n for c in sheet.column_dimensions.values() if c.hidden for n in range(c.min - 1, c.max)
        }
        # iter_rows would make a cell for every empty place.
        for (row, column), cell in sheet._cells.items():
            looks.formats[row - 1, column - 1] = cell.number_format
            formula = re.match(r'=HYPERLINK\("([^"]+)"[,)]', str(cell.value)) if cell.data_type == "f" else None
            link = formula[1] if formula else cell.hyperlink and cell.hyperlink.target
            looks.add_note((row - 1, column - 1), cell.comment and cell.comment.text, link)
    return found


def _look_at_xls(data: bytes) -> dict[str, Looks]:
    import xlrd

    book, found = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=StringIO()), {}
    formats = [getattr(book.format_map.get(style.format_key), "format_str", "") or "" for style in book.xf_list]
    for sheet in book.sheets():
        looks = found[sheet.name] = Looks(hidden_rows={n for n, row in sheet.rowinfo_map.items() if row.hidden})
        looks.hidden_columns = {n for n, column in sheet.colinfo_map.items() if column.hidden}
        for place in ((row, column) for row in range(sheet.nrows) for column in range(sheet.row_len(row))):
            looks.formats[place] = formats[sheet.cell_xf_index(*place)]
            comment, link = sheet.cell_note_map.get(place), sheet.hyperlink_map.get(place)
            looks.add_note(place, comment and comment.text, link and link.type == "url" and link.url_or_path)
    return found


def _look_at_ods(content: bytes) -> dict[str, Looks]:
    def read(element: etree._Element) -> dict[str, str]:
        return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}

    def number(elements: Iterable[etree._Element], kind: str) -> Iterator[tuple[int, etree._Element, dict[str, str]]]:
        index = 0
        for element in elements:
            own = read(element)
            count = int(own.get(f"number-{kind}-repeated", 1))
            if "visibility" in own or element.find(".//{*}p") is not None:
                yield from ((n, element, own) for n in range(index, index + min(count, MAX_COLUMNS)))
            index += count

    found = {}
    for sheet in etree.fromstring(content, _PARSER).iter("{*}table"):
        looks = found[read(sheet)["name"]] = Looks()
        looks.hidden_columns = {
            c for c, _, own in number(sheet.iter("{*}table-column"), "columns") if own["visibility"] != "visible"
        }
        for r, row, own in number(sheet.iter("{*}table-row"), "rows"):
            looks.hidden_rows |= {r} if own.get("visibility", "visible") != "visible" else set()
            for c, cell, own in number(row, "columns"):
                # The file has the text that each cell shows, so its digits stand in for a format.
                shown = re.sub(r"\d", "0", _read_text(cell, "p"))
                looks.formats[r, c] = "0%" if own.get("value-type") == "percentage" else shown.replace(",", ".")
                link = next((read(anchor).get("href") for anchor in cell.iter("{*}a")), None)
                looks.add_note((r, c), _read_text(cell, "annotation/{*}p"), link)
    return found


def _show_rows(
    rows: Iterable[Iterable[object]], first_column: int, looks: Looks, merged: list[tuple[Place, Place]] | None
) -> Iterator[SheetRow]:
    """Yield the rows as they look, and repeat a label that is merged down several of them. A figure counts once."""
    continued = {(row, left) for (top, left), (bottom, _) in merged or () for row in range(top + 1, bottom + 1)}
    above: SheetRow = []
    for r, row in enumerate(rows):
        cells = []
        for c, value in enumerate(row, first_column):
            cell = format_cell(value, looks.formats.get((r, c), "")) if value != "" else ""
            if not cell and (r, c) in continued and c - first_column < len(above):
                cell = "" if isinstance(above[c - first_column], StoredNumber) else str(above[c - first_column])
            is_hidden = r in looks.hidden_rows or c in looks.hidden_columns
            if cell and (is_hidden or (r, c) in looks.notes):
                cell = cell if isinstance(cell, Cell) else Cell(cell)
                cell.note, cell.is_hidden = looks.notes.pop((r, c), ""), is_hidden
            cells.append(cell)
        above = trim_row(cells)
        yield above
    yield from ([f"Row {r + 1}, column {c + 1}: {note}"] for (r, c), note in looks.notes.items())


def format_cell(cell: object, number_format: str = "") -> str:
    """Spell a cell's value. A figure keeps every digit, and takes its unit or its leading zeros from its format."""
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return format_duration(cell) if isinstance(cell, timedelta) else " ".join(clean_text(str(cell)).split())
    unit, pattern = _parse_format(number_format)
    if pattern and cell == int(cell) and 0 <= cell < 10 ** (pattern.count("0") - pattern.isdecimal()):
        return pattern.replace("0", "{}").format(*str(int(cell)).zfill(pattern.count("0")))
    # A spreadsheet shows 15 digits, which hides that 0.1 + 0.2 is stored as 0.30000000000000004.
    number = Decimal(f"{cell * 100 if unit == '%' else cell:.15g}")
    return StoredNumber(f"{number:f}{unit}" if unit in ("", "%") else f"{number:f} {unit}")


@cache
def _parse_format(number_format: str) -> tuple[str, str]:
    """Return a number format's unit, and its pattern if it is that of a code, such as 00000."""
    section = re.sub(r"\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].", r"\1", number_format.partition(";")[0])
    if "%" in re.sub(r'"[^"]*"|\\.', "", section):
        return "%", ""
    shown = re.sub(r'["\\]', "", section).strip()
    unit = re.sub(r"[-+#0?,.()\s]|General", "", shown)
    # A comma after the digits divides the figure by a thousand, so the "M" of 0.0,,"M" is not the stored figure's unit.
    is_unit = is_currency(unit) or re.fullmatch(r'[#0,.]*[#0][\\ ]*" ?[^\W\d_]{1,6}"', section)
    is_code = re.fullmatch(r"000+|0+(-0+)+|0[0#]+( [0#]{2,})* [0#]{2}|[A-Z]+[-/]?00+", shown)
    return unit if is_unit else "", shown.replace("#", "0") if is_code else ""


def clean_text(text: str) -> str:
    return normalize("NFC", _INVISIBLE.sub("", text))
