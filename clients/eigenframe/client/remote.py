"""The back end that calls a server."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import grpc
import numpy as np

from eigenframe.client.connection import Connection
from eigenframe.client.remote_feed import RemoteFeed
from eigenframe.client.routes import Route
from eigenframe.client.tls import Tls
from eigenframe.contract import Array, Cloud, FitOptions, Model, Projection
from eigenframe.contract.matrices import Block
from eigenframe.v1 import info_pb2, matrices_pb2, stream_pb2
from eigenframe.wire import chunked, matrices
from eigenframe.wire.calls import CALLS
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import read_fields

DEFAULT_TIMEOUT = 60.0
_SERVING = b"\x08\x01"
"""grpc.health.v1's reply. Its package would force the newest protobuf on the thin client."""


class Remote:
    def __init__(self, address: str | Sequence[str], tls: Tls | None, shared_memory: bool) -> None:
        self._connection = Connection(address, tls, shared_memory)

    def analyse(self, cloud: Cloud, options: Any, timeout: float | None) -> Any:
        call = CALLS[options.name]

        def attempt(route: Route, seconds: float) -> Any:
            if route.room or not chunked.is_large(cloud, options):
                request = call.encode_request(cloud, options)
                return call.decode_response(route.unary(call.method, request, seconds))
            requests = map(Parcel.of, chunked.requests(cloud, {call.name: options}))
            replies = _exchange(route, "Chunked", requests, seconds)
            parse = stream_pb2.ChunkedResponse.FromString
            return chunked.read_response(parse(reply.encoding) for reply in replies)

        return self._connection.retrying(attempt, timeout or DEFAULT_TIMEOUT)

    def feed(self, analyses: Mapping[str, Any], live: bool, timeout: float | None) -> RemoteFeed:
        return RemoteFeed(self._connection, analyses, live, timeout or DEFAULT_TIMEOUT)

    def fit(self, block: Block, options: FitOptions, timeout: float | None) -> Model:
        def attempt(route: Route, seconds: float) -> Model:
            requests = matrices.fit_requests([block], len(block[0]), options, route.room)
            return _read_model(_on_matrices(route, "Fit", requests, seconds))

        return self._connection.retrying(attempt, timeout or DEFAULT_TIMEOUT)

    def fit_blocks(
        self, blocks: Iterable[Block], options: FitOptions, timeout: float | None
    ) -> Model:
        """The blocks cannot be sent twice, so this finds the server first and then tries once."""
        self.info(timeout)
        route = self._connection.route(timeout or DEFAULT_TIMEOUT)
        requests = matrices.fit_requests(blocks, 0, options)
        try:
            return _read_model(_on_matrices(route, "Fit", requests, timeout))
        except grpc.RpcError as error:
            raise self._connection.translated(error, timeout) from None

    def project(self, model: Model, rows: Array, missing: str, timeout: float | None) -> Projection:
        def attempt(route: Route, seconds: float) -> Projection:
            requests = matrices.project_requests(model, rows, missing)
            return matrices.read_projection(_on_matrices(route, "Project", requests, seconds))

        return self._connection.retrying(attempt, timeout or DEFAULT_TIMEOUT)

    def reconstruct(self, model: Model, scores: Array, timeout: float | None) -> Array:
        def attempt(route: Route, seconds: float) -> Array:
            requests = matrices.reconstruct_requests(model, scores)
            responses = _on_matrices(route, "Reconstruct", requests, seconds)
            return np.concatenate([rows for _, rows in matrices.rows_in(responses, "rows")])

        return self._connection.retrying(attempt, timeout or DEFAULT_TIMEOUT)

    def info(self, timeout: float | None) -> dict[str, Any]:
        return read_fields(info_pb2.InfoResponse.FromString(self._ask("Info", timeout)))

    def is_serving(self, timeout: float | None) -> bool:
        return self._ask("Check", timeout, service="grpc.health.v1.Health") == _SERVING

    def close(self) -> None:
        self._connection.close()

    def _ask(self, method: str, timeout: float | None, **where: Any) -> bytes:
        """A call with an empty request."""
        reply: bytes = self._connection.retrying(
            lambda _, seconds: self._connection.stub(method, **where)(b"", seconds),
            timeout or DEFAULT_TIMEOUT,
            may_share=False,
        )
        return reply


def _on_matrices(
    route: Route, method: str, requests: Iterator[Parcel], timeout: float | None
) -> Iterator[matrices.Opened]:
    kind = getattr(matrices_pb2, f"{method}Response")
    return (reply.reply(kind) for reply in _exchange(route, method, requests, timeout))


def _exchange(
    route: Route, method: str, requests: Iterator[Parcel], timeout: float | None
) -> Iterator[Parcel]:
    failures: list[Exception] = []

    def guarded() -> Iterator[Parcel]:
        # gRPC would log an exception from the caller's blocks, and hide it from the caller.
        try:
            yield from requests
        except Exception as error:
            failures.append(error)
            started.wait()
            call.cancel()

    started = threading.Event()
    call = route.stream(method, guarded(), timeout)
    started.set()
    try:
        yield from call
    except grpc.RpcError as error:
        raise (failures[0] if failures else error) from None
    finally:
        call.cancel()


def _read_model(responses: Iterator[matrices.Opened]) -> Model:
    return matrices.read_model(iter(list(responses)))[0]
