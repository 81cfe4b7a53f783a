"""The moments of a set of 3D points as one row of float64, which is how kernels hold them.

| Slots      | Hold                       |
| COUNT      | the number of points       |
| X, Y, Z    | their mean                 |
| XX, YY, ZZ | their scatter's diagonal   |
| XY, XZ, YZ | the rest of their scatter  |

While points are still being added, the same slots hold plain sums: see `sums`.
"""

from typing import TypeAlias

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import LANES, Lanes, fma, splat
from eigenframe.core.simd.vectors import Vector, advanced, dot, load_rows, scaled, store_rows

Symmetric: TypeAlias = tuple[Vector, Vector]
"""A symmetric 3x3 matrix in a kernel: (xx, yy, zz), (xy, xz, yz)."""

PACKED_SIZE = 10
COUNT, X, Y, Z, XX, YY, ZZ, XY, XZ, YZ = range(PACKED_SIZE)
MEAN = slice(X, Z + 1)
DIAGONAL = slice(XX, ZZ + 1)
SCATTER = slice(XX, YZ + 1)
SIZE_WITHOUT_SCATTER = XX
"""A row may stop after the mean, when nothing else is wanted."""
SLOT_OF_ENTRY = np.array([[XX, XY, XZ], [XY, YY, YZ], [XZ, YZ, ZZ]])
"""Where entry (i, j) of the scatter matrix stands in the row."""


@inline
def mean_of(packed: Array) -> Vector:
    return packed[X], packed[Y], packed[Z]


@inline
def scatter_of(packed: Array) -> Symmetric:
    return (packed[XX], packed[YY], packed[ZZ]), (packed[XY], packed[XZ], packed[YZ])


@inline
def set_scatter(packed: Array, scatter: Symmetric) -> None:
    packed[XX], packed[YY], packed[ZZ] = scatter[0]
    packed[XY], packed[XZ], packed[YZ] = scatter[1]


@inline
def add_outer(matrix: Symmetric, a: Vector, b: Vector) -> Symmetric:
    """`matrix` plus the outer product of two parallel vectors."""
    (xx, yy, zz), (xy, xz, yz) = matrix
    return (
        (fma(a[0], b[0], xx), fma(a[1], b[1], yy), fma(a[2], b[2], zz)),
        (fma(a[0], b[1], xy), fma(a[0], b[2], xz), fma(a[1], b[2], yz)),
    )


@inline
def zero_symmetric() -> Symmetric:
    """In float32 lanes."""
    zero = splat(np.float32(0))
    return (zero, zero, zero), (zero, zero, zero)


@inline
def outer(a: Vector) -> Symmetric:
    x, y, z = a
    return (x * x, y * y, z * z), (x * y, x * z, y * z)


@inline
def inner(a: Symmetric, b: Symmetric) -> Lanes:
    """The sum of the products of all nine entries. If b is the outer product of v, it is v'av."""
    return fma(dot(a[1], b[1]), 2.0, dot(a[0], b[0]))


@inline
def scaled_symmetric(matrix: Symmetric, factor: Lanes) -> Symmetric:
    return scaled(matrix[0], factor), scaled(matrix[1], factor)


@inline
def add_scaled(matrix: Symmetric, added: Symmetric, factor: Lanes) -> Symmetric:
    """matrix + added * factor."""
    return advanced(matrix[0], added[0], factor), advanced(matrix[1], added[1], factor)


@inline
def load_symmetric(rows: Array, first: int) -> Symmetric:
    """From six rows of LANES values."""
    return load_rows(rows, first * LANES), load_rows(rows, (first + 3) * LANES)


@inline
def store_symmetric(rows: Array, first: int, matrix: Symmetric) -> None:
    store_rows(rows, first * LANES, matrix[0])
    store_rows(rows, (first + 3) * LANES, matrix[1])
