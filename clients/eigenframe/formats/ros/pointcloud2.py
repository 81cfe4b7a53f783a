"""Points as the fields of a sensor_msgs/PointCloud2, for any library's class of that name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.pointcloud2 import DATATYPES, point_records
from eigenframe.formats.fields import fill, storable, with_coordinates

_DATATYPE_NUMBERS = {code: number for number, code in DATATYPES.items()}
_LEAST_ALIGNMENT = 4
_EXACT_IN_FLOAT64 = 2**53


class Field(NamedTuple):
    name: str
    offset: int
    datatype: int
    length: int


class Packed(NamedTuple):
    """All of a message but its header."""

    records: Array
    """(N, point_step) bytes."""
    fields: Sequence[Field]
    height: int
    is_bigendian: bool
    is_dense: bool

    def keywords(self, point_field: type, as_data: Callable[[Array], Any]) -> dict[str, Any]:
        """For a PointCloud2 class, given its PointField class and the form of its data."""
        count, point_step = self.records.shape
        width = count // self.height
        return {
            "height": self.height,
            "width": width,
            "fields": [
                point_field(name=f.name, offset=f.offset, datatype=f.datatype, count=f.length)
                for f in self.fields
            ],
            "is_bigendian": self.is_bigendian,
            "point_step": point_step,
            "row_step": width * point_step,
            "data": as_data(self.records.reshape(-1)),
            "is_dense": self.is_dense,
        }


def packed(cloud: Cloud) -> Packed:
    """The cloud's points and fields."""
    nothing = Packed(np.empty((len(cloud), 0), np.uint8), [], cloud.height, False, True)
    fields = {name: _in_a_common_type(values) for name, values in storable(cloud.fields).items()}
    return _extended(nothing, with_coordinates(cloud, fields))


def with_columns(message: Any, columns: Mapping[str, Array], unlisted: Collection[str]) -> Packed:
    """The message's points, byte for byte, each followed by its values in `columns`.

    Its fields in `unlisted` become padding.
    """
    fields = [Field(f.name, f.offset, f.datatype, f.count) for f in message.fields]
    own = Packed(
        point_records(message),
        [field for field in fields if field.name not in (*unlisted, *columns)],
        message.height,
        bool(message.is_bigendian),
        bool(message.is_dense),
    )
    return _extended(own, columns)


def _extended(first: Packed, columns: Mapping[str, Array]) -> Packed:
    """Each value is aligned, since C++ readers cast pointers into the buffer."""
    count, end = first.records.shape
    order = ">" if first.is_bigendian else "<"
    fields = list(first.fields)
    layout: Any = {}
    for name, values in columns.items():
        offset = _rounded_up(end, values.itemsize)
        kind = np.dtype((order + values.dtype.str[1:], values.shape[1:]))
        datatype = _DATATYPE_NUMBERS[values.dtype.str[1:]]
        fields.append(Field(name, offset, datatype, kind.itemsize // values.itemsize))
        layout[name] = kind, offset
        end = offset + kind.itemsize
    sizes = [np.dtype(DATATYPES.get(field.datatype, "u1")).itemsize for field in fields]
    records = np.zeros((count, _rounded_up(end, max(_LEAST_ALIGNMENT, *sizes))), np.uint8)
    records[:, : first.records.shape[1]] = first.records
    fill(records[:, :end].view(np.dtype(layout))[:, 0], columns)
    is_dense = first.is_dense and all(np.isfinite(values).all() for values in columns.values())
    return first._replace(records=records, fields=fields, is_dense=bool(is_dense))


def _in_a_common_type(values: Array) -> Array:
    """Only the newest ROS has 64-bit integers, so they become floats where that is exact."""
    if values.dtype.kind == "f" or values.itemsize < 8:
        return values
    largest = max(-int(values.min(initial=0)), int(values.max(initial=0)))
    return values.astype(np.float64) if largest <= _EXACT_IN_FLOAT64 else values


def _rounded_up(size: int, multiple: int) -> int:
    return size + -size % multiple
