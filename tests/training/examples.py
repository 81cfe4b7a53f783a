"""Leaves of simulated clouds, each with the ballot that the product makes for it and the truth."""

from typing import NamedTuple

import numba
import numpy as np

from eigenframe.contract import Cloud
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.normals.adaptive.ballot import Ballot, empty_ballot
from eigenframe.core.normals.adaptive.leaves import fill_ballot
from eigenframe.core.normals.adaptive.patches import fit_patches
from eigenframe.core.normals.fits import fit_all
from eigenframe.core.normals.orientation import NO_FACING
from eigenframe.core.normals.problem import set_up
from eigenframe.core.simd.lanes import LANES
from training import clouds, sensors
from training.worlds import Kind

NO_NORMAL = -1
_SURROUNDING_LEAVES = 16
_ALIKE = 0.9
"""The cosine over which two true normals count as those of one face."""
_RARE_BOOST = 4
"""Small faces, and strays among surfaces, are chosen this much more often."""
_PIECE_SHARE = 1 / 24


class Examples(NamedTuple):
    planes: np.ndarray
    """(leaves, GROUPS, PLANE_ROWS, LANES)"""
    points: np.ndarray
    """(leaves, 3, LANES)"""
    normals: np.ndarray
    """(leaves, 3, LANES)"""
    kinds: np.ndarray
    """(leaves, LANES) a `Kind`, or NO_NORMAL."""
    weights: np.ndarray
    """(leaves, 1) undo the preference with which the leaves were chosen."""
    is_kerb_like: np.ndarray
    """(leaves, LANES) on a small face beside a large one, in the scan of a spinning LiDAR."""
    sources: np.ndarray
    """(leaves, 1) places in `clouds.EVERY_SOURCE`."""

    def rows(self, chosen):
        return Examples(*(array[chosen] for array in self))


def joined(parts):
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def blank_ballots(count):
    return (np.zeros((count, *array.shape), array.dtype) for array in empty_ballot())


def as_mask(lanes):
    """(leaves, LANES) from each leaf's lanes as bits."""
    return (lanes[:, None] >> np.arange(LANES)) & 1 == 1


def from_cloud(seed, count, number, mix=clouds.SOURCES):
    """`count` leaves of one cloud, and a few of a small piece of it."""
    rng = np.random.default_rng((seed, number, 1))
    source = clouds.source_of(number, mix)
    seen = clouds.simulate(source, (seed, number))
    pieces = [(seen, count), (clouds.small_piece(rng, seen), int(count * _PIECE_SHARE) + 1)]
    return joined(_choose_leaves(rng, source, *piece) for piece in pieces)


def _choose_leaves(rng, source, seen, count):
    problem = set_up(Cloud(seen.points, keep_zeros=True), NormalsOptions())
    rows = problem.tree.rows[: problem.queries.padded].reshape(-1, LANES)
    normals = seen.normals[rows].astype(np.float32)
    kinds = seen.kinds[rows].astype(np.int8)
    on_surface = kinds == Kind.SURFACE
    on_small_face = _on_small_face(normals) & on_surface
    boosts = 1 + _RARE_BOOST * (on_small_face.mean(axis=1) + ~on_surface.all(axis=1))
    leaves = rng.choice(len(rows), min(count, len(rows)), replace=False, p=boosts / boosts.sum())
    planes, points, usable = _ballots(problem, leaves)
    weights = 1 / boosts[leaves, None].astype(np.float32)
    return Examples(
        planes=planes,
        points=points,
        normals=normals[leaves].transpose(0, 2, 1),
        kinds=np.where(usable, kinds[leaves], NO_NORMAL).astype(np.int8),
        weights=weights / weights.mean(),
        is_kerb_like=on_small_face[leaves] & (source is sensors.spinning),
        sources=np.full((len(leaves), 1), clouds.EVERY_SOURCE.index(source)),
    )


def _on_small_face(normals):
    """Which of the true (leaves, LANES, 3) normals differ from most in the leaves around."""
    leaves = np.arange(len(normals))
    first = leaves - leaves % _SURROUNDING_LEAVES
    around = np.minimum(first[:, None] + np.arange(_SURROUNDING_LEAVES), len(leaves) - 1)
    alike = np.abs(normals @ normals[around, 0].transpose(0, 2, 1)) > _ALIKE
    return alike.mean(axis=2) < 0.5


def _ballots(problem, leaves):
    """The planes and points of these leaves, and (leaves, LANES) which lanes get a normal."""
    tree = problem.tree
    pieces = {}

    def keep(fits, span, own_fits):
        pieces[span] = own_fits

    fit_all(tree, problem.queries, problem.size, problem.wanted, NO_FACING, (), revise=keep)
    own_fits = np.concatenate([pieces[span] for span in sorted(pieces)])
    planes, points = blank_ballots(len(leaves))
    lanes = _fill_ballots(tree, fit_patches(tree), own_fits, leaves, planes, points)
    return planes, points, as_mask(lanes)


@numba.njit
def _fill_ballots(tree, patches, own_fits, leaves, planes, points):
    lanes = np.empty(len(leaves), np.int64)
    for index, leaf in enumerate(leaves):
        ballot = Ballot(planes[index], points[index])
        lanes[index] = fill_ballot(ballot, tree, leaf * LANES, own_fits[leaf], patches)
    return lanes
