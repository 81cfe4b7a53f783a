"""Starting and stopping a server."""

import gc
import logging
import platform
import signal
import sys
import threading
from contextlib import ExitStack
from typing import Any

from eigenframe.contract import EigenframeError, needs_extra
from eigenframe.server.settings import Settings

with needs_extra("server", "Running a server"):
    import grpc

    from eigenframe.core.pool import thread_count
    from eigenframe.core.warm_up import warm_up
    from eigenframe.server import listening
    from eigenframe.server.admission import Admission
    from eigenframe.server.health import Health
    from eigenframe.server.limits import MIB, Limits
    from eigenframe.server.lobby import Lobby
    from eigenframe.server.metrics import Metrics
    from eigenframe.server.reflection import reflection_handler
    from eigenframe.server.regions import Regions
    from eigenframe.server.resident import MemoryGuard, tune_allocator
    from eigenframe.server.servicer import Servicer

_log = logging.getLogger(__name__)
_FLUSH_SECONDS = 0.5
"""For the last replies and statuses to leave."""


class Server:
    """Listens once it is made, and reports SERVING once it is entered and its kernels are warm."""

    def __init__(self, settings: Settings) -> None:
        self._grace = settings.grace_seconds
        self._admission = Admission(Limits(settings), thread_count())
        self._health = Health()
        self._lobby = Lobby("info")
        metrics = Metrics(self._admission)
        regions = Regions(self._admission)
        servicer = Servicer(self._admission, metrics, self._lobby, regions)
        self._server = grpc.server(
            servicer.pool,
            [servicer.handler(), self._health.handler(), reflection_handler(self._lobby)],
            options=_options(self._admission),
        )
        with ExitStack() as held:
            self.address = listening.listen(self._server, settings, held)
            self.metrics_address = settings.metrics and listening.serve_metrics(
                settings.metrics, settings, metrics.registry, held
            )
            if beside := listening.listen_beside(self.address, held):
                regions.start(*beside, servicer.answer_shared)
                held.callback(regions.close)
            self._held = held.pop_all()
        self._server.start()

    def __enter__(self) -> "Server":
        try:
            warm_up()
        except BaseException:
            self._stop(0)
            raise
        self._admission.start()
        self._health.report(serving=True)
        return self

    def __exit__(self, *_: object) -> None:
        """Health keeps answering NOT_SERVING until the last call has finished."""
        self._health.report(serving=False)
        self._admission.drain(self._grace)
        self._stop(_FLUSH_SECONDS)

    def guard_memory(self) -> None:
        """Only for a server that has the process to itself."""
        guard = MemoryGuard(self._admission, [self._admission.end_receiving, self._end_side_calls])
        threading.Thread(target=guard.run, name="eigenframe-memory", daemon=True).start()

    def _end_side_calls(self, error: EigenframeError) -> None:
        self._lobby.end_all(error)
        self._health.end_all(error)

    def _stop(self, seconds: float) -> None:
        with self._held:
            # gRPC would also wait for each peer to take its leave, which a stalled one never does.
            self._server.stop(seconds).wait(seconds + _FLUSH_SECONDS)


def serve(settings: Settings) -> None:
    """Run a server as this process's whole job, until SIGTERM or SIGINT."""
    sys.setswitchinterval(0.001)  # A small call needs the interpreter a dozen times.
    if has_glibc := platform.libc_ver()[0] == "glibc":
        tune_allocator()
    stopping = threading.Event()
    with Server(settings) as server:
        gc.freeze()  # A full collection among the loaded modules would stall a frame.
        gc.set_threshold(gc.get_threshold()[0], 10, 10)
        if has_glibc:
            server.guard_memory()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        fields = {"address": server.address, "metrics": server.metrics_address}
        message = f"SERVING on {server.address} with {thread_count()} threads"
        _log.info(message, extra={"fields": fields})
        while not stopping.wait(0.05):  # A signal may land on another thread and not wake this one.
            pass
        _log.info("NOT_SERVING: finishing the calls in flight")
    _log.info("stopped")


def _options(admission: Admission) -> list[tuple[str, Any]]:
    limits = admission.limits.values
    return [
        ("grpc.max_receive_message_length", limits["max_message_mib"] * MIB),
        ("grpc.max_send_message_length", -1),
        # Left to itself, gRPC widens every call's window to many MiB, which nothing would count.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", admission.budget.window(limits["max_calls"])),
        ("grpc.http2.max_frame_size", 4 * MIB),
        ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
        ("grpc.keepalive_time_ms", 30_000),  # Finds clients that have vanished.
        ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
        ("grpc.keepalive_permit_without_calls", 1),
    ]
