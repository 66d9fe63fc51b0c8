"""This module finds a PDF's tables from where its words stand.

liteparse's Markdown may join two rows into one, miss a table or end it at a page's foot. So a row here is simply a
printed line with a value among its pieces, and a column is a strip of the page that such pieces share.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from liteparse import ParsedPage

from askhop.features.tables.layout import trim_row
from askhop.features.tables.table_records import SheetRow
from askhop.features.tables.values import is_currency, is_value
from askhop.features.tables.workbooks import format_cell

MIN_ROWS = 2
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
        return len(self.pieces) > 1 and any(is_value(piece.text) for piece in self.pieces)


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
    prose = [
        (block.bbox, block.text)
        for block in page.blocks or ()
        if block.bbox
        and block.text
        and len(block.text) > 200
        and sum(map(str.isdigit, block.text)) < len(block.text) / 20
    ]
    lines: list[Line] = []
    for item in sorted(page.text_items, key=lambda item: item.y + item.height / 2):
        x, y = item.x + item.width / 2, item.y + item.height / 2
        if item.text.strip() and not any(0 < x - box.x < box.width and 0 < y - box.y < box.height for box, _ in prose):
            if not lines or y - lines[-1].middle > 0.45 * min(item.height, lines[-1].height):
                lines.append(Line(y, item.height))
            lines[-1].pieces.append(Piece(item.x, item.x + item.width, item.text))
    for line in lines:
        line.pieces = [piece._replace(text=format_cell(mark(piece.text))) for piece in _join_pieces(line)]
    return lines, [Line(box.y, box.height, [Piece(box.x, box.x + box.width, mark(text))]) for box, text in prose]


def _join_pieces(line: Line) -> list[Piece]:
    """Join the pieces that touch, and a currency's sign to its figure, however far accounts set it apart."""
    joined: list[Piece] = []
    for piece in sorted(set(line.pieces)):
        gap = (piece.left - joined[-1].right) / (line.height or 1) if joined else 99
        if gap < 0.35 or (
            joined and len(joined[-1].text) == 1 and is_currency(joined[-1].text) and is_value(piece.text)
        ):
            last = joined.pop()
            piece = Piece(
                last.left if gap < 1 else piece.left, piece.right, f"{last.text}{' ' if gap > 0.1 else ''}{piece.text}"
            )
        joined.append(piece)
    return joined


def find_printed_tables(lines: list[Line], page: int) -> Iterator[PrintedTable]:
    """Yield a page's tables. One ends at a wide gap, or at a header: a line with words above the next row's values."""
    rows = [index for index, line in enumerate(lines) if line.is_row]
    table = None

    def is_near(index: int, heights: float) -> bool:
        return lines[index].middle - lines[index - 1].middle < heights * lines[index].height

    for last, index in pairwise([-1, *rows, len(lines)]):
        values = [
            piece for line in lines[index : index + 4] if line.is_row for piece in line.pieces if is_value(piece.text)
        ]
        heads = [
            above
            for above in range(max(last + 1, index - MAX_LINES_BETWEEN), index)
            if len(lines[above].pieces) > 1
            and sum(any(piece.overlap(value) > 0 for value in values) for piece in lines[above].pieces)
            > bool(table and len(lines[above].pieces) < 3)
            and all(is_near(below, 5) for below in range(above + 1, index + 1))
        ]
        between = range(last + 1, min(index + 1, len(lines)))
        if table and not heads and values and len(between) <= MAX_LINES_BETWEEN and all(is_near(n, 5) for n in between):
            table.body += lines[last + 1 : index + 1]
            continue
        if table:
            for below in range(last + 1, min([*heads, index])):
                if (
                    not is_near(below, 1.5)
                    or lines[below].pieces[0].left < lines[last].pieces[0].left - 1
                    or len(lines[below].pieces) > 1
                ):
                    break
                table.body.append(lines[below])
            yield table
        start, end = (heads[0], heads[-1] + 1) if heads else (index, index)
        table = PrintedTable(lines[start:end], lines[end : index + 1], [page])


def join_pages(tables: list[PrintedTable]) -> list[PrintedTable]:
    """Join each table to the one on the page before that it continues: by the same header, or the same columns."""
    joined: list[PrintedTable] = []
    for table in tables:
        before = [one for one in joined[-20:] if one.pages[-1] == table.pages[0] - 1]
        if earlier := next((one for one in reversed(before) if _continues(table, one)), None):
            earlier.body += table.body
            earlier.pages += table.pages
            joined.append(joined.pop(joined.index(earlier)))
        else:
            joined.append(PrintedTable(table.header, table.body[:], table.pages[:]))
    return [table for table in joined if sum(line.is_row for line in table.body) >= MIN_ROWS + (not table.header)]


def _continues(table: PrintedTable, earlier: PrintedTable) -> bool:
    if table.header:
        names, others = ({piece.text for line in one.header for piece in line.pieces} for one in (table, earlier))
        return 2 * len(names & others) > max(len(names), len(others)) and (names <= others or others <= names)
    own, known = (len(_find_columns(earlier.header, body)) for body in (table.body, earlier.body[-100:]))
    together = len(_find_columns(earlier.header, earlier.body[-100:] + table.body))
    return together == known <= own + 1 and known - 2 <= max(len(line.pieces) for line in table.body)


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


def joins_rows(markdown: str, tables: list[PrintedTable]) -> bool:
    """Say whether a page's Markdown has lost the break between two lines of one of its tables."""
    written = [line.replace("*", "") for line in markdown.splitlines()]
    for table in tables:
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
