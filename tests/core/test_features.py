"""Features at several scales and at the optimal one, against SciPy and separate calls."""

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree
from scipy.special import entr

from eigenframe.client import Cloud, DeadlineExceeded, InvalidInput, Status
from eigenframe.contract.analyses.features import Features
from eigenframe.contract.analyses.normals import ATTITUDES
from eigenframe.formats import read_cloud, write_cloud
from support import oracle
from support.oracle import UTM
from support.shapes import box_surface, lattice, rings_on_ground

EVERYTHING = Features.output_names()


def mixture(rng, count=1500):
    """Faces, a bush, a wire, a clump that is far finer than its surroundings, and strays."""
    wire = np.linspace((0, 0, 3), (5, 1, 3), count // 10) + rng.normal(0, 0.002, (count // 10, 3))
    return np.vstack(
        [
            box_surface(rng, count, (4, 2, 1)) + rng.normal(0, 0.01, (count, 3)),
            rng.normal((5, 5, 0), 0.5, (count // 3, 3)),
            wire,
            rng.normal((-3, 0, 0), 1e-5, (27, 3)),
            rng.uniform(-50, 50, (9, 3)),
        ]
    )


def assert_equal_to_separate_calls(ef, cloud, option, scales, **common):
    result = ef.features(cloud, outputs=EVERYTHING, **{option: scales}, **common)
    for column, scale in enumerate(scales):
        outputs = [*EVERYTHING, "neighbour_count"]
        alone = ef.normals(cloud, outputs=outputs, orient="none", **{option: scale}, **common)
        assert_array_equal(result.neighbour_count[:, column], alone.neighbour_count)
        assert_array_equal(result.status[:, column], alone.status)
        for name in ("linearity", "planarity", "sphericity", "entropy", "surface_variation"):
            assert_allclose(getattr(result, name)[:, column], getattr(alone, name), atol=5e-5)
        distinct = ~(alone.planarity < 0.01)
        assert_allclose(result.dip[distinct, column], alone.dip[distinct], atol=0.05)
    assert (result.count, result.missing) == (alone.count, alone.missing)


@pytest.mark.parametrize("place", ["float32", "utm"])
@pytest.mark.parametrize(
    ("option", "scales"), [("k", [20, 100, 10, 50, 3]), ("radius", [0.3, 0.1, 2.5, 0.2, 900])]
)
def test_each_scale_equals_the_oracle(ef, rng, place, option, scales):
    points = mixture(rng).astype("f4") if place == "float32" else mixture(rng) + UTM
    result = ef.features(points, outputs=["eigenvalues"], **{option: scales})
    for column, scale in enumerate(scales):
        rows = slice(None, None, 50 if scale == 900 else 1)
        truth = oracle.fits(points, rows=rows, **{option: scale})
        good = truth.well_defined
        assert good.mean() > 0.3
        assert_array_equal(result.neighbour_count[rows, column][good], truth.counts[good])
        errors = np.abs(result.eigenvalues[rows, column] - truth.eigenvalues).max(axis=1)
        assert (errors[good] < 1e-4 * truth.eigenvalues[good, 0]).all()


@pytest.mark.parametrize(
    "shape",
    [
        lambda rng: np.vstack([mixture(rng).astype("f4"), np.zeros((5, 3), "f4")]),
        lambda _: lattice(12, 11, 4) + 1,
        lambda rng: np.repeat(rng.random((60, 3)), 15, axis=0),
        lambda _: np.linspace((1, 2, 3), (4, 6, 9), 300),
        lambda rng: rng.random((33, 3)),
        lambda rng: np.vstack([rng.random((2, 3)), [np.nan] * 3]),
        lambda rng: box_surface(rng, 900, (4, 2, 1e3))[:, :2],
    ],
    ids=["mixture", "ties", "piles", "line", "fewer than k", "two", "planar scan"],
)
def test_each_scale_equals_a_separate_call(ef, rng, shape):
    points = shape(rng)
    assert_equal_to_separate_calls(ef, points, "k", [10, 20, 50, 100])
    assert_equal_to_separate_calls(ef, points, "k", [30, 7], radius=1)
    assert_equal_to_separate_calls(ef, points, "radius", [0.25, 1, 2])


def entropies(points, choices, radius=np.inf):
    """(N, choices), with the counts of neighbours."""
    distances, nearest = cKDTree(points).query(points, min(max(choices), len(points)))
    offsets = points[nearest] - points[:, None]
    counts = np.minimum(choices, (distances <= radius).sum(axis=1)[:, None])
    rows = np.arange(len(points))[:, None]
    sums = offsets.cumsum(axis=1)[rows, counts - 1]
    products = (offsets[..., None] * offsets[..., None, :]).cumsum(axis=1)[rows, counts - 1]
    scatters = products - sums[..., None] * sums[..., None, :] / counts[..., None, None]
    values = np.linalg.eigvalsh(scatters).clip(1e-300)
    return entr(values / values.sum(axis=2, keepdims=True)).sum(axis=2), counts


@pytest.mark.parametrize(
    ("options", "choices", "count"),
    [
        ({"k": "optimal"}, range(10, 101), 900),
        ({"k": "optimal"}, range(10, 101), 10),
        ({"k": "optimal", "radius": 0.5}, range(10, 101), 900),
        ({"k": [150, 5, 40], "optimal": True}, [5, 40, 150], 900),
    ],
    ids=["default", "few points", "bounded", "own choices"],
)
def test_the_optimal_k_has_the_least_entropy(ef, rng, options, choices, count):
    points = mixture(rng, count)
    points = points if count > 10 else np.delete(points, slice(-36, -9), axis=0)
    result = ef.features(np.vstack([points + UTM, [np.nan] * 3]), **options)
    assert (result.scales, result.entropy.shape) == (("optimal",), (len(points) + 1, 1))
    assert (result.status[-1, 0], result.neighbour_count[-1, 0]) == (Status.MISSING, 0)
    truth, counts = entropies(points + UTM, choices, options.get("radius", np.inf))
    best = counts[np.arange(len(points)), truth.argmin(axis=1)]
    is_chosen = counts == result.neighbour_count[:-1]
    excess = np.where(is_chosen, truth, np.inf).min(axis=1) - truth.min(axis=1)
    assert excess.max() < 2e-5
    assert_allclose(
        result.entropy[:-1, 0], np.where(best < 3, np.nan, truth.min(axis=1)), atol=1e-4
    )


def test_the_optimal_k_of_a_line_or_a_pile_is_the_smallest(ef):
    line, pile = np.linspace((1, 2, 3), (4, 6, 9), 300), np.full((200, 3), 50.0)
    result = ef.features(np.vstack([line, pile]), k="optimal")
    assert_array_equal(result.neighbour_count, 10)
    assert_array_equal(result.status[:, 0], [Status.LINE_LIKE] * 300 + [Status.COINCIDENT] * 200)


@pytest.mark.parametrize(
    ("dip", "bearing"), [(30, 90), (45, 0), (10, 180), (89, 225), (0.01, 359.5), (0, np.nan)]
)
def test_dip_its_direction_and_slope(ef, rng, dip, bearing):
    plan = rng.uniform(0, 1, (300, 2))
    way_down = np.radians(np.nan_to_num(bearing))
    heights = -np.tan(np.radians(dip)) * plan @ (np.sin(way_down), np.cos(way_down))
    points = np.c_[plan, heights] + UTM
    for result in (
        ef.features(points, k=[60, 90], outputs=ATTITUDES),
        ef.normals(points, k=60, outputs=ATTITUDES, up=(0, 0, 1)),
        ef.normals(points, k=60, outputs=ATTITUDES, viewpoint=(0, 0, -1e9)),
    ):
        assert_allclose(result.dip, dip, atol=1e-3)
        assert_allclose(result.slope, 100 * np.tan(np.radians(dip)), rtol=2e-3, atol=1e-9)
        assert_allclose((result.dip_direction - bearing + 180) % 360 - 180, 0 * bearing, atol=0.1)
        assert_array_equal(np.isnan(result.dip_direction), dip == 0)
        assert not ((result.dip_direction < 0) | (result.dip_direction >= 360)).any()


def test_dip_is_refused_where_z_is_not_up(ef, rng):
    geocentric = Cloud(rng.random((99, 3)) + np.array([4e6, 1e6, 4.85e6]), crs="EPSG:4978")
    for analysis in (ef.features, ef.normals):
        with pytest.raises(InvalidInput, match="reproject"):
            analysis(geocentric, outputs=["dip"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": [10, 2]}, "at least 3"),
        ({"k": "best"}, "'optimal'"),
        ({"k": []}, "empty"),
        ({"k": [10, 10]}, "once"),
        ({"k": [5000]}, "4096"),
        ({"k": range(3, 99)}, "limit is 64"),
        ({"radius": [1, np.nan]}, "positive"),
        ({"radius": [1, 2], "k": "optimal"}, "only one"),
        ({"outputs": ["curvature"]}, "planarity"),
    ],
    ids=str,
)
def test_refusals(embedded, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        embedded.features(np.eye(3), **options)


def test_a_stream_and_a_chunked_call_give_the_same_bits(embedded, plain, rng, monkeypatch):
    points = rings_on_ground(rng)[:3000]
    options = {"radius": np.array([0.5, 2]), "outputs": ["eigenvalues", "dip"]}
    expected = embedded.features(points, **options)
    (frame,) = plain.stream([points], features=options)
    monkeypatch.setattr("eigenframe.wire.chunked._MOST_POINTS_WHOLE", 0)
    for result in (frame.features, plain.features(points, **options)):
        assert (result.scales, result.planarity) == (("r0p5", "r2"), None)
        assert_array_equal(result.eigenvalues, expected.eigenvalues)


def test_a_long_call_stops(embedded, rng):
    embedded.features(np.eye(3))
    with pytest.raises(DeadlineExceeded):
        embedded.features(rng.random((200_000, 3)), k=[9, 4096], optimal=True, timeout=0.1)


@pytest.mark.parametrize("suffix", ["ply", "pcd", "laz", "csv"])
def test_the_command_names_scales_apart_and_replaces_earlier_ones(
    run, tmp_path, rng, embedded, suffix
):
    write_cloud(tmp_path / "a.ply", Cloud(mixture(rng, 300), {"dip_k7": np.zeros(466)}))
    first, second, third = (tmp_path / f"{name}.{suffix}" for name in "bcd")
    said = run("features", "a.ply", "-o", first, "-k", "10,20", "--outputs", "dip,eigenvalues").err
    assert "466 points" in said
    assert "at k20" in said
    cloud = read_cloud(first)
    points = read_cloud(tmp_path / "a.ply").points
    expected = embedded.features(points, k=[10, 20], outputs=["dip"])
    assert_allclose(cloud.fields["dip_k20"], expected.dip[:, 1], rtol=1e-6)
    run("normals", first, "-o", second, "-k", 9)
    assert "dip_k10" in read_cloud(second).fields
    run("features", second, "-o", third, "--radius", "0.5", "--outputs", "slope")
    names = list(read_cloud(third).fields)
    assert [name for name in names if "_k" in name] == ["dip_k7"]
    assert {"normal_x", "slope_r0p5", "neighbour_count_r0p5", "feature_status_r0p5"} <= set(names)
    if suffix == "laz":
        assert_array_equal(laspy.read(first).dip_k10, expected.dip[:, 0])


def test_dip_is_refused_where_the_call_states_another_up(embedded, rng):
    with pytest.raises(InvalidInput, match="takes \\+z for up"):
        embedded.normals(rng.random((50, 3)), k=9, up=(0, 1, 0), outputs=["dip"])
