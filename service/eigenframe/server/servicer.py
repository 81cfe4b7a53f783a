"""The calls' handlers, and the one place where an exception becomes a gRPC status."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc

from eigenframe.contract import InvalidInput
from eigenframe.core.analyses import analyse
from eigenframe.server import matrices
from eigenframe.wire.calls import CALLS, SERVICE_NAME, Call
from eigenframe.wire.values import parse

_log = logging.getLogger(__name__)
_LONGEST_DETAILS = 600
"""gRPC drops a status whose trailers are too long, and a message may quote the request."""


def service_handler() -> grpc.GenericRpcHandler:
    handlers: dict[str, Any] = {
        call.method: grpc.unary_unary_rpc_method_handler(partial(_handle, call))
        for call in CALLS.values()
    }
    for method in matrices.HANDLERS:
        handlers[method] = grpc.stream_stream_rpc_method_handler(partial(_handle_stream, method))
    return grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)


def _handle(call: Call, request: bytes, context: Any) -> bytes:
    with _as_status(call.method, context):
        return call.encode_response(analyse(*call.decode_request(request)))
    return b""


def _handle_stream(method: str, requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
    handler, kind = matrices.HANDLERS[method]
    with _as_status(method, context):
        for response in handler(parse(kind, request) for request in requests):
            yield response.SerializeToString()


@contextmanager
def _as_status(method: str, context: Any) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError:
        pass  # The caller has gone.
    except InvalidInput as error:
        context.set_code(grpc.StatusCode.INVALID_ARGUMENT)
        context.set_details(str(error)[:_LONGEST_DETAILS])
    except Exception:
        _log.exception("%s failed", method)
        context.set_code(grpc.StatusCode.INTERNAL)
        context.set_details("the server failed; its log has the details")
