"""Calls between two processes of one machine, through a region of memory that they share.

A caller connects to the server's second socket, and is sent a region that is sealed against a
change of size. It shows the region's token to the server over gRPC, which proves to each end who
the other is. From then on this link carries one call at a time, with the messages of the service.

The region is a page whose first byte is 1, and then a pipe for requests and one for replies. A pipe
is a ring of slots and a socket. Its writer fills a slot and sends the count of bytes. Its reader
copies them out, so that nothing can change under it, and sends a byte to give the slot back.

A call that fails or is cancelled ends its link. The server then sends a count of 0 followed by a
FrameError, and wipes the region, so that a caller cannot keep its pages.
"""

import mmap
import os
import select
import socket
import sys
import time
import weakref
from contextlib import ExitStack, suppress
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from eigenframe.contract import Array
from eigenframe.v1.shared_memory_pb2 import Envelope, Greeting
from eigenframe.v1.stream_pb2 import FrameError
from eigenframe.wire.errors import OUR_STATUS, code_of
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import Bulk, bytes_of

IS_SUPPORTED = sys.platform == "linux"
SLOTS = 4
"""In each pipe. The reader empties one while the writer fills the next."""
HEADER_BYTES = 4096
_COUNT_BYTES = 4
_LONGEST_ENVELOPE = 4096
_LONGEST_PACKET = 4096
_SLOT_IS_FREE = b"\x01"


class Broken(grpc.RpcError):
    """The link has ended. It is worded as gRPC's errors are, so that one place translates both."""

    def __init__(self, status: FrameError | None = None, *, is_late: bool = False) -> None:
        self._status = status
        self._is_late = is_late

    def code(self) -> grpc.StatusCode:
        if self._status is not None:
            return code_of(self._status.code)
        return grpc.StatusCode.DEADLINE_EXCEEDED if self._is_late else grpc.StatusCode.UNAVAILABLE

    def details(self) -> str:
        return "the shared-memory link has ended" if self._status is None else self._status.message

    def trailing_metadata(self) -> Any:
        return () if self._status is None else (OUR_STATUS,)


def socket_beside(address: str) -> tuple[str, int]:
    """The shared-memory socket of the server at an address, and its port, or 0 if it has none.

    A port's socket is abstract, so it is seen exactly where the server's loopback is.
    """
    if address.startswith("unix:"):
        return address.removeprefix("unix:").removeprefix("//") + ".shm", 0
    port = int(address.rpartition(":")[2])
    return f"\0eigenframe:{port}", port


def region_bytes(slot_bytes: int) -> int:
    return HEADER_BYTES + 2 * SLOTS * slot_bytes


