"""What a cloud states of its sensor travels with it, and decides the signs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from eigenframe.batch import tiles
from eigenframe.client import Cloud, InvalidInput
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.formats import read_cloud, write_cloud
from eigenframe.wire.calls import CALLS
from support import scenes
from support.oracle import UTM
from support.scenes import share_facing
from support.shapes import TILT, sphere

GUESS = "signs of the normals are a guess"


@pytest.fixture
def hall(rng):
    points, stations = scenes.stations_in_a_hall(rng)
    return Cloud(points, viewpoint=stations)


def written_normals(path):
    fields = read_cloud(path).fields
    return np.transpose([fields[f"normal_{axis}"] for axis in "xyz"])


def faces_its_sensor(normals, cloud):
    sight = cloud.viewpoints_of() - cloud.points
    return ((normals * sight).sum(axis=1) > -1e-5 * np.linalg.norm(sight, axis=1)).all()


@pytest.mark.parametrize("search", [{}, {"k": 12}], ids=str)
def test_each_normal_faces_its_own_viewpoint_however_that_is_given(ef, hall, rng, search):
    by_scan = Cloud(hall.points, viewpoint=hall.viewpoint[::4000], scan_sizes=[4000] * 3)
    fields = dict(zip(("vp_x", "vp_y", "vp_z"), hall.viewpoint.T, strict=True))
    records = np.rec.fromarrays([*hall.points.T, *fields.values()], names=[*"xyz", *fields])
    shuffled = hall[rng.permutation(len(hall))]
    for cloud, result in [
        (hall, ef.normals(hall, **search)),
        (hall, ef.normals(by_scan, **search)),
        (hall, ef.normals(records, **search)),
        (hall, ef.normals(Cloud(hall.points, viewpoint=UTM), viewpoint=hall.viewpoint, **search)),
        (shuffled, ef.normals(shuffled, **search)),
    ]:
        assert (result.orient, result.orient_evidence) == ("viewpoint", "stated")
        assert result.viewpoint is None
        assert faces_its_sensor(result.normals, cloud)


def test_viewpoints_pass_through_streams_and_chunks(plain, hall, rng, monkeypatch):
    monkeypatch.setattr("eigenframe.wire.chunked._MOST_POINTS_WHOLE", 1000)
    clouds = [hall, hall[rng.permutation(len(hall))]]
    for cloud, frame in zip(clouds, plain.stream(clouds, normals={"k": 12}), strict=True):
        assert faces_its_sensor(frame.normals.normals, cloud)
        assert faces_its_sensor(plain.normals(cloud, k=12).normals, cloud)


def test_stations_add_almost_nothing_to_a_request(hall):
    encode = CALLS["normals"].encode_request
    bare = encode(Cloud(hall.points), NormalsOptions())
    assert len(encode(hall, NormalsOptions())) < len(bare) + 200


@pytest.mark.parametrize("search", [{}, {"radius": 0.4}], ids=str)
def test_a_query_faces_the_viewpoint_of_the_nearest_point(ef, hall, rng, search):
    queries = hall.points[::7] + rng.normal(0, 0.01, hall.points[::7].shape)
    seen = Cloud(queries, viewpoint=hall.viewpoint[cKDTree(hall.points).query(queries)[1]])
    result = ef.normals(hall, queries=queries, **search)
    assert share_facing(result, seen.viewpoint - queries, clear=1e-4) == 1


def test_rows_keep_their_fields_and_viewpoints(rng):
    stations = rng.random((3, 3))
    each = np.repeat(stations, [2, 0, 4], axis=0)
    whole = Cloud(rng.random((6, 3)), {"ring": np.arange(6)}, height=2, frame_id="map", stamp=5)
    for stated in ({"viewpoint": each}, {"viewpoint": stations, "scan_sizes": [2, 0, 4]}):
        for rows in (slice(1, 4), slice(None, None, -2), [5, -6], np.arange(6) > 2, []):
            part = replace(whole, **stated)[rows]
            assert_array_equal(part.points, whole.points[rows])
            assert_array_equal(part.fields["ring"], np.arange(6)[rows])
            assert_array_equal(part.viewpoint, each[rows])
            assert (part.height, part.frame_id, part.stamp) == (1, "map", 5)
    assert replace(whole, viewpoint=(1, 2, 3))[:2].viewpoint.tolist() == [1, 2, 3]
    with pytest.raises(InvalidInput, match="a slice, a mask or a list"):
        whole[0]


def test_voxels_keep_the_sensor_frame_and_stamp(ef, hall, rng):
    voxels = ef.voxels(replace(hall, frame_id="map", stamp=9), 0.5)
    means = voxels.cloud
    firsts = np.sort(np.unique(np.floor(hall.points / 0.5), axis=0, return_index=True)[1])
    assert_array_equal(means.viewpoint, hall.viewpoint[firsts])
    assert (means.frame_id, means.stamp, voxels.orient_evidence) == ("map", 9, "stated")
    assert share_facing(voxels, means.viewpoint - means.points, clear=1e-4) == 1

    one = ef.voxels(Cloud(hall.points, viewpoint=UTM, crs="EPSG:32632"), 1, outputs=[]).cloud
    assert (one.viewpoint.tolist(), one.up.tolist()) == (list(UTM), [0, 0, 1])
    assert ef.voxels(scenes.depth_frame(rng), 0.1).cloud.viewpoint.tolist() == [0, 0, 0]
    guessed = ef.voxels(scenes.depth_frame(rng)[rng.random(19_200) < 0.1], 0.3)
    assert (guessed.orient_evidence, guessed.cloud.viewpoint) == ("guessed", None)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"viewpoint": np.ones((5, 3))}, "5 rows, but there are 6 points"),
        ({"viewpoint": np.ones((6, 2))}, r"shape \(3,\), or \(N, 3\)"),
        ({"viewpoint": np.full((6, 3), np.nan)}, "finite"),
        ({"viewpoint": np.ones((2, 3)), "scan_sizes": [3, 4]}, "add up to 6"),
        ({"viewpoint": np.ones((2, 3)), "scan_sizes": [7, -1]}, "negative"),
        ({"viewpoint": np.ones(3), "scan_sizes": [6]}, "each row"),
        ({"up": (0, 0, 0)}, "direction"),
    ],
)
def test_bad_statements_are_refused(stated, message):
    with pytest.raises(InvalidInput, match=message):
        Cloud(np.ones((6, 3)), **stated)


def test_options_that_serve_many_clouds_take_one_viewpoint(ef, hall, tmp_path):
    with pytest.raises(InvalidInput, match="give each cloud its own"):
        ef.stream([hall], normals={"viewpoint": hall.viewpoint})
    with pytest.raises(InvalidInput, match="give each cloud its own"):
        tiles(tmp_path, tmp_path / "out", viewpoint=hall.viewpoint)


def test_a_coordinate_system_or_a_las_file_states_that_the_ground_faces_up(ef, rng, tmp_path):
    points = scenes.wood(rng) + UTM
    write_cloud(tmp_path / "wood.las", points)
    write_cloud(tmp_path / "wood.ply", read_cloud(tmp_path / "wood.las"))
    for cloud in (Cloud(points, crs="EPSG:32632"), *map(read_cloud, tmp_path.glob("wood.*"))):
        result = ef.normals(cloud, k=12)
        assert (result.orient, result.orient_evidence) == ("up", "stated")
        assert share_facing(result, (0, 0, 1)) == 1


def test_up_is_away_from_the_earths_centre_in_geocentric_coordinates(ef, rng):
    turn = -TILT
    points = np.add(scenes.hills(rng.uniform(0, 60, (3000, 2))), (0, 0, 6.37e6)) @ turn
    assert share_facing(ef.normals(Cloud(points, crs="EPSG:4936"), k=12), turn[2]) == 1


def test_a_raw_scan_in_a_survey_file_still_faces_its_sensor(embedded, rng):
    result = embedded.normals(Cloud(scenes.depth_frame(rng), crs="EPSG:32632"), k=12)
    assert (result.orient, result.orient_evidence) == ("viewpoint", "measured")


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".las", ".laz", ".csv", ".npy"])
def test_files_keep_one_viewpoint_or_many(tmp_path, hall, suffix):
    path = tmp_path / f"hall{suffix}"
    write_cloud(path, hall[::10])
    assert_array_equal(read_cloud(path).viewpoint, hall.viewpoint[::10])
    write_cloud(path, replace(read_cloud(path), viewpoint=(1.5, -2, 1e-9)))
    assert read_cloud(path).viewpoint.tolist() == [1.5, -2, 1e-9]


@pytest.mark.parametrize(
    ("shifts", "is_stated"),
    [([(0, 0, 0), (4, 1, 0)], True), ([(0, 0, 0)] * 2, False), ([(4, 1, 0)] * 2, False)],
)
def test_e57_stations_are_viewpoints_if_the_poses_tell_them(tmp_path, rng, shifts, is_stated):
    pye57 = pytest.importorskip("pye57")
    with pye57.E57(str(tmp_path / "two.e57"), mode="w") as file:
        for shift in np.array(shifts, float):
            columns = zip((f"cartesian{a}" for a in "XYZ"), sphere(rng, 50).T.copy(), strict=True)
            file.write_scan_raw(dict(columns), rotation=np.eye(4)[0], translation=shift)
    viewpoint = read_cloud(tmp_path / "two.e57").viewpoint
    assert_array_equal(viewpoint, np.repeat(shifts, 50, axis=0) if is_stated else None)


@pytest.mark.parametrize("suffix", [".ply", ".las"])
def test_tiles_face_each_points_viewpoint_and_keep_it(tmp_path, hall, caplog, suffix):
    # The first parts of the file hold nothing but a station at the origin.
    first = hall.viewpoint[0]
    cloud = Cloud(hall.points - first, viewpoint=hall.viewpoint - first)
    write_cloud(tmp_path / f"hall{suffix}", cloud)
    (output,) = tiles(tmp_path / f"hall{suffix}", tmp_path / "out", k=12, tile_points=3000)
    assert faces_its_sensor(written_normals(output), read_cloud(output))
    assert_allclose(read_cloud(output).viewpoint, cloud.viewpoint, atol=1e-6)
    assert GUESS not in caplog.text


@pytest.mark.parametrize(("name", "guesses"), [("wood.ply", 1), ("wood.las", 0)])
def test_tiles_say_when_they_guess(tmp_path, rng, caplog, name, guesses):
    write_cloud(tmp_path / name, scenes.wood(rng))
    (output,) = tiles(tmp_path / name, tmp_path / "out", k=12)
    assert (written_normals(output)[:, 2] > -1e-5).all()
    assert caplog.text.count(GUESS) == guesses


@pytest.mark.parametrize("command", ["normals", "voxels"])
def test_commands_say_once_that_they_guessed_and_what_to_give(run, tmp_path, hall, caplog, command):
    for folder, cloud in (("bare", hall.points), ("seen", hall)):
        (tmp_path / folder).mkdir()
        for name in ("a.ply", "b.ply"):
            write_cloud(tmp_path / folder / name, cloud)
    assert ", stated" in run(command, "seen", "-o", "out").err
    assert read_cloud(tmp_path / "out/a.ply").has_many_viewpoints
    assert GUESS not in caplog.text
    assert ", guessed" in run(command, "bare", "-o", "out").err
    assert caplog.text.count(GUESS) == caplog.text.count("--viewpoint") == 1
