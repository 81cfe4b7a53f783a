"""Starting and stopping a server."""

import ctypes
import gc
import logging
import platform
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from eigenframe.contract import needs_extra
from eigenframe.server.settings import Settings

with needs_extra("server", "Running a server"):
    import grpc
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc
    from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

    from eigenframe.core.pool import thread_count
    from eigenframe.core.warm_up import warm_up
    from eigenframe.server import listening
    from eigenframe.server.admission import Admission
    from eigenframe.server.limits import MIB, Limits
    from eigenframe.server.metrics import Metrics
    from eigenframe.server.servicer import Servicer, on_pool
    from eigenframe.wire.calls import SERVICE_NAME

_log = logging.getLogger(__name__)
_HEALTH_THREADS = 32
_FLUSH_SECONDS = 0.5
_OPTIONS = (
    ("grpc.max_send_message_length", -1),
    ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
    ("grpc.keepalive_time_ms", 30_000),  # Finds clients that have vanished.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
)


class Server:
    """Listens once it is made, and reports SERVING once it is entered and its kernels are warm."""

    def __init__(self, settings: Settings) -> None:
        self._grace, self._held = settings.grace_seconds, ExitStack()
        self._admission = Admission(Limits(settings), thread_count())
        metrics = Metrics(self._admission)
        self._server = grpc.server(
            ThreadPoolExecutor(_HEALTH_THREADS, "eigenframe-health"),
            [Servicer(self._admission, metrics).handler()],
            options=(
                *_OPTIONS,
                ("grpc.max_receive_message_length", settings.max_message_mib * MIB),
            ),
        )
        self._health = health.HealthServicer()
        self._report(health_pb2.HealthCheckResponse.NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self._add_reflection()
        with ExitStack() as held:
            self.address = listening.listen(self._server, settings, held)
            self.metrics_address = settings.metrics and listening.serve_metrics(
                settings.metrics, settings, metrics.registry, held
            )
            self._held = held.pop_all()
        self._server.start()

    def __enter__(self) -> "Server":
        try:
            warm_up()
        except BaseException:
            self._stop(0)
            raise
        self._admission.start()
        self._report(health_pb2.HealthCheckResponse.SERVING)
        return self

    def __exit__(self, *_: object) -> None:
        """Health keeps answering NOT_SERVING until the last call has finished."""
        self._health.enter_graceful_shutdown()
        self._admission.drain(self._grace)
        self._stop(_FLUSH_SECONDS)

    def _stop(self, seconds: float) -> None:
        with self._held:
            self._server.stop(seconds).wait()

    def _report(self, status: Any) -> None:
        for service in ("", SERVICE_NAME):
            self._health.set(service, status)

    def _add_reflection(self) -> None:
        """Its streams stay open as long as a caller likes, so they get threads of their own."""
        names = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        servicer, pool = reflection.ReflectionServicer(names), ThreadPoolExecutor(16)
        servicer.ServerReflectionInfo = on_pool(pool, servicer.ServerReflectionInfo)
        reflection_pb2_grpc.add_ServerReflectionServicer_to_server(servicer, self._server)


def serve(settings: Settings) -> None:
    """Run a server as this process's whole job, until SIGTERM or SIGINT."""
    _tune_process()
    stopping = threading.Event()
    with Server(settings) as server:
        gc.freeze()  # A full collection among the loaded modules would stall a frame.
        gc.set_threshold(gc.get_threshold()[0], 10, 10)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        fields = {"address": server.address, "metrics": server.metrics_address}
        message = f"SERVING on {server.address} with {thread_count()} threads"
        _log.info(message, extra={"fields": fields})
        while not stopping.wait(0.05):  # A signal may land on another thread and not wake this one.
            pass
        _log.info("NOT_SERVING: finishing the calls in flight")
    _log.info("stopped")


def _tune_process() -> None:
    sys.setswitchinterval(0.001)  # A small call needs the interpreter a dozen times.
    if platform.libc_ver()[0] == "glibc":
        # Keep scan-sized buffers mapped, or every call faults them in again; and keep them in one
        # arena, or each of hundreds of threads hoards its own.
        trim_threshold, mmap_threshold, arenas = -1, -3, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 128 << 20)
        libc.mallopt(arenas, 1)
