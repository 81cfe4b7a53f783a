"""Calls through shared memory: the same results as by gRPC, and nothing that a caller can harm."""

import mmap
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

from eigenframe.client import (
    Client,
    Cloud,
    DeadlineExceeded,
    InvalidInput,
    Overloaded,
    TooLarge,
    Unavailable,
    routes,
    shared_links,
)
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.costs import Cost
from eigenframe.server import regions, ticket
from eigenframe.server.lifecycle import Server
from eigenframe.server.settings import Settings
from eigenframe.v1.shared_memory_pb2 import ConfirmRegionRequest, ConfirmRegionResponse, Greeting
from eigenframe.wire.calls import CALLS
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.shared_memory import HEADER_BYTES, Broken, Link, socket_beside
from eigenframe.wire.values import Bulk
from support.callers import MIB, Callers, cube, relay
from support.messages import pointcloud2
from support.servers import capped_server, metric, running_server, until

NORMALS = CALLS["normals"]
PLAIN_FIT = NormalsOptions(k=5, orient="none")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its regions are small, so that most messages go round them."""
    listen = f"unix:{tmp_path_factory.mktemp('s')}/ef.sock"
    with capped_server("--max-memory-mib=256", "--threads=2", listen=listen) as started:
        yield started
    assert not [line for line in started[1].log if "Traceback" in line or '"error"' in line]


@pytest.fixture
def inside(monkeypatch):
    """A server in this process, whose callers stall sooner and whose accounts can be read."""
    for module in (ticket, regions):
        monkeypatch.setattr(module, "STALLED_AFTER", 0.2)
    with Server(Settings(listen="127.0.0.1:0", max_memory_mib=128, grace_seconds=1)) as server:
        yield server.address, server._admission


@pytest.fixture
def over_grpc(monkeypatch):
    """The methods that gRPC has carried for Python's clients."""
    methods = set()

    def noting(carry):
        return lambda route, method, *rest: methods.add(method) or carry(route, method, *rest)

    for name in ("unary", "stream"):
        monkeypatch.setattr(routes.GrpcRoute, name, noting(getattr(routes.GrpcRoute, name)))
    return methods


def confirm(address, token, port=None):
    port = socket_beside(address)[1] if port is None else port
    with Callers(address) as callers:
        reply = next(callers.call("ConfirmRegion", [ConfirmRegionRequest(token=token, port=port)]))
    return ConfirmRegionResponse.FromString(reply).confirmed


class Context:
    def add_callback(self, _):
        return True


@contextmanager
def raw_link(address, *, confirmed=True):
    """Yields a link, the descriptor of its region, and the region's bytes."""
    requests = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    requests.connect(socket_beside(address)[0])
    packet, (memory, replies), *_ = socket.recv_fds(requests, 4096, 2)
    link = Link(Greeting.FromString(packet), memory, requests, socket.socket(fileno=replies))
    link.requests.deadline = link.replies.deadline = time.monotonic() + 120
    try:
        assert not confirmed or confirm(address, link.greeting.token)
        yield link, memory, np.frombuffer(mmap.mmap(memory, 0), np.uint8)
    finally:
        link.end()
        os.close(memory)


def send(link, request):
    link.requests.send(request, method="Normals", takes_attachments=True, last=True)


def receive(link):
    return NORMALS.decode_response(link.replies.receive_parcel(link.replies.receive_envelope()))


def regions_in(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:eigenframe")


def assert_same(ours, theirs):
    if is_dataclass(ours):
        for field in fields(ours):
            if field.name not in ("compute_seconds", "source"):
                assert_same(getattr(ours, field.name), getattr(theirs, field.name))
    elif isinstance(ours, list | dict):
        assert len(ours) == len(theirs)
        for key in ours if isinstance(ours, dict) else range(len(ours)):
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, np.ndarray):
        assert_array_equal(ours, theirs, strict=True)
        assert all(array.flags.writeable and array.flags.aligned for array in (ours, theirs))
    else:
        assert ours == theirs


