"""This module finds the tables in a sheet's rows, and tells each one's header from its title and its data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise, zip_longest
from statistics import multimode

from askhop.features.tables.table_records import SheetRow, TableNote
from askhop.features.tables.values import is_date, is_missing, is_value

SAMPLE_ROWS = 60
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass
class Layout:
    """A Layout is one table's rows, sorted into title, header, units and data."""

    title: list[SheetRow]
    header: SheetRow
    """The headings, which are empty if the table has none."""
    rows: list[SheetRow]
    units: SheetRow = field(default_factory=list)
    notes: list[TableNote] = field(default_factory=list)


def find_tables(rows: list[SheetRow]) -> list[Layout]:
    tables: list[Layout] = []
    title: list[SheetRow] = []
    sections = list(_split_sections(rows))
    for section in sections:
        if section is not sections[-1] and _is_preamble(section):
            title += section
        else:
            tables += [_find_header(part, title) for part in _split_side_by_side(section)]
            title = []
    return tables


def find_value_columns(rows: list[SheetRow]) -> set[int]:
    """Return the positions of the columns that hold mostly figures, dates or times."""
    columns = ([c for c in column if not is_missing(c)] for column in zip_longest(*rows[:SAMPLE_ROWS], fillvalue=""))
    return {position for position, cells in enumerate(columns) if cells and 2 * sum(map(is_value, cells)) >= len(cells)}


def count_filled(row: SheetRow) -> int:
    return len(row) - row.count("")


def _is_caption(row: SheetRow) -> bool:
    """Say whether a row is a title, or a detail such as "Account:, Savings"."""
    filled = [cell for cell in row if cell]
    return len(filled) == 1 or (len(filled) == 2 and filled[0].endswith((":", "：")) and not filled[1].endswith(":"))


def _is_preamble(section: list[SheetRow]) -> bool:
    details = [row for row in section if not _is_caption(row)]
    if len(section) > 12 or any(count_filled(row) > 2 for row in details):
        return False
    return len(details) < 2 or not all(is_value(row[-1]) and not is_date(row[-1]) for row in details[1:])


def _split_sections(rows: list[SheetRow]) -> Iterator[list[SheetRow]]:
    """Split a sheet at its empty rows. An empty row ends a table only where another header follows it."""
    section: list[SheetRow] = []
    captions: list[SheetRow] = []
    for block in (list(group) for filled, group in groupby(rows, bool) if filled):
        start = next((index for index, row in enumerate(block) if not _is_caption(row)), None)
        if start is None:
            captions += block
            continue
        if section and _starts_table(block[start:], section, titled=bool(captions or start)):
            yield section
            section = []
        section += captions + block
        captions = []
    if section := section + captions:
        yield section


def _starts_table(block: list[SheetRow], above: list[SheetRow], titled: bool) -> bool:
    first = block[0]
    words = {position for position, cell in enumerate(first) if not is_missing(cell) and not is_value(cell)}
    if len(block) < 2 or not words:
        return False
    if any(is_value(cell) for cell in first):
        wider = len(first) > max(map(len, above[-SAMPLE_ROWS:]))
        return (wider and _is_preamble(above)) or (_has_series(first) and (titled or wider or _has_years(block)))
    if first in above[:SAMPLE_ROWS]:
        return titled
    recent = above[-SAMPLE_ROWS:]
    wider = len(first) > max(map(len, recent))
    return wider or bool(words & (find_value_columns(recent) | find_value_columns(block[1:])))


def _split_side_by_side(rows: list[SheetRow]) -> list[list[SheetRow]]:
    """Split tables that stand side by side.

    An empty column parts two tables if they differ in length or share a heading. Otherwise it is only a gap.
    """
    used = {position for row in rows for position, cell in enumerate(row) if cell}
    spans = [list(span) for filled, span in groupby(range(max(used) + 1), used.__contains__) if filled]
    if len(spans) > 1 and all(len(span) > 1 for span in spans):
        parts = [[cells for row in rows if (cells := trim_row(row[span[0] : span[-1] + 1]))] for span in spans]
        bodies = [[row for row in part if not _is_caption(row)] or part for part in parts]
        if any(len(left) != len(right) or set(left[0]) & set(right[0]) - {""} for left, right in pairwise(bodies)):
            return parts
    return [[row[min(used) :] for row in rows] if min(used) else rows]


