"""The register tiles, and the methods that only large or float32 matrices reach."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.core.points import whole_lanes
from eigenframe.core.solver import methods, products
from eigenframe.core.solver.summary import is_small, summarise
from support import oracle
from support.shapes import with_spectrum


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", range(12))
def test_property_products_of_whole_numbers_are_exact(seed, order):
    rng = np.random.default_rng(seed)
    rows, terms, columns = (rng.integers(1, most) for most in (450, (9, 70, 1200)[seed % 3], 40))
    left = rng.integers(-9, 10, (rows, terms)).astype(float, order=order)
    right = rng.integers(-9, 10, (terms, columns)).astype(float)
    assert_array_equal(products.product(left, right), left @ right)

    side = whole_lanes(terms)
    for precision in (np.float32, np.float64):
        total = products.new_total(side, side)
        products.add_gram(left, total, precision)
        assert_array_equal(products.mirrored(total[:terms, :terms]), left.T @ left)
    sums = np.zeros((2, side))
    products.add_sums(left, np.arange(rows, dtype=float), sums)
    assert_array_equal(sums[:, :terms], [np.arange(rows) @ left, (left**2).sum(axis=0)])


def test_tiles_are_right_with_few_and_narrow_registers():
    check = """
import numpy as np
from eigenframe.core.solver.products import product
left, right = (np.random.default_rng(0).integers(9, size=s) * 1.0 for s in [(21, 70), (70, 23)])
assert (product(left, right) == left @ right).all()
"""
    baseline = {"NUMBA_CPU_NAME": "generic"} if platform.machine() == "x86_64" else {}
    subprocess.run([sys.executable, "-c", check], env=os.environ | baseline, check=True)


def test_a_small_matrix_has_the_moments_that_blocks_give(rng):
    rows = rng.normal(size=(101, 5)) @ rng.normal(size=(5, 5)) + 1e6
    assert is_small(rows)
    small, in_blocks = (summarise(rows, w, None, True) for w in (None, np.ones(101)))
    for ours, theirs in zip(small, in_blocks, strict=True):
        assert_allclose(ours, theirs, rtol=1e-11)


@pytest.fixture
def precisions(monkeypatch):
    """Of each scatter matrix that the solver forms."""
    seen = []
    scatter = methods._scatter

    def recording(matrix, precision=np.float64):
        seen.append(precision)
        return scatter(matrix, precision)

    monkeypatch.setattr(methods, "_scatter", recording)
    return seen


@pytest.mark.parametrize("shape", [(900, 270), (270, 900)])
@pytest.mark.parametrize(
    ("last", "unit", "expected"),
    [
        (1e-1, 1, [np.float32]),
        (1e-4, 1, [np.float32, np.float64]),
        (1e-1, 1e25, [np.float32, np.float64]),
        (1e-1, 1e-21, [np.float32, np.float64]),
    ],
)
def test_float32_gives_float64s_digits(embedded, rng, precisions, shape, last, unit, expected):
    singular = np.r_[np.geomspace(1, last, 8), last * np.linspace(0.5, 0.1, 100)]
    X = (unit * (with_spectrum(rng, *shape, singular) + 0.5)).astype(np.float32)
    model = embedded.fit(X, 8)
    assert precisions == expected
    variances, components = oracle.pca(X.astype(float))
    assert_allclose(model.explained_variance, variances[:8], rtol=1e-8 if last < 0.1 else 1e-11)
    assert model.total_variance == pytest.approx(variances.sum(), rel=1e-12)
    assert_allclose(np.abs(model.components), np.abs(components[:8]), atol=2e-7)
    assert_allclose(model.components @ model.components.T, np.eye(8), atol=1e-11)


def test_more_copies_of_an_eigenvalue_than_a_narrow_block_holds(embedded, rng):
    singular = np.r_[[5.0] * 19, np.linspace(4.99, 4.9, 8), np.geomspace(1, 0.1, 200)]
    model = embedded.fit(with_spectrum(rng, 400, 300, singular), 24)
    assert_allclose(np.sqrt(model.explained_variance * 399), singular[:24], rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_a_sample_has_the_same_bits_in_any_layout_and_company(embedded, remote, rng, dtype):
    X = (100 * rng.normal(size=(3000, 101))).astype(dtype)
    model = embedded.fit(X, 19, standardize=True, whiten=True)
    whole = embedded.project(model, X)
    for other, rows in [
        (embedded.project(model, np.asfortranarray(X)), slice(None)),
        (embedded.project(model, X[5::7]), slice(5, None, 7)),
        (remote.project(model, X), slice(None)),
    ]:
        for name, values in vars(whole).items():
            assert_array_equal(getattr(other, name), values[rows])
