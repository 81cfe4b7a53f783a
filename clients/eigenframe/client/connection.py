"""The channel to a server or its replicas, and what to make of a call that fails on it."""

import ipaddress
import json
import random
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import grpc

from eigenframe.client.tls import Tls
from eigenframe.contract import (
    DeadlineExceeded,
    EigenframeError,
    InvalidInput,
    Overloaded,
    TooLarge,
    Unavailable,
)
from eigenframe.wire.calls import SERVICE_NAME
from eigenframe.wire.errors import from_status

Result = TypeVar("Result")

RECONNECT_SECONDS = 1.5
"""How long a call waits for a server that is away. It exceeds the channel's longest back-off."""
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # http_proxy would capture even loopback.
    ("grpc.enable_retries", 0),  # Ours know which refusals are worth it.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 10_000),  # A machine that loses power closes no connection.
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
)
_BALANCED = json.dumps(
    {
        "loadBalancingConfig": [{"round_robin": {}}],
        "healthCheckConfig": {"serviceName": SERVICE_NAME},
    }
)


class Connection:
    def __init__(self, address: str | Sequence[str], tls: Tls | None) -> None:
        addresses = _split(address)
        self.address, self._tls = ", ".join(addresses), tls
        self._closed = threading.Event()
        self._stubs: dict[str, Any] = {}
        options: list[tuple[str, Any]] = [*_OPTIONS]
        target = addresses[0]
        if len(addresses) > 1:
            options.append(("grpc.default_authority", target))
            target = _address_list(addresses)
        if len(addresses) > 1 or not _is_one_machine(target):
            options.append(("grpc.service_config", _BALANCED))
        self._channel = (
            grpc.secure_channel(target, _credentials(tls), options)
            if tls
            else grpc.insecure_channel(target, options)
        )

    def stub(self, method: str, *, streams: bool = False, service: str = SERVICE_NAME) -> Any:
        """It takes and gives serialised messages."""
        if self._closed.is_set():
            raise Unavailable(f"this client of {self.address} is closed")
        if method not in self._stubs:
            make = self._channel.stream_stream if streams else self._channel.unary_unary
            self._stubs[method] = make(f"/{service}/{method}")
        return self._stubs[method]

    def retrying(self, attempt: Callable[[float], Result], timeout: float) -> Result:
        """Call `attempt` with the seconds left. The server keeps no state, so a repeat is safe."""
        retries = Retries(self, timeout)
        while True:
            try:
                return attempt(retries.seconds_left())
            except grpc.RpcError as error:
                retries.pause_or_raise(self.translated(error, timeout))

    def translated(self, failure: Any, timeout: float | None) -> EigenframeError:
        code, details = failure.code(), failure.details() or ""
        error = from_status(code.value[0], details)
        if isinstance(error, DeadlineExceeded):
            return self.late(timeout)
        if isinstance(error, TooLarge) and "larger than max" in details:
            return TooLarge(
                f"the request is past the server's --max-message-mib ({details}). "
                "Split it, or use the embedded Client()"
            )
        cut = code == grpc.StatusCode.CANCELLED or "Stream removed" in details
        if isinstance(error, Unavailable) or cut:
            return Unavailable(
                f"no server answers at {self.address}; {self._hint(details)} ({details})"
            )
        return error

    def late(self, timeout: float | None) -> DeadlineExceeded:
        return DeadlineExceeded(f"no answer from {self.address} within the timeout of {timeout} s")

    def sleep(self, seconds: float) -> bool:
        """False if the client was closed meanwhile."""
        return not self._closed.wait(seconds)

    def close(self) -> None:
        self._closed.set()
        self._channel.close()

    def _hint(self, details: str) -> str:
        absent = ("refused", "no such file", "resol", "unhealthy", "shutting down", "permission")
        if any(word in details.lower() for word in absent):
            return "is `eigenframe serve` running there, and open to this user?"
        if self._tls is None:
            return "it has stopped, or it expects TLS"
        return (
            "it has stopped, or TLS failed: the server must use TLS, with a certificate for this "
            "name from the given authority, and may need a client certificate"
        )


class Retries:
    """Back-off with jitter: for a busy server until the deadline, for an absent one briefly."""

    def __init__(
        self, connection: Connection, timeout: float, patience: float = RECONNECT_SECONDS
    ) -> None:
        self._connection, self._patience = connection, patience
        self._deadline, self._pause = time.monotonic() + timeout, 0.02
        self._away_since: float | None = None

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def pause_or_raise(self, error: EigenframeError) -> None:
        if isinstance(error, Overloaded):
            self._away_since, self._pause = None, min(max(2 * self._pause, 0.2), 2.0)
        elif isinstance(error, Unavailable):
            self._away_since = self._away_since or time.monotonic()
            self._pause = min(2 * self._pause, 0.25)
            if time.monotonic() - self._away_since > self._patience:
                raise error from None
        else:
            raise error from None
        pause = self._pause * random.uniform(0.5, 1.0)
        if 2 * pause > self.seconds_left() or not self._connection.sleep(pause):
            raise error from None


def _split(address: str | Sequence[str]) -> list[str]:
    given = address
    if isinstance(address, str):
        whole = address.startswith(("unix:", "ipv4:", "ipv6:"))
        address = [address] if whole else [part.strip() for part in address.split(",")]
    well_formed = isinstance(address, Sequence) and all(
        isinstance(one, str) and ":" in one and not one.startswith(("http://", "https://"))
        for one in address
    )
    if not (well_formed and address):
        raise InvalidInput(f"the address must be HOST:PORT or unix:PATH, got {given!r}")
    return list(address)


def _is_one_machine(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return host == "localhost" or address.startswith("unix:")


def _address_list(addresses: list[str]) -> str:
    """gRPC takes a list only of numeric addresses, all of one family."""
    found: dict[tuple[str, int], None] = {}
    for address in addresses:
        host, _, port = address.rpartition(":")
        if not port.isdecimal() or host == "unix":
            raise InvalidInput(f"each of several addresses must be HOST:PORT, got {address!r}")
        resolve = partial(socket.getaddrinfo, host.strip("[]"), port, type=socket.SOCK_STREAM)
        with suppress(OSError, UnicodeError):  # A replica that is down may have no address now.
            found |= {(str(place[0]), int(port)): None for *_, place in resolve()}
    if not found:
        raise Unavailable(f"none of these names resolves: {', '.join(addresses)}")
    if not any(":" in host for host, _ in found):
        return "ipv4:" + ",".join(f"{host}:{port}" for host, port in found)
    return "ipv6:" + ",".join(f"[{'::ffff:' * (':' not in h)}{h}]:{port}" for h, port in found)


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    from eigenframe.wire import pem

    identity = pem.read_identity(tls.key, tls.cert) if tls.key and tls.cert else (None, None)
    return grpc.ssl_channel_credentials(pem.read_authority(tls.ca) if tls.ca else None, *identity)
