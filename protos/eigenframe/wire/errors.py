"""Exceptions as gRPC statuses and back, for calls and for the frames of a stream alike."""

from grpc import StatusCode

from eigenframe.contract import (
    DeadlineExceeded,
    EigenframeError,
    InvalidInput,
    Overloaded,
    ServerError,
    TooLarge,
    Unavailable,
)

OUR_STATUS = ("eigenframe-status", "1")
"""Trailing metadata that tells the server's own refusals from those of gRPC or a proxy."""
_CODES: dict[type[EigenframeError], StatusCode] = {
    TooLarge: StatusCode.RESOURCE_EXHAUSTED,
    InvalidInput: StatusCode.INVALID_ARGUMENT,
    Unavailable: StatusCode.UNAVAILABLE,
    DeadlineExceeded: StatusCode.DEADLINE_EXCEEDED,
    ServerError: StatusCode.INTERNAL,
}
_KINDS = {code: kind for kind, code in _CODES.items()}
_BY_NUMBER = {code.value[0]: code for code in StatusCode}
_OVERLOADED = "overloaded: "
_LONGEST_DETAILS = 600
"""gRPC drops a status whose trailers are too long, and a message may quote the request."""


def as_status(error: EigenframeError) -> tuple[StatusCode, str]:
    if isinstance(error, Overloaded):
        return StatusCode.UNAVAILABLE, f"{_OVERLOADED}{error}"
    code = next((c for kind, c in _CODES.items() if isinstance(error, kind)), StatusCode.INTERNAL)
    return code, str(error)[:_LONGEST_DETAILS]


def code_of(number: int) -> StatusCode:
    return _BY_NUMBER.get(number, StatusCode.UNKNOWN)


def from_status(number: int, details: str) -> EigenframeError:
    code = code_of(number)
    if code == StatusCode.UNAVAILABLE and details.startswith(_OVERLOADED):
        return Overloaded(details.removeprefix(_OVERLOADED))
    return _KINDS[code](details) if code in _KINDS else ServerError(f"{code.name}: {details}")
