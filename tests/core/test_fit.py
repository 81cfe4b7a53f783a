import json
import tracemalloc

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from eigenframe.client import InvalidInput
from support import oracle
from support.oracle import degrees_between
from support.shapes import TILT, skewed, with_spectrum

SIX_BY_SEVEN = np.array([
    [10.5, 10.4, 4.0, 9.7, 10.8, 14.2, 14.2],
    [10.8, 9.5, 5.7, 1.7, 16.7, 14.6, 16.4],
    [10.8, 7.4, 5.2, 9.2, 9.5, 13.6, 12.3],
    [9.4, 6.0, 4.2, 7.8, 9.1, 9.3, 14.3],
    [11.8, 7.7, 5.0, 8.1, 9.4, 12.0, 13.6],
    [11.8, 9.8, 4.4, 2.7, 9.6, 11.3, 13.4],
])  # fmt: skip


def assert_orthonormal(model):
    assert_allclose(
        model.components @ model.components.T, np.eye(len(model.components)), atol=1e-11
    )


def assert_same_axes(found, wanted, atol=1e-7):
    signs = np.sign((found * wanted).sum(axis=1, keepdims=True))
    assert_allclose(found * signs, wanted, atol=atol)


@pytest.fixture(params=["whole", "blocks"])
def fit(request, ef):
    """Each test that takes this also runs on an iterator of uneven blocks."""

    def in_blocks(X, **options):
        axis = int(options.get("samples") == "columns")
        return ef.fit(iter(np.split(np.asarray(X), [1, 1, 4, 300], axis)), **options)

    return ef.fit if request.param == "whole" else in_blocks


def test_five_points(ef, fit):
    X = [(-1, -2), (-1, 0), (0, 0), (2, 1), (0, 1)]
    model = fit(X, ddof=0)
    assert_allclose(model.explained_variance, [2, 0.4])
    assert_allclose(model.components[0], np.sqrt([0.5, 0.5]))
    assert_allclose(ef.project(model, X).scores[:, 0] * np.sqrt(2), [-3, -1, 0, 3, 1], atol=1e-12)


def test_samples_as_columns_equal_opencv(ef, fit):
    model = fit(SIX_BY_SEVEN, variance=0.9, ddof=0, samples="columns")
    assert_allclose(model.explained_variance, [59.849523, 9.367776], atol=1e-6)
    assert model.explained_variance_ratio.sum() == pytest.approx(0.933413, abs=1e-6)
    mean, vectors = cv2.PCACompute(SIX_BY_SEVEN.T.copy(), None, maxComponents=2)
    theirs = cv2.PCAProject(SIX_BY_SEVEN.T.copy(), mean, vectors)
    scores = ef.project(model, SIX_BY_SEVEN).scores
    assert_same_axes(scores, theirs.T)
    assert_allclose(ef.reconstruct(model, scores), cv2.PCABackProject(theirs, mean, vectors).T)


@pytest.mark.parametrize(
    ("rows", "columns", "k"),
    [
        (2, 1, 1), (50, 2, None), (70_000, 3, 2), (3, 900, 2), (9000, 40, None), (60, 5000, 30),
        (900, 300, 6), (300, 900, 6), (1400, 1300, 5), (1300, 1400, 5),
    ],
)  # fmt: skip
@pytest.mark.parametrize("whiten", [False, True])
def test_every_method_equals_scikit_learns_full_svd(ef, rng, rows, columns, k, whiten):
    X = rng.normal(size=(rows, columns)) * (0.2 + 9 / np.arange(1, columns + 1)) + 50
    model, theirs = ef.fit(X, k, whiten=whiten), PCA(k, svd_solver="full", whiten=whiten).fit(X)
    assert_allclose(model.explained_variance, theirs.explained_variance_, rtol=1e-10)
    assert_allclose(model.explained_variance_ratio, theirs.explained_variance_ratio_, rtol=1e-10)
    assert_allclose(model.components, theirs.components_, atol=1e-7)
    found = ef.project(model, X)
    assert_allclose(found.scores, theirs.transform(X), atol=1e-6)
    restored = ef.reconstruct(model, found.scores)
    assert_allclose(restored, theirs.inverse_transform(theirs.transform(X)), atol=1e-6)
    assert_allclose(found.residual, np.linalg.norm(X - restored, axis=1), atol=1e-9)
    assert found.t_squared.sum() == pytest.approx((rows - 1) * model.rank)


