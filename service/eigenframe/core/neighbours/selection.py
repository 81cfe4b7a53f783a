"""Each lane's k smallest distances, kept in order by min and max alone.

Batcher's odd-even sorting networks make the same comparisons whatever the values are, so all the
lanes sort at once and nothing branches. `nearest` is (`rows_for(k)`, LANES), flattened.
It holds squared distances as `ordinals`, ascending down each lane.
"""

from collections.abc import Callable, Iterator
from math import ceil
from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.candidates import distances_to, position_of, queries_of_part
from eigenframe.core.simd.across import bits
from eigenframe.core.simd.lanes import (
    LANES,
    PART,
    Lanes,
    convert,
    emit_maximum,
    emit_minimum,
    from_ordinals,
    minimum,
    operation,
    ordinals,
    splat,
)
from eigenframe.core.simd.memory import load, load_part, store

BATCH = 4
"""Candidates merged at once. Larger batches need fewer comparisons but spill the registers."""


def rows_for(k: int) -> int:
    """Whole batches, and a last row for the smallest distance that has dropped off their end."""
    return ceil(k / BATCH) * BATCH + 1


@inline
def reset_nearest(nearest: Array, limit: Lanes) -> None:
    """Fill each lane with its limit, which stays its kth distance until k points are nearer."""
    for index in range(0, nearest.size, LANES):
        store(nearest, index, ordinals(limit))


@inline
def merge_batch(nearest: Array, candidates: Array, first: int, packet: Array) -> None:
    """Merge the distances of candidates first..first + BATCH into `nearest`.

    The batch meets each BATCH rows in turn. The smaller half of the two stays in those rows, and
    the larger half is carried on to the next, until it drops off the end.
    """
    last_row = nearest.size - LANES
    # The rows that no candidate can have reached yet hold the limit, and would only keep it.
    stop = min(last_row, (first + BATCH) * LANES)
    for lane in range(0, LANES, PART):
        queries = queries_of_part(packet, lane)
        carried = _sorted(
            (
                ordinals(distances_to(position_of(candidates, first), queries)),
                ordinals(distances_to(position_of(candidates, first + 1), queries)),
                ordinals(distances_to(position_of(candidates, first + 2), queries)),
                ordinals(distances_to(position_of(candidates, first + 3), queries)),
            )
        )
        for at in range(lane, stop, BATCH * LANES):
            held = (
                load_part(nearest, at),
                load_part(nearest, at + LANES),
                load_part(nearest, at + 2 * LANES),
                load_part(nearest, at + 3 * LANES),
            )
            merged = _merged((*held, *carried))
            store(nearest, at, merged[0])
            store(nearest, at + LANES, merged[1])
            store(nearest, at + 2 * LANES, merged[2])
            store(nearest, at + 3 * LANES, merged[3])
            carried = merged[4], merged[5], merged[6], merged[7]
        store(nearest, last_row + lane, minimum(carried[0], load_part(nearest, last_row + lane)))


@inline
def kth_distance(nearest: Array, k: int) -> Lanes:
    return from_ordinals(load(nearest, (k - 1) * LANES))


@inline
def places_for_ties(nearest: Array, k: int) -> Lanes:
    """How many of the k nearest lie at exactly the kth distance."""
    kth = load(nearest, (k - 1) * LANES)
    places = splat(np.int32(0))
    for index in range(0, k * LANES, LANES):
        places += convert(load(nearest, index) == kth, np.int32)
    return places


@inline
def has_tie_beyond(nearest: Array, k: int) -> bool:
    """Whether some lane may have met more points at its kth distance than it has places for."""
    return bool(bits(load(nearest, k * LANES) == load(nearest, (k - 1) * LANES)))


def _merge_network(wires: list[int]) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge of two sorted halves, as the pairs of wires to put in order."""
    if len(wires) == 2:
        yield wires[0], wires[1]
        return
    yield from _merge_network(wires[0::2])
    yield from _merge_network(wires[1::2])
    yield from zip(wires[1:-1:2], wires[2::2], strict=True)


def _sort_network(wires: list[int]) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort. The number of wires is a power of two."""
    if half := len(wires) // 2:
        yield from _sort_network(wires[:half])
        yield from _sort_network(wires[half:])
        yield from _merge_network(wires)


def _apply_network(network: Callable[[list[int]], Iterator[tuple[int, int]]], rows: Any) -> Any:
    """An operation on a tuple of lanes, with the network unrolled as the kernel is compiled."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wires = [builder.extract_value(values[0], wire) for wire in range(rows.count)]
        for low, high in network(list(range(rows.count))):
            pair = wires[low], wires[high]
            wires[low] = emit_minimum(builder, *pair)
            wires[high] = emit_maximum(builder, *pair)
        return context.make_tuple(builder, rows, wires)

    return rows(rows), lower


@operation
def _sorted(_: Any, rows: Any) -> Any:
    return _apply_network(_sort_network, rows)


@operation
def _merged(_: Any, rows: Any) -> Any:
    return _apply_network(_merge_network, rows)
