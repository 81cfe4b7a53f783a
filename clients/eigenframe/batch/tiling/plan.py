"""From a sample of the whole cloud: its tiles, their halos, and which way normals face."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from eigenframe.batch.tiling.analysis import TileOptions, widest
from eigenframe.contract import Array, Cloud, TooLarge
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.normals.adaptive.ballot import CELL_SIZES
from eigenframe.core.normals.adaptive.patches import PATCH_CELLS
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.normals.orientation import Orientation
from eigenframe.core.normals.reach import SLACK, own_reach

_LEAST_SAMPLE = 200_000
_SAMPLES_A_TILE = 256
"""The sample has at least so many points in all, and so many for each tile."""
_SAMPLE_K = 16
"""The neighbours by whose distance the sample's density is measured."""
_HALO_POINTS_PER_K = 4
_ADAPTIVE_HALO_POINTS = 2 * CELL_SIZES[-1] * PATCH_CELLS
"""A halo is as wide as a ball of several neighbourhoods, or of two of the largest patches."""
_SERVED_SHARE = 0.75
"""The share of a tile's points for which its halo is wide enough."""
_MOST_TILES_IN_A_HALO = 8
_POINTS_TO_PICK_AN_AXIS = 1000
_BULK_QUANTILES = (0.1, 0.9)


class Tile(NamedTuple):
    """The points from `low` up to but without `high`. An outer tile has no end."""

    low: Array
    high: Array
    margin: float
    """The halo that most of its points need. The others ask for more."""


class Plan(NamedTuple):
    tiles: list[Tile]
    options: TileOptions
    """With any orientation settled."""
    has_guessed_signs: bool


class _Box(NamedTuple):
    low: Array
    high: Array
    rows: Array
    """Which points of the sample lie in it."""


def sample_stride(total: int, tile_points: int) -> int:
    """How many of the cloud's points each point of the sample stands for."""
    return max(min(total // _LEAST_SAMPLE, tile_points // _SAMPLES_A_TILE), 1)


def make_plan(sample: Cloud, stride: int, tile_points: int, options: TileOptions) -> Plan:
    """Tiles of about `tile_points` each, from a `sample` of one point in every `stride`."""
    points = sample.points.T.astype(float, order="C")
    samples_a_tile = tile_points // stride
    reach, tree = own_reach(sample.points, _SAMPLE_K)
    k, radius = widest(options)
    widths = _halo_widths(reach, stride, k)
    everything = _Box(np.full(3, -np.inf), np.full(3, np.inf), np.arange(len(sample)))
    boxes = list(_divided(points, everything, ceil(len(sample) / samples_a_tile)))
    lows = np.array([box.low for box in boxes])
    highs = np.array([box.high for box in boxes])
    by_radius = radius is not None and not k
    tiles = []
    for box in boxes:
        margin = np.inf if by_radius else float(np.quantile(widths[box.rows], _SERVED_SHARE))
        margin = min(margin, SLACK * (radius or np.inf))
        is_near = ((highs >= box.low - margin) & (lows <= box.high + margin)).all(axis=1)
        near_rows = np.concatenate([boxes[other].rows for other in np.flatnonzero(is_near)])
        halo = _halo_depths(points.take(near_rows, axis=1), box, margin)
        if by_radius and len(halo) > _MOST_TILES_IN_A_HALO * samples_a_tile:
            raise TooLarge(
                f"a radius of {radius} reaches about {len(halo) * stride:,} points around "
                f"one tile, and the limit is {_MOST_TILES_IN_A_HALO * tile_points:,}; "
                "lower it, or give k too"
            )
        # A halo is cut back to hold no more than a tile, unless a radius needs all of it.
        if not by_radius and len(halo) > samples_a_tile:
            margin = halo[samples_a_tile]
        tiles.append(Tile(box.low, box.high, margin))
    if not isinstance(options, NormalsOptions):
        return Plan(tiles, options, has_guessed_signs=False)
    orientation = choose_orientation(sample, options, lambda: tree)
    return Plan(tiles, _oriented(options, orientation), orientation.evidence == "guessed")


def _halo_widths(reach: Array, stride: int, k: int | None) -> Array:
    """The halo that each point of the sample would want, from its squared reach in the sample."""
    wanted = _HALO_POINTS_PER_K * k if k else _ADAPTIVE_HALO_POINTS
    # On a surface, the radius that holds n points grows as the root of n.
    widths: Array = np.sqrt(reach * wanted / (_SAMPLE_K * stride))
    return widths


def _halo_depths(points: Array, box: _Box, margin: float) -> Array:
    """For those of the (3, n) points that are in the halo, how far outside the box, ascending."""
    depths = np.maximum(box.low[:, None] - points, points - box.high[:, None]).max(axis=0)
    return np.sort(depths[(depths > 0) & (depths <= margin)])


def _oriented(options: NormalsOptions, orientation: Orientation) -> NormalsOptions:
    """The options with one rule for all tiles. Consistent signs cannot cross tiles, so use up."""
    if orientation.rule in ("up", "consistent"):
        return replace(options, orient="up", up=np.array(orientation.facing.target))
    return replace(options, orient=orientation.rule, viewpoint=orientation.viewpoint)


def _divided(points: Array, box: _Box, count: int) -> Iterator[_Box]:
    """`count` boxes with about as many of the (3, n) points in each, cut as a k-d tree is."""
    inside = points.take(box.rows, axis=1)
    if count < 2 or not np.ptp(inside, axis=1).any():
        yield box
        return
    axis = _widest_axis(inside)
    values = np.sort(inside[axis])
    even_cut = values[len(values) * (count // 2) // count]
    # A cut at the lowest value would leave nothing below it.
    cut = max(even_cut, values[values > values[0]][0])
    is_below = inside[axis] < cut
    # Equal values can make the cut uneven, so the boxes are shared out as the points were.
    count_below = min(max(round(count * is_below.mean()), 1), count - 1)
    is_cut_axis = np.arange(3) == axis
    below = _Box(box.low, np.where(is_cut_axis, cut, box.high), box.rows[is_below])
    above = _Box(np.where(is_cut_axis, cut, box.low), box.high, box.rows[~is_below])
    yield from _divided(points, below, count_below)
    yield from _divided(points, above, count - count_below)


def _widest_axis(points: Array) -> int:
    """Judged by the bulk of the (3, n) points, so that strays decide only if it is one spot."""
    some = points[:, :: points.shape[1] // _POINTS_TO_PICK_AN_AXIS + 1]
    bulk = np.ptp(np.quantile(some, _BULK_QUANTILES, axis=1), axis=0)
    return int((bulk if bulk.any() else np.ptp(points, axis=1)).argmax())
