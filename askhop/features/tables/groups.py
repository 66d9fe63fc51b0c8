"""Finds totals that only their figures give away, as "Housing" above "Rent" and "Power"."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from askhop.features.tables.table_records import SheetRow

MAX_GROUP = 200
# Small counts, as in a table of medals, often add up by chance.
MIN_TOTAL = 20


def find_group_totals(rows: Sequence[SheetRow], read: Callable[[SheetRow], Decimal]) -> list[SheetRow]:
    """The rows that add up those below them, or those above. `read` gives a row's figure in one column."""
    return _find_leading_totals(rows, read) or _find_leading_totals(rows[::-1], read)[::-1]


def _find_leading_totals(rows: Sequence[SheetRow], read: Callable[[SheetRow], Decimal]) -> list[SheetRow]:
    """A row may be the sum of the next by chance. So every row must be in a group, and two groups need several."""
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
