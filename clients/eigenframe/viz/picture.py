"""What is drawn, as plain arrays.

Positions are relative to the centroid and scaled to about 1, because the renderer works in
float32 and would garble survey coordinates.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, Status
from eigenframe.contract.analyses.axes import Axes
from eigenframe.contract.analyses.localizability import Localizability
from eigenframe.contract.analyses.normals import ATTITUDES, OUTPUTS, Normals
from eigenframe.contract.analyses.segments import Segments
from eigenframe.contract.analyses.voxels import Voxels
from eigenframe.viz import colours, lines

SCALAR_OUTPUTS = tuple(
    name for name in OUTPUTS if not Normals.declared()[name].shape and name not in ATTITUDES
)
AXIS_COLOURS = np.array([[1.0, 0.1, 0.1], [0.1, 0.9, 0.1], [0.15, 0.4, 1.0]])
AXIS_SIGMAS = 2.5

_SHORTEST_AXIS = 0.2
"""Of the first axis, so that a flat cloud still shows its third."""
_ELLIPSOID_SIGMAS = 1.5
_MAX_NORMALS = 6000
_MAX_ELLIPSOIDS = 20_000
_LEAST_ELLIPSOID_POINTS = 3
_HAIR_LENGTH = 0.035
_WEAK_ARROW_LENGTH = 0.8
_WEAK_HOOP_RADIUS = 0.35
_HEIGHT_DECIMALS = 9
"""Heights are rounded, so that the rounding errors of a level plane get no colours."""

_BOX_COLOUR = np.array([1.0, 0.8, 0.25])
_HAIR_COLOUR = np.array([0.3, 0.85, 0.9])
_ELLIPSOID_COLOUR = np.array([0.55, 0.95, 0.7])
_WEAK_COLOUR = np.array([1.0, 0.2, 0.9])

_DIAGONALS = np.array(list(product((-0.4, 0.4), (-0.68, 0.68), (-0.6, 0.6))))
"""Directions to look from, in the cloud's own axes. Along none of them does an axis vanish."""
_USUAL_SIDE = np.array([-0.4, -0.7, 0.6])
_STEEPEST_VIEW = 0.7
"""The cosine with up beyond which a direction counts as too steep."""
_FRAMED_PERCENTILE = 99
_FRAMED_RADII = (1.0, 1.6)
"""The least and the most that is kept in view. The first axis reaches to 1."""
_EYE_DISTANCE = 2.1
"""In radii of what is kept in view."""


class Lines(NamedTuple):
    ends: Array
    """(lines, 2, 3)"""
    colours: Array
    """(lines, 3), or one for all."""


