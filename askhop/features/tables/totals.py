"""This module takes out the rows that are not data, such as totals, which a sum would count twice."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Literal

from askhop.features.tables.layout import SAMPLE_ROWS, Layout, count_filled, find_value_columns
from askhop.features.tables.table_records import SheetRow, TableNote
from askhop.features.tables.values import is_date, is_missing, is_value, parse_number

LAST_ROWS = 4
"""The number of rows at a table's end that may be its summary."""
ROUNDING = Decimal("0.002")
"""The share by which a total may differ from the sum of its rounded parts."""

_WORDS = (
    r"(?:grand |sub[- ]?|sous-)?total[es]?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal|totalt|i alt|summa|suma|"
    r"soma|somme|razem|celkem|spolu|összesen|ukupno|toplam|yhteensä|jumlah|tổng(?: cộng)?|σύνολο|итого?|всего|разом|"
    r'общо|المجموع|الإجمالي|جمع|סה["״]?כ|कुल|รวม|average|mean|durchschnitt|moyenne'
)
_UNSPACED = re.compile("[合总總小共][计計]|总和|平均|합계|총계|소계")
_LABEL = re.compile(rf"\W*(?:{_WORDS}|{_UNSPACED.pattern})\W*", re.I)
_OPENS_WITH_LABEL = re.compile(rf"(?:{_WORDS})\b", re.I)
_SUBTOTAL = re.compile("sub[- ]?total|sous-total|zwischensumme|小[计計]|소계", re.I)
_BALANCE = re.compile(
    r"(?:opening|closing|beginning|starting|ending|previous) balance|(?:balance )?(?:brought|carried) forward|"
    r"balance (?:forward|[bc]/[fd])|(?:anfangs|end|schluss)saldo|(?:alter |neuer )?kontostand|"
    r"(?:saldo|solde) (?:ini[cz]iale?|initial|finale?|anterior)|(?:ancien|nouveau) solde|期[初末][余餘]|前月繰越",
    re.I,
)

TotalVerdict = Literal["data", "remark", "total", "total_differs", "possible_total"]

MAX_GROUP = 200
# Small counts, as in a table of medals, often add up by chance.
MIN_TOTAL = 20


def remove_totals(table: Layout, decimal_mark: str) -> tuple[list[SheetRow], list[TableNote]]:
    """Return the rows of data, and notes on the rows that were left out or are in doubt."""
    rows = [row for row in table.rows if row != table.header]
    shape = _measure_shape(rows[:SAMPLE_ROWS])
    kept: list[SheetRow] = []
    sums = _Sums(kept, shape.figures, decimal_mark)
    left_out: dict[str, list[SheetRow]] = {"totals": [], "remarks": []}
    doubts: list[TableNote] = []
    for index, row in enumerate(rows):
        verdict = _judge_row(rows, index, shape, sums)
        if verdict in ("data", "possible_total"):
            kept.append(row)
        elif verdict == "remark":
            left_out["remarks"].append(row)
        else:
            left_out["totals"].append(row)
            sums.end_group()
        if verdict in ("total_differs", "possible_total"):
            doubts.append(TableNote(verdict, {"row": _show_rows([row])}))
    for position in () if shape.dates else sorted(shape.figures):
        if found := _find_group_totals(kept, partial(sums.read, position=position)):
            doubts.append(TableNote("group_totals", {"count": len(found), "rows": _show_rows(found)}))
            break
    notes = [TableNote(key, {"count": len(own), "rows": _show_rows(own)}) for key, own in left_out.items() if own]
    return kept, notes + doubts[-3:]


@dataclass(frozen=True)
class _Shape:
    """A _Shape says what a row of data looks like. Its sets hold the positions of columns."""

    width: int
    figures: set[int]
    dates: set[int]
    descriptive: set[int]
    """The columns of words or dates that nearly every row fills."""


def _measure_shape(rows: list[SheetRow]) -> _Shape:
    sample = [row for row in rows if not _is_named_by(row, _find_label(row))]
    values = find_value_columns(sample)
    dates = {position for position in values if any(is_date(_get_cell(row, position)) for row in sample)}
    figures, width = values - dates, max(map(len, sample), default=0)
    if sample and not _has_only_figures(sample[0], figures):
        sample = [row for row in sample if not _has_only_figures(row, figures)]
    counts = [sum(bool(_get_cell(row, position)) for row in sample) for position in range(width)]
    filled = {position for position, count in enumerate(counts) if 10 * count > 7 * len(sample)}
    return _Shape(width, figures, dates, filled - figures)


