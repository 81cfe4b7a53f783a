"""Whether each turn of a box is determined, and the outline's say where its profiles are blunt.

A filled rectangle, such as a roof or a carton's only visible face, has no sharp profile. Its turn
is that of the least rectangle around its points, once strays are set aside.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline, routine
from eigenframe.core.poses.frames import copy_frame
from eigenframe.core.poses.rectangles import corners_of, filled_share, least_rectangle, turn_about
from eigenframe.core.poses.sample import RUN_NANOSECONDS, SAMPLE_POINTS, SEARCH_POINTS, Samples
from eigenframe.core.poses.trimming import inner_range
from eigenframe.core.simd.vectors import dot, row
from eigenframe.core.stopping import must_stop

CLEAR_CONTRAST = 1.6
"""Above this, sides are so sharp that the outline has nothing to add."""
_DECISIVE_CONTRAST = 1.22
"""A circle or an arc stays under this, but for chance."""
_CHANCE_CONTRAST = 5.0
"""Over the number of points."""
_RECTANGULAR = 0.85
"""An outline that fills this much of its rectangle is one. An ellipse fills 0.79."""
_NEARLY_RECTANGULAR = 0.82
"""Under this, another round would not make it one."""
_ROUNDS = 2
"""Strays show best along the true sides, which the first round finds roughly."""
_STRAY_SHARE = 0.02
_STRAY_MARGIN = 0.08
"""A stray is among that share at one end, and beyond the rest by this much of their span."""
_FEWEST_FOR_STRAYS = 20
"""Among fewer points, a corner looks like a stray."""


@allocating_kernel
def confirm_turns(
    samples: Samples, frames: Array, contrasts: Array, ambiguous: Array, meter: Array
) -> None:
    """Write `ambiguous` (runs,), and correct the turns of `frames` (runs, 3, 3) that are weak.

    `contrasts` (runs, 3) has, about each axis, the frame's sharpness over that of its rivals.
    """
    flat = np.empty((SAMPLE_POINTS, 2))
    along = np.empty(SAMPLE_POINTS)
    turned = np.empty((3, 3))
    for run in range(len(frames)):
        points = samples.points[samples.bounds[run] : samples.bounds[run + 1]]
        if len(points) == 0 or must_stop(meter, RUN_NANOSECONDS):
            continue
        ambiguous[run] = False
        decisive = _DECISIVE_CONTRAST + _CHANCE_CONTRAST / min(len(points), SEARCH_POINTS)
        for fixed in range(2, -1, -1):
            if contrasts[run, fixed] > max(CLEAR_CONTRAST, decisive):
                continue
            copy_frame(frames[run], turned)
            filled = 0.0
            for _ in range(_ROUNDS):
                count = _without_strays(points, turned, fixed, flat, along, meter)
                corners = corners_of(flat[:count], meter)
                direction = _least_turn(least_rectangle(corners))
                turn_about(turned, fixed, direction)
                filled = filled_share(corners, direction)
                if filled < _NEARLY_RECTANGULAR:
                    break
            if filled >= _RECTANGULAR:
                copy_frame(turned, frames[run])
            elif contrasts[run, fixed] < decisive:
                ambiguous[run] = True


@inline
def _least_turn(direction: tuple[float, float]) -> tuple[float, float]:
    """The same rectangle, by the side that lets each axis keep its place, and so its contrast."""
    cosine, sine = direction
    return (cosine, sine) if abs(cosine) >= abs(sine) else (sine, -cosine)


@routine
def _without_strays(
    points: Array, axes: Array, fixed: int, flat: Array, along: Array, meter: Array
) -> int:
    """Fill `flat` (n, 2) with the body of `points` along the other two axes, and count those."""
    count = len(points)
    for index in range(count):
        for side in range(2):
            flat[index, side] = dot(row(points, index), row(axes, (fixed + 1 + side) % 3))
    for side in range(2):
        if count < _FEWEST_FOR_STRAYS:
            break
        for index in range(count):
            along[index] = flat[index, side]
        low, high = inner_range(along[:count], 1 + int(_STRAY_SHARE * count), meter)
        margin = _STRAY_MARGIN * (high - low)
        kept = 0
        for index in range(count):
            if low - margin <= flat[index, side] <= high + margin:
                flat[kept, 0], flat[kept, 1] = flat[index, 0], flat[index, 1]
                kept += 1
        count = kept
    return count
