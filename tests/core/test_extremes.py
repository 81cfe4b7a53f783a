"""Inputs at the edge: of the number range, of a hash table, and of what can be stopped."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from eigenframe import batch
from eigenframe.client import InvalidInput, Status
from eigenframe.core import numbering, pool, stopping
from eigenframe.core.neighbours import tree
from eigenframe.core.points import gather
from eigenframe.core.segments import SEGMENTS_AT_ONCE
from support import oracle
from support.oracle import UTM, degrees_between
from support.shapes import TILT, lattice, sphere


def longest_run_of_slots(monkeypatch, work):
    """The most slots in a row that are taken, which bounds what a look-up can cost."""
    tables, number = [], numbering._number
    monkeypatch.setattr(
        numbering, "_number", lambda *given: (tables.append(given[4]), number(*given))
    )
    work()
    free = np.flatnonzero(np.r_[True, tables[-1] == numbering._EMPTY, True])
    return np.diff(free).max() - 1


def sharing_a_fixed_hash(count):
    """Cells that all come to slot 0 under a hash of xor-shifts and multiplications."""
    first, second, third = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
    x = np.arange(1.0, 40 * count).view(np.uint64)
    mixed = (x ^ x >> np.uint64(32)) * np.uint64(first) * np.uint64(second)
    folded = mixed ^ np.uint64(pow(third, -1, 2**64))
    z = (folded ^ folded >> np.uint64(32)).view(float)
    whole = np.isfinite(z) & (np.abs(z) > 2.0**53)
    return np.c_[x.view(float), np.zeros(len(x)), z][whole][:count]


@pytest.mark.parametrize(
    "cells",
    [
        np.vstack([sharing_a_fixed_hash(8000), lattice(90, 90) + 1]),
        lattice(32, 32, 32)[1:],  # One less than a power of two, which must not fill the table.
        2.0 ** lattice(32, 32, 32),
    ],
    ids=["inverted", "lattice", "exponents"],
)
def test_no_set_of_voxels_crowds_the_table(embedded, monkeypatch, cells):
    def work():
        assert_array_equal(embedded.voxels(cells, 1, outputs=[]).means, cells)

    assert longest_run_of_slots(monkeypatch, work) < 500


def test_voxels_do_not_depend_on_the_hash(embedded, monkeypatch, rng):
    points = rng.normal(size=(3000, 3))
    usual = embedded.voxels(points, 0.5)
    monkeypatch.setattr(numbering, "_SECRET", np.zeros(6, np.uint64))
    assert_array_equal(embedded.voxels(points, 0.5).covariances, usual.covariances)


@pytest.mark.parametrize("row", [0, 7, 49])
@pytest.mark.parametrize("form", ["sample", "vgicp"])
def test_a_lone_zero_keeps_its_place_among_the_voxels(ef, rng, row, form):
    points = rng.random((50, 3)) + 1
    points[row], points[3] = 0, np.nan
    lone, kept = (ef.voxels(points, 1e-3, form=form, keep_zeros=keep) for keep in (False, True))
    assert_array_equal(lone.means, np.delete(points, 3, axis=0))
    assert_allclose(lone.covariances, kept.covariances, atol=1e-4)


def test_zeros_are_counted_across_the_steps_of_a_large_cloud(embedded, rng):
    points = rng.random((pool.STEP + 9, 3), "f4")
    points[5] = 0
    assert embedded.axes(points).missing == 0
    points[-1] = 0
    assert embedded.axes(points).missing == 2


@pytest.mark.parametrize("spacing", [1, 2**40 + 12345])
@pytest.mark.parametrize("count", [50, pool.STEP + SEGMENTS_AT_ONCE])
def test_any_number_of_labels_dense_or_sparse(embedded, rng, count, spacing):
    labels, points = (rng.permutation(count) - 3) * spacing, rng.random((count, 3))
    order = np.argsort(labels)[3:]
    known = {labels[order[-1]]: TILT, 2**62: np.eye(3)}
    result = embedded.segments(points, labels, reference=known)
    assert_array_equal(result.labels, labels[order])
    assert_array_equal(result.centroid, points[order])
    assert_allclose(result.rotation[-2:], [np.eye(3), TILT], atol=1e-12)


@pytest.mark.parametrize("distance", [1e3, 1e5, 1e7, 1e12])
@pytest.mark.parametrize("precision", ["f4", "f8"])
def test_a_distant_query_gets_the_plane_that_it_sees(ef, rng, distance, precision):
    plane = (rng.random((2000, 2)) @ TILT[:2]).astype(precision)
    queries = np.vstack([plane[:20], plane[:20] + distance * TILT[2]]).astype(precision)
    for search, count in (({"k": 20}, 20), ({"radius": 2 * distance}, 2000)):
        result = ef.normals(plane, queries=queries, outputs=["neighbour_count"], **search)
        # Rounding moves a float32 query sideways, from where it may see a strip of the edge.
        assert set(result.status.tolist()) <= {Status.OK, Status.LINE_LIKE}
        assert degrees_between(result.normals, TILT[2]).max() < 0.05
        assert (result.neighbour_count == count).all()


@pytest.mark.parametrize("offset", [0, UTM], ids=["origin", "utm"])
def test_a_distant_query_finds_its_true_neighbours(embedded, rng, offset):
    points, queries = sphere(rng, 6000) + offset, 1e4 * sphere(rng, 40) + offset
    index, outputs = cKDTree(points), ["eigenvalues"]
    nearest = embedded.normals(points, k=30, queries=queries, outputs=outputs)
    expected = [oracle.pca(points[rows])[0] for rows in index.query(queries, 30)[1]]
    assert_allclose(nearest.eigenvalues, expected, rtol=1e-4)
    half = embedded.normals(points, radius=1e4, queries=queries, outputs=outputs)
    expected = [oracle.pca(points[rows])[0] for rows in index.query_ball_point(queries, 1e4)]
    assert_allclose(half.eigenvalues, expected, rtol=0.02)  # The radius is float32.


def every_analysis(ef, points, size):
    yield lambda: ef.axes(points)
    yield lambda: ef.segments(points, np.zeros(len(points)))
    yield lambda: ef.normals(points)
    yield lambda: ef.normals(points, k=20)
    yield lambda: ef.voxels(points, size)
    yield lambda: ef.localizability(points)


@pytest.mark.parametrize("scale", [np.float32(1e18), 1e18, 1e160], ids=repr)
def test_every_analysis_refuses_a_cloud_beyond_the_range_alike(ef, rng, scale):
    points = (sphere(rng, 2000) * scale).astype(type(scale))
    for analysis in every_analysis(ef, points, float(scale)):
        with pytest.raises(InvalidInput, match=r"2000 of the 2000 points .* beyond 1e\+15"):
            analysis()


def test_merged_axes_refuse_such_a_cloud_too(tmp_path, rng):
    np.save(tmp_path / "a.npy", sphere(rng, 99) * 1e18)
    with pytest.raises(InvalidInput, match=r"beyond 1e\+15"):
        batch.axes(tmp_path / "a.npy")


def test_a_cloud_just_within_the_range_is_right(embedded, rng):
    ball = sphere(rng, 3000)
    axes, _, adaptive, fixed, voxels, held = (
        analysis() for analysis in every_analysis(embedded, ball * 1e15, 4e14)
    )
    assert_allclose(axes.extents, 2e15, rtol=0.01)
    for result in (adaptive, fixed):
        assert (result.normals * ball).sum(axis=1).min() > 0.99
    assert np.nanmedian((voxels.normals * voxels.means).sum(axis=1)) > 0.95e15
    assert len(held.weak_rotations) == 3


@pytest.mark.parametrize("scale", [1e-30, 1e-22, 1e16, 1e17, 1e18, 1e160])
@pytest.mark.parametrize("search", [{}, {"k": 20}], ids=str)
def test_a_part_of_absurd_size_gets_true_normals_or_none(embedded, rng, scale, search):
    ball = sphere(rng, 3000)
    result = embedded.normals(np.vstack([ball * scale, sphere(rng, 3100) + 5]), **search)
    fitted = result.status[:3000] == Status.OK
    # At 1e17 a point may have only two others in range, and their triangle may be askew.
    assert (np.abs((result.normals[:3000] * ball).sum(axis=1))[fitted] < 0.9).sum() <= 3
    assert_allclose(np.linalg.norm(result.normals[result.status == Status.OK], axis=1), 1, 1e-5)


def test_a_voxel_whose_squares_overflow_is_refused(ef, rng):
    points = np.vstack([rng.random((9, 3)), (rng.random((5, 3)) + 1) * 1e160])
    with pytest.raises(InvalidInput, match="overflow"):
        ef.voxels(points, 1e161)


def test_a_tiny_voxel_size_separates_every_point_or_is_refused(ef, rng):
    points = rng.normal(size=(200, 3)) * 1e12
    assert ef.voxels(np.vstack([points, points]), 1e-300).count.tolist() == [2] * 200
    with pytest.raises(InvalidInput, match="size must be at least"):
        ef.voxels(points, 1e-310)


def test_splitting_keys_of_many_scales_takes_few_passes(rng):
    """Each pass charges the meter, so what is left of it counts them."""
    points = gather(10 ** rng.uniform(-300, 0, (4096, 1)) * (1, 0, 0), True)
    scratch = tree.spare_for(4096, np.dtype(float)), np.empty(64, np.int64)
    meter, no_boxes = stopping.new_meter(), np.empty((0, 6, 16))
    allowance = meter[0]
    tree._divide(points, no_boxes, (16, 4080), 4063, scratch, meter)
    assert points.coordinates[0, 16:2064].max() <= points.coordinates[0, 2064:4080].min()
    assert (allowance - meter[0]) / (4064 // 8) < 60


class Stop(Exception):
    pass


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kernel", "call"),
    [
        ("tight_frames", lambda ef, points: ef.axes(points, box="tight")),
        ("tight_frames", lambda ef, points: ef.segments(points, np.arange(9000) // 8, box="tight")),
        ("upright_frames", lambda ef, points: ef.axes(points, box="upright")),
        ("trim_reaches", lambda ef, points: ef.axes(points, trim=0.1)),
        ("confirm_turns", lambda ef, points: ef.axes(points, box="faces")),
        ("_divide", lambda ef, points: ef.normals(points, k=5)),
        ("_fit_claimed", lambda ef, points: ef.normals(points, k=50, queries=points[:16] * 1e-3)),
        ("_refit_span", lambda ef, points: ef.normals(points, k=5, queries=points[:16] * 1e7)),
    ],
)
def test_a_long_kernel_stops_from_within_at_any_point(
    embedded, monkeypatch, rng, kernel, call, seed
):
    points, asked = sphere(rng, 9000), []

    def count_or_stop(stop_at):
        frame = inspect.currentframe()
        while frame.f_code is not stopping.stoppable.__code__:
            frame = frame.f_back
        if frame.f_locals["kernel"].__name__ == kernel:
            asked.append(1)
            if len(asked) == stop_at:
                raise Stop

    monkeypatch.setattr(stopping, "_ALLOWANCE", 1000)
    monkeypatch.setattr(pool, "thread_count", lambda: 1)
    monkeypatch.setattr(stopping, "checkpoint", lambda: count_or_stop(0))
    call(embedded, points)
    assert len(asked) >= 3
    stop_at = 1 + seed * (len(asked) - 1) // 2
    asked.clear()
    monkeypatch.setattr(stopping, "checkpoint", lambda: count_or_stop(stop_at))
    with pytest.raises(Stop):
        call(embedded, points)
    assert len(asked) == stop_at
    assert embedded.axes(points).rank == 3
