"""This module finds totals, which a sum would count twice. A label may raise a doubt. Only arithmetic proves one.

Figures also add up by chance, so each match is weighed. Its evidence is the number of digits that agree: 3 = 1 + 2 has
almost none, and 1154 = 770 + 384 about three. It takes more to be sure in a longer table, which has more chances.
"""

import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, filterfalse, product, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askhop.features.tables.layout import Columns, find_columns, get_cell, note_rows
from askhop.features.tables.table_records import SheetRow, TableNote
from askhop.features.tables.values import count_seconds, is_date, is_value, parse_duration, parse_number, parse_time

SURE = 2.5
"""The digits of evidence, beyond those of the table's length, that prove a total: about 300 to 1."""
LIKELY = 1.5
"""The digits of evidence that raise a doubt."""
MAX_SEARCHED_ROWS = 10_000
"""In a longer table, only the rows that stand out by their words or size are compared with every run before them."""
LAST = 8
"""The number of rows at a table's end that may be its summary."""
MAX_GROUP = 100
MAX_FIGURES = 40

_WORDS = (
    r"(?:grand |sub[- ]?|sous-)?total[eist]?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal|i alt|summa|suma|"
    r"soma|somme|razem|celkem|spolu|összesen|ukupno|toplam|yhteensä|jumlah|tổng(?: cộng)?|σύνολο|итого?|всего|разом|"
    r'общо|المجموع|الإجمالي|جمع|סה["״]?כ|कुल|รวม|average|mean|durchschnitt|moyenne'
)
_TOTAL = re.compile(rf"^\W*(?:{_WORDS})(?!\w)|\b(?:{_WORDS})[\W\d]*$|[合总總小共][计計]|总和|平均|합계|총계|소계", re.I)
_BALANCE = re.compile(
    r"(?:opening|closing|beginning|starting|ending|previous|new) balance|(?:balance )?(?:brought|carried) forward|"
    r"balance (?:forward|[bc]/[fd])|(?:anfangs|end|schluss)saldo|(?:alter |neuer )?kontostand|"
    r"(?:saldo|solde) (?:ini[cz]iale?|initial|finale?|anterior)|(?:ancien|nouveau) solde|期[初末][余餘]|前月繰越",
    re.I,
)

Figures = NDArray[np.float64]
"""Figures has a row for each of a table's, and counts each column in steps of its own finest unit."""


class Match(NamedTuple):
    """A Match is a row whose figures are the sums of other rows. Rows are given by their indexes."""

    row: int
    parts: Sequence[int]
    evidence: float


Search = Callable[[Figures, list[int]], list[Match]]
"""A Search finds the matches among these rows, read in this order."""


class Signs(NamedTuple):
    """Signs holds the rows whose words say something of whether they are totals."""

    dated: set[int]
    balances: set[int]
    marked: set[int]
    """The rows that stand out, by a word for a total or by the words that they lack. They need less evidence."""
    doubtful: set[int]
    """The rows that are in doubt whatever their figures."""


