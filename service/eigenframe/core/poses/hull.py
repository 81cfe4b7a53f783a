"""A convex hull in 3D to within a tolerance: enough corners and faces to orient a box by.

This is quickhull (Barber, Dobkin and Huhdanpaa), done in rounds so that sixteen points are tested
at once. Each round drops the points that are inside, and adds the furthest one beyond each face.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline, routine
from eigenframe.core.points import load_points, point_at
from eigenframe.core.simd.across import bits, count_bits, lane_numbers, lowest_bit
from eigenframe.core.simd.lanes import LANES, convert, maximum, splat, where
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.packing import store_packed
from eigenframe.core.simd.vectors import Vector, cross, dot, minus, row, set_row, unit
from eigenframe.core.stopping import STRIDE, must_stop, stride_from

MAX_CORNERS = 2048
_TOLERANCE = 4e-4
"""In standard deviations: a side of the box, some four of them, is then short by 0.02% at most."""
_IN_THE_PLANE = 1e-10
"""A corner that is no higher than this above a face does not see it."""
_FACES_PER_CORNER = 4
"""A hull has under two faces for each corner. The rest is room for a cone while it is added."""
_TRIANGLE_FACES = 2
"""The hull starts as one triangle, with a face on either side."""
_LOADING_NANOSECONDS = 2 * LANES
_OFFSET = _HEIGHT = 3
"""The slot after x, y and z: a plane's offset along its normal, or a point's height above it."""
_LANE_HEIGHTS, _LANE_FACES = range(2)


class _Hull(NamedTuple):
    """Room for a hull. How many corners and faces it has so far is counted apart."""

    corners: Array
    """(most corners, 3)"""
    faces: Array
    """(most faces, 3) the numbers of each face's corners, anticlockwise from outside."""
    planes: Array
    """(most faces, 4) each face's outward normal and _OFFSET."""
    rim: Array
    """(3 * most faces, 2) scratch: the edges around the faces that a new corner sees."""


@allocating_kernel
def convex_hull(points: Array, count: int, meter: Array) -> tuple[Array, Array]:
    """Corners (c, 3), and faces (f, 3) of them. Uses up the whitened `points` (3, n + LANES)."""
    most_corners = min(count + 1, MAX_CORNERS)
    most_faces = _FACES_PER_CORNER * most_corners
    hull = _Hull(
        corners=np.empty((most_corners, 3)),
        faces=np.empty((most_faces, 3), np.int64),
        planes=np.empty((most_faces, 4)),
        rim=np.empty((3 * most_faces, 2), np.int64),
    )
    furthest = np.empty((most_faces, 4))
    staging = np.empty((2, LANES), np.float32)

    corner_count, face_count = _first_triangle(points, count, hull, meter)
    for _ in range(most_corners):
        count = _drop_inside(points, count, hull.planes[:face_count], furthest, staging, meter)
        if must_stop(meter, face_count * face_count):  # Each new corner looks at every face.
            break
        corners_before = corner_count
        for face in range(face_count):
            if furthest[face, _HEIGHT] > 0 and corner_count < most_corners:
                set_row(hull.corners, corner_count, row(furthest, face))
                is_added, face_count = _add_corner(hull, corner_count, face_count)
                if is_added:
                    corner_count += 1
        if corner_count in (corners_before, most_corners):
            break
    return hull.corners[:corner_count], hull.faces[:face_count]


@routine
def _first_triangle(points: Array, count: int, hull: _Hull, meter: Array) -> tuple[int, int]:
    """Start from the two extremes in x, and the point furthest from the line between them.

    Returns the counts of corners and of faces.
    """
    low = high = aside = 0
    for first in range(0, count, STRIDE):
        for index in stride_from(first, count, meter):
            low = index if points[0, index] < points[0, low] else low
            high = index if points[0, index] > points[0, high] else high
    a, b = point_at(points, low), point_at(points, high)
    most = 0.0
    for first in range(0, count, STRIDE):
        for index in stride_from(first, count, meter):
            area = cross(minus(b, a), minus(point_at(points, index), a))
            if dot(area, area) > most:
                aside = index
                most = dot(area, area)
    corners = a, b, point_at(points, aside)
    for corner, point in enumerate(corners):
        set_row(hull.corners, corner, point)
    faces = (0, 1, 2), (0, 2, 1)
    for face, triple in enumerate(faces):
        _set_face(hull, face, triple)
    return len(corners), len(faces)


