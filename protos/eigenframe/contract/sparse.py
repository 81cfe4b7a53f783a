"""A sparse matrix, as compressed rows. SciPy is not needed to hold or to send one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array, real_array
from eigenframe.contract.errors import InvalidInput

_MOST_INDICES = 2**31 - 1
"""Positions along either side are int32."""


@dataclass(frozen=True, eq=False)
class SparseRows:
    """n samples of `width` variables. A value that is not stored is 0."""

    values: Array
    """(stored,) float32 or float64, row after row."""
    columns: Array
    """(stored,) int32: each value's variable."""
    starts: Array
    """(n + 1,) int64: where each row's values start, and where the last row's end."""
    width: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __getitem__(self, rows: slice) -> "SparseRows":
        """Consecutive rows, whose values are not copied."""
        start, stop, _ = rows.indices(len(self))
        starts = self.starts[start : stop + 1]
        stored = slice(starts[0], starts[-1])
        return SparseRows(self.values[stored], self.columns[stored], starts - starts[0], self.width)

    def owners(self) -> Array:
        """(stored,) the row of each value."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def dense(self, chosen: Array | list[int]) -> Array:
        """The rows at these positions, in float64."""
        rows = np.zeros((len(chosen), self.width))
        for row, position in zip(rows, chosen, strict=True):
            stored = slice(self.starts[position], self.starts[position + 1])
            row[self.columns[stored]] = self.values[stored]
        return rows

    def runs(self, size: int, per_row: int = 1) -> list[slice]:
        """Runs of rows that each store about `size` values, with `per_row` more for each row."""
        sizes = self.starts[:-1] + per_row * np.arange(len(self))
        firsts = np.flatnonzero(np.diff(sizes // size, prepend=-1)).tolist()
        return list(map(slice, firsts, [*firsts[1:], len(self)]))


def as_sparse_rows(matrix: Any, samples: str, name: str) -> SparseRows:
    """A SciPy sparse matrix or array of any format, which is left as it is."""
    if matrix.ndim != 2:
        raise InvalidInput(f"{name} must be a matrix that is not empty, got shape {matrix.shape}")
    rows = (matrix if samples == "rows" else matrix.T).tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    stored = slice(rows.nnz)
    return checked_rows(rows.data[stored], rows.indices[stored], rows.indptr, rows.shape[1], name)


def checked_rows(values: Array, columns: Array, starts: Array, width: int, name: str) -> SparseRows:
    """Kernels follow these positions without checking them again."""
    values = real_array(values, name)
    if values.ndim != 1 or columns.shape != values.shape or columns.dtype.kind != "i":
        raise InvalidInput(f"{name} must have a list of values, and an integer column for each")
    if starts.ndim != 1 or starts.dtype.kind != "i":
        raise InvalidInput(f"{name} must have a list of integers for its starts")
    shape = len(starts) - 1, width
    if not 0 < min(shape) <= max(shape) <= _MOST_INDICES:
        raise InvalidInput(
            f"{name} must be a matrix that is not empty, with sides under 2**31, got shape {shape}"
        )
    if starts[0] != 0 or starts[-1] != len(values) or (starts[1:] < starts[:-1]).any():
        raise InvalidInput(f"the starts of {name} must rise from 0 to its {len(values)} values")
    if len(columns) and not 0 <= columns.min() <= columns.max() < width:
        raise InvalidInput(f"the columns of {name} must be from 0 to {width - 1}")
    is_in_order = np.ones(len(columns) + 1, bool)
    is_in_order[1:-1] = columns[1:] > columns[:-1]
    is_in_order[starts] = True
    if not is_in_order.all():
        raise InvalidInput(f"the columns of {name} must ascend within each row, with no repeats")
    return SparseRows(
        values=np.ascontiguousarray(values),
        columns=np.ascontiguousarray(columns, np.int32),
        starts=np.ascontiguousarray(starts, np.int64),
        width=width,
    )


def stacked(parts: Sequence[SparseRows]) -> SparseRows:
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return SparseRows(
        values=np.concatenate([part.values for part in parts]),
        columns=np.concatenate([part.columns for part in parts]),
        starts=np.cumsum(lengths),
        width=parts[0].width,
    )
