"""What carries a call: gRPC, or a link of shared memory."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from eigenframe.wire.parcels import Parcel


class Replies(Protocol):
    def __iter__(self) -> Iterator[Parcel]: ...

    def cancel(self) -> None:
        """From any thread. After the last reply it does nothing."""


class Route(Protocol):
    """For one call. A failure is raised as a grpc.RpcError."""

    room: int
    """Bytes up to which a message is best sent whole, however large it is. 0 for gRPC."""

    def unary(self, method: str, request: Parcel, seconds: float) -> Parcel: ...

    def stream(self, method: str, requests: Iterator[Parcel], seconds: float | None) -> Replies:
        """Another thread takes the requests, which must raise nothing."""


class GrpcRoute:
    room = 0

    def __init__(self, stub: Callable[..., Any]) -> None:
        self._stub = stub

    def unary(self, method: str, request: Parcel, seconds: float) -> Parcel:
        return Parcel(self._stub(method)(request.joined(), seconds))

    def stream(self, method: str, requests: Iterator[Parcel], seconds: float | None) -> Replies:
        stub = self._stub(method, streams=True)
        return _GrpcReplies(stub(map(Parcel.joined, requests), timeout=seconds))


class _GrpcReplies:
    def __init__(self, call: Any) -> None:
        self._call = call

    def __iter__(self) -> Iterator[Parcel]:
        return map(Parcel, self._call)

    def cancel(self) -> None:
        self._call.cancel()
