"""This module finds a PDF's tables from where its words stand.

liteparse's Markdown may join two rows into one, miss a table or end it at a page's foot. So a row here is simply a
printed line with a value among its pieces, and a column is a strip of the page that such pieces share.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from statistics import mode
from typing import NamedTuple

from liteparse import ParsedPage, TextItem, WordBox

from askhop.features.tables.layout import trim_row
from askhop.features.tables.table_records import SheetRow
from askhop.features.tables.values import is_currency, is_missing, is_value
from askhop.features.tables.workbooks import format_cell

MIN_ROWS = 2
CELL_GAP = 1.5
"""A gap of more than so many letters' widths parts two cells. A typewriter's space is as wide as one."""
MAX_LINES_BETWEEN = 8
"""The most lines with no value, such as those of a wrapped description, that stand between two rows of one table."""


class Piece(NamedTuple):
    """A Piece is a run of words on one line, or a column's strip."""

    left: float
    right: float
    text: str = ""

    def overlap(self, other: "Piece") -> float:
        """Return the width that two pieces share, which is negative if there is a gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)


@dataclass(eq=False)
class Line:
    """A Line is one printed line. `middle` is its distance from the top of the page."""

    middle: float
    height: float
    pieces: list[Piece] = field(default_factory=list)

    @property
    def is_row(self) -> bool:
        return any(is_value(piece.text) or is_missing(piece.text) for piece in self.pieces) and len(self.pieces) > 1


@dataclass
class PrintedTable:
    """A PrintedTable holds the lines of one table, which may run over several pages."""

    header: list[Line]
    body: list[Line]
    pages: list[int]

    def split(self) -> list[SheetRow]:
        """Return the cells of each line."""
        columns, rows = _find_columns(self.header, self.body), []
        for line in (*self.header, *self.body):
            cells = [""] * len(columns)
            for piece in line.pieces:
                position = max(range(len(columns)), key=lambda position: piece.overlap(columns[position]))
                cells[position] = f"{cells[position]} {piece.text}".strip()
            rows.append(trim_row(cells))
        return rows


def read_lines(page: ParsedPage, mark: Callable[[str], str]) -> tuple[list[Line], list[Line]]:
    """Return a page's lines, and apart from them its paragraphs of prose. `mark` marks a text's raised digits."""
    turns = round(mode([item.rotation for item in page.text_items] or [0]) / 90) % 4
    long = ((block.bbox, block.text) for block in page.blocks or () if block.bbox and len(block.text or "") > 200)
    prose = [(box, text) for box, text in long if text and not turns and sum(map(str.isdigit, text)) < len(text) / 20]
    placed = []
    for item in (cell for run in page.text_items for cell in _split_run(run)):
        x, y, width, height = item.x + item.width / 2, item.y + item.height / 2, item.width, item.height
        if item.text.strip() and not any(0 < x - box.x < box.width and 0 < y - box.y < box.height for box, _ in prose):
            for _ in range(turns):  # A wide table is often printed sideways.
                x, y, width, height = y, -x, height, width
            placed.append((y, height, Piece(x - width / 2, x + width / 2, format_cell(mark(item.text)))))
    lines: list[Line] = []
    for y, height, piece in sorted(placed):
        if not lines or y - lines[-1].middle > 0.45 * min(height, lines[-1].height):
            lines.append(Line(y, height or 1))
        lines[-1].pieces.append(piece)
    for line in lines:
        line.pieces = _join_pieces(line)
    return lines, [Line(box.y, box.height, [Piece(box.x, box.x + box.width, mark(text))]) for box, text in prose]


def _split_run(run: TextItem) -> Sequence[TextItem | WordBox]:
    """Split a run of words at gaps far wider than a space. liteparse joins a column's longest cell to the next."""
    if len(run.words) < 2:
        return [run]
    # Only the distance in the direction of the line is positive, whichever way that runs.
    gaps = [
        max(b.x - a.x - a.width, a.x - b.x - b.width, b.y - a.y - a.height, a.y - b.y - b.height)
        for a, b in pairwise(run.words)
    ]
    letter = (max(run.width, run.height) - sum(gaps)) / sum(len(word.text) for word in run.words)
    cuts = [position for position, gap in enumerate(gaps, 1) if gap > CELL_GAP * letter]
    if not cuts:
        return [run]
    return [_enclose(run.words[start:end]) for start, end in pairwise([0, *cuts, len(run.words)])]


def _enclose(words: list[WordBox]) -> WordBox:
    left, top = min(word.x for word in words), min(word.y for word in words)
    right, bottom = max(word.x + word.width for word in words), max(word.y + word.height for word in words)
    return WordBox(" ".join(word.text for word in words), left, top, right - left, bottom - top)


def _join_pieces(line: Line) -> list[Piece]:
    """Join the pieces that touch, and a currency's sign to its figure, however far accounts set it apart."""
    first, *rest = sorted(set(line.pieces))
    joined = [first]
    for piece in rest:
        last = joined[-1]
        gap = (piece.left - last.right) / line.height
        if gap < 0.35 or (len(last.text) == 1 and is_currency(last.text) and is_value(piece.text)):
            text = f"{last.text} {piece.text}" if gap > 0.1 else last.text + piece.text
            joined[-1] = Piece(last.left if gap < 1 else piece.left, piece.right, text)
        else:
            joined.append(piece)
    return joined


