"""Random places, in metres, with the ground at z = 0 and a clear spot at the origin."""

from enum import IntEnum

import numpy as np
import open3d as o3d

from training.solids import (
    any_solid,
    box,
    cylinder,
    log_uniform,
    lump,
    placed,
    prism,
    rounded_solid,
    sheet,
    tumbled,
    waves,
)

_ENDLESS = 400
_POINTS_ON_A_RESOLVED_LEAF = 12


class Kind(IntEnum):
    """What a point lies on, in the order of the network's verdicts."""

    SURFACE = 0
    WIRE = 1
    SCATTER = 2


class World:
    def __init__(self):
        self._triangles = []
        self._kinds = []
        self._caster = None

    def add(self, solid, kind=Kind.SURFACE):
        self._triangles.append(solid)
        self._kinds.append(np.full(len(solid), kind, np.uint8))

    def cast(self, starts, rays):
        """For each ray: how many of its lengths away it hits, the normal there, and its kind."""
        self._caster = self._caster or caster_of(np.concatenate(self._triangles))
        both = np.hstack([np.broadcast_to(starts, rays.shape), rays]).astype(np.float32)
        hits = self._caster.cast_rays(both, nthreads=1)
        ranges = hits["t_hit"].numpy().astype(float)
        triangles = np.where(np.isfinite(ranges), hits["primitive_ids"].numpy(), 0)
        kinds = np.concatenate(self._kinds)[triangles]
        is_resolved = np.bincount(triangles)[triangles] >= _POINTS_ON_A_RESOLVED_LEAF
        kinds[is_resolved & (kinds == Kind.SCATTER)] = Kind.SURFACE
        return ranges, hits["primitive_normals"].numpy(), kinds


def caster_of(triangles):
    caster = o3d.t.geometry.RaycastingScene(nthreads=1)
    corners = triangles.reshape(-1, 3).astype(np.float32)
    caster.add_triangles(corners, np.arange(len(corners), dtype=np.uint32).reshape(-1, 3))
    return caster


def standing(size, x=0.0, y=0.0, base=0.0):
    return box(size, (x, y, base + size[2] / 2))


def stairs(rng):
    rise, going, width = rng.uniform(0.12, 0.22), rng.uniform(0.22, 0.4), rng.uniform(1, 4)
    count = rng.integers(2, 14)
    steps = [standing((going, width, rise * (n + 1)), n * going) for n in range(count)]
    return np.concatenate(steps)


def table(rng):
    """Or, with a back, a chair."""
    length, width, height = rng.uniform((0.4, 0.4, 0.4), (2, 1, 0.9))
    leg = rng.uniform(0.03, 0.08)
    parts = [standing((length, width, rng.uniform(0.02, 0.06)), base=height)]
    for x in (-0.45, 0.45):
        parts += [standing((leg, leg, height), x * length, y * width) for y in (-0.45, 0.45)]
    if rng.random() < 0.4:
        parts.append(standing((length, leg, height), 0, width / 2, height))
    return np.concatenate(parts)


def goods(rng, length, depth, height, base):
    """A row of cartons and drums."""
    parts = []
    x = -length / 2
    while x < length / 2:
        size = np.array([min(length, 1.5), depth, height]) * rng.uniform(0.3, 1, 3)
        if rng.random() < 0.8:
            carton = box(size) if rng.random() < 0.85 else cylinder(size[0] / 2, size[2], 24)
            centre = x + size[0] / 2, rng.normal(0, 0.05 * depth), base + size[2] / 2
            parts.append(placed(carton, centre, rng.normal(0, 0.1) * rng.integers(2)))
        x += size[0] + log_uniform(rng, 0.01, 0.4)
    return parts


def shelves(rng):
    """From a bookcase to a pallet rack."""
    scale = log_uniform(rng, 0.3, 1.5)
    length, depth, pitch = scale * rng.uniform((2, 0.6, 0.6), (6, 1.2, 1.3))
    levels = rng.integers(2, 6)
    post, board = scale * rng.uniform(0.04, 0.12, 2)
    parts = []
    for x in np.linspace(-length / 2, length / 2, rng.integers(2, 5)):
        parts += [standing((post, post, levels * pitch), x, y * depth) for y in (-0.5, 0.5)]
    for base in (np.arange(levels) + 0.15) * pitch:
        parts.append(standing((length, depth, board), base=base))
        if rng.random() < 0.8:
            parts += goods(rng, length, depth, 0.85 * pitch, base + board)
    return np.concatenate(parts)


