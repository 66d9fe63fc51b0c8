"""This module reads a CSV file or a workbook into text and typed tables. It is slow, so call it in a child process."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from io import StringIO
from itertools import chain, compress, groupby, zip_longest
from pathlib import PurePath
from typing import NamedTuple

from askhop.core.translator import Failure
from askhop.features.tables.columns import TypedColumn, find_conventions, keep_text, note_cells, type_column
from askhop.features.tables.layout import Layout, count_filled, find_tables, note_rows, trim_row
from askhop.features.tables.table_records import (
    MAX_CELLS,
    MAX_CHARACTERS,
    MAX_COLUMNS,
    MAX_TABLES,
    Column,
    Sheet,
    SheetRow,
    Table,
    TableInfo,
    TableNote,
    make_unique,
    pack_columns,
    refuse_as_large,
)
from askhop.features.tables.values import Cell, is_value
from askhop.features.tables.workbooks import clean_text, split_workbook

OPENING_CHARACTERS = 50_000
"""The length of the text that is kept of a file past MAX_CHARACTERS. Its tables still hold every row."""
FIRST_ROWS = 5

_DECLARED_DELIMITER = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.I)
_DECORATION = re.compile(r"\A\s*```\w*\n|\n```\s*\Z|(?<=\n)(?=.*[|+])[-=+|: ]*[-=]{3}[-=+|: ]*\n")
"""This matches a code fence, and the rules of a table that is drawn with bars."""
_PROTECTED = re.compile(r'(?<![^\n,;\t|])(?:=("[^"\n]*")|"="("[^"\n]*")"")(?![^\n,;\t|])')
"""This matches ="007", as exports write a cell to keep Excel from changing it."""
_SPLIT_FIGURE = re.compile(r"(?<![\w.])[1-9]\d{0,2}\t\d{3}(?:\.\d+)?(?![\w.])")


class TableFile(NamedTuple):
    """A TableFile is what a CSV file or a workbook holds, both as text and as typed tables."""

    text: str
    """The cells as they stand, for reading and search. It is never longer than MAX_CHARACTERS."""
    tables: tuple[Table, ...]


def read_csv(file_name: str, text: str, locale: str = "en") -> TableFile:
    rows, delimiter = _split_csv(text)
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    return read_sheets(file_name, [Sheet("", rows)], locale, likely_mark="," if delimiter == ";" else ".")


def holds_table(text: str) -> bool:
    """Say whether most of a text's opening is a table. Prose, code and logs have delimiters too, but no header."""
    rows, delimiter = _split_csv(text[:50_000])
    filled = [row for row in rows if count_filled(row) > 1][:200]
    count, width = _count_commonest(filled)
    header = next((row for row in filled if len(row) >= width), [])
    is_table = any(map(is_value, chain(*filled))) or (delimiter == "|" and width > 2)
    names = header if width == 2 else header[:1]  # What splits a line in two may be only a decimal comma.
    is_headed = is_table and delimiter in ",;|" and not any(len(cell) > 40 or is_value(cell) for cell in names)
    lines = len(list(filter(str.strip, text[:50_000].splitlines()))[:200])
    return len(filled) > max(2, lines / 2) and count > len(filled) / 2 and (delimiter == "\t" or is_headed)


def read_workbook(file_name: str, data: bytes, locale: str = "en") -> TableFile:
    """Read an xlsx, xlsm, xlsb, xls or ods file."""
    from python_calamine import CalamineError, PasswordError

    try:
        sheets, notes = split_workbook(data)
        return read_sheets(file_name, sheets, locale, notes)
    except CalamineError as error:
        cause = "document_encrypted" if isinstance(error, PasswordError) else "document_broken"
        raise Failure(cause, name=file_name) from None


def read_sheets(
    file_name: str, sheets: Iterable[Sheet], locale: str, notes: Sequence[TableNote] = (), likely_mark: str = "."
) -> TableFile:
    """Find, name and type the tables of these sheets. `notes` are about the whole file, and go with each table."""
    loaded = _load_within_limits(file_name, sheets)
    layouts = [(sheet, layout) for sheet, rows in loaded for layout in find_tables(rows)]
    if len(layouts) > MAX_TABLES:
        raise refuse_as_large(file_name)
    text, whole = _format_text(loaded)
    tables, names = list[Table](), set[str]()
    for sheet, layout in layouts:
        place = clean_text(sheet.name) if len(loaded) > 1 else ""
        words = f"{clean_text(PurePath(file_name).stem)} {place}"
        name = make_unique(re.sub(r"[\s!-/:-@\[-`{-~]+", "_", words.lower()).strip("_") or "data", names)
        layout.notes += [*notes, *sheet.notes]
        if not whole and not tables:
            layout.notes.append(TableNote("text_cut", {"characters": OPENING_CHARACTERS}))
        if sheet.is_hidden:
            layout.notes.append(TableNote("hidden_sheet", {"sheet": sheet.name}))
        tables.append(replace(_build_table(name, layout, likely_mark, locale), place=place))
    return TableFile(text, tuple(table for table in tables if table.info.columns))


