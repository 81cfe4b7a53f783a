"""Choosing one of the two signs for each part whose normals already agree among themselves.

An object faces away from its centre, and a room toward it. Open ground has no outside, and faces
up or toward a stated viewpoint.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.normals import rooms
from eigenframe.core.normals.graph import Joining
from eigenframe.core.normals.orientation import UP, Facing, as_vector, face, toward
from eigenframe.core.normals.rays import spread_sample
from eigenframe.core.points import Points, point_at
from eigenframe.core.pool import STEP, in_turn, parallel_map, spans, steps
from eigenframe.core.simd.vectors import Vector, dot, minus, plus, row, scaled, set_row, unit

_SHALLOW_COSINE = 0.4
"""A part may be a sheet if the mean cosine between its normals and the way out is under this."""
_ONE_WAY_LENGTH = 0.7
"""A sheet's mean normal is longer than this. A thin tube's is not, though its cosine is low."""
_LEVEL_COSINE = 0.95
_FLOOR_SHARE = 0.2
"""A part is open over a floor if its level surfaces, and all of them, face one way by so much."""
_GROUND_COSINE = 0.7
"""The mean upward component of the normals of open ground. Walls and undersides lower it."""


class Surface(NamedTuple):
    """Points that have been joined into parts. Each array is in the order of `points`."""

    points: Points
    normals: Array
    """(n, 3) as they were fitted, without the signs of `joining`."""
    smoothness: Array
    """(n,) near 1 on a surface, and near 0 in foliage, whose normals say nothing."""
    joining: Joining


class _Tallies(NamedTuple):
    """A row for each part. A point's way out is the vector to it from its part's centre."""

    sizes: Array
    """(parts,) the number of points."""
    centres: Array
    """(parts, 3)"""
    weights: Array
    """(parts,) the sum of the smoothness, which weights the next two."""
    normals: Array
    """(parts, 3) the sum of the normals. It is near 0 for a closed surface."""
    floors: Array
    """(parts,) the level points that face up, less those that face down."""
    outwardness: Array
    """(parts,) the sum of each normal's dot product with its way out. Negative means turn over."""
    distances: Array
    """(parts,) the sum of the lengths of the ways out, which `outwardness` cannot exceed."""


def choose_sides(surface: Surface, facing: Facing, normals: Array) -> bool:
    """Flip `normals`, (N, 3) in the cloud's order, by their own signs and by their parts'.

    Sheets follow `facing`. Returns whether the parts are, on the whole, open ground.
    """
    up = as_vector(UP if facing.pull else np.divide(facing.target, np.linalg.norm(facing.target)))
    tallies = _tally(surface, up)
    is_ground = _is_ground(tallies, up)
    largest = int(tallies.distances.argmax())
    turns = tallies.outwardness.copy()  # Negative where a part is to be turned over.
    inward = 0.0 if is_ground else _side_of_room(surface, tallies, largest, up)
    if inward and not facing.pull:
        facing = toward(tallies.centres[largest])
    in_turn(_face_sheets, len(turns), STEP, tallies, facing, turns)
    turns[largest] = inward or turns[largest]
    parallel_map(
        lambda span: _flip(*span, surface.points.rows, surface.joining, turns, normals),
        spans(surface.points.used, STEP),
    )
    return is_ground


def _tally(surface: Surface, up: Vector) -> _Tallies:
    points = surface.points
    parts = surface.joining.parts
    part_count = int(parts.max()) + 1
    tallies = _Tallies(
        sizes=np.zeros(part_count),
        centres=np.zeros((part_count, 3)),
        weights=np.zeros(part_count),
        normals=np.zeros((part_count, 3)),
        floors=np.zeros(part_count),
        outwardness=np.zeros(part_count),
        distances=np.zeros(part_count),
    )
    in_turn(_find_centres, points.used, STEP, points.coordinates, parts, tallies)
    in_turn(_tally_sides, points.used, STEP, surface, up, tallies)
    return tallies


