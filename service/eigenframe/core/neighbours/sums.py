"""Choosing each lane's neighbours among the candidates, and adding them to the solver's sums."""

from collections.abc import Callable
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
from eigenframe.core.solver.sums import add_part, no_sums_in_part, with_offset

_BLOCK = 64
"""Candidates summed at once: few enough for float32."""


@inline
def set_limits(packet: Array, limit: Lanes, ties: Lanes) -> None:
    """Every candidate under a lane's `limit` is its neighbour, as are the first `ties` at it."""
    store(packet, LIMIT_ROW * LANES, limit)
    store(packet, TIES_ROW * LANES, from_ordinals(ties))


def _adder(precision: Any, *, counts_ties: bool) -> Callable[[Array, Array, int, Array], None]:
    """Unless it `counts_ties`, a lane that may take one tie takes them all, which is faster."""

    @routine
    def add(sums: Array, candidates: Array, count: int, packet: Array) -> None:
        """Add to each lane's `sums` its neighbours among the first `count` candidates."""
        for lane in range(0, LANES, PART):
            queries = queries_of_part(packet, lane)
            limit = ordinals(load_part(packet, LIMIT_ROW * LANES + lane))
            ties = ordinals(load_part(packet, TIES_ROW * LANES + lane))
            for start in range(0, count, _BLOCK):
                block = no_sums_in_part(precision)
                for index in range(start, min(start + _BLOCK, count)):
                    offset = minus(position_of(candidates, index), queries)
                    distances = ordinals(dot(offset, offset))
                    # The next ordinal is the next float, which lets in a tie and nothing else.
                    inside = distances < limit + convert(ties > 0, np.int32)
                    if counts_ties:
                        ties -= convert(distances == limit, np.int32)
                    block = with_offset(block, converted(offset, precision), inside)
                add_part(sums, lane, block)

    return add


add_with_every_tie = _adder(np.float32, counts_ties=False)
add_in_float32 = _adder(np.float32, counts_ties=True)
add_in_float64 = _adder(np.float64, counts_ties=True)