@dataclass
class Picture:
    cloud: Cloud
    axes: Axes
    normals: Normals
    labels: Array | None = None
    segments: Segments | None = None
    voxels: Voxels | None = None
    localizability: Localizability | None = None
    stage: tuple[Array, float] | None = None
    """The origin and unit of what is drawn. The frames of a film share their first one's."""

    def __post_init__(self) -> None:
        self._shown = self.normals.status != Status.MISSING
        size = AXIS_SIGMAS * float(np.sqrt(self.axes.eigenvalues[0])) or 1.0
        self.stage = self.stage or (self.axes.centroid, size)
        self._origin, self._unit = self.stage
        self.points = self._placed(self.cloud.points[self._shown])

    def colourings(self) -> list[str]:
        scalars = [name for name in SCALAR_OUTPUTS if getattr(self.normals, name) is not None]
        names = ["height", "normal", *scalars, "status"]
        return names if self.labels is None else [*names, "segment"]

    def colours(self, colouring: str) -> Array:
        if colouring == "height":
            return colours.along_ramp(
                self.points[:, 2].round(_HEIGHT_DECIMALS), colours.HEIGHT_RAMP
            )
        if colouring == "normal":
            return colours.of_normals(self.normals.normals[self._shown])
        if colouring == "status":
            return colours.of_status(self.normals.status[self._shown])
        if colouring == "segment" and self.labels is not None:
            return colours.of_labels(self.labels[self._shown])
        return colours.along_ramp(getattr(self.normals, colouring)[self._shown], colours.VALUE_RAMP)

    def layers(self) -> dict[str, Lines]:
        """Everything that can be drawn over the points."""
        axes = self.axes
        box = lines.boxes(
            self._placed(axes.center[None]), axes.rotation[None], axes.extents[None] / self._unit
        )
        layers = {
            "axes": self._arrows(),
            "box": Lines(box, _BOX_COLOUR),
            "normals": self._hairs(),
        }
        if self.segments is not None:
            layers["segments"] = self._segment_boxes(self.segments)
        if self.voxels is not None and self.voxels.covariances is not None:
            layers["voxels"] = self._ellipsoids(self.voxels, self.voxels.covariances)
        if self.localizability is not None:
            layers["localizability"] = self._weak_motions(self.localizability)
        return layers

    def camera(self) -> tuple[Array, Array, float]:
        """The direction to the eye, up, and the eye's distance: all three axes show from there."""
        up, side = self._up_and_side()
        diagonals = _DIAGONALS @ self.axes.rotation.T
        too_steep = np.maximum(np.abs(diagonals @ up) - _STEEPEST_VIEW, 0)
        front = diagonals[np.argmax(diagonals @ side - too_steep)]
        radius = np.percentile(np.linalg.norm(self.points, axis=1), _FRAMED_PERCENTILE)
        return front, up, _EYE_DISTANCE * float(np.clip(radius, *_FRAMED_RADII))

    def _up_and_side(self) -> tuple[Array, Array]:
        """Which way is up, and the side that the cloud is best seen from."""
        if self.normals.viewpoint is not None:
            sensor = self._placed(self.normals.viewpoint)
            # A sensor that looks along +z is a depth camera, whose y points down.
            if sensor[2] < -np.hypot(*sensor[:2]):
                return np.array([0.0, -1.0, 0.0]), sensor / np.linalg.norm(sensor)
        return np.array([0.0, 0.0, 1.0]), _USUAL_SIDE

    def _placed(self, positions: Array) -> Array:
        placed: Array = (positions - self._origin) / self._unit
        return placed

    def _arrows(self) -> Lines:
        directions = self.axes.rotation.T
        spreads = np.sqrt(
            np.abs(np.einsum("ai,ij,aj->a", directions, self.axes.covariance, directions))
        )
        lengths = np.maximum(AXIS_SIGMAS * spreads / self._unit, _SHORTEST_AXIS)
        ends = np.concatenate([lines.arrow(tip) for tip in lengths[:, None] * directions])
        ends += self._placed(self.axes.centroid)
        return Lines(ends, np.repeat(AXIS_COLOURS, len(ends) // 3, axis=0))

    def _hairs(self) -> Lines:
        """A short line along the normal, at some of the points."""
        normals = self.normals.normals[self._shown]
        picked = _some(np.isfinite(normals[:, 0]), _MAX_NORMALS)
        roots = self.points[picked]
        return Lines(
            np.stack([roots, roots + _HAIR_LENGTH * normals[picked]], axis=1), _HAIR_COLOUR
        )

    def _segment_boxes(self, segments: Segments) -> Lines:
        posed = np.isfinite(segments.extents[:, 0])
        centres = self._placed(segments.center[posed])
        extents = segments.extents[posed] / self._unit
        tints = np.repeat(colours.of_labels(segments.labels[posed]), lines.BOX_EDGES, axis=0)
        return Lines(lines.boxes(centres, segments.rotation[posed], extents), tints)

    def _ellipsoids(self, voxels: Voxels, covariances: Array) -> Lines:
        has_spread = np.trace(covariances, axis1=1, axis2=2) > 0
        picked = _some((voxels.count >= _LEAST_ELLIPSOID_POINTS) & has_spread, _MAX_ELLIPSOIDS)
        spreads = covariances[picked] * (_ELLIPSOID_SIGMAS / self._unit) ** 2
        return Lines(
            lines.ellipsoids(self._placed(voxels.means[picked]), spreads), _ELLIPSOID_COLOUR
        )

    def _weak_motions(self, localizability: Localizability) -> Lines:
        """A double arrow for each weak translation, and a ring about each weak rotation."""
        parts = [
            lines.arrow(_WEAK_ARROW_LENGTH * way * shift)
            for shift in localizability.weak_translations
            for way in (-1, 1)
        ]
        parts += [lines.hoop(axis, _WEAK_HOOP_RADIUS) for axis in localizability.weak_rotations]
        ends = np.concatenate([np.empty((0, 2, 3)), *parts]) + self._placed(self.axes.centroid)
        return Lines(ends, _WEAK_COLOUR)


def _some(chosen: Array, most: int) -> Array:
    """The indices of at `most` so many of the `chosen`, at random but the same each time."""
    return np.random.default_rng(0).permutation(np.flatnonzero(chosen))[:most]
