"""Whether a command writes PCD and PLY in float32, the only coordinates that PCL reads."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.cloud import NORMAL_FIELDS

CHOICES = ("auto", "float32", "float64")
SUFFIXES = (".pcd", ".ply")
ADVICE = (
    "Coordinates are written as float64, because float32 would move them. PCL reads only "
    "float32: for it, shift the cloud near the origin first, or give --precision float32 and "
    "lose the digits"
)
_TOLERANCE = 1e-6
"""Of the cloud's size."""
_DISTANT = 2**15
"""Beyond this, float32 cannot hold millimetres."""


class _Group(NamedTuple):
    movement: float
    low: Array
    high: Array

    @classmethod
    def of(cls, columns: list[Array], chosen: Array) -> "_Group":
        columns = columns if chosen.all() else [column[chosen] for column in columns]
        with np.errstate(over="ignore"):
            squares = sum(np.square(column - column.astype(np.float32)) for column in columns)
        return cls(
            float(np.sqrt(np.max(squares, initial=0))),
            np.array([column.min(initial=np.inf) for column in columns]),
            np.array([column.max(initial=-np.inf) for column in columns]),
        )

    def merged(self, other: "_Group") -> "_Group":
        return _Group(
            max(self.movement, other.movement),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    @property
    def is_harmless(self) -> bool:
        return self.movement == 0 or self.movement <= _TOLERANCE * (self.high - self.low).max()


class Rounding(NamedTuple):
    """What float32 would do to some points.

    Those at survey offsets are also judged alone, since one stray near the origin would make
    the cloud seem thousands of kilometres wide.
    """

    whole: _Group
    distant: _Group

    @classmethod
    def of(cls, points: Array) -> "Rounding":
        x, y, z = columns = list(points.T)
        reach = np.maximum(np.maximum(np.abs(x), np.abs(y)), np.abs(z))
        usable = np.isfinite(reach) & (reach > 0)
        return cls(_Group.of(columns, usable), _Group.of(columns, usable & (reach > _DISTANT)))

    def merged(self, other: "Rounding") -> "Rounding":
        return Rounding(self.whole.merged(other.whole), self.distant.merged(other.distant))

    @property
    def is_harmless(self) -> bool:
        return self.whole.is_harmless and self.distant.is_harmless


def is_in_question(path: Path, cloud: Cloud) -> bool:
    return path.suffix.lower() in SUFFIXES and cloud.points.dtype == np.float64


def settled(asked: str, cloud: Cloud) -> str:
    """float32 or float64."""
    if asked != "auto":
        return asked
    fits = cloud.points.dtype == np.float32 or Rounding.of(cloud.points).is_harmless
    return "float32" if fits else "float64"


def converted(cloud: Cloud, precision: str) -> Cloud:
    """The points and their normals, which readers expect to be alike."""
    if cloud.points.dtype == precision:
        return cloud
    fields = dict(cloud.fields)
    for name in fields.keys() & NORMAL_FIELDS if precision == "float32" else ():
        fields[name] = fields[name].astype(precision, copy=False)
    with np.errstate(over="ignore"):
        return replace(cloud, points=cloud.points.astype(precision), fields=fields)
