"""The rectangle of least area around points in a plane, by rotating calipers (Toussaint).

It has a side along an edge of the hull (Freeman and Shapira). As that side moves on from edge to
edge, the corners that touch the other three only move forward, so one lap tries every edge.
"""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline, routine
from eigenframe.core.poses.outline import EDGE_SIZE, outline
from eigenframe.core.simd.across import smallest
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, minimum, splat
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import blend, row, set_row

_SAME_AREA = 1e-9
"""Of rectangles within this share of each other the first wins, so rounding does not choose."""
_SAME_REACH = 1e-12
"""A caliper walks on past a dip as small as this, which is rounding along a straight side."""
LAST_AXIS: Any = np.int64(2)
"""Typed, since Numba would compile a callee again for a literal."""
RIVAL_ANGLE = np.radians(20)
"""A box that is turned at least this far from another, and from its quarter turns, is a rival."""
_RIVAL_TURNS = np.linspace(RIVAL_ANGLE, np.pi / 2 - RIVAL_ANGLE, LANES)
_RIVAL_COSINES = np.cos(_RIVAL_TURNS)
_RIVAL_SINES = np.sin(_RIVAL_TURNS)
_RIVAL_GROWTH = 0.02
"""A rival that is larger by less than this share, beyond what chance explains, is as good."""
_MOST_CHANCE_GROWTH = 0.15


@allocating_kernel
def corners_of(points: Array, meter: Array) -> Array:
    """(corners, 2) anticlockwise. `points` (n, 2), about 1 wide, are reordered."""
    room = np.empty((len(points) + 1, 2))
    return room[: outline(points, room, np.empty((len(points) + 2, EDGE_SIZE)), meter)]


@routine
def least_rectangle(corners: Array) -> tuple[float, float]:
    """The cosine and sine of its first side, around a hull's `corners` (n, 2)."""
    count = len(corners)
    best_direction = 1.0, 0.0
    least_area = np.inf
    front = top = back = 0
    are_placed = False
    for edge in range(count):
        following = (edge + 1) % count
        x = corners[following, 0] - corners[edge, 0]
        y = corners[following, 1] - corners[edge, 1]
        length = np.hypot(x, y)
        if length == 0:
            continue
        x, y = x / length, y / length
        front, ahead = _advance(corners, front, (x, y), are_placed)
        top, above = _advance(corners, top, (-y, x), are_placed)
        back, behind = _advance(corners, back, (-x, -y), are_placed)
        are_placed = True
        base = x * corners[edge, 1] - y * corners[edge, 0]
        area = (ahead + behind) * (above - base)
        if area < least_area * (1 - _SAME_AREA):
            best_direction = x, y
            least_area = area
    return best_direction


@routine
def has_rival(points: Array, direction: tuple[float, float], count: int) -> bool:
    """Whether a clearly turned rectangle is about as small as the one along `direction`.

    `points` (n, 2) include the corners of the hull of an object of `count` points.
    """
    cosine, sine = direction
    cosines, sines = load(_RIVAL_COSINES, 0), load(_RIVAL_SINES, 0)
    rivals = _areas(points, cosines * cosine - sines * sine, sines * cosine + cosines * sine)
    by_chance = min(1 / np.sqrt(count), _MOST_CHANCE_GROWTH)
    allowed = _area(points, direction) * (1 + _RIVAL_GROWTH + by_chance)
    return bool(smallest(rivals) <= allowed)


@routine
def filled_share(corners: Array, direction: tuple[float, float]) -> float:
    """How much of the rectangle along `direction` the hull with these `corners` (n, 2) covers."""
    twice_area = 0.0
    for at in range(len(corners)):
        twice_area += corners[at - 1, 0] * corners[at, 1] - corners[at, 0] * corners[at - 1, 1]
    return twice_area / 2 / max(_area(corners, direction), _SAME_REACH)


@inline
def _area(points: Array, direction: tuple[float, float]) -> float:
    area: float = smallest(_areas(points, splat(direction[0]), splat(direction[1])))
    return area


@routine
def _areas(points: Array, cosine: Lanes, sine: Lanes) -> Lanes:
    """Of the rectangle around `points` (n, 2) that has a side along each lane's direction."""
    left = bottom = splat(np.inf)
    right = top = splat(-np.inf)
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        along = cosine * x + sine * y
        across = cosine * y - sine * x
        left, right = minimum(along, left), maximum(along, right)
        bottom, top = minimum(across, bottom), maximum(across, top)
    return (right - left) * (top - bottom)


@inline
def _advance(
    corners: Array, caliper: int, direction: tuple[float, float], is_placed: bool
) -> tuple[int, float]:
    """Walk a caliper on to the corner furthest along `direction`. Also returns how far that is.

    One that is not yet placed may start on the way down, so it looks at all `corners` (n, 2).
    """
    x, y = direction
    furthest = at = caliper
    reach = corners[at, 0] * x + corners[at, 1] * y
    for _ in range(len(corners) - 1):
        at = at + 1 if at + 1 < len(corners) else 0
        along = corners[at, 0] * x + corners[at, 1] * y
        if along >= reach:
            furthest = at
            reach = along
        elif is_placed and along < reach - _SAME_REACH:
            break
    return furthest, reach


@inline
def turn_about(axes: Array, fixed: int, direction: tuple[float, float]) -> None:
    """Lay the other two rows of `axes` (3, 3) along a rectangle that was fitted in their plane."""
    cosine, sine = direction
    i, j = (fixed + 1) % 3, (fixed + 2) % 3
    a, b = row(axes, i), row(axes, j)
    set_row(axes, i, blend(a, cosine, b, sine))
    set_row(axes, j, blend(b, cosine, a, -sine))
