"""This module defines a typed table, packs its cells, and describes it to the model and to its sender."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, count, islice
from operator import itemgetter

from askhop.core.strings import clip
from askhop.core.translator import Failure, Translator

TEXT = "VARCHAR"

SheetRow = list[str]
"""A SheetRow holds cells as the file spells them. None has a tab or a line break, and the last is not empty."""

MAX_CHARACTERS = 2_000_000
"""The most text that is read of any file."""
MAX_CELLS = 3_000_000
MAX_COLUMNS = 1_000
MAX_TABLES = 100

MAX_NAMED_COLUMNS = 12
MAX_NOTES = 8
MAX_SUMMARIZED_TABLES = 8
_ON_WHOLE_FILE = ("failed_formulas", "values_only", "tables_cut")
SEE_THE_SOURCE = "The file's text has every cell as it stands, and python can open the original."
_FOR_THE_MODEL = {
    "unread_cells": (
        "{column}: cells that do not fit the column count as empty ({count:,}), such as “{value}”. "
        "{column}_text has them as written."
    ),
    "mixed_units": "{column} mixes units ({units}), so a plain sum would mislead. {column}_unit has each row's.",
    "marked_cells": (
        "{column}: figures with a mark count without it ({count:,}), such as “{value}”. "
        "{column}_text has them as written."
    ),
    "cell_notes": "{column}: cells have a comment or a link ({count:,}), such as {value}. {column}_note has them.",
    "hidden_rows": (
        "Rows that are hidden or filtered out in the sheet ({count:,}) count too, unless the column “hidden” is used "
        "to leave them out: {rows}"
    ),
    "pdf_table": (
        "This table was pieced together from the layout of the PDF (pages: {pages}), so check its figures against the "
        "pages."
    ),
}
"""The model's wording of these notes names what only a query sees, such as the columns that we add."""


@dataclass(frozen=True)
class Column:
    """A Column describes one column of a table."""

    name: str
    type: str
    """The type as DuckDB names it."""
    unit: str = ""
    """The mark that stood beside the figures, such as "€" or "%"."""
    nulls: int = 0
    categories: tuple[str, ...] = ()
    """All the values of a text column that has only a few."""


@dataclass(frozen=True)
class TableNote:
    """A TableNote tells of something that was left out or guessed. Its key is in the translations' [table] section."""

    key: str
    values: dict[str, str | int]


@dataclass(frozen=True)
class Sheet:
    """A Sheet is a grid of cells, which may hold several tables."""

    name: str
    rows: Iterable[SheetRow]
    is_hidden: bool = False
    notes: Sequence[TableNote] = ()


@dataclass(frozen=True)
class TableInfo:
    """A TableInfo is all that is known of a table without loading its rows."""

    name: str
    title: str
    """The lines above the header."""
    columns: tuple[Column, ...]
    row_count: int
    first_rows: tuple[tuple[str, ...], ...]
    notes: tuple[TableNote, ...]


@dataclass(frozen=True)
class Table:
    """A Table is a table's description together with its cells."""

    info: TableInfo
    data: bytes
    """The cells, as `pack_columns` gives them."""
    own_columns: tuple[str, ...] = ()
    """The names of the columns that the file itself has. Like `place`, they are for its sender, and are not stored."""
    place: str = ""
    """The table's sheet, if there are several, and its file, if that is within another."""


def refuse_as_large(file_name: str) -> Failure:
    return Failure("table_large", name=file_name, cells=MAX_CELLS, columns=MAX_COLUMNS, tables=MAX_TABLES)


def make_unique(name: str, taken: set[str]) -> str:
    """Return the name, with a number if it is taken, and add it to `taken`. Case is ignored, as in SQL."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    unique = next(candidate for candidate in candidates if candidate.lower() not in taken)
    taken.add(unique.lower())
    return unique


def rename_uniquely(table: Table, taken: set[str]) -> Table:
    return replace(table, info=replace(table.info, name=make_unique(table.info.name, taken)))


def pack_columns(columns: Iterable[Sequence[str]]) -> bytes:
    """Compress cells as one line for each column, with tabs between its cells. An empty cell is NULL."""
    return zlib.compress("\n".join(map("\t".join, columns)).encode())


def format_rows(table: Table) -> str:
    """Return the header and every row as text, with tabs between the cells."""
    columns = (map(itemgetter(1), re.finditer(r"([^\t]*)\t", f"{cells}\t")) for cells in unpack_columns(table.data))
    rows = islice(zip(*columns, strict=True), table.info.row_count)
    return "\n".join(map("\t".join, chain([[column.name for column in table.info.columns]], rows)))


def unpack_columns(data: bytes) -> list[str]:
    """Return one text for each column, with tabs between its cells."""
    return zlib.decompress(data).decode().split("\n")


class LinkedTables(dict[str, list[Table]]):
    """LinkedTables holds the tables of the linked files that a turn has read, by address."""


def format_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(round(abs(duration).total_seconds(), 3), 60)
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".rstrip("0").rstrip(".")


def quote_name(name: str) -> str:
    """Quote a table's or a column's name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def describe_table(table: TableInfo, *, with_rows: bool = True) -> str:
    """Describe a table's columns and notes to the model. `with_rows` adds its first rows and its categories."""
    columns = ", ".join(_describe_column(column, table.row_count, with_rows) for column in table.columns)
    lines = [f"Table {quote_name(table.name)}, {table.row_count} rows. Columns: {columns}"]
    if with_rows and table.title:
        lines.append(f"Above it: {table.title}")
    if with_rows and table.first_rows:
        lines.append("All rows:" if len(table.first_rows) == table.row_count else "First rows:")
        lines += map(" | ".join, table.first_rows)
    return "\n".join(lines + warn_of(table.notes))


