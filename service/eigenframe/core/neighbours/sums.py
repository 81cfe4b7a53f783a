"""Each lane's running sums over its neighbours' offsets from its own query.

The sums are a float64 array of (SUM_ROWS, LANES): count, x, y, z, xx, yy, zz, xy, xz, yz.
"""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.candidates import Candidates, position_of
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, ordinals, splat
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.vectors import Vector, choose, converted, minus, plus, scaled
from eigenframe.core.solver.moments import Symmetric, add_outer

SUM_ROWS = 10


@inline
def clear_sums(sums: Array) -> None:
    for row in range(SUM_ROWS):
        store(sums, row * LANES, splat(0.0))


@inline
def add_candidates(
    sums: Array,
    candidates: Candidates,
    count: int,
    queries: Vector,
    limit: Lanes,
    ties: Lanes,
    precision: Any,
) -> None:
    """Add the candidates under each lane's limit, and its first `ties` at exactly the limit."""
    zero = splat(precision(0))
    zeros, origins = (zero, zero, zero), converted(queries, precision)
    first, second, taken = zeros, (zeros, zeros), splat(np.int32(0))
    bound = ordinals(limit)
    for index in range(count):
        distances = ordinals(load(candidates.distances, index * LANES))
        inside = distances < bound + convert(ties > 0, np.int32)
        ties -= convert(distances == bound, np.int32)
        offset = choose(inside, minus(position_of(candidates, index), origins), zeros)
        taken += convert(inside, np.int32)
        first, second = plus(first, offset), add_outer(second, offset, offset)
    _add(sums, 0, convert(taken, np.float64))
    _add_vector(sums, 1, converted(first, np.float64))
    _add_vector(sums, 4, converted(second[0], np.float64))
    _add_vector(sums, 7, converted(second[1], np.float64))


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
    second = add_outer(scatter, first, offset)
    _add(sums, 0, share * packed[0])
    _add_vector(sums, 1, first)
    _add_vector(sums, 4, second[0])
    _add_vector(sums, 7, second[1])


@inline
def moments_from_sums(sums: Array) -> tuple[Lanes, Symmetric, Lanes]:
    """Each lane's count, centred scatter, and sum of squared distances."""
    count, first, squares = load(sums, 0), _vector(sums, 1), _vector(sums, 4)
    mean = scaled(first, -1.0 / maximum(count, 1.0))
    scatter = add_outer((squares, _vector(sums, 7)), mean, first)
    return count, scatter, squares[0] + squares[1] + squares[2]


@inline
def _vector(sums: Array, row: int) -> Vector:
    return load(sums, row * LANES), load(sums, (row + 1) * LANES), load(sums, (row + 2) * LANES)


@inline
def _add(sums: Array, row: int, values: Lanes) -> None:
    store(sums, row * LANES, load(sums, row * LANES) + values)


@inline
def _add_vector(sums: Array, row: int, values: Vector) -> None:
    _add(sums, row, values[0])
    _add(sums, row + 1, values[1])
    _add(sums, row + 2, values[2])
