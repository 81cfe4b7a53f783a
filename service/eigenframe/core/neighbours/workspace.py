"""The scratch memory of a search, which each thread keeps from one call to the next."""

import threading
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.neighbours.candidates import CANDIDATE_ROWS, PACKET_ROWS
from eigenframe.core.neighbours.selection import BATCH, rows_for
from eigenframe.core.neighbours.tree import BOX_ROWS, MAX_LEVELS
from eigenframe.core.neighbours.walk import Walk
from eigenframe.core.points import aligned_empty
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.solver.packed import PACKED_SIZE

_BALL_CAPACITY = 256
"""A search with no k can sum its candidates and forget them at any time, so it needs few."""
_KEPT_WORKSPACES = 2
"""Adaptive normals take turns between two values of k, for points and for patches."""
_kept = threading.local()


class Workspace(NamedTuple):
    """Its size depends on k alone."""

    walk: Walk
    candidates: Array
    packet: Array
    """This and the one before are laid out by `candidates`."""
    nearest: Array
    """Laid out by `selection`."""
    sums: Array
    """Laid out by `solver.sums`."""


def workspace(k: int) -> Workspace:
    """This thread's scratch memory for a search with this k."""
    if not hasattr(_kept, "workspace"):
        _kept.workspace = lru_cache(_KEPT_WORKSPACES)(_new_workspace)
    return cast(Workspace, _kept.workspace(k))


def _new_workspace(k: int) -> Workspace:
    return Workspace(
        walk=Walk(
            corners=_rows_of_lanes(MAX_LEVELS * BOX_ROWS, np.float32),
            gaps=_rows_of_lanes(MAX_LEVELS, np.float32),
            order=_rows_of_lanes(MAX_LEVELS, np.int32),
        ),
        candidates=aligned_empty((CANDIDATE_ROWS, _capacity(k)), np.dtype(np.float32)),
        packet=_rows_of_lanes(PACKET_ROWS, np.float32),
        nearest=_rows_of_lanes(rows_for(k), np.int32),
        sums=_rows_of_lanes(PACKED_SIZE, np.float64),
    )


def _capacity(k: int) -> int:
    """How many candidates there is room for."""
    if k == 0:
        return _BALL_CAPACITY
    # When room is made, a lane keeps at most k nearer points and k tied ones. A leaf and a batch
    # of padding must then still fit. With twice that for every lane, room is seldom made.
    most_for_a_lane = 2 * k + LANES + BATCH
    return 2 * LANES * most_for_a_lane


def _rows_of_lanes(rows: int, scalar: type) -> Array:
    return aligned_empty((rows * LANES,), np.dtype(scalar))