def remove_totals(rows: list[SheetRow], decimal_mark: str) -> tuple[list[SheetRow], list[TableNote]]:
    """Return the rows of data, and notes on the rows that were left out or are in doubt."""
    columns = find_columns(rows)
    figures = _read_figures(rows, sorted(columns.figures)[:MAX_FIGURES], decimal_mark)
    order = live = [int(index) for index in np.flatnonzero(figures.any(axis=1))]
    dated, balances, marked, doubts = _read_signs({index: rows[index] for index in live}, columns)
    totals, anyone = set[int](), set(live)
    if len(live) > MAX_SEARCHED_ROWS:
        anyone = marked | set(np.argpartition(abs(figures), -MAX_GROUP, axis=0)[-MAX_GROUP:].ravel().tolist())
    chance = math.log10(len(live) or 1)

    def find_needed(row: int) -> float:
        """Return the evidence that raises a doubt. A table's last rows are few, so they have few chances."""
        return LIKELY + (min(chance, 1) if row in live[-LAST:] else chance + 0.5)

    whole = partial(_match_whole, marked=marked)
    outstanding, others = (partial(_match_runs, searched=tried, marked=marked) for tried in (marked, anyone))
    # The surest searches go first, as a match by chance would hide a row from the sums that follow it. A step of -1
    # reads upwards, for totals above their rows, and the last step of 1 finds the totals of subtotals.
    less_sure: list[Search] = [_match_groups, others]
    searches: list[tuple[Search, int]] = [(whole, 1), (outstanding, 1), (outstanding, -1)]
    searches += [*product(less_sure, [1, -1, 1]), (whole, 1)]
    for search, step in searches:
        matches = search(figures, order[::step])
        surprise = _weigh_together(matches, len(order))
        covers_all = len({index for match in matches for index in (match.row, *match.parts)}) == len(order)
        is_outline = covers_all and sum(len(m.parts) > 1 and abs(figures[m.row]).max() >= 10 for m in matches) > 1
        for row, parts, evidence in matches:
            if row in dated:  # Total also sells petrol, and a transfer may well equal the payments before it.
                is_sure = row in marked and (evidence >= SURE or (covers_all and len(parts) > 1))
            else:
                is_sure = row in marked or evidence >= chance + SURE or (covers_all and surprise >= SURE + 1)
            proven = {row, *parts[:1]}  # A closing balance that adds up proves the opening one too.
            totals |= proven if proven <= balances else {row} if is_sure else set()
            if row in marked or is_outline or search is whole or surprise >= SURE or evidence >= find_needed(row):
                doubts.add(row)
        if (
            search is not whole
            and step > 0
            and matches
            and matches[-1].row in totals
            and matches[-1].row in live[-LAST:]
        ):
            doubts |= {index for index in live[-LAST:] if index > matches[-1].row} - dated  # They are a summary.
        order = [index for index in order if index not in totals]
    for regrouped in _regroup(rows, figures, order):
        matches = _match_runs(figures, regrouped, anyone, set())
        is_pattern = _weigh_together(matches, len(order)) >= SURE + 1
        doubts |= {row for row, _, evidence in matches if evidence >= (1 if is_pattern else find_needed(row))}
    blank = (rows[index] for index in np.flatnonzero(~figures.any(axis=1)))
    if any(cell and not is_value(cell) for row in blank for cell in (get_cell(row, p) for p in columns.figures)):
        doubts |= _find_near_totals(figures, order) - dated
    named = {"totals": totals, "group_totals": doubts - totals}
    notes = [note for key, found in named.items() for note in note_rows(key, [rows[i] for i in sorted(found)])]
    return [row for index, row in enumerate(rows) if index not in totals], notes


def _read_signs(rows: dict[int, SheetRow], columns: Columns) -> Signs:
    signs, last = Signs(set(), set(), set(), set()), list(rows)[-LAST:]
    words = {n: [cell for p, cell in enumerate(row) if cell and p not in columns.figures] for n, row in rows.items()}
    usual = statistics.median_high(map(len, words.values())) if rows else 0
    is_label = cache(lambda cell: len(cell) <= 60 and bool(_TOTAL.search(cell) or _BALANCE.match(cell)))
    for index, own in words.items():
        dates = [cell for position in columns.dates if (cell := get_cell(rows[index], position))]
        if is_dated := any((cell[0].isdigit() and cell[-1].isdigit()) or is_date(cell) for cell in dates):
            signs.dated.add(index)
        labels = [cell for cell in own if cell not in dates or not is_dated if is_label(cell)]
        is_odd = not is_dated and len(own) < usual and (dates or (not own and (columns.texts or index == last[-1])))
        # After other words, "Average" may be a rating. Among dated rows "Total" may be a payee, except at the end.
        is_named = labels and ("total" in labels[0].lower() or labels[0] == next(filterfalse(is_value, own), ""))
        if labels or is_odd:
            signs.marked.add(index)
        if any(map(_BALANCE.match, labels)):
            signs.balances.add(index)
        if is_odd or index in signs.balances or (is_named and (not is_dated or index in last)):
            signs.doubtful.add(index)
    if len(signs.dated) > 0.9 * len(rows):
        signs.doubtful.update(set(last + list(rows)[:2]) - signs.dated)
    return signs


def _read_figures(rows: list[SheetRow], positions: list[int], mark: str) -> Figures:
    figures = np.zeros((len(rows), len(positions)))
    for column, position in enumerate(positions):
        cells = [get_cell(row, position) for row in rows]
        texts = _spell_figures(set(cells), mark)
        places = min(max((len(text.partition(".")[2]) for text in texts.values()), default=0), 4)
        steps = np.round(np.array([float(texts.get(cell, 0)) for cell in cells]) * 10**places)
        figures[:, column] = steps / (np.gcd.reduce(_to_integers(steps)) or 1)
    return figures


def _spell_figures(cells: set[str], mark: str) -> dict[str, str]:
    """Return the figure in each cell that has one. In a column of durations, that is its seconds."""
    numbers = {cell: parse_number(cell, mark) or parse_number(cell, ".,".replace(mark, "")) for cell in cells}
    texts = {cell: value.text for cell, value in numbers.items() if value and len(value.text) < 30}
    if any(map(parse_time, cells - texts.keys())):
        times = {cell: parse_time(cell) or parse_duration(cell) for cell in cells}
        texts |= {cell: f"{count_seconds(value.text):.3f}" for cell, value in times.items() if value}
    return texts


