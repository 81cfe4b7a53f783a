"""A centred, scaled and weighted matrix that is never formed whole, only a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.pool import parallel_map, spans

_BLOCK_VALUES = 1 << 15
"""A block that stays in the L2 cache."""
_FAT_BLOCK_VALUES = 1 << 19
_PIECE_VALUES = 1 << 17
_MAX_PIECES = 32
_LINE_VALUES = 512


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
        memory, everything = np.empty(min(height, stop - start) * self.shape[1]), slice(None)
        repeats = max(_LINE_VALUES // self.values.shape[1], 1)
        line = None if self.centre is None else np.tile(self.centre, repeats)
        for first in range(start, stop, height):
            span = slice(first, min(first + height, stop))
            rows, columns = (everything, span) if self.flipped else (span, everything)
            source = self.values[rows, columns]
            by_columns = abs(source.strides[0]) < abs(source.strides[1])
            block = memory[: source.size].reshape(source.shape, order="F" if by_columns else "C")
            if self.centre is None or line is None:
                block[...] = source
            elif source.flags.c_contiguous and not (self.flipped or by_columns):
                _subtract_in_lines(source.ravel(), line, memory[: source.size])
            else:
                np.subtract(source, self.centre[columns], out=block)
            if self.scale is not None:
                block *= self.scale[columns]
            if self.root_weights is not None:
                block *= self.root_weights[rows, None]
                block[self.root_weights[rows] == 0] = 0
            yield span, block.T if self.flipped else block


def _subtract_in_lines(source: Array, line: Array, out: Array) -> None:
    """NumPy pays for each row that it broadcasts over, so take many short rows as one long one."""
    whole = len(source) // len(line) * len(line)
    np.subtract(source[:whole].reshape(-1, len(line)), line, out=out[:whole].reshape(-1, len(line)))
    np.subtract(source[whole:], line[: len(source) - whole], out=out[whole:])


def _total(parts: Iterator[Array]) -> Array:
    total = next(parts)
    for part in parts:
        total += part
    return total
