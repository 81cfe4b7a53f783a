"""`window` against an SVD of each square of pixels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud, DeadlineExceeded, InvalidInput, Status
from eigenframe.contract.analyses.normals import OUTPUTS
from eigenframe.core.normals import organised
from support.depth import camera, rendered, sensed, unprojected, window_fits
from support.oracle import UTM, degrees_between

CHECKED = ["eigenvalues", "neighbour_count", "curvature"]


def assert_matches_oracle(result, points, window, rows=None):
    rows = np.arange(len(result.status)) if rows is None else rows
    normals, values, counts, well_defined = window_fits(points, window, rows)
    assert well_defined.any()
    assert_array_equal(result.neighbour_count[rows], counts)
    assert_array_equal(result.status[rows] == Status.MISSING, counts == 0)
    assert_array_equal(result.status[rows] == Status.TOO_FEW_NEIGHBOURS, np.isin(counts, (1, 2)))
    assert np.isnan(result.normals[rows][counts < 3]).all()
    assert degrees_between(result.normals[rows], normals)[well_defined].max() < 0.01
    shares = (result.eigenvalues[rows] / values[:, :1])[counts >= 3]
    assert_allclose(shares, (values / values[:, :1])[counts >= 3], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "window"),
    [((130, 275), 7), ((130, 275), 41), ((48, 64), 3), ((33, 17), 5), ((2, 300), 9), ((70, 3), 7),
     ((20, 40), 2**31 - 1)],
)  # fmt: skip
def test_every_square_is_plain_pca(ef, rng, shape, window):
    cloud = Cloud.from_depth(*sensed(rng, *shape))
    result = ef.normals(cloud, window=window, outputs=CHECKED)
    points = cloud.points.reshape(*shape, 3)
    assert_matches_oracle(result, points, window, rng.permutation(len(cloud))[:2500])
    assert result.missing == np.isnan(points[..., 0]).sum() == len(cloud) - result.count
    assert (result.orient, result.orient_evidence) == ("viewpoint", "stated")
    assert np.nanmax((result.normals * cloud.points).sum(axis=1)) < 1e-5


@pytest.mark.parametrize("kind", ["u2", "f4", "f8"])
def test_an_image_gives_what_its_points_give(embedded, rng, kind):
    depth, intrinsics = sensed(rng, 70, 150)
    intrinsics[0, 1] = 3.5
    depth = depth.astype(kind)
    if kind != "u2":
        depth[5, 5:9] = np.nan, np.inf, -np.inf, -1
    cloud = Cloud.from_depth(depth, intrinsics, 0.002)
    direct = embedded.normals(cloud, window=5, outputs=OUTPUTS)
    points = cloud.points.reshape(70, 150, 3)
    plain = embedded.normals(points, window=5, outputs=OUTPUTS, viewpoint=(0, 0, 0))
    assert_array_equal(direct.status, plain.status)
    for name in ("normals", "covariances", "planarity", "verticality"):
        assert_allclose(getattr(direct, name), getattr(plain, name), rtol=1e-4, atol=1e-4)


def test_a_depth_image_needs_neither_a_tree_nor_its_points(embedded, rng, monkeypatch):
    monkeypatch.setattr(organised, "set_up", None)
    cloud = Cloud.from_depth(*sensed(rng))
    assert embedded.normals(cloud, window=7).count > 2000
    assert "points" not in vars(cloud.depth)


@pytest.mark.parametrize(("unit", "offset"), [(1, UTM), (1e-6, 0), (1e6, 0)])
def test_offset_and_unit_do_not_matter(ef, rng, unit, offset):
    depth, intrinsics = sensed(rng, 24, 40)
    points = unit * unprojected(depth / 1000, intrinsics) + offset
    assert_matches_oracle(ef.normals(points, window=5, outputs=CHECKED), points, 5)


def test_far_apart_patches_and_strays_disturb_no_other_window(ef, rng):
    depth, intrinsics = sensed(rng, 24, 60)
    points = unprojected(depth / 1000, intrinsics)
    points[:, 40:] += UTM
    points[20, 10] = 1e14
    result = ef.normals(points, window=5, outputs=CHECKED, orient="none")
    assert_matches_oracle(result, points, 5)


def test_planes_lines_and_piles_are_exact(ef):
    rows, columns = np.indices((20, 40))
    plane = np.stack([columns, rows, 0.3 * columns - 0.7 * rows + 5], axis=-1)
    result = ef.normals(plane, window=5, outputs=CHECKED)
    assert not result.curvature.any()
    assert degrees_between(result.normals, (0.3, -0.7, -1)).max() < 1e-3
    line = (columns + 0.1 * rows)[..., None] * (0.1, 0.2, 0.7) + 3
    pile = np.where(columns[..., None] < 20, (1.1, 2.2, 3.3), (7.7, 0.1, 0.3))
    for points, status in ((line, Status.LINE_LIKE), (pile, Status.COINCIDENT)):
        result = ef.normals(points, window=3, orient="none")
        assert (result.status.reshape(20, 40)[:, np.r_[:19, 21:40]] == status).all()
        assert np.isnan(result.normals).all()


def test_zeros_are_missing_unless_alone_or_kept(ef, rng):
    points = rng.random((6, 20, 3))
    points[2, 3] = 0
    assert ef.normals(points, window=3).missing == 0
    points[4, 9] = 0
    assert ef.normals(points, window=3).missing == 2
    assert ef.normals(points, window=3, keep_zeros=True).missing == 0


@pytest.mark.parametrize("rule", ["auto", "consistent", "each"])
def test_signs_that_need_more_than_one_viewpoint(ef, rule):
    depth, intrinsics, _ = rendered(48, 64)
    points = unprojected(depth, intrinsics)
    given = {"viewpoint": 2 * points.reshape(-1, 3)} if rule == "each" else {"orient": rule}
    result = ef.normals(points, window=3, **given)
    wall = result.normals.reshape(48, 64, 3)[:6, :, 2]
    assert abs(wall.mean()) > 0.99
    assert rule == "consistent" or np.sign(wall.mean()) == (1 if rule == "each" else -1)


@pytest.mark.parametrize(
    ("cloud", "options", "cause"),
    [
        (np.ones((4, 4, 3)), {"window": 4}, "odd"),
        (np.ones((4, 4, 3)), {"window": 1}, "at least 3"),
        (np.ones((4, 4, 3)), {"window": 3, "k": 9}, "window or k"),
        (np.ones((4, 4, 3)), {"window": 3, "queries": np.eye(3)}, "window or queries"),
        (np.ones((16, 3)), {"window": 3}, "rows of pixels"),
        (np.ones((4, 0, 3)), {"window": 3}, "empty"),
        (np.full((4, 4, 3), 1e18), {"window": 3, "orient": "up"}, "beyond"),
        (Cloud.from_depth(np.zeros((4, 20), "u2"), camera(4, 20)), {"window": 3}, "all 80 points"),
    ],
)
def test_refusals(ef, cloud, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        ef.normals(cloud, **options)


def test_it_stops_inside_one_tile(embedded):
    """Half of these windows are piles, which are summed again a pixel at a time, for minutes."""
    points = np.ones((600, 1200, 3))
    points[:, 700:] = 2
    embedded.normals(points[:4], window=3, orient="none")
    with pytest.raises(DeadlineExceeded):
        embedded.normals(points, window=401, orient="none", timeout=0.3)
