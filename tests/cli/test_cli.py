import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud
from eigenframe.formats import read_cloud, write_cloud
from support import oracle
from support.shapes import skewed, sphere


@pytest.fixture
def scan(tmp_path, rng):
    cloud = Cloud(skewed(rng, 500).astype("f4"), {"intensity": rng.random(500).astype("f4")})
    write_cloud(tmp_path / "scan.pcd", cloud)
    return cloud


def test_axes_as_json_here_and_on_a_server(cli, scan, address):
    for done in (
        cli("axes", "scan.pcd", "--json"),
        cli("axes", "scan.pcd", "--json", EIGENFRAME_SERVER=address),
    ):
        record = json.loads(done.stdout)
        assert_allclose(record["eigenvalues"], oracle.pca(scan.points)[0])
        assert (record["file"], record["count"], record["ambiguous"]) == ("scan.pcd", 500, False)


def test_one_bad_file_does_not_stop_the_others(cli, scan, tmp_path):
    np.save(tmp_path / "void.npy", np.full((4, 3), np.nan))
    done = cli("axes", "absent.ply", "void.npy", "scan.pcd", status=1)
    assert "500 used" in done.stdout
    assert "absent.ply: No such file" in done.stderr
    assert "void.npy: all 4 points" in done.stderr


@pytest.mark.parametrize("output", ["out.pcd", "out.ply"])
def test_normals_are_added_to_the_other_fields(cli, scan, tmp_path, address, embedded, output):
    done = cli("normals", "scan.pcd", "-o", output, "-k", 12, "--up", 0, -1, 0, "--server", address)
    fields, expected = (
        read_cloud(tmp_path / output).fields,
        embedded.normals(scan, k=12, up=(0, -1, 0)),
    )
    assert_array_equal(fields["intensity"], scan.fields["intensity"])
    assert_array_equal(np.stack([fields[f"normal_{axis}"] for axis in "xyz"], 1), expected.normals)
    assert_array_equal(fields["curvature"], expected.curvature)
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("normals scan.pcd -o ./scan.pcd", "is an input"),
        ("normals scan.pcd -o out.docx", "cannot write"),
        ("normals scan.pcd -o nowhere/out.ply", "no folder"),
        ("normals scan.pcd -o out.ply -k 2", "k must"),
        ("normals scan.pcd -o out.ply --radius -1", "radius must"),
        ("axes scan.pcd --server unix:nobody", "no server answers"),
        ("view scan.pcd", "no display"),
        ("view scan.pcd --screenshot out.gif", ".png"),
        ("serve --listen 50051", "HOST:PORT"),
    ],
)
def test_a_failure_is_one_line_and_changes_nothing(cli, scan, tmp_path, address, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = cli(*arguments.split(), status=1, EIGENFRAME_SERVER=address).stderr.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_outputs_and_queries(cli, scan, tmp_path, embedded):
    np.save(tmp_path / "q.npy", scan.points[:7] + 0.1)
    cli(
        "normals",
        "scan.pcd",
        "-o",
        "a.pcd",
        "--queries",
        "q.npy",
        "--outputs",
        "features,covariances",
    )
    expected = embedded.normals(
        scan, queries=scan.points[:7] + 0.1, outputs=["entropy", "covariances"]
    )
    fields = read_cloud(tmp_path / "a.pcd").fields
    assert_array_equal(fields["entropy"], expected.entropy)
    assert_array_equal(fields["covariances"], expected.covariances.reshape(7, 9))


def test_segments_voxels_and_localizability(cli, scan, tmp_path, address, embedded):
    np.save(tmp_path / "l.npy", np.r_[7, np.arange(499) % 2])
    options = [
        "scan.pcd",
        "scan.pcd",
        "--labels",
        "l.npy",
        "--box",
        "tight",
        "--stable",
        "--server",
        address,
    ]
    first, second = map(json.loads, cli("segments", *options, "--json").stdout.splitlines())
    assert (first["labels"], first["count"], first["plane"][2]) == (
        [0, 1, 7],
        [250, 249, 1],
        [None] * 4,
    )
    assert_allclose(second["rotation"], first["rotation"], atol=1e-9)
    assert "box extents" in cli("segments", *options).stdout
    assert "no field 'kind'" in cli("segments", "scan.pcd", "--labels", "kind", status=1).stderr

    cli("voxels", "scan.pcd", "-o", "v.ply", "--size", 2, "--form", "ndt", "--server", address)
    written, expected = read_cloud(tmp_path / "v.ply"), embedded.voxels(scan, 2)
    assert_array_equal(written.points, expected.means.astype("f4"))
    assert_array_equal(written.fields["count"], expected.count)

    np.save(tmp_path / "floor.npy", scan.points * (1, 1, 0))
    assert cli("localizability", "floor.npy", "--server", address).stdout.count("weak") == 3


def test_localizability_for_a_solver(cli, scan, tmp_path, address, embedded):
    normals = embedded.normals(scan, k=10).normals
    np.save(tmp_path / "n.npy", normals)
    cli("normals", "scan.pcd", "-k", 10, "-o", "n.pcd")
    expected = embedded.localizability(scan, normals=normals, viewpoint=(1, 2, 3))
    options = ["--viewpoint", 1, 2, 3, "--outputs", "contributions", "--server", address]
    for source in (["scan.pcd", "--normals", "n.npy"], ["n.pcd", "--stored-normals"]):
        record = json.loads(cli("localizability", *source, *options, "--json").stdout)
        assert_allclose(record["information"], expected.information, rtol=1e-3)
        assert np.shape(record["contributions"]) == (len(scan), 6)
    assert "--json" in cli("localizability", "scan.pcd", *options, status=1).stderr


def test_the_thread_count_changes_no_bit(cli, tmp_path, rng):
    np.save(tmp_path / "a.npy", np.round(sphere(rng, 150_000), 2))  # Rounded, so distances tie.
    outcomes = set()
    for threads in "125":
        cli("normals", "a.npy", "-o", "a.pcd", EIGENFRAME_THREADS=threads)
        axes = json.loads(cli("axes", "a.npy", "--json", EIGENFRAME_THREADS=threads).stdout)
        outcomes.add(((tmp_path / "a.pcd").read_bytes(), str(axes["covariance"])))
    assert len(outcomes) == 1


def test_the_first_compile_is_announced_and_happens_once(cli, scan, tmp_path):
    first, second = (cli("axes", "scan.pcd", EIGENFRAME_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("Compiling") == 1
    assert (second.stderr, second.stdout) == ("", first.stdout)


@pytest.mark.slow
def test_kernels_for_a_plain_cpu_give_the_same_normals(cli, scan, tmp_path, embedded):
    """Without AVX2 or FMA, and with nowhere to keep the machine code."""
    done = cli(
        "normals",
        "scan.pcd",
        "-o",
        "out.pcd",
        "-k",
        12,
        NUMBA_CPU_NAME="generic",
        EIGENFRAME_CACHE_DIR=os.devnull,
    )
    assert "writable folder" in done.stderr
    found = read_cloud(tmp_path / "out.pcd").fields["normal_x"]
    assert_allclose(found, embedded.normals(scan, k=12).normals[:, 0], atol=1e-4)


def test_help_imports_nothing_heavy():
    code = "import sys, eigenframe.cli; print({'numpy', 'grpc', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
