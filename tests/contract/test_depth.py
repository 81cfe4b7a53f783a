"""Depth images in the library, on the wire and on the command line."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from eigenframe.client import Client, Cloud, InvalidInput, TooLarge
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.formats import read_cloud, read_frames, write_cloud
from eigenframe.wire.calls import CALLS
from support.depth import camera, sensed, unprojected
from support.servers import running_server

K = camera(48, 64)
TYPED = ",".join(map(str, K[[0, 1, 0, 1], [0, 1, 2, 2]]))


@pytest.fixture
def depth(rng):
    return sensed(rng)[0]


@pytest.mark.parametrize(
    ("kind", "scale", "unit", "precision"),
    [("u2", None, 1e-3, "f4"), (">u2", 2e-4, 2e-4, "f4"), ("i8", None, 1e-3, "f4"),
     ("f4", None, 1, "f4"), ("f8", 1e-3, 1e-3, "f8")],
)  # fmt: skip
def test_points_are_the_pixels_unprojected(depth, kind, scale, unit, precision):
    skewed = K + np.outer((1, 0, 0), (0, 2.5, 0))
    cloud = Cloud.from_depth(np.asfortranarray(depth.astype(kind)), skewed.ravel(), scale)
    assert (len(cloud), cloud.height, cloud.points.dtype) == (48 * 64, 48, precision)
    expected = unprojected(depth * unit, skewed).reshape(-1, 3)
    assert_allclose(cloud.points, expected, rtol=1e-6, atol=1e-3 * unit)
    assert_array_equal(cloud.viewpoint, 0)


def test_what_is_missing_and_what_keeps_its_unit():
    cloud = Cloud.from_depth([[0, np.nan, np.inf, -np.inf, -2, 3]], K)
    assert_array_equal(np.isnan(cloud.points).sum(axis=1), [3, 3, 3, 3, 3, 0])
    masked = np.ma.masked_equal(np.array([[500, 9]], "u2"), 9)
    for image, z in ((masked, [0.5, np.nan]), ([[70_000, -1]], [70, np.nan])):
        assert_allclose(Cloud.from_depth(image, K).points[:, 2], z)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((4, 4, 3)), K), r"\(H, W\)"),
        ((np.ones((0, 4)), K), r"\(H, W\)"),
        ((np.ones((4, 4), bool), K), "booleans"),
        ((np.ones((4, 4)), K.T), "fx, skew, cx"),
        ((np.ones((4, 4)), np.diag([0, 1, 1])), "focal"),
        ((np.ones((4, 4)), K * np.nan), "finite"),
        ((np.ones((4, 4)), K[:2]), "shape"),
        ((np.ones((4, 4)), K, 0), "scale"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        Cloud.from_depth(*arguments)


def test_the_image_and_the_points_cannot_come_apart(depth):
    cloud = Cloud.from_depth(depth, K)
    expected = unprojected(depth / 1000, K).reshape(-1, 3)
    depth[:] = 1
    assert_allclose(pickle.loads(pickle.dumps(cloud)).points, expected, atol=1e-6)
    with pytest.raises(ValueError, match="read-only"):
        cloud.points[0] = 1
    assert replace(cloud, stamp=5).depth is cloud.depth
    for other in (replace(cloud, points=cloud.points + 1), replace(cloud, height=1), cloud[:9]):
        assert other.depth is None


def test_an_array_of_rows_is_organised(rng):
    points = rng.random((5, 7, 3))
    cloud = Cloud(points)
    assert cloud.height == 5
    assert_array_equal(cloud.points[7], points[1, 0])
    with pytest.raises(InvalidInput, match="height is 7"):
        Cloud(points, height=7)


def test_the_wire_carries_two_bytes_a_pixel(depth, remote):
    cloud = Cloud.from_depth(depth, K, 2e-4, stamp=7, frame_id="camera")
    request = CALLS["normals"].encode_request(cloud, NormalsOptions())
    frame = remote._backend.feed({"normals": NormalsOptions()}, False, None).prepare(cloud)
    assert max(len(request), len(frame)) < 2 * depth.size + 200
    received, _ = CALLS["normals"].decode_request(request)
    assert_array_equal(received.points, cloud.points)
    assert (received.stamp, received.frame_id, received.height) == (7, "camera", 48)


@pytest.mark.parametrize("kind", ["u2", "f4"])
def test_calls_and_streams_answer_as_for_the_points(ef, embedded, depth, kind):
    parts = {"part": np.arange(depth.size) % 3}
    cloud = Cloud.from_depth(depth.astype(kind), K, 1e-3, fields=parts, sequence=4)
    plain = Cloud(cloud.points.copy(), parts, height=48, viewpoint=(0, 0, 0))
    expected = embedded.normals(plain, k=9).normals
    assert_array_equal(ef.normals(cloud, k=9).normals, expected)
    (frame,) = ef.stream([cloud], normals={"k": 9}, segments={"labels": "part"})
    assert_array_equal(frame.normals.normals, expected)
    assert_array_equal(frame.segments.centroid, embedded.segments(plain, "part").centroid)
    assert frame.normals.sequence == 4


def test_a_large_image_goes_in_chunks(remote, embedded, depth):
    cloud = Cloud.from_depth(np.tile(depth, (12, 12)), camera(576, 768))
    here, there = (client.normals(cloud, window=3) for client in (embedded, remote))
    assert_array_equal(there.normals, here.normals)


def test_an_image_counts_at_the_size_of_its_points(depth):
    cloud = Cloud.from_depth(np.tile(depth, (6, 6)), K)  # 0.2 MiB, and 1.3 as points.
    with running_server("--max-message-mib=1") as (address, _), Client(address) as client:
        with pytest.raises(TooLarge, match="has 2 MiB"):
            client.axes(cloud)
        large, small = client.stream([cloud, Cloud.from_depth(depth, K)], axes=True)
    assert isinstance(large.error, TooLarge)
    assert small.ok


@pytest.mark.parametrize("name", ["a.png", "a.TIFF"])
def test_the_command_reads_an_image(run, tmp_path, embedded, depth, name):
    Image.fromarray(depth).save(tmp_path / name)
    run("normals", name, "-o", "b.pcd", "--intrinsics", TYPED, "--depth-scale", 2e-4, "--window", 5)
    written = read_cloud(tmp_path / "b.pcd")
    cloud = Cloud.from_depth(depth, K, 2e-4)
    assert written.height == 48
    assert_array_equal(written.points, cloud.points)
    assert_array_equal(written.fields["normal_z"], embedded.normals(cloud, window=5).normals[:, 2])


def test_a_folder_is_its_images_only_with_intrinsics(run, tmp_path, depth):
    (folder := tmp_path / "frames").mkdir()
    for number in (10, 2):
        Image.fromarray(depth * np.uint16(number)).save(folder / f"{number}.png")
    assert "--intrinsics" in run("axes", folder, status=1).err
    write_cloud(folder / "map.pcd", np.eye(3))
    assert [len(cloud) for cloud in read_frames(folder)] == [3]
    first, second = read_frames(folder, intrinsics=K)
    assert_allclose(second.points, 5 * first.points, rtol=1e-5)
    assert (second.sequence, second.depth.pixels.dtype) == (1, np.uint16)
    run("normals", folder, "-o", "out", "--intrinsics", str(K.tolist()), "--window", 3)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["10.pcd", "2.pcd"]


@pytest.mark.parametrize(
    ("name", "intrinsics", "cause"),
    [
        ("grey.png", TYPED, "1 of 8"),
        ("cloud.pcd", TYPED, "depth images only"),
        ("grey.png", "525,0 525,0 319,5 239,5", "points for decimals"),
        ("grey.png", "camera.yaml", "FX,FY,CX,CY"),
    ],
)
def test_the_command_refuses(run, tmp_path, name, intrinsics, cause):
    Image.new("L", (8, 8)).save(tmp_path / "grey.png")
    write_cloud(tmp_path / "cloud.pcd", np.eye(3))
    assert cause in run("axes", name, "--intrinsics", intrinsics, status=1).err
