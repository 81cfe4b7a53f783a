"""The sums of every run of W entries along a line, in three additions each, whatever W is.

This is the scheme of van Herk, and of Gil and Werman. The line is cut into blocks of W, so a run is
the end of one block and the start of the next. Nothing is subtracted, as it would be in an integral
image, so a point leaves no rounding in the sums of a window that it is not in.

Each lane has a line of its own.
"""

from collections.abc import Callable
from typing import TypeAlias

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.vectors import Vector, load_rows
from eigenframe.core.solver.packed import PACKED_SIZE
from eigenframe.core.solver.sums import (
    Sums,
    load_sums,
    no_sums,
    store_sums,
    sum_of_both,
    with_points,
)

Run: TypeAlias = tuple[int, int, int]
"""Where the first run starts, which may be before the line does, their length, and their count."""

SUMS_SIZE = PACKED_SIZE * LANES


def _slider(add: Callable[[Sums, Array, int, Vector], Sums]) -> Callable[..., None]:
    @inline
    def slide(line: Array, anchor: Vector, runs: Run, out: Array) -> None:
        """Fill `out` (count, PACKED_SIZE, LANES). Whatever lies beyond the `line` counts as 0."""
        first, length, count = runs
        for block in range(0, count, length):
            sums = no_sums()
            for run in range(block + length - 1, block - 1, -1):
                if 0 <= first + run < len(line):
                    sums = add(sums, line, first + run, anchor)
                if run < count:
                    store_sums(out, run * SUMS_SIZE, sums)
            sums = no_sums()
            for run in range(block + 1, min(block + length, count)):
                last = first + run + length - 1
                if last < len(line):
                    sums = add(sums, line, last, anchor)
                store_sums(out, run * SUMS_SIZE, sum_of_both(load_sums(out, run * SUMS_SIZE), sums))

    return slide


@inline
def _add_points(sums: Sums, line: Array, index: int, anchor: Vector) -> Sums:
    """`line` is (n, 3, LANES)."""
    return with_points(sums, load_rows(line, index * 3 * LANES), anchor)


@inline
def _add_sums(sums: Sums, line: Array, index: int, _: Vector) -> Sums:
    """`line` is (n, PACKED_SIZE, LANES)."""
    return sum_of_both(sums, load_sums(line, index * SUMS_SIZE))


slide_over_points = _slider(_add_points)
slide_over_sums = _slider(_add_sums)
