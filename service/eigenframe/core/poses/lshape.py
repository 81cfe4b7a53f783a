"""The turn about one axis at which the points' profiles along the other two are sharpest.

That lays a box along the straight sides of a footprint, such as the two that are seen of a vehicle.
A turn's contrast is its sharpness over that of its rivals.
"""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.poses.profiles import ALL_LANES, Profiles, take_profiles
from eigenframe.core.poses.rectangles import LAST_AXIS, RIVAL_ANGLE, turn_about
from eigenframe.core.poses.sample import RUN_NANOSECONDS, SEARCH_POINTS, Samples
from eigenframe.core.simd.lanes import LANES, splat
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.vectors import blend, converted, row
from eigenframe.core.stopping import must_stop

TURNS = 2 * LANES
"""How many are tried in a right angle. They lie about as far apart as a side's peak is wide."""
FIRST_TURN: Any = np.int64(0)
"""Which is no turn at all. It is typed, as LAST_AXIS is."""
_STEP = np.pi / 2 / TURNS
_COSINES = np.cos(_STEP * np.arange(2 * TURNS))
_SINES = np.sin(_STEP * np.arange(2 * TURNS))
_RIVAL_STEPS = round(RIVAL_ANGLE / _STEP)
_BEST_RIVAL_SHARE = 0.88
"""Rivals count by their mean, since a curved bumper flatters the nearest ones. They count as at
least this share of their best, since a hexagon has three equal turns."""


@kernel
def turn_to_sides(
    samples: Samples,
    frames: Array,
    contrasts: Array,
    profiles: Profiles,
    sharpness: Array,
    meter: Array,
) -> None:
    """Turn `frames` (runs, 3, 3) about their last axes, and write those `contrasts` (runs, 3)."""
    for run in range(len(frames)):
        points = samples.points[samples.bounds[run] : samples.bounds[run + 1]]
        if len(points) and not must_stop(meter, RUN_NANOSECONDS):
            sweep(points[:SEARCH_POINTS], frames[run], LAST_AXIS, profiles, sharpness)
            contrasts[run, 2] = turn_to_sharpest(sharpness, frames[run])


@routine
def sweep(points: Array, axes: Array, fixed: int, profiles: Profiles, sharpness: Array) -> None:
    """Fill `sharpness` (TURNS,), for each turn of `axes` (3, 3) about the `fixed` one."""
    x, y = row(axes, (fixed + 1) % 3), row(axes, (fixed + 2) % 3)
    for first in range(0, TURNS, LANES):
        both_sides = splat(np.float32(0))
        for turn in range(first, 2 * TURNS, TURNS):
            directions = blend(x, load(_COSINES, turn), y, load(_SINES, turn))
            both_sides += take_profiles(
                points, converted(directions, np.float32), ALL_LANES, profiles
            )
        store(sharpness, first, both_sides)


@routine
def turn_to_sharpest(sharpness: Array, axes: Array) -> float:
    """After a `sweep` about the last of `axes`, take its best turn. Returns the contrast."""
    best = FIRST_TURN
    for turn in range(TURNS):
        if sharpness[turn] > sharpness[best]:
            best = turn
    # The top of the parabola through the best turn and its neighbours.
    before, after = sharpness[best - 1], sharpness[(best + 1) % TURNS]
    curvature = 2 * sharpness[best] - before - after
    angle = _STEP * (best + ((after - before) / (2 * curvature) if curvature > 0 else 0.0))
    turn_about(axes, LAST_AXIS, (np.cos(angle), np.sin(angle)))
    return contrast_of(sharpness, best)


@inline
def contrast_of(sharpness: Array, turn: int) -> float:
    """Of one `turn` in a sweep."""
    rivals = range(turn + _RIVAL_STEPS, turn + TURNS - _RIVAL_STEPS + 1)
    total = 0.0
    best = 1.0  # Under the sharpness of a single point, so that no points have no contrast.
    for rival in rivals:
        total += sharpness[rival % TURNS]
        best = max(best, sharpness[rival % TURNS])
    return float(sharpness[turn] / max(total / len(rivals), _BEST_RIVAL_SHARE * best))
