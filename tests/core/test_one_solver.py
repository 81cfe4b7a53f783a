"""Where a rule of the solver has a second form, for a hot loop, the forms must agree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Client
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.candidates import queries_of_part
from eigenframe.core.points import gather
from eigenframe.core.simd.lanes import LANES, PART, splat
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.vectors import load_rows, store_rows
from eigenframe.core.solver import resolution, sums
from eigenframe.core.solver.moments import moments_of_runs, unpack
from eigenframe.core.solver.packed import PACKED_SIZE, XX, XY, X
from eigenframe.core.solver.resolution import storage_error_in_lanes, zero_noise_in_lanes
from eigenframe.core.solver.running import RunningFactor
from eigenframe.core.solver.summary import summarise
from eigenframe.formats.e57 import _mark_no_returns


def by_two_passes(points):
    coordinates = gather(points, True).coordinates
    return moments_of_runs(coordinates, np.array([0, len(points)]))[0]


def two_passes(points):
    return unpack(by_two_passes(points))


def one_pass(points):
    groups = np.zeros(len(points), np.int32)
    coordinates = gather(points, True).coordinates
    return unpack(sums.moments_of_groups(coordinates, groups, groups[:1], with_scatter=True)[0])


@kernel
def sum_in_lanes(offsets, node, anchors, totals):
    sums.clear_sums(totals)
    for lane in range(0, LANES, PART):
        part = sums.no_sums_in_part(np.float64)
        for index in range(len(offsets)):
            x, y, z = queries_of_part(offsets[index], lane)
            part = sums.with_offset(part, (x, y, z), x < np.inf)
        sums.add_part(totals, lane, part)
    sums.add_node(totals, node, load_rows(anchors, 0), splat(1.0) > 0.0)
    _, scatter, _ = sums.moments_from_sums(totals)
    store_rows(totals, X * LANES, sums.mean_offset(totals))
    store_rows(totals, XX * LANES, scatter[0])
    store_rows(totals, XY * LANES, scatter[1])


def one_pass_in_lanes(points):
    """Half of the points one by one and half as a node, about a different anchor in each lane."""
    singles, node = np.array_split(points, 2)
    anchors = points[:LANES].T.copy()
    totals = np.full((PACKED_SIZE, LANES), np.nan)
    offsets = np.ascontiguousarray(singles[:, :, None] - anchors)
    sum_in_lanes(offsets, by_two_passes(node), anchors, totals)
    size, shift, scatter = unpack(totals.T)
    return size, anchors.T + shift, scatter


def in_blocks(points):
    size, mean, _, scatter = summarise(points, np.ones(len(points)), None, True)
    return size, mean, scatter


def as_a_factor(points):
    running = RunningFactor(3, None)
    running.add(points, 1.0)
    factor, summary = running.finish()
    return summary.size, summary.centre, factor.T @ factor


@pytest.mark.parametrize("form", [two_passes, one_pass, one_pass_in_lanes, in_blocks, as_a_factor])
def test_every_way_to_sum_gives_the_same_moments(rng, form):
    points = rng.normal(size=(101, 3)) @ rng.normal(size=(3, 3)) + (1e5, -2e5, 3e5)
    size, mean, scatter = form(points)
    true_scatter = np.cov(points.T) * 100
    assert_array_equal(size, 101)
    assert np.abs(mean - points.mean(axis=0)).max() < 1e-9
    assert np.abs(scatter - true_scatter).max() < 1e-10 * true_scatter.max()


@kernel
def zero_in_lanes(values, axes, counts, errors):
    axis = load_rows(axes, 0)
    error = load_rows(errors, 0)
    kept = zero_noise_in_lanes(load(values, 0), axis, splat(1.0), load(counts, 0), error)
    store(values, 0, kept)


def test_arrays_and_lanes_zero_the_same_eigenvalues(rng):
    count = 400 * LANES
    small = 10 ** rng.uniform(-17, -3, count)
    axes = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0][:, :2]
    sizes = rng.integers(3, 1000, count).astype(float)
    errors = 10 ** rng.uniform(-11, -3, (count, 1)) * rng.random((count, 3))
    values = np.column_stack([np.ones(count), small])
    expected = resolution.zero_noise(values, axes, sizes, errors, resolution.RESOLUTION)[:, 1]
    for first in range(0, count, LANES):
        some = slice(first, first + LANES)
        zero_in_lanes(small[some], axes[some, 1].T.copy(), sizes[some], errors[some].T.copy())
    assert 0.2 < np.mean(expected == 0) < 0.8
    assert_array_equal(small, expected)


@pytest.mark.parametrize("thinness", [1e-2, 5e-4, 5e-5, 1e-5])
def test_a_thin_cloud_has_the_same_ten_digits_as_axes_and_as_a_matrix(rng, thinness):
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    points = rng.normal(size=(500, 3)) * (1, 0.5, thinness) @ turn
    expected = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) ** 2 / 499
    with Client() as client:
        assert_allclose(client.axes(points).eigenvalues, expected, rtol=1e-10)
        assert_allclose(client.fit(points).explained_variance, expected, rtol=1e-10)


@pytest.mark.parametrize("zeros", [0, 1, 2, 3])
def test_the_e57_reader_leaves_out_the_zeros_that_the_core_would(rng, zeros):
    points = rng.random((9, 3))
    points[:zeros] = 0
    used = gather(points, False).used
    _mark_no_returns(points)
    assert used == np.isfinite(points[:, 0]).sum() == (9 if zeros == 1 else 9 - zeros)


@kernel
def error_in_lanes(means, squares, counts, rounding):
    mean = load_rows(means, 0)
    error = storage_error_in_lanes(mean, load_rows(squares, 0), load(counts, 0), rounding)
    store_rows(means, 0, error)


def test_arrays_and_lanes_expect_the_same_rounding(rng):
    means = rng.normal(size=(3, LANES))
    squares = 100 * rng.random((3, LANES))
    counts = rng.integers(1, 100, LANES).astype(float)
    expected = resolution.storage_error(means.T, squares.T, counts, 1e-7)
    error_in_lanes(means, squares, counts, 1e-7)
    assert_allclose(means.T, expected, rtol=1e-14)


def test_many_thin_segments_among_thick_ones_each_get_their_own_second_pass(rng):
    spreads = np.ones((2500, 1, 3))
    spreads[::2, 0, 2] = rng.uniform(1e-6, 1e-5, 1250)
    turns = np.linalg.qr(rng.normal(size=(2500, 3, 3))).Q
    points = rng.normal(size=(2500, 12, 3)) * spreads @ turns
    singular = np.linalg.svd(points - points.mean(axis=1, keepdims=True), compute_uv=False)
    found = Client().segments(points.reshape(-1, 3), np.repeat(np.arange(2500), 12), ddof=0)
    assert_allclose(found.eigenvalues, singular**2 / 12, rtol=1e-8)
