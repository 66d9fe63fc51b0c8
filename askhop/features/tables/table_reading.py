"""This module reads a CSV file or a workbook into text and typed tables. It is slow, so call it in a child process."""

import csv
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from io import BytesIO, StringIO
from itertools import chain, zip_longest
from pathlib import PurePath
from typing import NamedTuple
from unicodedata import normalize

from askhop.core.translator import Failure
from askhop.features.tables.columns import TypedColumn, find_conventions, type_column
from askhop.features.tables.layout import Layout, find_tables, trim_row
from askhop.features.tables.table_records import (
    MAX_CHARACTERS,
    SheetRow,
    Table,
    TableInfo,
    TableNote,
    make_unique,
    pack_columns,
)
from askhop.features.tables.totals import remove_totals
from askhop.features.tables.values import StoredNumber, format_duration, is_value

MAX_CELLS = 3_000_000
MAX_COLUMNS = 1_000
MAX_TABLES = 100
OPENING_CHARACTERS = 50_000
"""The length of the text that is kept of a file past MAX_CHARACTERS. Its tables still hold every row."""
FIRST_ROWS = 5

_DECLARED_DELIMITER = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.I)
_CODE_FENCE = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")
_FAILED_FORMULA = re.compile(
    rb'<c [^>]*t="e"|<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
    rb'|<table:table-cell [^>]*calcext:value-type="error"'
)
_SPLIT_FIGURE = re.compile(r"(?<![\w.])[1-9]\d{0,2}\t\d{3}(?:\.\d+)?(?![\w.])")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\ufeff\ud800-\udfff]")


class TableFile(NamedTuple):
    """A TableFile is what a CSV file or a workbook holds, both as text and as typed tables."""

    text: str
    """The rows as the file spells them, for reading and search. It is never longer than MAX_CHARACTERS."""
    tables: tuple[Table, ...]


def read_csv(file_name: str, text: str) -> TableFile:
    rows, delimiter = _split_csv(text)
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    return _read_sheets(file_name, [("", False, rows)], "," if delimiter == ";" else ".")


def read_rows(file_name: str, rows: Iterable[Iterable[str]]) -> TableFile:
    return _read_sheets(file_name, [("", False, (trim_row(list(map(_format_cell, row))) for row in rows))], ".")


def read_workbook(file_name: str, data: bytes) -> TableFile:
    """Read an xlsx, xlsm, xlsb, xls or ods file."""
    from python_calamine import CalamineError, PasswordError

    try:
        failed = _count_failed_formulas(data)
        notes = [TableNote("failed_formulas", {"count": failed})] if failed else []
        return _read_sheets(file_name, _split_workbook(data), ".", notes)
    except PasswordError:
        raise Failure("document_encrypted", name=file_name) from None
    except CalamineError:
        raise Failure("document_broken", name=file_name) from None


def _read_sheets(
    file_name: str,
    sheets: Iterable[tuple[str, bool, Iterator[SheetRow]]],
    likely_mark: str,
    notes: Iterable[TableNote] = (),
) -> TableFile:
    """Find, name and type the tables of these sheets. `notes` are about the whole file, and go with its first table."""
    loaded = _load_within_limits(file_name, sheets)
    layouts = [(sheet, hidden, layout) for sheet, hidden, rows in loaded for layout in find_tables(rows)]
    if len(layouts) > MAX_TABLES:
        raise _refuse_as_large(file_name)
    text, whole = _format_text(loaded)
    if not whole:
        notes = [*notes, TableNote("text_cut", {"characters": OPENING_CHARACTERS})]
    tables, names = list[Table](), set[str]()
    for sheet, hidden, layout in layouts:
        words = normalize("NFC", f"{PurePath(file_name).stem} {sheet if len(loaded) > 1 else ''}")
        name = make_unique(re.sub(r"[\s!-/:-@\[-`{-~]+", "_", words.lower()).strip("_") or "data", names)
        if not tables:
            layout.notes += notes
        if hidden:
            layout.notes.append(TableNote("hidden_sheet", {"sheet": sheet}))
        tables.append(_build_table(name, layout, likely_mark))
    return TableFile(text, tuple(table for table in tables if table.info.columns))


