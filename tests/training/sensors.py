"""Sensors and their faults. Each function makes one random cloud."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.spatial.transform import Rotation

from training import worlds
from training.objects import sample_object
from training.solids import log_uniform
from training.worlds import Kind

IMAGE_SHAPE = 300, 400


class Seen(NamedTuple):
    points: np.ndarray
    """A sensor that gives an image has a row for each pixel, with NaN where it saw nothing."""
    normals: np.ndarray
    """The true ones, of either sign. They mean nothing where the kind is not SURFACE."""
    kinds: np.ndarray

    def rows(self, chosen):
        return Seen(*(array[chosen] for array in self))


def joined(clouds):
    return Seen(*map(np.concatenate, zip(*clouds, strict=True)))


def all_of_kind(points, kind):
    return Seen(points, np.zeros_like(points), np.full(len(points), kind, np.uint8))


def _rays(elevations, azimuths):
    level = np.cos(elevations)
    return np.c_[level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)]


def _place_for_lidar(rng):
    if rng.random() < 0.5:
        return worlds.indoors(rng, log_uniform(rng, 4, 25))
    return worlds.outdoors(rng, rng.uniform(25, 60))


def _range_noise(rng):
    return rng.choice(
        [0, log_uniform(rng, 0.002, 0.012), rng.uniform(0.012, 0.035)], p=[0.05, 0.25, 0.7]
    )


def _measure(rng, world, start, rays, noise, sweeps=1, bias=0.0):
    """LiDAR returns: noisy along the ray, often rounded, and sometimes lost, most when grazing."""
    ranges, normals, kinds = world.cast(start, rays)
    ranges = ranges + bias
    rows = np.tile(np.flatnonzero(ranges < rng.uniform(50, 120)), sweeps)
    if rng.random() < 0.4:
        grazing = 1 - np.abs((rays * normals).sum(axis=1))[rows]
        rows = rows[
            rng.random(len(rows)) > rng.uniform(0, 0.15) + rng.uniform(0, 0.6) * grazing**16
        ]
    measured = ranges[rows] + rng.normal(0, noise, len(rows))
    if noise and rng.random() < 0.3:
        step = log_uniform(rng, 0.001, 0.01)
        measured = np.round(measured / step) * step
    return Seen(start + rays[rows] * measured[:, None], normals[rows], kinds[rows])


def _spinning_rays(rng, beams, columns, share_of_turn=1.0):
    """(beams * columns, 3), a beam after another."""
    lowest = rng.uniform(-32, -12)
    highest = lowest + rng.uniform(24, 46)
    if rng.random() < 0.1:
        lowest, highest = -45, 45
    elevations = np.linspace(lowest, highest, beams)
    if rng.random() < 0.25:  # Some models crowd their beams near the horizon.
        elevations = 0.4 * elevations + 0.6 * elevations**3 / lowest**2
    azimuths = np.arange(int(columns * share_of_turn)) * 2 * np.pi / columns + rng.uniform(0, 7)
    stagger = rng.random((beams, 1)) * rng.choice([0, 0.05])
    return _rays(np.radians(elevations).repeat(len(azimuths)), (azimuths + stagger).ravel())


def _mounted(rng, rays):
    return Rotation.from_rotvec(rng.normal(0, rng.choice([0, 0.02, 0.15]), 3)).apply(rays)


def _mast(rng):
    return np.array([0, 0, rng.uniform(0.4, 2.2)])


def spinning(rng):
    beams = rng.choice([16, 16, 32, 32, 64, 64, 128])
    rays = _mounted(rng, _spinning_rays(rng, beams, rng.integers(800, 2200), min(1, 64 / beams)))
    noise = _range_noise(rng)
    miscalibration = rng.normal(0, noise * rng.choice([0, 0, 0.5]), beams).repeat(
        len(rays) // beams
    )
    returns = 2 if rng.random() < 0.05 else 1
    return _measure(rng, _place_for_lidar(rng), _mast(rng), rays, noise, returns, miscalibration)


def spinning_in(rng, world, start):
    rays = _spinning_rays(rng, rng.choice([16, 32, 64, 128]), rng.integers(500, 1100))
    return _measure(rng, world, start, _mounted(rng, rays), _range_noise(rng))


def organised_lidar(rng):
    """As a model with evenly spaced beams gives it, but cut into an image of the cameras' shape."""
    pitch = np.radians(log_uniform(rng, 0.1, 0.3))
    down, along = np.indices(IMAGE_SHAPE).reshape(2, -1)
    elevations = (IMAGE_SHAPE[0] * rng.uniform(0.3, 0.6) - down) * pitch
    rays = _mounted(rng, _rays(elevations, along * pitch * log_uniform(rng, 0.45, 2.2)))
    ranges, normals, kinds = _place_for_lidar(rng).cast(_mast(rng), rays)
    is_seen = (ranges < 100) & (rng.random(len(rays)) > rng.choice([0, 0.03, 0.2]))
    measured = np.where(is_seen, rng.normal(ranges, _range_noise(rng)), np.nan)
    return Seen(rays * measured[:, None], normals, kinds)


