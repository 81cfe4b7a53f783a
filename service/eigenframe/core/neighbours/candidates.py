"""The points that some lane of a packet may need.

`candidates` is float32, (CANDIDATE_ROWS, capacity): x, y and z relative to the packet's origin,
and the bits of the point's index. Distances are computed again wherever they are needed, always
by `distances_to`, which is cheaper than storing them.

`packet` is float32, (PACKET_ROWS * LANES,): the lanes' x, y, z, limit and the bits of their places
for ties, stored so that a lane or a part at a time can be read.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.points import load_points
from eigenframe.core.simd.across import (
    bits,
    count_bits,
    lane_numbers,
    lowest_bit,
    mask_of,
    without_lowest_bit,
)
from eigenframe.core.simd.lanes import LANES, Lanes, convert, from_ordinals, ordinals, splat
from eigenframe.core.simd.memory import load, load_part, peek, poke
from eigenframe.core.simd.packing import store_packed
from eigenframe.core.simd.vectors import Vector, dot, minus

CANDIDATE_ROWS = 4
_INDEX_ROW = 3
LIMIT_ROW, TIES_ROW, PACKET_ROWS = 3, 4, 5
FAR = np.float32(1e32)
"""The squared distance beyond which nothing is a neighbour: float32 sums would overflow."""


@inline
def position_of(candidates: Array, index: int) -> Vector:
    return peek(candidates, (0, index)), peek(candidates, (1, index)), peek(candidates, (2, index))


@inline
def distances_to(positions: Vector, queries: Vector) -> Lanes:
    """Squared. Either side may be one point or lanes of them."""
    offset = minus(positions, queries)
    return dot(offset, offset)


@inline
def add_leaf(
    candidates: Array, count: int, leaf: Vector, first: int, packet: Array, touching: int
) -> int:
    """Append the leaf's points that are under the limit of one of the `touching` lanes.

    `first` is the index of its first point. Returns the new count of candidates.
    """
    is_chosen = mask_of(0)
    while touching:
        lane = lowest_bit(touching)
        touching = without_lowest_bit(touching)
        limit = peek(packet, LIMIT_ROW * LANES + lane)
        is_chosen |= distances_to(leaf, query_of(packet, lane)) < limit
    chosen = bits(is_chosen)
    store_packed(candidates, (0, count), leaf[0], chosen)
    store_packed(candidates, (1, count), leaf[1], chosen)
    store_packed(candidates, (2, count), leaf[2], chosen)
    store_packed(candidates, (_INDEX_ROW, count), from_ordinals(lane_numbers() + first), chosen)
    return count + int(count_bits(chosen))


@inline
def pad(candidates: Array, count: int, stop: int) -> None:
    """Fill count..stop with candidates that no lane will take."""
    for index in range(count, stop):
        _put(candidates, index, (np.inf, 0.0, 0.0))


@inline
def drop_outgrown(candidates: Array, count: int, queries: Vector, limit: Lanes, k: int) -> int:
    """Keep the candidates under some lane's limit, and each lane's first k at exactly its limit.

    Seen from a distant lane every candidate can tie, and keeping them all would make no room.
    Returns the new count of candidates.
    """
    kept = 0
    ties = splat(np.int32(k))
    for index in range(count):
        position = position_of(candidates, index)
        # Each is copied down, and the next overwrites it if it is not needed. That saves a branch.
        _put(candidates, kept, position)
        poke(candidates, (_INDEX_ROW, kept), peek(candidates, (_INDEX_ROW, index)))
        distances = distances_to(position, queries)
        tied = (distances == limit) & (ties > 0)
        ties -= convert(tied, np.int32)
        is_needed = bits((distances < limit) | tied) != 0
        kept += is_needed
    return kept


@inline
def list_within(
    candidates: Array, count: int, query: Vector, limit: float, indices: Array, out: Array
) -> None:
    """Fill `out`, (width,), with the indices of candidates within `limit` of a query, then -1.

    They go through the scratch `indices`, (width + LANES,), as a packed store writes whole lanes.
    """
    listed = 0
    for at in range(0, count, LANES):
        near = distances_to(load_points(candidates, at), query) <= limit
        chosen = bits(near & (lane_numbers() < count - at))
        store_packed(
            indices, min(listed, len(out)), ordinals(load(candidates, (_INDEX_ROW, at))), chosen
        )
        listed += count_bits(chosen)
    for place in range(len(out)):
        poke(out, place, peek(indices, place) if place < listed else -1)


@inline
def query_of(packet: Array, lane: int) -> Vector:
    return peek(packet, lane), peek(packet, LANES + lane), peek(packet, 2 * LANES + lane)


@inline
def queries_of_part(packet: Array, lane: int) -> Vector:
    """The PART queries from `lane` on."""
    return (
        load_part(packet, lane),
        load_part(packet, LANES + lane),
        load_part(packet, 2 * LANES + lane),
    )


@inline
def _put(candidates: Array, index: int, position: Vector) -> None:
    poke(candidates, (0, index), position[0])
    poke(candidates, (1, index), position[1])
    poke(candidates, (2, index), position[2])
