"""The channel to a server or its replicas, and what to make of a call that fails on it."""

import json
import random
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any, TypeVar

import grpc

from eigenframe.client import addresses
from eigenframe.client.routes import GrpcRoute, Route
from eigenframe.client.shared_links import SharedLinks
from eigenframe.client.tls import Tls
from eigenframe.contract import (
    DeadlineExceeded,
    EigenframeError,
    Overloaded,
    TooLarge,
    Unavailable,
)
from eigenframe.wire.calls import SERVICE_NAME
from eigenframe.wire.errors import OUR_STATUS, from_status
from eigenframe.wire.shared_memory import IS_SUPPORTED

Result = TypeVar("Result")

RECONNECT_SECONDS = 1.5
"""How long a call waits for a server that is away. It exceeds the channel's longest back-off."""
LOOK_UP_SECONDS = 5.0
"""How often a client in use looks for new replicas under its names."""
_CHANNELS_KEPT = 8
"""A replaced channel may still have calls. One that is forgotten closes when they have ended."""
_CUT_OFF = (grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL)
"""What gRPC makes of a connection that breaks during a call."""
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.http2.max_frame_size", 4 << 20),  # Or a reply comes in frames of 16 KiB.
    ("grpc.enable_http_proxy", 0),  # http_proxy would capture even loopback.
    ("grpc.enable_retries", 0),  # Ours know which refusals are worth it.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.min_reconnect_backoff_ms", 5000),  # Despite its name, how long connecting may take.
    # A machine that loses power closes no connection, and nor does a relay that stalls.
    ("grpc.keepalive_time_ms", 6000),
    ("grpc.keepalive_timeout_ms", 4000),
    ("grpc.http2.ping_timeout_ms", 4000),  # Newer versions of gRPC wait for this one instead.
    ("grpc.http2.max_pings_without_data", 0),
)
_BALANCED = json.dumps(
    {
        "loadBalancingConfig": [{"round_robin": {}}],
        "healthCheckConfig": {"serviceName": SERVICE_NAME},
    }
)


class Connection:
    def __init__(self, address: str | Sequence[str], tls: Tls | None, shared_memory: bool) -> None:
        self._addresses = addresses.split(address)
        self.address = ", ".join(self._addresses)
        self._credentials = _credentials(tls) if tls else None
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._places = addresses.look_up(self._addresses) if len(self._addresses) > 1 else None
        self._next_look_up = 0.0 if any(map(addresses.may_change, self._addresses)) else inf
        self._channels = deque([self._new_channel()], _CHANNELS_KEPT)
        self._stubs: dict[str, Any] = {}
        # A weak reference, so that a client that is dropped frees its regions at once.
        self.over_grpc = GrpcRoute(partial(Connection.stub, weakref.proxy(self)))
        may_share = (
            shared_memory and IS_SUPPORTED and addresses.may_be_this_machine(self._addresses)
        )
        self._links = SharedLinks(self.address, self.over_grpc) if may_share else None

    def route(self, seconds: float) -> Route:
        """For one call: shared memory where the server offers it, and otherwise gRPC."""
        return (self._links and self._links.route(seconds)) or self.over_grpc

    def stub(self, method: str, *, streams: bool = False, service: str = SERVICE_NAME) -> Any:
        """It takes and gives serialised messages."""
        with self._lock:
            if self._closed.is_set():
                raise Unavailable(f"this client of {self.address} is closed")
            if time.monotonic() >= self._next_look_up:
                self._next_look_up = time.monotonic() + LOOK_UP_SECONDS
                threading.Thread(target=self._find_new_replicas, daemon=True).start()
            if method not in self._stubs:
                channel = self._channels[-1]
                make = channel.stream_stream if streams else channel.unary_unary
                self._stubs[method] = make(f"/{service}/{method}")
            return self._stubs[method]

    def retrying(
        self, attempt: Callable[[Route, float], Result], timeout: float, *, may_share: bool = True
    ) -> Result:
        """Call `attempt` with the seconds left. The server keeps no state, so a repeat is safe."""
        retries = Retries(self, timeout)
        while True:
            try:
                route = self.route(retries.seconds_left()) if may_share else self.over_grpc
                return attempt(route, retries.seconds_left())
            except grpc.RpcError as error:
                retries.pause_or_raise(self.translated(error, timeout))

    def translated(self, failure: Any, timeout: float | None) -> EigenframeError:
        code = failure.code()
        details = failure.details() or ""
        error = from_status(code.value[0], details)
        if isinstance(error, DeadlineExceeded):
            return self.late(timeout)
        if OUR_STATUS in (failure.trailing_metadata() or ()) and not isinstance(error, Unavailable):
            return error
        if isinstance(error, TooLarge):  # gRPC refuses such a message before the server sees it.
            return TooLarge(
                f"the request is too large, probably for --max-message-mib ({details}). "
                "Split it, or use the embedded Client()"
            )
        if isinstance(error, Unavailable) or code in _CUT_OFF:
            return Unavailable(f"no server answers at {self.address}; {self._hint()} ({details})")
        return error

    def late(self, timeout: float | None) -> DeadlineExceeded:
        return DeadlineExceeded(f"no answer from {self.address} within the timeout of {timeout} s")

    def sleep(self, seconds: float) -> bool:
        """False if the client was closed meanwhile."""
        return not self._closed.wait(seconds)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        if self._links:
            self._links.close()
        for channel in self._channels:
            channel.close()

    def _new_channel(self) -> grpc.Channel:
        options: list[tuple[str, Any]] = [*_OPTIONS]
        target = self._addresses[0]
        if len(self._addresses) > 1:
            options.append(("grpc.default_authority", target))
            target = addresses.as_target(self._places or set(), self._addresses)
        if len(self._addresses) > 1 or not addresses.is_one_machine(target):
            options.append(("grpc.service_config", _BALANCED))
        if self._credentials:
            return grpc.secure_channel(target, self._credentials, options)
        return grpc.insecure_channel(target, options)

    def _find_new_replicas(self) -> None:
        """gRPC looks a name up again only when a connection is lost, but a new channel does."""
        places = addresses.look_up(self._addresses)
        with self._lock:
            if not places or self._closed.is_set():
                return
            has_grown = self._places is not None and not places <= self._places
            self._places = places
            if has_grown:
                self._channels.append(self._new_channel())
                self._stubs.clear()

    def _hint(self) -> str:
        if self._credentials is None:
            return "is `eigenframe serve` running there, open to this user, and without TLS?"
        return (
            "is `eigenframe serve` running there with TLS? It needs a certificate for this name "
            "from the given authority, and may ask for a client certificate"
        )


class Retries:
    """Back-off with jitter: for a busy server until the deadline, for an absent one briefly."""

    def __init__(
        self, connection: Connection, timeout: float, patience: float = RECONNECT_SECONDS
    ) -> None:
        self._connection = connection
        self._patience = patience
        self._deadline = time.monotonic() + timeout
        self._pause = 0.02
        self._away_since: float | None = None

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def pause_or_raise(self, error: EigenframeError) -> None:
        if isinstance(error, Overloaded):
            self._away_since = None
            self._pause = min(max(2 * self._pause, 0.2), 2.0)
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


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    from eigenframe.wire import pem

    identity = pem.read_identity(tls.key, tls.cert) if tls.key and tls.cert else (None, None)
    return grpc.ssl_channel_credentials(pem.read_authority(tls.ca) if tls.ca else None, *identity)