def _is_ground(tallies: _Tallies, up: Vector) -> bool:
    """Whether the parts have tops and no undersides. Each roof is a part, with its own sign."""
    rises = (tallies.normals[some] @ up for some in steps(len(tallies.sizes)))
    return bool(sum(np.abs(rise).sum() for rise in rises) > _GROUND_COSINE * tallies.weights.sum())


def _side_of_room(surface: Surface, tallies: _Tallies, part: int, up: Vector) -> float:
    """A number whose sign turns the part inward if it is a room, or else 0.

    A room either lacks a ceiling over its floor, or shuts its furniture in. A box that lacks only
    its bottom passes the first test too, and its lid faces up as a floor does.
    """
    floor = float(tallies.floors[part])
    opening = float(tallies.normals[part] @ up)
    if min(floor * np.sign(opening), abs(opening)) > _FLOOR_SHARE * tallies.weights[part]:
        return floor if floor * tallies.outwardness[part] < 0 else 0.0
    sample = spread_sample(surface.points.used, rooms.SAMPLE)
    points = surface.points.coordinates[:, sample].T.astype(float)
    is_room = rooms.is_furnished_room(points, surface.normals[sample])
    return -float(tallies.outwardness[part]) if is_room else 0.0


@kernel
def _find_centres(
    start: int, stop: int, coordinates: Array, parts: Array, tallies: _Tallies
) -> None:
    """Welford's running mean, so that large coordinates are never summed. `parts` is (n,)."""
    for index in range(start, stop):
        part = parts[index]
        tallies.sizes[part] += 1
        centre = row(tallies.centres, part)
        step = minus(point_at(coordinates, index), centre)
        set_row(tallies.centres, part, plus(centre, scaled(step, 1 / tallies.sizes[part])))


@kernel
def _tally_sides(start: int, stop: int, surface: Surface, up: Vector, tallies: _Tallies) -> None:
    """Add points start..stop to their parts' sums."""
    parts, signs = surface.joining
    for index in range(start, stop):
        part = parts[index]
        normal = scaled(row(surface.normals, index), np.float64(signs[index]))
        if np.isnan(normal[0]):
            continue
        way_out = minus(point_at(surface.points.coordinates, index), row(tallies.centres, part))
        tallies.outwardness[part] += dot(normal, way_out)
        tallies.distances[part] += np.sqrt(dot(way_out, way_out))
        weight = surface.smoothness[index]
        tallies.weights[part] += weight
        set_row(tallies.normals, part, plus(row(tallies.normals, part), scaled(normal, weight)))
        rise = dot(normal, up)
        tallies.floors[part] += weight * rise * (abs(rise) > _LEVEL_COSINE)


@kernel
def _face_sheets(start: int, stop: int, tallies: _Tallies, facing: Facing, turns: Array) -> None:
    """A sheet has no outside, so the side that `facing` picks stands in for it in `turns`."""
    for part in range(start, stop):
        summed = row(tallies.normals, part)
        points_one_way = dot(summed, summed) > (_ONE_WAY_LENGTH * tallies.weights[part]) ** 2
        is_shallow = abs(tallies.outwardness[part]) <= _SHALLOW_COSINE * tallies.distances[part]
        if points_one_way and is_shallow:
            direction = unit(summed)
            turns[part] = dot(direction, face(direction, row(tallies.centres, part), facing))


@kernel
def _flip(
    start: int, stop: int, rows: Array, joining: Joining, turns: Array, normals: Array
) -> None:
    """`rows`, (n,), says where each point's normal stands in `normals`, (N, 3)."""
    for index in range(start, stop):
        part_is_turned = turns[joining.parts[index]] < 0
        opposes_its_part = joining.signs[index] < 0
        if part_is_turned != opposes_its_part:
            set_row(normals, rows[index], scaled(row(normals, rows[index]), np.float32(-1)))