def parked(rng):
    """Many sweeps of a spinning LiDAR that stands still. Its rays repeat exactly, or drift."""
    beams, columns = rng.choice([16, 16, 32, 64]), rng.integers(500, 2100)
    sweeps = int(log_uniform(rng, 3, 80))
    rays = _spinning_rays(rng, beams, columns, min(1, 250_000 / (beams * columns * sweeps)))
    if rng.random() < 0.4:
        drifts = rng.uniform(0, 2 * np.pi / columns, sweeps)
        rays = np.vstack([Rotation.from_euler("z", drift).apply(rays) for drift in drifts])
        sweeps = 1
    noise = log_uniform(rng, 0.006, 0.035)
    return _measure(rng, _place_for_lidar(rng), _mast(rng), _mounted(rng, rays), noise, sweeps)


def non_repeating(rng):
    """Two turning prisms draw a rosette, which fills in as time passes."""
    turned = np.arange(int(log_uniform(rng, 15_000, 200_000))) * log_uniform(rng, 0.006, 0.025)
    rosette = np.exp(1j * turned) + np.exp(-1j * turned * rng.uniform(0.55, 0.7))
    rosette *= np.radians(rng.uniform(38, 100)) / 4
    rays = _mounted(rng, _rays(rosette.imag, rosette.real))
    seen = _measure(rng, _place_for_lidar(rng), _mast(rng), rays, _range_noise(rng))
    wobble = np.linalg.norm(seen.points, axis=1, keepdims=True) * log_uniform(rng, 1e-4, 1e-3)
    return seen._replace(points=rng.normal(seen.points, wobble))


def accumulated(rng):
    """A map from the scans of a moving sensor, each registered a little wrongly."""
    world = _place_for_lidar(rng)
    beams, noise = rng.choice([16, 32]), _range_noise(rng)
    rays = _spinning_rays(rng, beams, rng.integers(500, 1200))
    mast, stride, misfit = _mast(rng), log_uniform(rng, 0.05, 1), log_uniform(rng, 0.001, 0.02)
    scans = []
    for _ in range(rng.integers(3, 12)):
        start = mast + rng.normal(0, stride, 3) * (1, 1, 0.05)
        turn = Rotation.from_rotvec(rng.normal(0, (0.03, 0.03, 1)))
        scan = _measure(rng, world, start, turn.apply(rays), noise)
        scans.append(scan._replace(points=scan.points + rng.normal(0, misfit, 3)))
    return joined(scans)


