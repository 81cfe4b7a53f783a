"""Limits, overload and cancellation. Each server has a cap on its memory."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

import grpc
import numpy as np
import psutil
import pytest

from eigenframe.client import Client, DeadlineExceeded, Overloaded, TooLarge
from eigenframe.v1 import matrices_pb2, normals_pb2, service_pb2_grpc, stream_pb2
from support.callers import cube
from support.messages import array, connect, forwarded
from support.servers import capped_server, metric, until
from support.shapes import sphere


@contextmanager
def capped(*flags, shared_memory=True):
    with (
        capped_server("--threads=2", *flags) as (address, process),
        Client(address, shared_memory=shared_memory) as client,
        connect(address) as channel,
    ):
        yield client, service_pb2_grpc.EigenframeServiceStub(channel), process


@pytest.fixture(scope="module", params=[True, False], ids=["shared memory", "gRPC"])
def strict(request):
    limits = {"message-mib": 20, "points": 900_000, "k": 4000, "width": 5000, "memory-mib": 200}
    flags = (f"--max-{name}={value}" for name, value in limits.items())
    with capped("--max-seconds=1", *flags, shared_memory=request.param) as server:
        yield server


@pytest.fixture(scope="module")
def usual():
    with capped("--max-memory-mib=4096", "--max-queue=1", "--max-calls=12") as server:
        yield server


@pytest.fixture(scope="module")
def endless():
    """A small request for minutes of work."""
    points = np.random.default_rng(0).random((2_000_000, 3), np.float32)
    cloud = {"height": 1, "width": len(points), "point_step": 12, "data": points.tobytes()}
    cloud["fields"] = [{"name": n, "offset": 4 * i, "datatype": 7} for i, n in enumerate("xyz")]
    return normals_pb2.NormalsRequest(cloud=cloud, radius=0.6, orient="ORIENT_NONE")


@pytest.mark.parametrize(
    ("flag", "call"),
    [
        ("message-mib", lambda ef: ef.axes(cube(890_000, "f8"))),
        ("points", lambda ef: ef.axes(cube(900_001))),
        ("points", lambda ef: ef.normals(cube(9), queries=cube(900_000))),
        ("k", lambda ef: ef.normals(cube(5000), k=4001)),
        ("width", lambda ef: ef.fit(np.eye(2, 5001))),
        ("width", lambda ef: ef.fit(iter([np.eye(2, 5001)]))),
        ("memory-mib", lambda ef: ef.normals(cube(390_000), outputs=["covariances", "features"])),
        ("seconds", lambda ef: ef.fit(np.eye(2500, dtype="f4"))),
        ("seconds", lambda ef: ef.normals(cube(890_000), radius=0.6, orient="none")),
    ],
)
def test_a_request_past_a_limit_names_it_and_the_way_round(strict, flag, call):
    client, *_ = strict
    with pytest.raises(TooLarge, match=rf"--max-{flag}\b.*embedded") as caught:
        call(client)
    assert str(caught.value).count("--max-") == 1
    assert client.axes(np.eye(3)).rank == 2


def test_a_message_that_grpc_itself_refuses_names_the_limit_too(strict):
    (frame,) = strict[0].stream([cube(2_000_000)], axes=True)
    assert "--max-message-mib" in str(frame.error)


def test_a_frame_past_a_limit_fails_alone(strict):
    frames = strict[0].stream([cube(9), cube(900_001), cube(2_000_000), cube(9)], axes=True)
    assert [type(frame.error) for frame in frames] == [type(None), TooLarge, TooLarge, type(None)]


def test_a_size_that_is_only_claimed_is_refused(usual):
    _, stub, _ = usual
    first = stream_pb2.ChunkedRequest(cloud=forwarded(cube(8), data=b""), sizes={"cloud": 1 << 50})
    first.analyses.axes.SetInParent()
    rows = matrices_pb2.FitRequest(rows=array(np.eye(3)), total_rows=1 << 50)
    for method, request in ((stub.Chunked, first), (stub.Fit, rows)):
        with pytest.raises(grpc.RpcError) as caught:
            list(method(iter([request]), timeout=60))
        assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_info_reports_the_limits(strict, usual):
    assert (
        strict[0].info().items() >= {"max_points": 900_000, "max_seconds": 1, "threads": 2}.items()
    )
    assert usual[0].info()["max_message_mib"] == 256


def test_overload_is_retryable_and_spares_small_calls_and_health(usual, endless):
    client, stub, process = usual
    running = stub.Normals.future(endless)
    until(lambda: metric(process, "running", lane="large"))
    queued = stub.Normals.future(endless)
    until(lambda: metric(process, "queued", lane="large"))
    refusal = stub.Normals.future(endless)
    assert refusal.code() == grpc.StatusCode.UNAVAILABLE
    assert refusal.details().startswith("overloaded: ")
    assert client.is_serving()
    assert client.normals(cube(50_000), k=10).count == 50_000
    assert client.axes(np.eye(3)).rank == 2
    with ThreadPoolExecutor() as callers:
        retrying = callers.submit(client.normals, cube(1_800_000), k=20, orient="none")
        until(lambda: metric(process, "errors_total", code="UNAVAILABLE") > 1)
        assert not running.done()
        queued.cancel(), running.cancel()
        assert retrying.result().count == 1_800_000
    assert not issubclass(Overloaded, TooLarge)


@pytest.mark.parametrize("ending", ["cancel", "deadline"])
def test_the_computing_stops_with_the_call(usual, endless, ending):
    _, stub, process = usual
    call = stub.Normals.future(endless, timeout=2 if ending == "deadline" else None)
    until(lambda: metric(process, "running"))
    call.cancel() if ending == "cancel" else call.exception()
    until(lambda: metric(process, "open_calls") + metric(process, "held_bytes") == 0, 20)
    until(lambda: psutil.Process(process.pid).cpu_percent(0.1) < 20, 20)


def test_an_embedded_timeout_stops_the_computing(embedded):
    with pytest.raises(DeadlineExceeded):
        embedded.normals(cube(2_000_000), radius=0.6, timeout=0.2)


def test_idle_streams_give_way(usual, rng):
    client, stub, process = usual
    silence = SimpleQueue()
    idle = [stub.Stream(iter(silence.get, None)) for _ in range(12)]
    until(lambda: metric(process, "open_calls") == 12)
    assert client.is_serving()
    assert client.axes(sphere(rng, 99)).count == 99
    for call in idle:
        call.cancel(), silence.put(None)
    until(lambda: metric(process, "open_calls") == 0)
