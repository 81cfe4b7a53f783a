"""Livox's CustomMsg, read as one array. A general decoder makes a Python object of each point."""

import struct

import numpy as np

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.contract.cloud import NANOSECONDS

_POINT = [
    ("offset_time", "u4"), ("x", "f4"), ("y", "f4"), ("z", "f4"),
    ("reflectivity", "u1"), ("tag", "u1"), ("line", "u1"),
]  # fmt: skip
_CDR_PREAMBLE = 4


def livox_cloud(data: bytes, *, is_cdr: bool) -> Cloud:
    """From a message as ROS 1 serialises it, or as ROS 2 does, in CDR."""
    try:
        return _decoded(data, is_cdr)
    except struct.error:
        raise InvalidInput("the Livox message ends within its header") from None


def _decoded(data: bytes, is_cdr: bool) -> Cloud:
    order = ">" if is_cdr and data[1:2] == b"\0" else "<"
    # ROS 1 has a sequence number where CDR has its preamble.
    header = struct.Struct(f"{order}IIII")
    sequence, seconds, nanoseconds, name_length = header.unpack_from(data)
    start = header.size + name_length
    frame_id = bytes(data[header.size : start]).rstrip(b"\0").decode(errors="replace")
    if is_cdr:  # The 64-bit time base comes next, and CDR aligns it.
        start += -(start - _CDR_PREAMBLE) % 8
    before_points = struct.Struct(f"{order}16xI")
    (count,) = before_points.unpack_from(data, start)
    point = np.dtype([(name, order + kind) for name, kind in _POINT], align=is_cdr)
    body = bytearray(data[start + before_points.size :])
    # In CDR the last point may lack its byte of padding, and the message may be padded.
    if len(body) - count * point.itemsize not in (range(-1, 4) if is_cdr else [0]):
        raise InvalidInput(f"the message's size does not fit its {count} Livox points")
    points = np.frombuffer(body + b"\0", point, count)
    return Cloud.from_columns(
        {name: points[name] for name, _ in _POINT},
        frame_id=frame_id,
        stamp=seconds * NANOSECONDS + nanoseconds,
        sequence=0 if is_cdr else sequence,
    )
