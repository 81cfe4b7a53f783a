"""Each lane's running sums over its neighbours' offsets from its own query.

The sums are a float64 array of (SUM_ROWS, LANES): count, x, y, z, xx, yy, zz, xy, xz, yz.
"""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.candidates import distances_to, position_of
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, ordinals, splat
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.vectors import (
    Vector,
    choose,
    converted,
    load_rows,
    minus,
    plus,
    scaled,
    store_rows,
)
from eigenframe.core.solver.moments import Symmetric, add_outer

SUM_ROWS = 10
BLOCK = 64
"""Candidates summed at once: few enough for float32 and for the L1 cache."""


@inline
def clear_sums(sums: Array) -> None:
    for row in range(SUM_ROWS):
        store(sums, row * LANES, splat(0.0))


@routine
def add_candidates(
    sums: Array,
    offsets: Array,
    candidates: Array,
    count: int,
    queries: Vector,
    limit: Lanes,
    ties: Lanes,
    precise: bool,
) -> None:
    """Add the candidates under each lane's limit, and its first `ties` at exactly the limit.

    Choosing and summing are separate loops, through the scratch `offsets`: as one loop they
    have more running values than AVX2 has registers, and take twice as long.
    """
    bound, zero = ordinals(limit), splat(np.float32(0))
    for start in range(0, count, BLOCK):
        size, taken = min(BLOCK, count - start), splat(np.int32(0))
        for index in range(size):
            position = position_of(candidates, start + index)
            distances = ordinals(distances_to(position, queries))
            inside = distances < bound + convert(ties > 0, np.int32)
            ties -= convert(distances == bound, np.int32)
            taken += convert(inside, np.int32)
            offset = choose(inside, minus(position, queries), (zero, zero, zero))
            store_rows(offsets, 3 * LANES * index, offset)
        _add_row(sums, 0, taken)
        if precise:
            _add_offsets(sums, offsets, size, np.float64)
        else:
            _add_offsets(sums, offsets, size, np.float32)


@inline
def _add_offsets(sums: Array, offsets: Array, size: int, precision: Any) -> None:
    zero = splat(precision(0))
    first = squares = products = zero, zero, zero
    for at in range(0, 3 * LANES * size, 3 * LANES):
        offset = converted(load_rows(offsets, at), precision)
        squares, products = add_outer((squares, products), offset, offset)
    for at in range(0, 3 * LANES * size, 3 * LANES):
        first = plus(first, converted(load_rows(offsets, at), precision))
    _add(sums, first, (squares, products))


@inline
def add_node(sums: Array, packed: Array, queries: Vector, inside: Lanes) -> None:
    """Add a whole node, by its packed moments, to the lanes whose ball holds it."""
    zero, share = splat(0.0), convert(inside, np.float64)
    offset = choose(inside, minus((packed[1], packed[2], packed[3]), queries), (zero, zero, zero))
    scatter = (
        scaled((packed[4], packed[5], packed[6]), share),
        scaled((packed[7], packed[8], packed[9]), share),
    )
    first = scaled(offset, packed[0])
    _add_row(sums, 0, share * packed[0])
    _add(sums, first, add_outer(scatter, first, offset))


@inline
def moments_from_sums(sums: Array) -> tuple[Lanes, Symmetric, Lanes]:
    """Each lane's count, centred scatter, and sum of squared distances."""
    count, first, squares = load(sums, 0), load_rows(sums, LANES), load_rows(sums, 4 * LANES)
    mean = scaled(first, -1.0 / maximum(count, 1.0))
    scatter = add_outer((squares, load_rows(sums, 7 * LANES)), mean, first)
    return count, scatter, squares[0] + squares[1] + squares[2]


@inline
def _add(sums: Array, first: Vector, second: Symmetric) -> None:
    for axis in range(3):
        _add_row(sums, 1 + axis, first[axis])
        _add_row(sums, 4 + axis, second[0][axis])
        _add_row(sums, 7 + axis, second[1][axis])


@inline
def _add_row(sums: Array, row: int, values: Lanes) -> None:
    store(sums, row * LANES, load(sums, row * LANES) + convert(values, np.float64))
