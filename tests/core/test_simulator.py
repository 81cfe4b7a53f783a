"""The simulator that the default normals are trained on must tell the truth."""

import numpy as np
import pytest

from support import oracle
from support.oracle import degrees_between


@pytest.fixture
def clouds(o3d):
    from training import clouds

    return clouds


@pytest.mark.parametrize(
    "name", ["rendered", "airborne", "voxelised", "gridded", "mesh", "member", "plate"]
)
def test_true_normals_are_those_of_the_points(clouds, name):
    (source,) = (source for source in clouds.LATER_SOURCES if source.__name__ == name)
    medians = []
    for seed in range(4):
        seen = clouds.simulate(source, seed)
        rows = np.flatnonzero(seen.kinds == 0)[::500]
        fitted = oracle.fits(seen.points.astype(float), k=15, rows=rows).normals
        medians.append(np.median(degrees_between(fitted, seen.normals[rows])))
    assert min(medians) < 4


def test_each_source_is_seeded_and_the_mixes_are_whole(clouds):
    for mix, simulate in (
        (clouds.LATER_SOURCES, clouds.simulate),
        (clouds.GRID_SOURCES, clouds.simulate_image),
    ):
        assert sum(mix.values()) == 100
        for source in mix:
            np.testing.assert_array_equal(simulate(source, 5).points, simulate(source, 5).points)


@pytest.mark.slow
def test_examples_are_made_by_the_products_own_ballots(clouds):
    from eigenframe.core.normals.adaptive.ballot import NORMAL
    from training import examples, images

    rendered = clouds.sensors.rendered
    in_tree, in_grid = (
        next(number for number in range(100) if clouds.source_of(number, mix) is rendered)
        for mix in (clouds.SOURCES, clouds.GRID_SOURCES)
    )
    for made in (examples.from_cloud(0, 40, in_tree), images.from_image(0, 40, in_grid)):
        own_normals = made.planes[:, 2, NORMAL : NORMAL + 3]
        errors = degrees_between(own_normals.swapaxes(1, 2), made.normals.swapaxes(1, 2))
        assert np.median(errors[made.kinds == 0]) < 10