def airborne(rng):
    """Overlapping strips of scan lines, stored to the centimetre."""
    spacing = log_uniform(rng, 0.1, 0.8)
    reach = min(120 * spacing, 80) + 10
    world = worlds.outdoors(rng, reach)
    strips = []
    for _ in range(rng.integers(1, 4)):
        across = np.arange(-reach, reach, spacing / rng.uniform(0.7, 2))[None, :300]
        along = np.arange(-reach, reach, spacing * rng.uniform(0.7, 2))[:200, None]
        zigzag = (np.arange(len(along))[:, None] % 2 - 0.5) * across * spacing / reach
        x, y = np.broadcast_arrays(along + zigzag * rng.integers(2), across)
        ground = np.c_[x.ravel() - x.mean(), y.ravel() - y.mean(), np.zeros(x.size)]
        aircraft = ground * (1, 0, 0) + (0, rng.normal(0, 10), 45)
        heading = Rotation.from_euler("z", rng.uniform(0, 7))
        ground, aircraft = heading.apply(ground), heading.apply(aircraft)
        ranges, normals, kinds = world.cast(aircraft, ground - aircraft)
        hit = np.isfinite(ranges)
        points = aircraft[hit] + (ground - aircraft)[hit] * ranges[hit, None]
        points = rng.normal(points + rng.normal(0, 0.015, 3), log_uniform(rng, 0.005, 0.05))
        strips.append(Seen(np.round(points, 2), normals[hit], kinds[hit]))
    return joined(strips)


class _Frame(NamedTuple):
    rays: np.ndarray
    """(pixels, 3), of depth 1."""
    depth: np.ndarray
    """(height, width)"""
    normals: np.ndarray
    kinds: np.ndarray

    def seen(self, depth):
        depth = np.where((depth > 0.2) & (depth < 10), depth, np.nan)
        return Seen(self.rays * depth.reshape(-1, 1), self.normals, self.kinds)


def _render(rng, close_ups=0.3):
    """The middle of a depth image, in the camera's frame. A share are `close_ups`."""
    height, width = IMAGE_SHAPE
    focal = log_uniform(rng, 300, 1200)
    down, right = np.indices((height, width)).reshape(2, -1)
    centre = rng.uniform(0.2, 0.8, 2) * (width, height)
    rays = np.c_[(right - centre[0]) / focal, (down - centre[1]) / focal, np.ones(len(down))]
    pitch = rng.uniform(-10, 50)
    turn = Rotation.from_euler(
        "zxz", (rng.normal(0, 5), -90 - pitch, rng.uniform(0, 360)), degrees=True
    )
    if rng.random() < close_ups:
        distance = log_uniform(rng, 0.6, 3)
        world = worlds.close_up(rng, distance * 0.4 * width / focal)
        start = turn.apply((0, 0, -distance)) + np.array([0, 0, 0.2 * distance])
    else:
        world = worlds.indoors(rng, log_uniform(rng, 2, 8))
        start = np.array([0, 0, rng.uniform(0.4, 1.8)])
        worlds.add_crowd(world, rng, turn.apply((0, 0, 1)), width / focal)
    depth, normals, kinds = world.cast(start, turn.apply(rays))
    depth = np.minimum(depth, 100).reshape(height, width)
    return _Frame(rays, depth, turn.inv().apply(normals), kinds)


def _ripples(rng, shape, blur):
    """Noise of unit size that neighbouring pixels share."""
    noise = gaussian_filter(rng.normal(size=shape), blur)
    return noise / noise.std()


def _matched(rng, depth):
    """Disparity as a matching window finds it: fine relief is blurred, but a jump stays sharp."""
    disparity = 1 / depth
    blurred = gaussian_filter(disparity, rng.uniform(0.5, 2.5))
    return np.where(np.abs(blurred - disparity) < 0.01 * disparity, blurred, disparity)


def _unmatched(rng, frame):
    """Which pixels have no match: in the baseline's shadow, at grazing angles, or in patches."""
    shape = frame.depth.shape
    pixel = frame.rays[1, 0] - frame.rays[0, 0]
    other_view = np.arange(shape[1]) + rng.uniform(0.04, 0.1) / (frame.depth * pixel)
    is_hidden = other_view < np.maximum.accumulate(other_view, axis=1) - 1
    cosines = np.abs((frame.rays * frame.normals).sum(axis=1)) / np.linalg.norm(frame.rays, axis=1)
    ragged = _ripples(rng, shape, 3)
    is_grazing = cosines.reshape(shape) < rng.uniform(0.03, 0.25) * (1 + 0.3 * ragged)
    return is_hidden | is_grazing | (ragged > rng.uniform(1, 5))


