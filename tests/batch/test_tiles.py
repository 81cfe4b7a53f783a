"""Tiled normals against SciPy on the whole cloud, and how a job fails and resumes."""

import os
import signal
import subprocess

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.batch import tiles
from eigenframe.client import Cloud, FileError, InvalidInput, Status, TooLarge
from eigenframe.formats import read_cloud, write_cloud
from support import oracle
from support.oracle import UTM, degrees_between
from support.servers import EIGENFRAME, until
from support.small_files import PCD, PLY
from support.surveys import OREGON, geo_keys, write_las, write_survey


def height(x, y):
    return 3 * np.sin(x / 9) * np.cos(y / 7)


def terrain(rng, count=40_000):
    """A dense town, sparse fields, birds, and a far island with fewer than k points."""
    plan = np.vstack([rng.normal(30, 6, (count, 2)), rng.uniform(-100, 100, (count // 20, 2))])
    ground = np.c_[plan, height(*plan.T) + rng.normal(0, 0.005, len(plan))]
    return np.vstack([ground, rng.uniform(-300, 300, (30, 3)), rng.normal(9000, 1, (7, 3))])


def split(folder, points, suffixes=(".pcd", ".ply", ".pcd")):
    paths = [folder / f"part{i}{suffix}" for i, suffix in enumerate(suffixes)]
    for path, part in zip(paths, np.array_split(points, len(paths)), strict=True):
        write_cloud(path, part)
    return paths


def field(paths, *names):
    clouds = [read_cloud(path) for path in paths]
    return np.transpose(
        [np.concatenate([c.fields[name] for c in clouds]) for name in names]
    ).squeeze()


def normals_in(paths):
    return field(paths, "normal_x", "normal_y", "normal_z")


@pytest.mark.parametrize("order", ["strips", "shuffled", "volume"])
@pytest.mark.parametrize(
    "search", [{"k": 20}, {"k": 90}, {"radius": 0.5}, {"k": 12, "radius": 6}], ids=str
)
def test_every_well_defined_normal_is_the_whole_clouds(tmp_path, rng, order, search):
    points = 12 * rng.random((30_000, 3), "f4") if order == "volume" else terrain(rng) + UTM
    points = points[points[:, 0].argsort()] if order == "strips" else rng.permutation(points)
    outputs = ["neighbour_count"]
    written = tiles(
        split(tmp_path, points), tmp_path / "out", tile_points=3000, outputs=outputs, **search
    )
    truth = oracle.fits(points, **search)
    good = truth.well_defined
    assert good.mean() > 0.5
    assert degrees_between(normals_in(written), truth.normals)[good].max() < 0.05
    assert_array_equal(field(written, "neighbour_count")[good], truth.counts[good])


def test_the_adaptive_default_has_no_seams(tmp_path, rng, embedded):
    plan = rng.uniform(0, 100, (240_000, 2))
    points = np.c_[plan, height(*plan.T) + rng.normal(0, 0.06, len(plan))]
    slopes = [(height(*(plan + step).T) - height(*plan.T)) / 1e-6 for step in 1e-6 * np.eye(2)]
    truth = np.c_[-np.transpose(slopes), np.ones(len(plan))]
    tiled = normals_in(tiles(split(tmp_path, points), tmp_path / "out", tile_points=60_000))
    assert tiled[:, 2].min() > 0
    errors = [degrees_between(n, truth) for n in (tiled, embedded.normals(points).normals)]
    border = np.abs(plan - 50).min(axis=1) < 0.5  # Where four equal tiles meet.
    for place in (border, ~border):
        assert errors[0][place].mean() < 1.05 * errors[1][place].mean()


@pytest.mark.parametrize("zeros", [[5], [5, 6], [5, 2500]], ids=str)
def test_missing_returns_are_decided_over_all_files(tmp_path, rng, embedded, zeros):
    points = rng.normal(size=(3000, 3))
    points[zeros], points[1000:2000] = 0, np.nan
    paths = split(tmp_path, points)
    write_cloud(tmp_path / "empty.ply", points[:0])
    written = tiles(
        [tmp_path / "empty.ply", *paths], tmp_path / "out", k=9, orient="up", tile_points=1000
    )
    whole = embedded.normals(points, k=9, orient="up")
    assert_array_equal(field(written, "normal_status"), whole.status)
    assert (whole.status[5] == Status.MISSING) == (len(zeros) > 1)
    assert_allclose(normals_in(written), whole.normals, atol=1e-3)


def test_each_scan_faces_its_own_viewpoint(tmp_path, rng):
    for name, side in (("above.pcd", 5), ("below.pcd", -5)):
        write_cloud(
            tmp_path / name,
            Cloud(rng.random((600, 3)) * (1, 1, 0), viewpoint=(0, 0, side), height=3),
        )
    written = tiles(tmp_path, tmp_path / "out", k=9)
    assert_allclose(normals_in(written)[:, 2], np.repeat([1, -1], 600))
    assert read_cloud(written[0]).height == 3


@pytest.mark.parametrize(
    ("name", "header"), [("a.pcd", PCD % b"ascii"), ("a.ply", PLY % b"ascii")], ids=["pcd", "ply"]
)
def test_one_oversized_text_file(tmp_path, rng, name, header):
    points = np.vstack(
        [rng.integers(999, size=(2000, 3)) / 8, rng.integers(999, size=(500, 3)) / 8 + UTM]
    )
    text = (
        header.replace(b" 3\n", b" 2500\n")
        + "".join(f"{x} {y} {z}\n" for x, y, z in points).encode()
    )
    (tmp_path / name).write_bytes(text)
    written = tiles(tmp_path / name, tmp_path / "out", k=9, tile_points=1000)
    assert_array_equal(read_cloud(written[0]).points, points)
    truth = oracle.fits(points, 9)
    assert degrees_between(normals_in(written), truth.normals)[truth.well_defined].max() < 0.05
    for damaged in (text[: len(text) // 2], text + b"1 2 3\n"):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(FileError, match="claims 2500 rows"):
            tiles(tmp_path / name, tmp_path / "out", k=9, tile_points=1000)


def test_a_survey_by_the_command_keeps_everything(cli, tmp_path, rng):
    names, parts = ("a.las", "b.LAZ"), np.array_split(terrain(rng, 9000) + UTM, 2)
    before = [write_survey(tmp_path / name, part) for name, part in zip(names, parts, strict=True)]
    done = cli(
        "tiles", *names, "-o", "out", "-k", 20, "--tile-points", 2000, "--outputs", "features"
    )
    assert "Fitting tiles: 5 of 5" in done.stderr
    after = [laspy.read(tmp_path / "out" / name) for name in names]
    for old, new in zip(before, after, strict=True):
        for name in old.point_format.dimension_names:
            assert_array_equal(new[name], old[name])
        assert new.header.parse_crs().to_epsg() == 32632
        assert new.header.are_points_compressed == old.header.are_points_compressed
    truth = oracle.fits(np.vstack([survey.xyz for survey in before]), 20)
    normals = np.vstack([np.c_[s.NormalX, s.NormalY, s.NormalZ] for s in after])
    assert degrees_between(normals, truth.normals)[truth.well_defined].max() < 0.05
    (l1, l2, l3), planarity = truth.eigenvalues.T, np.concatenate([s.Planarity for s in after])
    assert_allclose(planarity[truth.well_defined], ((l2 - l3) / l1)[truth.well_defined], atol=1e-3)
    assert sum(path.stat().st_size for path in tmp_path.glob("out/.*/**/*")) == 0


def test_refusals(tmp_path, rng):
    paths, out = split(tmp_path, terrain(rng)), tmp_path / "out"
    for name, system in (("utm32.ply", "EPSG:32632"), ("utm33.ply", "EPSG:32633")):
        write_cloud(tmp_path / name, Cloud(np.eye(3), crs=system))
    write_cloud(tmp_path / "degrees.ply", Cloud(np.eye(3), in_degrees=True))
    for files, folder, options, cause in [
        (paths, tmp_path, {}, "is an input"),
        (paths, tmp_path / "out.laz", {}, "folder"),
        (paths[:1] * 2, out, {}, "same name"),
        (paths, out, {"orient": "consistent"}, "whole cloud"),
        (paths, out, {"scheduler": ""}, "HOST:PORT"),
        (sorted(tmp_path.glob("utm*")), out, {}, "coordinate system"),
        (tmp_path / "degrees.ply", out, {}, "degrees"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            tiles(files, folder, **options)
    with pytest.raises(TooLarge, match="give k too"):
        tiles(paths, out, radius=500, tile_points=1000)
    assert not list(out.glob("[!.]*"))


def test_a_damaged_input_is_named_and_outputs_are_kept(cli, tmp_path, rng):
    paths = split(tmp_path, terrain(rng, 3000))
    kept = [path.read_bytes() for path in tiles(paths, tmp_path / "out", k=9)]
    for path in paths[1:]:
        os.truncate(path, 2000)
    said = cli("tiles", *paths, "-o", "out", "-k", 9, status=1).stderr
    assert [path.name in said for path in paths] == [False, True, True]
    assert [path.read_bytes() for path in sorted(tmp_path.glob("out/part*"))] == kept


def test_only_what_the_same_inputs_and_options_made_is_reused(tmp_path, rng):
    points, out = terrain(rng, 9000), tmp_path / "out"
    paths = split(tmp_path, points)

    def interrupted(**options):
        def stop(items, total, stage):
            for done, item in enumerate(items):
                if stage == "Fitting tiles" and done == 2:
                    raise KeyboardInterrupt
                yield item

        with pytest.raises(KeyboardInterrupt):
            tiles(paths, out, tile_points=1000, progress=stop, **options)

    def check(k):
        written, truth = tiles(paths, out, k=k, tile_points=1000), oracle.fits(points, k)
        assert degrees_between(normals_in(written), truth.normals)[truth.well_defined].max() < 0.05
        return [path.stat().st_mtime_ns for path in written]

    interrupted(k=9)
    times = check(15)
    (out / paths[1].name).unlink()
    assert np.equal(check(15), times).tolist() == [True, False, True]

    interrupted(k=9)
    old = paths[0].stat()
    points[:3000] = points[:3000, ::-1]
    write_cloud(paths[0], np.array_split(points, 3)[0])
    os.utime(paths[0], ns=(old.st_atime_ns, old.st_mtime_ns))
    check(9)


def test_a_killed_job_resumes(cli, tmp_path, rng):
    paths = split(tmp_path, terrain(rng, 150_000))
    arguments = ["tiles", *paths, "-k", "200", "--tile-points", "5000", "-o"]
    with subprocess.Popen([*EIGENFRAME, *arguments, "out"], cwd=tmp_path) as job:
        done = until(
            lambda: len(found := list(tmp_path.glob("out/.*/work/[!.]*-*.npz"))) > 2 and found
        )
        job.send_signal(signal.SIGSTOP)
        assert "another job" in cli(*arguments, "out", status=1).stderr
        job.kill()
    times, seen = [path.stat().st_mtime_ns for path in done], []

    def watch(items, total, stage):
        seen.append([path.stat().st_mtime_ns for path in done])
        return items

    resumed = tiles(paths, tmp_path / "out", k=200, tile_points=5000, progress=watch)
    assert seen == [times] * 3
    assert_array_equal(
        normals_in(resumed), normals_in(tiles(paths, tmp_path / "anew", k=200, tile_points=5000))
    )


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(cluster, tmp_path, rng):
    paths, killed = split(tmp_path, terrain(rng, 150_000)), []
    options = {"k": 200, "tile_points": 5000}

    def kill_one(items, total, stage):
        for done, item in enumerate(items):
            if stage == "Fitting tiles" and done == 3:
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], signal.SIGKILL)
            yield item

    remote = tiles(
        paths, tmp_path / "a", scheduler=cluster.scheduler_address, progress=kill_one, **options
    )
    assert killed
    for found, expected in zip(remote, tiles(paths, tmp_path / "b", **options), strict=True):
        assert found.read_bytes() == expected.read_bytes()


def test_the_command_on_a_cluster_names_a_damaged_input(cli, cluster, tmp_path, rng):
    paths = split(tmp_path, terrain(rng, 3000))
    arguments = [
        "tiles",
        *(path.name for path in paths),
        "-o",
        "out",
        "--scheduler",
        cluster.scheduler_address,
    ]
    cli(*arguments)
    os.truncate(paths[1], 999)
    assert "part1.ply: the file is truncated" in cli(*arguments, status=1).stderr


def test_an_output_keeps_its_link_and_its_mode(tmp_path, rng):
    paths, out = split(tmp_path, terrain(rng, 900)), tmp_path / "out"
    out.mkdir()
    (out / paths[0].name).symlink_to(tmp_path / "elsewhere")
    (out / paths[1].name).touch(0o600)
    written = tiles(paths, out, k=9, overwrite=True)
    assert (tmp_path / "elsewhere").read_bytes().startswith(b"# .PCD")
    assert written[1].stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("limit", [20_000, 200_000], ids=["scratch", "output"])
def test_a_failed_write_is_not_blamed_on_an_input(tmp_path, rng, limit):
    write_survey(tmp_path / "a.laz", terrain(rng, 20_000) + UTM)
    command = [*EIGENFRAME, "tiles", "a.laz", "-o", "out", "-k9", "--tile-points=2000"]
    done = subprocess.run(
        ["prlimit", f"--fsize={limit}", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert "too large" in done.stderr or "disk full" in done.stderr
    assert "Traceback" not in done.stderr
    assert "Mend" not in done.stderr
    assert not list(tmp_path.glob("out/[!.]*"))


@pytest.mark.parametrize(
    "scales", [{"k": [10, 60, 20]}, {"k": "optimal"}, {"radius": [0.4, 0.8]}], ids=str
)
def test_features_are_the_whole_clouds(tmp_path, rng, embedded, scales):
    points = rng.permutation(terrain(rng, 9000)) + UTM
    points[::50] = np.nan
    written = tiles(split(tmp_path, points), tmp_path / "out", tile_points=1500, **scales)
    whole = embedded.features(points, **scales)
    for column, scale in enumerate(whole.scales):
        same = np.isclose(
            field(written, f"entropy_{scale}"), whole.entropy[:, column], atol=1e-4, equal_nan=True
        )
        assert (~same).sum() <= 2  # A neighbour may tie with the next in float32.
        assert_array_equal(
            field(written, f"feature_status_{scale}")[same], whole.status[same, column]
        )
    assert "normal_x" not in read_cloud(written[0]).fields


def test_the_command_reports_the_unit_and_the_statuses(run, caplog, tmp_path, rng):
    points = rng.random((1500, 3)) * (50, 50, 0)
    points[:2, 2] = 500, 900
    for name, part in (("a.las", points[:700]), ("b.las", points[700:])):
        write_las(tmp_path / name, part, geo_keys(OREGON), withheld=np.arange(len(part)) > 689)
    run("tiles", "a.las", "b.las", "-o", "out", "--radius", "15,20", "--outputs", "dip")
    assert "radii and results: foot" in caplog.text
    assert "a.las: 700 points: 688 ok, 10 missing, 2 too few neighbours at r15; 688" in caplog.text
    assert "In all: 1,500 points: 1,378 ok, 120 missing, 2 too few" in caplog.text
    assert laspy.read(tmp_path / "out/b.las").dip_r20[:690].max() < 1e-6
    run("tiles", *split(tmp_path, points), "-o", "other", "-k", 9, "--radius", 15)
    assert "not stated" in caplog.text
    assert "part0.pcd: 500 points: 498 ok, 2 too few neighbours\n" in caplog.text


@pytest.mark.parametrize("stations", [1, 2])
def test_an_e57_file_gives_a_ply_that_faces_each_station(tmp_path, rng, caplog, stations):
    pye57 = pytest.importorskip("pye57")
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        for number, side in enumerate([1, -1][:stations]):
            points = np.c_[rng.uniform(-9, 9, (2500, 2)), rng.normal(-2 * side, 0.01, 2500)]
            points[[5, 2400]] = 0  # Each is the only one in its part.
            columns = {f"cartesian{a}": v.copy() for a, v in zip("XYZ", points.T, strict=True)}
            extra = {"intensity": rng.random(2500)} if number else {}
            file.write_scan_raw(
                columns | extra,
                rotation=np.array([0.0, 0, 0, 1]),
                translation=UTM + np.array([0, 0, 2 * side]),
            )
    with caplog.at_level("INFO"):
        (written,) = tiles(tmp_path / "a.e57", tmp_path / "out", k=20, tile_points=1000)
    assert (written.name, "results: metre" in caplog.text) == ("a.ply", True)
    before, after = read_cloud(tmp_path / "a.e57"), read_cloud(written)
    assert_array_equal(after.points, before.points)
    assert_array_equal(after.viewpoint, before.viewpoint)
    for name, values in before.fields.items():
        assert_array_equal(after.fields[name], values)
    usable = np.isfinite(after.points[:, 0])
    assert (~usable).sum() == 2 * stations
    truth, normals = oracle.fits(after.points[usable], 20), normals_in([written])[usable]
    assert degrees_between(normals, truth.normals)[truth.well_defined].max() < 0.05
    assert_array_equal(np.sign(normals[:, 2]), np.repeat([1, -1][:stations], 2498))
