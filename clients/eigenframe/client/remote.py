"""The back end that calls a server, and the one place where a gRPC status becomes an exception."""

import time
from typing import Any

import grpc

from eigenframe.contract import (
    Cloud,
    DeadlineExceeded,
    EigenframeError,
    InvalidInput,
    ServerError,
    Unavailable,
)
from eigenframe.wire.calls import CALLS, SERVICE_NAME

_RECONNECT_SECONDS = 1.5
"""How long a call waits for a server that is restarting. It exceeds the longest back-off."""
_RETRY_PAUSE_SECONDS = 0.1
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # http_proxy would capture even loopback.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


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
        self._methods: dict[str, Any] = {
            call.method: self._channel.unary_unary(f"/{SERVICE_NAME}/{call.method}")
            for call in CALLS.values()
        }

    def analyse(self, cloud: Cloud, options: Any, timeout: float) -> Any:
        call = CALLS[type(options)]
        reply = self._send(call.method, call.encode_request(cloud, options), timeout)
        return call.decode_response(reply)

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def _send(self, method: str, request: bytes, timeout: float) -> Any:
        """The server keeps no state, so a call that found it away can safely be sent again."""
        started, waited = time.monotonic(), 0.0
        while not self._closed:
            try:
                return self._methods[method](request, timeout=timeout - waited)
            except grpc.RpcError as error:
                waited = time.monotonic() - started + _RETRY_PAUSE_SECONDS
                away = error.code() == grpc.StatusCode.UNAVAILABLE
                if not away or waited + _RETRY_PAUSE_SECONDS > min(timeout, _RECONNECT_SECONDS):
                    raise self._translated(error, timeout) from None
            time.sleep(_RETRY_PAUSE_SECONDS)
        raise Unavailable(f"this client of {self._address} is closed")

    def _translated(self, error: grpc.RpcError, timeout: float) -> EigenframeError:
        match error.code():
            case grpc.StatusCode.INVALID_ARGUMENT:
                return InvalidInput(error.details())
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return DeadlineExceeded(f"no answer from {self._address} within {timeout:g} s")
            case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
                return Unavailable(
                    f"no server answers at {self._address}; is `eigenframe serve` running there? "
                    f"({error.details()})"
                )
        return ServerError(f"{self._address} answered {error.code().name}: {error.details()}")