def every_call(ef):
    rng = np.random.default_rng(1)
    scan = rng.random((30_000, 4), "f4")[:, :3]
    labels = np.arange(len(scan)) % 7
    depth = Cloud.from_depth(rng.integers(900, 999, (60, 80), "u2"), np.diag([50, 50, 1]))
    frames = [Cloud(scan, frame_id="lidar", stamp=5), pointcloud2(scan), depth]
    X = rng.normal(size=(9000, 40))
    model = ef.fit(X, 5, weights=rng.random(len(X)))
    projection = ef.project(model, X)
    return [
        ef.axes(scan),
        ef.segments(scan, labels),
        ef.normals(scan, k=8, outputs=["covariances", "features"]),
        ef.normals(scan.astype(float), queries=scan[:5000], k=8),
        ef.normals(depth, window=3),
        ef.voxels(scan, 0.05),
        ef.voxels(cube(400_001), 0.1, outputs=[], orient="none"),
        ef.localizability(scan[:3000]),
        list(ef.stream(frames, normals={"k": 8}, voxels={"size": 0.05}, axes=True)),
        model,
        ef.fit(np.asfortranarray(X, "f4"), 3),
        ef.fit((X * 9).astype(int).T, 3, samples="columns"),
        ef.fit(iter(np.split(X, 3)), 3),
        projection,
        ef.reconstruct(model, projection.scores),
    ]


def test_it_carries_every_call_with_the_results_of_grpc(server, over_grpc):
    address, process = server
    with Client(address) as client:
        shared = every_call(client)
        assert metric(process, "shared_bytes") > 0
    assert over_grpc == {"ConfirmRegion"}
    until(lambda: metric(process, "shared_bytes") == 0)
    over_grpc.clear()
    with Client(address, shared_memory=False) as client:
        assert_same(shared, every_call(client))
        assert metric(process, "shared_bytes") == 0
    assert over_grpc >= {"Normals", "Chunked", "Stream", "Fit", "Project", "Reconstruct"}


def test_a_matrix_past_the_size_of_a_message_goes_in_runs(server, embedded, over_grpc):
    X = cube(800_000, "f8")
    with Client(server[0]) as client:
        assert X.nbytes > client.info()["max_message_mib"] * MIB
        assert_same(client.fit(X), embedded.fit(X))
        with pytest.raises(TooLarge, match="--max-message-mib"):
            client.axes(X)
        assert client.axes(np.eye(3)).rank == 2
    assert over_grpc == {"ConfirmRegion"}


