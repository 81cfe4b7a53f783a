"""One interface over two back ends, with the same results and errors from both."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any, Protocol, cast

from eigenframe.contract import (
    Axes,
    AxesOptions,
    Cloud,
    InvalidInput,
    Normals,
    NormalsOptions,
    as_cloud,
)


class Backend(Protocol):
    def analyse(self, cloud: Cloud, options: Any, timeout: float) -> Any: ...

    def close(self) -> None: ...


class Client:
    """Computes in this process, or on the server at `address` (HOST:PORT or unix:PATH).

    A cloud is a `Cloud`, an (N, 3) array, an Open3D cloud or mesh, or a PointCloud2.
    `timeout` is the seconds that a remote call may take. Threads may share one client.
    """

    def __init__(self, address: str | None = None, *, timeout: float = 60.0) -> None:
        self._timeout = _checked_timeout(timeout)
        self._backend: Backend
        # Imported late: an embedded client needs no gRPC, and a remote one no Numba.
        if address is None:
            from eigenframe.client.embedded import Embedded

            self._backend = Embedded()
        else:
            from eigenframe.client.remote import Remote

            self._backend = Remote(address)

    def axes(
        self,
        cloud: Any,
        *,
        box: str = "pca",
        reference: Any = None,
        ddof: int = 1,
        keep_zeros: bool | None = None,
        timeout: float | None = None,
    ) -> Axes:
        """The principal axes of the whole cloud, with its pose, box and best-fit plane.

        With `reference`, a 3x3 rotation, the pose is the equivalent one nearest to it.
        """
        options = AxesOptions(box=box, reference=reference, ddof=ddof)
        return cast(Axes, self._analyse(cloud, options, keep_zeros, timeout))

    def normals(
        self,
        cloud: Any,
        *,
        k: int | None = None,
        radius: float | None = None,
        orient: str = "auto",
        viewpoint: Any = None,
        up: Any = None,
        outputs: Sequence[str] = ("curvature",),
        keep_zeros: bool | None = None,
        timeout: float | None = None,
    ) -> Normals:
        """A normal and a status for every point, in the cloud's order.

        The neighbourhood is the `k` nearest points, the point itself included; every point
        within `radius`; or with both, the k nearest within the radius. With neither, k is 20.
        `orient` is "auto", "viewpoint", "up" or "none".
        """
        options = NormalsOptions(
            k=k, radius=radius, orient=orient, viewpoint=viewpoint, up=up, outputs=outputs
        )
        return cast(Normals, self._analyse(cloud, options, keep_zeros, timeout))

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _analyse(
        self, source: Any, options: Any, keep_zeros: bool | None, timeout: float | None
    ) -> Any:
        cloud = as_cloud(source)
        if keep_zeros is not None:
            cloud = replace(cloud, keep_zeros=keep_zeros)
        seconds = self._timeout if timeout is None else _checked_timeout(timeout)
        return self._backend.analyse(cloud, options, seconds)


def _checked_timeout(timeout: float) -> float:
    if not (isinstance(timeout, Real) and 0 < timeout < inf):
        raise InvalidInput(f"timeout must be a positive, finite number of seconds, got {timeout!r}")
    return min(float(timeout), 1e8)  # gRPC takes a deadline centuries away for one in the past.
