"""This module finds the tables in a sheet's rows, and tells each one's header from its title, data and remarks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise, takewhile, zip_longest
from statistics import multimode
from typing import NamedTuple

from askhop.features.tables.table_records import SheetRow, TableNote
from askhop.features.tables.values import is_date, is_missing, is_value

SAMPLE_ROWS = 60
MAX_HEADER_ROWS = 12
MAX_NAMED_ROWS = 8
_YEAR = re.compile(r"(19|20)\d\d\D*")


@dataclass
class Layout:
    """A Layout is one table's rows, sorted into title, header, units and data."""

    title: list[SheetRow]
    header: SheetRow
    """The headings, which are empty if the table has none."""
    rows: list[SheetRow]
    units: SheetRow = field(default_factory=list)
    notes: list[TableNote] = field(default_factory=list)


class Columns(NamedTuple):
    """Columns holds the positions of a table's columns, by what most of their cells are."""

    figures: set[int]
    dates: set[int]
    texts: set[int]

    @property
    def values(self) -> set[int]:
        return self.figures | self.dates


def find_tables(rows: list[SheetRow]) -> list[Layout]:
    tables: list[Layout] = []
    title: list[SheetRow] = []
    sections = list(_split_sections(rows))
    for section in sections:
        if section is not sections[-1] and _is_preamble(section):
            title += section
        else:
            tables += [_note_gaps(_tidy_rows(_find_header(part, title))) for part in _split_side_by_side(section)]
            title = []
    return tables


