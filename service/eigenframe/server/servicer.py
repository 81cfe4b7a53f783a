"""The calls' handlers, and the one place where an exception becomes a gRPC status."""

import logging
from functools import partial
from typing import Any

import grpc

from eigenframe.contract import InvalidInput
from eigenframe.core.analyses import analyse
from eigenframe.wire.calls import CALLS, SERVICE_NAME, Call

_log = logging.getLogger(__name__)
_LONGEST_DETAILS = 600
"""gRPC drops a status whose trailers are too long, and a message may quote the request."""


def service_handler() -> grpc.GenericRpcHandler:
    handlers: dict[str, Any] = {
        call.method: grpc.unary_unary_rpc_method_handler(partial(_handle, call))
        for call in CALLS.values()
    }
    return grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)


def _handle(call: Call, request: bytes, context: Any) -> bytes:
    try:
        return call.encode_response(analyse(*call.decode_request(request)))
    except InvalidInput as error:
        code, details = grpc.StatusCode.INVALID_ARGUMENT, str(error)[:_LONGEST_DETAILS]
    except Exception:
        _log.exception("%s failed", call.method)
        code, details = grpc.StatusCode.INTERNAL, "the server failed; its log has the details"
    context.set_code(code)
    context.set_details(details)
    return b""
