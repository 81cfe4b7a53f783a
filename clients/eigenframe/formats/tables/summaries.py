"""Rows of totals and means at either end of a table, found by their numbers in any language."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, FileError

_MOST_ROWS = 8
"""In a block such as count, mean, deviation, least, quartiles and greatest."""
_SAMPLED_ROWS = 200
_MOST_DECIMALS = 12
_EXACT = 1e-9
_MOST_ROUNDING = 0.02
"""Of a total. Beyond this, rounding is no explanation of a difference."""
_BY_CHANCE = 1e-4
SUMMARY_NAMES = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_SUBTOTAL = re.compile(r"(?!grand )\S.* total|subtotal", re.IGNORECASE)
_ROWS_FOR_A_PARTIAL_TOTAL = 8


class _Summary(NamedTuple):
    rows: int
    is_certain: bool


def samples_among(
    values: Array, lines: Array, words_in: Callable[[int], list[str]], keep: bool | None
) -> tuple[slice, list[str]]:
    """The rows that are samples, and notes on the others. `keep` is the user's answer, if any."""
    start = 0
    stop = len(values)
    notes = []
    if not keep and _has_subtotals(values, words_in):
        raise FileError(
            f"the rows up to line {lines[-1]} seem to include the totals of their groups; remove "
            "those, or if every row is a sample give --keep-summaries"
        )
    for at_end in () if keep else (True, False):
        order = np.arange(start, stop)[:: -1 if at_end else 1]
        inward = values[start:stop][:: -1 if at_end else 1]
        summary = _by_numbers(inward) or _by_name(order, words_in)
        if summary is None:
            continue
        first, last = sorted(lines[order[[0, summary.rows - 1]]])
        which = f"line {first} is" if first == last else f"lines {first} to {last} are"
        if not summary.is_certain and keep is None:
            raise FileError(
                f"{which} like a summary of the other rows, such as their mean, but may be real; "
                "say which with --skip-summaries or --keep-summaries"
            )
        notes.append(f"{which} skipped as {'totals' if summary.is_certain else 'a summary'}")
        start, stop = (start, stop - summary.rows) if at_end else (start + summary.rows, stop)
    return slice(start, stop), notes


def _by_numbers(inward: Array) -> _Summary | None:
    """The fewest leading rows of which one is the sum or the mean of all the rest."""
    most = min(_MOST_ROWS, len(inward) - 2)
    if most < 1 or inward.shape[1] < 2:
        return None
    with np.errstate(all="ignore"):  # Gaps and infinities simply match nothing.
        sums, counts = _sums_and_counts(inward)
        ends = inward[:most]
        units = _last_places(ends)
        for rows in range(1, most + 1):
            sums = sums - np.nan_to_num(ends[rows - 1])
            counts = counts - ~np.isnan(ends[rows - 1])
            body = inward[rows :: len(inward) // _SAMPLED_ROWS + 1]
            for row, unit in zip(ends[:rows], units, strict=False):
                if _is_mean(row, unit, sums / counts, body, alone=rows == 1):
                    return _Summary(rows, is_certain=False)
                if rows <= 2 and (share := _share_of_totals(row, unit, sums, counts, body)):
                    # Of only three rows, one may well be the sum of the others by design.
                    return _Summary(rows, is_certain=share == 1 and rows == 1 and len(inward) > 3)
    return None


def _share_of_totals(row: Array, unit: Array, sums: Array, counts: Array, body: Array) -> float:
    """Of the row's cells, or 0 if chance explains them. Some columns may hold means or ratios."""
    adds_up = _adds_up(row, unit, sums, counts)
    share = float(adds_up.sum() / np.count_nonzero(~np.isnan(row)))
    # A sum that one row makes alone, as in a table of zeros and ones, shows nothing.
    telling = np.count_nonzero(adds_up & (row != 0) & (row != body).all(axis=0))
    is_long = counts.max() >= _ROWS_FOR_A_PARTIAL_TOTAL
    if telling >= 2 and (share == 1 or (share >= 0.5 and (is_long or telling > 2))):
        return share
    others_are_means = (adds_up | (np.abs(row - sums / counts) <= unit / 2)).all()
    return min(share, 0.5) if telling and is_long and others_are_means else 0.0


def _has_subtotals(values: Array, words_in: Callable[[int], list[str]]) -> bool:
    """A grand total below them is a third of its column's sum. Without one, names must tell."""
    if len(values) < 7 or values.shape[1] < 2:
        return False
    with np.errstate(all="ignore"):
        thirds = all(
            column[-1] != 0 and np.isclose(3 * column[-1], column.sum(), rtol=_EXACT)
            for column in values.T
        )
    last_words = (word for row in (-1, -2) for word in words_in(row))
    has_grand_total = thirds and bool((values[-1] > values[:-1].max(axis=0)).all())
    return has_grand_total or any(map(_SUBTOTAL.fullmatch, last_words))


def _by_name(order: Array, words_in: Callable[[int], list[str]]) -> _Summary | None:
    """A row that is called a total, though it does not add up. Total is also a company."""
    if len(order) < 3:
        return None
    named = [any(map(SUMMARY_NAMES.fullmatch, words_in(row))) for row in order[:2]]
    return _Summary(sum(named), is_certain=False) if named[0] else None


def _sums_and_counts(values: Array) -> tuple[Array, Array]:
    sums = values.sum(axis=0)
    counts = np.full(values.shape[1], len(values))
    for column in np.flatnonzero(np.isnan(sums)):
        present = values[:, column][~np.isnan(values[:, column])]
        sums[column] = present.sum()
        counts[column] = len(present)
    return sums, counts


def _last_places(values: Array) -> Array:
    """The step to which each value seems to be rounded, as 0.01 for 3.85."""
    units = _EXACT * np.abs(values)
    for decimals in reversed(range(_MOST_DECIMALS)):
        units = np.where(np.round(values, decimals) == values, 10.0**-decimals, units)
    return units


def _adds_up(row: Array, unit: Array, sums: Array, counts: Array) -> Array:
    """By column. The rows were rounded too, and their errors add up as a random walk."""
    rounding = np.minimum(unit / 2 * (1 + np.sqrt(counts)), _MOST_ROUNDING * np.abs(sums))
    return np.asarray(np.abs(row - sums) <= rounding + _EXACT * np.abs(sums))


def _is_mean(row: Array, unit: Array, means: Array, body: Array, *, alone: bool) -> bool:
    """Exactly, or once rounded and by more than chance: coarse data has many rows near its mean."""
    present = np.isfinite(row) & np.isfinite(means)
    error = np.abs(row - means)[present]
    slack = unit[present] / 2 + _EXACT * np.abs(means[present])
    if np.count_nonzero(present) < 2 or (error > slack).any():
        return False
    deviations = np.abs(body - means)[:, present]
    spread = np.fmax.reduce(deviations)
    if not (spread > 0).any():
        return False
    if alone and (error <= _EXACT * spread).all():
        return True
    has_twin = (deviations <= slack).all(axis=1).any()
    return not has_twin and bool(np.prod(np.fmin(slack / spread, 1)) < _BY_CHANCE)
