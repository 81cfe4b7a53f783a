"""The boxes that follow all the points, `trim`, and each box's own `ambiguous`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import InvalidInput
from eigenframe.contract.options import BOXES
from support.oracle import UTM
from support.poses import assert_valid_pose
from support.shapes import TILT, box_surface, lattice, rotation, skewed, sphere, two_sides

YAW = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
OWN_BOXES = [box for box in BOXES if box != "pca"]


def degrees_off(axes, truth):
    """Of the worst of the true axes, in any order and with any signs."""
    return np.degrees(np.arccos(np.abs(axes.rotation.T @ truth).max(axis=0).min().clip(0, 1)))


def cylinder(rng, count, degrees=360):
    angles = np.radians(rng.uniform(0, degrees, count))
    wall = np.c_[np.cos(angles), np.sin(angles), rng.uniform(0, 3, count)]
    return wall + rng.normal(0, 0.005, (count, 3))


@pytest.mark.parametrize("reach", [0.5, 3, 1e4])
def test_strays_do_not_turn_a_car(ef, rng, reach):
    for _ in range(10):
        car = two_sides(rng, 200, (4.5, 1.8, 1.4), 0.02) @ YAW.T
        ways = sphere(rng, 3)
        strays = car[(car @ ways.T).argmax(axis=0)] + reach * ways
        axes = ef.axes(np.vstack([car, strays]), box="lshape")
        assert degrees_off(axes, YAW) < 1
        assert not axes.ambiguous


@pytest.mark.parametrize("seed", range(12))
def test_property_a_carton_is_followed_at_any_tilt(ef, seed):
    rng = np.random.default_rng(seed)
    turn = rotation(rng)
    carton = two_sides(rng, rng.choice([400, 5000]), rng.uniform(0.08, 0.3, 3), 0.002)
    points = np.vstack([carton, rng.uniform(-0.2, 0.5, (4, 3))]) @ turn.T
    axes = ef.axes(points, box="faces")
    assert degrees_off(axes, turn) < 1.5
    assert not axes.ambiguous
    assert (np.diff(axes.extents) <= 0).all()
    assert_valid_pose(axes, points)


@pytest.mark.parametrize(("box", "turn"), [("lshape", YAW), ("faces", TILT)])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, UTM)])
def test_exact_faces_give_an_exact_box_in_any_unit(ef, rng, box, turn, unit, offset):
    axes = ef.axes(box_surface(rng, 1500, (4, 2, 1)) @ turn.T * unit + offset, box=box)
    assert_allclose(axes.extents / unit, [4, 2, 1], atol=1e-4)


@pytest.mark.parametrize(("box", "turn"), [("lshape", YAW), ("faces", TILT)])
def test_a_lone_square_face_is_turned_by_its_outline(ef, rng, box, turn):
    plate = np.vstack([rng.random((1500, 3)) * (1, 1, 0.005), [1.4, 0.7, 0]])
    axes = ef.axes(plate @ turn.T, box=box)
    assert degrees_off(axes, turn) < 1
    assert not axes.ambiguous


def test_a_staircase_is_followed_by_its_steps_and_not_its_slope(ef, rng):
    step = two_sides(rng, 3000, (0.3, 0.2, 1.5), 0.003)
    stairs = step + rng.integers(0, 5, (3000, 1)) * (0.3, -0.2, 0)
    assert degrees_off(ef.axes(stairs @ TILT.T, box="faces"), TILT) < 1


@pytest.mark.parametrize("box", OWN_BOXES)
def test_a_cube_fixes_its_box_though_its_eigenvalues_tie(ef, rng, box):
    cube = box_surface(rng, 3000, (1, 1, 1)) @ YAW.T
    assert ef.axes(cube).ambiguous
    assert not ef.axes(cube, box=box).ambiguous


@pytest.mark.parametrize("box", OWN_BOXES)
def test_round_objects_are_ambiguous(ef, rng, box):
    pole = lattice(1, 1, 20) @ TILT
    up = {"up": TILT[2]} if box in ("upright", "lshape") else {}
    assert ef.axes(pole, box=box, **up).ambiguous
    points = np.vstack([cylinder(rng, 1000), sphere(rng, 1000), box_surface(rng, 1000, (3, 2, 1))])
    found = ef.segments(points, np.arange(3000) // 1000, box=box)
    assert found.ambiguous.tolist() == [True, True, False]


def test_a_can_is_ambiguous_whichever_face_is_found_first(ef, rng):
    cans = [cylinder(rng, 2000) * (1, 1, height) for height in np.linspace(0.5, 1.5, 20)]
    for can in cans:
        can[:400] *= np.c_[np.sqrt(rng.random((400, 1))) * (1, 1), np.zeros(400)]
        can[:200, 2] = can[:, 2].max()
    found = ef.segments(np.vstack(cans) @ TILT.T, np.arange(40_000) // 2000, box="faces")
    assert found.ambiguous.all()
    assert np.abs(TILT[:, 2] @ found.rotation).max(axis=1).min() > np.cos(np.radians(2))


@pytest.mark.parametrize("box", ["lshape", "faces"])
def test_the_visible_half_of_a_barrel_is_ambiguous(ef, rng, box):
    half = cylinder(rng, 2000, degrees=170)
    assert not ef.axes(half).ambiguous
    assert ef.axes(half, box=box).ambiguous


@pytest.mark.parametrize("box", BOXES)
@pytest.mark.parametrize(
    ("count", "trim", "left_out"), [(50, 0.01, 0), (100, 0.29, 29), (3, 0.49, 1), (9000, 0.01, 90)]
)
def test_trim_leaves_out_its_share_at_each_end(ef, rng, box, count, trim, left_out):
    points = skewed(rng, count).round(1) @ YAW.T  # Many heights are equal.
    first = ef.axes(points, box=box, trim=trim)
    assert_array_equal(first.eigenvalues, ef.axes(points).eigenvalues)
    for axes in (first, ef.axes(points, box=box, trim=trim, reference=TILT)):
        along = np.sort((points - axes.center) @ axes.rotation, axis=0)
        assert_allclose(along[left_out], -axes.extents / 2, atol=1e-12)
        assert_allclose(along[-1 - left_out], axes.extents / 2, atol=1e-12)


def test_trim_orders_each_segments_sides_without_its_strays(ef, rng):
    car = np.vstack([box_surface(rng, 999, (4, 2, 1)), [0, 30, 0]]) @ YAW.T
    points = np.vstack([car, car + 50, [np.nan] * 3])
    found = ef.segments(points, np.arange(2001) // 1000, box="lshape", trim=0.01)
    assert_allclose(found.extents, [[4, 2, 1], [4, 2, 1], [np.nan] * 3], atol=0.01)
    assert_allclose(found.center[:2], [[0, 0, 0], [50, 50, 50]], atol=0.01)


@pytest.mark.parametrize("trim", [-0.1, 0.5, 5, np.nan, "0.1", None])
def test_a_bad_trim(ef, rng, trim):
    with pytest.raises(InvalidInput, match="trim must be a share"):
        ef.axes(rng.random((9, 3)), trim=trim)
