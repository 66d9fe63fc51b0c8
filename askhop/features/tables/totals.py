"""This module finds totals, which a sum would count twice. A label may raise a doubt. Only arithmetic proves one.

Figures also add up by chance, so each match is weighed. Its evidence is the number of digits that agree: 3 = 1 + 2 has
almost none, and 1154 = 770 + 384 about three. It takes more to be sure in a longer table, which has more chances.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askhop.features.tables.layout import find_columns, get_cell, note_rows
from askhop.features.tables.table_records import SheetRow, TableNote
from askhop.features.tables.values import is_date, is_value, parse_number

SURE = 2.5
"""The digits of evidence, beyond those of the table's length, that prove a total: about 300 to 1."""
LIKELY = 1.5
"""The digits of evidence that raise a doubt."""
MAX_SEARCHED_ROWS = 10_000
"""In a longer table, a row that looks like the others is compared only with the sum of them all."""
MAX_GROUP = 100
MAX_FIGURES = 40

_WORDS = (
    r"(?:grand |sub[- ]?|sous-)?total[eist]?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal|i alt|summa|suma|"
    r"soma|somme|razem|celkem|spolu|összesen|ukupno|toplam|yhteensä|jumlah|tổng(?: cộng)?|σύνολο|итого?|всего|разом|"
    r'общо|المجموع|الإجمالي|جمع|סה["״]?כ|कुल|รวม|average|mean|durchschnitt|moyenne'
)
_TOTAL = re.compile(rf"^\W*(?:{_WORDS})(?!\w)|\b(?:{_WORDS})\W*$|[合总總小共][计計]|总和|平均|합계|총계|소계", re.I)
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


def remove_totals(rows: list[SheetRow], decimal_mark: str) -> tuple[list[SheetRow], list[TableNote]]:
    """Return the rows of data, and notes on the rows that were left out or are in doubt."""
    columns = find_columns(rows)
    figures = _read_figures(rows, sorted(columns.figures)[:MAX_FIGURES], decimal_mark)
    live = [int(index) for index in np.flatnonzero(figures.any(axis=1))]
    dated = {
        index
        for index in live
        if any(get_cell(rows[index], p)[-1:].isdigit() or is_date(get_cell(rows[index], p)) for p in columns.dates)
    }
    words = {index: [c for p, c in enumerate(rows[index]) if c and p not in columns.figures] for index in live}
    is_label = cache(lambda cell: len(cell) <= 60 and bool(_TOTAL.search(cell) or _BALANCE.match(cell)))
    labelled = {index for index in live if any(map(is_label, words[index]))}
    balances = {index for index in labelled if any(map(_BALANCE.match, words[index]))}
    # A row also stands out if it has no words where the others do, or has words in place of its date.
    bare = {index for index in live if not words[index]}
    odd = {index for index in live if index not in dated and any(get_cell(rows[index], p) for p in columns.dates)}
    odd |= bare if 2 * len(bare) <= len(live) and (columns.texts or live[-1:] == [max(bare, default=0)]) else set()
    marked, chance = labelled | odd, math.log10(len(live) or 1)

    totals, doubts, anyone = set[int](), set[int](), set(live if len(live) <= MAX_SEARCHED_ROWS else marked)
    # Rows that stand out go first, as a match by chance would hide a row from the sums that follow it.
    for step, searched in [(0, marked), (1, marked), (-1, marked), (1, anyone), (-1, anyone), (1, anyone), (0, marked)]:
        order = [index for index in live if index not in totals]
        matches = (
            _match_runs(figures, order[::step], searched, marked) if step else _match_whole(figures, order, marked)
        )
        surprise = _weigh_together(matches, len(order))
        covers_all = len({index for match in matches for index in (match.row, *match.parts)}) == len(order)
        is_outline = covers_all and sum(len(m.parts) > 1 and abs(figures[m.row]).max() >= 10 for m in matches) > 1
        for row, parts, evidence in matches:
            if row in balances and parts and parts[0] in balances:  # A closing balance proves the opening one too.
                totals |= {row, parts[0]}
            elif row in dated:  # Total also sells petrol, and a transfer may well equal the payments before it.
                totals |= {row} if row in marked and (evidence >= SURE or (covers_all and len(parts) > 1)) else set()
            elif row in marked or evidence >= chance + SURE or (covers_all and surprise >= SURE + 1):
                totals.add(row)
            if row in marked or is_outline or max(surprise, evidence - chance) >= LIKELY:
                doubts.add(row)
    order = [index for index in live if index not in totals]
    for regrouped in _regroup(rows, figures, order, columns.texts):
        matches = _match_runs(figures, regrouped, anyone, set())
        is_pattern = _weigh_together(matches, len(order)) >= SURE
        doubts |= {match.row for match in matches if match.evidence >= (1 if is_pattern else chance + SURE)}
    # After other words, "Average" may be a rating. So may "Total" be a payee, except at a statement's end.
    for index in labelled - totals:
        name = next((cell for cell in words[index] if not is_value(cell)), "")
        is_named = is_label(name) or any(re.search("total", cell, re.I) and is_label(cell) for cell in words[index])
        doubts |= {index} if is_named and (index not in dated or index in live[-4:]) else set()
    if len(live) > 1 and live[-2] in totals & marked and live[-1] not in dated:
        doubts.add(live[-1])
    named = {"totals": totals, "group_totals": (doubts | odd | balances) - totals}
    notes = [note for key, found in named.items() for note in note_rows(key, [rows[i] for i in sorted(found)])]
    return [row for index, row in enumerate(rows) if index not in totals], notes


