"""fit and axes over many files and Dask arrays, against an SVD of the joined rows."""

import json

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenframe import batch
from eigenframe.client import Cloud, InvalidInput
from eigenframe.formats import write_cloud
from support import oracle
from support.oracle import UTM
from support.shapes import TILT, skewed


def check_model(model, X):
    variances, components = (found[: len(model.components)] for found in oracle.pca(X))
    assert model.count == len(X)
    assert_allclose(model.explained_variance, variances, rtol=1e-7)
    assert_allclose(np.abs((model.components * components).sum(axis=1)), 1, atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "chunks", "k"),
    [
        ((901, 3), 100, None),
        ((900, 12), (7, 5), None),
        ((2000, 300), 500, 4),
        ((30, 200), 9, 5),
        ((20, 5000), 6, 3),
    ],
)
def test_fit_of_a_dask_array(ef, rng, shape, chunks, k):
    X = rng.normal(size=shape) / np.arange(1, shape[1] + 1) + 1e5
    check_model(ef.fit(da.from_array(X, chunks), k), X)
    check_model(ef.fit(da.from_array(X.T, chunks), k, samples="columns"), X)


def test_variances_too_small_for_a_scatter_matrix_on_a_cluster(cluster, rng):
    X = (
        rng.normal(size=(3000, 4))
        * (1, 1e-2, 1e-4, 1e-7)
        @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    )
    check_model(batch.fit(da.from_array(X, 700), scheduler=cluster.scheduler_address), X)


@pytest.mark.parametrize(
    "options", [{"standardize": True}, {"center": False}, {"variance": 0.9, "ddof": 0}], ids=str
)
def test_options_and_missing_values(embedded, rng, options):
    X = np.c_[skewed(rng, 400), np.full(400, 0.1)]
    X[100:200, 1] = np.nan
    merged, whole = (embedded.fit(x, missing="drop", **options) for x in (da.from_array(X, 100), X))
    for name in (
        "mean",
        "scale",
        "explained_variance",
        "components",
        "dropped",
        "constant_columns",
    ):
        assert_allclose(getattr(merged, name), getattr(whole, name), atol=1e-10)
    with pytest.raises(InvalidInput, match="block 1: row 0, column 1"):
        embedded.fit(da.from_array(X, 100))


def test_fit_of_tables_by_the_command(cli, cluster, tmp_path, rng):
    X = skewed(rng, 90)
    np.savetxt(tmp_path / "a.csv", X[:30], delimiter=",", header="p,q,r", comments="")
    np.savetxt(tmp_path / "b.csv", X[30:60, ::-1], delimiter=";", header="r;q;p", comments="")
    np.save(tmp_path / "c.npy", X[60:])
    np.save(tmp_path / "d.npy", X[:, :2])
    for where in ([], ["--scheduler", cluster.scheduler_address]):
        model = json.loads(cli("fit", "a.csv", "b.csv", "c.npy", "--json", *where).stdout)
        assert_allclose(model["explained_variance"], oracle.pca(X)[0])
        assert (model["count"], model["columns"]) == (90, ["p", "q", "r"])
    assert "d.npy" in cli("fit", "a.csv", "d.npy", status=1).stderr
    rows = np.c_[X, rng.integers(90, size=90)]
    np.savetxt(tmp_path / "wider.csv", rows, delimiter=",", header="p,q,r,n", comments="")
    assert "'n' looks like a variable" in cli("fit", "a.csv", "wider.csv", status=1).stderr
    assert "--scores" in cli("fit", "a.csv", "b.csv", "-o", "s.csv", status=1).stderr


@pytest.mark.parametrize("zeros", [[], [5], [5, 700]], ids=str)
@pytest.mark.parametrize("scale", [(1, 1, 1), (1, 1e-5, 1e-6)], ids=str)
def test_axes_of_files_and_of_a_dask_array(embedded, tmp_path, rng, zeros, scale):
    points = skewed(rng, 900) * scale @ TILT
    points[zeros], points[300:600] = 0, np.nan
    for index, part in enumerate(np.split(points, 3)):
        write_cloud(tmp_path / f"{index}.ply", part)
    whole = embedded.axes(points)
    for merged in (batch.axes(tmp_path), embedded.axes(da.from_array(points, (200, 2)))):
        assert_allclose(merged.eigenvalues, oracle.pca(points[oracle.usable(points)])[0], rtol=1e-7)
        for name in ("count", "missing", "rotation", "center", "extents", "rank"):
            assert_allclose(getattr(merged, name), getattr(whole, name), atol=1e-7)


def test_axes_of_a_survey_by_the_command(cli, cluster, tmp_path, rng):
    points = skewed(rng, 900) + UTM
    write_cloud(tmp_path / "a.laz", points[:400])
    write_cloud(tmp_path / "b.pcd", points[400:])
    for where in ([], ["--scheduler", cluster.scheduler_address]):
        axes = json.loads(cli("axes", "a.laz", "b.pcd", "--merge", "--json", *where).stdout)
        assert_allclose(axes["eigenvalues"], oracle.pca(points)[0])
    assert "--box" in cli("axes", "a.laz", "--merge", "--box", "tight", status=1).stderr
    assert "--trim" in cli("axes", "a.laz", "--merge", "--trim", "0.01", status=1).stderr


@pytest.mark.parametrize("suffix", [".las", ".ply", ".pcd"])
def test_axes_refuse_files_in_different_coordinate_systems(tmp_path, suffix):
    for zone in (32, 33):
        write_cloud(tmp_path / f"{zone}{suffix}", Cloud(np.eye(3), crs=f"EPSG:326{zone}"))
    with pytest.raises(InvalidInput, match="coordinate system"):
        batch.axes(tmp_path)
