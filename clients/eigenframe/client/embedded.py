"""The back end that calls the core in this process."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from eigenframe.client.stream import needed_fields
from eigenframe.contract import (
    Array,
    Cloud,
    DeadlineExceeded,
    EigenframeError,
    FitOptions,
    Frame,
    Model,
    Projection,
    as_cloud,
    needs_extra,
)
from eigenframe.contract.analyses import Analyses, after
from eigenframe.contract.matrices import Block, Rows, Whole

with needs_extra("server", "Computing without a server address"):
    from eigenframe.core import matrices
    from eigenframe.core.analyses import analyse, analyse_each
    from eigenframe.core.pool import thread_count, watching
    from eigenframe.core.workers import Workers

Result = TypeVar("Result")


class Embedded:
    def analyse(self, cloud: Cloud, options: Any, timeout: float | None) -> Any:
        return _within(timeout, analyse, cloud, options)

    def feed(self, analyses: Analyses, live: bool, timeout: float | None) -> "EmbeddedFeed":
        return EmbeddedFeed(analyses, timeout)

    def fit(self, block: Whole, options: FitOptions, timeout: float | None) -> Model:
        return _within(timeout, matrices.fit, *block, options)

    def fit_blocks(
        self, blocks: Iterable[Block], options: FitOptions, timeout: float | None
    ) -> Model:
        return _within(timeout, matrices.fit_blocks, blocks, options)

    def project(self, model: Model, rows: Rows, missing: str, timeout: float | None) -> Projection:
        return _within(timeout, matrices.project, model, rows, missing)

    def reconstruct(self, model: Model, scores: Array, timeout: float | None) -> Array:
        return _within(timeout, matrices.reconstruct, model, scores)

    def info(self, timeout: float | None) -> dict[str, Any]:
        from importlib.metadata import version

        return {"version": version("eigenframe"), "threads": thread_count()}

    def is_serving(self, timeout: float | None) -> bool:
        return True

    def close(self) -> None:
        """There is nothing to release: the thread pool belongs to the process."""


class EmbeddedFeed:
    def __init__(self, analyses: Analyses, timeout: float | None) -> None:
        self.analyses = analyses
        self._timeout = timeout
        self._worker = Workers(1, "eigenframe-stream")
        self._closed = False
        self._unanswered: deque[Future[Frame]] = deque()

    def prepare(self, source: Any) -> Cloud:
        cloud = as_cloud(source)
        return replace(
            cloud,
            points=cloud.depth or cloud.points.copy(),  # type: ignore[arg-type]  # It never changes.
            fields=needed_fields(cloud, self.analyses),
            viewpoint=None if cloud.viewpoint is None else cloud.viewpoint.copy(),
        )

    def send(self, cloud: Cloud) -> None:
        self._unanswered.append(self._worker.submit(self._analyse, cloud))

    def receive(self) -> Frame:
        return self._unanswered.popleft().result()

    def close(self) -> None:
        self._closed = True
        # At exit, a kernel must not still be running while the interpreter is taken apart.
        self._worker.shutdown(wait=not threading.main_thread().is_alive(), cancel_futures=True)

    def _stop_if_closed(self) -> None:
        if self._closed:
            raise CancelledError

    def _analyse(self, cloud: Cloud) -> Frame:
        try:
            with watching(self._stop_if_closed):
                results = _within(self._timeout, analyse_each, cloud, self.analyses)
        except EigenframeError as error:
            return Frame(error=error)
        self.analyses = after(results, self.analyses)
        return Frame(results=results)


@contextmanager
def time_limit(timeout: float | None) -> Iterator[None]:
    """Stops the core's work inside, and that of a Dask array's blocks."""
    if timeout is None:
        yield
        return
    deadline = time.monotonic() + timeout

    def watch() -> None:
        if time.monotonic() > deadline:
            raise DeadlineExceeded(f"no answer within the timeout of {timeout} s")

    with watching(watch):
        yield


def _within(timeout: float | None, compute: Callable[..., Result], *arguments: Any) -> Result:
    if timeout is None:
        return compute(*arguments)
    with time_limit(timeout):
        return compute(*arguments)
