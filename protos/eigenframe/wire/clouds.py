"""A cloud as its message, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.cloud import NANOSECONDS, header_of
from eigenframe.contract.pointcloud2 import DATATYPES, decode_fields
from eigenframe.contract.viewpoints import viewpoint_fields, viewpoints_among
from eigenframe.wire.values import Bulk, packed, read_array, read_fields, write_array, write_fields

_DATATYPE_NUMBERS = {np.dtype(code): number for number, code in DATATYPES.items()}
_LAYOUT = ("height", "width", "is_bigendian", "point_step", "row_step")
_DEPTH_FIELD = "depth"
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
    """Only coordinates or depths travel, their viewpoints, and `fields` that an analysis needs."""
    write_header(message.header, cloud)
    fields = {**fields, **_write_viewpoints(message, cloud)}
    if cloud.depth is None or _DEPTH_FIELD in fields:
        rows = cloud.points
        columns = dict.fromkeys("xyz", rows.dtype)
    else:
        write_fields(message.camera, cloud.depth)
        rows = cloud.depth.pixels.reshape(-1, 1)
        columns = {_DEPTH_FIELD: rows.dtype}
    columns |= {name: values.dtype for name, values in fields.items()}
    offset = 0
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
    message.planar = bool(cloud.planar)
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


def forward(message: Any, source: Any, bulk: Bulk) -> None:
    """Copy a PointCloud2 field for field, without decoding its buffer."""
    try:
        write_header(message.header, source)
        for name in _LAYOUT:
            setattr(message, name, type(getattr(message, name))(getattr(source, name)))
        for f in source.fields:
            message.fields.add(name=f.name, offset=f.offset, datatype=f.datatype, count=f.count)
        bulk["cloud"] = np.frombuffer(bytes(source.data), np.uint8)
    except (AttributeError, TypeError, ValueError) as error:
        raise InvalidInput(f"this is not a valid PointCloud2: {error}") from None


def read_cloud(request: Any, data: Array | None = None) -> Cloud:
    """The cloud of a request. `data` stands for the message's own."""
    if not request.HasField("cloud"):
        raise InvalidInput("cloud is empty: the request does not set it")
    message = request.cloud
    stated: dict[str, Any] = {"keep_zeros": message.keep_zeros, "planar": message.planar}
    for name in ("viewpoint", "up"):
        if message.HasField(name):
            vector = getattr(message, name)
            stated[name] = vector.x, vector.y, vector.z
    if message.HasField("scan_viewpoints"):
        stated["viewpoint"] = read_array(message.scan_viewpoints, "scan_viewpoints")
        stated["scan_sizes"] = read_array(message.scan_sizes, "scan_sizes")
    if message.HasField("camera"):
        return _read_depth(message, data, stated)
    return Cloud.from_pointcloud2(message, data, **stated)


def _read_depth(message: Any, data: Array | None, stated: Mapping[str, Any]) -> Cloud:
    """It is not unprojected here, so that a server can judge its size first."""
    fields = decode_fields(message, data)
    depth = fields.pop(_DEPTH_FIELD, None)
    if depth is None or depth.ndim != 1:
        raise InvalidInput(
            f"a cloud with a camera needs a field {_DEPTH_FIELD!r}, with one value a pixel"
        )
    camera = read_fields(message.camera)
    if "intrinsics" not in camera:
        raise InvalidInput("cloud.camera must set its intrinsics")
    details = {**camera, **stated, **header_of(message)._asdict(), "fields": fields}
    if (viewpoints := viewpoints_among(fields)) is not None:
        details |= {"viewpoint": viewpoints, "scan_sizes": None}
    return Cloud.from_depth(depth.reshape(message.height, message.width), **details)
