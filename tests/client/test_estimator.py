"""The scikit-learn transformer, against scikit-learn's own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from eigenframe.client import InvalidInput
from eigenframe.estimators import PCA

ATTRIBUTES = [
    "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_", "mean_",
    "n_components_", "n_samples_", "noise_variance_", "n_features_in_",
]  # fmt: skip


@pytest.fixture(params=["embedded", "remote"])
def where(request):
    return {"address": request.getfixturevalue("address") if request.param == "remote" else None}


def table(rng, count=120, width=8):
    signal = rng.normal(size=(count, 3)) * (9, 5, 3) @ rng.normal(size=(3, width))
    return signal + rng.normal(20, 1, (count, width))


def assert_same_fit(ours, theirs):
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)


@pytest.mark.filterwarnings("ignore:fit kept only", "ignore:Skipping check")
@pytest.mark.parametrize("options", [{}, {"n_components": 1, "whiten": True, "standardize": True}])
def test_check_estimator(where, options):
    results = check_estimator(PCA(**options, **where))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("shape", "kept"), [((120, 8), None), ((120, 8), 3), ((120, 8), 0.9), ((15, 40), 4)]
)
def test_it_equals_scikit_learn(where, rng, shape, kept, whiten):
    X, new = np.split(table(rng, 2 * shape[0], shape[1]), 2)
    ours = PCA(kept, whiten=whiten, **where).fit(X)
    theirs = decomposition.PCA(kept, whiten=whiten, svd_solver="full").fit(X)
    assert_same_fit(ours, theirs)
    for method in ("transform", "score_samples", "score"):
        assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), rtol=1e-7)
    scores = theirs.transform(new)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-7)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)


def test_property_mle_chooses_as_scikit_learn_does(rng):
    counts = set()
    for _ in range(30):
        X = rng.normal(size=(40, 9)) * (1 + rng.exponential(size=9) ** 3)
        counts.add(count := PCA("mle").fit(X).n_components_)
        assert count == decomposition.PCA("mle").fit(X).n_components_
        assert count == PCA("mle").partial_fit(X[:20]).partial_fit(X[20:]).n_components_
    assert len(counts) > 3


def test_sparse_input_gaps_and_an_automatic_count(where, rng):
    X = table(rng, 300, 20)
    thinned = X * (rng.random(X.shape) < 0.2)
    ours = PCA(3, **where).fit(sparse.csr_array(thinned))
    assert_same_fit(ours, theirs := decomposition.PCA(3, svd_solver="full").fit(thinned))
    assert_allclose(ours.score_samples(sparse.csr_array(thinned)), theirs.score_samples(thinned))
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    pca = PCA("auto", missing="impute", **where).fit(gappy)
    assert pca.n_components_ == 3
    assert np.abs(pca.inverse_transform(pca.transform(gappy)) - X).mean() < 1


def test_a_standardised_likelihood_is_in_the_variables_units(rng):
    from scipy.stats import multivariate_normal

    X = table(rng) * np.arange(1, 9)
    pca = PCA(3, standardize=True).fit(X)
    assert_allclose(
        pca.score_samples(X), multivariate_normal(pca.mean_, pca.get_covariance()).logpdf(X)
    )


@pytest.mark.parametrize("options", [{}, {"standardize": True, "whiten": True}])
@pytest.mark.parametrize(("width", "kept"), [(8, None), (8, 3), (8, 0.9), (200, 3)])
def test_partial_fit_equals_fit(where, rng, width, kept, options):
    X = table(rng, 60, width)
    if kept:
        X[:, 2] = 0
    pca = PCA(kept, **options, **where)
    for batch in np.split(X, [5, 6, 30]):
        pca = pickle.loads(pickle.dumps(pca.partial_fit(batch)))
    whole = PCA(kept, **options).fit(X)
    assert_same_fit(pca, whole)
    assert vars(pca.model_.limits()) == pytest.approx(vars(whole.model_.limits()))


def test_partial_fit_after_fit_is_exact_or_says_so(rng):
    X = table(rng)
    assert_same_fit(PCA().fit(X[:60]).partial_fit(X[60:]), PCA().fit(X))
    with pytest.warns(UserWarning, match="approximate"):
        pca = PCA(3).fit(X[:60]).partial_fit(X[60:])
    assert_allclose(pca.explained_variance_ratio_, PCA(3).fit(X).explained_variance_ratio_, 1e-3)
    with pytest.raises(InvalidInput, match="cannot add"):
        PCA(3).fit(X[:6]).partial_fit(X)


def test_names_clones_and_a_search(where, rng):
    frame = pd.DataFrame(table(rng), columns=list("abcdefgh"), index=np.arange(120) * 2)
    pca = clone(PCA(2, **where).set_output(transform="pandas"))
    scores = pca.fit_transform(frame)
    assert list(scores.columns) == ["pca0", "pca1"]
    assert_array_equal(scores.index, frame.index)
    assert pca.model_.columns == tuple(pca.feature_names_in_) == tuple("abcdefgh")
    search = GridSearchCV(PCA(**where), {"n_components": [1, 2, 3, 6]}, cv=3).fit(frame)
    assert search.best_params_ == {"n_components": 3}