def _read_figures(rows: list[SheetRow], positions: list[int], mark: str) -> Figures:
    figures = np.zeros((len(rows), len(positions)))
    for column, position in enumerate(positions):
        cells = [get_cell(row, position) for row in rows]
        parsed = {cell: parse_number(cell, mark) or parse_number(cell, ".,".replace(mark, "")) for cell in set(cells)}
        texts = {cell: value.text for cell, value in parsed.items() if value and len(value.text) < 30}
        places = min(max((len(text.partition(".")[2]) for text in texts.values()), default=0), 4)
        steps = np.round(np.array([float(texts.get(cell, 0)) for cell in cells]) * 10**places)
        figures[:, column] = steps / (np.gcd.reduce(_to_integers(steps)) or 1)
    return figures


def _to_integers(figures: Figures) -> NDArray[np.int64]:
    return np.minimum(abs(figures), 1e15).astype(np.int64)


def _weigh(totals: Figures, sums: Figures, counts: Figures, is_marked: bool) -> tuple[Figures, Figures]:
    """Compare rows with sums of `counts` figures. Return each one's evidence, and the share of its figures that fit."""
    size, error = abs(totals), abs(sums - totals)
    rounding = np.minimum(np.sqrt(counts), size / 200)
    fits = (size > 0) & (error <= (np.maximum(rounding, size / 500) if is_marked else rounding))
    if not fits.any():
        return np.zeros(len(fits)), np.zeros(len(fits))
    # Round figures agree more often, and so does one of many sums. Columns often move together, so each adds less.
    precision = np.minimum(size / np.gcd(_to_integers(totals), 10**6), size / (2 * error + 1))
    digits = np.log10(np.maximum(precision / np.sqrt(np.maximum(counts - 1, 1)), 1)) * (fits & (counts > 1))
    evidence = -np.sort(-digits) @ (1 / np.arange(1, digits.shape[1] + 1))
    filled = np.count_nonzero(totals, axis=-1)
    return evidence - np.log10(filled / np.maximum(fits.sum(axis=1), 1)), fits.sum(axis=1) / filled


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
            [evidence], [share] = _weigh(own[place], sums, counts, row in marked or place in (0, len(order) - 1))
            if evidence >= 1 or (row in marked and share >= 0.5):
                return [Match(row, [index for index in order if index != row], evidence + share / 2)]
    return []


def _match_runs(figures: Figures, order: list[int], searched: set[int], marked: set[int]) -> list[Match]:
    """Find the rows that are the sum of a run of rows just before them. A total adds nothing to later sums."""
    own = figures[order]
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
        evidence, share = _weigh(own[place], run_sums, run_counts, row in marked)
        if row in marked and share.max() < 0.5:  # It may be an average.
            means = run_sums / np.maximum(run_counts, 1)
            is_mean = (share < 0.5) & (starts == 0) & (place == len(order) - 1 or order[place + 1] in marked)
            share = np.maximum(share, _weigh(own[place], means.round(), run_counts, False)[1] * is_mean * (place > 2))
        best = int((evidence + share).argmax())
        is_whole_group = share[best] == 1 and starts[best] == breaks[-1]
        if (row in marked and share[best] >= 0.5) or evidence[best] >= 1 or is_whole_group:
            matches.append(Match(row, order[starts[best] : place], evidence[best]))
            added = place + 1
            sums[added], counts[added] = sums[place], counts[place]
            breaks.append(added)
    return matches


def _regroup(rows: list[SheetRow], figures: Figures, order: list[int], texts: set[int]) -> Iterator[list[int]]:
    """Yield the rows by their sign and by each of a few categories, as the total of debits lies apart from them."""
    if len(order) <= MAX_SEARCHED_ROWS / 5:
        keys = [[get_cell(rows[index], position) for index in order] for position in sorted(texts)]
        keys.insert(0, [str(figures[index, 0] < 0) for index in order])
        for key in [key for key in keys if 1 < len(set(key)) <= len(order) / 3][:3]:
            regrouped = [index for _, index in sorted(zip(key, order, strict=True))]
            yield from (regrouped, regrouped[::-1])