@routine
def _drop_inside(
    points: Array, count: int, planes: Array, furthest: Array, staging: Array, meter: Array
) -> int:
    """Move the points that are outside the `planes` (faces, 4) to the front, and count them.

    A point belongs to the face that it is highest above. `furthest` (faces, 4) gets each face's
    highest point and its _HEIGHT, which is 0 if it has none. `staging` (2, LANES) is scratch.
    """
    for face in range(len(planes)):
        furthest[face, _HEIGHT] = 0
    kept = 0
    for first in range(0, count, LANES):
        if must_stop(meter, _LOADING_NANOSECONDS + len(planes)):
            break
        block = load_points(points, first)
        heights = splat(np.float32(_TOLERANCE))
        owners = splat(np.int32(-1))
        for face in range(len(planes)):
            height = dot(block, row(planes, face)) - planes[face, _OFFSET]
            owners = where(height > heights, face, owners)
            heights = maximum(height, heights)
        present = lane_numbers() < count - first
        outside = waiting = bits((owners >= 0) & present)
        store(staging, _LANE_HEIGHTS * LANES, heights)
        store(staging, _LANE_FACES * LANES, convert(owners, np.float32))
        while waiting:
            lane = lowest_bit(waiting)
            waiting ^= 1 << lane
            face = int(staging[_LANE_FACES, lane])
            if staging[_LANE_HEIGHTS, lane] > furthest[face, _HEIGHT]:
                set_row(furthest, face, point_at(points, first + lane))
                furthest[face, _HEIGHT] = staging[_LANE_HEIGHTS, lane]
        # A triangle has no inside: points in its plane may still lie beyond its edges.
        if len(planes) == _TRIANGLE_FACES:
            outside = bits(present)
        for axis in range(3):
            store_packed(points, (axis, kept), block[axis], outside)
        kept += count_bits(outside)
    return kept


@routine
def _add_corner(hull: _Hull, corner: int, face_count: int) -> tuple[bool, int]:
    """Replace the faces that the corner sees by a cone from their rim to it.

    Returns whether that was done, and the new count of faces. It is not done if the round's
    earlier corners have nearly covered this one, or if there is no room.
    """
    corners, faces, planes, rim = hull
    point = row(corners, corner)
    seen = 0
    highest = 0.0
    for face in range(face_count):
        height = dot(point, row(planes, face)) - planes[face, _OFFSET]
        highest = max(highest, height)
        seen += height > _IN_THE_PLANE
    # Each face that goes leaves at most three edges on the rim, and each edge gets a new face.
    if highest < _TOLERANCE / 2 or face_count + 2 * seen > len(faces):
        return False, face_count

    edge_count = 0
    for face in range(face_count - 1, -1, -1):  # Backward, since the last face fills each gap.
        if dot(point, row(planes, face)) - planes[face, _OFFSET] > _IN_THE_PLANE:
            for side in range(3):
                tail, head = faces[face, side], faces[face, (side + 1) % 3]
                edge_count = _toggle_edge(rim, edge_count, tail, head)
            face_count -= 1
            set_row(faces, face, row(faces, face_count))
            set_row(planes, face, row(planes, face_count))
            planes[face, _OFFSET] = planes[face_count, _OFFSET]
    for edge in range(edge_count):
        _set_face(hull, face_count + edge, (rim[edge, 0], rim[edge, 1], corner))
    return True, face_count + edge_count


@inline
def _toggle_edge(rim: Array, count: int, tail: int, head: int) -> int:
    """Add an edge to the `count` in `rim`, or take out its reverse. Returns the new count.

    An edge between two seen faces comes once each way, and is not on the rim.
    """
    for edge in range(count):
        if rim[edge, 0] == head and rim[edge, 1] == tail:
            rim[edge, 0], rim[edge, 1] = rim[count - 1, 0], rim[count - 1, 1]
            return count - 1
    rim[count, 0], rim[count, 1] = tail, head
    return count + 1


@inline
def _set_face(hull: _Hull, face: int, triple: Vector) -> None:
    a = row(hull.corners, triple[0])
    b = row(hull.corners, triple[1])
    c = row(hull.corners, triple[2])
    normal = unit(cross(minus(b, a), minus(c, a)))
    set_row(hull.faces, face, triple)
    set_row(hull.planes, face, normal)
    hull.planes[face, _OFFSET] = dot(normal, a)