@pytest.mark.parametrize("seed", range(30))
def test_property_any_options_equal_an_svd(fit, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([6, 40, 700]), rng.choice([2, 3, 5, 60])
    X = (rng.normal(size=(rows, columns)) + 3) * 10 ** rng.uniform(-1, 1, columns)
    repeats = np.r_[1, 2, 1, rng.integers(4, size=rows - 3)] if seed % 2 else None
    centring = [{}, {"center": False}, {"mean": rng.normal(size=columns)}][seed % 3]
    standardize, ddof = bool(rng.integers(2)), int(rng.integers(2))
    model = fit(
        X.copy(order="CF"[seed % 4 // 2]),
        components=2,
        weights=repeats,
        standardize=standardize,
        ddof=ddof,
        **centring,
    )

    X = X if repeats is None else np.repeat(X, repeats, axis=0)
    centred = X - (centring.get("mean", 0) if centring else X.mean(axis=0))
    scale = np.sqrt((centred**2).sum(axis=0) / (len(X) - ddof)) if standardize else 1
    _, singular, components = np.linalg.svd(centred / scale, full_matrices=False)
    assert_allclose(model.scale, scale)
    assert_allclose(model.explained_variance, singular[:2] ** 2 / (len(X) - ddof))
    assert_allclose(model.explained_variance_ratio, (singular**2 / (singular**2).sum())[:2])
    assert_same_axes(model.components, components[:2])


@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(5000, 12, None), (40, 800, 12), (900, 400, 12), (1300, 1250, 12)]
)
def test_small_variances_are_as_accurate_as_an_svd(fit, rng, rows, columns, k):
    singular = np.logspace(0, -11, 12)
    model = fit(with_spectrum(rng, rows, columns, singular), components=k)
    assert_allclose(np.sqrt(model.explained_variance * (rows - 1)), singular, rtol=1e-9, atol=2e-15)
    assert_orthonormal(model)


@pytest.mark.parametrize("precision", ["f4", "f8"])
@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(500, 3, 3), (500, 20, 20), (20, 500, 20), (1300, 1250, 10)]
)
def test_rank_deficient_data(ef, fit, rng, rows, columns, k, precision):
    X = (with_spectrum(rng, rows, columns, [300, 100]) + 7).astype(precision)
    model = fit(X, components=k, whiten=True)
    assert model.rank == 2
    assert_orthonormal(model)
    found = ef.project(model, X)
    assert_allclose(found.scores.var(axis=0, ddof=1), [1, 1] + [0] * (k - 2), atol=1e-9)
    assert_allclose(ef.reconstruct(model, found.scores), X, atol=1e-5)


def test_repeated_and_crowded_eigenvalues_are_not_missed(embedded, rng):
    singular = np.r_[[5.0] * 7, np.linspace(4.9, 4, 900)]
    model = embedded.fit(with_spectrum(rng, 1300, 1250, singular), 10)
    assert_allclose(np.sqrt(model.explained_variance * 1299), singular[:10], rtol=1e-12)


@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (9, 3)])
def test_identical_rows(ef, fit, shape):
    X = np.full(shape, 0.1)
    model = fit(X, variance=0.9, standardize=True, whiten=True)
    assert (model.rank, model.explained_variance_ratio.tolist()) == (0, [0])
    assert_orthonormal(model)
    assert not ef.project(model, X).scores.any()


def test_a_constant_column_is_named_and_left_out(fit, rng):
    X = rng.normal(size=(50, 4))
    X[:, 2] = rng.choice([0.3, 0.1 + 0.2], 50)
    model = fit(X, standardize=True)
    assert_allclose(
        model.explained_variance[:3], np.linalg.eigvalsh(np.corrcoef(X[:, [0, 1, 3]].T))[::-1]
    )
    assert (model.rank, model.constant_columns.tolist()) == (3, [2])
    assert "column 2 is constant" in model.notes[0]


