"""The back end that calls a server."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import grpc
import numpy as np

from eigenframe.client.connection import Connection
from eigenframe.client.remote_feed import RemoteFeed
from eigenframe.client.tls import Tls
from eigenframe.contract import Array, Cloud, FitOptions, Model, Projection
from eigenframe.contract.matrices import Block, Rows, Whole
from eigenframe.v1 import info_pb2, matrices_pb2, stream_pb2
from eigenframe.wire import chunked, matrices
from eigenframe.wire.calls import CALLS
from eigenframe.wire.values import read_fields

Result = TypeVar("Result")

DEFAULT_TIMEOUT = 60.0
_CHUNKED_POINTS = 400_000
_SERVING = b"\x08\x01"
"""grpc.health.v1's reply. Its package would force the newest protobuf on the thin client."""


class Remote:
    def __init__(self, address: str | Sequence[str], tls: Tls | None) -> None:
        self._connection = Connection(address, tls)

    def analyse(self, cloud: Cloud, options: Any, timeout: float | None) -> Any:
        call = CALLS[options.name]
        if len(cloud) + options.further_points() > _CHUNKED_POINTS:
            requests = partial(chunked.requests, cloud, {call.name: options})
            return self._streamed("Chunked", requests, chunked.read_response, timeout)
        request = call.encode_request(cloud, options)
        return call.decode_response(self._unary(call.method, request, timeout))

    def feed(self, analyses: Mapping[str, Any], live: bool, timeout: float | None) -> RemoteFeed:
        return RemoteFeed(self._connection, analyses, live, timeout or DEFAULT_TIMEOUT)

    def fit(self, block: Whole, options: FitOptions, timeout: float | None) -> Model:
        requests = partial(matrices.fit_requests, [block], len(block[0]), options)
        return self._streamed("Fit", requests, _read_model, timeout)

    def fit_blocks(
        self, blocks: Iterable[Block], options: FitOptions, timeout: float | None
    ) -> Model:
        """The blocks cannot be sent twice, so this finds the server first and then tries once."""
        self.info(timeout)
        try:
            return _read_model(
                self._exchange("Fit", matrices.fit_requests(blocks, 0, options), timeout)
            )
        except grpc.RpcError as error:
            raise self._connection.translated(error, timeout) from None

    def project(self, model: Model, rows: Rows, missing: str, timeout: float | None) -> Projection:
        requests = partial(matrices.project_requests, model, rows, missing)
        return self._streamed("Project", requests, matrices.read_projection, timeout)

    def reconstruct(self, model: Model, scores: Array, timeout: float | None) -> Array:
        def read(responses: Iterator[Any]) -> Array:
            return np.concatenate([rows for _, rows in matrices.rows_in(responses, "rows")])

        requests = partial(matrices.reconstruct_requests, model, scores)
        return self._streamed("Reconstruct", requests, read, timeout)

    def info(self, timeout: float | None) -> dict[str, Any]:
        return read_fields(info_pb2.InfoResponse.FromString(self._unary("Info", b"", timeout)))

    def is_serving(self, timeout: float | None) -> bool:
        return self._unary("Check", b"", timeout, service="grpc.health.v1.Health") == _SERVING

    def close(self) -> None:
        self._connection.close()

    def _unary(self, method: str, request: bytes, timeout: float | None, **where: Any) -> bytes:
        reply: bytes = self._connection.retrying(
            lambda seconds: self._connection.stub(method, **where)(request, seconds),
            timeout or DEFAULT_TIMEOUT,
        )
        return reply

    def _streamed(
        self,
        method: str,
        requests: Callable[[], Iterator[Any]],
        read: Callable[[Iterator[Any]], Result],
        timeout: float | None,
    ) -> Result:
        return self._connection.retrying(
            lambda seconds: read(self._exchange(method, requests(), seconds)),
            timeout or DEFAULT_TIMEOUT,
        )

    def _exchange(
        self, method: str, requests: Iterator[Any], timeout: float | None
    ) -> Iterator[Any]:
        failures: list[Exception] = []

        def serialized() -> Iterator[bytes]:
            # gRPC would log an exception from the caller's blocks, and hide it from the caller.
            try:
                for request in requests:
                    yield request.SerializeToString()
            except Exception as error:
                failures.append(error)
                started.wait()
                call.cancel()

        started = threading.Event()
        call = self._connection.stub(method, streams=True)(serialized(), timeout=timeout)
        started.set()
        messages = stream_pb2 if method == "Chunked" else matrices_pb2
        try:
            yield from map(getattr(messages, f"{method}Response").FromString, call)
        except grpc.RpcError as error:
            raise (failures[0] if failures else error) from None
        finally:
            call.cancel()


def _read_model(responses: Iterator[Any]) -> Model:
    return matrices.read_model(iter(list(responses)))[0]
