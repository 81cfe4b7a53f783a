"""What every analysis's result has in common. An array's field owns its shape and its dtype."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from functools import cache
from math import prod
from typing import Any, NamedTuple, cast

import numpy as np


class Status(IntEnum):
    """Why a normal is absent or doubtful.

    Attributes:
        OK: It is neither.
        MISSING: The point is a missing return. NaN.
        TOO_FEW_NEIGHBOURS: There are too few points for a plane. NaN.
        COINCIDENT: All the neighbours are one spot. NaN.
        LINE_LIKE: The neighbours lie along a line. It is kept, unless they are exactly collinear.
        SCATTERED: There is no surface here, as in foliage or fog, or at a stray point. It is kept.
    """

    OK = 0
    MISSING = 1
    TOO_FEW_NEIGHBOURS = 2
    COINCIDENT = 3
    LINE_LIKE = 4
    SCATTERED = 5


class Rows(NamedTuple):
    """An array with a row for each point, voxel or segment."""

    shape: tuple[int, ...]
    """Of one row."""
    dtype: np.dtype[Any]
    asked_by: str | None = None
    """The name in `outputs` that asks for it. None if it is always there."""
    group: str | None = None
    """A further name in `outputs`, which asks for it among others."""


def rows(dtype: type, *shape: int) -> Any:
    """A field of a result that is always there."""
    return field(metadata={"rows": Rows(shape, np.dtype(dtype))})


def output(dtype: type, *shape: int, beside: str = "", group: str | None = None) -> Any:
    """A field that is None unless `outputs` names it, or the one that it comes `beside`."""
    return field(default=None, metadata={"rows": Rows(shape, np.dtype(dtype), beside, group)})


@dataclass(eq=False, kw_only=True)
class CloudResult:
    """What every analysis of a cloud reports.

    Attributes:
        missing: Points left out as missing returns.
        frame_id: The cloud's.
        stamp: The cloud's, in nanoseconds.
        sequence: The cloud's.
        compute_seconds: Without transfer or decoding.
    """

    missing: int
    frame_id: str = ""
    stamp: int = 0
    sequence: int = 0
    compute_seconds: float = 0.0

    @classmethod
    def declared(cls) -> Mapping[str, Rows]:
        return _declared(cast(Hashable, cls))

    @classmethod
    def output_names(cls, group: str | None = None) -> tuple[str, ...]:
        """What `outputs` may name: all, or those of one group."""
        optional = (r for r in cls.declared().values() if group in (None, r.group))
        return tuple(dict.fromkeys(r.asked_by for r in optional if r.asked_by))

    @classmethod
    def row_bytes(cls, outputs: Collection[str] = ()) -> int:
        present = (r for r in cls.declared().values() if r.asked_by in (None, *outputs))
        return sum(r.dtype.itemsize * prod(r.shape) for r in present)


@cache
def _declared(result: Any) -> dict[str, Rows]:
    declared = {f.name: f.metadata["rows"] for f in fields(result) if "rows" in f.metadata}
    return {n: r._replace(asked_by=n) if r.asked_by == "" else r for n, r in declared.items()}
