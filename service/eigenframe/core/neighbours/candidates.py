"""The points that some lane of a packet may need, with their distance to every lane."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.across import bits
from eigenframe.core.simd.lanes import LANES, Lanes, splat
from eigenframe.core.simd.memory import load, peek, poke, store
from eigenframe.core.simd.vectors import Vector, dot, minus

FAR = np.float32(1e32)
"""The squared distance beyond which nothing is a neighbour: float32 sums would overflow."""


class Candidates(NamedTuple):
    positions: Array
    """(capacity * 3,) float32, relative to the packet's origin."""
    distances: Array
    """(capacity * LANES,) float32, squared."""


@inline
def position_of(candidates: Candidates, index: int) -> Vector:
    positions, at = candidates.positions, 3 * index
    return peek(positions, at), peek(positions, at + 1), peek(positions, at + 2)


@inline
def _put(candidates: Candidates, index: int, position: Vector, distances: Lanes) -> None:
    poke(candidates.positions, 3 * index, position[0])
    poke(candidates.positions, 3 * index + 1, position[1])
    poke(candidates.positions, 3 * index + 2, position[2])
    store(candidates.distances, index * LANES, distances)


@inline
def add_leaf(
    candidates: Candidates, count: int, leaf: Array, size: int, queries: Vector, limit: Lanes
) -> int:
    """Append those of the `size` points in `leaf`, (3, LANES), that are under some lane's limit."""
    for index in range(size):
        position = peek(leaf, index), peek(leaf, LANES + index), peek(leaf, 2 * LANES + index)
        offset = minus(position, queries)
        distances = dot(offset, offset)
        _put(candidates, count, position, distances)
        count += bits(distances < limit) != 0
    return count


@inline
def pad(candidates: Candidates, count: int, stop: int) -> None:
    """Fill count..stop with candidates that no lane will take."""
    for index in range(count, stop):
        _put(candidates, index, (0.0, 0.0, 0.0), splat(np.float32(np.inf)))


@inline
def drop_outgrown(candidates: Candidates, count: int, limit: Lanes) -> int:
    """Keep only the candidates that are still within some lane's limit."""
    kept = 0
    for index in range(count):
        distances = load(candidates.distances, index * LANES)
        _put(candidates, kept, position_of(candidates, index), distances)
        kept += bits(distances <= limit) != 0
    return kept