def find_columns(rows: list[SheetRow]) -> Columns:
    """Sort the columns by a sample of the rows. A lone cell is often a remark, so it counts only if all rows are."""
    sample = rows[:: len(rows) // (4 * SAMPLE_ROWS) + 1]
    found = Columns(set(), set(), set())
    for position, column in enumerate(zip_longest(*[r for r in sample if count_filled(r) > 1] or sample, fillvalue="")):
        cells = [cell for cell in column if not is_missing(cell)]
        values = list(filter(is_value, cells))
        if 2 * len(values) < len(cells):
            found.texts.add(position)
        elif values:
            (found.dates if 2 * sum(map(is_date, values[:9])) > len(values[:9]) else found.figures).add(position)
    return found


def count_filled(row: SheetRow) -> int:
    return len(row) - row.count("")


def get_cell(row: SheetRow, position: int) -> str:
    return row[position] if position < len(row) else ""


def trim_row(row: SheetRow) -> SheetRow:
    while row and not row[-1]:
        row.pop()
    return row


def note_rows(key: str, rows: list[SheetRow]) -> list[TableNote]:
    """Return a note that counts these rows and quotes the first and the last, or no note if there are none."""
    shown = rows if len(rows) <= MAX_NAMED_ROWS else [*rows[: MAX_NAMED_ROWS - 3], ["…"], *rows[-2:]]
    quoted = "; ".join(" | ".join(filter(None, row))[:80] for row in shown)
    return [TableNote(key, {"count": len(rows), "rows": quoted})] if rows else []


def _is_caption(row: SheetRow) -> bool:
    """Say whether a row is a title, or a detail such as "Account:, Savings"."""
    filled = [cell for cell in row if cell]
    return len(filled) == 1 or (len(filled) == 2 and filled[0].endswith((":", "：")) and not filled[1].endswith(":"))


def _is_preamble(section: list[SheetRow]) -> bool:
    """Say whether a section holds only captions, details, or the sparse titles of the next table's groups."""
    sparse = (row for row in section if not any(row[:1]) and 2 * count_filled(row) <= len(row) + 1)
    titles = [row for row in islice(sparse, MAX_HEADER_ROWS) if not any(map(is_value, row))]
    details = [row for row in section if not _is_caption(row) and row not in titles]
    if len(details) > 12 or any(count_filled(row) > 2 for row in details):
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
    first, recent = block[0], above[-SAMPLE_ROWS:]
    words, wider = _find_words(first), len(first) > max(map(len, recent))
    if len(block) < 2 or not words:
        return False
    if any(map(is_value, first)):
        return (wider and _is_preamble(above)) or (_has_series(first) and (wider or _has_years(block)))
    if first in above[:SAMPLE_ROWS]:
        return titled
    return wider or bool(words & (find_columns(recent).values | find_columns(block[1:SAMPLE_ROWS]).values))


def _find_words(row: SheetRow) -> set[int]:
    return {position for position, cell in enumerate(row) if not is_missing(cell) and not is_value(cell)}


def _split_side_by_side(rows: list[SheetRow]) -> list[list[SheetRow]]:
    """Split tables that stand side by side.

    An empty column parts two tables if they fill different rows or share a heading. It may be only a gap otherwise,
    or if the figures after it have no labels but those before it.
    """
    spans = _find_spans(rows)
    figures = find_columns(rows).figures if len(spans) > 1 else set()
    if spans[0][0] not in figures:
        for index in reversed([index for index, span in enumerate(spans) if index and span[0] in figures]):
            spans[index - 1] += spans.pop(index)
    if len(spans) > 1 and all(len(span) > 1 for span in spans):
        parts = [[trim_row(row[span[0] : span[-1] + 1]) for row in rows] for span in spans]
        bodies = [{n: row for n, row in enumerate(part) if row and not _is_caption(row)} for part in parts]
        headings = [set(next(iter(body.values()), ())) - {""} for body in bodies]
        if any(a.keys() != b.keys() for a, b in pairwise(bodies)) or any(a & b for a, b in pairwise(headings)):
            return [list(filter(None, part)) for part in parts]
    return [[row[spans[0][0] :] for row in rows] if spans[0][0] else rows]


def _find_spans(rows: list[SheetRow]) -> list[list[int]]:
    """Return the positions in each run of columns that are not empty."""
    used = {position for row in rows for position, cell in enumerate(row) if cell}
    return [list(span) for filled, span in groupby(range(max(used, default=0) + 1), used.__contains__) if filled]


def _note_gaps(table: Layout) -> Layout:
    """Name the empty columns that may part two tables. Kept as one, the tables lose nothing, whichever they are."""
    spans = _find_spans([table.header, *table.rows]) if "" in table.header or not table.header else []
    if starts := [right[0] for left, right in pairwise(spans) if len(left) > 1 and len(right) > 1]:
        names = ", ".join(get_cell(table.header, start)[:100] or f"column{start + 1}" for start in starts[:8])
        table.notes.append(TableNote("side_by_side", {"columns": names}))
    return table


def _find_header(rows: list[SheetRow], title: list[SheetRow]) -> Layout:
    start = _count_title_rows(rows)
    title, first, body = title + rows[:start], rows[start], rows[start + 1 :]
    columns = find_columns(body)
    if not any(map(is_value, first)) or _find_words(first) & columns.values or _has_years([first, *body[:9]]):
        return _extend_header(title, first, body, columns)
    shown: dict[str, str | int] = {"row": " | ".join(first)[:100]}
    if body and _has_series(first):
        return Layout(title, first, body, notes=[TableNote("guessed_header", shown)])
    return Layout(title, [], rows[start:], notes=[TableNote("no_header", shown)])


def _count_title_rows(rows: list[SheetRow]) -> int:
    # Any number of lines may stand above a table, but a list may also have a remark beside a few of its entries.
    lone = len(list(takewhile(lambda row: len(row) == 1, rows)))
    details = list(takewhile(lambda row: len(row) <= 2, rows))
    after = rows[len(details) :][:3]
    is_headed = len(after) == 3 and len(_find_words(after[0])) == len(after[0]) and min(map(len, after)) > 2
    if is_headed and find_columns(after[1:]).values - {0, 1} and 1 not in find_columns(details).values:
        lone = len(details)
    sample = rows[lone : lone + SAMPLE_ROWS]
    width = max(multimode(len(row) for row in sample if count_filled(row) > 1), default=1)
    is_list = len(sample) < 3 or 2 * sum(len(row) == 1 for row in sample) > len(sample)
    if width == 1 or (lone and is_list and len(rows) > 12):
        return 0
    for index, row in enumerate(sample):
        if _is_caption(row) and (row[0] or width > 2):
            continue
        # The last columns may have no name.
        is_above_data = any(len(below) >= width and any(map(is_value, below)) for below in sample[index + 1 :][:1])
        names_most = len(row) > width / 2 and not any(map(is_value, row)) and (len(row) > 2 or is_above_data)
        is_outdone = any(len(_find_words(below)) == len(set(below)) == width for below in sample[index + 1 :][:4])
        if len(row) >= width or (names_most and not (is_outdone and find_columns(sample).values)):
            return lone + (index if width > 2 else _skip_details(sample, index))
    return 0


def _skip_details(rows: list[SheetRow], start: int) -> int:
    """Return the index of a two-column table's header, above which a detail such as "Account, Savings" is as wide."""
    if find_columns(rows[start:][-3:]).values == {0, 1}:
        for index, (row, below) in enumerate(pairwise(rows[start : start + 12]), start):
            if all(map(is_value, below)):
                return start if any(map(is_value, row)) or count_filled(row) < 2 else index
    return start


def _is_period(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell)) or is_date(cell)


def _has_years(rows: list[SheetRow]) -> bool:
    """Say whether the first row's only figures are years or dates, above figures that are not."""
    periods = [list(map(_is_period, row)) for row in rows[:10]]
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


