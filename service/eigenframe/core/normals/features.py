"""Outputs that follow from a fit's eigenvalues or normal. CloudCompare's definitions."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.pool import parallel_map, spans

GICP_THINNESS = 1e-3
_PIECE_POINTS = 16384


class _Piece(NamedTuple):
    l1: Array
    l2: Array
    l3: Array
    normals: Array
    size: Array


def _entropy(piece: _Piece) -> Array:
    shares = np.array(piece[:3]) / (piece.l1 + piece.l2 + piece.l3)
    entropy: Array = 0 - (shares * np.log(np.maximum(shares, np.float32(1e-30)))).sum(axis=0)
    return entropy


def _uncertainty(piece: _Piece) -> Array:
    """The standard error of a fitted plane's tilt, if its points' errors are independent."""
    l1, l2, l3, normals, size = piece
    tilt = sum(l3 / (other - l3) * other / (other - l3) for other in (l1, l2))
    spare = (size - 3).astype(np.float32)
    error: Array = np.fmin(np.sqrt(1.14 * tilt / spare), np.float32(np.pi / 2)) + 0 * normals[:, 0]
    return error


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
}


def needs(outputs: Collection[str]) -> set[str]:
    """What the search must supply for these outputs, beside any of them that it has itself."""
    return {"eigenvalues", "neighbour_count"} if _OF_EIGENVALUES.keys() & outputs else set()


def derive(
    outputs: Collection[str], normals: Array, eigenvalues: Array, size: Array
) -> dict[str, Array]:
    found = {name: np.empty(len(normals), np.float32) for name in outputs if name in _FORMULAS}
    gicp = np.empty((len(normals) * ("gicp_covariances" in outputs), 3, 3), np.float32)

    def derive_piece(span: tuple[int, int]) -> None:
        rows = slice(*span)
        l1, l2, l3 = eigenvalues[rows].T.copy()
        l1[np.flatnonzero(size[rows] < 3)] = np.nan
        with np.errstate(all="ignore"):
            for name, out in found.items():
                out[rows] = _FORMULAS[name](_Piece(l1, l2, l3, normals[rows], size[rows]))
        _gicp_covariances(normals[rows], gicp[rows])

    if found or len(gicp):
        parallel_map(derive_piece, spans(len(normals), _PIECE_POINTS))
    return found | ({"gicp_covariances": gicp} if len(gicp) else {})


@kernel
def _gicp_covariances(normals: Array, out: Array) -> None:
    for index in range(len(out)):
        for i in range(3):
            for j in range(3):
                outer = np.float64(normals[index, i]) * normals[index, j]
                out[index, i, j] = (i == j) - (1 - GICP_THINNESS) * outer