def _load_within_limits(file_name: str, sheets: Iterable[Sheet]) -> list[tuple[Sheet, list[SheetRow]]]:
    loaded, cells = [], 0
    for sheet in sheets:
        kept: list[SheetRow] = []
        for row in sheet.rows:
            cells += len(row)
            if cells > MAX_CELLS or len(row) > MAX_COLUMNS:
                raise refuse_as_large(file_name)
            if row or (kept and kept[-1]):
                kept.append(row)
        if kept:
            loaded.append((sheet, kept))
    return loaded


def _format_text(sheets: list[tuple[Sheet, list[SheetRow]]]) -> tuple[str, bool]:
    """Return the sheets as text, and whether that text is whole."""
    lines, length = [], 0
    for sheet, rows in sheets:
        for row in chain([[], [f"## {sheet.name}"]] if sheet.name else [], rows):
            cells = (f"{cell} {getattr(cell, 'note', '')}".replace("|", r"\|") for cell in row)
            lines.append(" ".join(" | ".join(cells).split()) + (" (hidden row)" if _is_hidden(row) else ""))
            length += len(lines[-1]) + 1
            if length > MAX_CHARACTERS:
                opening = "\n".join(lines)[:OPENING_CHARACTERS].rsplit("\n", 1)[0].strip()
                return f"{opening}\n[The text stops here, and the file goes on.]", False
    return "\n".join(lines).strip(), True


def _is_hidden(cells: Sequence[str]) -> bool:
    return any(cells) and all(isinstance(cell, Cell) and cell.is_hidden for cell in cells if cell)


def _build_table(name: str, layout: Layout, likely_mark: str, locale: str) -> Table:
    from askhop.features.tables.totals import remove_totals  # It loads NumPy, which a text with no table does not need.

    sample = {cell for row in (*layout.title, layout.header, layout.units, *layout.rows[:500]) for cell in row}
    conventions = find_conventions(sample, likely_mark, locale)
    rows, notes = remove_totals(layout.rows, conventions.mark)
    hidden = list(map(_is_hidden, rows))
    notes += note_rows("hidden_rows", list(compress(rows, hidden))) + layout.notes
    if layout.header and (wide := [row for row in rows if len(row) > len(layout.header)]):
        notes.append(TableNote("wide_rows", {"count": len(wide), "row": " | ".join(wide[0])[:100]}))
    typed: list[TypedColumn] = []
    names: set[str] = set()
    own_columns = []
    for position, (heading, unit, *cells) in enumerate(
        zip_longest(layout.header, layout.units, *rows, fillvalue=""), 1
    ):
        if heading or any(cells):
            heading = make_unique(str(heading[:100]) or f"column{position}", names)
            own_columns.append(heading)
            first, *extra = type_column(heading, unit, cells, conventions)
            if any(remarks := [getattr(cell, "note", "") for cell in cells]):
                extra.append(keep_text(f"{heading}_note", remarks))
                first.notes += note_cells("cell_notes", heading, remarks, set(remarks) - {""})
            if _is_hidden(cells) and not all(compress(hidden, cells)):
                first.notes.append(TableNote("hidden_column", {"column": heading}))
            typed += [
                first,
                *(replace(e, column=replace(e.column, name=make_unique(e.column.name, names))) for e in extra),
            ]
    if any(hidden):
        typed.append(TypedColumn(Column(make_unique("hidden", names), "BOOLEAN"), list(map(str, hidden))))
    info = TableInfo(
        name,
        title=" / ".join(" ".join(filter(None, row)) for row in layout.title)[:300],
        columns=tuple(each.column for each in typed),
        row_count=len(rows),
        first_rows=tuple(zip(*([cell[:80] for cell in each.cells[:FIRST_ROWS]] for each in typed), strict=True)),
        notes=(*notes, *(note for each in typed for note in each.notes)),
    )
    return Table(info, pack_columns(each.cells for each in typed), tuple(own_columns))


def _split_csv(text: str) -> tuple[Iterator[SheetRow], str]:
    """Return the rows and the delimiter, which is "" for a single column."""
    text = _DECORATION.sub("", clean_text(text).replace("\r\n", "\n").replace("\r", "\n"))
    text = _PROTECTED.sub(r"\1\2", text) if '="' in text else text
    csv.field_size_limit(len(text) + 1)
    if declared := _DECLARED_DELIMITER.match(text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _find_delimiter(text[:50_000])
    return _trim_rows(_split_rows(text, delimiter or "\x1f"), delimiter), delimiter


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
    lines = [line.strip(" ") for line in sample.split("\n") if line.strip()]
    # One column of 12,50 or of 09:30:00, unless the first line names two.
    only_values = len(lines) > 1 and all(map(is_value, lines[1:-1] or lines[1:]))
    if only_values and ("," not in lines[0] or all(re.fullmatch(r"-?[\d.]+,\d\d", line) for line in lines)):
        return ""
    # Notes may outnumber the rows, so the longest run of lines with values is measured, and the line above it.
    has_values = [any(map(is_value, cells)) and len(cells) > 1 for cells in (re.split(r"[\t;|,]", n) for n in lines)]
    runs = [list(run) for is_data, run in groupby(range(len(lines)), has_values.__getitem__) if is_data]
    if len(run := max(runs, key=len, default=[])) > 2:
        sample = "\n".join(lines[max(run[0] - 1, 0) : run[-1] + 1])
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
