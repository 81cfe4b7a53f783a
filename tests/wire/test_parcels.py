"""Taking bulk data out of a message, and putting it back, against protobuf's own parser."""

import numpy as np
import pytest

from eigenframe.client import InvalidInput
from eigenframe.v1 import normals_pb2, stream_pb2
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import parse
from support.messages import array

LARGE = np.arange(9000.0)


def rejoined(kind, data):
    message, bulk = Parcel(data).request(kind)
    assert all(values.ctypes.data % 8 == 0 for values in bulk.values())
    return kind.FromString(Parcel.of(message, bulk).joined()), bulk


def test_the_arrays_of_several_results_are_told_apart():
    results = {"normals": {"normals": array(LARGE)}, "voxels": {"normals": array(-LARGE)}}
    response = stream_pb2.StreamResponse(header={"seq": 3}, results=results)
    message, bulk = rejoined(type(response), response.SerializeToString())
    assert message == response
    assert set(bulk) == {"results.normals.normals", "results.voxels.normals"}


def test_property_it_reads_what_protobuf_reads(rng):
    kind = normals_pb2.NormalsRequest
    parts = [
        kind(cloud={"data": b"overruled", "width": 3}, k=5),
        kind(queries=array(np.eye(3)), outputs=[1, 2]),
        kind(cloud={"data": LARGE.tobytes(), "header": {"frame_id": "lidar"}}),
    ]
    whole = b"".join(part.SerializeToString() for part in parts)
    read = 0
    for _ in range(1000):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole) - LARGE.nbytes)] = rng.integers(256)
        try:
            expected = parse(kind, bytes(damaged))
        except InvalidInput:
            with pytest.raises(InvalidInput):
                rejoined(kind, bytes(damaged))
        else:
            assert rejoined(kind, bytes(damaged))[0] == expected
            read += 1
    assert 300 < read < 1000
