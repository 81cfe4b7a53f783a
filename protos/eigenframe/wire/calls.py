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
    Normals,
    NormalsOptions,
)
from eigenframe.contract.cloud import NANOSECONDS
from eigenframe.contract.pointcloud2 import DATATYPES
from eigenframe.v1 import service_pb2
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
        return bytes(request.SerializeToString())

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


CALLS = {
    call.options: call
    for call in (
        Call("Axes", AxesOptions, Axes, service_pb2.AxesRequest, service_pb2.AxesResponse),
        Call(
            "Normals",
            NormalsOptions,
            Normals,
            service_pb2.NormalsRequest,
            service_pb2.NormalsResponse,
        ),
    )
}


def _write_header(header: Any, source: Cloud | CloudResult) -> None:
    header.frame_id, header.seq = source.frame_id, source.sequence
    header.stamp.sec, header.stamp.nanosec = divmod(source.stamp, NANOSECONDS)


def _write_cloud(message: Any, cloud: Cloud) -> None:
    """Only the coordinates travel: no analysis reads another field."""
    points = cloud.points
    if points.nbytes > MAX_REQUEST_BYTES - 4096:
        raise InvalidInput(
            f"cloud has {len(points)} points ({points.nbytes >> 20} MiB), and a request holds at "
            f"most {MAX_REQUEST_BYTES >> 20} MiB. Split it, or use the embedded Client()"
        )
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