@pytest.mark.parametrize("unit", [1e-158, 1e-200])
def test_a_tiny_variable_is_standardized_or_refused_by_number(fit, rng, unit):
    X = rng.normal(size=(50, 4))
    correlations = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1]
    assert_allclose(fit(X * [1, 1, 1e-150, 1], standardize=True).explained_variance, correlations)
    with pytest.raises(InvalidInput, match="variable 2 is too small"):
        fit(X * [1, 1, unit, 1], standardize=True)


@pytest.mark.parametrize("columns", [3, 5])
def test_offset_and_a_misleading_first_row_do_not_matter(fit, rng, columns):
    X = rng.integers(-1000, 1000, (100_000, columns)) / 1024
    X[0] = 2**20
    near, far = fit(X), fit(X + 2**30)
    assert_allclose(far.explained_variance, oracle.pca(X)[0], rtol=1e-7)
    assert_allclose(far.mean - 2**30, near.mean, atol=1e-6)


def test_float32_slab_far_from_the_origin(fit, rng):
    slab = rng.normal(size=(1000, 3)) * (0.3, 0.1, 0.01) @ TILT
    found = fit((slab + 100).astype(np.float32)).components
    assert degrees_between(found, oracle.pca(slab)[1]).max() < 0.001


def test_fit_and_axes_agree(ef, rng):
    points = skewed(rng, 100_000) @ TILT
    model, axes = ef.fit(points), ef.axes(points)
    assert_array_equal(model.explained_variance, axes.eigenvalues)
    assert_same_axes(model.components, axes.rotation.T, atol=1e-15)


def test_variance_keeps_the_fewest_that_reach_it(fit, rng):
    X = with_spectrum(rng, 50, 6, np.sqrt([5, 3, 1.5, 0.5]))
    kept = [len(fit(X, variance=share).components) for share in (0.01, 0.5, 0.51, 0.8, 0.96, 1)]
    assert kept == [1, 1, 2, 2, 4, 4]


@pytest.mark.parametrize("columns", [3, 5, 900])
def test_missing_values_are_refused_by_position_or_dropped(ef, fit, rng, columns):
    X = rng.normal(size=(400, columns))
    X[333, 2], X[350, 0] = np.nan, np.inf
    with pytest.raises(InvalidInput, match="row 333, column 2"):
        fit(X)
    with pytest.raises(InvalidInput, match="row 2, column 333"):
        fit(X.T, samples="columns")
    model, clean = fit(X, components=2, missing="drop"), np.delete(X, [333, 350], axis=0)
    assert (model.count, model.dropped) == (398, 2)
    assert_allclose(model.explained_variance, oracle.pca(clean)[0][:2])
    with pytest.raises(InvalidInput, match="row 333, column 2"):
        ef.project(model, X)
    scores = ef.project(model, X, missing="drop").scores
    assert np.flatnonzero(np.isnan(scores).any(axis=1)).tolist() == [333, 350]


def test_integers_and_booleans(ef, rng):
    X = rng.integers(256, size=(300, 7), dtype=np.uint8)
    for same in (X, X > 100):
        assert_allclose(ef.fit(same).explained_variance, oracle.pca(same)[0])


def test_a_matrix_and_a_model_of_many_messages_give_the_same_bits(embedded, remote, rng):
    X = rng.normal(size=(40, 20_000))
    for source in (lambda: X, lambda: iter(np.split(X, 4))):
        assert_array_equal(remote.fit(source()).components, embedded.fit(source()).components)
    model = remote.fit(X)
    assert_allclose(remote.reconstruct(model, remote.project(model, X).scores), X, atol=1e-12)


def test_memory_does_not_grow_with_the_rows(embedded, rng):
    def peak(X):
        tracemalloc.start()
        embedded.fit(X)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    X = rng.normal(size=(1_000_000, 16))
    assert peak(X) < X.nbytes / 4
    assert peak(X[:20_000] for _ in range(60)) < 1.2 * peak(X[:20_000] for _ in range(6))


