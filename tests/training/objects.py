"""Points sampled all over a made or an organic object, as from a mesh or a finished scan."""

import numpy as np

from training.solids import any_solid, box, cylinder, log_uniform, lump, tumbled, vessel
from training.worlds import caster_of


def _organic(rng):
    body = lump(rng, rng.choice([50, 100, 200]))
    limbs = [tumbled(lump(rng, 60) * (1, 0.35, 0.35), rng) for _ in range(rng.integers(5))]
    return [body, *(limb + rng.normal(0, 0.2, 3) for limb in limbs)], []


def _assembly(rng):
    parts = [_askew(rng, any_solid(rng, rng.choice([32, 80]))) for _ in range(rng.integers(1, 7))]
    return [part + rng.normal(0, 0.15, 3) for part in parts], []


def _machined(rng):
    """A block with bosses, ribs, pockets and holes."""
    size = log_uniform(rng, 0.12, 1, 3)
    body = box(size) if rng.random() < 0.6 else vessel(rng, 80) * size.max()

    def feature():
        extent = size.max() * log_uniform(rng, 0.04, 0.8, 3)
        solid = box(extent) if rng.random() < 0.5 else cylinder(extent[0] / 3, size.max(), 48)
        return _askew(rng, solid) + rng.uniform(-0.5, 0.5, 3) * size

    added = [feature() for _ in range(rng.integers(5))]
    return [body, *added], [feature() for _ in range(rng.integers(1, 9))]


def _shell(rng):
    """An open container with thin walls."""
    size = log_uniform(rng, 0.15, 1, 3)
    wall = size.max() * log_uniform(rng, 0.004, 0.04)
    outside = box(size) if rng.random() < 0.6 else cylinder(0.5, 1, 100) * size
    return [outside], [outside * (1 - 2 * wall / size) + (0, 0, 2 * wall)]


def _askew(rng, solid):
    return tumbled(solid, rng) if rng.random() < 0.2 else solid[..., rng.permutation(3)]


def on_triangles(rng, triangles, count):
    """Evenly at random: the points, their normals, and their triangles."""
    edges = triangles[:, 1:] - triangles[:, :1]
    crossed = np.cross(edges[:, 0], edges[:, 1])
    areas = np.linalg.norm(crossed, axis=1)
    chosen = np.repeat(np.arange(len(areas)), rng.multinomial(count, areas / areas.sum()))
    shares = rng.random((count, 2))
    shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
    points = triangles[chosen, 0] + np.einsum("ne,nei->ni", shares, edges[chosen])
    return points, crossed[chosen] / areas[chosen, None], chosen


def _is_inside(solid, points):
    corners = solid.reshape(-1, 3)
    inside = ((points > corners.min(axis=0)) & (points < corners.max(axis=0))).all(axis=1)
    if inside.any():
        asked = points[inside].astype(np.float32)
        inside[inside] = caster_of(solid).compute_occupancy(asked, nthreads=1).numpy() > 0
    return inside


def sample_object(rng, count):
    """At most `count` points and their normals, on some solids less the ones cut out of them."""
    added, cut = rng.choice([_organic, _organic, _assembly, _machined, _machined, _shell])(rng)
    parts = added + cut
    points, normals, triangles = on_triangles(rng, np.concatenate(parts), int(1.5 * count))
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])[triangles]
    inside = np.zeros((len(parts), len(points)), bool)
    for number, part in enumerate(parts):
        inside[number, owners != number] = _is_inside(part, points[owners != number])
    in_material = inside[: len(added)].any(axis=0)
    is_exposed = (in_material == (owners >= len(added))) & ~inside[len(added) :].any(axis=0)
    rows = rng.permutation(np.flatnonzero(is_exposed))[:count]
    return points[rows], normals[rows]
