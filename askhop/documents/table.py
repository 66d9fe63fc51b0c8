"""A CSV file as lines of "column: value; ...", each of which makes sense alone."""

import csv
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import accumulate, zip_longest
from statistics import multimode

from askhop.documents.pages import MAX_CHARACTERS, Unreadable
from askhop.text.decoding import decode

LINE = 500
"""Short enough that a passage can always end where a line does."""
_SEP = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.I)
_NUMBER = re.compile(r"(?!(?:19|20)\d\d$)[-+$€£]?\d[\d.,]*%?")
"""Not a year, which may well name a column."""


def read_csv(data: bytes) -> str:
    text = decode(data)
    if len(text) > 2 * MAX_CHARACTERS:
        # Quotes and empty cells do not count, but they are hardly half of a file.
        raise Unreadable("document_long")
    csv.field_size_limit(len(text) + 1)
    if named := _SEP.match(text):
        text = text[named.end() :]
    delimiter = named[1] if named else _delimiter(text[:50_000])
    if not delimiter:
        return text
    rows = _rows(text, delimiter)
    titles, header = _heading(rows[:200])
    lines = [" ".join(filter(None, row)) for row in rows[:titles]]
    rows = rows[titles + bool(header) :]
    if header and len(rows) > 1 and (joined := _joined(header, rows[0], rows[1])):
        header, rows = joined, rows[1:]
    length = 0
    for row in rows:
        for line in _lines(header, row):
            length += len(line)
            if length > MAX_CHARACTERS:
                raise Unreadable("document_long")
            lines.append(line)
    return "\n".join(lines) if length else text


def _rows(text: str, delimiter: str) -> list[list[str]]:
    try:
        rows = list(csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        rows = list(_loose_rows(text.split("\n"), delimiter))
    return [cells for row in rows if any(cells := [" ".join(cell.split()) for cell in row])]


def _loose_rows(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """A stray quote spoils only its own line, rather than swallowing those below."""
    start = 0
    while start < len(lines):
        ahead = (f"{line}\n" for line in lines[start : start + 100])
        reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield next(reader)
            start += reader.line_num
        except csv.Error:
            yield [cell.strip().strip('"') for cell in lines[start].split(delimiter)]
            start += 1


def _delimiter(sample: str) -> str:
    """The one that gives the most rows of one width, or "" for a single column.

    csv.Sniffer is misled by titles and decimal commas.
    """
    for candidates in ("\t;|,", ":^~"):
        fits = {delimiter: _fit(_rows(sample, delimiter)) for delimiter in candidates}
        best = max(fits, key=fits.__getitem__)
        if fits[best][0]:
            return best
    return ""


def _fit(rows: list[list[str]]) -> tuple[int, int]:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if widths.total() < max(2, len(rows) / 3):
        return 0, 0
    return max((count, width) for width, count in widths.items())


def _heading(rows: list[list[str]]) -> tuple[int, list[str]]:
    """How many rows of titles come first, and the columns' names if a row gives them."""
    reaches = [max(place for place, cell in enumerate(row, 1) if cell) for row in rows]
    usual = max(multimode(reach for reach in reaches if reach > 1), default=1)
    for index, (row, reach) in enumerate(zip(rows, reaches, strict=True)):
        figures = any(_NUMBER.fullmatch(cell) for cell in row)
        if reach >= usual:
            return index, [] if figures else row
        # The last columns may have no name.
        if reach > max(2, usual / 2) and not re.search(r"\d\d", "".join(row)):
            return index, row
    return 0, []


def _joined(header: list[str], second: list[str], third: list[str]) -> list[str]:
    """The columns' names if the header goes on in a second row, as words above figures suggest."""
    above_figures = [bool(_NUMBER.fullmatch(below)) for cell, below in zip(second, third, strict=False) if cell]
    if not any(above_figures) or any(map(_NUMBER.fullmatch, second)):
        return []
    pairs = list(zip_longest(header, second, fillvalue=""))
    if not second[0] and all(above_figures):
        return [f"{name} ({unit})" if unit else name for name, unit in pairs]
    if all(second) and not all(group for group, _ in pairs[1:]):
        # A merged cell leaves its text in the first of its columns.
        labels = [group for group, _ in pairs]
        groups: Iterator[str] = accumulate(labels, lambda last, group: group or last)
        return [f"{group} {name}".strip() for group, (_, name) in zip(groups, pairs, strict=True)]
    return []


def _lines(header: list[str], row: list[str]) -> Iterator[str]:
    """A long row goes on in further lines, each led by its first cell."""
    cells = [(f"{name[:100]}: " if name else "", value) for name, value in zip_longest(header, row) if value]
    lead = "".join(cells[0])[:120]
    line = ""
    for label, value in cells:
        room = LINE - len(lead) - len(label) - 2
        for piece in textwrap.wrap(value, room) if len(value) > room else [value]:
            if len(line) + len(label) + len(piece) + 2 > LINE:
                yield line
                line = lead
            line += f"{'; ' if line else ''}{label}{piece}"
    yield line
