"""The service's methods, each wrapped in admission, cancellation and error translation."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any

import grpc

from eigenframe.contract import InvalidInput
from eigenframe.core.pool import thread_count, watcher
from eigenframe.server import clouds, matrices
from eigenframe.server.admission import Admission, Ticket
from eigenframe.server.metrics import Metrics
from eigenframe.server.outcomes import record, status_of
from eigenframe.v1 import info_pb2, matrices_pb2, stream_pb2
from eigenframe.wire.calls import CALLS, SERVICE_NAME, Call
from eigenframe.wire.values import parse

Handler = Callable[[Iterator[Any], Ticket], Iterator[Any]]

_SPARE_THREADS = 32
"""Beyond the calls that may be open, so that there is always one to turn a caller away."""
_EXCHANGES: dict[str, tuple[Handler, Any]] = {
    "Chunked": (clouds.in_chunks, stream_pb2.ChunkedRequest),
    "Fit": (matrices.fit, matrices_pb2.FitRequest),
    "Project": (matrices.project, matrices_pb2.ProjectRequest),
    "Reconstruct": (matrices.reconstruct, matrices_pb2.ReconstructRequest),
}


def on_pool(pool: ThreadPoolExecutor, behaviour: Callable[..., Any], *arguments: Any) -> Any:
    """Keeps the behaviour off the server's default threads, which health checks need."""
    bound: Any = partial(behaviour, *arguments)
    bound.experimental_thread_pool = pool
    return bound


class Servicer:
    def __init__(self, admission: Admission, metrics: Metrics) -> None:
        self._admission, self._metrics = admission, metrics

    def handler(self) -> grpc.GenericRpcHandler:
        limits = self._admission.limits.values
        pool = ThreadPoolExecutor(limits["max_calls"] + _SPARE_THREADS, "eigenframe-call")
        # Taking a unary call as a stream of one lets admission see it before its message comes.
        methods: dict[str, Any] = {
            call.method: grpc.stream_unary_rpc_method_handler(on_pool(pool, self._unary, call))
            for call in CALLS.values()
        }
        streams: dict[str, Handler] = {n: partial(_exchange, *e) for n, e in _EXCHANGES.items()}
        streams["Stream"] = partial(clouds.feed, self._metrics)
        for name, handler in streams.items():
            behaviour = on_pool(pool, self._streaming, name, handler)
            methods[name] = grpc.stream_stream_rpc_method_handler(behaviour)
        info = info_pb2.InfoResponse(
            version=version("eigenframe"), threads=thread_count(), **limits
        )
        methods["Info"] = grpc.unary_unary_rpc_method_handler(lambda *_: info.SerializeToString())
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def _unary(self, call: Call, requests: Iterator[bytes], context: Any) -> bytes:
        return b"".join(self._streaming(call.method, partial(_whole, call), requests, context))

    def _streaming(
        self, method: str, handler: Handler, requests: Iterator[bytes], context: Any
    ) -> Iterator[bytes]:
        started, ticket, failure = time.perf_counter(), None, None
        try:
            ticket = self._admission.open(context)
            watcher.set(ticket.watch)
            for reply in handler(requests, ticket):
                ticket.rest()
                yield reply
        except Exception as error:
            failure = status_of(method, error)
            context.set_code(failure[0])
            context.set_details(failure[1])
        finally:
            watcher.set(None)
            if ticket:
                ticket.on_handler_end()
            self._metrics.count_call(method)
            if method != "Stream" or (failure and failure[0] != grpc.StatusCode.CANCELLED):
                record(self._metrics, method, failure, started, ticket.points if ticket else 0)


def _whole(call: Call, requests: Iterator[bytes], ticket: Ticket) -> Iterator[bytes]:
    if (request := next(requests, None)) is None:
        raise InvalidInput("the call has no message")
    yield clouds.whole(call, request, ticket)


def _exchange(
    handler: Handler, kind: Any, requests: Iterator[bytes], ticket: Ticket
) -> Iterator[bytes]:
    def parsed() -> Iterator[Any]:
        for request in requests:
            yield parse(kind, request)
            ticket.rest()
        ticket.watch()  # A caller that has gone must not look like one that has finished.

    for response in handler(parsed(), ticket):
        yield response.SerializeToString()
