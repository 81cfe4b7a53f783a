"""A client's links of shared memory to a server on this machine, one for each call under way."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress

import grpc

from eigenframe.client.routes import Replies, Route
from eigenframe.v1.shared_memory_pb2 import ConfirmRegionRequest, ConfirmRegionResponse
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.shared_memory import Broken, Link, socket_beside

_HANDSHAKE_SECONDS = 2.0
ASK_AGAIN_SECONDS = 5.0
"""After a server has had no region to give, or has proved not to be the one that is called."""


class SharedLinks:
    def __init__(self, address: str, over_grpc: Route) -> None:
        self._place, self._port = socket_beside(address)
        self._over_grpc = over_grpc
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._idle: list[Link] = []
        self._all: weakref.WeakSet[Link] = weakref.WeakSet()
        self._ask_again_at = 0.0
        self._closed = False

    def route(self, seconds: float) -> Route | None:
        """None if gRPC must carry the call."""
        if os.getpid() != self._process:  # A fork's links are its parent's, and in use there.
            return None
        link = self._idle_link() or self._new_link(seconds)
        return _SharedRoute(link, self) if link else None

    def give_back(self, link: Link) -> None:
        with self._lock:
            if not self._closed:
                self._idle.append(link)

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        with self._lock:
            self._closed = True
            self._idle.clear()
            for link in self._all:
                link.end()

    def _idle_link(self) -> Link | None:
        with self._lock:
            while self._idle:
                if not (link := self._idle.pop()).has_ended():
                    return link
        return None

    def _new_link(self, seconds: float) -> Link | None:
        started = time.monotonic()
        if self._closed or seconds <= 0 or started < self._ask_again_at:
            return None
        allowed = min(seconds, _HANDSHAKE_SECONDS)
        try:
            link = Link.connect(self._place, allowed)
            if self._confirm(link, started + allowed - time.monotonic()):
                with self._lock:
                    self._all.add(link)
                    return None if self._closed else link
        except (OSError, grpc.RpcError) as error:
            if _may_be_starting(error) or time.monotonic() - started >= seconds:
                return None
        self._ask_again_at = time.monotonic() + ASK_AGAIN_SECONDS
        return None

    def _confirm(self, link: Link, seconds: float) -> bool:
        request = Parcel.of(ConfirmRegionRequest(token=link.greeting.token, port=self._port))
        reply = self._over_grpc.unary("ConfirmRegion", request, seconds)
        return ConfirmRegionResponse.FromString(reply.encoding).confirmed


def _may_be_starting(error: OSError | grpc.RpcError) -> bool:
    if isinstance(error, grpc.RpcError):
        return error.code() == grpc.StatusCode.UNAVAILABLE
    return isinstance(error, FileNotFoundError | ConnectionRefusedError)


class _SharedRoute:
    """It gives its link back if the call succeeds, and otherwise ends it."""

    def __init__(self, link: Link, links: SharedLinks) -> None:
        self.room: int = link.greeting.max_message_bytes
        self._link = link
        self._links = links
        self._lock = threading.Lock()
        self._has_link = True
        self._is_sending = False

    def unary(self, method: str, request: Parcel, seconds: float) -> Parcel:
        self._set_deadline(seconds)
        try:
            with suppress(Broken):  # The replies say why.
                self._link.requests.send(request, method=method, takes_attachments=True, last=True)
            (reply,) = self
            return reply
        finally:
            self.cancel()

    def stream(self, method: str, requests: Iterator[Parcel], seconds: float | None) -> Replies:
        self._set_deadline(seconds)
        self._is_sending = True
        threading.Thread(target=self._send_all, args=(method, requests), daemon=True).start()
        return self

    def __iter__(self) -> Iterator[Parcel]:
        replies = self._link.replies
        is_last = False
        while not is_last:
            envelope = replies.receive_envelope()
            is_last = envelope.last
            if (reply := replies.receive_parcel(envelope)) is not None:
                yield reply
        with self._lock:
            if self._has_link and not self._is_sending:
                self._has_link = False
                self._links.give_back(self._link)

    def cancel(self) -> None:
        with self._lock:
            if self._has_link:
                self._has_link = False
                self._link.end()

    def _set_deadline(self, seconds: float | None) -> None:
        deadline = None if seconds is None else time.monotonic() + seconds
        self._link.requests.deadline = self._link.replies.deadline = deadline

    def _send_all(self, method: str, requests: Iterator[Parcel]) -> None:
        pipe = self._link.requests
        with suppress(Broken):  # The replies say why.
            # At once, so that the server sees a call while the caller makes its first request.
            pipe.send(None, method=method, takes_attachments=True)
            for request in requests:
                pipe.send(request)
                del request  # Or it would be kept for as long as a feed is idle.
            pipe.wait_until_read()  # So that the last step cannot wait, with the lock held.
            with self._lock:
                pipe.send(None, last=True)
                self._is_sending = False
