"""The vertices of meshes, and the scans of PTX."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import FileError, Status, TooLarge
from eigenframe.formats import read_cloud, read_frames, write_cloud
from eigenframe.formats.frames import scan_files
from support.meshes import CORNERS, MESHES, TRIANGLES, gltf, gltf_tree, lines
from support.oracle import UTM, degrees_between
from support.small_files import POINTS, PTX

PLACED = np.insert(POINTS[:, [1, 0, 2]] * (-1, 1, 1) + (10, 20, 30), 1, np.nan, axis=0)
SAVINGS = {
    "as it is": lambda text: text,
    "Windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "old Mac": lambda text: text.replace(b"\n", b"\r"),
    "UTF-16": lambda text: text.decode().encode("utf-16"),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "padded": lambda text: text.replace(b"\n", b" \n\n  "),
    "no last newline": bytes.strip,
}


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_gives_each_vertex_once_and_in_order(read, name):
    cloud = read(name, MESHES[name])
    assert_array_equal(cloud.points, CORNERS)
    assert cloud.keep_zeros


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_is_read_however_it_was_saved(read, saving):
    for name in ("a.obj", "a.off", "ascii.stl"):
        assert_array_equal(read(name, SAVINGS[saving](MESHES[name])).points, CORNERS)
    assert_array_equal(read("a.ptx", SAVINGS[saving](PTX)).points, PLACED)


@pytest.mark.parametrize("suffix", ["obj", "off", "stl", "gltf"])
def test_what_open3d_writes(o3d, tmp_path, suffix):
    ball = o3d.geometry.TriangleMesh.create_sphere().compute_triangle_normals()
    path = tmp_path / f"a.{suffix}"
    assert o3d.io.write_triangle_mesh(str(path), ball)
    points, vertices = read_cloud(path).points, np.asarray(ball.vertices)
    assert len(points) == len(vertices)
    assert np.linalg.norm(points[:, None] - vertices, axis=2).min(axis=0).max() < 1e-5


def test_an_obj_keeps_its_order_digits_and_colours_whatever_its_faces_say(read):
    points = CORNERS + UTM + 0.001
    text = "mtllib gone.mtl\n" + lines("v ", np.c_[points, np.tile([1, 0.2, 0], (4, 1))])
    text += (
        "vt 0 0\nvt 1 1\nvn 0 0 1\nusemtl a\nf 4/1/1 2/2/1 1/1/1\nusemtl b\nf 4/2/1 1/2/1 2/1/1\n"
    )
    cloud = read("a.obj", text.encode())
    assert_array_equal(cloud.points, points)
    assert [cloud.fields[c][3] for c in ("red", "green", "blue")] == [255, 51, 0]


def test_an_off_of_modelnet_has_no_break_after_its_first_word(read):
    assert_array_equal(read("a.off", MESHES["a.off"].replace(b"OFF\n", b"OFF")).points, CORNERS)


def test_gltf_meshes_are_placed_by_their_nodes(read):
    quarter_about_z = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [
        {"children": [1], "translation": UTM.tolist()},
        {"mesh": 0, "rotation": quarter_about_z, "scale": [2, 2, 2]},
        {"mesh": 0},
    ]
    points = read("a.gltf", gltf(nodes=nodes, scenes=[{"nodes": [0, 2]}])).points
    expected = np.vstack([CORNERS, CORNERS[:, [1, 0, 2]] * (-2, 2, 2) + UTM])
    assert_allclose(sorted(points.round(6).tolist()), sorted(expected.tolist()), atol=1e-6, rtol=0)


def test_a_gltf_reads_buffers_only_from_its_own_folder(read, tmp_path):
    (tmp_path / "my model.bin").write_bytes(TRIANGLES.tobytes())
    assert_array_equal(read("a.gltf", gltf("my%20model.bin")).points, CORNERS)
    with pytest.raises(FileError, match=r"'gone\.bin', which is not beside it"):
        read("a.gltf", gltf("gone.bin"))
    (tmp_path / "inner").mkdir()
    with pytest.raises(FileError, match="escapes"):
        read("inner/a.gltf", gltf("../my%20model.bin"))


def test_instances_cannot_fill_the_memory(read, tmp_path):
    np.zeros((30_000, 3), "f4").tofile(tmp_path / "a.bin")
    many = {
        "accessors": [gltf_tree()["accessors"][0] | {"count": 30_000}],
        "bufferViews": [{"buffer": 0, "byteLength": 360_000}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}],
        "nodes": [{"mesh": 0}] * 300,
        "scenes": [{"nodes": list(range(300))}],
    }
    with pytest.raises(TooLarge):
        read("a.gltf", gltf("a.bin", **many))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", b"v 1 2 3\nv 4 5", "under three"),
        ("a.obj", b"v 1,5 2 3\nv 4 5 6\n", "damaged"),
        ("a.obj", b"# nothing\n", "no vertex"),
        ("a.off", MESHES["a.off"][:30], "truncated"),
        ("a.stl", MESHES["binary.stl"][:-9], "truncated"),
        ("a.stl", MESHES["ascii.stl"] + MESHES["ascii.stl"][:-99], "truncated"),
        ("a.glb", MESHES["a.glb"][:-9], "truncated"),
        ("a.gltf", gltf(extensionsRequired=["KHR_draco_mesh_compression"]), "draco"),
        ("a.gltf", gltf(accessors=[gltf_tree()["accessors"][0] | {"sparse": {}}]), "sparse"),
        ("a.ptx", PTX[:40], "header"),
        ("a.ptx", PTX.rpartition(b"7 8")[0], "claims 4 rows, but 3"),
        ("a.ptx", PTX + b"1 1 1 1 1 1 1\n", "line 15"),
        ("a.ptx", PTX.replace(b"0 1 0 0\n", b"0 1 0 10\n"), "transposed"),
        ("a.ptx", PTX.replace(b"-5.25", b"five"), "line 13, column 2"),
        ("a.ptx", PTX.replace(b"2\n2\n", b"99999999999\n99999999999\n"), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_give_wrong_points_is_refused(read, name, content, cause):
    with pytest.raises(FileError, match=cause):
        read(name, content)


def test_a_mesh_beside_scans_is_no_frame(tmp_path):
    (tmp_path / "a.obj").write_bytes(MESHES["a.obj"])
    assert list(map(len, read_frames(tmp_path))) == [4]
    write_cloud(tmp_path / "b.pcd", POINTS)
    assert list(map(len, read_frames(tmp_path))) == [3]


def test_a_ptx_scan_is_placed_and_organised(read):
    cloud = read("a.ptx", PTX)
    assert (cloud.height, cloud.viewpoint.tolist()) == (2, [10, 20, 30])
    assert cloud.fields["intensity"].tolist() == [0.25, 0.5, 0.75, 1]
    assert (cloud.fields["blue"].tolist(), cloud.fields["blue"].dtype) == ([7, 0, 3, 6], np.uint8)
    assert read("a.ptx", PTX, keep_zeros=True).points[1].tolist() == [10, 20, 30]
    for text in (PTX.replace(b".", b","), PTX.replace(b"0.5 0 0 0", b"0.5")):
        assert_array_equal(read("a.ptx", text).points, PLACED)


def test_each_ptx_scan_has_its_own_station(read):
    cloud = read("a.ptx", PTX + PTX.replace(b"10 20 30", b"11 20 30"))
    assert_array_equal(cloud.points, np.vstack([PLACED, PLACED + np.array([1, 0, 0])]))
    assert cloud.viewpoint[:, 0].tolist() == [10] * 4 + [11] * 4
    assert cloud.fields["scan"].tolist() == [0] * 4 + [1] * 4


def test_default_normals_of_a_ptx_scan_face_the_scanner(run, tmp_path, rng):
    around, down = np.meshgrid(np.linspace(0, 6, 150), np.linspace(0.4, 1.2, 40), indexing="ij")
    rays = np.stack([np.cos(around), np.sin(around), -np.tan(down)], -1).reshape(-1, 3)
    floor = rays * (rng.normal(2, 0.001, (6000, 1)) / -rays[:, 2:])
    floor[::97] = 0
    header = b"".join(PTX.splitlines(keepends=True)[2:10]).decode()
    (tmp_path / "a.ptx").write_text("150\n40\n" + header + lines("", np.c_[floor, rays[:, 0]]))
    assert "stated" in run("normals", "a.ptx", "-o", "a.ply").err
    fields = read_cloud(tmp_path / "a.ply").fields
    normals = np.transpose([fields[f"normal_{axis}"] for axis in "xyz"])
    assert_array_equal(fields["normal_status"] == Status.MISSING, ~floor.any(axis=1))
    assert np.nanmin(normals[:, 2]) > 0
    assert np.median(degrees_between(normals, (0, 0, 1))) < 1


def test_a_folder_of_meshes_passes_over_their_buffers_and_notes(tmp_path):
    (tmp_path / "scene.gltf").write_text('{"buffers": [{"uri": "scene.bin"}]}')
    (tmp_path / "scene.bin").write_bytes(bytes(48))
    (tmp_path / "readme.txt").write_text("A scene")
    assert scan_files(tmp_path) == [tmp_path / "scene.gltf"]
