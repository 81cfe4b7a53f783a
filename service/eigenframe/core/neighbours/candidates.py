"""The points that some lane of a packet may need.

Candidates are a float32 array of (3, capacity), relative to the packet's origin. Distances are
computed again wherever they are needed, always by `distances_to`, which is cheaper than storing.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.across import bits, count_bits, lowest_bit
from eigenframe.core.simd.lanes import LANES, Lanes
from eigenframe.core.simd.memory import peek, poke, store_packed
from eigenframe.core.simd.vectors import Vector, dot, minus

FAR = np.float32(1e32)
"""The squared distance beyond which nothing is a neighbour: float32 sums would overflow."""


@inline
def position_of(candidates: Array, index: int) -> Vector:
    return peek(candidates, (0, index)), peek(candidates, (1, index)), peek(candidates, (2, index))


@inline
def distances_to(positions: Vector, queries: Vector) -> Lanes:
    offset = minus(positions, queries)
    return dot(offset, offset)


@inline
def add_leaf(candidates: Array, count: int, leaf: Vector, packet: Array, touching: int) -> int:
    """Append the leaf's points that are under the limit of one of the `touching` lanes.

    `packet` is four rows: the lanes' x, y, z and limit.
    """
    chosen = 0
    while touching:
        lane = lowest_bit(touching)
        touching &= touching - 1
        query = peek(packet, lane), peek(packet, LANES + lane), peek(packet, 2 * LANES + lane)
        chosen |= bits(distances_to(leaf, query) < peek(packet, 3 * LANES + lane))
    store_packed(candidates, (0, count), leaf[0], chosen)
    store_packed(candidates, (1, count), leaf[1], chosen)
    store_packed(candidates, (2, count), leaf[2], chosen)
    return count + int(count_bits(chosen))


@inline
def pad(candidates: Array, count: int, stop: int) -> None:
    """Fill count..stop with candidates that no lane will take."""
    for index in range(count, stop):
        _put(candidates, index, (np.inf, 0.0, 0.0))


@inline
def drop_outgrown(candidates: Array, count: int, queries: Vector, limit: Lanes) -> int:
    """Keep only the candidates that are still within some lane's limit."""
    kept = 0
    for index in range(count):
        position = position_of(candidates, index)
        _put(candidates, kept, position)
        kept += bits(distances_to(position, queries) <= limit) != 0
    return kept


@inline
def _put(candidates: Array, index: int, position: Vector) -> None:
    poke(candidates, (0, index), position[0])
    poke(candidates, (1, index), position[1])
    poke(candidates, (2, index), position[2])
