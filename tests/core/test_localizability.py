import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from support import lidar
from support.oracle import UTM, degrees_between
from support.shapes import sphere


@pytest.mark.parametrize("beams", [16, 64])
def test_a_corridor_names_its_axis(ef, beams):
    found = ef.localizability(lidar.scan(lidar.corridor, beams, tilt=(0, 0, 30))[0])
    (weak,) = found.weak_translations
    assert degrees_between(weak, Rotation.from_euler("z", -30, degrees=True).apply((1, 0, 0))) < 1
    assert len(found.weak_rotations) == 0


@pytest.mark.parametrize("beams", [16, 64])
@pytest.mark.parametrize("scene", [lidar.room, lidar.town])
def test_a_furnished_room_and_a_town_name_none(ef, scene, beams):
    found = ef.localizability(lidar.scan(scene, beams)[0])
    assert found.weak_translations.shape == found.weak_rotations.shape == (0, 3)


def test_open_ground_leaves_two_shifts_and_the_heading_free(ef):
    found = ef.localizability(lidar.scan(lidar.field, 32)[0])
    assert_allclose(found.weak_translations[:, 2], [0, 0], atol=0.01)
    assert_allclose(found.weak_rotations, [[0, 0, 1]], atol=0.01)


def test_half_a_pipe_turns_about_its_axis_wherever_its_centroid_is(ef, rng):
    angles = rng.uniform(0, np.pi, 20_000)
    found = ef.localizability(
        np.c_[rng.uniform(0, 9, 20_000), np.cos(angles), np.sin(angles)] + UTM
    )
    assert_allclose(found.weak_translations, [[1, 0, 0]], atol=0.01)
    assert_allclose(found.weak_rotations, [[1, 0, 0]], atol=0.01)


def test_scores_depend_on_neither_count_nor_unit(ef):
    dense, sparse = (lidar.scan(lidar.room, 64, columns=columns)[0] for columns in (2400, 600))
    one, other = ef.localizability(dense), ef.localizability(sparse * 1000)
    assert_allclose(other.translation_scores, one.translation_scores, rtol=0.15)
    assert_allclose(other.rotation_scores, one.rotation_scores, rtol=0.15)


def test_the_threshold_decides_what_is_weak(ef):
    scan = lidar.scan(lidar.room, 16)[0]
    usual = ef.localizability(scan)
    for kind in ("translation", "rotation"):
        scores, directions = (getattr(usual, f"{kind}_{name}") for name in ("scores", "directions"))
        for count in (1, 2):
            result = ef.localizability(scan, threshold=scores[count - 1 : count + 1].mean())
            assert_allclose(getattr(result, f"weak_{kind}s"), directions[:count])


def test_a_bush_does_not_hold_open_ground_in_place(ef, rng):
    ground, bush = rng.random((12_000, 3)) * (20, 20, 0), rng.uniform(5, 6, (4000, 3))
    result = ef.localizability(np.vstack([ground, bush]))
    assert 11_900 < result.count < 12_400
    assert len(result.weak_translations) == 2


@pytest.mark.parametrize("kind", ["corridor", "tunnel", "pipe"])
@pytest.mark.parametrize(("width", "beams"), [(1.5, 16), (1.5, 128), (2.5, 64), (4, 32)])
def test_a_passage_names_its_axis_at_any_density(embedded, kind, width, beams):
    scan = lidar.scan(lidar.passage(kind, width), beams, tilt=(0, 0, 30), columns=900)[0]
    axis = Rotation.from_euler("z", -30, degrees=True).apply((1, 0, 0))
    for size in (None, 0.05, 0.1, 0.2, 0.4):
        result = embedded.localizability(embedded.voxels(scan, size).cloud if size else scan)
        (weak,) = result.weak_translations
        assert degrees_between(weak, axis) < 3
        assert len(result.weak_rotations) == (kind == "pipe")


def test_crates_hold_a_corridor_at_any_density(embedded):
    def furnished(rng):
        crates = [lidar.block((0.8, 0.8, 1.6), (x, 0.3 * x, -0.5)) for x in (-2.5, 2.5)]
        return [*lidar.passage("corridor", 2.5)(rng), *crates]

    scan = lidar.scan(furnished, 32, columns=900)[0]
    for cloud in (scan, *(embedded.voxels(scan, size).cloud for size in (0.05, 0.2))):
        assert len(embedded.localizability(cloud).weak_translations) == 0


def test_an_octagonal_duct_is_no_pipe(embedded, rng):
    angles = rng.uniform(0, 2 * np.pi, 20_000)
    radii = 1 / np.cos(angles % (np.pi / 4) - np.pi / 8)
    duct = np.c_[rng.uniform(0, 9, 20_000), radii * np.cos(angles), radii * np.sin(angles)]
    result = embedded.localizability(duct)
    assert (len(result.weak_translations), len(result.weak_rotations)) == (1, 0)


def test_with_no_surface_everything_is_weak(ef):
    found = ef.localizability(np.linspace((1, 1, 1), (5, 2, 1), 100))
    assert (found.count, len(found.weak_translations), len(found.weak_rotations)) == (0, 3, 3)


@pytest.mark.parametrize("count", [300, 20_000])
def test_a_ball_holds_every_shift_and_no_turn(ef, rng, count):
    found = ef.localizability(sphere(rng, count))
    assert_allclose(found.translation_scores, 1 / 3, atol=0.12)
    assert len(found.weak_rotations) == 3