class Pipe:
    """One direction of a link. One thread at a time may use each end. Its methods raise Broken."""

    def __init__(self, signals: socket.socket, region: memoryview, start: int, size: int) -> None:
        self.signals = signals
        self.deadline: float | None = None
        """On the monotonic clock."""
        self._region = region
        self._slots = [region[start + n * size : start + (n + 1) * size] for n in range(SLOTS)]
        self._turn = 0
        """The slot that is being written or read."""
        self._done = 0
        """Bytes of it that are written or read."""
        self._filled = 0
        """For the reader: bytes that it holds."""
        self._lent = 0
        """For the writer: slots that the reader has not given back."""
        # Closing it any sooner could hand its number to another file while a thread still uses it.
        weakref.finalize(self, signals.close)

    def send(self, parcel: Parcel | None, **envelope_fields: Any) -> None:
        envelope = Envelope(**envelope_fields)
        if parcel is not None:
            envelope.message_bytes = len(parcel.encoding)
            for name, array in parcel.bulk.items():
                envelope.attachments.add(field=name, size=array.nbytes)
        opening = envelope.SerializeToString()
        self._write(len(opening).to_bytes(_COUNT_BYTES, "little") + opening)
        if parcel is not None:
            self._write(memoryview(parcel.encoding))
            for array in parcel.bulk.values():
                self._write_array(array)
        if self._done:
            self._hand_over()

    def wait_until_read(self) -> None:
        while self._lent:
            self._take_back()

    def receive_envelope(self) -> Envelope:
        size = int.from_bytes(self._read_bytes(_COUNT_BYTES), "little")
        if size <= _LONGEST_ENVELOPE:
            with suppress(DecodeError):
                return Envelope.FromString(self._read_bytes(size))
        raise Broken

    def receive_parcel(self, envelope: Envelope) -> Parcel | None:
        """What follows the envelope, in memory of its own."""
        if not envelope.HasField("message_bytes"):
            return None
        encoding = self._read_bytes(envelope.message_bytes)
        bulk = Bulk()
        for attachment in envelope.attachments:
            bulk[attachment.field] = data = np.empty(attachment.size, np.uint8)
            self._read_into(data.data)
        return Parcel(encoding, bulk)

    def ending(self) -> Broken:
        """For the reader of a link that has ended: the status that the server gave, if any."""
        try:
            while True:
                self._await_slot()
        except Broken as ending:
            return ending.with_traceback(None)

    def _write_array(self, array: Array) -> None:
        """A strided array is packed a slot's worth at a time, which stays in the cache."""
        if array.flags.c_contiguous:
            self._write(bytes_of(array))
            return
        rows = max(len(self._slots[0]) * len(array) // array.nbytes, 1)
        for start in range(0, len(array), rows):
            self._write(bytes_of(array[start : start + rows]))

    def _write(self, data: bytes | memoryview) -> None:
        while data:
            if self._lent == SLOTS:
                self._take_back()
            slot = self._slots[self._turn]
            count = min(len(data), len(slot) - self._done)
            slot[self._done : self._done + count] = data[:count]
            data = data[count:]
            self._done += count
            if self._done == len(slot):
                self._hand_over()

    def _hand_over(self) -> None:
        try:
            self.signals.send(self._done.to_bytes(_COUNT_BYTES, "little"), socket.MSG_NOSIGNAL)
        except OSError:
            raise Broken from None
        self._lent += 1
        self._advance()

    def _take_back(self) -> None:
        self._next_packet()
        self._lent -= 1

    def _read_bytes(self, size: int) -> bytes:
        pieces = []
        while size:
            pieces.append(bytes(piece := self._unread(size)))
            size -= len(piece)
            self._mark_read(len(piece))
        return b"".join(pieces)

    def _read_into(self, target: memoryview) -> None:
        while target:
            piece = self._unread(len(target))
            target[: len(piece)] = piece
            target = target[len(piece) :]
            self._mark_read(len(piece))

    def _unread(self, most: int) -> memoryview:
        if not self._filled:
            self._await_slot()
        return self._slots[self._turn][self._done : min(self._done + most, self._filled)]

    def _mark_read(self, count: int) -> None:
        if not self._region[0]:  # What was just copied may have been wiped first.
            raise self.ending()
        self._done += count
        if self._done == self._filled:
            self._filled = 0
            self._advance()
            with suppress(OSError):  # A writer that has gone may have left more to read.
                self.signals.send(_SLOT_IS_FREE, socket.MSG_NOSIGNAL)

    def _await_slot(self) -> None:
        packet = self._next_packet()
        self._filled = int.from_bytes(packet[:_COUNT_BYTES], "little")
        if not self._filled:
            with suppress(DecodeError):
                raise Broken(FrameError.FromString(packet[_COUNT_BYTES:]))
        if not 0 < self._filled <= len(self._slots[0]):
            raise Broken

    def _advance(self) -> None:
        self._turn = (self._turn + 1) % SLOTS
        self._done = 0

    def _next_packet(self) -> bytes:
        seconds = None if self.deadline is None else self.deadline - time.monotonic()
        if seconds is not None and seconds <= 0:
            raise Broken(is_late=True)
        self.signals.settimeout(seconds)
        try:
            packet = self.signals.recv(_LONGEST_PACKET)
        except ConnectionResetError:  # Linux reports it once, ahead of the packets that came first.
            return self._next_packet()
        except OSError as error:
            raise Broken(is_late=isinstance(error, TimeoutError)) from None
        if not packet:
            raise Broken
        return packet


class Link:
    """A region and its two pipes. It is freed with the last reference to it."""

    def __init__(
        self, greeting: Greeting, memory: int, requests: socket.socket, replies: socket.socket
    ) -> None:
        self.greeting = greeting
        size = greeting.slot_bytes
        self._memory = mmap.mmap(memory, region_bytes(size))
        self._region = memoryview(self._memory)
        self.requests = Pipe(requests, self._region, HEADER_BYTES, size)
        self.replies = Pipe(replies, self._region, HEADER_BYTES + SLOTS * size, size)

    @classmethod
    def create(cls, caller: socket.socket, greeting: Greeting) -> "Link":
        """The server's end. It makes all that is shared, and takes no descriptor from a caller."""
        import fcntl  # Windows has none, and still imports this module.

        with ExitStack() as passed:
            memory = os.memfd_create("eigenframe", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
            passed.callback(os.close, memory)
            os.ftruncate(memory, region_bytes(greeting.slot_bytes))
            seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
            fcntl.fcntl(memory, fcntl.F_ADD_SEALS, seals)
            ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            passed.enter_context(theirs)
            link = cls(greeting, memory, caller, ours)
            link._region[0] = 1
            socket.send_fds(caller, [greeting.SerializeToString()], [memory, theirs.fileno()])
        return link

    @classmethod
    def connect(cls, place: str, seconds: float) -> "Link":
        """The caller's end, which is nobody's until it is confirmed. Raises OSError."""
        with ExitStack() as on_failure, ExitStack() as passed:
            requests = on_failure.enter_context(
                socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            )
            requests.settimeout(seconds)
            requests.connect(place)
            packet, descriptors, *_ = socket.recv_fds(requests, _LONGEST_PACKET, 2)
            for descriptor in descriptors:
                passed.callback(os.close, descriptor)
            try:
                memory, replies = descriptors
                signals = socket.socket(fileno=os.dup(replies))
                link = cls(Greeting.FromString(packet), memory, requests, signals)
            except (ValueError, DecodeError):
                raise ConnectionAbortedError("no region was offered") from None
            on_failure.pop_all()
        return link

    def has_ended(self, *, wait: bool = False) -> bool:
        watched = select.poll()
        for pipe in (self.requests, self.replies):
            watched.register(pipe.signals, select.POLLRDHUP)
        return bool(watched.poll(None if wait else 0))

    def end(self, status: FrameError | None = None) -> None:
        """From any thread, at once. It wakes all who wait on the link, in both processes."""
        if status is not None:
            with suppress(OSError):
                packet = bytes(_COUNT_BYTES) + status.SerializeToString()
                self.replies.signals.send(packet, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
        for pipe in (self.replies, self.requests):
            with suppress(OSError):
                pipe.signals.shutdown(socket.SHUT_RDWR)

    def wipe(self) -> None:
        """Frees the region's pages, whoever still has it open."""
        self._region[0] = 0
        self._memory.madvise(mmap.MADV_REMOVE)