def warn_of(notes: Sequence[TableNote]) -> list[str]:
    """Tell the model what was left out or guessed, and where it can see for itself."""
    lines = [f"Note: {line}" for line in _explain_notes(notes, Translator("en"), _FOR_THE_MODEL)]
    return [*lines, SEE_THE_SOURCE] if lines else []


def summarize_tables(tables: Sequence[Table], translate: Translator) -> tuple[list[str], list[str]]:
    """Give a file's sender lines on each table's size and headings, and lines on what was left out or guessed.

    A PDF is sent to be read, and its text is whole. So its tables are only named, and a query tells of their doubts.
    """
    sizes, doubts, printed_pages = [], [], defaultdict[str, list[str]](list)
    sheets = []
    for table in tables:
        if pages := [str(note.values["pages"]) for note in table.info.notes if note.key == "pdf_table"]:
            printed_pages[table.place] += pages
        else:
            sheets.append(table)
    for place, pages in printed_pages.items():
        in_order = sorted(set(pages), key=lambda span: [int(page) for page in span.split("–")])
        doubts.append(_add_place(place, translate("table.pdf_table", pages=", ".join(in_order))))
    # A note on the whole file goes with each of its tables, and is told once.
    on_file = (note for table in tables for note in table.info.notes if note.key in _ON_WHOLE_FILE)
    doubts += dict.fromkeys(translate(f"table.{note.key}", **note.values) for note in on_file)
    for position, table in enumerate(sheets[:MAX_SUMMARIZED_TABLES], 1):
        number = f"({position}) " if len(sheets) > 1 else ""
        size = translate("table.summary", rows=table.info.row_count, columns=len(table.own_columns))
        names = [name for name in table.own_columns if not re.fullmatch(r"column\d+", name)]
        shown = ", ".join(names if len(names) <= MAX_NAMED_COLUMNS else [*names[:MAX_NAMED_COLUMNS], "…"])
        sizes.append(number + _add_place(table.place, f"{size}: {shown}" if shown else size))
        added = {column.name for column in table.info.columns} - set(table.own_columns)
        own = [n for n in table.info.notes if n.key not in _ON_WHOLE_FILE and n.values.get("column") not in added]
        doubts += [number + line for line in _explain_notes(own, translate, {})]
    if len(sheets) > MAX_SUMMARIZED_TABLES:
        sizes.append(translate("table.more_tables", count=len(sheets) - MAX_SUMMARIZED_TABLES))
    return sizes, doubts


def _add_place(place: str, line: str) -> str:
    return f"{place} · {line}" if place else line


def _explain_notes(notes: Sequence[TableNote], translate: Translator, wording: Mapping[str, str]) -> list[str]:
    """Put notes into words: by `wording` where that has their key, and otherwise by the translations."""
    lines = [
        wording.get(note.key, "").format(**note.values) or translate(f"table.{note.key}", **note.values)
        for note in notes[:MAX_NOTES]
    ]
    if rest := notes[MAX_NOTES:]:
        columns = dict.fromkeys(str(note.values.get("column", "…")) for note in rest)
        lines.append(translate("table.more_notes", columns=clip(", ".join(columns), 300)))
    return lines


def _describe_column(column: Column, row_count: int, with_categories: bool) -> str:
    details = [f"in {column.unit}"] if column.unit else []
    if column.nulls:
        details.append(f"{column.nulls} NULL")
    if with_categories and column.categories and row_count > 2 * len(column.categories):
        details.append(", ".join("'" + category.replace("'", "''") + "'" for category in column.categories))
    typed_name = f"{quote_name(column.name)} {column.type.partition('(')[0]}"
    return f"{typed_name} ({'; '.join(details)})" if details else typed_name
