"""Planes fitted at five coarser scales, for the adaptive normals to choose from.

A cell is from 8 to 1,024 points that the k-d order keeps together. A patch is the plane through a
cell's 16 nearest cell centroids, or 8 at the finest scale. Centroids average the noise away, and
span the gaps between scan lines, at a cost that falls with each scale.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.neighbours.packet import neighbourhood
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.normals.adaptive.ballot import CELL_SIZES, FITTED_SIZE, set_fitted
from eigenframe.core.normals.fits import Fits, fit_all, leaf_spans
from eigenframe.core.normals.orientation import NO_FACING
from eigenframe.core.points import Points, gather, load_points, point_at
from eigenframe.core.pool import MANY_ROWS, fill, parallel_map, spans, steps
from eigenframe.core.runs import CHUNK_POINTS
from eigenframe.core.simd.across import ALL_BITS, bits, lane_numbers, largest, smallest
from eigenframe.core.simd.lanes import LANES, Lanes, convert, splat
from eigenframe.core.simd.memory import peek, poke, store
from eigenframe.core.simd.packing import store_packed
from eigenframe.core.simd.vectors import Vector, converted, plus, row, set_row
from eigenframe.core.solver.moments import moments_of_runs, pack_moments
from eigenframe.core.solver.packed import COUNT, PACKED_SIZE, X, Z, inner, outer, scatter_of

PATCH_CELLS = 16
_FEWEST_CELLS = 4
"""Three centroids always lie on a plane, so they would show nothing."""
_HALF = LANES // 2
"""The smallest cells are halves of a leaf."""


class Patches(NamedTuple):
    centres: Array
    """(cells of all scales, 3)"""
    fitted: Array
    """(cells of all scales, FITTED_SIZE) float32, as a ballot takes them."""
    nearby: Array
    """(cells of all scales, PATCH_CELLS) patches around each cell, or -1."""
    firsts: Array
    """(scales + 1,) where each scale starts in all three."""


class _Scale(NamedTuple):
    """The cells of one scale, and the plane that was fitted around each."""

    cells: Array
    """(cells, PACKED_SIZE) moments."""
    centroids: Points
    """The cells' means in k-d order. Their `rows` are the cells' numbers."""
    fits: Fits
    first: int
    """Where the scale starts in `Patches`."""


def fit_patches(tree: Tree) -> Patches:
    patches = _empty_patches(tree)
    parallel_map(partial(_fit_scale, tree, patches), range(len(patches.firsts) - 1))
    return patches


def _empty_patches(tree: Tree) -> Patches:
    """Room for each scale that has enough cells for a patch. A partly filled leaf is left out."""
    in_full_leaves = tree.used - tree.used % LANES
    counts = [in_full_leaves // size for size in CELL_SIZES]
    firsts = np.cumsum([0, *(count for count in counts if count >= _FEWEST_CELLS)])
    nearby = fill(np.empty((firsts[-1], PATCH_CELLS), np.int32), -1)
    centres = np.empty((firsts[-1], 3))
    fitted = np.empty((firsts[-1], FITTED_SIZE), np.float32)
    if tree.used >= MANY_ROWS:
        fill(centres, 0)
        fill(fitted, 0)
    return Patches(centres, fitted, nearby, firsts)


def _fit_scale(tree: Tree, patches: Patches, scale: int) -> None:
    """Fill in the rows of `patches` for one scale."""
    first = patches.firsts[scale]
    count = int(patches.firsts[scale + 1] - first)
    cells = _cell_moments(tree, CELL_SIZES[scale], count)
    centroids = _centroids(cells, tree)
    k = min(PATCH_CELLS, CELL_SIZES[scale])
    wanted = neighbourhood(centroids, k, radius=None)
    coarse = build_tree(centroids, with_moments=False)
    outputs = ("eigenvalues", "shift")
    fits = fit_all(coarse, centroids, count, wanted, NO_FACING, outputs, listed=k)
    fitted = _Scale(cells, centroids, fits, first)
    parallel_map(
        lambda span: _tabulate(*span, fitted, patches), spans(centroids.used, CHUNK_POINTS)
    )


def _cell_moments(tree: Tree, size: int, count: int) -> Array:
    """(count, PACKED_SIZE) for cells of `size` points."""
    if size >= LANES:
        return moments_of_runs(tree.coordinates, np.arange(count + 1) * size)
    cells = np.empty((count, PACKED_SIZE))

    def halve(span: tuple[int, int]) -> None:
        _halve_leaves(tree.coordinates, *span, cells, np.zeros((3, 2 * LANES)))

    parallel_map(halve, leaf_spans(count * size))
    return cells


def _centroids(cells: Array, tree: Tree) -> Points:
    means = np.empty((len(cells), 3), tree.coordinates.dtype)
    for some in steps(len(cells)):
        means[some] = cells[some, X : Z + 1]
    return gather(means, keep_zeros=True)


@kernel
def _halve_leaves(coordinates: Array, start: int, stop: int, cells: Array, half: Array) -> None:
    """Halve each leaf along its widest axis, and write the moments of each half to `cells`.

    `coordinates` is (3, n), `cells` (n / 8, PACKED_SIZE), and `half`, (3, 2 * LANES), is scratch.
    """
    for first in range(start, stop, LANES):
        points = converted(load_points(coordinates, first), np.float64)
        lower = bits(_ranks(_widest(points), half[0]) < _HALF)
        for side, lanes in enumerate((lower, lower ^ ALL_BITS)):
            for axis in range(3):
                store_packed(half, (axis, 0), points[axis], lanes)
            pack_moments(half, 0, _HALF, cells[first // _HALF + side])


@inline
def _widest(points: Vector) -> Lanes:
    """The coordinate along which the lanes spread the most."""
    keys = points[0]
    widest = -1.0
    for values in points:
        width = largest(values) - smallest(values)
        if width > widest:
            keys = values
            widest = width
    return keys


@inline
def _ranks(keys: Lanes, scratch: Array) -> Lanes:
    """Each lane's place in the order of the keys. Equal keys keep their order."""
    store(scratch, 0, keys)
    ranks = splat(np.int32(0))
    for other in range(LANES):
        key = peek(scratch, other)
        ranks += convert((keys > key) | ((keys == key) & (lane_numbers() > other)), np.int32)
    return ranks


@kernel
def _tabulate(start: int, stop: int, scale: _Scale, patches: Patches) -> None:
    """Write the rows of `patches` for centroids start..stop."""
    cells, centroids, fits, first = scale
    for place in range(start, stop):
        cell = centroids.rows[place]
        normal = row(fits.normals, cell)
        diagonal = off_diagonal = 0.0, 0.0, 0.0
        size = 0.0
        for index in range(fits.neighbours.shape[1]):
            listed = peek(fits.neighbours, (place, index))
            if listed >= 0:
                other = np.uint32(peek(centroids.rows, listed))
                poke(patches.nearby, (first + cell, index), first + other)
                scatter = scatter_of(cells[other])
                diagonal = plus(diagonal, scatter[0])
                off_diagonal = plus(off_diagonal, scatter[1])
                size += cells[other, COUNT]
        centre = plus(point_at(centroids.coordinates, place), row(fits.shift, cell))
        set_row(patches.centres, first + cell, centre)
        thickness = inner((diagonal, off_diagonal), outer(normal)) / size
        set_fitted(patches.fitted[first + cell], normal, row(fits.eigenvalues, cell), thickness)
