"""A sparse matrix gives what the same matrix gives dense."""

import tracemalloc

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition

from eigenframe.client import Client, InvalidInput, TooLarge
from eigenframe.estimators import PCA
from eigenframe.v1 import matrices_pb2, service_pb2_grpc
from eigenframe.wire.values import write_array
from support import oracle


def random_sparse(rng, rows, columns, density):
    stored = round(rows * columns * density)
    places = rng.integers(rows, size=stored), rng.integers(columns, size=stored)
    return sparse.csr_array((rng.exponential(size=stored), places), shape=(rows, columns))


def assert_same_projection(found, wanted):
    for name, values in vars(wanted).items():
        assert_allclose(getattr(found, name), values, rtol=1e-8, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("rows", "columns", "k"),
    [(9000, 12, None), (30, 900, 29), (700, 300, 6), (1300, 1200, 12), (1200, 1300, 12)],
)
def test_every_method_equals_a_dense_oracle(embedded, remote, rng, rows, columns, k):
    X = random_sparse(rng, rows, columns, 0.02)
    model = embedded.fit(X, k)
    count = len(model.components)
    variances, components = oracle.pca(X.toarray())
    assert_allclose(model.explained_variance, variances[:count], rtol=1e-10)
    assert_allclose(np.abs(model.components), np.abs(components[:count]), atol=1e-7)
    assert model.total_variance == pytest.approx(variances.sum(), rel=1e-12)
    assert_same_projection(embedded.project(model, X), embedded.project(model, X.toarray()))
    assert_array_equal(remote.fit(X, k).components, model.components)


