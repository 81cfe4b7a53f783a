"""Count, mean and centred scatter: all that PCA needs to know of a set of samples."""

from typing import NamedTuple, TypeAlias

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.arrays import real_array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.points import gather, offsets_from, point_at
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.runs import CHUNK_POINTS, map_runs
from eigenframe.core.simd.lanes import LANES, fma, splat
from eigenframe.core.simd.vectors import Vector, plus, scaled, totals

Symmetric: TypeAlias = tuple[Vector, Vector]
"""A symmetric 3x3 matrix in a kernel: (xx, yy, zz), (xy, xz, yz)."""

PACKED_SIZE = 10
"""3D moments as one row: count, mean, then the scatter as in `Symmetric`."""
_UNPACK = np.array([[4, 7, 8], [7, 5, 9], [8, 9, 6]])


class Moments(NamedTuple):
    """Of one set of d-dimensional samples, or of a batch of sets along leading axes."""

    size: Array
    """(...,) the number of samples."""
    mean: Array
    """(..., d)"""
    scatter: Array
    """(..., d, d) the sum of the centred samples' outer products."""


@np.errstate(over="ignore", invalid="ignore")  # The solver refuses what overflows.
def merge(parts: Moments) -> Moments:
    """The moments of the union of the sets along the first axis."""
    if len(parts.size) == 1:
        return Moments(parts.size[0], parts.mean[0], parts.scatter[0])
    size, weights = parts.size.sum(axis=0), parts.size[..., None]
    # Relative to the largest part's mean, so that a large common offset never enters a sum.
    anchor = np.take_along_axis(parts.mean, weights.argmax(axis=0)[None], axis=0)[0]
    shifts = parts.mean - anchor
    shift = (weights * shifts).sum(axis=0) / np.maximum(size, 1e-300)[..., None]
    apart = shifts - shift
    between = np.einsum("p...i,p...j->...ij", weights * apart, apart)
    return Moments(size, anchor + shift, parts.scatter.sum(axis=0) + between)


def merge_pair(first: Moments, second: Moments) -> Moments:
    return merge(Moments(*map(np.stack, zip(first, second, strict=True))))


def moments_of_triples(rows: Array) -> Moments:
    """Of an (n, 3) matrix, by the kernels that serve clouds. NaN if any value is missing."""

    def pack_chunk(span: tuple[int, int]) -> Array:
        points, packed = (
            gather(real_array(rows[slice(*span)], "X"), True),
            np.full(PACKED_SIZE, np.nan),
        )
        if points.used == span[1] - span[0]:
            pack_moments(points.coordinates, 0, points.used, packed)
        return packed

    return merge(unpack(np.array(parallel_map(pack_chunk, spans(len(rows), CHUNK_POINTS)))))


def moments_of_runs(coordinates: Array, bounds: Array) -> Array:
    """Packed moments of each run of points between consecutive `bounds`."""
    packed, firsts = map_runs(_pack_pieces, coordinates, bounds, PACKED_SIZE)
    if firsts is None:
        return packed
    whole = packed[firsts[:-1]]
    for run in np.flatnonzero(np.diff(firsts) > 1):
        whole[run] = pack(merge(unpack(packed[firsts[run] : firsts[run + 1]])))
    return whole


def pack(moments: Moments) -> Array:
    entries = moments.scatter[..., (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
    return np.concatenate([np.asarray(moments.size, float)[..., None], moments.mean, entries], -1)


def unpack(packed: Array) -> Moments:
    return Moments(packed[..., 0], packed[..., 1:4], packed[..., _UNPACK])


@kernel
def pack_moments(coordinates: Array, start: int, stop: int, packed: Array) -> None:
    """The moments of points start..stop, by two passes so that every product is centred."""
    zero = splat(0.0)
    zeros, anchor = (zero, zero, zero), point_at(coordinates, start)
    first, second = zeros, (zeros, zeros)
    for index in range(start, stop, LANES):
        first = plus(first, offsets_from(anchor, coordinates, index, stop))
    mean = plus(anchor, scaled(totals(first), 1 / (stop - start)))
    for index in range(start, stop, LANES):
        offset = offsets_from(mean, coordinates, index, stop)
        second = add_outer(second, offset, offset)
    packed[0] = stop - start
    packed[1], packed[2], packed[3] = mean
    packed[4], packed[5], packed[6] = totals(second[0])
    packed[7], packed[8], packed[9] = totals(second[1])


@kernel
def _pack_pieces(coordinates: Array, bounds: Array, _: Array, packed: Array) -> None:
    for piece in range(len(packed)):
        pack_moments(coordinates, bounds[piece], bounds[piece + 1], packed[piece])


@inline
def scatter_entry(packed: Array, i: int, j: int) -> float:
    entry: float = packed[_UNPACK[i, j]]
    return entry


@inline
def add_outer(matrix: Symmetric, a: Vector, b: Vector) -> Symmetric:
    """`matrix` plus the outer product of two parallel vectors."""
    (xx, yy, zz), (xy, xz, yz) = matrix
    return (
        (fma(a[0], b[0], xx), fma(a[1], b[1], yy), fma(a[2], b[2], zz)),
        (fma(a[0], b[1], xy), fma(a[0], b[2], xz), fma(a[1], b[2], yz)),
    )
