"""A centred, scaled and weighted matrix that is never formed whole, only a block at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numba
import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.arrays import float_type
from eigenframe.core.jit import kernel
from eigenframe.core.points import aligned_empty
from eigenframe.core.pool import checkpoint, parallel_map, spans
from eigenframe.core.simd.lanes import LANES, convert, splat, where
from eigenframe.core.simd.memory import load_first, peek, prefetch_to_read, store
from eigenframe.core.simd.tiles import TILE_ROWS
from eigenframe.core.solver.products import MATRIX, PANEL_ROWS, READ_VECTOR, new_total

_BLOCK_VALUES = 3 << 15
"""Small enough for the caches, and large enough that threads seldom meet at the GIL."""
_FAT_BLOCK_VALUES = 1 << 19
"""A block of long rows may grow to this, so that its products are worth adding to a total."""
_PIECE_VALUES = 1 << 17
"""The least that is worth handing to a thread."""
_VALUES_PER_SUM = 32
"""Keeps a piece's partial sum a small share of the memory that its rows take."""
_MAX_PIECES = 32
_FETCHED_AHEAD = 512
"""Values, so that they have come from memory by the time that they are centred."""


class _Place(NamedTuple):
    """Where a block starts in the array that it is read from, and which way that array lies."""

    top: int
    left: int
    by_columns: bool
    """Each of the array's rows is a variable, not a sample."""


Add: TypeAlias = Callable[[slice, Any, Array], object]
"""add(rows, block, total) adds a block's share to a total from `products.new_total`."""


class Summable(Protocol):
    """All that the solver needs of a tall matrix, wherever its rows are."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def sum(self, add: Add, shape: tuple[int, int]) -> Array: ...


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

    @property
    def precision(self) -> type:
        return float_type(self.values)

    def transposed(self) -> "Centred":
        return replace(self, flipped=not self.flipped)

    def each(self, work: Callable[[slice, Array], object]) -> None:
        """Call `work` with each block's rows and values, on all threads."""
        self.sum(lambda rows, block, _: work(rows, block), (0, 0))

    def sum(self, add: Add, shape: tuple[int, int]) -> Array:
        """The total of this `shape` over the blocks, in an order that the shapes alone fix."""
        rows, columns = self.shape
        height = _block_height(columns, min(shape))
        return sum_in_pieces(add, shape, rows, rows * columns, partial(self._blocks, height))

    def times(self, matrix: Array) -> Array:
        product = np.empty((self.shape[0], matrix.shape[1]))
        self.each(lambda at, block: np.matmul(block, matrix, out=product[at]))
        return product

    def _blocks(self, height: int, start: int, stop: int) -> Iterator[tuple[slice, Array]]:
        """Rows start..stop, `height` at a time. Each block reuses the last one's memory."""
        values = self.values
        width = values.shape[1]
        memory = aligned_empty(
            (min(height, stop - start) * self.shape[1] + LANES,), np.dtype(float)
        )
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


def sum_in_pieces(
    add: Add,
    shape: tuple[int, int],
    rows: int,
    size: int,
    blocks: Callable[[int, int], Iterator[tuple[slice, Any]]],
) -> Array:
    """`Summable.sum` of a matrix that stores `size` values, from the `blocks` of a span of rows."""
    pieces = spans(rows, math.ceil(rows / _piece_count(size, math.prod(shape))))

    def sum_piece(span: tuple[int, int]) -> Array:
        total = new_total(*shape)
        with np.errstate(all="ignore"):  # Callers find non-finite values in the result.
            for part in blocks(*span):
                add(*part, total)
        return total

    total, *others = parallel_map(sum_piece, pieces)
    with np.errstate(all="ignore"):
        for other in others:
            total += other
    return total[: shape[0], : shape[1]]


def _block_height(columns: int, total_side: int) -> int:
    """In whole tiles. The larger a total is, the more rows are worth adding to it at once."""
    for_the_caches = _BLOCK_VALUES // columns
    for_the_total = min(max(_FAT_BLOCK_VALUES // columns, total_side // 2), PANEL_ROWS)
    return max(for_the_caches, for_the_total, TILE_ROWS) // TILE_ROWS * TILE_ROWS


def _piece_count(size: int, total_size: int) -> int:
    """A power of two, which the usual counts of threads share evenly."""
    worth_sharing = size // _PIECE_VALUES
    within_memory = max(size // (_VALUES_PER_SUM * max(total_size, 1)), 2)
    most = max(min(worth_sharing, within_memory, _MAX_PIECES), 1)
    return 1 << int(math.log2(most))


@cache
def _centring_kernel(dtype: np.dtype[Any]) -> Callable[..., None]:
    source = numba.types.Array(numba.from_dtype(dtype), 2, "C", readonly=True)
    place = numba.typeof(_Place(0, 0, False))
    return kernel(_centre, (source, place, READ_VECTOR, READ_VECTOR, READ_VECTOR, MATRIX))


def _centre(
    source: Array, place: _Place, centre: Array, scale: Array, roots: Array, out: Array
) -> None:
    """Fill `out` (height, width) from that much of `source`, starting at `place`.

    `centre` and `scale` have a value for each of the block's variables, and `roots` for each of
    its samples. A sample of weight 0 is 0, even from NaN. Up to LANES values past the end of `out`
    are overwritten.
    """
    height, width = out.shape
    for i in range(height):
        for j in range(0, width, LANES):
            rest = width - j
            ahead = (place.top + i) * source.shape[1] + place.left + j + _FETCHED_AHEAD
            prefetch_to_read(source, ahead)
            prefetch_to_read(source, ahead + LANES // 2)  # Lanes of float64 take two cache lines.
            values = convert(load_first(source, (place.top + i, place.left + j), rest), np.float64)
            if place.by_columns:
                scaled = (values - peek(centre, i)) * peek(scale, i)
                root = load_first(roots, j, rest)
            else:
                scaled = (values - load_first(centre, j, rest)) * load_first(scale, j, rest)
                root = splat(peek(roots, i))
            store(out, (i, j), where(root > 0.0, scaled * root, 0.0))
