"""Examples from simulated images: the samples and the quarters of their blocks."""

import numba
import numpy as np

from eigenframe.contract import Cloud
from eigenframe.core.normals.adaptive.ballot import Ballot
from eigenframe.core.normals.grid.ballots import (
    PLACES,
    SAMPLE,
    empty_strip,
    fill_ballot,
    fit_pixels,
    pick_points,
)
from eigenframe.core.normals.grid.pyramid import BLOCK, build_pyramid
from eigenframe.core.normals.window.pixels import pixels_of
from eigenframe.core.simd.lanes import LANES
from training import clouds
from training.examples import NO_NORMAL, Examples, as_mask, blank_ballots
from training.sensors import IMAGE_SHAPE
from training.worlds import Kind

_VARIED = 0.002
"""The variance of a block's true normals over which its quarters are likely to vote."""
_VARIED_BOOST = 3


def from_image(seed, count, number):
    rng = np.random.default_rng((seed, number, 1))
    source = clouds.source_of(number, clouds.GRID_SOURCES)
    seen = clouds.simulate_image(source, (seed, number))
    height, width = IMAGE_SHAPE
    corners = BLOCK * np.indices((height // BLOCK, width // BLOCK)).reshape(2, -1).T
    samples = _rows(corners, np.full(len(corners), SAMPLE))
    is_there = np.isfinite(seen.points[samples, 0])
    variance = 1 - np.linalg.norm(seen.normals[samples].mean(axis=1), axis=1) ** 2
    is_varied = (variance > _VARIED) | ~is_there.all(axis=1)
    boosts = 1 + _VARIED_BOOST * (is_varied | (seen.kinds[samples] != Kind.SURFACE).any(axis=1))
    chances = boosts * is_there.any(axis=1)
    blocks = rng.choice(len(corners), count, p=chances / chances.sum())
    choices = np.where(rng.random(count) < 0.5, SAMPLE, rng.integers(1, len(PLACES), count))

    pyramid, _ = build_pyramid(pixels_of(Cloud(seen.points, height=height)))
    planes, points = blank_ballots(count)
    lanes = _fill_ballots(pyramid, empty_strip(), corners[blocks], choices, planes, points)
    rows = _rows(corners[blocks], choices)
    weights = 1 / boosts[blocks, None].astype(np.float32)
    return Examples(
        planes=planes,
        points=points,
        normals=seen.normals[rows].transpose(0, 2, 1).astype(np.float32),
        kinds=np.where(as_mask(lanes), seen.kinds[rows].astype(np.int8), NO_NORMAL),
        weights=weights / weights.mean(),
        is_kerb_like=np.zeros(rows.shape, bool),
        sources=np.full((count, 1), clouds.EVERY_SOURCE.index(source)),
    )


def _rows(corners, choices):
    """(blocks, LANES): where the chosen pixels stand in the cloud."""
    places = corners[:, :, None] + PLACES[choices]
    return places[:, 0] * IMAGE_SHAPE[1] + places[:, 1]


@numba.njit
def _fill_ballots(pyramid, strip, corners, choices, planes, points):
    lanes = np.empty(len(corners), np.int64)
    for index, (top, left) in enumerate(corners):
        for row in range(top, top + BLOCK):
            fit_pixels(strip, pyramid.pixels, row, left - left % LANES)
        there = pick_points(strip, pyramid, top, left, choices[index])
        ballot = Ballot(planes[index], points[index])
        lanes[index] = fill_ballot(ballot, strip, pyramid, (top, left), choices[index], there)
    return lanes
