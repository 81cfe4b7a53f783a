"""Which motions a scan's surfaces hold in place, and which they leave free.

A small shift t and turn r move a point p off its plane by n . t + (p x n) . r. The mean square of
that is a quadratic form in (t, r), the information matrix of point-to-plane ICP, and its weak
eigenvectors are the free motions. This is the stability analysis of Gelfand, Ikemoto,
Rusinkiewicz and Levoy.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, Status
from eigenframe.contract.analyses.localizability import Localizability, LocalizabilityOptions
from eigenframe.contract.analyses.normals import Normals, NormalsOptions
from eigenframe.core import normals
from eigenframe.core.costs import Bill, Rate
from eigenframe.core.normals.planar.detection import is_planar_scan
from eigenframe.core.pool import checkpoint, spans
from eigenframe.core.runs import CHUNK_POINTS
from eigenframe.core.solver.decompose import eigenpairs
from eigenframe.core.solver.settle import require_finite
from eigenframe.core.solver.summary import sum_of_products, sum_of_samples

_SURE = np.radians(3)
"""Less certain normals are left out, up to half of all: their errors would pass for structure."""
_RIDGE = 1e-6
"""Added to the shifts' scores before dividing by them, since a free shift has a score of 0."""
_ABOVE_ANY_SCORE = 2.0
_MEDIAN_OF = 1 << 20
"""An even sample of about this many is enough for the median uncertainty."""
_POINT = Rate(50, 20)
_SHIFT = slice(0, 3)
_TURN = slice(3, 6)
_LEVER = slice(6, 9)
"""Where n, p x n and p stand in a point's sample. p is measured from the points' mean."""


class _Motions(NamedTuple):
    scores: Array
    """(3,) ascending, from 0 for a free motion."""
    directions: Array
    """(3, 3) with one unit vector to a row."""


def run(cloud: Cloud, options: LocalizabilityOptions) -> Localizability:
    planar = is_planar_scan(cloud)
    if planar:  # Stating it spares the normals from finding it out again.
        cloud = replace(cloud, planar=True)
    fitted = normals.run(cloud, NormalsOptions(orient="none", outputs=["uncertainty"]))
    sure = _sure_normals(fitted)
    products = _mean_products(cloud.points, fitted.normals, sure)
    if planar:
        shifts, turns = _motions_in_plane(products)
    else:
        shifts = _weakest_first(products[_SHIFT, _SHIFT])
        turns = _turns(products, shifts)
    return Localizability(
        count=int(np.count_nonzero(sure)),
        missing=fitted.missing,
        translation_directions=shifts.directions,
        translation_scores=shifts.scores,
        rotation_directions=turns.directions,
        rotation_scores=turns.scores,
        weak_translations=shifts.directions[shifts.scores < options.threshold],
        weak_rotations=turns.directions[turns.scores < options.threshold],
    )


def cost(cloud: Cloud, options: LocalizabilityOptions) -> Bill:
    return [*normals.cost(cloud, NormalsOptions(orient="none", outputs=())), (len(cloud), _POINT)]


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, LocalizabilityOptions]]:
    return [(sample, LocalizabilityOptions())]


def _sure_normals(fitted: Normals) -> Array:
    """(n,) which points take part."""
    uncertainty = np.asarray(fitted.uncertainty)
    sure: Array = fitted.status == Status.OK.value
    if sure.any():
        checkpoint()
        sample = uncertainty[sure][:: len(sure) // _MEDIAN_OF + 1]
        sure &= uncertainty <= max(_SURE, np.median(sample))
    return sure


def _mean_products(points: Array, directions: Array, sure: Array) -> Array:
    """(9, 9): the mean outer product of (n, p x n, p), over the `sure` points and their normals."""
    pieces = [slice(*span) for span in spans(len(sure), CHUNK_POINTS)]
    count = max(int(np.count_nonzero(sure)), 1)

    def as_columns(rows: Array, at: slice) -> Array:
        return np.compress(sure[at], rows[at], axis=0).T.astype(float, order="C")

    def samples_in(at: slice) -> Array:
        levers = as_columns(points, at) - mean[:, None]
        normal = as_columns(directions, at)
        return np.vstack([normal, np.cross(levers, normal, axis=0), levers])

    mean = sum_of_samples(lambda at: as_columns(points, at), pieces) / count
    return sum_of_products(samples_in, pieces) / count


def _turns(products: Array, shifts: _Motions) -> _Motions:
    """Each is scored by the share of the points' squared movement that leaves their planes."""
    # A turn that a shift can undo is free too. The Schur complement takes that part out, which
    # also makes the pivot irrelevant.
    coupling = shifts.directions @ products[_SHIFT, _TURN]
    undone = coupling.T / (shifts.scores + _RIDGE) @ coupling
    off_planes, axes = _weakest_first(products[_TURN, _TURN] - undone)
    # A turn moves each point by its distance from the axis.
    spread = products[_LEVER, _LEVER]
    movements = np.trace(spread) - np.einsum("ai,ij,aj->a", axes, spread, axes)
    scores = np.divide(off_planes, movements, out=np.zeros(3), where=movements > 0)
    order = np.argsort(scores)
    return _Motions(scores[order], axes[order])


def _motions_in_plane(products: Array) -> tuple[_Motions, _Motions]:
    """The two shifts in the plane and the turn about z. The others come last, with no score."""
    held = products[_SHIFT, _SHIFT].copy()
    held[2, 2] = _ABOVE_ANY_SCORE  # This keeps z apart from a free shift, whose score is also 0.
    shifts = _weakest_first(held)
    turns = _turns(products, shifts)
    shifts.scores[-1] = np.nan
    # Nothing holds the other two turns, so the turn about z has the highest score or ties at 0.
    scores = np.array([turns.scores[-1], np.nan, np.nan])
    return shifts, _Motions(scores, np.eye(3)[[2, 0, 1]])


def _weakest_first(matrix: Array) -> _Motions:
    require_finite(matrix)
    values, vectors = eigenpairs(matrix)
    directions = vectors[::-1] + 0.0  # Adding 0 turns -0, which would print its sign, into 0.
    return _Motions(values[::-1].copy(), directions)
