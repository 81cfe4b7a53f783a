"""A centred, scaled and weighted matrix that is never formed whole, only a block at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Protocol

import numba
import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.arrays import float_type
from eigenframe.core.jit import kernel
from eigenframe.core.pool import checkpoint, parallel_map, spans

_BLOCK_VALUES = 1 << 18
"""Small enough for the caches, and large enough that threads seldom meet at the GIL."""
_FAT_BLOCK_VALUES = 1 << 20
"""A block may grow to this, to have _ROWS_PER_COLUMN for each column of a wide product."""
_ROWS_PER_COLUMN = 4
_PIECE_VALUES = 1 << 17
"""The least that is worth handing to a thread."""
_PIECE_ROWS_PER_COLUMN = 32
"""Keeps a piece's partial sum a small share of the memory that its rows take."""
_MAX_PIECES = 32


class _Place(NamedTuple):
    """Where a block starts in the array that it is read from, and which way that array lies."""

    top: int
    left: int
    by_columns: bool
    """Each of the array's rows is a variable, not a sample."""


class Summable(Protocol):
    """All that the solver needs of a tall matrix, wherever its rows are."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def sum(self, work: Callable[[slice, Array], Array], *, width: int = 1) -> Array: ...


@dataclass(frozen=True)
class Centred:
    """(values - centre) * scale * root_weights, as float64. Each of the three may be absent."""

    values: Array
    """(n, d), of any real type and layout."""
    centre: Array | None = None
    scale: Array | None = None
    root_weights: Array | None = None
    """(n,) A row whose weight is 0 is all zeros, whatever it holds."""
    flipped: bool = False
    """Stands for the transpose."""

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.values.shape
        return (columns, rows) if self.flipped else (rows, columns)

    def transposed(self) -> "Centred":
        return replace(self, flipped=not self.flipped)

    def each(self, work: Callable[[slice, Array], object], *, width: int) -> None:
        """Call `work` with each block's rows and values, on all threads."""

        def run(rows: slice, block: Array) -> Array:
            work(rows, block)
            return np.zeros(())

        self.sum(run, width=width)

    def sum(self, work: Callable[[slice, Array], Array], *, width: int = 1) -> Array:
        """The sum of `work` over the blocks, in an order that depends on the shape alone.

        `width` is how many columns the block is multiplied with. A wide product needs tall
        blocks to run at full speed, and few pieces to keep their partial sums small.
        """
        rows, columns = self.shape
        height = _block_height(columns, width)
        pieces = spans(rows, math.ceil(rows / _piece_count(rows, columns, width)))

        def sum_piece(span: tuple[int, int]) -> Array:
            with np.errstate(all="ignore"):  # Callers find non-finite values in the result.
                return _total(work(*part) for part in self._blocks(*span, height))

        with np.errstate(all="ignore"):
            return _total(iter(parallel_map(sum_piece, pieces)))

    def dense_rows(self, chosen: Array) -> Array:
        """A few samples, whose weights are not 0, in a new array."""
        rows: Array = self.values[chosen].astype(float)
        rows -= 0 if self.centre is None else self.centre
        rows *= 1 if self.scale is None else self.scale
        rows *= 1 if self.root_weights is None else self.root_weights[chosen, None]
        return rows

    def times(self, matrix: Array) -> Array:
        product = np.empty((self.shape[0], matrix.shape[1]))
        self.each(
            lambda at, block: np.matmul(block, matrix, out=product[at]), width=matrix.shape[1]
        )
        return product

    def _blocks(self, start: int, stop: int, height: int) -> Iterator[tuple[slice, Array]]:
        """Rows start..stop, `height` at a time. Each block reuses the last one's memory."""
        values = self.values
        width = values.shape[1]
        memory = np.empty(min(height, stop - start) * self.shape[1])
        centre = np.zeros(width) if self.centre is None else np.ascontiguousarray(self.centre)
        scale = np.ones(width) if self.scale is None else self.scale
        ones = np.ones(len(values) if self.flipped else min(height, stop - start))
        # Values are read in the order that they lie in memory, and the block is turned after.
        by_columns = values.flags.f_contiguous and not values.flags.c_contiguous
        stored = values.T if by_columns else values
        in_place = stored.flags.c_contiguous and stored.dtype == float_type(stored)
        for first in range(start, stop, height):
            checkpoint()
            span = slice(first, min(first + height, stop))
            rows, columns = (slice(0, None), span) if self.flipped else (span, slice(0, None))
            down, across = (columns, rows) if by_columns else (rows, columns)
            part = stored[down, across]
            block = memory[: part.size].reshape(part.shape)
            if in_place:
                source = stored
                place = _Place(down.start, across.start, by_columns)
            else:
                source = np.ascontiguousarray(part, float)
                place = _Place(0, 0, by_columns)
            roots = ones if self.root_weights is None else self.root_weights[rows]
            fill = _centring_kernel(source.dtype)
            fill(source, place, centre[columns], scale[columns], roots, block)
            yield span, block.T if self.flipped != by_columns else block


def _block_height(columns: int, width: int) -> int:
    for_the_caches = _BLOCK_VALUES // columns
    for_the_product = min(_ROWS_PER_COLUMN * width, _FAT_BLOCK_VALUES // columns)
    return max(for_the_caches, for_the_product, width // 2, 1)


def _piece_count(rows: int, columns: int, width: int) -> int:
    """A power of two, which the usual counts of threads share evenly."""
    worth_sharing = rows * columns // _PIECE_VALUES
    within_memory = max(rows // (_PIECE_ROWS_PER_COLUMN * width), 2)
    most = max(min(worth_sharing, within_memory, _MAX_PIECES), 1)
    return 1 << int(math.log2(most))


def _total(parts: Iterator[Array]) -> Array:
    total = next(parts)
    for part in parts:
        total += part
    return total


@cache
def _centring_kernel(dtype: np.dtype[Any]) -> Callable[..., None]:
    source = numba.types.Array(numba.from_dtype(dtype), 2, "C", readonly=True)
    vector = numba.types.Array(numba.float64, 1, "C", readonly=True)
    place = numba.typeof(_Place(0, 0, False))
    return kernel(_centre, (source, place, vector, vector, vector, numba.float64[:, ::1]))


def _centre(
    source: Array, place: _Place, centre: Array, scale: Array, roots: Array, out: Array
) -> None:
    """Fill `out` (height, width) from that much of `source`, starting at `place`.

    `centre` and `scale` have a value for each of the block's variables, and `roots` for each of
    its samples. A sample of weight 0 is 0, even from NaN.
    """
    height, width = out.shape
    for i in range(height):
        line = source[place.top + i, place.left : place.left + width]
        target = out[i]
        if place.by_columns:
            for j in range(width):
                target[j] = (line[j] - centre[i]) * scale[i] * roots[j] if roots[j] > 0 else 0.0
        else:
            root = roots[i]
            for j in range(width):
                target[j] = (line[j] - centre[j]) * scale[j] * root if root > 0 else 0.0