def _load_within_limits(
    file_name: str, sheets: Iterable[tuple[str, bool, Iterator[SheetRow]]]
) -> list[tuple[str, bool, list[SheetRow]]]:
    loaded, cells = [], 0
    for sheet, hidden, rows in sheets:
        kept: list[SheetRow] = []
        for row in rows:
            cells += len(row)
            if cells > MAX_CELLS or len(row) > MAX_COLUMNS:
                raise _refuse_as_large(file_name)
            if row or (kept and kept[-1]):
                kept.append(row)
        if kept:
            loaded.append((sheet, hidden, kept))
    return loaded


def _refuse_as_large(file_name: str) -> Failure:
    return Failure("table_large", name=file_name, cells=MAX_CELLS, columns=MAX_COLUMNS, tables=MAX_TABLES)


def _format_text(sheets: list[tuple[str, bool, list[SheetRow]]]) -> tuple[str, bool]:
    """Return the sheets as text, and whether that text is whole."""
    lines, length = [], 0
    for sheet, _, rows in sheets:
        for row in chain([[], [f"## {sheet}"]] if sheet else [], rows):
            lines.append(" ".join(" | ".join(cell.replace("|", r"\|") for cell in row).split()))
            length += len(lines[-1]) + 1
            if length > MAX_CHARACTERS:
                opening = "\n".join(lines)[:OPENING_CHARACTERS].rsplit("\n", 1)[0].strip()
                return f"{opening}\n[The text stops here, and the file goes on.]", False
    return "\n".join(lines).strip(), True


def _build_table(name: str, layout: Layout, likely_mark: str) -> Table:
    conventions = find_conventions({cell for row in (layout.header, *layout.rows[:500]) for cell in row}, likely_mark)
    rows, notes = remove_totals(layout, conventions.mark)
    notes = layout.notes + notes
    if layout.header and (wide := [row for row in rows if len(row) > len(layout.header)]):
        notes.append(TableNote("wide_rows", {"count": len(wide), "row": " | ".join(wide[0])[:100]}))
    typed: list[TypedColumn] = []
    names: set[str] = set()
    columns = zip_longest(layout.header, layout.units, *rows, fillvalue="")
    for position, (heading, unit, *cells) in enumerate(columns, 1):
        if heading or any(cells):
            heading = make_unique(str(heading[:100]) or f"column{position}", names)
            first, *extra = type_column(heading, unit, cells, conventions)
            typed += [
                first,
                *(replace(e, column=replace(e.column, name=make_unique(e.column.name, names))) for e in extra),
            ]
    info = TableInfo(
        name,
        title=" / ".join(" ".join(filter(None, row)) for row in layout.title)[:300],
        columns=tuple(each.column for each in typed),
        row_count=len(rows),
        first_rows=tuple(zip(*([cell[:80] for cell in each.cells[:FIRST_ROWS]] for each in typed), strict=True)),
        notes=(*notes, *(note for each in typed for note in each.notes)),
    )
    return Table(info, pack_columns(each.cells for each in typed))


