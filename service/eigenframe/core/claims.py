"""Sharing out work whose pieces are too short to be worth a call from Python each.

Each thread's kernel claims one piece after another from a common count.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.pool import parallel_map, thread_count
from eigenframe.core.simd.memory import claim

_MOST_IN_A_CALL = 1 << 17
"""After so many items a thread returns to Python, where it learns if another has failed."""


class Claims(NamedTuple):
    taken: Array
    """(1,) int64: the pieces that have been claimed."""
    start: int
    stop: int
    piece: int
    """The items in a piece."""
    turns: int
    """The most pieces for one call of a kernel."""


def alone(start: int, stop: int) -> Claims:
    """For a span that is one thread's."""
    return Claims(np.zeros(1, np.int64), start, stop, piece=stop - start, turns=1)


def share_out(work: Callable[[Claims], None], count: int, piece: int, least_share: int) -> None:
    """Call `work` on all threads until `count` items are done. None wakes for a smaller share."""
    claims = Claims(np.zeros(1, np.int64), 0, count, piece, turns=ceil(_MOST_IN_A_CALL / piece))

    def work_if_any_is_left(_: int) -> None:
        if claims.taken[0] * piece < count:
            work(claims)

    threads = min(thread_count(), ceil(count / least_share))
    parallel_map(work_if_any_is_left, range(count // _MOST_IN_A_CALL + threads))


@inline
def next_piece(claims: Claims) -> tuple[int, int]:
    """Its start and stop. Once all are taken, the start is not before the stop."""
    start = claims.start + claim(claims.taken, 0) * claims.piece
    return start, min(start + claims.piece, claims.stop)