def test_an_error_in_the_callers_iterator_reaches_the_caller(ef, rng):
    def blocks():
        yield rng.normal(size=(9, 2))
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="disk is gone"):
        ef.fit(blocks())


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        ([[1, 2, 3]], {}, "at least 2 samples.*one row"),
        ([[1, 2], [3, 4], [5]], {}, "row 2 has 1 values"),
        ([1, 2, 3], {}, "must be a matrix"),
        (np.empty((0, 3)), {}, "empty"),
        ([["a", "b"]], {}, "real numbers"),
        (np.eye(3), {"components": 4}, "components is 4.*at most 3"),
        (np.eye(3), {"components": 0.9}, "use variance"),
        (np.eye(3), {"variance": 95}, "variance must"),
        (np.eye(3), {"variance": 0.9, "components": 1}, "not both"),
        (np.eye(3), {"mean": [0, 0]}, "mean has 2 values"),
        (np.eye(3), {"weights": [1, -1, 1]}, r"weights\[1\] is -1"),
        (np.eye(3), {"weights": [1, 1]}, "one number for each sample"),
        (np.eye(3), {"weights": [0.2, 0.3, 0.5]}, "sum to 1.*ddof=0"),
        (np.eye(4) * 1e200, {}, "overflow"),
    ],
)
def test_bad_input_is_refused_by_its_cause(ef, X, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        ef.fit(X, **options)


def test_bad_blocks_and_a_model_of_another_width(ef):
    model = ef.fit(np.eye(4), 2)
    for call, cause in [
        (lambda: ef.fit(iter([])), "empty"),
        (lambda: ef.fit(iter([np.eye(3), np.eye(4)])), "block 1 has 4 variables"),
        (lambda: ef.fit(iter([np.eye(3)]), weights=np.ones(4)), "one number for each"),
        (lambda: ef.project(model, np.eye(5)), "5 values a sample.*4 variables"),
        (lambda: ef.reconstruct(model, np.eye(3)), "3 values a sample.*2 components"),
        (lambda: ef.project(np.eye(4), model), "model must be"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            call()


def test_published_matlab_octave_and_r_numbers(ef, data):
    from eigenframe.formats.tables import read_table

    published = json.loads((data / "reference_values.json").read_text())
    hald = published["hald"]
    X = read_table(data / hald["input"]).values
    model = ef.fit(X)
    found = ef.project(model, X)
    assert_allclose(model.components.T, hald["coeff"], atol=1e-4)
    assert_allclose(model.explained_variance, hald["latent"], atol=1e-4)
    assert_allclose(100 * model.explained_variance_ratio, hald["explained"], atol=1e-4)
    assert_allclose(found.scores[:10], hald["score_first10"], atol=1e-4)
    assert_allclose(found.t_squared[:10], hald["tsquared_first10"], atol=1e-4)
    for k, left in enumerate(hald["first_row_residual_keeping_1_2_3"], start=1):
        assert_allclose((X - ef.reconstruct(model, found.scores[:, :k]))[0], left, atol=1e-4)
        assert ef.project(ef.fit(X, k), X).residual[0] == pytest.approx(
            np.linalg.norm(left), abs=2e-4
        )

    three, two = published["octave_small"]["cases"]
    assert_allclose(ef.fit(three["x"]).explained_variance, three["latent"])
    assert_allclose(ef.project(ef.fit(three["x"]), three["x"]).t_squared, three["tsquared"])
    assert_allclose(ef.fit(two["x"]).explained_variance, two["latent_full"][:2])

    for name in ("usarrests_scaled", "usarrests_unscaled", "iris_scaled", "iris_unscaled"):
        case = published[name]
        table = read_table(data / case["input"], has_classes=True)
        model = ef.fit(table.values, standardize=case["scaled"])
        assert_allclose(np.sqrt(model.explained_variance), case["sdev"], atol=1e-6)
        assert_same_axes(model.components, np.array(case["rotation"]).T, atol=1e-6)
    assert len(ef.fit(table.values, variance=0.99).components) == 3

    case = published["pcl_pca_round_trip"]
    model = ef.fit(case["points"])
    assert_allclose(ef.reconstruct(model, ef.project(model, case["points"]).scores), case["points"])


def test_rows_of_weight_zero_count_for_nothing_in_blocks_too(ef, rng):
    rows, weights = rng.normal(size=(30, 4)), np.r_[np.zeros(10), np.ones(20)]
    rows[0] = 1e15
    model = ef.fit(iter(np.split(rows, 3)), weights=weights)
    assert model.count == 20
    assert_allclose(model.explained_variance, oracle.pca(rows[10:])[0])
