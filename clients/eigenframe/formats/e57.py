"""Reading E57, through libE57Format. Each scan is placed by its pose."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.contract.cloud import is_lone_zero
from eigenframe.formats import fields
from eigenframe.formats.files import library_errors
from eigenframe.formats.reading import Reading
from eigenframe.formats.scans import Survey, as_one_cloud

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


def read_e57(file: BinaryIO, reading: Reading, most: int | None = None) -> Iterator[Cloud]:
    """All scans as one cloud, or as its parts of at most `most` points."""
    path = Path(file.name)
    with _opened(path) as source:
        scans = [_Scan(source, index, reading) for index in range(source.scan_count)]
        if most is None or not any(scan.size for scan in scans):
            yield as_one_cloud([scan.whole() for scan in scans])
            return
        survey = Survey([scan.without_rows() for scan in scans])
        for number, scan in enumerate(scans):
            with closing(scan.parts(most)) as parts:  # Its reader must close before the file.
                yield from (survey.part(number, rows) for rows in parts)


def scan_count(path: Path) -> int:
    with _opened(path) as source:
        return int(source.scan_count)


def read_scan(path: Path, index: int, reading: Reading) -> Cloud:
    with _opened(path) as source:
        return _Scan(source, index, reading).whole()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with library_errors("E57 file"), pye57.E57(str(path)) as source:
        yield source


class _Scan:
    """pye57's own reader drops invalid points and unknown fields, and narrows colours to bytes."""

    def __init__(self, source: Any, index: int, reading: Reading) -> None:
        self._source = source
        self._header = header = source.get_header(index)
        self.size = int(header.point_count)
        if self.size > 8 * (stored := Path(source.path).stat().st_size):
            raise FileError(f"the file is truncated: {stored} bytes cannot hold {self.size} points")
        prototype = libe57.StructureNode(header.points.prototype())
        types = {name: _type_of(prototype[name]) for name in header.point_fields}
        self._types = {name: kind for name, kind in types.items() if kind is not None}
        self._turn, self._shift = _pose(header.node)
        self._marks_zeros = self._shift.any() and not reading.keep_zeros
        is_stated = source.root.isDefined("coordinateMetadata")
        self._system = source.root["coordinateMetadata"].value() if is_stated else ""

    def without_rows(self) -> Cloud:
        return self._placed(self._no_columns())

    def whole(self) -> Cloud:
        batches = [self._no_columns(), *self._batches(_BATCH)]
        return self._placed({n: np.concatenate([b[n] for b in batches]) for n in self._types})

    def parts(self, most: int) -> Generator[Cloud, None, None]:
        """Whether (0, 0, 0) is repeated takes a pass of its own over a scan of several parts."""
        zeros = None
        if self._marks_zeros and self.size > most:
            zeros = sum(_at_sensor(_points(batch)).sum() for batch in self._batches(most))
        with closing(self._batches(most)) as batches:
            yield from (self._placed(batch, zeros) for batch in batches)

    def _no_columns(self) -> dict[str, Array]:
        return {name: np.empty(0, kind) for name, kind in self._types.items()}

    def _batches(self, most: int) -> Generator[dict[str, Array], None, None]:
        if not self.size:
            return
        rows = np.empty((len(self._types), min(most, self.size)))
        buffers = libe57.VectorSourceDestBuffer()
        image = self._source.image_file
        for name, row in zip(self._types, rows, strict=True):
            buffers.append(libe57.SourceDestBuffer(image, name, row, len(row), True, True))
        done = 0
        with closing(self._header.points.reader(buffers)) as reader:
            while count := reader.read():
                done += count
                pairs = zip(self._types.items(), rows, strict=True)
                yield {name: row[:count].astype(kind) for (name, kind), row in pairs}
        if done != self.size:
            raise FileError(f"the file is truncated: a scan lacks some of its {self.size} points")

    def _placed(self, columns: dict[str, Array], zeros: int | None = None) -> Cloud:
        points = _points(columns)
        if self._marks_zeros:
            _mark_no_returns(points, zeros)
        if self._header.has_pose():
            points = points @ self._turn.T + self._shift
            if columns.keys() >= set(_NORMALS):
                turned = self._turn @ [columns[name] for name in _NORMALS]
                columns.update(zip(_NORMALS, turned, strict=True))
        viewpoint = self._shift if self._shift.any() else None
        return Cloud(points, fields.renamed(columns, _NAMES), viewpoint=viewpoint, crs=self._system)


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


def _mark_no_returns(points: Array, zeros: int | None = None) -> None:
    """Once the pose has moved them, repeated (0, 0, 0) could not be told from real points.

    If these are only some of a scan's points, `zeros` is how many the whole scan has.
    """
    at_sensor = _at_sensor(points)
    if not is_lone_zero(int(at_sensor.sum()) if zeros is None else zeros):
        points[at_sensor] = np.nan


def _at_sensor(points: Array) -> Array:
    return np.asarray(~points.any(axis=1))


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
