"""A typed table, and how it is stored."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from operator import itemgetter

TEXT = "VARCHAR"

SheetRow = list[str]
"""Cells as the file spells them. None holds a tab or a line break, and the last is not empty."""

MAX_CHARACTERS = 2_000_000
"""The most text that is read of any file."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As DuckDB names it."""
    unit: str = ""
    """What stood beside the figures, such as "€" or "%"."""
    nulls: int = 0
    categories: tuple[str, ...] = ()
    """All the values of a text column that has only a few."""


@dataclass(frozen=True)
class TableNote:
    """Something that was left out or guessed, as a key of the catalogue's [table] section and its values."""

    key: str
    values: dict[str, str | int]


@dataclass(frozen=True)
class TableInfo:
    """All that is known of a table without loading its rows."""

    name: str
    title: str
    """The lines above the header."""
    columns: tuple[Column, ...]
    row_count: int
    first_rows: tuple[tuple[str, ...], ...]
    notes: tuple[TableNote, ...]


@dataclass(frozen=True)
class Table:
    info: TableInfo
    data: bytes
    """The cells, as `pack_columns` gives them."""


def make_unique(name: str, taken: set[str]) -> str:
    """The name, with a number if it is taken, which it is from then on. SQL ignores case."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    unique = next(candidate for candidate in candidates if candidate.lower() not in taken)
    taken.add(unique.lower())
    return unique


def rename_uniquely(table: Table, taken: set[str]) -> Table:
    return replace(table, info=replace(table.info, name=make_unique(table.info.name, taken)))


def pack_columns(columns: Iterable[Sequence[str]]) -> bytes:
    """One compressed line for each column, with tabs between its cells. An empty cell is NULL."""
    return zlib.compress("\n".join(map("\t".join, columns)).encode())


def format_rows(table: Table) -> str:
    """The header and every row, with tabs between the cells."""
    columns = (map(itemgetter(1), re.finditer(r"([^\t]*)\t", f"{cells}\t")) for cells in unpack_columns(table.data))
    rows = islice(zip(*columns, strict=True), table.info.row_count)
    return "\n".join(map("\t".join, chain([[column.name for column in table.info.columns]], rows)))


def unpack_columns(data: bytes) -> list[str]:
    """Each column's cells, with tabs between them."""
    return zlib.decompress(data).decode().split("\n")


class LinkedTables(dict[str, list[Table]]):
    """The tables of the linked files that a turn has read, by address."""