def stack(rng):
    size = log_uniform(rng, 0.25, 1.3, 3)
    counts = rng.integers(1, 4, 3)
    parts = []
    for x, y in np.ndindex(*counts[:2]):
        for level in range(rng.integers(1, counts[2] + 1)):
            centre = (np.array([x, y, level + 0.5]) + rng.normal(0, 0.04, 3) * (1, 1, 0)) * size
            parts.append(placed(box(size * (0.93, 0.93, 1)), centre, rng.normal(0, 0.05)))
    return np.concatenate(parts)


def fence(rng):
    """A thin wall, or railings."""
    length, height = rng.uniform((1, 0.8), (10, 2.5))
    thickness = log_uniform(rng, 0.02, 0.2)
    if rng.random() < 0.6:
        return standing((length, thickness, height))
    places = np.arange(-length / 2, length / 2, rng.uniform(0.2, 1.5))
    posts = [standing((thickness, thickness, height), x) for x in places]
    return np.concatenate([*posts, standing((length, thickness, thickness), base=height)])


def pole(rng):
    height = rng.uniform(1, 9)
    return placed(cylinder(log_uniform(rng, 0.04, 0.4), height), (0, 0, height / 2))


def figure(rng):
    """A body on legs."""
    height = rng.uniform(1, 1.9)
    parts = [placed(lump(rng, 24) * height * (0.35, 0.45, 0.7), (0, 0, 0.72 * height))]
    for side in (-1, 1):
        leg = cylinder(height * rng.uniform(0.03, 0.055), 0.6 * height, 20)
        parts.append(placed(leg, height * np.array([rng.normal(0, 0.05), 0.07 * side, 0.3])))
    return np.concatenate(parts)


def vehicle(rng):
    size = rng.uniform((3.5, 1.6, 1.3), (6, 2.2, 2.2))
    if rng.random() < 0.4:
        return standing(size)
    if rng.random() < 0.4:
        return placed(lump(rng, 32) * size * 1.4, (0, 0, size[2] / 2))
    side = np.array([[-5, -4], [5, -4], [5, 0], [2.6, 1], [1.4, 5], [-3, 5], [-4.8, 1]]) / 10
    return placed(prism(side * size[[0, 2]], size[1])[..., [0, 2, 1]], (0, 0, size[2] / 2))


def clutter(rng):
    size = log_uniform(rng, 0.2, 2.5)
    solid = any_solid(rng) * size
    solid = tumbled(solid, rng) if rng.random() < 0.2 else solid
    return solid - (0, 0, solid[..., 2].min())


def building(rng):
    length, width, height = rng.uniform((6, 6, 3), (25, 14, 18))
    parts = [standing((length, width, height))]
    if rng.random() < 0.5:
        gable = np.array([[-0.55 * width, -0.1], [0.55 * width, -0.1], [0, rng.uniform(1, 5)]])
        parts.append(placed(prism(gable, length)[..., [2, 0, 1]], (0, 0, height)))
    if rng.random() < 0.5:  # Piers and ledges leave recesses like windows.
        relief, bay, band = rng.uniform((0.1, 2, 0.3), (0.8, 4, 1.5))
        for x in np.arange(-length / 2, length / 2, bay):
            parts.append(standing((band, width + relief, height), x))
        for base in np.arange(0, height - band, 3):
            parts.append(standing((length + relief, width + relief, band), base=base))
    return np.concatenate(parts)


def add_tree(world, rng, foot, height):
    radius = height * rng.uniform(0.2, 0.4)
    world.add(
        placed(cylinder(0.025 * height, 0.7 * height, 16), np.add(foot, (0, 0, 0.35 * height)))
    )
    count = rng.integers(500, 3000)
    directions = rng.normal(size=(count, 1, 3))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    centres = directions * radius * rng.random((count, 1, 1)) ** rng.uniform(0.15, 0.4)
    leaves = rng.normal(0, radius * rng.uniform(0.015, 0.04), (count, 3, 3))
    world.add(centres + leaves + foot + (0, 0, height - radius), Kind.SCATTER)


def _add_ground(world, rng, reach, is_rough):
    if not is_rough:
        world.add(standing((_ENDLESS, _ENDLESS, 1), base=-1))
        return
    # The grid is finest in the middle, where a sensor on the ground sees the most.
    steps = np.sinh(np.linspace(-3, 3, 90)) / np.sinh(3) * 2 * reach
    plan = np.stack(np.meshgrid(steps, steps), -1)
    heights = waves(rng, plan, 1 / reach, 30 / reach, log_uniform(rng, 0.003, 0.05))
    world.add(sheet(np.dstack([plan, heights - heights[45, 45]])))


