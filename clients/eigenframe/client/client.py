"""One interface over two back ends, with the same results and errors from both."""

from collections.abc import AsyncIterable, Iterable, Mapping
from numbers import Integral
from typing import Any

from eigenframe.client.cloud_methods import CloudMethods
from eigenframe.client.matrix_methods import MatrixMethods
from eigenframe.client.stream import Stream
from eigenframe.contract import InvalidInput
from eigenframe.contract.analyses import Analyses, declared_analyses

_STREAMED_BY_DEFAULT = ("normals", "axes")


class Client(CloudMethods, MatrixMethods):
    """Computes in this process, or on a server. Threads may share one client.

    Args:
        address: The server, as "HOST:PORT" or "unix:PATH". Calls are spread over a list of them,
            or over a name that has several. With none, it computes in this process.
        timeout: Seconds that a call may take. By default 60 on a server, and no limit here.
        tls: How to secure the connection. By default it is not.
        shared_memory: Let it carry calls where the server proves to be on this machine. If False,
            gRPC always does.
    """

    def stream(
        self,
        frames: Iterable[Any] | AsyncIterable[Any],
        *,
        live: bool = False,
        in_flight: int = 2,
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
        **analyses: bool | Mapping[str, Any],
    ) -> Stream:
        """A `Frame` for each cloud of a feed, in order. Each pose continues the last.

        Args:
            frames: Clouds, in any form that the other methods take. They may be asynchronous.
            live: Drop a waiting frame when a newer one comes. Otherwise the source is held back.
            in_flight: The most frames that are under way at once.
            keep_zeros: For each analysis that does not set its own.
            keep_withheld: The same.
            timeout: Seconds that each frame may take. By default the client's.
            analyses: Named as the methods are, each True or a dictionary of its options, as
                `normals={"k": 20}, axes=True`. By default, normals and axes.

        Returns:
            A `Stream`, for `for` or `async for`.
        """
        if not isinstance(frames, Iterable | AsyncIterable) or isinstance(frames, str):
            raise InvalidInput(f"frames must be an iterable of clouds, got {type(frames).__name__}")
        if not (isinstance(in_flight, Integral) and in_flight >= 1):
            raise InvalidInput(f"in_flight must be a positive integer, got {in_flight!r}")
        options = _options_of(analyses, {"keep_zeros": keep_zeros, "keep_withheld": keep_withheld})
        feed = self._backend.feed(options, bool(live), self._seconds(timeout))
        return Stream(frames, feed, live=bool(live), in_flight=in_flight)

    def info(self, *, timeout: float | None = None) -> dict[str, Any]:
        """The back end's `version` and `threads`, and a server's limits, by their settings' names.

        Args:
            timeout: Seconds that the call may take. By default the client's.
        """
        return self._backend.info(self._seconds(timeout))

    def is_serving(self, *, timeout: float | None = None) -> bool:
        """False while the server starts or stops. An error if none answers.

        Args:
            timeout: Seconds that the call may take. By default the client's.
        """
        return self._backend.is_serving(self._seconds(timeout))

    def close(self) -> None:
        """End the connection, and with it any call that is under way."""
        self._backend.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _options_of(named: Mapping[str, Any], common: Mapping[str, Any]) -> Analyses:
    known = declared_analyses()
    asked = {name: given for name, given in named.items() if given is not False}
    asked = asked or {name: True for name in _STREAMED_BY_DEFAULT if name not in named}
    if not asked:
        raise InvalidInput(f"name at least one analysis of {list(known)}")
    analyses = {}
    for name, given in asked.items():
        if name not in known or not (given is True or isinstance(given, Mapping)):
            raise InvalidInput(
                f"a stream takes {list(known)}, each True or a dictionary of its options, "
                f"as normals={{'k': 20}}; got {name}={given!r}"
            )
        analyses[name] = known[name].of({**common, **({} if given is True else given)})
        analyses[name].require_fit_for_any_cloud()
    if len({options.keep_withheld for options in analyses.values()}) > 1:
        # Withheld points are made NaN before the frame is sent, once for all of its analyses.
        raise InvalidInput("keep_withheld must be the same for every analysis of a stream")
    return analyses
