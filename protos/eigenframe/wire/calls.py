"""Requests and responses of the calls that analyse one cloud."""

from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import (
    Array,
    Axes,
    AxesOptions,
    Cloud,
    CloudResult,
    InvalidInput,
    Localizability,
    LocalizabilityOptions,
    Normals,
    NormalsOptions,
    Segments,
    SegmentsOptions,
    Voxels,
    VoxelsOptions,
)
from eigenframe.contract.cloud import NANOSECONDS
from eigenframe.contract.pointcloud2 import DATATYPES
from eigenframe.v1 import localizability_pb2, normals_pb2, poses_pb2, service_pb2, voxels_pb2
from eigenframe.wire.values import parse, read_fields, write_fields

MAX_REQUEST_BYTES = 256 << 20
SERVICE_NAME = service_pb2.DESCRIPTOR.services_by_name["EigenframeService"].full_name

_DATATYPE_NUMBERS = {np.dtype(code): number for number, code in DATATYPES.items()}


class Call(NamedTuple):
    method: str
    options: type
    result: type
    request: Any
    response: Any

    def encode_request(self, cloud: Cloud, options: Any) -> bytes:
        request = self.request()
        _write_cloud(request.cloud, cloud)
        write_fields(request, options, skip=("cloud",))
        data: bytes = request.SerializeToString()
        _check_size(len(data))
        return data

    def decode_request(self, data: bytes) -> tuple[Cloud, Any]:
        request = parse(self.request, data)
        if not request.HasField("cloud"):
            raise InvalidInput("cloud is empty: the request does not set it")
        options = self.options(**read_fields(request, skip=("cloud",)))
        message, viewpoint = request.cloud, request.cloud.viewpoint
        stated = (viewpoint.x, viewpoint.y, viewpoint.z) if message.HasField("viewpoint") else None
        return Cloud.from_pointcloud2(
            message, viewpoint=stated, keep_zeros=message.keep_zeros
        ), options

    def encode_response(self, result: CloudResult) -> bytes:
        response = self.response()
        _write_header(response.header, result)
        write_fields(response, result, skip=("header",))
        return bytes(response.SerializeToString())

    def decode_response(self, data: bytes) -> Any:
        response = self.response.FromString(data)
        header = response.header
        return self.result(
            frame_id=header.frame_id,
            stamp=header.stamp.sec * NANOSECONDS + header.stamp.nanosec,
            sequence=header.seq,
            **read_fields(response, skip=("header",)),
        )


def _call(options: type, result: type, messages: Any) -> Call:
    """A call, its messages and its result all go by one name."""
    name = result.__name__
    return Call(
        name,
        options,
        result,
        getattr(messages, f"{name}Request"),
        getattr(messages, f"{name}Response"),
    )


CALLS = {
    call.options: call
    for call in (
        _call(AxesOptions, Axes, poses_pb2),
        _call(SegmentsOptions, Segments, poses_pb2),
        _call(NormalsOptions, Normals, normals_pb2),
        _call(VoxelsOptions, Voxels, voxels_pb2),
        _call(LocalizabilityOptions, Localizability, localizability_pb2),
    )
}


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise InvalidInput(
            f"this request needs {size >> 20} MiB, and one holds at most {MAX_REQUEST_BYTES >> 20} "
            "MiB. Split the cloud, or use the embedded Client()"
        )


def _write_header(header: Any, source: Cloud | CloudResult) -> None:
    header.frame_id, header.seq = source.frame_id, source.sequence
    header.stamp.sec, header.stamp.nanosec = divmod(source.stamp, NANOSECONDS)


def _write_cloud(message: Any, cloud: Cloud) -> None:
    """Only the coordinates travel: the client has already picked out any field that is needed."""
    points = cloud.points
    _check_size(points.nbytes)
    _write_header(message.header, cloud)
    message.height, message.width = cloud.height, len(points) // cloud.height
    message.point_step = 3 * points.itemsize
    message.row_step = message.width * message.point_step
    message.is_bigendian = not np.little_endian
    datatype = _DATATYPE_NUMBERS[points.dtype]
    for index, name in enumerate("xyz"):
        message.fields.add(name=name, offset=index * points.itemsize, datatype=datatype, count=1)
    message.data = _packed(points)
    message.keep_zeros = bool(cloud.keep_zeros)
    if cloud.viewpoint is not None:
        message.viewpoint.x, message.viewpoint.y, message.viewpoint.z = cloud.viewpoint.tolist()


def _packed(points: Array) -> bytes:
    if points.strides[1] == points.itemsize:  # NumPy copies whole points much faster than thirds.
        return np.ascontiguousarray(points.view(f"V{3 * points.itemsize}")).tobytes()
    return np.ascontiguousarray(points).tobytes()
