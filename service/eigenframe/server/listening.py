"""Where a server listens, and who can reach it there."""

import errno
import ipaddress
import logging
import os
import socket
import ssl
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import grpc

from eigenframe.contract import InvalidInput
from eigenframe.server.metrics_port import MetricsPort
from eigenframe.server.settings import Settings
from eigenframe.wire import pem, shared_memory

_log = logging.getLogger(__name__)


def listen(server: grpc.Server, settings: Settings, held: ExitStack) -> str:
    """Returns where clients connect, with the chosen port if port 0 was asked for."""
    address = settings.listen
    credentials = _credentials(settings)

    def add_port() -> int:
        try:
            if credentials:
                return server.add_secure_port(address, credentials)
            return server.add_insecure_port(address)
        except RuntimeError:
            raise InvalidInput(
                f"cannot listen on {address}: it is in use, or not available on this machine"
            ) from None

    if not address.startswith("unix:"):
        host, _ = _checked_place(
            address, settings.allow_unauthenticated or bool(settings.tls_client_ca)
        )
        return f"{host}:{add_port()}"
    _lock_socket(address, held)
    previous = os.umask(0o177)  # So that the socket is closed to other users from the start.
    try:
        add_port()
    finally:
        os.umask(previous)
    return address


def listen_beside(address: str, held: ExitStack) -> tuple[socket.socket, int] | None:
    """The socket for shared memory, and the port that it stands beside. None if there is none."""
    if not shared_memory.IS_SUPPORTED:
        return None
    place, port = shared_memory.socket_beside(address)
    listener = held.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    try:
        if not port:
            _remove_if_abandoned(place)
            os.fchmod(listener.fileno(), 0o600)  # Linux gives the file this mode as it makes it.
        listener.bind(place)
    except OSError as error:
        _log.warning(f"no shared memory, so gRPC carries every call: {place!r}: {error}")
        return None
    if not port:
        held.callback(Path(place).absolute().unlink, missing_ok=True)
    listener.listen()
    return listener, port


def _remove_if_abandoned(path: str) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
        if Path(path).is_socket() and probe.connect_ex(path) == errno.ECONNREFUSED:
            Path(path).unlink()


def serve_metrics(address: str, settings: Settings, registry: Any, held: ExitStack) -> str:
    host, port = _checked_place(
        address, settings.allow_unauthenticated or bool(settings.tls_client_ca)
    )
    try:
        web = MetricsPort(host.strip("[]"), port, registry, _metrics_tls(settings))
    except OSError as error:
        raise InvalidInput(f"cannot serve metrics on {address}: {error.strerror}") from None
    held.callback(web.server_close)
    held.callback(web.shutdown)
    return f"{host}:{web.server_port}"


def _metrics_tls(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(settings.tls_cert, settings.tls_key)
    if settings.tls_client_ca:
        context.load_verify_locations(settings.tls_client_ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _checked_place(address: str, may_be_public: bool) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise InvalidInput(f"the address must be HOST:PORT or unix:PATH, got {address!r}")
    try:
        places = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InvalidInput(f"cannot listen on {address}: the name does not resolve") from None
    if not (may_be_public or all(ipaddress.ip_address(p[4][0]).is_loopback for p in places)):
        raise InvalidInput(
            f"anyone who can reach {address} could use this server. Ask for client certificates "
            "with --tls-client-ca, or accept that with --allow-unauthenticated"
        )
    for family, kind, _, _, place in places:  # gRPC is content to get one of a name's addresses.
        try:
            with socket.socket(family, kind) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(place)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InvalidInput(f"cannot listen on {address}: it is in use") from None
    return host, int(port)


def _lock_socket(address: str, held: ExitStack) -> None:
    """gRPC would silently take a unix socket from whoever has it."""
    import fcntl

    path = address.removeprefix("unix:").removeprefix("//")
    try:
        lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        held.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with socket.socket(socket.AF_UNIX) as probe:
            if Path(path).is_socket() and probe.connect_ex(path) == 0:
                raise BlockingIOError
    except BlockingIOError:
        raise InvalidInput(f"cannot listen on {address}: another server is using it") from None
    except OSError as error:
        raise InvalidInput(f"cannot listen on {address}: {error.strerror}") from None


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert = settings.tls_cert
    key = settings.tls_key
    authority = settings.tls_client_ca
    if not (cert or key or authority):
        return None
    if not (cert and key):
        raise InvalidInput("TLS needs both --tls-cert and --tls-key")
    clients = pem.read_authority(authority) if authority else None
    return grpc.ssl_server_credentials([pem.read_identity(key, cert)], clients, bool(authority))
