"""Turns CSV text or a workbook into rows of cells."""

import csv
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from decimal import Decimal
from io import BytesIO, StringIO

from askhop.features.tables.layout import trim_row
from askhop.features.tables.table_records import SheetRow
from askhop.features.tables.values import StoredNumber, format_duration, is_value

_DECLARED_DELIMITER = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.I)
_CODE_FENCE = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")
_FAILED_FORMULA = re.compile(
    rb'<c [^>]*t="e"|<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
    rb'|<table:table-cell [^>]*calcext:value-type="error"'
)
_SPLIT_FIGURE = re.compile(r"(?<![\w.])[1-9]\d{0,2}\t\d{3}(?:\.\d+)?(?![\w.])")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\ufeff\ud800-\udfff]")


def split_csv(text: str) -> tuple[Iterator[SheetRow], str]:
    """The rows, and the delimiter, which is "" for a single column."""
    text = _CODE_FENCE.sub("", _normalize(text).replace("\r\n", "\n").replace("\r", "\n"))
    csv.field_size_limit(len(text) + 1)
    if declared := _DECLARED_DELIMITER.match(text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _find_delimiter(text[:50_000])
    return _trim_rows(_split_rows(text, delimiter or "\x1f"), delimiter), delimiter


def split_workbook(data: bytes) -> Iterator[tuple[str, bool, Iterator[SheetRow]]]:
    """Each sheet's name, whether it is hidden, and its rows."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and (sheet := workbook.get_sheet_by_name(about.name)).start:
            rows = _fill_merged(sheet.iter_rows(), sheet.merged_cell_ranges or [], sheet.start[1])
            yield about.name, about.visible != SheetVisibleEnum.Visible, rows


def count_failed_formulas(data: bytes) -> int:
    """The cells of an xlsx or ods file that hold an error or were never calculated. Calamine gives them as empty."""
    if not zipfile.is_zipfile(BytesIO(data)):
        return 0
    with zipfile.ZipFile(BytesIO(data)) as archive:
        sheets = (name for name in archive.namelist() if name.startswith(("xl/worksheets/sheet", "content.xml")))
        return sum(len(_FAILED_FORMULA.findall(archive.read(name))) for name in sheets)


def _fill_merged(
    rows: Iterable[Iterable[object]], merged: list[tuple[tuple[int, int], tuple[int, int]]], first_column: int
) -> Iterator[SheetRow]:
    """A label that is merged down several rows belongs to each of them. A figure still counts once."""
    continued = {
        (row, left - first_column) for (top, left), (bottom, _) in merged for row in range(top + 1, bottom + 1)
    }
    above: SheetRow = []
    for number, row in enumerate(rows):
        cells = [format_cell(cell) for cell in row]
        for place, label in enumerate(above if continued else ()):
            if (number, place) in continued and not isinstance(label, StoredNumber):
                cells[place] = cells[place] or label
        yield (above := trim_row(cells))


def format_cell(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        # A spreadsheet shows 15 digits, which hides that 0.1 + 0.2 is stored as 0.30000000000000004.
        return StoredNumber(f"{Decimal(f'{cell:.15g}'):f}")
    if isinstance(cell, timedelta):
        return format_duration(cell)
    return " ".join(_normalize(str(cell)).split())


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _split_rows(text: str, delimiter: str) -> Iterator[SheetRow]:
    """A stray quote spoils only its own line, rather than swallowing those below."""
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
    """An unquoted 1,200.00 may push only an empty cell off its row. That one is kept, so the row counts as too wide."""
    width = 0
    for row in rows:
        if delimiter == "," and len(row) > width > 1 and _SPLIT_FIGURE.search("\t".join(row)):
            yield trim_row(row[:]) if any(row[width:]) else row[: width + 1]
        else:
            width = max(width, len(row))
            yield trim_row(row)


def _find_delimiter(sample: str) -> str:
    """The one that gives the most rows of one width. csv.Sniffer is misled by titles and decimal commas."""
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
    """How many rows have the commonest width, and that width."""
    rows = [row for line in sample.split("\n")[:200] for row in csv.reader([line], delimiter=delimiter) if row]
    whole = [row for row in csv.reader(StringIO(sample), delimiter=delimiter, skipinitialspace=True) if row][:200]
    # Line breaks in cells spoil the first count, and a stray quote the second.
    return max(_count_commonest(rows), _count_commonest(whole))


def _count_commonest(rows: list[SheetRow]) -> tuple[int, int]:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or widths.total() < max(min(2, len(rows)), len(rows) / 3):
        return 0, 0
    return max((count, width) for width, count in widths.items())
