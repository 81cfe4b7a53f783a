"""What can be resolved: when an eigenvalue is zero, and when it needs a second pass.

An eigenvalue is zero if either kind of rounding explains it:

| Rounding of      | Explains up to                                                    |
| the arithmetic   | RESOLUTION of the largest eigenvalue, or of the sums it came from |
| the stored input | the scatter of its errors along the eigenvector, to ROUNDING_CAP  |

`zero_noise` applies the rule to arrays, and `zero_noise_in_lanes` inside kernels. A test holds
them equal. All other code asks only whether an eigenvalue is above 0.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import Lanes, maximum, minimum, sqrt, where
from eigenframe.core.simd.vectors import Vector, dot, magnitudes, plus, scaled

RESOLUTION = 1e-14
"""The share of the largest eigenvalue under which float64 arithmetic leaves only noise."""
REFINED_RESOLUTION = RESOLUTION**2
"""The same for a method that finds singular values, which are the eigenvalues' square roots."""
ROUNDING_CAP = 1e-6
"""The share above which an eigenvalue is kept, however coarsely the input was stored."""
TRUSTED = 1e-6
"""The share down to which a scatter matrix gives ten digits. Smaller ones get a second pass."""
TINY = 1e-300
"""Stands in for a divisor of 0. Its inverse is still finite."""

_TRUSTED_IN_FLOAT32 = 1e-2
_MEASURED_RESOLUTION = 1e-10
"""Such an axis is tilted enough to show this share of the largest eigenvalue."""
_ROUNDING_MARGIN = 3.0
"""An eigenvalue must be this many times the scatter of the stored values' errors."""
_SURELY_ROUNDING = 0.1
"""The share of that scatter under which an eigenvalue is zero along any direction."""
_FLOAT32_UNDERFLOW = 1e-37
"""Squared distances that sum to less all tie in float32, so the points count as one spot."""
_CONSTANT_SPREAD = 4 * np.finfo(np.float64).eps
"""A variable whose spread is within this share of its values does not vary."""


def storage_error(mean: Array, squares: Array, size: Array | float, rounding: float) -> Array:
    """The rounding of a typical value, from each variable's mean and centred sum of squares."""
    sizes = max(size, TINY) if isinstance(size, float) else np.maximum(size, TINY)[..., None]
    spread = np.sqrt(np.maximum(squares, 0.0) / sizes)
    error: Array = rounding * (np.abs(mean) + spread)
    return error


@inline
def storage_error_in_lanes(mean: Vector, squares: Vector, count: Lanes, rounding: float) -> Vector:
    """`storage_error` for each lane's three variables."""
    x, y, z = scaled(squares, 1.0 / count)
    return scaled(plus(magnitudes(mean), (sqrt(x), sqrt(y), sqrt(z))), rounding)


def zero_noise(
    values: Array, vectors: Array, size: Array | float, error: Array, resolution: float
) -> Array:
    """The descending `values` (..., k) of a scatter of `size` samples, with 0 for noise.

    `vectors` (..., k, d) are their eigenvectors. `error` (..., d) bounds the rounding of one
    stored value of each variable. `resolution` is that of the method that found them.
    """
    largest = values[..., :1]
    if not np.count_nonzero(values <= ROUNDING_CAP * largest):
        return values
    squared_error = (vectors**2 @ error[..., None] ** 2)[..., 0]
    # The errors of a wide matrix gather in its few components, so its width counts too.
    terms = np.maximum(size, vectors.shape[-1])[..., None]
    noise = _ROUNDING_MARGIN * terms * squared_error
    floor = np.maximum(np.minimum(noise, ROUNDING_CAP * largest), resolution * largest)
    return np.where(values > floor, values, 0.0)


