import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from eigenframe.client import InvalidInput, Status
from eigenframe.contract.analyses.normals import FEATURES, OUTPUTS
from support import oracle
from support.oracle import UTM, degrees_between
from support.shapes import sphere


def neighbourhoods(points, queries, k):
    distances, indices = cKDTree(points).query(queries, k + 1)
    centred = points[indices[:, :k]] - points[indices[:, :k]].mean(axis=1, keepdims=True)
    return centred.swapaxes(1, 2) @ centred / (k - 1), distances[:, k] > distances[:, k - 1] * (
        1 + 1e-4
    )


@pytest.mark.parametrize("offset", [0, UTM], ids=["origin", "utm"])
def test_every_output_equals_its_definition(ef, rng, offset):
    points = rng.normal(size=(20_000, 3)) * (1, 1, 0.05)
    found = ef.normals(points + offset, k=15, outputs=list(OUTPUTS))
    covariances, clear = neighbourhoods(points, points, 15)
    values, vectors = np.linalg.eigh(covariances)
    l3, l2, l1 = values.T
    shares, normals = values / values.sum(axis=1, keepdims=True), vectors[..., 0]
    clear &= (l2 - l3 > 0.01 * l1) & (l1 - l2 > 0.01 * l1)
    expected = {
        "eigenvalues": values[:, ::-1],
        "covariances": covariances,
        "gicp_covariances": vectors * (1e-3, 1, 1) @ vectors.swapaxes(1, 2),
        "neighbour_count": np.full(len(points), 15),
        "linearity": (l1 - l2) / l1,
        "planarity": (l2 - l3) / l1,
        "sphericity": l3 / l1,
        "anisotropy": (l1 - l3) / l1,
        "omnivariance": np.cbrt(l1 * l2 * l3),
        "entropy": -(shares * np.log(shares)).sum(axis=1),
        "surface_variation": shares[:, 0],
        "verticality": 1 - np.abs(normals[:, 2]),
    }
    for name, wanted in expected.items():
        atol = 2e-4 if name in ("gicp_covariances", "verticality") else 2e-6
        assert_allclose(
            getattr(found, name)[clear], wanted[clear], rtol=1e-3, atol=atol, err_msg=name
        )
    assert degrees_between(found.direction, vectors[..., 2])[clear].max() < 0.05


@pytest.mark.parametrize("search", [{}, {"k": 9}], ids=str)
@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_comes_alone_and_is_the_same_as_among_all(ef, rng, name, search):
    points = np.vstack([sphere(rng, 300), [np.nan] * 3])
    alone, among_all = (ef.normals(points, outputs=names, **search) for names in ([name], OUTPUTS))
    assert [other for other in OUTPUTS if getattr(alone, other) is not None] == [name]
    assert_array_equal(getattr(alone, name), getattr(among_all, name))
    assert not np.nan_to_num(getattr(alone, name)[-1]).any()


def test_features_of_degenerate_neighbourhoods(ef):
    line, lone = np.linspace((1, 1, 1), (2, 3, 4), 30), [[50, 0, 0], [50, 0, 0.1]]
    found = ef.normals(np.vstack([line, lone]), radius=1, outputs=["features", "neighbour_count"])
    assert_array_equal(found.linearity[:30], 1)
    assert_array_equal(found.entropy[:30], 0)
    assert all(np.isnan(getattr(found, name)[30:]).all() for name in FEATURES)
    assert found.neighbour_count[30:].tolist() == [2, 2]
    found = ef.normals(lone, radius=1, outputs=["verticality", "neighbour_count"])
    assert np.isnan(found.verticality).all()


@pytest.mark.parametrize("precisions", ["ff", "fd", "df", "dd"])
def test_queries_apart_from_the_support(ef, rng, precisions):
    support = sphere(rng, 5000).astype(precisions[0])
    queries = (sphere(rng, 700) * 10 ** rng.uniform(-0.1, 2, (700, 1))).astype(precisions[1])
    queries[5] = np.nan
    found = ef.normals(support, k=12, queries=queries, viewpoint=(0, 0, 0))
    usable = oracle.usable(queries)
    covariances, clear = neighbourhoods(support.astype(float), queries[usable], 12)
    assert (
        degrees_between(found.normals[usable], np.linalg.eigh(covariances)[1][..., 0])[clear].max()
        < 0.05
    )
    assert ((found.normals * queries).sum(axis=1)[usable] < 0).all()
    assert (found.status[5], found.count, len(found.status)) == (Status.MISSING, 5000, 700)


def test_queries_with_nothing_near_or_only_a_pile(ef, rng):
    pile, queries = np.tile([0.1, 0.2, 0.3], (100, 1)), rng.normal(size=(40, 3)) + 9
    assert (ef.normals(pile, k=10, queries=queries).status == Status.COINCIDENT).all()
    found = ef.normals(pile, radius=1, queries=queries, outputs=["neighbour_count", "eigenvalues"])
    assert (found.status == Status.TOO_FEW_NEIGHBOURS).all()
    assert not found.neighbour_count.any()
    with pytest.raises(InvalidInput, match=r"queries: .*empty"):
        ef.normals(pile, queries=np.empty((0, 3)))
