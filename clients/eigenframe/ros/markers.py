"""Poses, and pictures of results for RViz. These types are alike in ROS 1 and ROS 2."""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.analyses.axes import Axes
from eigenframe.contract.analyses.localizability import Localizability
from eigenframe.contract.analyses.segments import Segments
from eigenframe.ros.nodes import message_class

_AXIS_COLOURS = ((1.0, 0.1, 0.1, 1.0), (0.1, 0.9, 0.1, 1.0), (0.15, 0.4, 1.0, 1.0))
_BOX_COLOUR = (1.0, 0.8, 0.25, 0.25)
_AMBIGUOUS_COLOUR = (0.6, 0.6, 0.6, 0.25)
_WEAK_COLOURS = {"weak_translations": (1.0, 0.1, 1.0, 1.0), "weak_rotations": (0.1, 0.9, 0.9, 1.0)}
_WEAK_LENGTH = 2.0
"""In metres, the unit of ROS."""
_ARROW_SHAPE = np.array([1 / 100, 1 / 40, 1 / 30])
"""The shaft's width, and the head's width and length, as shares of the size of what it shows."""
_UNTURNED = np.array([0.0, 0.0, 0.0, 1.0])


def pose(position: Array, quaternion: Array) -> Any:
    message = message_class("geometry_msgs/Pose")()
    _assign(message.position, "xyz", position)
    _assign(message.orientation, "xyzw", quaternion)
    return message


def of_axes(header: Any, axes: Axes) -> list[Any]:
    """Three arrows and the box."""
    place = pose(axes.center, axes.quaternion)
    size = float(axes.extents.max()) or 1.0
    tips = np.diag(np.maximum(axes.extents / 2, size / 10))
    arrows = [
        _as_arrow(_marker(header, "axes", index, place, _AXIS_COLOURS[index]), tip, size)
        for index, tip in enumerate(tips)
    ]
    return [*arrows, _as_box(_marker(header, "box", 0, place, _BOX_COLOUR), axes.extents)]


def of_segments(header: Any, segments: Segments, rows: Array) -> list[Any]:
    """A box for each of these rows, whose id is its label."""
    ids = segments.labels.astype(np.int32)
    boxes = []
    for row in rows:
        place = pose(segments.center[row], segments.quaternion[row])
        colour = _AMBIGUOUS_COLOUR if segments.ambiguous[row] else _BOX_COLOUR
        marker = _marker(header, "segments", int(ids[row]), place, colour)
        boxes.append(_as_box(marker, segments.extents[row]))
    return [_eraser(header), *boxes]


def of_localizability(header: Any, result: Localizability) -> list[Any]:
    """An arrow from the pivot along each weak translation, and each weak rotation's axis."""
    place = pose(result.pivot, _UNTURNED)
    arrows = []
    for group, colour in _WEAK_COLOURS.items():
        for index, direction in enumerate(getattr(result, group)):
            marker = _marker(header, group, index, place, colour)
            arrows.append(_as_arrow(marker, _WEAK_LENGTH * direction, 2 * _WEAK_LENGTH))
    return [_eraser(header), *arrows]


def _eraser(header: Any) -> Any:
    """Without it, RViz would go on showing what the last frame had and this one lacks."""
    kind = message_class("visualization_msgs/Marker")
    return kind(header=header, action=kind.DELETEALL)


def _marker(header: Any, group: str, number: int, place: Any, colour: tuple[float, ...]) -> Any:
    kind = message_class("visualization_msgs/Marker")
    marker = kind(header=header, ns=group, id=number, action=kind.ADD, pose=place)
    _assign(marker.color, "rgba", colour)
    return marker


def _as_box(marker: Any, extents: Array) -> Any:
    marker.type = marker.CUBE
    thinnest = 1e-3 * (extents.max() or 1.0)  # RViz refuses a side of 0.
    _assign(marker.scale, "xyz", np.maximum(extents, thinnest))
    return marker


def _as_arrow(marker: Any, tip: Array, size: float) -> Any:
    marker.type = marker.ARROW
    _assign(marker.scale, "xyz", size * _ARROW_SHAPE)
    marker.points = [message_class("geometry_msgs/Point")() for _ in range(2)]
    _assign(marker.points[1], "xyz", tip)
    return marker


def _assign(message: Any, names: str, values: Any) -> None:
    for name, value in zip(names, values, strict=True):
        setattr(message, name, float(value))
