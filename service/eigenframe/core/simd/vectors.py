"""Three-vectors as tuples, whose components are numbers or lanes alike."""

from typing import Any, TypeAlias

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.across import total
from eigenframe.core.simd.lanes import LANES, Lanes, convert, fma, magnitude, splat, sqrt, where
from eigenframe.core.simd.memory import load, peek, store

Vector: TypeAlias = tuple[Any, Any, Any]


@inline
def dot(a: Vector, b: Vector) -> Any:
    return fma(a[2], b[2], fma(a[1], b[1], a[0] * b[0]))


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scaled(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def blend(a: Vector, a_factor: Any, b: Vector, b_factor: Any) -> Vector:
    """a * a_factor + b * b_factor."""
    return (
        fma(a[0], a_factor, b[0] * b_factor),
        fma(a[1], a_factor, b[1] * b_factor),
        fma(a[2], a_factor, b[2] * b_factor),
    )


@inline
def advanced(a: Vector, step: Vector, factor: Any) -> Vector:
    """a + step * factor."""
    return fma(step[0], factor, a[0]), fma(step[1], factor, a[1]), fma(step[2], factor, a[2])


@inline
def unit(a: Vector) -> Vector:
    return scaled(a, 1.0 / sqrt(dot(a, a)))


@inline
def across(axis: Vector, direction: Vector) -> Vector:
    """The unit vector at right angles to the unit `axis` that is nearest to `direction`."""
    return unit(minus(direction, scaled(axis, dot(direction, axis))))


@inline
def magnitudes(a: Vector) -> Vector:
    return magnitude(a[0]), magnitude(a[1]), magnitude(a[2])


@inline
def choose(mask: Lanes, chosen: Vector, other: Vector) -> Vector:
    """`where`, for each component."""
    return (
        where(mask, chosen[0], other[0]),
        where(mask, chosen[1], other[1]),
        where(mask, chosen[2], other[2]),
    )


@inline
def converted(a: Vector, scalar: Any) -> Vector:
    return convert(a[0], scalar), convert(a[1], scalar), convert(a[2], scalar)


@inline
def totals(a: Vector) -> Vector:
    """Each component summed across the lanes."""
    return total(a[0]), total(a[1]), total(a[2])


@inline
def load_rows(array: Array, at: int) -> Vector:
    """Three consecutive rows of LANES values, from index `at` of the flattened array."""
    return load(array, at), load(array, at + LANES), load(array, at + 2 * LANES)


@inline
def in_every_lane(rows: Array, first: int, lane: int) -> Vector:
    """One lane of three rows of LANES values, from the row `first` on."""
    at = first * LANES + lane
    return splat(peek(rows, at)), splat(peek(rows, at + LANES)), splat(peek(rows, at + 2 * LANES))


@inline
def store_rows(array: Array, at: int, rows: Vector) -> None:
    """The inverse of `load_rows`."""
    store(array, at, rows[0])
    store(array, at + LANES, rows[1])
    store(array, at + 2 * LANES, rows[2])


@inline
def row(matrix: Array, index: int) -> Vector:
    """One row of an (n, 3) matrix."""
    return matrix[index, 0], matrix[index, 1], matrix[index, 2]


@inline
def set_row(matrix: Array, index: int, vector: Vector) -> None:
    matrix[index, 0], matrix[index, 1], matrix[index, 2] = vector
