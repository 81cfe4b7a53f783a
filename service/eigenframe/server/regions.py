"""The regions of memory that callers on this machine are given, and the calls that come in them.

`eigenframe.wire.shared_memory` has the protocol. A caller that gets no region uses gRPC.
"""

import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

from eigenframe.server.admission import Admission
from eigenframe.server.limits import MIB, Limits
from eigenframe.server.shared_call import SharedCall
from eigenframe.server.ticket import STALLED_AFTER
from eigenframe.v1.shared_memory_pb2 import ConfirmRegionRequest, Greeting
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.shared_memory import HEADER_BYTES, SLOTS, Broken, Link, region_bytes

Answer = Callable[[str, SharedCall], Parcel | None]
"""Runs the method of this name, and returns its last reply."""

_FEWEST_REGIONS = 8
_MOST_REGIONS = 64
"""Each takes three descriptors and two threads."""
_LARGEST_SLOT = MIB // 2
_TOKEN_BYTES = 16
_RELEASE_SECONDS = 0.2
_ACCEPT_AGAIN_SECONDS = 0.1


class _Region:
    def __init__(self, link: Link) -> None:
        self.token = link.greeting.token
        self.is_confirmed = False
        self.idle_since = time.monotonic()
        """Infinite during a call."""
        self.released = threading.Event()
        self._link: Link | None = link
        self._call: SharedCall | None = None
        self._has_ended = False
        _in_thread(self._watch, link)

    def answer_next(self, answer: Answer, limits: Limits) -> bool:
        """False if the link can take no other call."""
        assert self._link is not None
        opening = self._link.requests.receive_envelope()
        self.idle_since = inf
        self._call = call = SharedCall(self._link, opening, limits)
        try:
            # Only the port or socket of gRPC decides who may call: by TLS, a mode or a firewall.
            may_call = self.is_confirmed and not self._has_ended
            return may_call and call.finish(answer(opening.method, call))
        finally:
            self._call = None
            call.on_end()
            self.idle_since = time.monotonic()

    def end(self) -> None:
        if link := self._link:
            link.end()

    def release(self) -> None:
        """The error that stops a call's work may refer to this region until a collection."""
        if link := self._link:
            self._link = None
            link.end()
            link.wipe()

    def _watch(self, link: Link) -> None:
        """A handler that computes reads nothing, so this thread tells it when its caller goes."""
        link.has_ended(wait=True)
        link.end()
        self._has_ended = True
        if call := self._call:
            call.on_end()


class Regions:
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        share = admission.budget.regions
        pages = share // _FEWEST_REGIONS // (2 * SLOTS) // HEADER_BYTES
        self._slot_bytes = min(max(pages, 1) * HEADER_BYTES, _LARGEST_SLOT)
        self._region_bytes = region_bytes(self._slot_bytes)
        self._most = min(share // self._region_bytes, _MOST_REGIONS)
        self._by_token: dict[bytes, _Region] = {}
        self._greeting = threading.Lock()
        self._port = 0
        self._listener: socket.socket | None = None
        self._closed = threading.Event()

    def start(self, listener: socket.socket, port: int, answer: Answer) -> None:
        self._listener = listener
        self._port = port
        _in_thread(self._accept_all, listener, answer)

    def confirm(self, request: ConfirmRegionRequest) -> bool:
        """A caller that came by another port has come through a relay, which could read along."""
        with self._greeting:
            region = self._by_token.get(request.token)
        if region is None or request.port != self._port:
            return False
        region.is_confirmed = True
        return True

    def close(self) -> None:
        self._closed.set()
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
        for region in list(self._by_token.values()):
            region.end()

    def _accept_all(self, listener: socket.socket, answer: Answer) -> None:
        while not self._closed.is_set():
            try:
                self._greet(listener.accept()[0], answer)
            except (BrokenPipeError, ConnectionResetError):
                continue
            except OSError:  # Descriptors or memory have run out, or the server is closing.
                self._closed.wait(_ACCEPT_AGAIN_SECONDS)

    def _greet(self, caller: socket.socket, answer: Answer) -> None:
        if not self._make_room():
            caller.close()
            return
        greeting = Greeting(
            token=secrets.token_bytes(_TOKEN_BYTES),
            slot_bytes=self._slot_bytes,
            max_message_bytes=self._admission.limits.values["max_message_mib"] * MIB,
        )
        with self._greeting:  # The caller may show its token before this thread runs again.
            region = self._by_token[greeting.token] = _Region(Link.create(caller, greeting))
        self._admission.count_region(self._region_bytes)
        _in_thread(self._serve, region, answer)

    def _make_room(self) -> bool:
        """When all are given out, the region that has been idle for longest is taken back."""
        regions = list(self._by_token.values())
        if len(regions) < self._most:
            return True
        idlest = min(regions, key=lambda region: region.idle_since, default=None)
        if idlest is None or time.monotonic() - idlest.idle_since < STALLED_AFTER:
            return False
        idlest.end()
        return idlest.released.wait(_RELEASE_SECONDS)

    def _serve(self, region: _Region, answer: Answer) -> None:
        try:
            with suppress(Broken):
                while not self._closed.is_set() and region.answer_next(
                    answer, self._admission.limits
                ):
                    pass
        finally:
            region.release()
            del self._by_token[region.token]
            self._admission.count_region(-self._region_bytes)
            region.released.set()


def _in_thread(target: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, name="eigenframe-region", daemon=True).start()
