"""A model's limits and contributions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from eigenframe.client import InvalidInput
from eigenframe.formats import load_model
from support import FIXTURES


def spreads(width):
    """Three strong directions, one that stands out among the rest, and noise."""
    return np.r_[90, 60, 40, 4, np.linspace(1, 0.5, width - 4)]


def flagged(projection, limits):
    return [
        np.mean(projection.t_squared > limits.t_squared),
        np.mean(projection.residual > limits.residual),
    ]


@pytest.mark.parametrize("confidence", [0.95, 0.99])
@pytest.mark.parametrize("options", [{}, {"standardize": True, "whiten": True, "ddof": 0}])
def test_limits_flag_their_nominal_share(ef, rng, confidence, options):
    turn = np.linalg.qr(rng.normal(size=(30, 30)))[0]
    X, new = rng.normal(size=(2, 40_000, 30)) * spreads(30) @ turn + 100
    model = ef.fit(X, 3, **options)
    shares = flagged(ef.project(model, new), model.limits(confidence))
    assert_allclose(shares, 1 - confidence, rtol=0.2)


@pytest.mark.parametrize(("count", "width"), [(20, 6), (40, 200)])
def test_with_few_samples_fitted_and_new_ones_have_their_own_limits(embedded, rng, count, width):
    own, others = [], []
    for _ in range(150):
        X, new = rng.normal(size=(2, count, width)) * spreads(width)
        model = embedded.fit(X, 3)
        own.append(flagged(embedded.project(model, X), model.limits(fitted=True)))
        others.append(flagged(embedded.project(model, new), model.limits()))
    assert_allclose([np.mean(own, axis=0), np.mean(others, axis=0)], 0.05, atol=0.012)


def test_the_limit_of_t_squared_is_the_textbook_one(ef, rng):
    X = rng.normal(size=(25, 6))
    limit = 2 * (25**2 - 1) / (25 * 23) * stats.f.ppf(0.9, 2, 23)
    assert ef.fit(X, 2).limits(0.9).t_squared == pytest.approx(limit)
    assert ef.fit(X, 2, ddof=0).limits(0.9).t_squared == pytest.approx(limit * 25 / 24)
    repeated = ef.fit(X.repeat(3, axis=0), 2).limits()
    assert vars(ef.fit(X, 2, weights=np.full(25, 3)).limits()) == pytest.approx(vars(repeated))


@pytest.mark.parametrize(
    ("shape", "within"),
    [((500, 20), 1e-9), ((20, 500), 1e-9), ((900, 400), 0.05), ((1400, 1300), 0.1)],
)
def test_every_method_records_what_it_discards(embedded, rng, shape, within):
    X = rng.normal(size=shape) * spreads(shape[1])
    left = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[3:] ** 2 / (len(X) - 1)
    norms = [np.linalg.norm(left, order) for order in (1, 2, 3)]
    assert_allclose(embedded.fit(X, 3).discarded_norms, norms, rtol=within)


def test_blocks_and_shares_record_the_same(ef, rng):
    X = rng.normal(size=(500, 20)) * spreads(20)
    norms = ef.fit(X, 3).discarded_norms
    assert_allclose(ef.fit(iter(np.split(X, 5)), 3).discarded_norms, norms)
    assert_allclose(ef.fit(X, variance=0.99).discarded_norms, norms)


def test_a_residual_far_below_the_largest_variable_has_its_limit(ef, rng):
    X = rng.normal(size=(20_000, 5)) * (1e9, 1e8, 1, 0.5, 0.3)
    model = ef.fit(X, 2)
    assert_allclose(flagged(ef.project(model, X), model.limits()), 0.05, atol=0.01)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("components", [2, 3, 6])
def test_rounding_is_no_outlier(ef, rng, dtype, components):
    X = (rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6)) + 50).astype(dtype)
    model = ef.fit(X, components)
    assert flagged(ef.project(model, X), model.limits())[1] == 0
    assert model.limits().residual < 1e-3


def test_contributions_sum_to_the_statistics_and_name_the_cause(ef, rng):
    X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8)) + 0.05 * rng.normal(size=(300, 8))
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = ef.fit(frame, 2, standardize=True, whiten=True)
    frame.loc[0, "f"] += 3
    frame.loc[1, "a"] = np.nan
    parts = model.contributions(frame[list("hgfedcba")])
    projection = ef.project(model, frame, missing="drop")
    assert_allclose(parts.t_squared.sum(axis=1), projection.t_squared)
    assert_allclose(parts.residual.sum(axis=1), projection.residual**2)
    assert parts.residual[0].argmax() == 5
    assert ef.fit(X.T, 2, samples="columns").contributions(X.T).residual.shape == (8, 300)


def test_limits_that_cannot_be_known_are_refused(embedded, rng):
    with pytest.raises(InvalidInput, match=r"version 1 .* fit it again"):
        load_model(FIXTURES / "model-v1.npz").limits()
    with pytest.raises(InvalidInput, match="keep fewer components"):
        embedded.fit(rng.normal(size=(5, 9))).limits()
    with pytest.raises(InvalidInput, match="between 0 and 1"):
        embedded.fit(rng.normal(size=(50, 3))).limits(95)


def test_a_version_2_model_has_its_limits(embedded):
    steps = np.arange(12)
    fresh = embedded.fit(np.c_[steps**0.5, np.cos(steps), steps % 5], 2, ddof=0)
    stored = load_model(FIXTURES / "model-v2.npz")
    assert vars(stored.limits()) == pytest.approx(vars(fresh.limits()))


def test_limits_after_imputation_suit_complete_samples(embedded, rng):
    X = rng.normal(size=(6000, 3)) @ rng.normal(size=(3, 50)) + rng.normal(0, 0.3, (6000, 50))
    gappy, new = np.where(rng.random((2000, 50)) < 0.3, np.nan, X[:2000]), X[2000:]
    model = embedded.fit(gappy, 3, missing="impute")
    assert (
        0.02 < np.mean(embedded.project(model, new).residual > model.limits(0.95).residual) < 0.08
    )