@inline
def zero_noise_in_lanes(
    value: Lanes, axis: Vector, largest: Lanes, count: Lanes, error: Vector
) -> Lanes:
    """`zero_noise` for one eigenvalue, with its `axis`, of each lane's 3x3 scatter."""
    along = axis[0] * error[0], axis[1] * error[1], axis[2] * error[2]
    noise = _ROUNDING_MARGIN * count * dot(along, along)
    floor = maximum(minimum(noise, ROUNDING_CAP * largest), RESOLUTION * largest)
    return where(value > floor, value, 0.0)


@inline
def zero_measured_noise(
    value: Lanes, axis: Vector, largest: Lanes, count: Lanes, error: Vector
) -> Lanes:
    """`zero_noise_in_lanes` for a value that was measured along an `axis` found in float32."""
    value = zero_noise_in_lanes(value, axis, largest, count, error)
    return where(value > _MEASURED_RESOLUTION * largest, value, 0.0)


@inline
def zero_cancelled(values: Vector, squares: Lanes) -> Vector:
    """For a scatter that came from one pass, whose squared offsets summed to `squares`.

    Seen from a distant anchor, what is left of a pile or a line after centring is rounding.
    """
    floor = where(squares > _FLOAT32_UNDERFLOW, RESOLUTION * squares, np.inf)
    return (
        where(values[0] > floor, values[0], 0.0),
        where(values[1] > floor, values[1], 0.0),
        where(values[2] > floor, values[2], 0.0),
    )


@inline
def needs_nearer_anchor(trace: Lanes, squares: Lanes) -> Lanes:
    """Whether `zero_cancelled` could zero an eigenvalue that ROUNDING_CAP would have kept."""
    return ROUNDING_CAP * trace < RESOLUTION * squares


@inline
def rank_of(values: Array) -> int:
    """How many of three eigenvalues are left, after their noise was zeroed."""
    return int(values[0] > 0) + int(values[1] > 0) + int(values[2] > 0)


def is_arithmetic_noise(values: Array, largest: float, resolution: float) -> Array:
    """For a method's own steps, which must not divide by such values or take their roots."""
    return values <= resolution * largest


def negligible_eigenvalue(size: float, error: Array) -> float:
    """A value so far within the input's rounding that an iteration need not converge on it."""
    return _SURELY_ROUNDING * max(size, len(error)) * float(error[error.argmin()]) ** 2


def varies(mean: Array, squares: Array, size: float) -> Array:
    """Which variables are not constant, from their means and centred sums of squares."""
    varying: Array = np.sqrt(squares / size) > _CONSTANT_SPREAD * np.abs(mean)
    return varying


def underflows(mean: Array, variance: Array) -> Array:
    """Which variables are so near 0 that their squares cannot show how much they vary."""
    least = np.finfo(np.float64).smallest_normal
    may_hide_spread = (mean != 0) & (_CONSTANT_SPREAD * np.abs(mean) < np.sqrt(least))
    lost: Array = (variance < least) & ((variance > 0) | may_hide_spread)
    return lost


def suits_float32(least_value: float, largest_entry: float) -> bool:
    """Whether a scatter matrix of float32 products is good for the eigenvectors down to this value.

    Its errors are a few roundings of its entries, as if the input had been stored that much worse.
    """
    return least_value >= _TRUSTED_IN_FLOAT32 * largest_entry > _FLOAT32_UNDERFLOW**0.5


def is_trusted(values: Array, largest: Array | float) -> Array:
    """Which eigenvalues of a scatter matrix need no second pass. Kernels use it on numbers."""
    return values >= TRUSTED * largest


_is_trusted_in_kernel = inline(is_trusted)


@inline
def needs_second_pass(count: float, values: Array) -> bool:
    """For the three eigenvalues of `count` points, after their noise was zeroed.

    An exact plane is common, and its normal is already accurate, so a third value of 0 needs
    none. Nor do three points, which always lie on one.
    """
    smallest = values[2] if values[2] > 0 else values[1]
    return count > 3 and not _is_trusted_in_kernel(smallest, values[0])
