"""From three principal axes to one pose: ties, signs, handedness and the quaternion.

`axes` and `reference` are always (3, 3) arrays with one axis to a row.
"""

import math
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.poses.measure import skew_along
from eigenframe.core.simd.vectors import across, blend, cross, dot, row, scaled, set_row, unit
from eigenframe.core.solver.closed_form import SIGN_TIE, largest_entry_positive

_TIE_NOISE = 6.0
"""Over the root of n: three standard errors of the relative gap between two equal variances."""
_TIE_CAP = 0.3
"""Variances that differ by more than this share never tie, however few the points are."""
_SKEW_VARIANCE = 6
"""Over n: the variance of the skewness of n samples of a normal distribution."""
_SKEW_STANDARD_ERRORS = 3
_SKEW_CAP = 0.5
"""A skewness above this always counts, however few the points are."""
_EQUAL = 1e-6
"""The relative gap under which eigenvalues differ by rounding alone."""
_X_AXIS = (1.0, 0.0, 0.0)
_Y_AXIS = (0.0, 1.0, 0.0)
_Z_AXIS = (0.0, 0.0, 1.0)


class Ties(NamedTuple):
    """Which neighbours among three descending sizes are too close to tell apart."""

    first_two: bool
    last_two: bool


@inline
def ties_among(sizes: Array, gap: float) -> Ties:
    """Two of `sizes` (3,) tie if they differ by at most `gap` of the larger."""
    return Ties(sizes[1] >= sizes[0] * (1 - gap), sizes[2] >= sizes[1] * (1 - gap))


@inline
def sampling_error(count: float) -> float:
    """The relative gap that chance can put between two equal variances of `count` points."""
    return min(_TIE_NOISE / math.sqrt(count), _TIE_CAP)


@inline
def has_reference(reference: Array) -> bool:
    return not math.isnan(reference[0, 0])


@inline
def free_axis_count(is_upright: bool) -> int:
    """How many axes, from the first, may be reordered and reversed. Up is last, and stays."""
    return 2 if is_upright else 3


@inline
def copy_frame(axes: Array, target: Array) -> None:
    for axis in range(3):
        set_row(target, axis, row(axes, axis))


@routine
def settle_equal_axes(axes: Array, variances: Array) -> None:
    """Axes of equal variance would follow the rounding. Put them on the coordinate axes."""
    ties = ties_among(variances, _EQUAL)
    if ties.first_two and ties.last_two:
        set_row(axes, 0, _X_AXIS)
        set_row(axes, 1, _Y_AXIS)
        set_row(axes, 2, _Z_AXIS)
    elif ties.first_two or ties.last_two:
        fixed = row(axes, 2 if ties.first_two else 0)
        # The coordinate axis that is least along the fixed one is nearest to the tied plane.
        x, y, z = abs(fixed[0]), abs(fixed[1]), abs(fixed[2])
        if x <= min(y, z) + _EQUAL:
            nearest = _X_AXIS
        elif y <= z + _EQUAL:
            nearest = _Y_AXIS
        else:
            nearest = _Z_AXIS
        free = across(fixed, nearest)
        first_tied = 0 if ties.first_two else 1
        set_row(axes, first_tied, free)
        set_row(axes, first_tied + 1, cross(fixed, free))


@routine
def turn_to_reference(axes: Array, ties: Ties, reference: Array) -> None:
    """Make `axes` the equivalent right-handed frame that is nearest to `reference`.

    Any axis may be reversed, and tied ones turn freely. Nearest means the largest sum of the
    cosines between matching axes, which makes this a Procrustes problem in one plane.
    """
    if ties.first_two and ties.last_two:
        set_row(axes, 0, unit(row(reference, 0)))
        set_row(axes, 1, across(row(axes, 0), row(reference, 1)))
        set_row(axes, 2, cross(row(axes, 0), row(axes, 1)))
        return
    # Axes i and j turn in their plane, which is tried either way up.
    i, j, fixed = (1, 2, 0) if ties.last_two else (0, 1, 2)
    a, given_b = row(axes, i), row(axes, j)
    best_agreement = -np.inf
    for b in (given_b, scaled(given_b, -1.0)):
        cosine = dot(a, row(reference, i)) + dot(b, row(reference, j))
        sine = dot(b, row(reference, i)) - dot(a, row(reference, j))
        if not (ties.first_two or ties.last_two):  # Only a half turn keeps untied axes in line.
            sine = 0.0
        in_plane = np.hypot(cosine, sine)
        cosine, sine = (cosine / in_plane, sine / in_plane) if in_plane > 0 else (1.0, 0.0)
        agreement = in_plane + dot(cross(a, b), row(reference, fixed))
        if agreement > best_agreement:
            best_agreement = agreement
            set_row(axes, i, blend(a, cosine, b, sine))
            set_row(axes, j, blend(b, cosine, a, -sine))
            set_row(axes, fixed, cross(a, b))


@routine
def snap_to(axes: Array, choices: Array) -> None:
    """Replace `axes` by the nearest right-handed choice of order and signs among `choices`."""
    taken = -1
    for axis in range(2):
        nearest = 0
        nearest_cosine = 0.0
        for choice in range(3):
            cosine = dot(row(axes, axis), row(choices, choice))
            if choice != taken and abs(cosine) >= abs(nearest_cosine):
                nearest = choice
                nearest_cosine = cosine
        set_row(axes, axis, scaled(row(choices, nearest), np.copysign(1.0, nearest_cosine)))
        taken = nearest
    set_row(axes, 2, cross(row(axes, 0), row(axes, 1)))


@routine
def sign_by_skew(axes: Array, measures: Array, count: float, free_axes: int) -> None:
    """Point the first `free_axes` along their skew, so that their signs turn with the object.

    An axis whose skew is within sampling noise has its largest entry positive instead. The least
    skewed one is then set to complete a right-handed frame. `measures` is (MEASURES,).
    """
    noise = min(_SKEW_STANDARD_ERRORS * np.sqrt(_SKEW_VARIANCE / count), _SKEW_CAP)
    weakest = 0
    least_strength = np.inf
    for axis in range(free_axes):
        skew = skew_along(measures, axis, count)
        if abs(skew) > noise:
            strength = abs(skew)
            set_row(axes, axis, scaled(row(axes, axis), np.sign(skew)))
        else:
            strength = 0.0
            set_row(axes, axis, largest_entry_positive(row(axes, axis)))
        if strength <= least_strength * SIGN_TIE:
            weakest = axis
            least_strength = strength
    set_row(axes, weakest, cross(row(axes, (weakest + 1) % 3), row(axes, (weakest + 2) % 3)))


@routine
def quaternion_of(axes: Array) -> tuple[float, float, float, float]:
    """x, y, z, w with w >= 0, by Shepperd's method.

    The matrix gives the quaternion times each of its own four parts. The largest of those
    multiples is the most accurate.
    """
    xx, yx, zx = row(axes, 0)
    xy, yy, zy = row(axes, 1)
    xz, yz, zz = row(axes, 2)
    multiples = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    best = 0
    for index in range(1, 4):
        if multiples[index][index] > multiples[best][best]:
            best = index
    x, y, z, w = multiples[best]
    scale = np.copysign(1.0, w) / np.sqrt(x * x + y * y + z * z + w * w)
    return x * scale, y * scale, z * scale, w * scale