def _errors_at_edges(rng, depth, is_unmatched):
    """In steps of disparity. A window that holds two surfaces, or a hole, matches badly."""
    is_edge = is_unmatched | (maximum_filter(depth, 3) > 1.05 * minimum_filter(depth, 3))
    nearness = np.minimum(3 * gaussian_filter(is_edge.astype(float), rng.uniform(2, 5)), 1)
    return nearness * _ripples(rng, depth.shape, rng.uniform(2, 6)) * rng.uniform(0.2, 1.5)


def structured_light(rng):
    """Disparity comes in steps, so a wall is a staircase. Its pattern also shifts pixels about."""
    frame = _render(rng)
    shape = frame.depth.shape
    step = log_uniform(rng, 8e-4, 4e-3)
    shifts = [_ripples(rng, shape, 1.5) * rng.uniform(0, 0.7) for _ in shape]
    sources = np.rint(np.indices(shape) + shifts).astype(int)
    sources = np.ravel_multi_index(tuple(sources), shape, mode="clip")
    is_unmatched = _unmatched(rng, frame).ravel()[sources]
    frame = frame._replace(
        normals=frame.normals[sources.ravel()], kinds=frame.kinds[sources.ravel()]
    )
    steps = _matched(rng, frame.depth).ravel()[sources] / step
    steps += _ripples(rng, shape, rng.uniform(0.7, 4)) * log_uniform(rng, 0.1, 0.8)
    steps += _ripples(rng, shape, rng.uniform(6, 20)) * log_uniform(rng, 0.03, 0.4)
    steps += _errors_at_edges(rng, frame.depth, is_unmatched)
    depth = np.where(is_unmatched, 0, 1 / (np.maximum(np.round(steps), 1) * step))
    return frame.seen(np.round(depth, 3) if rng.random() < 0.7 else depth)


def stereo(rng):
    """Matching windows make smooth bumps."""
    frame = _render(rng)
    shape = frame.depth.shape
    noise = log_uniform(rng, 1.5e-4, 2.5e-3)
    disparity = _matched(rng, frame.depth) + noise * _ripples(rng, shape, rng.uniform(0.7, 5))
    step = noise * log_uniform(rng, 0.2, 2)
    depth = 1 / (np.maximum(np.round(disparity / step), 1) * step)
    return frame.seen(np.where(_unmatched(rng, frame), 0, depth))


def time_of_flight(rng):
    """Each pixel has its own noise. One that straddles an edge flies between the two depths."""
    frame = _render(rng, close_ups=0.6)
    depth = frame.depth
    if rng.random() < 0.5:
        near, far = minimum_filter(depth, 2), maximum_filter(depth, 2)
        flying = (far > 1.1 * near) & (far < 10) & (rng.random(depth.shape) < 0.6)
        depth = np.where(flying, near + (far - near) * rng.uniform(0.15, 0.85, depth.shape), depth)
        frame.kinds[flying.ravel()] = Kind.SCATTER
    depth = depth * rng.normal(1, log_uniform(rng, 3e-4, 5e-3), depth.shape)
    return frame.seen(np.round(depth, 3) if rng.random() < 0.4 else depth)


def rendered(rng):
    frame = _render(rng, close_ups=0.6)
    return frame.seen(np.round(frame.depth, 3) if rng.random() < 0.25 else frame.depth)


def mesh(rng):
    """Sampled evenly or not, with no noise or with the same in every direction."""
    points, normals = sample_object(rng, int(log_uniform(rng, 40_000, 160_000)))
    if rng.random() < 0.3:
        along = points @ rng.normal(size=3)
        along = (along - along.min()) / np.ptp(along)
        banded = np.where(np.sin(along * rng.uniform(15, 80)) > 0, 1, rng.uniform(0.05, 0.3))
        kept = rng.random(len(points)) < (banded if rng.random() < 0.5 else 0.03 + along)
        points, normals = points[kept], normals[kept]
    if rng.random() < 0.65:
        size = np.linalg.norm(np.ptp(points, axis=0))
        points = rng.normal(points, size * log_uniform(rng, 5e-4, 0.016))
    turn = Rotation.random(random_state=rng) if rng.random() < 0.4 else Rotation.identity()
    return Seen(turn.apply(points), turn.apply(normals), np.zeros(len(points), np.uint8))
