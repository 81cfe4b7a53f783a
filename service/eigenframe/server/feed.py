"""The Stream call: a feed of frames, each with its reply."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np

from eigenframe.contract import InvalidInput, Overloaded, Unavailable
from eigenframe.contract.analyses import Analyses, after
from eigenframe.server.admission import SHUTTING_DOWN
from eigenframe.server.clouds import COPIES, SENDING_COPIES, analysed, reading_bytes
from eigenframe.server.metrics import Metrics
from eigenframe.server.outcomes import record, status_of
from eigenframe.server.ticket import Gone, Reply, Ticket
from eigenframe.v1 import stream_pb2
from eigenframe.wire.ahead import ReadAhead
from eigenframe.wire.calls import read_analyses, with_results
from eigenframe.wire.clouds import read_cloud
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import parse


@dataclass
class _Frame:
    data: Parcel
    """Carried by the ticket."""
    arrived: float
    refusal: str | None = None
    """Why there was no room for it, if so. `data` then has the header alone."""


def feed(metrics: Metrics, requests: Iterator[Parcel], send: Reply, ticket: Ticket) -> None:
    ticket.on_drain = lambda: ticket.cut_short(Unavailable(SHUTTING_DOWN))
    if (opening := ticket.receive(requests)) is None:
        return
    stream = _Stream(metrics, ticket, opening)
    del opening
    ahead = ReadAhead(stream.frames(requests), stream.dropped if stream.live else None)
    ticket.on_drain = ahead.close
    try:
        ticket.admission.check_open()
        while stream.answer_next(ahead, send):
            ticket.hold(stream.option_bytes())  # They are all that an idle stream holds.
        ticket.check_wanted()
        ticket.admission.check_open()
    finally:
        ahead.close()


class _Stream:
    def __init__(self, metrics: Metrics, ticket: Ticket, opening: Parcel) -> None:
        self._metrics = metrics
        self._ticket = ticket
        settings, _ = opening.request(stream_pb2.StreamRequest)
        self.live: bool = settings.live
        self._analyses: Analyses = read_analyses(settings.analyses)
        ticket.patient = not self.live
        ticket.hold(self.option_bytes())
        self._last_size = len(opening)
        self._first = [self._arrival(opening)]

    def option_bytes(self) -> int:
        values = (value for options in self._analyses.values() for value in vars(options).values())
        return sum(value.nbytes for value in values if isinstance(value, np.ndarray))

    def frames(self, requests: Iterator[Parcel]) -> Iterator[_Frame]:
        """No name here refers to a frame while the next is awaited."""
        yield self._first.pop()
        yield from iter(lambda: self._receive(requests), None)

    def dropped(self, frame: _Frame) -> Parcel:
        response = stream_pb2.StreamResponse(dropped=True)
        _copy_header(frame.data, response.header)
        note = Parcel.of(response)
        self._ticket.carry(len(note) - len(frame.data))
        return note

    def answer_next(self, ahead: ReadAhead[_Frame, Parcel], send: Reply) -> bool:
        """False at the end of the feed."""
        if (taken := ahead.take()) is None:
            return False
        overtaken, frame = taken
        self._metrics.frames.inc(len(overtaken) + 1)
        self._metrics.dropped.inc(len(overtaken))
        while overtaken:
            self._ticket.send(send, overtaken[0])
            self._ticket.carry(-len(overtaken.pop(0)))
        reply = self._answer(frame)
        self._ticket.hold_at_most(self.option_bytes() + SENDING_COPIES * len(reply))
        self._ticket.send(send, reply)
        return True

    def _receive(self, requests: Iterator[Parcel]) -> _Frame | None:
        if (data := self._ticket.receive(requests, self._last_size, feed=True)) is None:
            return None
        self._last_size = len(data)
        return self._arrival(data)

    def _arrival(self, data: Parcel) -> _Frame:
        frame = _Frame(data, time.perf_counter())
        try:
            self._ticket.carry(len(data))
        except Overloaded as error:
            if not self.live:
                raise
            bare = stream_pb2.StreamRequest()
            _copy_header(data, bare.cloud.header)
            frame.data = Parcel.of(bare)
            frame.refusal = str(error)
            self._ticket.carry(len(frame.data))
        return frame

    def _answer(self, frame: _Frame) -> Parcel:
        response = stream_pb2.StreamResponse()
        failure = None
        self._ticket.points = 0
        try:
            results = self._analyse(frame, response)
            reply = self._ticket.ready_to_send(with_results(response, results))
            self._analyses = after(results, self._analyses)
        except (Gone, grpc.RpcError):
            raise
        except Exception as error:
            if isinstance(error, Overloaded) and not self.live:
                raise  # A replay must lose no frame, so its caller is told to send it again.
            failure = status_of("Stream", error)
            response.error.code = failure[0].value[0]
            response.error.message = failure[1]
            if not response.HasField("header"):
                _copy_header(frame.data, response.header)
            reply = Parcel.of(response)
        finally:
            self._discard(frame)
        record(self._metrics, "Stream", failure, frame.arrived, self._ticket.points)
        return reply

    def _analyse(self, frame: _Frame, response: Any) -> dict[str, Any]:
        if frame.refusal:
            raise Overloaded(frame.refusal)
        size = len(frame.data)
        hold = self._ticket.hold if self.live else self._ticket.hold_patiently
        hold(self.option_bytes() + reading_bytes(frame.data) - size)  # One copy is carried.
        request, bulk = frame.data.request(stream_pb2.StreamRequest)
        response.header.CopyFrom(request.cloud.header)
        self._discard(frame)
        cloud = read_cloud(request, bulk.get("cloud"))
        del request, bulk
        return analysed(cloud, self._analyses, self._ticket, size, COPIES, not self.live)

    def _discard(self, frame: _Frame) -> None:
        if size := len(frame.data):
            frame.data = Parcel(b"")
            self._ticket.carry(-size)


def _copy_header(request: Parcel, header: Any) -> None:
    with suppress(InvalidInput):
        header.CopyFrom(parse(stream_pb2.StreamRequest, request.encoding).cloud.header)
