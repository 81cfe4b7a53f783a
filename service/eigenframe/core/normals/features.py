"""Outputs that follow from a fit's eigenvalues or normal.

A new output needs a formula here, under the name of its field in `Normals`.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.analyses.normals import Normals
from eigenframe.contract.open3d_clouds import GICP_THINNESS
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.packet import PLANE_POINTS
from eigenframe.core.pool import parallel_map, spans

_PIECE_POINTS = 16384
"""Formulas run on so many points at once, which keeps their temporary arrays in the cache."""
_LEAST_SHARE = np.float32(1e-30)
"""Keeps the logarithm finite, so that a share of 0 adds nothing to the entropy."""
_TWO_IN_THREE = 1.14
"""-ln(1 - 0.68): 68% of squared Gaussian errors in 2D are under this many times their mean."""
_RIGHT_ANGLE = np.float32(np.pi / 2)
_LEVEL = 1e-6
"""A plane whose unit normal leans less than this is level, and has no way down."""
_FULL_TURN = 360


class _Piece(NamedTuple):
    """Some points' fits. The eigenvalues l1 >= l2 >= l3 and the count of neighbours are (n,)."""

    l1: Array
    """NaN where there are too few neighbours, which carries over into each formula."""
    l2: Array
    l3: Array
    normals: Array
    """(n, 3)"""
    size: Array


def _entropy(piece: _Piece) -> Array:
    shares = np.array([piece.l1, piece.l2, piece.l3]) / (piece.l1 + piece.l2 + piece.l3)
    terms = shares * np.log(np.maximum(shares, _LEAST_SHARE))
    entropy: Array = 0 - terms.sum(axis=0)  # A plain minus sign would give a line -0.
    return entropy


def _uncertainty(piece: _Piece) -> Array:
    """The standard error of a fitted plane's tilt, if its points' errors are independent.

    By Anderson's asymptotic theory of PCA, the normal tilts toward the axis of eigenvalue l with
    a variance of l * l3 / (l - l3)^2, divided by the degrees of freedom.
    """
    l1, l2, l3, normals, size = piece
    tilt = sum(l3 / (other - l3) * other / (other - l3) for other in (l1, l2))
    freedom = (size - PLANE_POINTS).astype(np.float32)
    # Where the formula gives NaN nothing is known of the tilt, and fmin makes that a right angle.
    error: Array = np.fmin(np.sqrt(_TWO_IN_THREE * tilt / freedom), _RIGHT_ANGLE)
    error[np.isnan(normals[:, 0])] = np.nan
    return error


def _lean(piece: _Piece) -> Array:
    """The horizontal length of each normal."""
    x, y, _ = piece.normals.T
    lean: Array = np.sqrt(x * x + y * y)
    return lean


def _dip_direction(piece: _Piece) -> Array:
    """The bearing of the normal that points upward, whichever way this one faces."""
    x, y, z = piece.normals.T
    upward = np.where(z < 0, np.float32(-1), np.float32(1))
    # Turning the opposite bearing by a half gives 0 to 360, where this one is -180 to 180.
    bearing: Array = np.degrees(np.arctan2(-upward * x, -upward * y)) + _FULL_TURN / 2
    bearing[(bearing < 0) | (bearing >= _FULL_TURN)] = 0
    bearing[_lean(piece) < _LEVEL] = np.nan
    return bearing


_OF_EIGENVALUES: dict[str, Callable[[_Piece], Array]] = {
    "linearity": lambda p: (p.l1 - p.l2) / p.l1,
    "planarity": lambda p: (p.l2 - p.l3) / p.l1,
    "sphericity": lambda p: p.l3 / p.l1,
    "anisotropy": lambda p: (p.l1 - p.l3) / p.l1,
    "omnivariance": lambda p: p.l1 * np.cbrt(p.l2 / p.l1 * (p.l3 / p.l1)),
    "entropy": _entropy,
    "surface_variation": lambda p: p.l3 / (p.l1 + p.l2 + p.l3),
    "uncertainty": _uncertainty,
}
_FORMULAS: dict[str, Callable[[_Piece], Array]] = {
    **_OF_EIGENVALUES,
    "verticality": lambda p: 1 - np.abs(p.normals[:, 2]),
    "dip": lambda p: np.degrees(np.arctan2(_lean(p), np.abs(p.normals[:, 2]))),
    "dip_direction": _dip_direction,
    "slope": lambda p: 100 * _lean(p) / np.abs(p.normals[:, 2]),
}


def needs(outputs: Collection[str]) -> set[str]:
    """What the search must supply for these outputs, beside any of them that it has itself."""
    return {"eigenvalues", "neighbour_count"} if _OF_EIGENVALUES.keys() & outputs else set()


def derive(
    outputs: Collection[str], normals: Array, eigenvalues: Array, size: Array
) -> dict[str, Array]:
    """Work out the named `outputs` from (N, 3) normals and eigenvalues and (N,) neighbour counts.

    The last two have no rows unless `needs` asked for them.
    """
    if not outputs:
        return {}
    declared = Normals.declared()
    derived = {
        name: np.empty((len(normals), *declared[name].shape), declared[name].dtype)
        for name in outputs
    }
    derive_into(derived, normals, eigenvalues, size)
    return derived


def derive_into(
    derived: Mapping[str, Array], normals: Array, eigenvalues: Array, size: Array
) -> None:
    """`derive`, into an array for each output."""

    def derive_piece(span: tuple[int, int]) -> None:
        rows = slice(*span)
        l1, l2, l3 = eigenvalues[rows].T.copy()
        if len(eigenvalues):
            l1[np.flatnonzero(size[rows] < PLANE_POINTS)] = np.nan
        piece = _Piece(l1, l2, l3, normals[rows], size[rows])
        with np.errstate(all="ignore"):
            for name, out in derived.items():
                if name == "gicp_covariances":  # It is large enough to be worth writing in place.
                    _gicp_covariances(piece.normals, out[rows])
                else:
                    out[rows] = _FORMULAS[name](piece)

    parallel_map(derive_piece, spans(len(normals), _PIECE_POINTS))


@kernel
def _gicp_covariances(normals: Array, out: Array) -> None:
    """Fill `out`, (n, 3, 3), with the identity flattened along each of the (n, 3) `normals`."""
    for index in range(len(out)):
        for i in range(3):
            for j in range(3):
                outer = np.float64(normals[index, i]) * normals[index, j]
                identity = 1.0 if i == j else 0.0
                out[index, i, j] = identity - (1 - GICP_THINNESS) * outer