def _to_integers(figures: Figures) -> NDArray[np.int64]:
    return np.minimum(abs(figures), 1e15).astype(np.int64)


def _weigh(
    totals: Figures,
    sums: Figures,
    counts: Figures,
    is_marked: bool = False,
    rarity: Figures | float = math.inf,
    ends: Sequence[Figures] = (),
) -> tuple[Figures, Figures]:
    """Compare rows with sums of `counts` figures. Return each one's evidence, and the share of its figures that fit.

    `rarity` is the most evidence that each figure can give. `ends` are the first and the last row in each sum.
    """
    size, error = abs(totals), abs(sums - totals)
    rounding = np.minimum(np.sqrt(counts), size / 200)
    fits = (size > 0) & (error <= (np.maximum(rounding, size / 500) if is_marked else rounding))
    if not fits.any():
        return np.zeros(len(fits)), np.zeros(len(fits))
    # Round figures agree more often, and so does one of many sums. Columns often move together, so each adds less.
    precision = np.minimum(size / np.gcd(_to_integers(totals), 10**6), size / (2 * error + 1))
    digits = np.log10(np.maximum(precision / np.sqrt(np.maximum(counts - 1, 1)), 1)) * (fits & (counts > 1))
    digits = np.minimum(digits, rarity)
    for end in ends:  # Where prices recur, two of a thing cost as much as one and one, to the last digit.
        digits *= (end == 0) | (size < 100) | (10 * np.gcd(_to_integers(totals), _to_integers(end)) < size)
    evidence = -np.sort(-digits) @ (1 / np.arange(1, digits.shape[1] + 1))
    filled = np.count_nonzero(totals, axis=-1)
    return evidence - np.log10(filled / np.maximum(fits.sum(axis=1), 1)), fits.sum(axis=1) / filled


def _measure_rarity(column: Figures) -> Figures:
    """Return the digits of each figure's rarity. One that fills many rows, as a converted 35 knots does, has few."""
    _, kinds, counts = np.unique(abs(column), return_inverse=True, return_counts=True)
    # Among figures that mostly recur, a rare one is likely of the same coarse kind. It can raise only a doubt.
    rare = math.log10(len(column)) + LIKELY + 0.5 if 10 * len(counts) < np.count_nonzero(column) else math.inf
    return np.where(counts > 2, np.log10(len(column) / np.maximum(counts - 2, 1)), rare)[kinds]


def _weigh_together(matches: list[Match], rows: int) -> float:
    """Return the evidence of several matches, less what so many would have by chance among so many rows."""
    telling = [match.evidence for match in matches if match.evidence > 0]
    return sum(evidence - math.log10(rows / len(telling)) - 0.4 for evidence in telling)


def _match_whole(figures: Figures, order: list[int], marked: set[int]) -> list[Match]:
    """Find the row that is the sum of all the others, wherever it stands."""
    if len(order) > 2:
        own = figures[order]
        # Such a row is half of its column.
        for place in np.unique(abs(2 * own - own.sum(axis=0)).argmin(axis=0)):
            row, others = order[place], np.delete(own, place, axis=0)
            sums, counts = others.sum(axis=0, keepdims=True), (others != 0).sum(axis=0, keepdims=True)
            is_likely = row in marked or (place in (0, len(order) - 1) and len(order) > 3)
            [evidence], [share] = _weigh(own[place], sums, counts, is_likely)
            if evidence >= LIKELY or (is_likely and share >= 0.5):
                return [Match(row, [index for index in order if index != row], evidence + share / 2)]
    return []


def _find_near_totals(figures: Figures, order: list[int]) -> set[int]:
    """Find a first or last row that is a little more than all the others, as a total is if a part is withheld."""
    whole = figures[order].sum(axis=0)
    edges = (order[0], order[-1]) if len(order) > 4 else ()
    return {row for row in edges if ((whole <= 2 * figures[row]) & (figures[row] <= 0.6 * whole)).all()}


