"""The back end that calls a server, and the one place where a gRPC status becomes an exception."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
import numpy as np

from eigenframe.contract import (
    Array,
    Cloud,
    DeadlineExceeded,
    EigenframeError,
    FitOptions,
    InvalidInput,
    Model,
    Projection,
    ServerError,
    Unavailable,
)
from eigenframe.contract.matrices import Block
from eigenframe.v1 import matrices_pb2
from eigenframe.wire import matrices
from eigenframe.wire.calls import CALLS, SERVICE_NAME

_RECONNECT_SECONDS = 1.5
"""How long a call waits for a server that is restarting. It exceeds the longest back-off."""
_RETRY_PAUSE_SECONDS = 0.1
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_HEALTH_SECONDS = 30.0
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # http_proxy would capture even loopback.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


def _path(method: str) -> str:
    return f"/{SERVICE_NAME}/{method}"


class Remote:
    def __init__(self, address: str) -> None:
        if (
            not isinstance(address, str)
            or ":" not in address
            or address.startswith(("http://", "https://"))
        ):
            raise InvalidInput(f"the address must be HOST:PORT or unix:PATH, got {address!r}")
        self._address = address
        self._closed = False
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        paths = [_HEALTH_CHECK, *(_path(call.method) for call in CALLS.values())]
        self._methods: dict[str, Any] = {path: self._channel.unary_unary(path) for path in paths}

    def analyse(self, cloud: Cloud, options: Any, timeout: float) -> Any:
        call = CALLS[type(options)]
        reply = self._send(_path(call.method), call.encode_request(cloud, options), timeout)
        return call.decode_response(reply)

    def fit(self, block: Block, options: FitOptions, timeout: float) -> Model:
        return self._fit(matrices.fit_requests([block], len(block[0]), options), timeout)

    def fit_blocks(
        self, blocks: Iterable[Block], options: FitOptions, timeout: float | None
    ) -> Model:
        return self._fit(matrices.fit_requests(blocks, 0, options), timeout)

    def project(self, model: Model, rows: Array, missing: str, timeout: float) -> Projection:
        requests = matrices.project_requests(model, rows, missing)
        return matrices.read_projection(self._exchange("Project", requests, timeout))

    def reconstruct(self, model: Model, scores: Array, timeout: float) -> Array:
        responses = self._exchange(
            "Reconstruct", matrices.reconstruct_requests(model, scores), timeout
        )
        return np.concatenate([rows for _, rows in matrices.rows_in(responses, "rows")])

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def _fit(self, requests: Iterator[Any], timeout: float | None) -> Model:
        return matrices.read_model(iter(list(self._exchange("Fit", requests, timeout))))[0]

    def _exchange(
        self, method: str, requests: Iterator[Any], timeout: float | None
    ) -> Iterator[Any]:
        """A stream's requests cannot be sent twice, so a health check finds the server first."""
        self._send(_HEALTH_CHECK, b"", timeout or _HEALTH_SECONDS)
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
        stub: Any = self._channel.stream_stream(_path(method))
        call = stub(serialized(), timeout=timeout)
        started.set()
        try:
            yield from map(getattr(matrices_pb2, f"{method}Response").FromString, call)
        except grpc.RpcError as error:
            raise (failures[0] if failures else self._translated(error, timeout)) from None
        finally:
            call.cancel()

    def _send(self, path: str, request: bytes, timeout: float) -> Any:
        """The server keeps no state, so a call that found it away can safely be sent again."""
        started, waited = time.monotonic(), 0.0
        while not self._closed:
            try:
                return self._methods[path](request, timeout=timeout - waited)
            except grpc.RpcError as error:
                waited = time.monotonic() - started + _RETRY_PAUSE_SECONDS
                away = error.code() == grpc.StatusCode.UNAVAILABLE
                if not away or waited + _RETRY_PAUSE_SECONDS > min(timeout, _RECONNECT_SECONDS):
                    raise self._translated(error, timeout) from None
            time.sleep(_RETRY_PAUSE_SECONDS)
        raise Unavailable(f"this client of {self._address} is closed")

    def _translated(self, error: grpc.RpcError, timeout: float | None) -> EigenframeError:
        match error.code():
            case grpc.StatusCode.INVALID_ARGUMENT:
                return InvalidInput(error.details())
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return DeadlineExceeded(
                    f"no answer from {self._address} within the timeout of {timeout} s"
                )
            case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
                return Unavailable(
                    f"no server answers at {self._address}; is `eigenframe serve` running there? "
                    f"({error.details()})"
                )
        return ServerError(f"{self._address} answered {error.code().name}: {error.details()}")
