"""Each analysis's topics, and its result as their messages."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.axes import Axes
from eigenframe.contract.analyses.localizability import Localizability
from eigenframe.contract.analyses.normals import Normals
from eigenframe.contract.analyses.segments import Segments
from eigenframe.contract.analyses.voxels import Voxels
from eigenframe.formats import precision
from eigenframe.formats.results import arrays_of, result_fields, with_results
from eigenframe.formats.ros import POINTCLOUD2
from eigenframe.formats.ros.pointcloud2 import Packed, packed, with_columns
from eigenframe.ros import markers
from eigenframe.ros.nodes import Node, message_class

_MARKERS = "visualization_msgs/MarkerArray"
_MOTIONS = (
    "translation_scores",
    "translation_directions",
    "rotation_scores",
    "rotation_directions",
)

Messages = Iterator[tuple[str, dict[str, Any]]]
"""Topics, each with the fields of its message."""


class _Answered(NamedTuple):
    """The frame that a result is of."""

    node: Node
    cloud: Cloud
    header: Any

    def as_points(self, points: Packed) -> dict[str, Any]:
        field = message_class("sensor_msgs/PointField")
        return {"header": self.header, **points.keywords(field, self.node.as_data)}

    def as_new_points(self, cloud: Cloud) -> dict[str, Any]:
        """In float32 unless that would move them, since RViz and PCL read no other."""
        return self.as_points(packed(precision.converted(cloud, precision.settled("auto", cloud))))

    def with_results(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        """The frame's own points, each with its row of the arrays."""
        fields = with_results(self.cloud.fields, arrays)
        if (message := self.cloud.file_header) is None:
            return self.as_new_points(replace(self.cloud, fields=fields))
        replaced = self.cloud.fields.keys() - fields.keys()
        return self.as_points(with_columns(message, result_fields(arrays), replaced))


def _normals(frame: _Answered, result: Normals) -> Messages:
    yield "normals", frame.with_results(arrays_of(result))


def _axes(frame: _Answered, result: Axes) -> Messages:
    yield "pose", {"header": frame.header, "pose": markers.pose(result.center, result.quaternion)}
    yield "markers", {"markers": markers.of_axes(frame.header, result)}


def _voxels(frame: _Answered, result: Voxels) -> Messages:
    arrays = arrays_of(result)
    means = arrays.pop("means")
    yield "voxels", frame.as_new_points(Cloud(means, result_fields(arrays)))


def _segments(frame: _Answered, result: Segments) -> Messages:
    posed = np.flatnonzero(np.isfinite(result.quaternion).all(axis=1))
    poses = [markers.pose(result.center[row], result.quaternion[row]) for row in posed]
    yield "segments/poses", {"header": frame.header, "poses": poses}
    yield "segments/markers", {"markers": markers.of_segments(frame.header, result, posed)}


def _localizability(frame: _Answered, result: Localizability) -> Messages:
    numbers = {name: getattr(result, name).reshape(1, -1) for name in ("information", *_MOTIONS)}
    # No standard message holds a stamped matrix but this one.
    one_point = Cloud(result.pivot[None], {**numbers, "count": np.array([result.count], np.uint32)})
    yield "localizability/information", frame.as_points(packed(one_point))
    yield "localizability", {"header": frame.header, "status": [_diagnosis(result)]}
    yield "localizability/markers", {"markers": markers.of_localizability(frame.header, result)}
    if arrays := arrays_of(result):
        yield "localizability/points", frame.with_results(arrays)


def _diagnosis(result: Localizability) -> Any:
    status = message_class("diagnostic_msgs/DiagnosticStatus")
    pair = message_class("diagnostic_msgs/KeyValue")
    translations = len(result.weak_translations)
    rotations = len(result.weak_rotations)
    values = []
    for name in ("weak_translations", "weak_rotations", *_MOTIONS, "information", "pivot", "count"):
        numbers = np.asarray(getattr(result, name), object)
        numbers[numbers != numbers] = None  # JSON has no NaN.
        values.append(pair(key=name, value=json.dumps(numbers.tolist())))
    return status(
        name="localizability",
        hardware_id=result.frame_id,
        level=status.WARN if translations or rotations else status.OK,
        message=f"weak translations: {translations}, weak rotations: {rotations}",
        values=values,
    )


class _Output(NamedTuple):
    messages: Callable[[_Answered, Any], Messages]
    types: Mapping[str, str]
    """By topic."""


OUTPUTS = {
    "normals": _Output(_normals, {"normals": POINTCLOUD2}),
    "axes": _Output(_axes, {"pose": "geometry_msgs/PoseStamped", "markers": _MARKERS}),
    "voxels": _Output(_voxels, {"voxels": POINTCLOUD2}),
    "segments": _Output(
        _segments, {"segments/poses": "geometry_msgs/PoseArray", "segments/markers": _MARKERS}
    ),
    "localizability": _Output(
        _localizability,
        {
            "localizability": "diagnostic_msgs/DiagnosticArray",
            "localizability/information": POINTCLOUD2,
            "localizability/markers": _MARKERS,
            "localizability/points": POINTCLOUD2,
        },
    ),
}


class Publishers:
    """The topics of these analyses."""

    def __init__(self, node: Node, analyses: list[str]) -> None:
        self._node = node
        self._types = {t: kind for name in analyses for t, kind in OUTPUTS[name].types.items()}
        self._publish = {topic: node.publisher(topic, kind) for topic, kind in self._types.items()}

    def publish(self, cloud: Cloud, results: Mapping[str, Any]) -> None:
        frame = _Answered(self._node, cloud, self._node.header(cloud.frame_id, cloud.stamp))
        for name, result in results.items():
            for topic, fields in OUTPUTS[name].messages(frame, result):
                self._publish[topic](message_class(self._types[topic])(**fields))