def trim_row(row: SheetRow) -> SheetRow:
    while row and not row[-1]:
        row.pop()
    return row


def _find_header(rows: list[SheetRow], title: list[SheetRow]) -> Layout:
    start = _count_title_rows(rows[:SAMPLE_ROWS])
    title, first, body = title + rows[:start], rows[start], rows[start + 1 :]
    if not any(map(is_value, first)):
        return _join_second_header(Layout(title, first, body))
    over_values = [first[position] for position in find_value_columns(body) if position < len(first)]
    if any(not is_missing(cell) and not is_value(cell) for cell in over_values) or _has_years([first, *body[:9]]):
        return _join_second_header(Layout(title, first, body))
    shown: dict[str, str | int] = {"row": " | ".join(first)[:100]}
    if body and _has_series(first):
        return Layout(title, first, body, notes=[TableNote("guessed_header", shown)])
    return Layout(title, [], rows[start:], notes=[TableNote("no_header", shown)])


def _count_title_rows(rows: list[SheetRow]) -> int:
    width = max(multimode(len(row) for row in rows if count_filled(row) > 1), default=1)
    if width == 1 or 2 * sum(len(row) == 1 for row in rows[1:]) > len(rows) > 12:
        width = min(width, len(rows[0]))
    for index, row in enumerate(rows):
        if width > 1 and _is_caption(row) and (row[0] or width > 2):
            continue
        # The last columns may have no name.
        is_above_data = any(len(below) >= width and any(map(is_value, below)) for below in rows[index + 1 : index + 2])
        names_most = len(row) > width / 2 and not any(map(is_value, row)) and (len(row) > 2 or is_above_data)
        if len(row) >= width or names_most:
            return index if width > 2 else _skip_details(rows, index)
    return 0


def _skip_details(rows: list[SheetRow], start: int) -> int:
    """Return the index of a two-column table's header, above which a detail such as "Account, Savings" is as wide."""
    if find_value_columns(rows[start:][-3:]) == {0, 1}:
        for index, (row, below) in enumerate(pairwise(rows[start : start + 12]), start):
            if all(map(is_value, below)):
                return start if any(map(is_value, row)) or count_filled(row) < 2 else index
    return start


def _has_years(rows: list[SheetRow]) -> bool:
    """Say whether the first row's only figures are years or dates, above figures that are not."""
    periods = [[bool(_YEAR.fullmatch(cell)) or is_date(cell) for cell in row] for row in rows[:10]]
    positions = [position for position, cell in enumerate(rows[0]) if is_value(cell)]
    below = [row[position] for row in periods[1:] for position in positions if position < len(row)]
    return all(periods[0][position] for position in positions) and 2 * sum(below) < len(below)


def _has_series(row: SheetRow) -> bool:
    """Say whether a row's figures rise or fall from left to right, as sizes and years do."""
    figures = [cell for cell in row if is_value(cell)]
    if len(figures) < 2 or is_value(row[0]) or not all(re.fullmatch(r"\d+(\.5)?", cell) for cell in figures):
        return False
    steps = [float(right) - float(left) for left, right in pairwise(figures)]
    return all(step > 0 for step in steps) or set(steps) == {-1}


def _join_second_header(table: Layout) -> Layout:
    """Join a second row to the header, if it has units below the names, or names below their groups."""
    if len(table.rows) < 2 or any(map(is_value, table.rows[0])):
        return table
    upper, lower, body = table.header, table.rows[0], table.rows[1:]
    values = find_value_columns(body)
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    words = {position for position, (above, cell) in enumerate(pairs) if not is_missing(cell) and cell != above}
    if not words & values or (words == {0} and len(lower) == 1):
        return table
    repeats = len(set(filter(None, upper))) < count_filled(upper)
    if repeats or any(not pairs[position][0] for position in words - {0}):
        # A merged cell leaves its text in the first of its columns.
        groups = list(accumulate((group for group, _ in pairs), lambda last, group: group or last, initial=""))[1:]
        names = [name or group for group, name in pairs]
        if len(set(names)) < len(names):
            names = [
                name if name == group else f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)
            ]
        return Layout([*table.title, upper], names, body)
    if words <= values:
        return Layout(table.title, upper, body, ["" if is_missing(unit) else unit.strip("()[]") for unit in lower])
    return table
