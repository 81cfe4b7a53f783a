"""From three principal axes to one pose: ties, signs, handedness and the quaternion.

`axes` is always a (3, 3) array with one axis a row.
"""

import math

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.simd.vectors import across, blend, cross, dot, row, scaled, set_row, unit
from eigenframe.core.solver.closed_form import SIGN_TIE, largest_entry_positive

_TIE_CAP = 0.3
_SKEW_CAP = 0.5
_EQUAL = 1e-6
"""The relative gap under which eigenvalues differ by rounding alone."""


@inline
def is_ambiguous(variances: Array, count: float) -> bool:
    first, second = _ties(variances, sampling_error(count))
    return first or second


@routine
def settle_equal_axes(axes: Array, variances: Array) -> None:
    """Axes of equal variance would follow the rounding. Put them on the coordinate axes."""
    first, second = _ties(variances, _EQUAL)
    if first and second:
        set_row(axes, 0, (1.0, 0.0, 0.0))
        set_row(axes, 1, (0.0, 1.0, 0.0))
        set_row(axes, 2, (0.0, 0.0, 1.0))
    elif first or second:
        fixed = row(axes, 2 if first else 0)
        x, y, z = abs(fixed[0]), abs(fixed[1]), abs(fixed[2])
        use_x = x <= min(y, z) + _EQUAL
        use_y = not use_x and y <= z + _EQUAL
        free = across(fixed, (1.0 * use_x, 1.0 * use_y, 1.0 * (not use_x and not use_y)))
        set_row(axes, 0 if first else 1, free)
        set_row(axes, 1 if first else 2, cross(fixed, free))


@routine
def turn_to_reference(axes: Array, variances: Array, gap: float, reference: Array) -> None:
    """Make `axes` the equivalent right-handed frame that is nearest to the rows of `reference`.

    Axes whose `variances` differ by at most `gap` of the larger turn freely.
    """
    first, second = _ties(variances, gap)
    if first and second:
        set_row(axes, 0, unit(row(reference, 0)))
        set_row(axes, 1, across(row(axes, 0), row(reference, 1)))
        set_row(axes, 2, cross(row(axes, 0), row(axes, 1)))
        return
    i, j, fixed = (1, 2, 0) if second else (0, 1, 2)
    a, b, best = row(axes, i), row(axes, j), -np.inf
    for side in (b, scaled(b, -1.0)):
        cosine = dot(a, row(reference, i)) + dot(side, row(reference, j))
        sine = dot(side, row(reference, i)) - dot(a, row(reference, j))
        if not (first or second):  # Only a half turn leaves untied axes where they are.
            sine = 0.0
        agreement = np.hypot(cosine, sine)
        cosine, sine = (cosine / agreement, sine / agreement) if agreement > 0 else (1.0, 0.0)
        agreement += dot(cross(a, side), row(reference, fixed))
        if agreement > best:
            best = agreement
            set_row(axes, i, blend(a, cosine, side, sine))
            set_row(axes, j, blend(side, cosine, a, -sine))
            set_row(axes, fixed, cross(a, side))


@routine
def snap_to(axes: Array, fixed: Array) -> None:
    """Replace `axes` by the nearest right-handed choice of order and signs among `fixed`."""
    taken = -1
    for axis in range(2):
        best, agreement = -1, 0.0
        for other in range(3):
            along = dot(row(axes, axis), row(fixed, other))
            if other != taken and abs(along) >= abs(agreement):
                best, agreement = other, along
        set_row(axes, axis, scaled(row(fixed, max(best, 0)), np.copysign(1.0, agreement)))
        taken = best
    set_row(axes, 2, cross(row(axes, 0), row(axes, 1)))


@routine
def sign_by_skew(axes: Array, skews: Array, count: float) -> None:
    """Point the two most skewed axes along their skew; the third completes a right-handed frame.

    An axis whose skew is within sampling noise has its largest entry positive instead.
    """
    noise = min(3 * np.sqrt(6 / count), _SKEW_CAP)
    derived, least = 0, np.inf
    for axis in range(3):
        strength = abs(skews[axis]) if abs(skews[axis]) > noise else 0.0
        if strength <= least * SIGN_TIE:
            derived, least = axis, strength
        along_skew = scaled(row(axes, axis), np.sign(skews[axis]))
        set_row(axes, axis, along_skew if strength else largest_entry_positive(row(axes, axis)))
    set_row(axes, derived, cross(row(axes, (derived + 1) % 3), row(axes, (derived + 2) % 3)))


@routine
def quaternion_of(axes: Array) -> tuple[float, float, float, float]:
    """x, y, z, w with w >= 0, from whichever multiple of it is largest and so most accurate."""
    (xx, yx, zx), (xy, yy, zy), (xz, yz, zz) = row(axes, 0), row(axes, 1), row(axes, 2)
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


@inline
def sampling_error(count: float) -> float:
    return min(6.0 / math.sqrt(count), _TIE_CAP)


@inline
def _ties(variances: Array, gap: float) -> tuple[bool, bool]:
    """Whether the first two, and the last two, differ by at most `gap` of the larger."""
    return variances[1] >= variances[0] * (1 - gap), variances[2] >= variances[1] * (1 - gap)
