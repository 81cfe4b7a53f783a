"""Voting a block of pixels at a time.

Sixteen pixels spread over the block vote first. In a quarter of the block where those agree, the
pixels between them share their result. In any other quarter, every pixel votes.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Status
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.neighbours.packet import Fit
from eigenframe.core.normals import own_fits
from eigenframe.core.normals.adaptive.outcome import (
    Booth,
    Decision,
    Results,
    decide,
    empty_booth,
    write_decision,
)
from eigenframe.core.normals.adaptive.weights import Weights, load_weights
from eigenframe.core.normals.fits import Fits, write_fit
from eigenframe.core.normals.grid.ballots import (
    PLACES,
    SAMPLE,
    SAMPLED,
    Strip,
    empty_strip,
    fill_ballot,
    fit_pixels,
    pick_points,
)
from eigenframe.core.normals.grid.pyramid import BLOCK, Pyramid
from eigenframe.core.normals.grid.stencils import BORDER, points_at
from eigenframe.core.normals.orientation import Facing
from eigenframe.core.normals.own_fits import WIDEST
from eigenframe.core.normals.window.pixels import MARGIN
from eigenframe.core.points import rows_of_lanes
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.simd.across import bits, lowest_bit, mask_of, without_lowest_bit
from eigenframe.core.simd.lanes import LANES, convert, copysign, fma, maximum, splat, where
from eigenframe.core.simd.memory import load, peek, store
from eigenframe.core.simd.vectors import (
    Vector,
    advanced,
    converted,
    cross,
    dot,
    in_every_lane,
    load_rows,
    minus,
    plus,
    scaled,
    store_rows,
    unit,
)
from eigenframe.core.solver.sums import moments_from_sums

_AGREEMENT = np.radians(2)
"""How far the normals that a pixel shares may scatter, if that is over half their uncertainty."""
_STRAYING = 40.0
"""How far a pixel may lie from between the sample's, squared, in their neighbourhoods' sizes."""
_PIECE_PIXELS = 8192

_NORMAL, _POSITION, _UNCERTAINTY, _SIZE, _SAMPLE_ROWS = 0, 3, 6, 7, 8
"""What is kept of a block's sample. The normal is NaN unless its status is OK."""


def _interpolation() -> Array:
    """(choices, sampled lanes, LANES): each sampled pixel's bilinear share of each chosen one."""
    along = np.array([np.interp(np.arange(BLOCK), SAMPLED, one) for one in np.eye(len(SAMPLED))])
    shares = np.einsum("rcl,kcl->crkl", along[:, PLACES[:, 0]], along[:, PLACES[:, 1]])
    return np.ascontiguousarray(shares.reshape(len(PLACES), LANES, LANES), np.float32)


_SHARES = _interpolation()
_SHARERS = _SHARES.any(axis=2) @ (1 << np.arange(LANES))
"""For each choice, as bits, the sampled pixels that have a share in it."""


class _Scratch(NamedTuple):
    booth: Booth
    strip: Strip
    sample: Array
    """(_SAMPLE_ROWS, LANES)"""


