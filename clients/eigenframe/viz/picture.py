"""What is drawn, as plain arrays.

Positions are relative to the centroid and scaled to about 1, because the renderer works in
float32 and would garble survey coordinates.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Axes, Cloud, Normals, Status

LAYERS = ("axes", "box", "normals")
COLOURINGS = ("height", "normal", "curvature")
AXIS_COLOURS = np.array([[1.0, 0.1, 0.1], [0.1, 0.9, 0.1], [0.15, 0.4, 1.0]])
AXIS_SIGMAS = 2.5

_SHORTEST_AXIS = 0.2
"""Of the first axis, so that a flat cloud still shows its third."""
_SHAFT_RADIUS = 0.008
_STRANDS = 96
_MAX_NORMALS = 6000
_NO_VALUE = (0.45, 0.45, 0.45)
_HEIGHT_RAMP = np.array([[0.36, 0.42, 0.52], [0.62, 0.66, 0.70], [0.98, 0.95, 0.86]])
_CURVATURE_RAMP = np.array(
    [[0.28, 0.25, 0.55], [0.75, 0.35, 0.62], [0.98, 0.62, 0.3], [1, 0.97, 0.6]]
)


class Lines(NamedTuple):
    ends: Array
    """(lines, 2, 3)"""
    colours: Array
    """(lines, 3)"""


@dataclass
class Picture:
    cloud: Cloud
    axes: Axes
    normals: Normals

    def __post_init__(self) -> None:
        self._shown = self.normals.status != Status.MISSING
        self._unit = AXIS_SIGMAS * float(np.sqrt(self.axes.eigenvalues[0])) or 1.0
        self.points = self._placed(self.cloud.points[self._shown])

    def colours(self, colouring: str) -> Array:
        if colouring == "normal":
            colours = 0.58 + 0.3 * self.normals.normals[self._shown].astype(float)
        elif colouring == "curvature" and self.normals.curvature is not None:
            colours = _along_ramp(np.sqrt(3 * self.normals.curvature[self._shown]), _CURVATURE_RAMP)
        else:
            low, high = np.percentile(self.points[:, 2], [2, 98])
            shares = (self.points[:, 2] - low) / (high - low) if high > low + 1e-9 else 0.6
            colours = _along_ramp(np.broadcast_to(shares, len(self.points)), _HEIGHT_RAMP)
        return np.where(np.isnan(colours), _NO_VALUE, colours)

    def lines(self, layer: str) -> Lines:
        return {"axes": self._arrows, "box": self._box, "normals": self._hairs}[layer]()

    def camera(self) -> tuple[Array, Array, float]:
        """The direction to the eye, up, and the eye's distance: all three axes show from there."""
        axes, sensor = self.axes.rotation.T, self.normals.viewpoint
        ahead = None if sensor is None else self._placed(sensor)
        if ahead is not None and ahead[2] < -np.hypot(*ahead[:2]):  # A depth camera: y is down.
            up, side = np.array([0.0, -1.0, 0.0]), ahead / np.linalg.norm(ahead)
        else:
            up, side = np.array([0.0, 0.0, 1.0]), np.array([-0.4, -0.7, 0.6])
        diagonals = np.array(list(product((-0.4, 0.4), (-0.68, 0.68), (-0.6, 0.6)))) @ axes
        front = diagonals[np.argmax(diagonals @ side - np.maximum(np.abs(diagonals @ up) - 0.7, 0))]
        reach = np.percentile(np.linalg.norm(self.points, axis=1), 99)
        return front, up, 2.1 * float(np.clip(reach, 1.0, 1.6))

    def _placed(self, positions: Array) -> Array:
        placed: Array = (positions - self.axes.centroid) / self._unit
        return placed

    def _arrows(self) -> Lines:
        """Each axis as a bundle of strands, since most drivers draw every line one pixel wide."""
        lengths = AXIS_SIGMAS * np.sqrt(self.axes.eigenvalues) / self._unit
        angles = np.linspace(0, 2 * np.pi, _STRANDS, endpoint=False)[:, None]
        directions, arrows = self.axes.rotation.T, []
        for index, length in enumerate(np.maximum(lengths, _SHORTEST_AXIS)):
            ring = np.cos(angles) * directions[index - 1] + np.sin(angles) * directions[index - 2]
            ring, start = _SHAFT_RADIUS * ring, np.zeros_like(ring)
            tip = start + length * directions[index]
            neck = tip - 9 * _SHAFT_RADIUS * directions[index]
            strands = [
                (start, tip),
                (ring, neck + ring),
                (neck + 3 * ring, tip),
                (neck + 3 * ring, neck),
            ]
            arrows += [np.stack(strand, axis=1) for strand in strands]
        ends = np.concatenate(arrows)
        return Lines(ends, np.repeat(AXIS_COLOURS, len(ends) // 3, axis=0))

    def _box(self) -> Lines:
        signs = np.array(list(product((-0.5, 0.5), repeat=3)))
        corners = self._placed(
            self.axes.center + (signs * self.axes.extents) @ self.axes.rotation.T
        )
        edges = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]
        return Lines(corners[np.array(edges)], np.tile([1.0, 0.8, 0.25], (12, 1)))

    def _hairs(self) -> Lines:
        normals = self.normals.normals[self._shown]
        defined = np.flatnonzero(np.isfinite(normals[:, 0]))
        picked = np.random.default_rng(0).permutation(defined)[:_MAX_NORMALS]
        roots = self.points[picked]
        ends = np.stack([roots, roots + 0.035 * normals[picked]], axis=1)
        return Lines(ends, np.tile([0.3, 0.85, 0.9], (len(ends), 1)))


def _along_ramp(shares: Array, ramp: Array) -> Array:
    stops = np.linspace(0, 1, len(ramp))
    return np.stack([np.interp(shares, stops, channel) for channel in ramp.T], axis=1)
