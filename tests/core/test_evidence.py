"""What `auto` makes of a cloud that states nothing, and whether it owns up to a guess."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import cKDTree

from eigenframe.client import Cloud
from eigenframe.core.neighbours.tree import build_tree
from eigenframe.core.normals.orientation import toward
from eigenframe.core.normals.rays import spread_sample, view_from
from eigenframe.core.points import gather
from support import lidar, scenes
from support.oracle import UTM
from support.scenes import share_facing
from support.shapes import TILT, lattice, rotation, sphere

UP = (0, 0, 1)


@cache
def scan(scene=lidar.town, beams=32):
    return lidar.scan(scene, beams, columns=900)[0].astype(float)


def verdict(result):
    return result.orient, result.orient_evidence


@pytest.mark.parametrize("seed", range(4))
def test_property_a_rays_neighbours_are_the_nearest_in_direction(seed):
    rng = np.random.default_rng(seed)
    sensor = rng.normal(size=3)
    tree = build_tree(gather(sphere(rng, 4096) * (3, 2, 1) + 4, True), with_moments=False)
    points = tree.coordinates.T
    sample = spread_sample(4096, 500)
    ranges = np.linalg.norm(points - sensor, axis=1)
    directions = (points - sensor) / ranges[:, None]
    angles, nearest = cKDTree(directions).query(directions[sample], 3)
    sizes = np.linalg.norm(np.ptp(points.reshape(-1, 16, 3), axis=1), axis=1)[sample // 16]
    gaps = np.abs(ranges[nearest[:, 1]] - ranges[sample])
    view = view_from(tree, toward(sensor), 500)
    assert view.hidden == pytest.approx((gaps > sizes).mean(), abs=0.005)
    assert view.even == pytest.approx((angles[:, 1] > 0.95 * angles[:, 2]).mean(), abs=0.005)


@pytest.mark.parametrize("seed", range(6))
def test_property_a_scan_is_measured_in_any_axes_unit_crop_or_thinning(embedded, seed):
    rng = np.random.default_rng(seed)
    points = scan([lidar.town, lidar.room, lidar.corridor][seed % 3]) @ rotation(rng)
    points = (points * 10.0 ** rng.integers(-3, 4)).astype(["f4", "f8"][seed % 2])
    near = np.linalg.norm(points - rng.choice(points), axis=1)
    for form in (points, points[near < np.quantile(near, 0.1)], np.repeat(points, 2, axis=0)):
        result = embedded.normals(form, k=20)
        assert (*verdict(result), *result.viewpoint) == ("viewpoint", "measured", 0, 0, 0)
    size = np.median(np.linalg.norm(points, axis=1)) / 40
    assert embedded.voxels(points, size).orient_evidence == "measured"
    for form in (points[rng.random(len(points)) < 0.2], embedded.voxels(points, size).means):
        assert share_facing(embedded.normals(form, k=20), -form) > 0.99


@pytest.mark.parametrize("shift", [(1.2, 0.2, 1.7), (300, -80, 12)], ids=["vehicle", "map"])
@pytest.mark.parametrize("turn", [np.eye(3), np.eye(3)[[2, 0, 1]], -TILT], ids=list("zyt"))
def test_a_moved_scan_faces_where_its_sensor_stood_and_admits_the_guess(ef, shift, turn):
    result = ef.normals((scan() + shift) @ turn)
    assert verdict(result) == ("viewpoint", "guessed")
    assert share_facing(result, -scan() @ turn) > 0.97


def test_bare_road_in_a_vehicles_frame_faces_up(embedded):
    assert share_facing(embedded.normals(np.add(scan(lidar.field), (1, 0, 1.7))), UP) > 0.99


def test_a_depth_frame_faces_its_camera_whatever_is_left_of_it(ef, rng):
    points = scenes.depth_frame(rng)
    assert verdict(ef.normals(points @ TILT, k=20)) == ("viewpoint", "measured")
    means = ef.voxels(points, 0.06, outputs=[]).means
    assert verdict(ef.normals(means)) == ("viewpoint", "guessed")
    assert share_facing(ef.normals(means), -means) == 1


def test_a_narrow_view_with_little_noise_is_told_from_ground_by_its_lattice(embedded, rng):
    rays = lattice(80, 80) - (139.5, 39.5, -500)
    points = scenes.cast([lidar.block((30, 30, 1), (0, 0, 10))], rays, rng, noise=1e-4)
    result = embedded.normals(points)
    assert (*verdict(result), share_facing(result, -points)) == ("viewpoint", "guessed", 1)


def test_the_rays_of_an_organised_cloud_meet_at_its_camera(ef, rng):
    points = scenes.depth_frame(rng)
    points[rng.random(len(points)) < 0.3] = np.nan
    result = ef.normals(Cloud(points @ TILT + UTM, height=120), k=20)
    assert verdict(result) == ("viewpoint", "measured")
    assert_allclose(result.viewpoint, UTM, rtol=0, atol=1e-3)


@pytest.mark.parametrize("offset", [(-40, -40, 900), (-40, -40, 90), (0, 0, 30), UTM], ids=str)
@pytest.mark.parametrize("height", [1, 80])
def test_a_raster_of_heights_is_no_cameras_view(embedded, rng, offset, height):
    points = scenes.hills(lattice(80, 80)[:, :2]) + np.outer(rng.normal(0, 0.3, 6400), UP)
    result = embedded.normals(Cloud(points + offset, height=height), k=20)
    assert (*verdict(result), share_facing(result, UP)) == ("up", "guessed", 1)


@pytest.mark.parametrize("offset", [0, (-30, -30, 20), (0, 0, 200), UTM], ids=str)
def test_the_ground_of_a_bare_wood_faces_up(ef, rng, offset):
    result = ef.normals(scenes.wood(rng) + offset)
    assert verdict(result) == ("up", "guessed")
    assert (result.normals[:6000, 2] > 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_property_an_object_faces_out_however_it_lies(embedded, seed):
    rng = np.random.default_rng(seed)
    ball = sphere(rng, 4000)
    rim = sphere(rng, 9000) * (1, 1, 0)
    rim /= np.linalg.norm(rim, axis=1, keepdims=True)
    radii = np.sqrt(rng.random((9000, 1)))
    on_side = np.arange(9000)[:, None] < 6000
    cone = rim * radii + on_side * (1 - radii) * (0, 0, 2)
    shapes = [
        (ball + UP, ball),
        (ball[ball[:, 2] < 0] + (0, 0, 0.5), ball[ball[:, 2] < 0]),
        (cone - (0, 0, 0.5), np.where(on_side, rim + np.divide(UP, 2), (0, 0, -1))),
        scenes.box(rng, 1000, (2, 2, 0.1)),
    ]
    turn = rotation(rng) if seed else np.eye(3)
    for points, outward in shapes:
        result = embedded.normals(points @ turn)
        assert verdict(result) == ("consistent", "guessed")
        assert share_facing(result, outward @ turn, clear=0.7) > 0.99


@pytest.mark.parametrize(("ceiling", "turn"), [(False, np.eye(3)), (True, np.eye(3)), (True, TILT)])
@pytest.mark.parametrize("offset", [0, (3, 2.5, 1.3)], ids=str)
def test_a_furnished_room_faces_in_and_its_furniture_out(ef, rng, ceiling, turn, offset):
    points, normals = scenes.furnished_room(rng, ceiling=ceiling)
    result = ef.normals((points + offset) @ turn)
    assert result.orient_evidence == "guessed"
    assert share_facing(result, normals @ turn, clear=0.7) > 0.99


@pytest.mark.parametrize("kind", ["even", "uneven", "noisy"])
def test_consistent_does_not_step_across_a_wall_two_spacings_thick(embedded, rng, kind):
    spacing = 0.02
    points, outward = scenes.box(rng, spacing**-2, (2, 2, 2 * spacing))
    if kind == "uneven":
        points, outward = scenes.box(rng, 2 * spacing**-2, (2, 2, 2 * spacing))
        kept = rng.random(len(points)) < 0.525 + 0.475 * points[:, 0]
        points = points[kept]
        outward = outward[kept]
    points = points + rng.normal(0, 0.3 * spacing * (kind == "noisy"), points.shape)
    result = embedded.normals(points @ TILT, orient="consistent")
    assert share_facing(result, outward @ TILT, clear=0.7) > 0.98


def test_consistent_takes_no_noisy_sheet_for_a_thin_wall(embedded, rng):
    points = np.c_[rng.uniform(0, 100, (10_000, 2)), rng.normal(0, 1, 10_000)]
    assert share_facing(embedded.normals(points, orient="consistent"), UP, clear=0.7) > 0.98


def test_consistent_turns_a_valley_up(embedded, rng):
    x, y = rng.uniform(-1, 1, (2, 4000))
    valley = np.c_[x, y, 0.2 * (x * x + y * y)]
    assert share_facing(embedded.normals(valley, orient="consistent"), UP) == 1
