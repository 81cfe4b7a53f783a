"""What a server counts, for Prometheus."""

from functools import cache, partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from eigenframe.server.admission import Admission

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "eigenframe", "registry": self.registry}
        by_method = ["method"]
        self._calls = cache(Counter("calls", "Calls that have ended", by_method, **own).labels)
        self._errors = Counter("errors", "Failed calls and frames", ["method", "code"], **own)
        self._points = cache(Counter("points", "Points analysed", by_method, **own).labels)
        meaning = "From a call's or frame's arrival to its reply"
        self._latency = cache(
            Histogram("latency_seconds", meaning, by_method, buckets=_BUCKETS, **own).labels
        )
        self.frames = Counter("frames", "Frames of streams, dropped ones included", **own)
        self.dropped = Counter("dropped_frames", "Frames that a newer one overtook", **own)
        queued = Gauge("queued", "Calls waiting for a turn", ["lane"], **own)
        running = Gauge("running", "Calls computing", ["lane"], **own)
        for lane in admission.lanes:
            queued.labels(lane.name).set_function(partial(len, lane.waiting))
            running.labels(lane.name).set_function(partial(getattr, lane, "running"))
        Gauge("open_calls", "Open calls and streams", **own).set_function(
            partial(len, admission.tickets)
        )
        Gauge("held_bytes", "Memory set aside for open calls", **own).set_function(
            lambda: admission.held
        )
        Gauge("shared_bytes", "Regions of shared memory that callers have", **own).set_function(
            lambda: admission.shared
        )

    def count_call(self, method: str) -> None:
        self._calls(method).inc()

    def count_work(self, method: str, code: str, seconds: float, points: int) -> None:
        """Of a call, or of one frame of a stream."""
        self._latency(method).observe(seconds)
        if code == "OK":
            self._points(method).inc(points)
        else:
            self._errors.labels(method, code).inc()
