"""Reading E57, through libE57Format. Each scan is placed by its pose."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.contract.cloud import is_lone_zero
from eigenframe.formats import fields
from eigenframe.formats.files import library_errors
from eigenframe.formats.reading import Reading

with needs_extra("e57", "Reading E57"):
    import pye57
    from pye57 import libe57
    from pyquaternion import Quaternion

_BATCH = 1 << 18
_UNIT_TOLERANCE = 1e-2
"""Of a quaternion's length. Some are typed with three digits."""
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
_NAMES = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"} | {
    name: f"normal_{name[-1].lower()}" for name in _NORMALS
}


def read_e57(file: BinaryIO, reading: Reading) -> Cloud:
    """All scans as one cloud. If there are several, the field `scan` numbers them."""
    path = Path(file.name)
    scans = [read_scan(path, index, reading) for index in range(scan_count(path))]
    if len(scans) < 2:
        return scans[0] if scans else Cloud(np.empty((0, 3)))
    names = dict.fromkeys(name for scan in scans for name in scan.fields)
    columns = {
        name: np.concatenate([s.fields.get(name, np.full(len(s), np.nan)) for s in scans])
        for name in names
    }
    columns["scan"] = np.repeat(np.arange(len(scans), dtype=np.int32), list(map(len, scans)))
    stations = _stations(scans)
    viewpoints = None if stations is None else stations[columns["scan"]]
    points = np.concatenate([scan.points for scan in scans])
    return Cloud(points, columns, viewpoint=viewpoints, crs=scans[0].crs)


def _stations(scans: list[Cloud]) -> Array | None:
    """(scans, 3) where each was taken, if their poses tell.

    One scan may have no shift, as the reference for the others. Several that have none, or all
    with the same, were moved into place before they were stored.
    """
    stations = np.array([np.zeros(3) if s.viewpoint is None else s.viewpoint for s in scans])
    unmoved = sum(scan.viewpoint is None for scan in scans)
    return stations if unmoved <= 1 and np.ptp(stations, axis=0).any() else None


def scan_count(path: Path) -> int:
    with library_errors("E57 file"), pye57.E57(str(path)) as file:
        return int(file.scan_count)


def read_scan(path: Path, index: int, reading: Reading) -> Cloud:
    with library_errors("E57 file"), pye57.E57(str(path)) as file:
        header = file.get_header(index)
        columns = dict(_columns(file.image_file, header, path.stat().st_size))
        points = _points(columns)
        viewpoint = None
        turn, shift = _pose(header.node)
        if shift.any():
            viewpoint = shift
            if not reading.keep_zeros:
                _mark_no_returns(points)
        if header.has_pose():
            points = points @ turn.T + shift
            if columns.keys() >= set(_NORMALS):
                turned = turn @ [columns[name] for name in _NORMALS]
                columns.update(zip(_NORMALS, turned, strict=True))
        stated = file.root.isDefined("coordinateMetadata")
        system = file.root["coordinateMetadata"].value() if stated else ""
        return Cloud(points, fields.renamed(columns, _NAMES), viewpoint=viewpoint, crs=system)


def _pose(scan: Any) -> tuple[Array, Array]:
    """The rotation matrix and the translation. Their parts may stand in any order."""

    def parts(group: str, names: str) -> Array:
        if not scan.isDefined(f"pose/{group}"):
            return np.zeros(len(names))
        nodes = [scan["pose"][group][name] for name in names]
        return np.array([getattr(node, "scaledValue", node.value)() for node in nodes], float)

    rotation, shift = parts("rotation", "wxyz"), parts("translation", "xyz")
    if not rotation.any():  # Writers leave zeros where they have no rotation.
        rotation[0] = 1
    if not (abs(np.linalg.norm(rotation) - 1) < _UNIT_TOLERANCE and np.isfinite(shift).all()):
        raise FileError(
            f"a scan's pose is damaged: its rotation {rotation.tolist()} must be a unit "
            f"quaternion, and its translation {shift.tolist()} finite"
        )
    return Quaternion(rotation).rotation_matrix, shift


def _mark_no_returns(points: Array) -> None:
    """Once the pose has moved them, repeated (0, 0, 0) could not be told from real points."""
    at_sensor = ~points.any(axis=1)
    if not is_lone_zero(int(at_sensor.sum())):
        points[at_sensor] = np.nan


def _columns(image: Any, header: Any, size: int) -> Iterator[tuple[str, Array]]:
    """pye57's own reader drops invalid points and unknown fields, and narrows colours to bytes."""
    if header.point_count > 8 * size:
        raise FileError(
            f"the file is truncated: {size} bytes cannot hold {header.point_count} points"
        )
    prototype = libe57.StructureNode(header.points.prototype())
    types = {name: kind for name in header.point_fields if (kind := _type_of(prototype[name]))}
    batch = np.empty((len(types), _BATCH))
    buffers = libe57.VectorSourceDestBuffer()
    for name, row in zip(types, batch, strict=True):
        buffers.append(libe57.SourceDestBuffer(image, name, row, _BATCH, True, True))
    parts = [np.empty((len(types), 0))]
    if header.point_count:
        reader = header.points.reader(buffers)
        try:
            while count := reader.read():
                parts.append(batch[:, :count].copy())
        finally:
            reader.close()
    if sum(part.shape[1] for part in parts) != header.point_count:
        raise FileError(
            f"the file is truncated: a scan lacks some of its {header.point_count} points"
        )
    for index, (name, kind) in enumerate(types.items()):
        yield name, np.concatenate([part[index] for part in parts]).astype(kind, copy=False)


def _type_of(node: Any) -> np.dtype[Any] | None:
    if isinstance(node, libe57.IntegerNode):
        return np.result_type(*map(np.min_scalar_type, (node.minimum(), node.maximum())))
    return (
        np.dtype(float) if isinstance(node, libe57.FloatNode | libe57.ScaledIntegerNode) else None
    )


def _points(columns: dict[str, Array]) -> Array:
    """Takes the coordinates out of `columns`. An invalid point becomes NaN."""
    if columns.keys() >= set(_CARTESIAN):
        points = np.stack([columns.pop(name) for name in _CARTESIAN], axis=1, dtype=float)
        invalid = columns.pop("cartesianInvalidState", None)
    elif columns.keys() >= set(_SPHERICAL):
        distance, azimuth, elevation = (columns.pop(name).astype(float) for name in _SPHERICAL)
        level = distance * np.cos(elevation)
        x = level * np.cos(azimuth)
        y = level * np.sin(azimuth)
        z = distance * np.sin(elevation)
        points = np.stack([x, y, z], axis=1)
        invalid = columns.pop("sphericalInvalidState", None)
    else:
        raise FileError("a scan has neither Cartesian nor spherical coordinates")
    if invalid is not None:
        points[invalid != 0] = np.nan
    return points