@pytest.mark.parametrize("seed", range(24))
def test_property_any_options_and_format_equal_the_dense_fit(ef, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([12, 60]), rng.choice([7, 90])
    dense = random_sparse(rng, rows, columns, 0.5).toarray()
    dense[:, 1:4] = np.c_[1e9 + rng.normal(size=rows), np.zeros(rows), np.full(rows, 0.1)]
    options = [{}, {"center": False}, {"mean": dense[0]}][seed % 3]
    options |= {"standardize": bool(rng.integers(2)), "whiten": bool(rng.integers(2))}
    if "center" in options:
        dense[:, 1] -= 1e9
    if seed % 2:
        options["weights"] = np.r_[1, 2, 1, 3, rng.integers(3, size=rows - 4)]
    if seed % 5 == 0:
        dense, options["samples"] = dense.T, "columns"
    X = sparse.coo_matrix(dense).asformat(["csr", "csc", "coo", "lil"][seed % 4])
    model, wanted = ef.fit(X, 2, **options), ef.fit(dense, 2, **options)
    for name in ("mean", "scale", "components", "explained_variance", "constant_columns"):
        assert_allclose(getattr(model, name), getattr(wanted, name), rtol=1e-6, atol=1e-7)
    assert model.limits().residual == pytest.approx(wanted.limits().residual)
    assert_same_projection(ef.project(model, X), ef.project(model, dense))


def test_balanced_categories_repeat_an_eigenvalue_and_lose_no_copy(embedded):
    sizes = np.r_[[9] * 20, np.arange(1180) % 3 + 1]
    X = sparse.eye_array(len(sizes), format="csr", dtype=bool)[np.repeat(np.arange(1200), sizes)]
    assert_allclose(embedded.fit(X, 19, ddof=0).explained_variance * sizes.sum(), 9)


def test_rows_in_the_span_have_no_residual(ef, rng):
    X = random_sparse(rng, 6, 50, 0.3)[rng.integers(6, size=40)]
    model = ef.fit(X, 8)
    assert model.rank == 5
    assert ef.project(model, X).residual.max() < 1e-12


def test_repeated_entries_add_up_and_the_callers_matrix_is_left_alone(ef):
    X = sparse.csr_array(([1, 2, 3, 4, 5], [2, 0, 2, 1, 0], [0, 3, 4, 4, 5]), shape=(4, 3))
    assert_allclose(ef.fit(X).explained_variance, oracle.pca(X.toarray())[0])
    assert X.indices.tolist() == [2, 0, 2, 1, 0]
    assert ef.fit(sparse.csr_array((5, 4))).rank == 0


def test_many_messages_give_the_same_bits(embedded, remote, rng):
    X = random_sparse(rng, 30_000, 60, 0.1).astype(np.float32)
    weights = rng.random(30_000)
    model = remote.fit(X, 9, weights=weights)
    assert_array_equal(model.components, embedded.fit(X, 9, weights=weights).components)
    for name, values in vars(embedded.project(model, X)).items():
        assert_array_equal(getattr(remote.project(model, X), name), values)


def test_it_is_never_made_dense(embedded, rng):
    X = random_sparse(rng, 20_000, 5000, 0.001) @ sparse.diags_array(1 / np.arange(1, 5001))
    embedded.project(embedded.fit(X[:9], 1), X[:9])  # Compiling is not what is measured.
    tracemalloc.start()
    embedded.project(embedded.fit(X, 3), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(X.shape) / 15


def test_missing_values(ef, rng):
    X = random_sparse(rng, 50, 8, 0.4).tolil()
    X[33, 2] = np.nan
    with pytest.raises(InvalidInput, match="row 33, column 2"):
        ef.fit(X)
    model = ef.fit(X, missing="drop")
    assert_allclose(model.explained_variance, oracle.pca(np.delete(X.toarray(), 33, 0))[0])
    with pytest.raises(InvalidInput, match="row 33, column 2"):
        ef.project(model, X)
    assert np.flatnonzero(np.isnan(ef.project(model, X, missing="drop").residual)).tolist() == [33]


def test_bad_input_is_refused_by_its_cause(ef):
    eye = sparse.eye_array(4, format="csr")
    outside = eye.copy()
    outside.indices[3] = 4
    for X, options, cause in [
        (eye, {"missing": "impute"}, "not a sparse one"),
        (iter([eye]), {}, "only a whole X"),
        (eye * 1j, {}, "real numbers"),
        (eye * 1e200, {}, "overflow"),
        (eye[:0], {}, "not empty"),
        (outside, {}, "from 0 to 3"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            ef.fit(X, **options)


def test_all_components_of_a_huge_matrix_are_refused_at_once(address):
    X = sparse.eye_array(100_000)
    with Client(address) as remote, pytest.raises(TooLarge, match="fewer components"):
        remote.fit(X)
    with pytest.raises(InvalidInput, match="fewer components"):
        Client().fit(X)


@pytest.mark.parametrize(
    ("columns", "starts", "total_rows", "cause"),
    [
        ([0, 3], [0, 1, 2], 2, "from 0 to 2"),
        ([0, -1], [0, 1, 2], 2, "from 0 to 2"),
        ([1, 1], [0, 2, 2], 2, "no repeats"),
        ([0, 1], [0, 3, 2], 2, "must rise"),
        ([0, 1], [0, 1, 3], 2, "must rise"),
        ([0], [0, 1, 2], 2, "column for each"),
        ([0, 1], [0, 1, 2], 0, "need total_rows"),
        ([0, 1], [0, 1, 2], 3, "only 2 rows"),
    ],
)
def test_the_server_checks_every_position(address, columns, starts, total_rows, cause):
    request = matrices_pb2.FitRequest(total_rows=total_rows)
    request.sparse_rows.width = 3
    for name, values in {"values": [1.0, 2.0], "columns": columns, "starts": starts}.items():
        write_array(getattr(request.sparse_rows, name), np.array(values))
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError, match=cause):
        list(service_pb2_grpc.EigenframeServiceStub(channel).Fit(iter([request])))


def test_the_estimator_takes_it_and_mle(rng):
    X = random_sparse(rng, 300, 9, 0.3) @ sparse.diags_array([9, 7, 5, 1, 1, 1, 1, 1, 1.0])
    expected = decomposition.PCA("mle").fit_transform(X.toarray())
    assert_allclose(PCA("mle").fit_transform(X), expected, atol=1e-9)