def _extend_header(title: list[SheetRow], header: SheetRow, rows: list[SheetRow], columns: Columns) -> Layout:
    """Take in the rows around a header: the titles of groups above it, and further names, units or details below."""
    levels, units, values = [header], list[str](), columns.values - {0}

    def has_headings(index: int) -> bool:
        cells = [cell for position in values if not is_missing(cell := get_cell(rows[index], position))]
        is_data = any(map(is_value, cells)) and not _has_years(rows[index : index + 10])
        return bool(cells) and not is_data and index < len(rows) - 1 and not is_date(rows[index][0])

    def is_unclear() -> bool:
        names = _name_columns(levels)
        is_unnamed = any(not get_cell(levels[-1], position) for position in values)
        return _has_repeats(names) or (is_unnamed and (len(levels) == 1 or not get_cell(levels[-1], 0)))

    while rows and rows[0] != header and has_headings(0) and is_unclear() and len(levels) < MAX_HEADER_ROWS:
        levels.append(rows.pop(0))
    is_blank = len(rows) > 1 and all(map(is_missing, rows[0]))  # A dash stands for no unit.
    if rows and (has_headings(0) or is_blank) and not rows[0][0] and _find_words(rows[0]) <= values:
        units = ["" if is_missing(unit) else unit.strip("()[]") for unit in rows.pop(0)]
    # Details of each column, such as its unit and its code, are mostly words. In a series they end at the first date.
    undated = len(list(takewhile(lambda row: not _is_period(row[0]), rows[:MAX_HEADER_ROWS])))
    is_series = 0 in columns.dates or (0 in columns.figures and undated < min(len(rows), MAX_HEADER_ROWS))
    wordy = list(filter(has_headings, range(undated))) if is_series or not header[0] else []
    end = undated if is_series else max(wordy, default=0) + 1
    details = rows[:end] if 2 * len(wordy) >= end > 1 else []
    above = list(takewhile(lambda row: len(row) > 1 and not row[0].endswith(":"), title[::-1]))
    title = title + levels[:-1]
    while above and _has_repeats(_name_columns(levels)):
        levels.insert(0, above.pop(0))
    kept = [row for row in rows[len(details) :] if row not in levels]
    return Layout(title, _name_columns(levels), kept, units, note_rows("remarks", details))


def _has_repeats(names: SheetRow) -> bool:
    return len(set(filter(None, names))) < count_filled(names)


def _name_columns(levels: list[SheetRow]) -> SheetRow:
    """Name each column by its lowest heading or, if those repeat, by the titles of its groups too."""
    paths: list[list[str]] = [[] for _ in range(max(map(len, levels)))]
    for level in levels:
        for position, path in enumerate(paths):
            # A merged cell leaves its text in the first of its columns.
            before = paths[position - 1] if position > 1 else []
            is_merged = level is not levels[-1] and before and before[:-1] == path
            path.append(get_cell(level, position) or (before[-1] if is_merged else ""))
    own = [[cell for cell in cells if cell] for cells in zip_longest(*levels, fillvalue="")]
    names = [cells[-1] if cells else "" for cells in own]
    if not _has_repeats(names):
        return names
    return [
        " ".join(dict.fromkeys(filter(None, path))) if name else "" for name, path in zip(names, paths, strict=True)
    ]


def _tidy_rows(table: Layout) -> Layout:
    """Leave out subheadings and footnotes, which hold no value, and join each wrapped line to its row."""
    columns, width = find_columns(table.rows), max(map(len, table.rows), default=0)
    key, footer = min(columns.dates, default=0), len(list(takewhile(lambda row: len(row) == 1, table.rows[::-1])))

    def has_figures(row: SheetRow) -> bool:
        return any(get_cell(row, position) for position in columns.figures)

    # Some statements give the amount on a payment's first line, and some on its last.
    firsts = [has_figures(row) for row in table.rows[: 4 * SAMPLE_ROWS] if get_cell(row, key) and count_filled(row) > 1]
    is_amount_first = 2 * sum(firsts) > len(firsts)
    # A row that has a name but no date yet, as in a list of tasks, stands alone. Wrapped names are many, and lone.
    is_name_wrapped = 3 * sum(count_filled(row) == 1 for row in table.rows) > len(table.rows)
    rows, remarks, joined = list[SheetRow](), list[SheetRow](), list[SheetRow]()
    for index, row in enumerate(table.rows):
        is_lone = width > 1 and count_filled(row) == 1 and not is_value(row[-1]) and not is_missing(row[-1])
        is_footnote = index >= len(table.rows) - footer and " " in row[0] and (width > 2 or len(row[0]) > 25)
        is_own_row = get_cell(row, key) or (any(row[:key]) and not is_name_wrapped)
        if is_lone and columns.values and (len(row) - 1 in columns.values or is_footnote):
            remarks.append(row)
        elif not (rows and columns.figures) or is_own_row or not any(get_cell(row, p) for p in columns.texts):
            rows.append(row)
        elif (not has_figures(row)) if is_amount_first else columns.dates and not has_figures(rows[-1]):
            rows[-1] = [
                f"{a} {b}" if a and b and a != b else a or b for a, b in zip_longest(rows[-1], row, fillvalue="")
            ]
            joined.append(row)
        else:
            rows.append(row)
    table.rows = rows
    table.notes += note_rows("remarks", remarks) + note_rows("joined_rows", joined)
    return table
