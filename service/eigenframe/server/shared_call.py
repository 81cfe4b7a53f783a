"""One call through shared memory, which looks to a handler as a call of gRPC's does."""

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from eigenframe.contract import EigenframeError
from eigenframe.server.limits import Limits
from eigenframe.v1.shared_memory_pb2 import Envelope
from eigenframe.v1.stream_pb2 import FrameError
from eigenframe.wire.errors import as_status
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.shared_memory import Link


class SharedCall:
    def __init__(self, link: Link, opening: Envelope, limits: Limits) -> None:
        self.takes_attachments = opening.takes_attachments
        self._link: Link = weakref.proxy(link)  # It is its region's, and is freed with that.
        self._limits = limits
        self._opening: Envelope | None = opening
        self._has_read_all = False
        self._failure = FrameError()
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], None]] | None = []
        """None once the call has ended."""

    def requests(self) -> Iterator[Parcel]:
        return iter(self._receive, None)

    def send(self, reply: Parcel) -> None:
        self._link.replies.send(reply)

    def finish(self, reply: Parcel | None) -> bool:
        """Sends the last reply or the failure. Returns whether the link can take another call."""
        if self._failure.code:
            self._link.replies.wait_until_read()  # Or earlier replies would be wiped unread.
            self._link.end(self._failure)
            return False
        self._link.replies.send(reply, last=True)
        self._link.replies.wait_until_read()
        return self._has_read_all

    def cut_short(self, error: EigenframeError) -> None:
        code, details = as_status(error)
        self._link.end(FrameError(code=code.value[0], message=details))

    def on_end(self) -> None:
        with self._lock:
            callbacks = self._callbacks or []
            self._callbacks = None
        for callback in callbacks:
            callback()

    # These five are as in gRPC's context.

    def add_callback(self, callback: Callable[[], None]) -> bool:
        with self._lock:
            if self._callbacks is not None:
                self._callbacks.append(callback)
            return self._callbacks is not None

    def is_active(self) -> bool:
        return self._callbacks is not None

    def set_code(self, code: grpc.StatusCode) -> None:
        self._failure.code = code.value[0]

    def set_details(self, details: str) -> None:
        self._failure.message = details

    def set_trailing_metadata(self, _: Any) -> None:
        """It would say that the status is the server's own, as every status on a link is."""

    def _receive(self) -> Parcel | None:
        while not self._has_read_all:
            envelope = self._opening or self._link.requests.receive_envelope()
            self._opening = None
            attached = sum(attachment.size for attachment in envelope.attachments)
            self._limits.check_message_size(envelope.message_bytes + attached)
            request = self._link.requests.receive_parcel(envelope)
            self._has_read_all = envelope.last
            if request is not None:
                return request
        return None
