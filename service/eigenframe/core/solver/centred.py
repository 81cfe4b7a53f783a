"""A centred, scaled and weighted matrix that is never formed whole, only a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol

import numba
import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.arrays import float_type
from eigenframe.core.jit import kernel
from eigenframe.core.pool import checkpoint, parallel_map, spans

_BLOCK_VALUES = 1 << 18
"""Small enough for the caches, and large enough that threads seldom meet at the GIL."""
_FAT_BLOCK_VALUES = 1 << 20
_PIECE_VALUES = 1 << 17
_MAX_PIECES = 32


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
        height = max(
            _BLOCK_VALUES // columns, min(4 * width, _FAT_BLOCK_VALUES // columns), width // 2, 1
        )
        most = min(rows * columns // _PIECE_VALUES, max(rows // (32 * width), 2), _MAX_PIECES)
        pieces = 1 << max(most, 1).bit_length() - 1

        def sum_piece(span: tuple[int, int]) -> Array:
            with np.errstate(all="ignore"):  # Callers find non-finite values in the result.
                return _total(work(*part) for part in self._blocks(*span, height))

        with np.errstate(all="ignore"):
            return _total(iter(parallel_map(sum_piece, spans(rows, -(-rows // pieces)))))

    def times(self, matrix: Array) -> Array:
        product = np.empty((self.shape[0], matrix.shape[1]))
        self.each(
            lambda at, block: np.matmul(block, matrix, out=product[at]), width=matrix.shape[1]
        )
        return product

    def _blocks(self, start: int, stop: int, height: int) -> Iterator[tuple[slice, Array]]:
        """Each block reuses the last one's memory."""
        values, width = self.values, self.values.shape[1]
        memory = np.empty(min(height, stop - start) * self.shape[1])
        centre = np.zeros(width) if self.centre is None else np.ascontiguousarray(self.centre)
        scale = np.ones(width) if self.scale is None else self.scale
        ones = np.ones(len(values) if self.flipped else min(height, stop - start))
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
            source = stored if in_place else np.ascontiguousarray(part, float)
            corner = (down.start, across.start) if in_place else (0, 0)
            roots = ones if self.root_weights is None else self.root_weights[rows]
            fill = _centring_kernel(source.dtype)
            fill(source, *corner, centre[columns], scale[columns], roots, by_columns, block)
            yield span, block.T if self.flipped != by_columns else block


def _total(parts: Iterator[Array]) -> Array:
    total = next(parts)
    for part in parts:
        total += part
    return total


@cache
def _centring_kernel(dtype: np.dtype[Any]) -> Callable[..., None]:
    source = numba.types.Array(numba.from_dtype(dtype), 2, "C", readonly=True)
    vector = numba.types.Array(numba.float64, 1, "C", readonly=True)
    index, out = numba.intp, numba.float64[:, ::1]
    return kernel(_centre, (source, index, index, vector, vector, vector, numba.boolean, out))


def _centre(
    source: Array,
    top: int,
    left: int,
    centre: Array,
    scale: Array,
    roots: Array,
    variable_a_row: bool,
    out: Array,
) -> None:
    """Fill `out` from `source` at (top, left). A sample of weight 0 is 0, even from NaN."""
    height, width = out.shape
    for i in range(height):
        line, target = source[top + i, left : left + width], out[i]
        if variable_a_row:
            for j in range(width):
                target[j] = (line[j] - centre[i]) * scale[i] * roots[j] if roots[j] > 0 else 0.0
        else:
            root = roots[i]
            for j in range(width):
                target[j] = (line[j] - centre[j]) * scale[j] * root if root > 0 else 0.0
