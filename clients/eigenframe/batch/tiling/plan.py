"""From a sample of the whole cloud: its tiles, their halos, and which way normals face."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, NormalsOptions, TooLarge
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.normals import find_sensor
from eigenframe.core.normals.orientation import choose_orientation
from eigenframe.core.normals.patches import CELL_SIZES, PATCH_CELLS
from eigenframe.core.normals.reach import SLACK, own_reach
from eigenframe.core.simd.vectors import Vector

_LEAST_SAMPLE = 200_000
_SAMPLES_A_TILE = 256
_SAMPLE_K = 16
_MOST_TILES_IN_A_HALO = 8


class Tile(NamedTuple):
    """The points from `low` up to but without `high`. An outer tile has no end."""

    low: Array
    high: Array
    margin: float
    """The halo that most of its points need. The others ask for more."""


class Plan(NamedTuple):
    tiles: list[Tile]
    options: NormalsOptions
    """With the orientation settled."""
    sensor: Vector | None


def sample_stride(total: int, tile_points: int) -> int:
    return max(min(total // _LEAST_SAMPLE, tile_points // _SAMPLES_A_TILE), 1)


def make_plan(sample: Cloud, stride: int, tile_points: int, options: NormalsOptions) -> Plan:
    points, room = sample.points.astype(float), tile_points / stride
    reach, tree = own_reach(sample.points, _SAMPLE_K)
    # On a surface, the radius that holds n points grows as the root of n.
    wanted = 4 * options.k if options.k else 2 * CELL_SIZES[-1] * PATCH_CELLS
    widths = np.sqrt(reach * wanted / (_SAMPLE_K * stride))
    tiles = []
    for low, high, rows in _divided(points, np.arange(len(points)), int(-(-len(points) // room))):
        gaps = np.maximum(low - points, points - high).max(axis=1)
        margin = float(np.quantile(widths[rows], 0.75))
        if len(points) > 2 * room:  # At most as many points again.
            margin = min(margin, max(np.partition(gaps, int(2 * room))[int(2 * room)], 0))
        if options.radius is not None:
            margin = min(SLACK * options.radius, margin if options.k else np.inf)
        if (
            not options.k
            and (held := (gaps < margin).sum() - len(rows)) > _MOST_TILES_IN_A_HALO * room
        ):
            raise TooLarge(
                f"a radius of {options.radius} reaches about {held * stride:,} points around one "
                f"tile, and the limit is {_MOST_TILES_IN_A_HALO * tile_points:,}; "
                "lower it, or give k too"
            )
        tiles.append(Tile(low, high, margin))
    return Plan(tiles, _oriented(sample, tree, options), find_sensor(sample, options, tree))


def _oriented(sample: Cloud, tree: Tree, options: NormalsOptions) -> NormalsOptions:
    rule, viewpoint, _ = choose_orientation(sample, options, lambda: tree)
    return replace(options, orient="up" if rule == "consistent" else rule, viewpoint=viewpoint)


def _divided(
    points: Array,
    rows: Array,
    count: int,
    box: tuple[Array, Array] = (np.full(3, -np.inf), np.full(3, np.inf)),
) -> Iterator[tuple[Array, Array, Array]]:
    """`count` boxes with about as many of the `rows` in each."""
    inside, (low, high) = points[rows], box
    if count < 2 or not np.ptp(inside, axis=0).any():
        yield low, high, rows
        return
    bulk = np.ptp(np.quantile(inside, (0.1, 0.9), axis=0), axis=0)  # Strays must not pick the axis.
    axis = (bulk if bulk.any() else np.ptp(inside, axis=0)).argmax()
    values = np.sort(inside[:, axis])
    cut = max(values[len(values) * (count // 2) // count], values[values > values[0]][0])
    below, across = inside[:, axis] < cut, np.arange(3) == axis
    share = min(max(round(count * below.mean()), 1), count - 1)
    yield from _divided(points, rows[below], share, (low, np.where(across, cut, high)))
    yield from _divided(points, rows[~below], count - share, (np.where(across, cut, low), high))
