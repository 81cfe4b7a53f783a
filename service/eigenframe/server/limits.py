"""What a request would cost, and refusing it at once if that is past a limit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import (
    Cloud,
    FitOptions,
    LocalizabilityOptions,
    NormalsOptions,
    SegmentsOptions,
    TooLarge,
    VoxelsOptions,
)
from eigenframe.contract.options import DEFAULT_K, MAX_K, as_labels
from eigenframe.core.solver.methods import decomposed_side
from eigenframe.server.settings import Settings, default_memory_mib, flag_of

MIB = 1 << 20
_OUTPUT_BYTES = {"eigenvalues": 12, "direction": 12, "covariances": 36, "gicp_covariances": 36}
_SEGMENT_BYTES = 600
_FLOPS = 3e10
_SMALLER_CLOUD = "Split or thin the cloud, or use `eigenframe tiles`"
_SMALLER_MATRIX = "Give fit an iterator of row blocks, or ask for fewer components"


class Cost(NamedTuple):
    """A generous estimate."""

    seconds: float
    """On one core."""
    memory: int
    """Bytes, the request and the reply included."""


class Limits:
    def __init__(self, settings: Settings) -> None:
        self.values: dict[str, Any] = {
            name: value for name, value in vars(settings).items() if name.startswith("max_")
        }
        self.values["max_memory_mib"] = settings.max_memory_mib or default_memory_mib()

    def check(self, name: str, amount: float, what: str, remedy: str) -> None:
        """`what` has a place for the amount."""
        if amount > self.values[name]:
            raise TooLarge(
                f"{what.format(f'{amount:,.0f}')}, and the server's limit is "
                f"{self.values[name]:,} ({flag_of(name)}). {remedy}; or use the embedded "
                "Client(), or raise the limit"
            )

    def check_cloud_size(self, points: int, size: int) -> None:
        self.check("max_points", points, "the request has {} points", _SMALLER_CLOUD)
        self.check("max_message_mib", -(-size // MIB), "the request has {} MiB", _SMALLER_CLOUD)

    def cloud_cost(self, cloud: Cloud, analyses: Mapping[str, Any], size: int, copies: int) -> Cost:
        """Of a request of `size` bytes, where sending makes `copies` of what travels."""
        seconds, memory = 0.0, size * copies
        for options in analyses.values():
            queries = getattr(options, "queries", None)
            asked = len(cloud) if queries is None else len(queries)
            self.check_cloud_size(len(cloud) + asked * (queries is not None), size)
            if (k := getattr(options, "k", None)) and k < min(len(cloud), MAX_K + 1):
                self.check("max_k", k, "k is {}", "Use radius alone, or thin the cloud")
            nanoseconds, scratch, reply = _per_point(options)
            rows = max(len(cloud), asked)
            seconds += 1e-9 * nanoseconds * rows
            memory += rows * (scratch + 6 * cloud.points.itemsize) + asked * reply * copies
            if isinstance(options, SegmentsOptions):
                memory += _segment_count(cloud, options) * _SEGMENT_BYTES * copies
        return self._checked(Cost(seconds, memory), f"{_SMALLER_CLOUD}, or ask for fewer outputs")

    def fit_cost(
        self, shape: tuple[int, int], itemsize: int, options: FitOptions, *, streamed: bool
    ) -> Cost:
        """A `streamed` matrix is never held, and `shape` is what has come of it."""
        self.check_width(shape[1])
        rows, width = shape
        short = min(shape)
        count = min(options.components or short, short)
        side = short if streamed else decomposed_side(short, count)
        # LAPACK cannot be interrupted, so its time is checked beforehand.
        unbroken = (12 * side * side * width if streamed else 4 * side**3) / _FLOPS
        self.check("max_seconds", unbroken, "this fit would take about {} s", _SMALLER_MATRIX)
        held = 8 * 8 * side * width if streamed else rows * (width * itemsize + 32)
        memory = held + 8 * (8 * side * side + 3 * (count + 4) * width + 50 * count * short)
        passes = 0 if streamed else rows * width * (min(short, 50 * count) + 100) / _FLOPS
        return self._checked(Cost(unbroken + passes, memory), _SMALLER_MATRIX)

    def product_cost(self, rows: int, model_shape: tuple[int, ...]) -> Cost:
        """Of projecting or reconstructing some rows, with the model held meanwhile."""
        count, width = model_shape
        self.check_width(width)
        memory = 8 * (2 * count * width + 4 * rows * (count + width))
        seconds = rows * width * (2 * count + 100) / _FLOPS
        return self._checked(Cost(seconds, memory), "Send fewer rows in a message")

    def check_width(self, width: int) -> None:
        self.check("max_width", width, "the matrix has {} variables", "Use fewer of them")

    def _checked(self, cost: Cost, remedy: str) -> Cost:
        needed = -(-cost.memory // MIB)
        self.check("max_memory_mib", needed, "the request could need {} MiB of memory", remedy)
        return cost


def _per_point(options: Any) -> tuple[int, int, int]:
    """Nanoseconds, bytes of working memory, and bytes of reply."""
    if isinstance(options, NormalsOptions):
        reply = 13 + sum(_OUTPUT_BYTES.get(name, 4) for name in options.outputs)
        adapts = options.k is None and options.radius is None
        stated = options.viewpoint is not None or options.up is not None
        joins = options.orient == "consistent" or (options.orient == "auto" and not stated)
        search = 100 + 10 * min(options.k or 2 * DEFAULT_K, 4096)
        return search, 30 + 90 * adapts + 250 * joins, reply
    if isinstance(options, VoxelsOptions):  # Each point may have a voxel to itself.
        reply = 28 + 72 * ("covariances" in options.outputs) + 13 * ("normals" in options.outputs)
        return (
            500 if options.form == "vgicp" else 100,
            100 + 250 * bool(options.outputs) + 150 * (options.form == "vgicp"),
            reply,
        )
    if isinstance(options, LocalizabilityOptions):
        return 700, 250, 0
    grouping = 40 * isinstance(options, SegmentsOptions)
    return (15, 10 + grouping, 0) if options.box == "pca" else (200, 60 + grouping, 0)


def _segment_count(cloud: Cloud, options: SegmentsOptions) -> int:
    labels = options.labels
    if labels is None:
        labels = as_labels(cloud.field(options.label_field or ""), "label_field")
    most = min(len(labels), max(int(labels.max(initial=0)), 0) + 1)
    return most if most < 100_000 else len(np.unique(labels))