def test_property_a_message_may_end_anywhere_in_a_slot(server, embedded):
    with raw_link(server[0]) as (link, *_):
        slot = link.greeting.slot_bytes
        points = cube(slot // 12 * 5 - 30)
        base = len(NORMALS.encode_request(Cloud(points), PLAIN_FIT))
        expected = embedded.normals(points, k=5, orient="none").normals
        # The frame's name moves the end of the request byte by byte.
        for padding in range(5 * slot - base - 60, 5 * slot - base - 20):
            send(link, NORMALS.encode_request(Cloud(points, frame_id="x" * padding), PLAIN_FIT))
            assert_array_equal(receive(link).normals, expected)


def test_a_port_needs_no_setting_and_a_relay_is_not_passed_by(address, over_grpc):
    with Client(address) as client:
        assert client.axes(np.eye(3)).rank == 2
    assert over_grpc == {"ConfirmRegion"}
    with relay(address) as (through, _), Client(through) as client:
        assert client.axes(np.eye(3)).rank == 2
        assert "Axes" in over_grpc
        with raw_link(address, confirmed=False) as (link, *_):
            assert not confirm(through, link.greeting.token)


def test_another_servers_region_is_given_no_data(server, tmp_path, over_grpc):
    other, process = server
    address = f"unix:{tmp_path}/ef.sock"
    calls = metric(process, "calls_total")
    with Server(Settings(listen=address)), Client(address) as client:
        (beside := Path(socket_beside(address)[0])).unlink()
        beside.symlink_to(socket_beside(other)[0])
        assert client.axes(np.eye(3)).rank == 2
    assert over_grpc == {"ConfirmRegion", "Axes"}
    assert metric(process, "calls_total") == calls


def test_only_a_caller_that_grpc_has_admitted_may_call(server):
    address, _ = server
    assert Path(socket_beside(address)[0]).stat().st_mode & 0o777 == 0o600
    with raw_link(address, confirmed=False) as (link, *_):
        assert not confirm(address, bytes(16))
        send(link, NORMALS.encode_request(Cloud(cube(9)), PLAIN_FIT))
        with pytest.raises(Broken):
            receive(link)


def test_containers_that_share_only_the_sockets_folder(needs, server, tmp_path):
    needs("unshare")
    private = ["unshare", "--map-root-user", "--mount", "--net", "--ipc", "--pid", "--fork"]
    if subprocess.run([*private, "true"]).returncode:
        pytest.skip("this system allows no user namespaces")
    program = (
        "import sys, numpy, eigenframe as ef\n"
        "client = ef.Client(f'unix:{sys.argv[1]}/ef.sock')\n"
        "print(client.axes(numpy.eye(3)).rank)\n"
        "print('memfd:eigenframe' in open('/proc/self/maps').read())"
    )
    script = 'mount -t tmpfs none /dev/shm && mount --bind "$1" "$2" && exec "$3" -c "$4" "$2"'
    folder = Path(server[0].removeprefix("unix:")).parent
    command = [*private, "sh", "-c", script, "sh", folder, tmp_path, sys.executable, program]
    assert subprocess.check_output(command, text=True, timeout=240).split() == ["2", "True"]


def test_no_caller_sees_anothers_data_and_an_ended_region_is_freed(server):
    address, _ = server
    points = cube(50_000)
    with raw_link(address) as (link, memory, used), raw_link(address) as (_, _, beside):
        send(link, NORMALS.encode_request(Cloud(points), PLAIN_FIT))
        receive(link)
        assert points[-1].tobytes() in used.tobytes()
        assert not beside[HEADER_BYTES:].any()
        link.end()
        until(lambda: os.fstat(memory).st_blocks == 0)
        with raw_link(address) as (_, _, later):
            assert not later[HEADER_BYTES:].any()


def test_a_region_cannot_be_resized_and_changing_it_alters_no_call_under_way(server, embedded):
    address, process = server
    points = cube(30_000)
    with raw_link(address) as (link, memory, region):
        send(link, NORMALS.encode_request(Cloud(points), NormalsOptions(k=99, orient="none")))
        link.requests.wait_until_read()
        region[HEADER_BYTES : (HEADER_BYTES + len(region)) // 2] = 255
        for size in (0, HEADER_BYTES, 1 << 30):
            with pytest.raises(PermissionError):
                os.ftruncate(memory, size)
        assert_same(receive(link), embedded.normals(points, k=99, orient="none"))
    assert process.poll() is None


def test_property_a_caller_that_damages_its_region_harms_nobody_else(server, rng):
    address, process = server
    request = NORMALS.encode_request(Cloud(cube(300)), PLAIN_FIT)
    damaged = 0
    for attempt in range(30):
        with raw_link(address) as (link, memory, region), suppress(Broken, BrokenPipeError):
            process.send_signal(signal.SIGSTOP)  # So that the damage comes before the reading.
            try:
                send(link, request)
                if attempt % 10 == 0:
                    mmap.mmap(memory, 0).madvise(mmap.MADV_REMOVE)
                region[HEADER_BYTES + rng.integers(0, 140, 2)] = rng.integers(0, 256, 2)
            finally:
                process.send_signal(signal.SIGCONT)
            link.replies.deadline = time.monotonic() + 0.1  # It may have promised more bytes.
            damaged += 1
            if attempt % 3 == 0:
                link.requests.signals.send(rng.bytes(attempt % 7))
            link.replies.receive_envelope()
            damaged -= 1
        until(lambda: metric(process, "shared_bytes") == 0)
    assert damaged > 10
    with Client(address) as client:
        assert client.axes(np.eye(3)).rank == 2


def test_the_server_opens_and_keeps_nothing_that_a_request_names(server, tmp_path):
    address, process = server
    os.mkfifo(trap := tmp_path / "trap")  # To open it would be to wait for ever.
    request = NORMALS.encode_request(Cloud(cube(9)), PLAIN_FIT)
    naming = Parcel(request.encoding, Bulk({**request.bulk, str(trap): np.zeros(3)}))
    with raw_link(address) as (link, *_), (tmp_path / "passed").open("w") as passed:
        send(link, naming)
        assert receive(link).count == 9
        socket.send_fds(link.requests.signals, [bytes(3)], [passed.fileno()])
        link.has_ended(wait=True)
        assert not [f for f in psutil.Process(process.pid).open_files() if "passed" in f.path]
    with raw_link(address) as (link, *_):
        link.requests.send(request, method=str(trap), last=True)
        with pytest.raises(Broken) as caught:
            receive(link)
        assert caught.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_a_size_that_is_only_claimed_is_refused(server):
    with raw_link(server[0]) as (link, *_):
        claim = [{"field": "cloud", "size": 1 << 60}]
        link.requests.send(None, method="Axes", message_bytes=0, attachments=claim)
        with pytest.raises(Broken) as caught:
            receive(link)
    assert "--max-message-mib" in caught.value.details()


def test_regions_count_toward_the_limit_and_grpc_carries_the_rest(inside, over_grpc, monkeypatch):
    address, admission = inside
    monkeypatch.setattr(shared_links, "ASK_AGAIN_SECONDS", 0)
    monkeypatch.setattr(regions, "STALLED_AFTER", 600)
    with ExitStack() as held:
        clients = [held.enter_context(Client(address)) for _ in range(10)]
        assert all(client.axes(np.eye(3)).rank == 2 for client in clients)
        assert "Axes" in over_grpc
        assert 3 * MIB < admission.shared <= 4 * MIB
        first, second = admission.open(Context()), admission.open(Context())
        first.work(Cost(0, 64 * MIB))
        with pytest.raises(Overloaded):
            second.hold(62 * MIB)

        monkeypatch.setattr(regions, "STALLED_AFTER", 0)  # Idle regions now change hands.
        monkeypatch.setattr(regions, "_RELEASE_SECONDS", 60)
        over_grpc.clear()
        assert all(client.axes(np.eye(3)).rank == 2 for client in reversed(clients))
        assert over_grpc == {"ConfirmRegion"}
        assert admission.shared <= 4 * MIB
    until(lambda: admission.shared == 0)
    second.hold(62 * MIB)
    for call in (first, second):
        call.on_handler_end()
        call.on_call_end()


def test_a_caller_that_reads_no_reply_gives_way_and_is_told_why(inside):
    address, admission = inside
    wide = NormalsOptions(k=5, orient="none", outputs=["covariances"])
    with raw_link(address) as (link, memory, _):
        send(link, NORMALS.encode_request(Cloud(cube(100_000)), wide))
        until(lambda: any(t.stalled and t.users == 1 for t in list(admission.tickets)))
        assert admission.held > 4 * MIB
        with Client(address) as client:
            needy = admission.open(Context())
            needy.work(Cost(0, 128 * MIB))
            needy.on_handler_end()
            needy.on_call_end()
            assert client.axes(np.eye(3)).rank == 2
        until(lambda: os.fstat(memory).st_blocks == 0)
        with pytest.raises(Broken) as caught:
            receive(link)
    assert caught.value.details().startswith("overloaded: ")


def test_a_reply_that_is_wiped_while_it_is_read_is_not_taken_for_zeros(inside):
    address, admission = inside
    with raw_link(address) as (link, memory, _):
        send(link, NORMALS.encode_request(Cloud(cube(500)), PLAIN_FIT))
        envelope = link.replies.receive_envelope()
        admission.drain(0)
        until(lambda: os.fstat(memory).st_blocks == 0)
        with pytest.raises(Broken) as caught:
            link.replies.receive_parcel(envelope)
    assert "shutting down" in caught.value.details()


def endless(client, **options):
    return client.normals(cube(380_000), radius=0.6, orient="none", outputs=[], **options)


def test_a_timeout_or_a_close_stops_the_computing(server):
    address, process = server
    with Client(address) as client, ThreadPoolExecutor() as callers:
        with pytest.raises(DeadlineExceeded):
            endless(client, timeout=0.3)
        until(lambda: metric(process, "open_calls") == 0, 20)
        call = callers.submit(endless, client)
        until(lambda: metric(process, "running"))
        client.close()
        assert isinstance(call.exception(20), Unavailable)
    until(lambda: metric(process, "open_calls") + metric(process, "shared_bytes") == 0, 20)


def test_an_error_in_the_callers_blocks_fits_nothing(remote):
    def blocks():
        yield np.eye(3)
        raise KeyError("driver")

    with pytest.raises(KeyError, match="driver"):
        remote.fit(blocks())
    with pytest.raises(InvalidInput, match="row 0"):
        remote.fit(iter([np.full((9, 3), np.nan), *[cube(99_000)] * 9]))


def test_nothing_is_left_of_a_caller_that_is_killed(server):
    address, process = server
    until(lambda: regions_in(process.pid) == 0)
    program = (
        "import sys, numpy, eigenframe as ef\n"
        "ef.Client(sys.argv[1]).normals(numpy.random.rand(380_000, 3), radius=0.6, orient='none')"
    )
    with subprocess.Popen([sys.executable, "-c", program, address]) as caller:
        until(lambda: metric(process, "running"), 240)
        assert regions_in(process.pid) == 1
        caller.kill()
    until(lambda: metric(process, "held_bytes") + metric(process, "shared_bytes") == 0, 20)
    until(lambda: regions_in(process.pid) == 0, 20)


def test_nothing_is_left_of_a_server_that_is_killed(tmp_path, over_grpc):
    address = f"unix:{tmp_path}/ef.sock"
    before = regions_in(os.getpid())
    threads = set(threading.enumerate())
    with Client(address) as client:
        with running_server(listen=address):
            assert client.axes(np.eye(3)).rank == 2
        with pytest.raises(Unavailable):
            client.axes(np.eye(3))
        assert regions_in(os.getpid()) <= before
        with Server(Settings(listen=address)):  # It takes over the sockets that were left.
            until(lambda: _is_up(client))
            over_grpc.clear()
            assert client.axes(np.eye(3)).rank == 2
            assert over_grpc == {"ConfirmRegion"}
    assert not list(tmp_path.glob("*.shm"))
    until(lambda: all(t.name != "eigenframe-region" for t in set(threading.enumerate()) - threads))


def _is_up(client):
    with suppress(Unavailable):
        return client.is_serving()


def test_a_fork_leaves_its_parents_links_alone(server):
    program = (
        "import os, sys, numpy, eigenframe as ef\n"
        "client = ef.Client(sys.argv[1]); client.axes(numpy.eye(3))\n"
        "links = client._backend._connection._links; (link,) = links._idle\n"
        "if not os.fork():\n"
        "    route = links.route(9); links.close(); os._exit(route is not None)\n"
        "print(os.wait()[1], client.axes(numpy.eye(3)).rank, links._idle == [link])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, server[0]], text=True)
    assert printed.split() == ["0", "2", "True"]
