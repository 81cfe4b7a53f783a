"""A cloud as its message, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.cloud import NANOSECONDS, header_of
from eigenframe.contract.pointcloud2 import DATATYPES
from eigenframe.contract.viewpoints import viewpoint_fields
from eigenframe.wire.values import Bulk, packed, read_array, write_array

_DATATYPE_NUMBERS = {np.dtype(code): number for number, code in DATATYPES.items()}
_LAYOUT = ("height", "width", "is_bigendian", "point_step", "row_step")
_LEAST_SCAN_POINTS = 4
_MOST_SCANS = 1 << 16
"""Their 2 MiB are not cut into chunks."""


def write_header(header: Any, source: Any) -> None:
    frame_id, stamp, sequence = header_of(source)
    if frame_id or stamp or sequence:
        header.frame_id = frame_id
        header.seq = sequence
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, NANOSECONDS)


def write_cloud(
    message: Any, cloud: Cloud, fields: Mapping[str, Array] = {}, bulk: Bulk | None = None
) -> None:
    """Only the coordinates travel, their viewpoints, and any `fields` that an analysis needs."""
    write_header(message.header, cloud)
    fields = {**fields, **_write_viewpoints(message, cloud)}
    rows = cloud.points
    kind = cloud.points.dtype
    offset = 0
    columns = {"x": kind, "y": kind, "z": kind} | {name: v.dtype for name, v in fields.items()}
    for name, kind in columns.items():
        message.fields.add(name=name, offset=offset, datatype=_DATATYPE_NUMBERS[kind], count=1)
        offset += kind.itemsize
    if fields:
        rows = np.rec.fromarrays([*rows.T, *fields.values()])
    message.height = cloud.height
    message.width = len(rows) // cloud.height
    message.point_step = offset
    message.row_step = offset * message.width % 2**32
    message.is_bigendian = not np.little_endian
    if bulk is None:
        message.data = packed(rows)
    else:
        bulk["cloud"] = rows
    message.keep_zeros = bool(cloud.keep_zeros)
    if cloud.up is not None:
        message.up.x, message.up.y, message.up.z = cloud.up.tolist()


def _write_viewpoints(message: Any, cloud: Cloud) -> dict[str, Array]:
    """Each run of equal viewpoints is sent once. Where that saves little, this gives fields."""
    viewpoints = cloud.viewpoint
    if viewpoints is None:
        return {}
    if viewpoints.ndim == 1:
        message.viewpoint.x, message.viewpoint.y, message.viewpoint.z = viewpoints.tolist()
        return {}
    sizes = cloud.scan_sizes
    if sizes is None:
        changes = viewpoints[1:] != viewpoints[:-1]
        starts = np.flatnonzero(changes[:, 0] | changes[:, 1] | changes[:, 2]) + 1
        starts = np.append(0, starts)[: len(cloud)]
        sizes = np.diff(starts, append=len(cloud))
        viewpoints = viewpoints[starts]
    if len(sizes) > min(len(cloud) // _LEAST_SCAN_POINTS + 1, _MOST_SCANS) and viewpoints.any():
        return viewpoint_fields(cloud.viewpoints_of())
    write_array(message.scan_viewpoints, viewpoints)
    write_array(message.scan_sizes, sizes)
    return {}


def forward(message: Any, source: Any) -> None:
    """Copy a PointCloud2 field for field, without decoding its buffer."""
    try:
        write_header(message.header, source)
        for name in _LAYOUT:
            setattr(message, name, type(getattr(message, name))(getattr(source, name)))
        for f in source.fields:
            message.fields.add(name=f.name, offset=f.offset, datatype=f.datatype, count=f.count)
        message.data = bytes(source.data)
    except (AttributeError, TypeError, ValueError) as error:
        raise InvalidInput(f"this is not a valid PointCloud2: {error}") from None


def read_cloud(request: Any, data: Array | None = None) -> Cloud:
    """The cloud of a request. `data` stands for the message's own."""
    if not request.HasField("cloud"):
        raise InvalidInput("cloud is empty: the request does not set it")
    message = request.cloud
    stated: dict[str, Any] = {}
    for name in ("viewpoint", "up"):
        if message.HasField(name):
            vector = getattr(message, name)
            stated[name] = vector.x, vector.y, vector.z
    if message.HasField("scan_viewpoints"):
        stated["viewpoint"] = read_array(message.scan_viewpoints, "scan_viewpoints")
        stated["scan_sizes"] = read_array(message.scan_sizes, "scan_sizes")
    return Cloud.from_pointcloud2(message, data, keep_zeros=message.keep_zeros, **stated)
