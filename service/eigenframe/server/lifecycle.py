"""Starting and stopping a server."""

import ctypes
import logging
import platform
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from eigenframe.contract import InvalidInput
from eigenframe.core.analyses import warm_up
from eigenframe.core.pool import thread_count
from eigenframe.server.servicer import service_handler
from eigenframe.wire.calls import MAX_REQUEST_BYTES, SERVICE_NAME

_log = logging.getLogger(__name__)
_GRACE_SECONDS = 10.0
_SPARE_HANDLERS = 16
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.max_send_message_length", -1),
    ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
)


class Server:
    """Listens once it is made, and reports SERVING once it is entered and its kernels are warm."""

    def __init__(self, listen: str) -> None:
        self._health = health.HealthServicer()
        self._report(health_pb2.HealthCheckResponse.NOT_SERVING)
        handlers = ThreadPoolExecutor(thread_count() + _SPARE_HANDLERS, "eigenframe-call")
        self._server = grpc.server(handlers, [service_handler()], options=_OPTIONS)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, self._server)
        self.address = self._bind(listen)
        """Where clients connect, with the chosen port if `listen` asked for port 0."""
        self._server.start()

    def __enter__(self) -> "Server":
        try:
            warm_up()
        except BaseException:
            self._server.stop(0)
            raise
        self._report(health_pb2.HealthCheckResponse.SERVING)
        return self

    def __exit__(self, *_: object) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(_GRACE_SECONDS).wait()

    def _report(self, status: Any) -> None:
        for service in ("", SERVICE_NAME):
            self._health.set(service, status)

    def _bind(self, listen: str) -> str:
        host, _, port = listen.rpartition(":")
        is_socket = listen.startswith("unix:")
        if not is_socket and not (host and port.isdecimal() and int(port) < 65536):
            raise InvalidInput(f"the address must be HOST:PORT or unix:PATH, got {listen!r}")
        if is_socket and _is_answered(listen.removeprefix("unix:")):
            raise InvalidInput(f"cannot listen on {listen}: another server is using it")
        try:
            bound = self._server.add_insecure_port(listen)
        except RuntimeError:
            raise InvalidInput(
                f"cannot listen on {listen}: it is in use, or not available on this machine"
            ) from None
        return listen if is_socket else f"{host}:{bound}"


def serve(listen: str) -> None:
    """Run a server as this process's whole job, until SIGTERM or SIGINT."""
    _keep_freed_memory()
    stopping = threading.Event()
    with Server(listen) as server:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        _log.info("SERVING on %s with %d threads", server.address, thread_count())
        while not stopping.wait(0.5):  # A signal may land on another thread and not wake this one.
            pass


def _is_answered(path: str) -> bool:
    """gRPC would silently take a unix socket from the server that has it."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(path)
        except OSError:
            return False
    return True


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping scan-sized buffers, which every call would fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 128 << 20)