class _Sums:
    """_Sums keeps running sums of the columns of figures, from the top and from each of the last totals."""

    def __init__(self, rows: list[SheetRow], positions: set[int], decimal_mark: str) -> None:
        """Start the sums. `rows` may grow, and is added up only when a row is compared with it."""
        self._rows, self._mark = rows, decimal_mark
        self._counted = self._group_start = 0
        self._zeros = dict.fromkeys(positions, Decimal())
        self._all = dict(self._zeros)
        self._at_totals = deque[dict[int, Decimal]](maxlen=50)

    @property
    def row_count(self) -> int:
        return len(self._rows)

    @property
    def follows_total(self) -> bool:
        return 0 < self._group_start == len(self._rows)

    def match(self, row: SheetRow, tolerance: Decimal = Decimal("1e-12")) -> list[bool]:
        """Say, for each of a row's figures, whether it equals one of the running sums."""
        self._catch_up()
        starts = self._zeros, *self._at_totals
        return [
            any(abs(total - start[position] - figure) <= tolerance * abs(figure) for start in starts)
            for position, total in self._all.items()
            if (figure := self.read(row, position))
        ]

    def match_others(self, row: SheetRow, others: list[SheetRow]) -> bool:
        return any(_Sums(others, set(self._all), self._mark).match(row))

    def end_group(self) -> None:
        self._catch_up()
        self._at_totals.append(dict(self._all))
        self._group_start = len(self._rows)

    def _catch_up(self) -> None:
        for position in self._all:
            self._all[position] += sum(self.read(row, position) for row in self._rows[self._counted :])
        self._counted = len(self._rows)

    def read(self, row: SheetRow, position: int) -> Decimal:
        cell = _get_cell(row, position)
        value = parse_number(cell, self._mark) or parse_number(cell, "," if self._mark == "." else ".")
        return Decimal(value.text if value else 0)


def _judge_row(rows: list[SheetRow], index: int, shape: _Shape, sums: _Sums) -> TotalVerdict:
    row, remaining = rows[index], len(rows) - index - 1
    if shape.width > 1 and count_filled(row) == 1 and _is_remark(row, shape, rows[index:] if remaining < 9 else []):
        return "remark"
    label, is_bare = _find_label(row), bool(shape.descriptive) and _has_only_figures(row, shape.figures)
    if not (label or is_bare or remaining < LAST_ROWS) or not any(map(is_value, row)):
        return "data"
    if _BALANCE.match(label):
        return "total" if shape.dates else "data"
    if label and not _is_named_by(row, label):
        return "possible_total" if sums.row_count > 1 and any(sums.match(row)) else "data"
    is_dated = any(is_date(_get_cell(row, position)) for position in shape.dates)
    if label and is_dated:
        # Total also sells petrol, and any row may repeat the one above it.
        if sums.row_count > 1 and any(matches := sums.match(row)):
            return "total" if all(matches) else "possible_total"
        return "possible_total" if not remaining and _LABEL.fullmatch(label) else "data"
    if label:
        return _judge_labelled(rows, index, label, shape, sums)
    if is_bare:
        # Where the others have only a date besides, this may be a second entry for one day.
        lacks_words = bool(shape.descriptive - shape.dates)
        if (lacks_words or sums.row_count > 1) and any(sums.match(row)):
            return "total"
        return "possible_total" if lacks_words or not remaining else "data"
    return "data" if is_dated or not index else _judge_ending(row, not remaining, shape, sums)


def _judge_labelled(rows: list[SheetRow], index: int, label: str, shape: _Shape, sums: _Sums) -> TotalVerdict:
    """Judge a row with a word for a total. It must also add up, lack what the others have, or close the table."""
    row, below = rows[index], rows[index + 1 : index + 1 + LAST_ROWS]
    if any(sums.match(row, ROUNDING)) or (not index and sums.match_others(row, rows[1:])):
        return "total"
    cells = {position: _get_cell(row, position) for position in shape.descriptive}
    is_sparse = any(is_missing(cell) or position in shape.dates for position, cell in cells.items())
    is_closing = len(below) < LAST_ROWS and all(_find_label(other) or count_filled(other) == 1 for other in below)
    is_exact = bool(_LABEL.fullmatch(label))
    if is_sparse or (is_exact and is_closing):
        return "total_differs" if is_exact and not sums.follows_total else "total"
    return "possible_total"


