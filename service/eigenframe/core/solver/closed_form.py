"""The eigen-decomposition of sixteen symmetric 3x3 matrices at once, with no branch.

The eigenvalue furthest from the other two is always well conditioned. Its vector comes first;
the other two are then a 2x2 problem, so near-ties cost no accuracy. That is the plan of
Eberly's eigensolver. Here Newton's method solves the cubic, since lanes have no trigonometry.
"""

from typing import TypeAlias

import numpy as np

from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import (
    Lanes,
    copysign,
    fma,
    magnitude,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
)
from eigenframe.core.simd.vectors import Vector, blend, choose, dot, magnitudes, scaled, unit
from eigenframe.core.solver.packed import Symmetric
from eigenframe.core.solver.resolution import TINY, zero_noise_in_lanes

Basis: TypeAlias = tuple[Vector, Vector, Vector]

SIGN_TIE = 1 + 1e-6
"""Entries within this factor of each other are equally large, and the first one decides."""
_ISOTROPIC = 1e-32
"""A matrix of trace 1 whose eigenvalues vary by less than this is a multiple of the identity."""
_ISOTROPIC_STAND_IN = (2.0, -1.0, -1.0)
"""Any axes suit such a matrix. This diagonal, of trace 0 and spread 1, picks x."""
_ROOT_GUESS = (1.73212, 0.33082, -0.08177, 0.01889)
"""A cubic in half the determinant that is fitted to the outer root, from its constant term up."""
_NEWTON_STEPS = 2
_SHORTEST = 1e-18
"""A length whose square is still above 0, even in float32."""


@inline
def decompose_3x3(scatter: Symmetric, count: Lanes, error: Vector) -> tuple[Vector, Basis]:
    """Descending eigenvalues and their unit vectors, of any sign.

    `error` bounds the rounding of each stored coordinate. An eigenvalue that it explains is 0.
    Lanes may be float32 where six digits are enough. A matrix of zeros then gives NaN.
    """
    # With a trace of 1, no product below can overflow or vanish.
    trace = scatter[0][0] + scatter[0][1] + scatter[0][2]
    trace = where(trace > TINY, trace, 0.0)
    inverse = 1.0 / maximum(trace, TINY)
    shares, axes = decompose_shares((scaled(scatter[0], inverse), scaled(scatter[1], inverse)))
    first, second, third = scaled(shares, trace)
    # Rounding may have put near-ties out of order.
    second = zero_noise_in_lanes(minimum(second, first), axes[1], first, count, error)
    third = zero_noise_in_lanes(minimum(third, second), axes[2], first, count, error)
    return (first, second, third), axes


@inline
def decompose_shares(matrix: Symmetric) -> tuple[Vector, Basis]:
    """For a trace of 1. Nothing is zeroed, and near-ties may be out of order."""
    lone, lone_is_largest = _lone_eigenvector(matrix)
    high, low, high_axis, low_axis = _decompose_across(matrix, lone)
    lone_value = 1.0 - high - low
    shares = choose(lone_is_largest, (lone_value, high, low), (high, low, lone_value))
    axes = (
        choose(lone_is_largest, lone, high_axis),
        choose(lone_is_largest, high_axis, low_axis),
        choose(lone_is_largest, low_axis, lone),
    )
    return shares, axes


@inline
def largest_entry_positive(axis: Vector) -> Vector:
    """The sign rule of the solver, which `settle` applies to arrays."""
    x, y, z = magnitudes(axis)
    leading = where(y * SIGN_TIE >= z, axis[1], axis[2])
    leading = where(x * SIGN_TIE >= maximum(y, z), axis[0], leading)
    return scaled(axis, copysign(1.0, leading))


@inline
def _lone_eigenvector(matrix: Symmetric) -> tuple[Vector, Lanes]:
    """For a matrix of trace 1: the vector, and whether its eigenvalue is the largest."""
    (xx, yy, zz), off = matrix
    # Shifted to a trace of 0 and scaled to a spread of 1, the matrix keeps its eigenvectors, and
    # its eigenvalues are the roots of t^3 - 3t = determinant.
    # The shift is made from differences, so that its rounding is as small as what is left.
    diagonal = scaled(((xx - yy) + (xx - zz), (yy - xx) + (yy - zz), (zz - xx) + (zz - yy)), 1 / 3)
    spread = (dot(diagonal, diagonal) + 2.0 * dot(off, off)) * (1 / 6)
    isotropic = spread < _ISOTROPIC
    inverse = where(isotropic, 0.0, 1.0 / sqrt(spread))
    xx, yy, zz = choose(isotropic, _ISOTROPIC_STAND_IN, scaled(diagonal, inverse))
    xy, xz, yz = scaled(off, inverse)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    value = copysign(_outer_root(magnitude(determinant)), determinant)
    xx, yy, zz = xx - value, yy - value, zz - value
    # Each column of the adjugate is a multiple of the vector. The largest is the most accurate.
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    column = choose(a >= maximum(b, c), (a, ab, ac), choose(b >= c, (ab, b, bc), (ac, bc, c)))
    return unit(column), value > 0.0


@inline
def _outer_root(constant: Lanes) -> Lanes:
    """The root of t^3 - 3t = constant in [sqrt 3, 2]: a fitted cubic, then two Newton steps."""
    half = 0.5 * constant
    c0, c1, c2, c3 = _ROOT_GUESS
    root = fma(fma(fma(c3, half, c2), half, c1), half, c0)
    for _ in range(_NEWTON_STEPS):
        square = root * root
        root = fma(2.0 * root, square, constant) / fma(3.0, square, -3.0)
    return root


@inline
def _decompose_across(matrix: Symmetric, lone: Vector) -> tuple[Lanes, Lanes, Vector, Vector]:
    """The larger and smaller eigenvalue, and their vectors, in the plane normal to `lone`."""
    # u and v span the plane. This is Duff's orthonormal basis, which needs no branch.
    x, y, z = lone
    sign = copysign(1.0, z)
    scale = -1.0 / (sign + z)
    u = 1.0 + sign * x * x * scale, sign * x * y * scale, -1.0 * sign * x
    v = x * y * scale, sign + y * y * scale, -1.0 * y
    mapped = _times(matrix, u)
    uu, uv, vv = dot(u, mapped), dot(v, mapped), dot(v, _times(matrix, v))
    # The 2x2 eigenvalues lie at either end of Mohr's circle.
    middle = 0.5 * (uu + vv)
    half_gap = 0.5 * (uu - vv)
    radius = sqrt(fma(half_gap, half_gap, uv * uv))
    # The larger one's vector has two formulas. Each lane takes the one in which nothing cancels.
    major = maximum(radius + magnitude(half_gap), _SHORTEST)
    along_u = where(half_gap >= 0.0, major, uv)
    along_v = where(half_gap >= 0.0, uv, major)
    inverse = 1.0 / sqrt(fma(major, major, uv * uv))
    cosine, sine = along_u * inverse, along_v * inverse
    return (
        middle + radius,
        middle - radius,
        blend(u, cosine, v, sine),
        blend(v, cosine, u, -1.0 * sine),
    )


@inline
def _times(matrix: Symmetric, vector: Vector) -> Vector:
    (xx, yy, zz), (xy, xz, yz) = matrix
    return dot((xx, xy, xz), vector), dot((xy, yy, yz), vector), dot((xz, yz, zz), vector)


@inline
def decompose_roughly(matrix: Symmetric) -> tuple[Vector, Basis]:
    """For float32 lanes, with no stored coordinates whose rounding might explain a value."""
    zero = splat(np.float32(0))
    return decompose_3x3(matrix, zero, (zero, zero, zero))