def _split_csv(text: str) -> tuple[Iterator[SheetRow], str]:
    """Return the rows and the delimiter, which is "" for a single column."""
    text = _CODE_FENCE.sub("", _normalize(text).replace("\r\n", "\n").replace("\r", "\n"))
    csv.field_size_limit(len(text) + 1)
    if declared := _DECLARED_DELIMITER.match(text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _find_delimiter(text[:50_000])
    return _trim_rows(_split_rows(text, delimiter or "\x1f"), delimiter), delimiter


def _split_workbook(data: bytes) -> Iterator[tuple[str, bool, Iterator[SheetRow]]]:
    """Yield each sheet's name, whether it is hidden, and its rows."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and (sheet := workbook.get_sheet_by_name(about.name)).start:
            rows = _fill_merged(sheet.iter_rows(), sheet.merged_cell_ranges or [], sheet.start[1])
            yield about.name, about.visible != SheetVisibleEnum.Visible, rows


def _count_failed_formulas(data: bytes) -> int:
    """Count the cells of an xlsx or ods file that hold an error or no result. Calamine gives them as empty."""
    if not zipfile.is_zipfile(BytesIO(data)):
        return 0
    with zipfile.ZipFile(BytesIO(data)) as archive:
        sheets = (name for name in archive.namelist() if name.startswith(("xl/worksheets/sheet", "content.xml")))
        return sum(len(_FAILED_FORMULA.findall(archive.read(name))) for name in sheets)


def _fill_merged(
    rows: Iterable[Iterable[object]], merged: list[tuple[tuple[int, int], tuple[int, int]]], first_column: int
) -> Iterator[SheetRow]:
    """Yield the rows, and repeat a label that is merged down several of them. A figure still counts once."""
    continued = {
        (row, left - first_column) for (top, left), (bottom, _) in merged for row in range(top + 1, bottom + 1)
    }
    above: SheetRow = []
    for number, row in enumerate(rows):
        cells = [_format_cell(cell) for cell in row]
        for position, label in enumerate(above if continued else ()):
            if (number, position) in continued and not isinstance(label, StoredNumber):
                cells[position] = cells[position] or label
        above = trim_row(cells)
        yield above


def _format_cell(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        # A spreadsheet shows 15 digits, which hides that 0.1 + 0.2 is stored as 0.30000000000000004.
        return StoredNumber(f"{Decimal(f'{cell:.15g}'):f}")
    if isinstance(cell, timedelta):
        return format_duration(cell)
    return " ".join(_normalize(str(cell)).split())


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _split_rows(text: str, delimiter: str) -> Iterator[SheetRow]:
    """Split CSV text into rows. A stray quote spoils only its own line, and does not swallow those below."""
    lines = StringIO(text).readlines()
    start = 0
    while start < len(lines):
        ahead = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        done = 0
        try:
            for row in reader:
                done = reader.line_num
                yield [" ".join(cell.split()) for cell in row]
            return
        except csv.Error:
            line = lines[start + done]
            balanced = line.count('"') % 2 == 0
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if balanced else []
            yield [" ".join(cell.split()) for cell in cells or line.replace('"', "").split(delimiter)]
            start += done + 1


def _trim_rows(rows: Iterable[SheetRow], delimiter: str) -> Iterator[SheetRow]:
    """Drop the empty cells at the end of each row.

    An unquoted 1,200.00 may push an empty cell past the last column. That cell is kept, so that the row counts as too
    wide.
    """
    width = 0
    for row in rows:
        if delimiter == "," and len(row) > width > 1 and _SPLIT_FIGURE.search("\t".join(row)):
            yield trim_row(row[:]) if any(row[width:]) else row[: width + 1]
        else:
            width = max(width, len(row))
            yield trim_row(row)


def _find_delimiter(sample: str) -> str:
    """Return the delimiter that gives the most rows of one width. Titles and decimal commas mislead csv.Sniffer."""
    lines = [line.strip() for line in sample.split("\n")[:200] if line.strip()]
    # One column of 12,50 or of 09:30:00, unless the first line names two.
    only_values = len(lines) > 1 and all(map(is_value, lines[1:-1] or lines[1:]))
    if only_values and ("," not in lines[0] or all(re.fullmatch(r"-?[\d.]+,\d\d", line) for line in lines)):
        return ""
    for candidates in ("\t;|,", ":^~"):
        fits = {delimiter: _measure_fit(sample, delimiter) for delimiter in candidates}
        best = max(fits, key=fits.__getitem__)
        if fits[best][0]:
            return best
    return ""


def _measure_fit(sample: str, delimiter: str) -> tuple[int, int]:
    """Return how many rows have the commonest width, and that width."""
    rows = [row for line in sample.split("\n")[:200] for row in csv.reader([line], delimiter=delimiter) if row]
    whole = [row for row in csv.reader(StringIO(sample), delimiter=delimiter, skipinitialspace=True) if row][:200]
    # Line breaks in cells spoil the first count, and a stray quote the second.
    return max(_count_commonest(rows), _count_commonest(whole))


def _count_commonest(rows: list[SheetRow]) -> tuple[int, int]:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or widths.total() < max(min(2, len(rows)), len(rows) / 3):
        return 0, 0
    return max((count, width) for width, count in widths.items())