def _judge_ending(row: SheetRow, is_last: bool, shape: _Shape, sums: _Sums) -> TotalVerdict:
    """Judge one of the last rows, which has no date and no word for a total that we know."""
    missing = {position for position in shape.descriptive | {0} if is_missing(_get_cell(row, position))}
    has_words_for_date = any(any(map(str.isalpha, _get_cell(row, position))) for position in shape.dates)
    if has_words_for_date and missing and missing == shape.descriptive - shape.dates:
        return "total"
    if is_last and sums.row_count > (1 if missing else 2) and any(sums.match(row, ROUNDING)):
        return "total" if missing else "possible_total"
    return "possible_total" if has_words_for_date or (is_last and sums.follows_total) else "data"


def _find_label(row: SheetRow) -> str:
    """Return the first cell that speaks of a total or a balance, or an empty text."""
    for cell in row:
        is_short_text = 1 < len(cell) <= 60 and not (cell[-1].isdigit() and not cell[0].isalpha())
        if is_short_text and (
            _OPENS_WITH_LABEL.match(cell)
            or _LABEL.fullmatch(cell.rpartition(" ")[2])
            or _BALANCE.match(cell)
            or (not cell.isascii() and _UNSPACED.search(cell))
        ):
            return cell
    return ""


def _is_named_by(row: SheetRow, label: str) -> bool:
    """Say whether a label names its row. After other words, "Average" may be a rating and "Total" a category."""
    if not label:
        return False
    words_before = (cell for cell in row[: row.index(label)] if any(map(str.isalpha, cell)) and not is_value(cell))
    return not row[0] or not any(words_before) or bool(_SUBTOTAL.search(label))


def _has_only_figures(row: SheetRow, figures: set[int]) -> bool:
    return not row[0] and all(position in figures for position, cell in enumerate(row) if cell)


def _is_remark(row: SheetRow, shape: _Shape, ending: list[SheetRow]) -> bool:
    """Say whether a lone cell is a subheading or a footnote, and not a row that was left unfinished."""
    if is_value(row[-1]) or is_missing(row[-1]):
        return False
    values = shape.figures | shape.dates
    is_footnote = bool(ending) and shape.width > 2 and " " in row[-1] and all(count_filled(r) == 1 for r in ending)
    return len(row) - 1 in values or (is_footnote and bool(values))


def _get_cell(row: SheetRow, position: int) -> str:
    return row[position] if position < len(row) else ""


def _show_rows(rows: list[SheetRow]) -> str:
    shown = rows if len(rows) <= 3 else [*rows[:2], ["…"], rows[-1]]
    return "; ".join(" | ".join(filter(None, row))[:100] for row in shown)


def _find_group_totals(rows: Sequence[SheetRow], read: Callable[[SheetRow], Decimal]) -> list[SheetRow]:
    """Find totals that only their figures give away, such as "Housing" above "Rent" and "Power".

    They add up the rows below them, or those above. `read` gives a row's figure in one column.
    """
    return _find_leading_totals(rows, read) or _find_leading_totals(rows[::-1], read)[::-1]


def _find_leading_totals(rows: Sequence[SheetRow], read: Callable[[SheetRow], Decimal]) -> list[SheetRow]:
    """Find the rows that add up those below them.

    A row may be the sum of the next by chance. So every row must be in a group, and two groups must have several.
    """
    totals: list[SheetRow] = []
    sizes: list[int] = []
    rest = Decimal()
    for row in rows:
        if rest:
            rest -= read(row)
            sizes[-1] += 1
            if sizes[-1] > MAX_GROUP:
                return []
        elif rest := read(row):
            totals.append(row)
            sizes.append(0)
    telling = sum(size > 1 and abs(read(total)) >= MIN_TOTAL for total, size in zip(totals, sizes, strict=True))
    return totals if not rest and telling > 1 else []
