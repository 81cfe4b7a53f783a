"""How an image is cut into tiles, and the memory and time that they take."""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.costs import Bill, Rate
from eigenframe.core.jit import inline
from eigenframe.core.normals.window.pixels import MARGIN, Pixels
from eigenframe.core.points import aligned_empty, whole_lanes
from eigenframe.core.pool import thread_count
from eigenframe.core.simd.lanes import LANES, WIDE_LANES
from eigenframe.core.solver.batched import (
    TABLE_ROWS,
)
from eigenframe.core.solver.packed import PACKED_SIZE

_TILE_ROWS = 64
"""With those above and below it that its windows reach."""
_TILE_COLUMNS = 128
_BATCH_ROWS = 28
_WINDOWS_A_SIDE = 3
"""A tile is at least so many windows wide and high, which bounds the share that is read twice."""
_PIXEL = Rate(20)
_SCRATCH_VALUE = Rate(memory=8)
SUMMING_NANOSECONDS = 2 * LANES
"""To add one packet of points to its sums."""


class Layout(NamedTuple):
    """In pixels."""

    above: int
    """How far a window reaches up and down. It stops growing once it covers the image."""
    beside: int
    rows: int
    """Of a tile."""
    columns: int
    """Of a tile: whole lanes."""
    group: int
    """The columns that are summed along the rows at once: whole lanes, and at least a window."""
    batch: int
    """The rows of a strip that are solved at once: whole windows."""


class Tile(NamedTuple):
    """Its own pixels are counted from the corner of those that are read, which include a margin."""

    first_row: int
    first_column: int
    """The corner, in the image."""
    height: int
    width: int
    """Of what is read."""
    top: int
    bottom: int
    left: int
    right: int


class Scratch(NamedTuple):
    points: Array
    """(rows, 3, columns) as they were read, with a MARGIN of NaN at either side."""
    turned: Array
    """(bands of LANES rows, columns, 3, LANES): the same, with a row to each lane."""
    runs: Array
    """(group, PACKED_SIZE, LANES): a band's sums along its rows."""
    strips: Array
    """(strips of LANES columns, rows, PACKED_SIZE, LANES): those of all bands, turned back."""
    squares: Array
    """(batch, PACKED_SIZE, LANES): whole windows' sums, for part of a strip."""
    table: Array
    """Their scatters, as the solver takes them."""


def layout_of(height: int, width: int, window: int) -> Layout:
    above = min(window // 2, height - 1)
    beside = min(window // 2, width - 1)
    rows = max(_TILE_ROWS, whole_lanes((_WINDOWS_A_SIDE + 1) * 2 * above)) - 2 * above
    group = whole_lanes(min(2 * beside + 1, width))
    columns = group * max(_TILE_COLUMNS // group, _WINDOWS_A_SIDE)
    length = 2 * above + 1
    batch = min(length * ceil(_BATCH_ROWS / length), height)
    return Layout(above, beside, min(rows, height), min(columns, whole_lanes(width)), group, batch)


def _scratch_shapes(height: int, width: int, layout: Layout) -> list[tuple[int, ...]]:
    """Of the float64 arrays that each thread needs."""
    rows = whole_lanes(min(layout.rows + 2 * layout.above, height))
    columns = whole_lanes(min(layout.columns + 2 * layout.beside, width))
    return [
        (rows, 3, columns + 2 * MARGIN),
        (rows // LANES, columns, 3, LANES),
        (layout.group, PACKED_SIZE, LANES),
        (layout.group // LANES, rows, PACKED_SIZE, LANES),
        (layout.batch, PACKED_SIZE, LANES),
    ]


def cost_of_tiles(height: int, width: int, window: int) -> Bill:
    if not width:
        return []
    layout = layout_of(height, width, window)
    values = sum(map(prod, _scratch_shapes(height, width, layout)))
    threads = min(thread_count(), tile_count(height, width, layout))
    return [(whole_lanes(height) * whole_lanes(width), _PIXEL), (threads * values, _SCRATCH_VALUE)]


def tile_count(height: int, width: int, layout: Layout) -> int:
    return ceil(height / layout.rows) * ceil(width / layout.columns)


@inline
def tile_at(pixels: Pixels, layout: Layout, number: int) -> Tile:
    down, across = divmod(number, (pixels.width + layout.columns - 1) // layout.columns)
    top = down * layout.rows
    left = across * layout.columns
    bottom = min(top + layout.rows, pixels.height)
    right = min(left + layout.columns, pixels.width)
    first_row = max(top - layout.above, 0)
    first_column = max(left - layout.beside, 0)
    return Tile(
        first_row=first_row,
        first_column=first_column,
        height=min(bottom + layout.above, pixels.height) - first_row,
        width=min(right + layout.beside, pixels.width) - first_column,
        top=top - first_row,
        bottom=bottom - first_row,
        left=left - first_column,
        right=right - first_column,
    )


def new_scratch(height: int, width: int, layout: Layout) -> Scratch:
    shapes = _scratch_shapes(height, width, layout)
    table = aligned_empty((TABLE_ROWS, layout.batch * LANES + WIDE_LANES), np.dtype(np.float32))
    return Scratch._make([*(aligned_empty(s, np.dtype(float)) for s in shapes), table])
