"""Estimates against the bytes that are allocated. `soak_estimates.py` measures time and pages."""

import tracemalloc

import numpy as np
import pytest

from eigenframe.contract import Cloud
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.contract.analyses.segments import SegmentsOptions
from eigenframe.core.analyses import cost_of
from support.shapes import sphere
from tools import soak_estimates as soak

CASES = {
    f"{name}, {shape.__name__}": (shape, options) for name, shape, options, _ in soak.cloud_cases()
}


@pytest.mark.parametrize(
    "name",
    [
        "axes pca, surface",
        "segments pca of 1, volume",
        "segments of 2,000, sparse labels, volume",
        "normals, every output, surface",
        "normals by default, a_few_repeats",
        "normals at queries, surface",
        "normals window=301, image",
        "normals, every output, planar_scan",
        "voxels 1e-05 vgicp consistent, volume",
        "features at four k, surface",
        "localizability, volume",
        "localizability, own normals, volume",
    ],
)
def test_allocated_memory_is_near_its_estimate(name):
    soak.cloud_job(*CASES[name], 9000, "f8")[0]()  # Loading kernels allocates too.
    work, cost = soak.cloud_job(*CASES[name], 150_000, "f8")
    tracemalloc.start()
    try:
        work()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < soak.MEMORY_FACTOR * cost.memory


def seconds(points, options):
    return cost_of(Cloud(points), options, 1).seconds


@pytest.mark.parametrize("spacing", [1, 50, 2**40])
def test_each_segment_counts_and_an_unused_label_does_not(rng, spacing):
    points, rows = rng.random((18_000, 3)), np.arange(18_000)
    many, two = (
        seconds(points, SegmentsOptions(labels=labels * spacing, box="tight"))
        for labels in (rows // 8, rows % 2 * 2249)
    )
    assert many > 5 * two


def test_a_radius_costs_by_what_its_surface_cuts(rng):
    points = rng.random((200_000, 3))
    small, large, all_in = (
        seconds(points, NormalsOptions(radius=radius, orient="none")) for radius in (0.01, 0.6, 9)
    )
    assert large > 20 * max(small, all_in)


def test_queries_cost_more_at_the_centre_of_a_ball(rng):
    ball = sphere(rng, 200_000)
    central, near = (
        seconds(ball, NormalsOptions(queries=ball[:20_000] * scale, orient="none"))
        for scale in (1e-3, 1.01)
    )
    assert central > 20 * near


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.full((9, 3), np.nan), np.eye(3) * 1e308])
def test_any_cloud_has_a_finite_estimate(points):
    for search in ({"radius": 1e-300}, {"radius": 1e308}, {"k": 3, "queries": points[::-1]}, {}):
        assert 0 < seconds(points, NormalsOptions(**search)) < 1