def vote_on_grid(pyramid: Pyramid, fits: Fits, uncertainty: Array, facing: Facing) -> None:
    """Fill the rows of the usable pixels. What describes a neighbourhood is from its widest fit."""
    weights = load_weights("grid")
    results = Results(fits.normals, fits.status, uncertainty, facing)

    def vote(span: tuple[int, int]) -> None:
        scratch = _Scratch(empty_booth(), empty_strip(), rows_of_lanes(_SAMPLE_ROWS))
        _vote_on_rows(span, pyramid, weights, scratch, fits, results)

    rows = BLOCK * (_PIECE_PIXELS // (BLOCK * pyramid.width) + 1)
    parallel_map(vote, spans(pyramid.height, rows))


@kernel
def _vote_on_rows(
    span: tuple[int, int],
    pyramid: Pyramid,
    weights: Weights,
    scratch: _Scratch,
    fits: Fits,
    results: Results,
) -> None:
    for top in range(span[0], span[1], BLOCK):
        for left in range(0, pyramid.width, LANES):
            has_pixels = False
            for row in range(top, top + BLOCK):
                lanes = fit_pixels(scratch.strip, pyramid.pixels, row, left)
                if lanes:
                    _write_widest_fit(scratch, pyramid, (row, left), lanes, fits, results.facing)
                    has_pixels = True
            if has_pixels:
                for block_left in range(left, left + LANES, BLOCK):
                    _vote_on_block((top, block_left), pyramid, weights, scratch, results)


@inline
def _write_widest_fit(
    scratch: _Scratch,
    pyramid: Pyramid,
    place: tuple[int, int],
    lanes: int,
    fits: Fits,
    facing: Facing,
) -> None:
    row, left = place
    strip = scratch.strip
    widest = strip.widest_fits[row % BLOCK]
    sums = strip.sums[row % BLOCK, WIDEST]
    size, (diagonal, off_diagonal), _ = moments_from_sums(sums)
    direction = converted(load_rows(widest, own_fits.DIRECTION * LANES), np.float64)
    normal = converted(load_rows(widest, own_fits.NORMAL * LANES), np.float64)
    fit = Fit(
        settled=lanes,
        candidates=0,
        queries=_in_the_cloud(points_at(pyramid.pixels, BORDER + row, MARGIN + left), pyramid),
        limit=splat(np.float32(0)),
        size=convert(size, np.float64),
        scatter=(converted(diagonal, np.float64), converted(off_diagonal, np.float64)),
        values=converted(scaled(load_rows(widest, own_fits.VALUES * LANES), size), np.float64),
        axes=(direction, cross(normal, direction), normal),
    )
    strip.picked_rows[0] = row * pyramid.width + left
    write_fit(fits, fit, facing, sums, strip.picked_rows[:1], scratch.booth.staging)


@inline
def _vote_on_block(
    corner: tuple[int, int], pyramid: Pyramid, weights: Weights, scratch: _Scratch, results: Results
) -> None:
    booth, strip, sample = scratch
    store(sample, _NORMAL * LANES, splat(np.float32(np.nan)))  # There is nothing to share yet.
    for choice in range(len(PLACES)):
        lanes = pick_points(strip, pyramid, corner[0], corner[1], choice)
        if not lanes:
            continue
        points = load_rows(strip.picked_points, 0)
        decision, can_share = _shared(sample, choice, points)
        if lanes & ~can_share:
            lanes = fill_ballot(booth.ballot, strip, pyramid, corner, choice, lanes)
            if not lanes:
                continue
            decision = decide(booth, weights)
        if choice == SAMPLE:
            _keep_sample(sample, decision, lanes, strip)
        else:
            in_cloud = _in_the_cloud(points, pyramid)
            write_decision(results, decision, in_cloud, strip.picked_rows, lanes, booth.staging)


@inline
def _keep_sample(sample: Array, decision: Decision, lanes: int, strip: Strip) -> None:
    is_good = mask_of(lanes) & (decision.status == float(Status.OK.value))
    long, wide, _ = load_rows(strip.picked_fits[WIDEST], own_fits.VALUES * LANES)
    if_good = where(is_good, splat(np.float32(1)), np.nan)
    store_rows(sample, _NORMAL * LANES, scaled(decision.normal, if_good))
    store_rows(sample, _POSITION * LANES, load_rows(strip.picked_points, 0))
    store(sample, _UNCERTAINTY * LANES, decision.uncertainty)
    store(sample, _SIZE * LANES, long + wide)


@routine
def _shared(sample: Array, choice: int, points: Vector) -> tuple[Decision, int]:
    """The sample's result at the chosen `points`, and as bits those for which it will do."""
    zero = splat(np.float32(0))
    normal = offset = zero, zero, zero
    uncertainty = size = zero
    sharers = _SHARERS[choice]
    first_normal = in_every_lane(sample, _NORMAL, lowest_bit(sharers))
    while sharers:
        lane = lowest_bit(sharers)
        sharers = without_lowest_bit(sharers)
        share = load(_SHARES, (choice, lane, 0))
        sampled = in_every_lane(sample, _NORMAL, lane)
        normal = advanced(normal, sampled, copysign(share, dot(sampled, first_normal)))
        offset = advanced(offset, minus(in_every_lane(sample, _POSITION, lane), points), share)
        uncertainty = fma(share, peek(sample, _UNCERTAINTY * LANES + lane), uncertainty)
        size = fma(share, peek(sample, _SIZE * LANES + lane), size)
    # A mean of unit vectors falls short of 1 by their variance.
    tolerance = maximum(0.5 * uncertainty, _AGREEMENT)
    agrees = 1.0 - dot(normal, normal) < tolerance * tolerance
    lies_between = dot(offset, offset) < _STRAYING * size
    decision = Decision(unit(normal), splat(float(Status.OK.value)), uncertainty)
    return decision, int(bits(agrees & lies_between))


@inline
def _in_the_cloud(points: Vector, pyramid: Pyramid) -> Vector:
    return plus(converted(points, np.float64), pyramid.anchor)
