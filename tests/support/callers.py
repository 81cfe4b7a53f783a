"""Callers that stall, fall silent or send too much, for the tests and the soak."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain

import grpc
import numpy as np

from eigenframe.client import Cloud
from eigenframe.v1 import stream_pb2
from eigenframe.wire.calls import SERVICE_NAME
from eigenframe.wire.clouds import write_cloud
from eigenframe.wire.parcels import Parcel

MIB = 1 << 20
CHECK = "/grpc.health.v1.Health/Check"
WATCH = "/grpc.health.v1.Health/Watch"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


def cube(count, precision="f4"):
    return np.random.default_rng(0).random((count, 3), precision)


def frame(points, frame_id="", **fields):
    request = stream_pb2.StreamRequest(**fields)
    write_cloud(request.cloud, Cloud(points, frame_id=frame_id))
    return request.SerializeToString()


def outcome(call):
    """Reads a call to its end, and returns its status."""
    with suppress(grpc.RpcError):
        for _ in call:
            pass
    return call.code(), call.details()


def _as_bytes(request):
    if isinstance(request, Parcel):
        return request.joined()
    return request if isinstance(request, bytes) else request.SerializeToString()


class Callers(ExitStack):
    """Raw calls on one connection. Nothing is taken from the server until a call is read."""

    def __init__(self, address, window=1 << 16):
        super().__init__()
        options = {
            "grpc.enable_http_proxy": 0,
            "grpc.max_receive_message_length": -1,
            "grpc.use_local_subchannel_pool": 1,
            "grpc.http2.bdp_probe": 0,
            "grpc.http2.lookahead_bytes": window,
        }
        self.channel = self.enter_context(grpc.insecure_channel(address, list(options.items())))
        self._over = threading.Event()
        self.callback(self._over.set)

    def call(self, method, requests=(), *, then_silent=False):
        path = method if "/" in method else f"/{SERVICE_NAME}/{method}"
        data = map(_as_bytes, requests)
        ending = iter(self._over.wait, True) if then_silent else ()
        call = self.channel.stream_stream(path)(chain(data, ending), timeout=240)
        self.callback(call.cancel)  # This also keeps it: gRPC cancels a call that is collected.
        return call


@contextmanager
def relay(address, upload_bytes=float("inf")):
    """Yields (its address, an event that stalls it). A stalled relay keeps its connections open.

    Each connection also stalls once it has carried `upload_bytes` to the server.
    """
    host, _, port = address.rpartition(":")
    stalled = threading.Event()
    sockets = []

    def pump(source, sink, allowance):
        with suppress(OSError):
            while (data := source.recv(1 << 18)) and allowance > 0 and not stalled.is_set():
                sink.sendall(data)
                allowance -= len(data)

    def accept():
        with suppress(OSError):
            while True:
                sockets.append(near := listener.accept()[0])
                sockets.append(far := socket.create_connection((host, int(port))))
                for way in ((near, far, upload_bytes), (far, near, float("inf"))):
                    threading.Thread(target=pump, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", stalled
        finally:
            for each in (listener, *sockets):
                with suppress(OSError), each:
                    each.shutdown(socket.SHUT_RDWR)
