"""The server as a program in another language meets it: by raw stubs, signals and sockets."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace as Message

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Client, DeadlineExceeded, InvalidInput, Status, Unavailable
from eigenframe.server.lifecycle import Server
from eigenframe.server.settings import Settings
from eigenframe.v1 import (
    cloud_pb2,
    localizability_pb2,
    matrices_pb2,
    normals_pb2,
    poses_pb2,
    service_pb2_grpc,
    stream_pb2,
    voxels_pb2,
)
from eigenframe.wire.calls import CALLS
from support import oracle
from support.messages import array, connect, forwarded
from support.servers import running_server
from support.shapes import skewed, sphere

SERVICE = "eigenframe.v1.EigenframeService"


@pytest.fixture
def channel(address):
    with connect(address) as channel:
        yield channel


@pytest.fixture
def stub(channel):
    return service_pb2_grpc.EigenframeServiceStub(channel)


def test_axes_by_raw_stub(stub, rng):
    points = skewed(rng, 400)
    request = poses_pb2.AxesRequest(cloud=forwarded(points, order=">"))
    reply = stub.Axes(request)
    values, (variances, components) = reply.eigenvalues, oracle.pca(points)
    assert_allclose([values.x, values.y, values.z], variances)
    first_column = [reply.rotation.xx, reply.rotation.yx, reply.rotation.zx]
    assert oracle.degrees_between(first_column, components[0]) < 1e-6
    assert reply.header == request.cloud.header


def test_normals_of_a_twelve_megabyte_scan_by_raw_stub(stub, rng):
    points = sphere(rng, 128 * 2048).astype(np.float32)
    reply = stub.Normals(normals_pb2.NormalsRequest(cloud=forwarded(points, height=128), k=20))
    normals = np.frombuffer(reply.normals.data, "<f4").reshape(reply.normals.shape)
    assert (normals * points).sum(axis=1).min() > 0.999
    assert not reply.HasField("curvature")


def test_the_proto_names_each_status():
    assert {status.value for status in Status} == set(normals_pb2.PointStatus.values())
    for status in list(Status)[1:]:
        assert normals_pb2.PointStatus.Name(status) == f"POINT_STATUS_{status.name}"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cloud": None}, "empty"),
        ({"cloud": cloud_pb2.PointCloud()}, "point_step"),
        ({"cloud": forwarded(np.ones((8, 3)), data=b"123")}, "too short"),
        ({"cloud": forwarded(np.ones((8, 3)), height=1, width=2**32 - 1)}, "too short"),
        ({"k": 2}, "k must"),
        ({"k": 0}, "k must"),
        ({"radius": -1}, "radius must"),
        ({"orient": 99}, "orient is 99"),
        ({"outputs": [0]}, "outputs is 0, which is none of OUTPUT_CURVATURE"),
        (
            {
                "cloud": forwarded(
                    np.ones((8, 3)), fields=[Message(name=n, datatype=7) for n in "xyz"]
                )
            },
            "overlaps",
        ),
        ({"cloud": cloud_pb2.PointCloud(width=8, point_step=12, data=bytes(96))}, "height is 0"),
    ],
)
def test_a_bad_request_is_invalid_argument_and_the_server_lives_on(stub, fields, cause):
    good = {"cloud": forwarded(np.arange(24.0).reshape(8, 3))}
    with pytest.raises(grpc.RpcError) as caught:
        stub.Normals(normals_pb2.NormalsRequest(**good | fields))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in caught.value.details()
    assert stub.Normals(normals_pb2.NormalsRequest(**good)).count == 8


def test_property_a_damaged_request_is_answered_or_refused(channel, rng):
    whole = normals_pb2.NormalsRequest(cloud=forwarded(skewed(rng, 4)), k=3).SerializeToString()
    outcomes = set()
    for _ in range(600):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(len(whole), size=2)] = rng.integers(256, size=2)
        call = channel.unary_unary(f"/{SERVICE}/Normals").future(damaged.tobytes(), timeout=30)
        outcomes.add(call.code())
    assert outcomes == {grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT}


def test_reflection_lists_the_services(channel):
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    (reply,) = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(
        iter([request])
    )
    assert {SERVICE, "grpc.health.v1.Health"} <= {
        s.name for s in reply.list_services_response.service
    }


def test_health_waits_for_the_kernels():
    server = Server(Settings(listen="127.0.0.1:0"))
    with connect(server.address) as channel:
        check, states = health_pb2_grpc.HealthStub(channel).Check, health_pb2.HealthCheckResponse
        assert check(health_pb2.HealthCheckRequest()).status == states.NOT_SERVING
        with server:
            for service in ("", SERVICE):
                assert (
                    check(health_pb2.HealthCheckRequest(service=service)).status == states.SERVING
                )


def test_concurrent_callers_get_their_own_answers(ef, rng):
    clouds = [sphere(rng, 9000 + 500 * index) for index in range(12)]
    expected = [ef.normals(cloud, k=10).normals for cloud in clouds]
    with ThreadPoolExecutor(12) as callers:
        for found, wanted in zip(
            callers.map(lambda c: ef.normals(c, k=10), clouds), expected, strict=True
        ):
            assert_array_equal(found.normals, wanted)


def test_no_server_at_the_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        with Client(address) as client, pytest.raises(Unavailable, match=f"no server .* {address}"):
            client.axes(np.eye(3))
    with pytest.raises(InvalidInput, match="HOST:PORT"):
        Client("50051")


def test_timeout(remote, rng):
    with pytest.raises(DeadlineExceeded):
        remote.normals(sphere(rng, 300_000), k=50, timeout=0.001)


def test_a_taken_port_is_refused(cli, address):
    assert "in use" in cli("serve", "--listen", address, status=1).stderr


def test_unix_socket_sigterm_and_restart(cli, tmp_path_factory):
    listen = f"unix:{tmp_path_factory.mktemp('s')}/socket"
    with Client(listen) as client:
        for _ in range(2):
            with running_server(listen=listen) as (_, process):
                assert client.axes(np.eye(3)).rank == 2
                assert "another server" in cli("serve", "--listen", listen, status=1).stderr
                process.send_signal(signal.SIGTERM)
                assert process.wait(30) == 0


def test_fit_project_and_reconstruct_by_raw_stub(stub, rng):
    X = rng.normal(size=(30, 4))
    (fitted,) = stub.Fit(matrices_pb2.FitRequest(rows=array(part)) for part in np.split(X, 3))
    assert_allclose(np.frombuffer(fitted.model.explained_variance.data), oracle.pca(X)[0])
    (found,) = stub.Project(iter([matrices_pb2.ProjectRequest(model=fitted.model, rows=array(X))]))
    request = matrices_pb2.ReconstructRequest(model=fitted.model, scores=found.scores)
    (restored,) = stub.Reconstruct(iter([request]))
    assert_allclose(np.frombuffer(restored.rows.data), X.ravel())


@pytest.mark.parametrize(
    ("method", "requests", "cause"),
    [
        ("Fit", [], "empty"),
        ("Fit", [{}], "rows.dtype"),
        ("Fit", [{"rows": array(np.eye(2), data=b"1")}], "has 1 bytes"),
        ("Fit", [{"rows": array(np.eye(2))}, {"rows": array(np.eye(3))}], "3 wide"),
        ("Fit", [{"rows": array(np.eye(2)), "total_rows": 3}], "only 2 rows came"),
        ("Fit", [{"rows": array(np.eye(2)), "total_rows": 1}], "1 in all"),
        ("Project", [{"rows": array(np.eye(2))}], "model.mean is required"),
        ("Reconstruct", [], "model is required"),
    ],
)
def test_a_bad_stream_is_invalid_argument(stub, method, requests, cause):
    kind = getattr(matrices_pb2, f"{method}Request")
    with pytest.raises(grpc.RpcError) as caught:
        list(getattr(stub, method)(kind(**fields) for fields in requests))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in caught.value.details()


@pytest.mark.parametrize(
    ("field", "size", "cause"),
    [("cloud", -1, "stops after"), ("cloud", 1, "more bytes"), ("other", 0, "more bytes")],
)
def test_chunks_must_add_up_to_their_stated_size(stub, field, size, cause):
    cloud = forwarded(np.eye(3))
    stated = len(cloud.data)
    chunk = {"field": field, "data": (cloud.data * 2)[: stated + size]}
    cloud.data = b""
    first = stream_pb2.ChunkedRequest(cloud=cloud, analyses={"axes": {}}, sizes={"cloud": stated})
    with pytest.raises(grpc.RpcError, match=cause):
        list(stub.Chunked(iter([first, stream_pb2.ChunkedRequest(chunk=chunk)])))


def test_a_refusal_that_quotes_a_long_request_still_arrives(stub):
    fields = [{"name": f"{index:0>999}", "datatype": 7} for index in range(99)]
    cloud = {"height": 1, "width": 1, "point_step": 4, "data": bytes(4), "fields": fields}
    with pytest.raises(grpc.RpcError, match="needs fields x, y and z"):
        stub.Axes(poses_pb2.AxesRequest(cloud=cloud))


def test_segments_voxels_and_localizability_by_raw_stub(stub, rng):
    points = rng.random((4000, 3)) * (4, 4, 0)
    cloud = forwarded(points)
    segments = stub.Segments(poses_pb2.SegmentsRequest(cloud=cloud, label_field="ring"))
    assert_allclose(np.frombuffer(segments.centroid.data), points.mean(axis=0))
    voxels = stub.Voxels(voxels_pb2.VoxelsRequest(cloud=cloud, size=2))
    assert (list(voxels.means.shape), voxels.HasField("normals")) == ([4, 3], False)
    found = stub.Localizability(localizability_pb2.LocalizabilityRequest(cloud=cloud))
    assert np.frombuffer(found.weak_rotations.data).tolist() == pytest.approx([0, 0, 1])


@pytest.mark.parametrize("count", [1, 10, 11, 1366, 200_000])
def test_our_bytes_are_as_long_as_protobufs_own(embedded, rng, count):
    """So no field occurs twice, which some languages' parsers would not merge."""
    call = CALLS["normals"]
    data = call.encode_response(result := embedded.normals(sphere(rng, count), k=5)).joined()
    reply = call.response.FromString(data)
    assert len(data) == reply.ByteSize()
    assert reply.normals.data == result.normals.tobytes()