def _scatter_about(world, rng, makers, count, nearest, furthest, yaw):
    """Things stand square to `yaw`, as they do in most built places, or at any angle."""
    for maker in rng.choice(makers, count):
        solid = maker(rng)
        clear = np.linalg.norm(solid[..., :2], axis=-1).max() + nearest
        distance = rng.uniform(clear, max(furthest, 1.2 * clear))
        bearing = rng.uniform(0, 2 * np.pi)
        turn = yaw + rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, 7)
        world.add(placed(solid, (distance * np.cos(bearing), distance * np.sin(bearing), 0), turn))


def _some_of(rng, makers):
    """A place has more of some things than of others."""
    return rng.choice(makers, 12, p=rng.dirichlet(np.ones(len(makers))))


def indoors(rng, reach):
    """A room, a corridor or a hall, whose walls are about `reach` away."""
    world = World()
    yaw = rng.uniform(0, 2 * np.pi)
    _add_ground(world, rng, reach, is_rough=False)
    is_corridor = rng.random() < 0.15
    for side in range(4):
        distance = reach * rng.uniform(0.4, 1)
        if is_corridor:
            distance = _ENDLESS / 3 if side % 2 else rng.uniform(0.8, 3)
        wall = standing((1, _ENDLESS, 40), distance + 0.5)
        world.add(placed(wall, yaw=yaw + side * np.pi / 2))
    if rng.random() < 0.8:
        world.add(standing((_ENDLESS, _ENDLESS, 1), base=rng.uniform(2.4, 3 + reach / 2)))
    makers = _some_of(rng, [shelves, shelves, stack, table, clutter, clutter, stairs, fence, pole])
    count = int(log_uniform(rng, 0.7, 7) * reach) * (rng.random() < 0.9)
    _scatter_about(world, rng, makers, count, min(0.15 * reach, 1.5), reach, yaw)
    if rng.random() < 0.15:
        add_tree(world, rng, (0.5 * reach, 0, 0), rng.uniform(1, 2.2))
    return world


def add_crowd(world, rng, ahead, view):
    """Things in a camera's view, between which only slivers of the room show."""
    heading = np.arctan2(ahead[1], ahead[0])
    for maker in rng.choice([figure, figure, figure, fence, table, stairs], rng.integers(7)):
        solid = placed(maker(rng), yaw=rng.uniform(0, 7))
        spot = np.array([rng.uniform(1.5, 5), 0, 0])
        world.add(solid + placed(spot, yaw=heading + rng.uniform(-0.6, 0.6) * view))


def outdoors(rng, reach):
    """From an empty field to a busy street."""
    world = World()
    yaw = rng.uniform(0, 2 * np.pi)
    _add_ground(world, rng, reach, is_rough=rng.random() < 0.3)
    for side in (0, np.pi):
        if rng.random() < 0.7:
            width = log_uniform(rng, 0.3, 8)
            size = _ENDLESS, width, log_uniform(rng, 0.08, 0.35)
            world.add(placed(standing(size, 0, rng.uniform(2, 9) + width / 2), yaw=yaw + side))
    if rng.random() < 0.2:
        return world
    _scatter_about(world, rng, [building], rng.integers(0, reach / 3), 3, reach, yaw)
    makers = _some_of(rng, [vehicle, vehicle, pole, pole, fence, clutter, stairs, stack])
    _scatter_about(world, rng, makers, int(log_uniform(rng, 5, 2 * reach)), 1.5, 0.7 * reach, yaw)
    for _ in range(rng.integers(15) * (rng.random() < 0.4)):
        foot = placed(np.array([rng.uniform(4, reach), 0, 0]), yaw=rng.uniform(0, 7))
        add_tree(world, rng, foot, log_uniform(rng, 1, 14))
    for _ in range(rng.integers(6) * (rng.random() < 0.3)):
        wire = cylinder(rng.uniform(0.005, 0.02), 2 * reach, 6)[..., [2, 0, 1]]
        middle = rng.uniform((-10, -10, 3), (10, 10, 10))
        world.add(placed(wire, middle, rng.uniform(0, 7)), Kind.WIRE)
    return world


def close_up(rng, reach):
    """A few finely or coarsely modelled things, within `reach` of the origin."""
    world = World()
    if rng.random() < 0.25:
        _add_ground(world, rng, reach, is_rough=False)
    for _ in range(rng.integers(3, 12)):
        maker = rng.choice([any_solid, rounded_solid])
        solid = maker(rng, rng.choice([20, 32, 70, 140])) * reach * log_uniform(rng, 0.3, 1.5)
        world.add(tumbled(solid, rng) + rng.normal(0, 0.3 * reach, 3))
    return world
