"""Frames through a server's stream, which is opened again whenever it breaks."""

import threading
from collections import deque
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

import grpc
import numpy as np

from eigenframe.client.connection import RECONNECT_SECONDS, Connection, Retries
from eigenframe.client.stream import needed_fields
from eigenframe.contract import (
    DeadlineExceeded,
    EigenframeError,
    Frame,
    TooLarge,
    TransportError,
    Unavailable,
    as_cloud,
)
from eigenframe.contract.analyses import Analyses, after
from eigenframe.v1 import stream_pb2
from eigenframe.wire.calls import results_in, write_analyses
from eigenframe.wire.clouds import forward, write_cloud
from eigenframe.wire.counts import check_counts
from eigenframe.wire.errors import from_status
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import Bulk, packed


@dataclass
class _Sent:
    request: Parcel
    failure: EigenframeError | None = None


class _Link:
    """One call of Stream."""

    def __init__(self, connection: Connection, settings: bytes, timeout: float) -> None:
        self._connection = connection
        self._settings = settings
        self._requests: SimpleQueue[Parcel | None] = SimpleQueue()
        self._replies: SimpleQueue[Parcel | EigenframeError] = SimpleQueue()
        self.broken = False
        self._call = connection.route(timeout).stream(
            "Stream", iter(self._requests.get, None), None
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, request: Parcel) -> None:
        # Serialised messages merge when they are joined.
        self._requests.put(replace(request, encoding=self._settings + request.encoding))
        self._settings = b""

    def receive(self, timeout: float) -> Parcel | EigenframeError:
        try:
            return self._replies.get(timeout=timeout)
        except Empty:
            return self._connection.late(timeout)

    def close(self) -> None:
        self._call.cancel()
        self._requests.put(None)

    def _listen(self) -> None:
        ending: EigenframeError = Unavailable(f"{self._connection.address} ended the stream")
        try:
            for reply in self._call:
                self._replies.put(reply)
        except grpc.RpcError as error:
            ending = self._connection.translated(error, None)
        self.broken = True
        self._replies.put(ending)


class RemoteFeed:
    def __init__(
        self, connection: Connection, analyses: Analyses, live: bool, timeout: float
    ) -> None:
        self._connection = connection
        self.analyses = analyses
        self._live = live
        self._timeout = timeout
        self._patience = RECONNECT_SECONDS
        self._lock = threading.Lock()
        self._unanswered: deque[_Sent] = deque()
        self._link: _Link | None = None
        self._closed = False

    def prepare(self, source: Any) -> Parcel:
        request = stream_pb2.StreamRequest()
        bulk = Bulk()
        if hasattr(source, "point_step"):
            forward(request.cloud, source, bulk)
        else:
            cloud = as_cloud(source)
            write_cloud(request.cloud, cloud, needed_fields(cloud, self.analyses), bulk)
            bulk["cloud"] = np.frombuffer(packed(bulk["cloud"]), np.uint8)
        parcel = Parcel.of(request, bulk)
        check_counts(request.DESCRIPTOR, parcel.encoding)  # As a stream's first, it would end it.
        return parcel

    def send(self, request: Parcel) -> None:
        with self._lock:
            if self._link and self._link.broken and not self._unanswered:
                self._hang_up()
            self._open_link().send(request)
            self._unanswered.append(_Sent(request))

    def receive(self) -> Frame:
        oldest = self._unanswered[0]
        retries = Retries(self._connection, self._timeout, self._patience)
        while oldest.failure is None:
            with self._lock:
                link = self._open_link()
            if isinstance(reply := link.receive(self._timeout), Parcel):
                frame = self._read(*reply.reply(stream_pb2.StreamResponse))
                break
            self._recover(reply, retries)
        else:
            frame = Frame(error=oldest.failure)
        with self._lock:
            self._unanswered.popleft()
        return frame

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._hang_up()

    def _read(self, response: Any, bulk: Bulk) -> Frame:
        self._patience = self._timeout  # A server that has answered once is worth waiting for.
        if response.HasField("error"):
            return Frame(error=from_status(response.error.code, response.error.message))
        results = results_in(response, bulk)
        self.analyses = after(results, self.analyses)
        return Frame(dropped=response.dropped, results=results)

    def _recover(self, error: EigenframeError, retries: Retries) -> None:
        """Give up the frames that cannot be saved. The next link sends the others again."""
        with self._lock:
            self._hang_up()
            waiting = [sent for sent in self._unanswered if sent.failure is None]
            lost = []
            if isinstance(error, DeadlineExceeded):
                lost = waiting[:1]
            elif isinstance(error, TooLarge):
                lost = [max(waiting, key=lambda sent: len(sent.request))]
            elif isinstance(error, TransportError) and self._live:
                lost = waiting
            for sent in lost:
                sent.failure = error
        if not lost:
            retries.pause_or_raise(error)

    def _open_link(self) -> _Link:
        if self._closed:
            raise Unavailable("the stream is closed")
        if self._link is None:
            settings = stream_pb2.StreamRequest(live=self._live)
            write_analyses(settings.analyses, self.analyses)
            self._link = _Link(self._connection, settings.SerializeToString(), self._timeout)
            for sent in self._unanswered:
                if sent.failure is None:
                    self._link.send(sent.request)
        return self._link

    def _hang_up(self) -> None:
        if self._link:
            self._link.close()
        self._link = None