def _match_runs(figures: Figures, order: list[int], searched: set[int], marked: set[int]) -> list[Match]:
    """Find the rows that are the sum of a run of rows just before them. A total adds nothing to later sums."""
    if not searched or not order:
        return []
    own = figures[order]
    rarity = np.apply_along_axis(_measure_rarity, 0, own)
    sums, counts = np.zeros((2, len(order) + 1, own.shape[1]))
    matches, breaks, added = [], [0], 0
    for place, row in enumerate(order):
        if row not in searched:
            continue
        sums[added + 1 : place + 1] = sums[added] + own[added:place].cumsum(axis=0)
        counts[added + 1 : place + 1] = counts[added] + (own[added:place] != 0).cumsum(axis=0)
        added = place
        # A run of one row is a repeat, unless it is a whole group.
        starts = np.array([*breaks[:-MAX_GROUP:-1], 0, *range(place - 2, max(place - MAX_GROUP, 0), -1)])
        run_sums, run_counts = sums[place] - sums[starts], counts[place] - counts[starts]
        ends = own[starts], own[place - 1]
        evidence, share = _weigh(own[place], run_sums, run_counts, row in marked, rarity[place], ends)
        if row in marked and share.max() < 0.5:  # It may be an average.
            means = run_sums / np.maximum(run_counts, 1)
            is_mean = (share < 0.5) & (starts == 0) & (place == len(order) - 1 or order[place + 1] in marked)
            share = np.maximum(share, _weigh(own[place], means.round(), run_counts)[1] * is_mean * (place > 2))
        best = int((evidence + share).argmax())
        is_whole_group = share[best] == 1 and starts[best] == breaks[-1]
        if (row in marked and share[best] >= 0.5) or evidence[best] >= 1 or is_whole_group:
            matches.append(Match(row, order[starts[best] : place], evidence[best]))
            added = place + 1
            sums[added], counts[added] = sums[place], counts[place]
            breaks.append(added)
    return matches


def _match_groups(figures: Figures, order: list[int]) -> list[Match]:
    """Find the subtotals of a long table, with groups of any length, in a time that grows only as the table does.

    One match proves little among so many rows. Groups that mostly follow each other without a gap prove each other.
    """
    matches: list[Match] = []
    if len(order) <= MAX_GROUP:
        return matches
    chance = math.log10(len(order))
    for column in figures[order].T:
        groups = _find_groups(column.tolist())
        if not groups:
            continue
        starts, places = np.array(groups).T
        own, rarity = column[places, None], _measure_rarity(column)[places, None]
        ends = column[starts, None], column[places - 1, None]
        evidence, _ = _weigh(own, own, (places - starts)[:, None], rarity=rarity, ends=ends)
        follows = starts == np.append(-1, places[:-1]) + 1
        telling = evidence[follows & (evidence > 0)]  # A group of one is only a repeat.
        proof = telling.sum()
        if 2 * len(telling) > max(len(groups), 2) and proof >= chance + SURE:
            evidence[follows | np.append(follows[1:], False)] = proof
        found = [
            Match(order[place], order[start:place], weight)
            for (start, place), weight in zip(groups, evidence, strict=True)
            if weight >= chance + LIKELY
        ]
        matches = max(matches, found, key=len)
    return matches


def _find_groups(column: list[float]) -> list[tuple[int, int]]:
    """Return the start of each run, and the place of the figure after it that is its sum. No two runs overlap."""
    sums = list(accumulate(column, initial=0.0))
    places, ends = dict[float, int](), dict[int, int]()
    for place, figure in enumerate(column):
        places[sums[place]] = place
        before = sums[place] - figure
        for slip in (0, 1, -1):  # Figures are rounded.
            start = places.get(before + slip, place)
            if place - start > 1 and figure**2 >= 1000 * (place - start):  # A small figure is some run's sum by chance.
                ends.setdefault(start, place)
    groups: list[tuple[int, int]] = []
    start = 0
    while start < len(column) - 1:
        is_next = start == (groups[-1][1] + 1 if groups else 0)
        is_group_of_one = is_next and column[start] == column[start + 1] != 0
        if end := ends.get(start, start + 1 if is_group_of_one else 0):
            groups.append((start, end))
        start = max(start, end) + 1
    return groups


def _regroup(rows: list[SheetRow], figures: Figures, order: list[int]) -> Iterator[list[int]]:
    """Yield the rows by their sign and by each of a few categories, as the total of debits lies apart from them."""
    if 0 < len(order) <= MAX_SEARCHED_ROWS / 5:
        keys: list[Sequence[str]] = [[str(figures[index, 0] < 0) for index in order]]
        keys += sorted(zip_longest(*(rows[index] for index in order), fillvalue=""), key=lambda key: len(set(key)))
        for key in [key for key in keys if 1 < len(set(key)) <= len(order) / 3 and 2 * key.count("") < len(key)][:4]:
            regrouped = [index for _, index in sorted(zip(key, order, strict=True))]
            yield from (regrouped, regrouped[::-1])
