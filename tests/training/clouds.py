"""The clouds to learn from: what sensors give, and what users make of it."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from training import lattices, sensors, slender
from training.sensors import Seen, all_of_kind, joined
from training.solids import log_uniform
from training.worlds import Kind

_FEWEST_POINTS = 2000


def _spacing(rng, points):
    """A typical distance to the nearest other point, judged by the four nearest."""
    some = points[rng.integers(len(points), size=200)]
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    return max(np.median(tree.query(some, [5])[0]), 1e-6)


def voxelised(rng):
    source = rng.choice(
        [sensors.spinning] * 3 + [sensors.accumulated, sensors.structured_light, sensors.mesh]
    )
    seen = _unorganised(source, rng)
    return _in_voxels(rng, seen, _spacing(rng, seen.points) * log_uniform(rng, 1, 6))


def voxelised_tunnel(rng):
    seen = slender.tunnel(rng)
    width = 2 * np.median(np.linalg.norm(seen.points[:, 1:], axis=1))
    return _in_voxels(rng, seen, width * log_uniform(rng, 0.02, 0.3))


def _in_voxels(rng, seen, size):
    cells = np.floor((seen.points - seen.points.min(axis=0)) / size).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, voxels, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(voxels, column) / counts for column in seen.points.T], axis=1)
    # A voxel's truth is that of its most central point.
    by_distance = np.lexsort((np.linalg.norm(seen.points - means[voxels], axis=1), voxels))
    central = seen.rows(by_distance[np.cumsum(counts) - counts])
    return central._replace(points=means) if rng.random() < 0.8 else central


def wire(rng, length):
    """A sagging line, sampled evenly or at random, with noise in every direction."""
    count = int(log_uniform(rng, 50, 4000))
    along = np.linspace(-0.5, 0.5, count) if rng.random() < 0.5 else rng.uniform(-0.5, 0.5, count)
    sag = rng.uniform(0, 0.3) * rng.choice([0, 1, 1])
    noise = log_uniform(rng, 0.03, 2) / count * rng.choice([0, 1, 1, 1])
    points = rng.normal(np.c_[along, 0 * along, sag * along**2], noise) * length
    return all_of_kind(Rotation.from_rotvec(rng.normal(0, (0.1, 0.1, 2))).apply(points), Kind.WIRE)


def fog(rng, size):
    shape = int(log_uniform(rng, 200, 100_000)), 3
    points = rng.uniform(-0.5, 0.5, shape) if rng.random() < 0.5 else rng.normal(0, 0.25, shape)
    return all_of_kind(points * size * rng.uniform(0.5, 1, 3), Kind.SCATTER)


def no_surface(rng):
    if rng.random() < 0.6:
        return fog(rng, 1)
    wires = [wire(rng, 1) for _ in range(rng.choice([1, 1, 3]))]
    return joined([one._replace(points=one.points + rng.normal(0, 0.05, 3)) for one in wires])


def gridded(rng):
    """A shape on a lattice, often exact, and often with a wire or another shape beside it."""
    size = log_uniform(rng, 12, 130)
    parts = []
    for number in range(rng.choice([1, 1, 2, 3])):
        shapes = lattices.terrain, lattices.block, lattices.pipe, lattices.globe
        shape = rng.choice(shapes, p=[0.35, 0.45, 0.1, 0.1])
        points, normals = shape(rng, (size * rng.uniform(0.4, 1, 3)).astype(int))
        points = points * log_uniform(rng, 0.7, 1.4) + (0, 0, 1.2 * size * number)
        parts.append(Seen(points, normals, np.zeros(len(points), np.uint8)))
    seen = joined(parts)
    if rng.random() < 0.3:
        seen = seen._replace(points=rng.normal(seen.points, log_uniform(rng, 0.001, 0.3)))
    for _ in range(rng.integers(3)):
        line = wire(rng, size * rng.uniform(0.3, 1.5))
        middle = size * rng.uniform((-0.4, -0.4, 0), (0.4, 0.4, 0.9))
        seen = _with_clear_part(seen, line._replace(points=line.points + middle))
    turn = Rotation.random(random_state=rng) if rng.random() < 0.4 else Rotation.identity()
    return Seen(turn.apply(seen.points), turn.apply(seen.normals), seen.kinds)


def _with_intruders(rng, seen):
    """Strays, fog or a wire."""
    low, high = np.quantile(seen.points, [0.03, 0.97], axis=0)
    size = np.linalg.norm(high - low)
    middle = np.add(rng.uniform(low, high), (0, 0, size * rng.uniform(0, 0.2)))
    kind = rng.choice(["strays", "strays", "fog", "wire", "wire"])
    if kind == "strays":
        margin = size * log_uniform(rng, 0.02, 1)
        shape = int(log_uniform(rng, 3, 500)), 3
        added = all_of_kind(rng.uniform(low - margin, high + margin, shape), Kind.SCATTER)
    else:
        added = (fog if kind == "fog" else wire)(rng, size * log_uniform(rng, 0.05, 0.6))
        added = added._replace(points=added.points + middle)
    return _with_clear_part(seen, added)


def _with_clear_part(seen, added):
    """With those of the `added` points that are clear of the surfaces."""
    tree = cKDTree(seen.points, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(added.points)
    neighbourhoods = tree.query(seen.points[nearest], [10])[0][:, 0]
    return joined([seen, added.rows(distances > 2 * neighbourhoods)])


def small_piece(rng, seen):
    """A crop or a thinned copy, too small for some of the coarser scales."""
    count = int(log_uniform(rng, 4, 8000))
    centre = seen.points[rng.integers(len(seen.points))]
    nearest = np.argsort(np.linalg.norm(seen.points - centre, axis=1))
    return seen.rows(rng.permutation(nearest[: int(count * rng.choice([1, 1, 3, 20]))])[:count])


SOURCES = {
    sensors.spinning: 23,
    sensors.parked: 3,
    sensors.non_repeating: 2,
    sensors.accumulated: 3,
    sensors.airborne: 3,
    sensors.structured_light: 18,
    sensors.stereo: 3,
    sensors.time_of_flight: 5,
    sensors.rendered: 2,
    sensors.mesh: 24,
    voxelised: 5,
    gridded: 5,
    no_surface: 4,
}
"""How many of a hundred clouds come from each."""

LATER_SOURCES = SOURCES | {
    sensors.spinning: 20,
    sensors.structured_light: 16,
    sensors.time_of_flight: 3,
    sensors.mesh: 20,
    gridded: 3,
    slender.member: 6,
    slender.plate: 3,
    slender.tunnel: 1,
    voxelised_tunnel: 3,
}
"""For a second, short stage. It adds the shapes that are easily taken for a noisy scan line."""

GRID_SOURCES = {
    sensors.structured_light: 38,
    sensors.stereo: 10,
    sensors.time_of_flight: 28,
    sensors.rendered: 14,
    sensors.organised_lidar: 10,
}
"""The same for the weights that serve organised clouds."""
EVERY_SOURCE = list(SOURCES | GRID_SOURCES | LATER_SOURCES)


def _large_enough(source, rng):
    """A camera may face the sky, and a cut may leave nothing of an object."""
    while True:
        seen = source(rng)
        may_be_small = source in (no_surface, gridded, voxelised_tunnel)
        if np.isfinite(seen.points[:, 0]).sum() >= _FEWEST_POINTS or may_be_small:
            return seen


def _unorganised(source, rng):
    seen = _large_enough(source, rng)
    return seen.rows(np.isfinite(seen.points[:, 0]))


def simulate_image(source, seed) -> Seen:
    """A row for each pixel of sensors.IMAGE_SHAPE. Some images have specks, or have lost pixels."""
    rng = np.random.default_rng(seed)
    seen = _large_enough(source, rng)
    if rng.random() < 0.15:
        is_speck = rng.random(len(seen.points)) < log_uniform(rng, 3e-4, 0.02)
        seen.points[is_speck] *= rng.uniform(0.3, 0.85, (is_speck.sum(), 1))
        seen.kinds[is_speck] = Kind.SCATTER
    if rng.random() < 0.15:
        seen.points[rng.random(len(seen.points)) < log_uniform(rng, 0.01, 0.5)] = np.nan
    return seen._replace(points=seen.points.astype(np.float32))


def simulate(source, seed) -> Seen:
    rng = np.random.default_rng(seed)
    seen = _unorganised(source, rng)
    if source is not no_surface and rng.random() < 0.2:
        seen = _with_intruders(rng, seen)
    if rng.random() < 0.05:
        seen = seen.rows(rng.random(len(seen.points)) < rng.uniform(0.2, 0.7))
    return seen._replace(points=seen.points.astype(rng.choice([np.float32, np.float64])))


def source_of(number, mix):
    """Every hundred consecutive numbers have the `mix` of sources."""
    hundred = [source for source, share in mix.items() for _ in range(share)]
    return hundred[number % len(hundred)]
