"""From points and their normals to the motions that they resist.

A small shift t and turn r move a point p off its plane by n . t + (p x n) . r. The mean square of
that is a quadratic form in (t, r), the information matrix of point-to-plane ICP, and its weak
eigenvectors are the free motions. This is the stability analysis of Gelfand, Ikemoto,
Rusinkiewicz and Levoy.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.blas import serial_blas
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.runs import CHUNK_POINTS
from eigenframe.core.solver.decompose import eigenpairs
from eigenframe.core.solver.settle import require_finite
from eigenframe.core.solver.summary import sum_of_products, sum_of_samples

_RIDGE = 1e-6
"""Added to the shifts' scores before dividing by them, since a free shift has a score of 0."""
_ABOVE_ANY_SCORE = 2.0
_SHIFT = slice(0, 3)
_TURN = slice(3, 6)
_TWIST = slice(0, 6)
_LEVER = slice(6, 9)
"""Where n, p x n and p stand in a point's sample. p is measured from the points' mean."""


class Surfaces(NamedTuple):
    points: Array
    """(N, 3)"""
    normals: Array
    """(N, 3) unit vectors, where they are used."""
    used: Array
    """(N,) which rows take part."""

    def pieces(self) -> list[slice]:
        return [slice(*span) for span in spans(len(self.used), CHUNK_POINTS)]

    def columns(self, rows: Array, at: slice) -> Array:
        """(3, n) float64: the used ones among `rows[at]`."""
        return np.compress(self.used[at], rows[at], axis=0).T.astype(float, order="C")

    def samples(self, at: slice, mean: Array) -> Array:
        """(9, n): n, p x n and p of each used row."""
        levers = self.columns(self.points, at) - mean[:, None]
        normals = self.columns(self.normals, at)
        return np.vstack([normals, np.cross(levers, normals, axis=0), levers])


class Constraints(NamedTuple):
    size: int
    """How many points are used."""
    mean: Array
    """(3,) theirs."""
    products: Array
    """(9, 9): the mean outer product of their samples."""


class Motions(NamedTuple):
    scores: Array
    """(3,) ascending, from 0 for a free motion."""
    directions: Array
    """(3, 3) with one unit vector to a row."""
    twists: Array
    """(3, 6): each as a shift and a turn about the mean, that moves the points by 1 on average."""


def constraints_of(surfaces: Surfaces) -> Constraints:
    pieces = surfaces.pieces()
    count = int(np.count_nonzero(surfaces.used))
    mean = sum_of_samples(lambda at: surfaces.columns(surfaces.points, at), pieces) / max(count, 1)
    products = sum_of_products(lambda at: surfaces.samples(at, mean), pieces) / max(count, 1)
    return Constraints(count, mean, products)


def information_about(pivot: Array, constraints: Constraints) -> Array:
    """(6, 6). It is summed about the mean and then moved, so an offset costs no precision."""
    count, mean, products = constraints
    move = np.eye(6)
    move[_TURN, _SHIFT] = np.cross(mean - pivot, np.eye(3)).T
    with np.errstate(over="ignore", invalid="ignore"):
        information: Array = count * move @ products[_TWIST, _TWIST] @ move.T
    require_finite(information)
    return np.asarray((information + information.T) / 2)


def shifts_of(constraints: Constraints) -> Motions:
    return _shifts(constraints.products[_SHIFT, _SHIFT])


def shifts_by_normals(surfaces: Surfaces) -> Motions:
    """What `shifts_of` gives, without the work that only the turns need."""
    products = sum_of_products(lambda at: surfaces.columns(surfaces.normals, at), surfaces.pieces())
    return _shifts(products / max(np.count_nonzero(surfaces.used), 1))


def turns_of(constraints: Constraints, shifts: Motions) -> Motions:
    """Each is scored by the share of the points' squared movement that leaves their planes."""
    products = constraints.products
    # A turn that a shift can undo is free too. The Schur complement takes that part out, which
    # also makes the pivot irrelevant.
    coupling = shifts.directions @ products[_SHIFT, _TURN]
    undoing = coupling.T / (shifts.scores + _RIDGE)
    _, axes = _weakest_first(products[_TURN, _TURN] - undoing @ coupling)
    twists = np.hstack([-axes @ undoing @ shifts.directions, axes])
    # A turn moves each point by its distance from the axis.
    spread = products[_LEVER, _LEVER]
    movements = np.trace(spread) - _quadratic(spread, axes)
    twists /= np.sqrt(np.where(movements > 0, movements, np.inf))[:, None]
    scores = np.maximum(_quadratic(products[_TWIST, _TWIST], twists), 0)
    order = np.argsort(scores)
    return Motions(scores[order], axes[order], twists[order])


def motions_in_plane(constraints: Constraints) -> tuple[Motions, Motions]:
    """The two shifts in the plane and the turn about z. The others come last, with no score."""
    held = constraints.products[_SHIFT, _SHIFT].copy()
    held[2, 2] = _ABOVE_ANY_SCORE  # This keeps z apart from a free shift, whose score is also 0.
    shifts = _shifts(held)
    turns = turns_of(constraints, shifts)
    shifts.scores[-1] = np.nan
    shifts.twists[-1] = np.nan
    # Nothing holds the other two turns, so the turn about z has the highest score or ties at 0.
    scores = np.array([turns.scores[-1], np.nan, np.nan])
    twists = np.vstack([turns.twists[-1], np.full((2, 6), np.nan)])
    return shifts, Motions(scores, np.eye(3)[[2, 0, 1]], twists)


@serial_blas()
def contributions_to(twists: Array, surfaces: Surfaces, constraints: Constraints) -> Array:
    """(N, 6) float32: each point's part of the score of each of the six `twists`."""
    contributions = np.zeros((len(surfaces.used), len(twists)), np.float32)

    def fill(at: slice) -> None:
        off_planes = twists @ surfaces.samples(at, constraints.mean)[_TWIST]
        contributions[at][surfaces.used[at]] = off_planes.T**2 / max(constraints.size, 1)

    parallel_map(fill, surfaces.pieces())
    return contributions


def _shifts(products: Array) -> Motions:
    scores, directions = _weakest_first(products)
    return Motions(scores, directions, np.hstack([directions, np.zeros((3, 3))]))


def _quadratic(matrix: Array, vectors: Array) -> Array:
    """v' M v for each row v."""
    return np.asarray(np.einsum("ai,ij,aj->a", vectors, matrix, vectors))


def _weakest_first(matrix: Array) -> tuple[Array, Array]:
    require_finite(matrix)
    values, vectors = eigenpairs(matrix)
    directions = vectors[::-1] + 0.0  # Adding 0 turns -0, which would print its sign, into 0.
    return values[::-1].copy(), directions
