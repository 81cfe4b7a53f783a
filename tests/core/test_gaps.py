"""`missing="impute"` and `components="auto"`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from eigenframe.client import InvalidInput
from eigenframe.core.solver import latent
from eigenframe.formats import load_model, save_model
from support import oracle
from support.shapes import with_spectrum


def low_rank(rng, rows, columns, rank, noise):
    signal = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    return signal + rng.normal(rng.normal(0, 30, columns), noise, (rows, columns))


def with_gaps(rng, X, share=0.3):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def degrees_apart(components, others):
    return np.degrees(subspace_angles(components.T, others.T).max())


@pytest.mark.parametrize(("rows", "columns", "rank"), [(500, 20, 3), (60, 400, 4), (900, 8, 2)])
@pytest.mark.parametrize("components", ["given", "auto", None])
def test_the_subspace_is_within_two_degrees(embedded, remote, rng, rows, columns, rank, components):
    X = low_rank(rng, rows, columns, rank, 0.1)
    gappy = with_gaps(rng, X)
    count = rank if components == "given" else components
    model = embedded.fit(gappy, count, missing="impute")
    variances, axes = oracle.pca(X)
    assert (model.imputation_rank, model.converged) == (rank, True)
    assert len(model.components) == (rank if count else min(X.shape))
    assert degrees_apart(model.components[:rank], axes[:rank]) < 2
    assert_allclose(model.explained_variance[:rank], variances[:rank], rtol=0.03)
    assert f"{np.isnan(gappy).sum()} missing values were imputed" in model.notes[0]
    through_server = remote.fit(gappy, count, missing="impute")
    assert_array_equal(through_server.components, model.components)
    assert through_server.notes == model.notes


@pytest.mark.parametrize("seed", range(9))
def test_property_an_exact_table_is_restored_under_any_options(ef, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 2)) @ rng.normal(size=(2, 15)) * 10.0 ** rng.integers(-9, 9)
    offset = X.std() * rng.normal(size=15) * (seed % 3 != 1)
    X += offset
    X[:, 4] = offset[4]
    options = [{}, {"center": False}, {"mean": offset}][seed % 3]
    options |= {"standardize": seed > 4, "weights": rng.integers(4, size=80) if seed % 2 else None}
    gappy = with_gaps(rng, X)
    model, wanted = ef.fit(gappy, 2, missing="impute", **options), ef.fit(X, 2, **options)
    assert_allclose(model.components, wanted.components, atol=1e-7)
    assert_allclose(model.explained_variance, wanted.explained_variance, rtol=1e-7)
    restored = ef.reconstruct(model, ef.project(model, gappy, missing="impute").scores)
    assert_allclose(restored, X, atol=1e-5 * X.std())


@pytest.mark.parametrize("count", [2, 6])
def test_a_gap_is_projected_as_its_gaussian_expectation(ef, rng, count):
    X = low_rank(rng, 200, 6, 2, 0.5)
    model = ef.fit(X, count)
    covariance = PCA(count).fit(X).get_covariance()
    gappy = with_gaps(rng, X[:40])
    gappy[7] = np.nan
    expected = gappy.copy()
    for row in expected:
        gap = np.isnan(row)
        if not gap.all():
            pull = np.linalg.solve(covariance[~gap][:, ~gap], (row - model.mean)[~gap])
            row[gap] = model.mean[gap] + covariance[gap][:, ~gap] @ pull
    found, wanted = (
        ef.project(model, gappy, missing="impute"),
        ef.project(model, expected, missing="drop"),
    )
    for name, values in vars(wanted).items():
        assert_allclose(getattr(found, name), values, atol=1e-6)
    assert np.isnan(found.scores[7]).all()


def test_rows_with_few_values_do_not_take_over_a_real_table(embedded, rng):
    X = load_iris().data
    for _ in range(3):
        model = embedded.fit(with_gaps(rng, X), 2, missing="impute")
        assert_allclose(model.explained_variance[0], oracle.pca(X)[0][0], rtol=0.1)
        assert degrees_apart(model.components[:1], oracle.pca(X)[1][:1]) < 3


def test_with_no_gaps_it_is_the_plain_fit_and_empty_rows_are_dropped(ef, rng):
    X = rng.normal(size=(30, 5))
    model = ef.fit(np.insert(X, 3, np.nan, axis=0), 2, missing="impute")
    assert_array_equal(model.components, ef.fit(X, 2).components)
    assert (model.count, model.dropped, model.imputed) == (30, 1, 0)


def test_it_says_when_it_did_not_converge_and_the_file_remembers(
    embedded, rng, monkeypatch, tmp_path
):
    monkeypatch.setattr(latent, "MAX_ROUNDS", 2)
    model = embedded.fit(with_gaps(rng, low_rank(rng, 90, 9, 2, 0.1)), "auto", missing="impute")
    assert not model.converged
    assert "did not converge" in " ".join(model.notes)
    save_model(tmp_path / "model.npz", model)
    assert load_model(tmp_path / "model.npz").notes == model.notes


def test_what_cannot_be_imputed_is_refused_by_its_cause(ef):
    X = np.eye(4)
    X[:, 2] = np.nan
    for source, options, cause in [
        (X, {}, "column 2 .* has no value"),
        (X.T, {"samples": "columns"}, "row 2 .* has no value"),
        (X * np.nan, {}, "at least 2 samples"),
        (iter([X]), {}, "held whole"),
        (np.where(np.eye(4), np.nan, 1e200 * np.arange(4)).T, {}, "overflow"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            ef.fit(source, missing="impute", **options)


@pytest.mark.parametrize("seed", range(12))
def test_property_auto_counts_as_scikit_learns_mle(ef, seed):
    rng = np.random.default_rng(seed)
    columns = rng.integers(2, 20)
    X = rng.normal(size=(rng.integers(30, 300), columns)) * (1 + rng.exponential(0.3, columns))
    model = ef.fit(X if seed % 2 else iter(np.array_split(X, 3)), "auto")
    assert len(model.components) == PCA("mle").fit(X).n_components_
    assert "Minka" in model.notes[0]


@pytest.mark.parametrize("shape", [(400, 30), (30, 400), (60, 60), (61, 60)])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_auto_finds_the_rank_whatever_the_shape(embedded, rng, shape, noise):
    X = low_rank(rng, *shape, 4, noise)
    X[:, 3] = 7
    assert len(embedded.fit(X, "auto").components) == 4


def test_auto_on_ties_and_on_nothing(embedded, rng):
    tied = with_spectrum(rng, 200, 9, [5, 5, 5, 1, 1, 1, 1, 1, 1])
    counts = [len(embedded.fit(X, "auto").components) for X in (tied, np.ones((5, 3)), tied[:, :1])]
    assert counts == [3, 1, 1]
    with pytest.raises(InvalidInput, match="not both"):
        embedded.fit(tied, "auto", variance=0.9)


def test_the_command_imputes_and_chooses_the_count(run, rng, tmp_path):
    X = low_rank(rng, 80, 12, 2, 0.01)
    pd.DataFrame(with_gaps(rng, X, 0.2)).add_prefix("v").to_csv(tmp_path / "t.csv", index=False)
    assert "--impute" in run("fit", "t.csv", status=1).err
    printed = run("fit", "t.csv", "--impute", "-k", "auto", "--reconstruct", "whole.csv")
    assert "components, 2, is by the Bayesian information criterion" in printed.err
    assert_allclose(pd.read_csv(tmp_path / "whole.csv"), X, atol=0.1)
