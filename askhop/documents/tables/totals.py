"""Takes out the rows that are no data, such as totals, which a sum would count twice."""

import re
from decimal import Decimal

from askhop.documents.tables.layout import SAMPLE_ROWS, Layout, count_filled, find_value_columns
from askhop.documents.tables.records import Note, Row
from askhop.documents.tables.values import is_date, is_missing, is_value, parse_number

_WORDS = (
    r"(?:grand |sub[- ]?|sous-)?total[es]?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal|totalt|summa|suma|soma|"
    r"somme|razem|celkem|toplam|yhteensä|итого?|всего|разом|المجموع|الإجمالي|average|mean|durchschnitt|moyenne"
)
_UNSPACED = "[合总總小共][计計]|总和|平均|합계|총계|소계"
_LABEL = re.compile(rf"\W*(?:{_WORDS}|{_UNSPACED})\W*", re.I)
_IN_LABEL = re.compile(rf"^(?:{_WORDS})\b|\b(?:{_WORDS})\W*$|{_UNSPACED}", re.I)


def remove_totals(table: Layout, decimal_mark: str) -> tuple[list[Row], list[Note]]:
    """The rows of data, and notes on the others.

    A label is not enough, since Total also sells petrol. The row must add up, or lack what the others have, or be last.
    """
    rows = [row for row in table.rows if row != table.header]
    sample = [row for row in rows[:SAMPLE_ROWS] if not _find_label(row)]
    values = find_value_columns(sample)
    dates = {place for place in values if any(is_date(_get_cell(row, place)) for row in sample)}
    width = max(map(len, sample), default=0)
    always_filled = {
        place for place in range(width) if 10 * sum(bool(_get_cell(r, place)) for r in sample) > 7 * len(sample)
    }
    descriptive = always_filled - (values - dates)
    sums = _Sums(sorted(values - dates), decimal_mark)
    kept: list[Row] = []
    totals: list[Row] = []
    remarks: list[Row] = []
    notes: list[Note] = []
    for index, row in enumerate(rows):
        label, remaining = _find_label(row), len(rows) - index - 1
        if (
            width > 1
            and count_filled(row) == 1
            and _is_remark(row, values, width, rows[index:][:9] if remaining < 9 else [])
        ):
            remarks.append(row)
            continue
        if label or (not remaining and len(kept) > 1):
            sparse = any(is_missing(cell := _get_cell(row, p)) or (p in dates and cell == label) for p in descriptive)
            adds_up = sums.match(row, kept) or (not index and sums.match_all(row, rows[1:]))
            exact = bool(_LABEL.fullmatch(label))
            dated = any(is_date(_get_cell(row, place)) for place in dates)
            closing = remaining < 4 and all(_find_label(r) or count_filled(r) == 1 for r in rows[index + 1 :])
            if label:
                is_total = not dated and (adds_up or sparse or (exact and closing)) and any(map(is_value, row))
            else:
                is_total = adds_up and not dated and any(is_missing(_get_cell(row, p)) for p in descriptive | {0})
            if is_total:
                totals.append(row)
                sums.start_group(kept)
                if exact and not adds_up and not totals[:-1]:
                    notes.append(Note("total_differs", {"row": _show_rows([row])}))
                continue
            if (exact and not dated) or (adds_up and len(kept) > 2):
                notes.append(Note("possible_total", {"row": _show_rows([row])}))
        kept.append(row)
    left_out = (("totals", totals), ("remarks", remarks))
    return kept, [Note(key, {"count": len(r), "rows": _show_rows(r)}) for key, r in left_out if r] + notes[:3]


class _Sums:
    """Running sums of the columns of figures, over all rows and over those since the last total."""

    def __init__(self, places: list[int], decimal_mark: str) -> None:
        self._places, self._mark = places, decimal_mark
        self._counted = 0
        self._all = dict.fromkeys(places, Decimal())
        self._before_group = dict(self._all)

    def match(self, row: Row, above: list[Row]) -> bool:
        self._catch_up(above)
        return any(
            (figure := self._read(row, place)) and figure in (total, total - self._before_group[place])
            for place, total in self._all.items()
        )

    def match_all(self, row: Row, others: list[Row]) -> bool:
        return _Sums(self._places, self._mark).match(row, others)

    def start_group(self, above: list[Row]) -> None:
        self._catch_up(above)
        self._before_group = dict(self._all)

    def _catch_up(self, rows: list[Row]) -> None:
        for place in self._places:
            self._all[place] += sum(self._read(row, place) for row in rows[self._counted :])
        self._counted = len(rows)

    def _read(self, row: Row, place: int) -> Decimal:
        cell = _get_cell(row, place)
        value = parse_number(cell, self._mark) or parse_number(cell, "," if self._mark == "." else ".")
        return Decimal(value.text if value else 0)


def _find_label(row: Row) -> str:
    """The row's first words, if they speak of a total. In a narrow row they may stand anywhere."""
    words = (cell for cell in row if cell and not cell[0].isdigit())
    first = next((cell for cell in words if any(map(str.isalpha, cell[:4]))), "")
    if len(first) <= 60 and _IN_LABEL.search(first):
        return first
    return next((cell for cell in row if len(cell) < 16 and _LABEL.fullmatch(cell)), "") if not row[0] else ""


def _is_remark(row: Row, values: set[int], width: int, ending: list[Row]) -> bool:
    """Whether a lone cell is a subheading or a footnote, and not a row that was left unfinished."""
    if is_value(row[-1]) or is_missing(row[-1]):
        return False
    is_footnote = bool(ending) and width > 2 and " " in row[-1] and all(count_filled(r) == 1 for r in ending)
    return len(row) - 1 in values or (is_footnote and bool(values))


def _get_cell(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def _show_rows(rows: list[Row]) -> str:
    shown = rows if len(rows) <= 3 else [*rows[:2], ["…"], rows[-1]]
    return "; ".join(" | ".join(filter(None, row))[:100] for row in shown)
