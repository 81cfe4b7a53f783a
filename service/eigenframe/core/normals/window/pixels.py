"""The points of an organised cloud or a depth image, read a pixel row at a time."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.arrays import rounding_of
from eigenframe.contract.cloud import is_lone_zero
from eigenframe.contract.depth import Rays
from eigenframe.core.jit import inline
from eigenframe.core.normals.orientation import as_vector
from eigenframe.core.normals.rays import spread_sample
from eigenframe.core.pool import steps
from eigenframe.core.simd.lanes import LANES, Lanes, convert
from eigenframe.core.simd.memory import load, peek, poke, store
from eigenframe.core.simd.vectors import Vector, choose

MARGIN = LANES
"""The room at either end of a row that is read, so that a load of lanes may overhang it."""
_ANCHOR_SAMPLE = 1024
_ZERO_STEP = 1 << 15


class Pixels(NamedTuple):
    """One of the four arrays is the cloud, and the others are empty, so one kernel serves all."""

    height: int
    width: int
    whole_depths: Array
    """(H * W,) uint16."""
    real_depths: Array
    """(H * W,) float32."""
    narrow_points: Array
    """(H * W, 3) float32."""
    wide_points: Array
    """(H * W, 3) float64."""
    rays: Rays
    scale: np.float32
    keep_zeros: bool
    rounding: float
    anchor: Vector
    """Near the points, so that little cancels in sums about it."""


def _read_only(array: Array) -> Array:
    """Numba compiles again for an array that is strided, unaligned or writable."""
    view: Array = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view


_NOTHING = Pixels(
    height=0,
    width=0,
    whole_depths=_read_only(np.empty(0, np.uint16)),
    real_depths=_read_only(np.empty(0, np.float32)),
    narrow_points=_read_only(np.empty((0, 3), np.float32)),
    wide_points=_read_only(np.empty((0, 3))),
    rays=Rays._make(np.empty((3, 0), np.float32)),
    scale=np.float32(1),
    keep_zeros=False,
    rounding=0.0,
    anchor=(0.0, 0.0, 0.0),
)


def pixels_of(cloud: Cloud) -> Pixels:
    """A depth image is unprojected as it is read, which spares the memory of its points."""
    height = int(cloud.height)
    pixels = _NOTHING._replace(height=height, width=len(cloud) // height)
    image = cloud.depth
    if image is not None and image.precision == np.float32 and pixels.width >= LANES:
        depths = _read_only(image.pixels.reshape(-1))
        rays = image.rays()
        with np.errstate(over="ignore"):  # Every pixel is then infinite, and so missing.
            scale = np.float32(image.scale)
        pixels = pixels._replace(rays=rays, scale=scale, rounding=rounding_of(rays.across))
        if depths.dtype == np.uint16:
            return pixels._replace(whole_depths=depths)
        return pixels._replace(real_depths=depths)
    points = _read_only(cloud.points)
    keep_zeros = bool(cloud.keep_zeros) or is_lone_zero(_count_zeros(points))
    pixels = pixels._replace(
        keep_zeros=keep_zeros, rounding=rounding_of(points), anchor=_middle_of(points)
    )
    if points.dtype == np.float32:
        return pixels._replace(narrow_points=points)
    return pixels._replace(wide_points=points)


def _count_zeros(points: Array) -> int:
    """The points at (0, 0, 0). It may stop counting at two."""
    zeros = 0
    for some in steps(len(points), _ZERO_STEP):
        # Looking at z alone first leaves few rows to look at whole.
        level = points[some][points[some, 2] == 0]
        zeros += len(level) - int(np.count_nonzero(level.any(axis=1)))
        if zeros > 1:
            break
    return zeros


def _middle_of(points: Array) -> Vector:
    """A median, which no stray can move."""
    some = points[spread_sample(len(points), _ANCHOR_SAMPLE)]
    some = some[np.isfinite(some).all(axis=1) & some.any(axis=1)]
    if not len(some):
        return _NOTHING.anchor
    return as_vector(np.sort(some, axis=0)[len(some) // 2])


@inline
def read_row(pixels: Pixels, row: int, left: int, count: int, out: Array) -> None:
    """Write `count` points to `out` (3, n), from its column MARGIN on. A missing one is NaN.

    It may overwrite the margin at either end.
    """
    first = row * pixels.width + left
    if len(pixels.whole_depths):
        _unproject(pixels.whole_depths, pixels, (row, left, count), out)
    elif len(pixels.real_depths):
        _unproject(pixels.real_depths, pixels, (row, left, count), out)
    elif len(pixels.narrow_points):
        _copy(pixels.narrow_points[first : first + count], pixels.keep_zeros, out)
    else:
        _copy(pixels.wide_points[first : first + count], pixels.keep_zeros, out)


@inline
def _unproject(depths: Array, pixels: Pixels, span: tuple[int, int, int], out: Array) -> None:
    """`DepthImage.points`, in lanes. A test holds their results equal."""
    row, left, count = span
    across, shear, down = pixels.rays
    for start in range(left, left + count, LANES):
        column = min(start, pixels.width - LANES)  # The last load must not leave the row.
        z = convert(load(depths, row * pixels.width + column), np.float32) * pixels.scale
        point = z * (load(across, column) + peek(shear, row)), z * peek(down, row), z
        point = choose((z > 0.0) & _is_finite(point), point, (np.nan, np.nan, np.nan))
        for axis in range(3):
            store(out, (axis, MARGIN + column - left), convert(point[axis], np.float64))


@inline
def _copy(points: Array, keep_zeros: bool, out: Array) -> None:
    for index in range(len(points)):
        x, y, z = peek(points, 3 * index), peek(points, 3 * index + 1), peek(points, 3 * index + 2)
        is_usable = (keep_zeros | (x != 0) | (y != 0) | (z != 0)) & _is_finite((x, y, z))
        poke(out, (0, MARGIN + index), np.float64(x) if is_usable else np.nan)
        poke(out, (1, MARGIN + index), np.float64(y) if is_usable else np.nan)
        poke(out, (2, MARGIN + index), np.float64(z) if is_usable else np.nan)


@inline
def _is_finite(point: Vector) -> Lanes:
    """A value less itself is 0 only if it is finite."""
    x, y, z = point
    return (x - x) + (y - y) + (z - z) == 0.0
