"""Reads a CSV file or a workbook into text and typed tables. It takes long, so call it in a child process."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import PurePath
from typing import NamedTuple
from unicodedata import normalize

from askhop.core.translator import Failure
from askhop.features.tables.columns import TypedColumn, find_conventions, type_column
from askhop.features.tables.layout import Layout, find_tables, trim_row
from askhop.features.tables.sheets import count_failed_formulas, format_cell, split_csv, split_workbook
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

MAX_CELLS = 3_000_000
MAX_COLUMNS = 1_000
MAX_TABLES = 100
OPENING_CHARACTERS = 50_000
"""How much text is kept of a file that has more than MAX_CHARACTERS. Its tables still hold every row."""
FIRST_ROWS = 5


class TableFile(NamedTuple):
    text: str
    """The rows as the file spells them, for reading and search. It is never longer than MAX_CHARACTERS."""
    tables: tuple[Table, ...]


def read_csv(file_name: str, text: str) -> TableFile:
    rows, delimiter = split_csv(text)
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    return _read_sheets(file_name, [("", False, rows)], "," if delimiter == ";" else ".")


def read_rows(file_name: str, rows: Iterable[Iterable[str]]) -> TableFile:
    return _read_sheets(file_name, [("", False, (trim_row(list(map(format_cell, row))) for row in rows))], ".")


def read_workbook(file_name: str, data: bytes) -> TableFile:
    """Reads xlsx, xlsm, xlsb, xls or ods."""
    from python_calamine import CalamineError, PasswordError

    try:
        failed = count_failed_formulas(data)
        notes = [TableNote("failed_formulas", {"count": failed})] if failed else []
        return _read_sheets(file_name, split_workbook(data), ".", notes)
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
    """`notes` are about the whole file, and go with its first table."""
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
    """The text, and whether it is whole."""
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
    for place, (heading, unit, *cells) in enumerate(columns, 1):
        if heading or any(cells):
            heading = make_unique(str(heading[:100]) or f"column{place}", names)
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