def find_printed_tables(lines: list[Line], page: int) -> list[PrintedTable]:
    """Return a page's tables. One ends at a wide gap, or at a header: a line with words above the next values."""
    tables: list[PrintedTable] = []

    def count_near(indexes: range, heights: float) -> int:
        """Count these lines up to the first that is far below the line above it."""
        return len(
            list(takewhile(lambda n: lines[n].middle - lines[n - 1].middle < heights * lines[n].height, indexes))
        )

    for last, index in pairwise([-1, *(index for index, line in enumerate(lines) if line.is_row), len(lines)]):
        values = [piece for line in lines[index : index + 4] for piece in line.pieces if is_value(piece.text)]
        reach = count_near(range(index, max(last, index - MAX_LINES_BETWEEN, 0), -1), 5) if index < len(lines) else 0
        heads = [n for n in range(max(index - reach, last + 1), index) if _is_header(lines[n], values)]
        if tables and not heads and reach == index - last:
            tables[-1].body += lines[last + 1 : index + 1]
            continue
        if tables:  # The last row's description may wrap too.
            below = lines[last + 1 :][: count_near(range(last + 1, min([*heads, index])), 1.5)]
            tables[-1].body += takewhile(lambda line: len(line.pieces) == 1, below)
        end = max(heads, default=index - 1) + 1
        start = end - 1 - count_near(range(end - 1, heads[0], -1), 2.5) if heads else end
        tables.append(PrintedTable(lines[start:end], lines[end : index + 1], [page]))
    return tables[:-1]


def _is_header(line: Line, values: list[Piece]) -> bool:
    return len(line.pieces) > 1 and any(piece.overlap(value) > 0 for piece in line.pieces for value in values)


def join_pages(tables: list[PrintedTable]) -> list[PrintedTable]:
    """Join each table to the one that it continues: by the same header, or by the same columns on the next page."""
    joined: list[PrintedTable] = []
    for table in tables:
        before = [one for one in joined[-20:] if 0 < table.pages[0] - one.pages[-1] <= 1 + bool(table.header)]
        if earlier := next((one for one in reversed(before) if _continues(table, one)), None):
            earlier.body += table.body
            earlier.pages += table.pages
            joined.append(joined.pop(joined.index(earlier)))
        else:
            joined.append(PrintedTable(table.header, table.body[:], table.pages[:]))
    return [table for table in joined if sum(line.is_row for line in table.body) >= MIN_ROWS + (not table.header)]


def _continues(table: PrintedTable, earlier: PrintedTable) -> bool:
    if table.header:
        return bool(_spell_header(table) & _spell_header(earlier))
    own, known = (len(_find_columns(earlier.header, body)) for body in (table.body, earlier.body[-100:]))
    together = len(_find_columns(earlier.header, earlier.body[-100:] + table.body))
    return together == known <= own + 1 and known - 2 <= max(len(line.pieces) for line in table.body)


def _spell_header(table: PrintedTable) -> set[str]:
    """Return the letters of each of a header's main lines."""
    width = min(3, max((len(line.pieces) for line in table.header), default=0))
    lines = (line.pieces for line in table.header if len(line.pieces) >= width)
    return {"".join(piece.text for piece in pieces).replace(" ", "") for pieces in lines}


def _find_columns(header: list[Line], body: list[Line]) -> list[Piece]:
    """Return the columns' strips, from the left. A piece that spans two, as a total's label may, widens neither."""
    columns: list[Piece] = []
    pieces = sorted((piece for line in body if line.is_row for piece in line.pieces), key=lambda p: p.right - p.left)
    for piece in pieces:
        shared = [column for column in columns if piece.overlap(column) > 0]
        if len(shared) < 2:
            columns = [column for column in columns if column not in shared]
            columns.append(Piece(min(p.left for p in (piece, *shared)), max(p.right for p in (piece, *shared))))
    # A heading with nothing below it has an empty column, unless it is only aligned otherwise than its neighbour.
    headings = max((line.pieces for line in header), key=len, default=[])
    for heading in headings:
        nearest = max(columns, key=heading.overlap)
        if heading.overlap(nearest) <= 0 and max(headings, key=nearest.overlap) != heading:
            columns.append(heading)
    return sorted(columns)


def loses_layout(markdown: str, tables: list[PrintedTable]) -> bool:
    """Say whether a page's Markdown has lost the break between two rows or cells, or the place of a figure."""
    written = [line.replace("*", "") for line in markdown.splitlines()]
    for table in tables:
        for row in table.split() if table.header else ():
            # Without the empty cell beside it, a payment in would read as a payment out.
            own = [line for line in written if all(cell in line for cell in row)]
            if "" in row[1:] and is_value(row[-1]) and not any(line.count("|") > len(row) for line in own):
                return True
            if own and all(1 < line.count("|") <= len(row) for line in own):
                return True
        rows = [*table.header[-1:], *(line for line in table.body if line.is_row)]
        for above, below in pairwise(rows):
            texts = [piece.text for piece in (*above.pieces, *below.pieces)]
            if any(all(line.count(text) >= texts.count(text) for text in texts) for line in written):
                return True
    return False


def write_lines(lines: list[Line], tables: list[PrintedTable]) -> str:
    """Write a page line by line, with bars between the cells of its tables, and each empty cell in its place."""
    written = {line: " ".join(piece.text for piece in line.pieces) for line in lines}
    for table in tables:
        rows = table.split()
        for line, row in zip((*table.header, *table.body), rows, strict=True):
            written[line] = f"| {' | '.join(row + [''] * (max(map(len, rows)) - len(row)))} |"
    return "\n".join(written[line] for line in sorted(lines, key=lambda line: line.middle))
