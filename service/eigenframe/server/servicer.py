"""The service's methods, each wrapped in admission, cancellation and error translation."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any

import grpc

from eigenframe.core.pool import thread_count, watcher
from eigenframe.server import clouds, matrices
from eigenframe.server.admission import Admission
from eigenframe.server.feed import feed
from eigenframe.server.grpc_private import Send, on_pool, pushing
from eigenframe.server.lobby import Lobby, only_request
from eigenframe.server.metrics import Metrics
from eigenframe.server.outcomes import fail, record
from eigenframe.server.regions import Regions
from eigenframe.server.shared_call import SharedCall
from eigenframe.server.ticket import Reply, Ticket
from eigenframe.v1 import info_pb2
from eigenframe.v1.shared_memory_pb2 import ConfirmRegionRequest, ConfirmRegionResponse
from eigenframe.wire.calls import CALLS, SERVICE_NAME, Call
from eigenframe.wire.parcels import Parcel

Handler = Callable[[Iterator[Parcel], Reply, Ticket], Parcel | None]
"""It sends its replies, or returns the only one."""
Exchange = Callable[[Iterator[Parcel], Ticket], Iterator[Parcel]]

_SPARE_THREADS = 32
"""Beyond the calls that may be open, so that there is always one to turn a caller away."""
_EXCHANGES: dict[str, Exchange] = {
    "Chunked": clouds.in_chunks,
    "Fit": matrices.fit,
    "Project": matrices.project,
    "Reconstruct": matrices.reconstruct,
}


class Servicer:
    def __init__(
        self, admission: Admission, metrics: Metrics, lobby: Lobby, regions: Regions
    ) -> None:
        self._admission = admission
        self._metrics = metrics
        self._lobby = lobby
        self._regions = regions
        limits = admission.limits.values
        self.pool = ThreadPoolExecutor(limits["max_calls"] + _SPARE_THREADS, "eigenframe-call")
        self._about = info_pb2.InfoResponse(
            version=version("eigenframe"), threads=thread_count(), **limits
        ).SerializeToString()
        self._unary: dict[str, Handler] = {c.method: partial(_whole, c) for c in CALLS.values()}
        self._streams: dict[str, Handler] = {
            n: partial(_exchange, e) for n, e in _EXCHANGES.items()
        }
        self._streams["Stream"] = partial(feed, metrics)
        self._handlers = self._unary | self._streams

    def handler(self) -> grpc.GenericRpcHandler:
        # Taking a unary call as a stream of one lets admission see it before its message comes.
        methods: dict[str, Any] = {
            name: grpc.stream_unary_rpc_method_handler(partial(self._grpc_unary, name))
            for name in self._unary
        }
        for name in self._streams:
            behaviour = pushing(self.pool, partial(self._grpc_stream, name))
            methods[name] = grpc.stream_stream_rpc_method_handler(behaviour)
        for name, answer in {"Info": self._info, "ConfirmRegion": self._confirm_region}.items():
            methods[name] = grpc.stream_unary_rpc_method_handler(on_pool(self._lobby.pool, answer))
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def answer_shared(self, method: str, call: SharedCall) -> Parcel | None:
        if method not in self._handlers:
            call.set_code(grpc.StatusCode.UNIMPLEMENTED)
            return None
        return self._admitted(method, call.requests(), call, call.send)

    def _info(self, requests: Iterator[bytes], context: Any) -> bytes:
        with self._lobby.visit("Info", context):
            only_request(info_pb2.InfoRequest, requests)
        return self._about

    def _confirm_region(self, requests: Iterator[bytes], context: Any) -> bytes:
        response = ConfirmRegionResponse()
        with self._lobby.visit("ConfirmRegion", context):
            response.confirmed = self._regions.confirm(only_request(ConfirmRegionRequest, requests))
        return response.SerializeToString()

    def _grpc_unary(self, method: str, requests: Iterator[bytes], context: Any) -> bytes:
        reply = self._admitted(method, map(Parcel, requests), context, lambda _: None)
        return b"" if reply is None else reply.joined()

    def _grpc_stream(
        self, method: str, requests: Iterator[bytes], context: Any, send: Send
    ) -> None:
        self._admitted(method, map(Parcel, requests), context, lambda reply: send(reply.joined()))
        send(None)

    def _admitted(
        self, method: str, requests: Iterator[Parcel], context: Any, send: Reply
    ) -> Parcel | None:
        started = time.perf_counter()
        ticket = failure = None
        try:
            ticket = self._admission.open(context)
            watcher.set(ticket.watch)
            return self._handlers[method](requests, send, ticket)
        except Exception as error:
            failure = fail(method, context, error, ticket.cut_short_by if ticket else None)
            return None
        finally:
            watcher.set(None)
            if ticket:
                ticket.on_handler_end()
            self._metrics.count_call(method)
            if method != "Stream" or (failure and failure[0] != grpc.StatusCode.CANCELLED):
                record(self._metrics, method, failure, started, ticket.points if ticket else 0)


def _whole(call: Call, requests: Iterator[Parcel], _: Reply, ticket: Ticket) -> Parcel:
    return clouds.whole(call, requests, ticket)


def _exchange(exchange: Exchange, requests: Iterator[Parcel], send: Reply, ticket: Ticket) -> None:
    for response in exchange(_counted(requests, ticket), ticket):
        ticket.send(send, response)


def _counted(requests: Iterator[Parcel], ticket: Ticket) -> Iterator[Parcel]:
    """The first message stays counted to the end, and each later one until the next has come."""
    last_size = None
    replaced = 0
    while (request := ticket.receive(requests, last_size)) is not None:
        size = clouds.reading_bytes(request)
        ticket.carry(size - replaced)
        replaced = 0 if last_size is None else size
        last_size = len(request)
        yield request
        ticket.rest()
