"""Which samples of a matrix count, and how much."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, FitOptions, InvalidInput
from eigenframe.contract.matrices import Rows
from eigenframe.contract.sparse import SparseRows
from eigenframe.core.pool import steps

_SCAN_VALUES = 1 << 18


class Counts(NamedTuple):
    used: int
    dropped: int
    """Samples with a missing value. One whose weight is 0 is neither used nor dropped."""

    def plus(self, other: "Counts") -> "Counts":
        return Counts(self.used + other.used, self.dropped + other.dropped)


def weigh_samples(
    rows: Rows, weights: Array | None, options: FitOptions
) -> tuple[Array | None, Counts]:
    """The weights (n,), with 0 for a dropped row. None if every row counts once."""
    dropped = 0
    if len(rows) and (options.missing == "drop" or weights is not None):
        complete = complete_rows(rows, options.missing, options.samples)
        dropped = len(rows) - int(complete.sum())
        if dropped:
            weights = np.where(complete, 1.0 if weights is None else weights, 0.0)
    used = len(rows) if weights is None else int(np.count_nonzero(weights))
    return weights, Counts(used, dropped)


def complete_rows(rows: Rows, rule: str, samples: str, offset: int = 0) -> Array:
    """Which rows have no missing value. Under the "error" rule, the first that has one is named."""
    complete = _are_finite(rows)
    if rule == "error" and not complete.all():
        sample = int(complete.argmin())
        values = rows.dense([sample])[0] if isinstance(rows, SparseRows) else rows[sample]
        variable = int(np.isfinite(values).argmin())
        position = sample + offset
        row, column = (position, variable) if samples == "rows" else (variable, position)
        raise InvalidInput(
            f"row {row}, column {column} (counting from 0) is {values[variable]}; "
            'missing="drop" leaves out samples with missing values, and "impute" fills them in'
        )
    return complete


def _are_finite(rows: Rows) -> Array:
    if isinstance(rows, SparseRows):
        complete = np.ones(len(rows), bool)
        gaps = np.flatnonzero(~np.isfinite(rows.values))
        complete[np.searchsorted(rows.starts, gaps, "right") - 1] = False
        return complete
    chunks = steps(len(rows), max(_SCAN_VALUES // rows.shape[1], 1))
    return np.concatenate([np.isfinite(rows[some]).all(axis=1) for some in chunks])


def refuse_imputing(rule: str, source: str) -> None:
    if rule == "impute":
        raise InvalidInput(
            f'missing="impute" needs one dense matrix that is held whole, not {source}'
        )
