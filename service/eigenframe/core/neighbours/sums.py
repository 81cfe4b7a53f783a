"""Choosing each lane's neighbours among the candidates, and adding them to the solver's sums."""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.candidates import (
    LIMIT_ROW,
    TIES_ROW,
    position_of,
    queries_of_part,
)
from eigenframe.core.simd.lanes import LANES, PART, Lanes, convert, from_ordinals, ordinals
from eigenframe.core.simd.memory import load_part, store
from eigenframe.core.simd.vectors import converted, dot, minus
from eigenframe.core.solver.sums import add_part, no_sums_in_part, with_offsets

_BLOCK = 64
"""Candidates summed at once: few enough for float32."""


@inline
def set_limits(packet: Array, limit: Lanes, ties: Lanes) -> None:
    """Every candidate under a lane's `limit` is its neighbour, as are the first `ties` at it."""
    store(packet, LIMIT_ROW * LANES, limit)
    store(packet, TIES_ROW * LANES, from_ordinals(ties))


@routine
def add_candidates(sums: Array, candidates: Array, count: int, packet: Array) -> None:
    """Add to each lane's `sums` its neighbours among the first `count`, a block in float32."""
    _add_candidates(sums, candidates, count, packet, np.float32)


@routine
def add_candidates_precisely(sums: Array, candidates: Array, count: int, packet: Array) -> None:
    _add_candidates(sums, candidates, count, packet, np.float64)


@inline
def _add_candidates(
    sums: Array, candidates: Array, count: int, packet: Array, precision: Any
) -> None:
    for lane in range(0, LANES, PART):
        queries = queries_of_part(packet, lane)
        bound = ordinals(load_part(packet, LIMIT_ROW * LANES + lane))
        ties = ordinals(load_part(packet, TIES_ROW * LANES + lane))
        for start in range(0, count, _BLOCK):
            block = no_sums_in_part(precision)
            for index in range(start, min(start + _BLOCK, count)):
                offset = minus(position_of(candidates, index), queries)
                distances = ordinals(dot(offset, offset))
                # The ordinal after the bound is the next float, which lets in a tie and no more.
                inside = distances < bound + convert(ties > 0, np.int32)
                ties -= convert(distances == bound, np.int32)
                block = with_offsets(block, converted(offset, precision), inside)
            add_part(sums, lane, block)
