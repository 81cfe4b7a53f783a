"""A depth camera's image, and the points that its pixels stand for."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract.arrays import Array, finite_array, float_type, numeric_array
from eigenframe.contract.errors import InvalidInput

MILLIMETRE = 0.001
"""The scale of integer depths, as cameras and ROS have them."""


class Rays(NamedTuple):
    """The pixel in row v and column u looks along (across[u] + shear[v], down[v], 1)."""

    across: Array
    shear: Array
    down: Array


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Made by `depth_image`. It never changes, so its points may be worked out late, or never.

    Attributes:
        pixels: (H, W) uint16, float32 or float64, read-only.
        intrinsics: (3, 3) the pinhole camera's matrix, in pixels.
        scale: The length that a pixel's value of 1 stands for.
    """

    pixels: Array
    intrinsics: Array
    scale: float

    @property
    def precision(self) -> np.dtype[Any]:
        """Of the points."""
        return np.result_type(self.pixels, np.float32)

    @property
    def unprojected_bytes(self) -> int:
        return 3 * self.precision.itemsize * self.pixels.size

    def rays(self) -> Rays:
        (fx, skew, cx), (_, fy, cy), _ = self.intrinsics
        height, width = self.pixels.shape
        with np.errstate(all="ignore"):
            across = (np.arange(width) - cx) / fx
            down = (np.arange(height) - cy) / fy
            parts = across, -skew / fx * down, down
            return Rays._make(part.astype(self.precision) for part in parts)

    @cached_property
    def points(self) -> Array:
        """(H * W, 3), read-only, with NaN for each missing pixel."""
        across, shear, down = self.rays()
        points = np.empty((*self.pixels.shape, 3), self.precision)
        with np.errstate(all="ignore"):
            z = np.multiply(self.pixels, self.scale, dtype=self.precision)
            np.copyto(z, np.nan, where=(z <= 0) | (z == np.inf))
            sideways = across + shear[:, None] if shear.any() else across
            np.multiply(z, sideways, out=points[..., 0])
            np.multiply(z, down[:, None], out=points[..., 1])
        points[..., 2] = z
        points.flags.writeable = False
        return points.reshape(-1, 3)

    def gave(self, points: Any) -> bool:
        """Whether these are its own points, which this does not work out."""
        return points is self or points is vars(self).get("points", self)


def depth_image(depth: Any, intrinsics: Any, scale: float | None) -> DepthImage:
    """Checked, and copied, since a driver may fill the same buffer again."""
    values = numeric_array(depth, "depth")
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2 or not values.size:
        raise InvalidInput(f"depth must be an image of shape (H, W), got {values.shape}")
    if scale is None:
        # Masking turns integers into floats, which must not change their unit.
        stored = depth.dtype if isinstance(depth, np.ma.MaskedArray) else values.dtype
        scale = 1.0 if stored.kind == "f" else MILLIMETRE
    if not (isinstance(scale, Real) and 0 < scale < np.inf):
        raise InvalidInput(f"scale must be a positive, finite number, got {scale!r}")
    pixels = np.array(values, _pixel_type(values), order="C")
    pixels.flags.writeable = False
    return DepthImage(pixels, as_intrinsics(intrinsics), float(scale))


def as_intrinsics(value: Any) -> Array:
    """(3, 3) from the matrix, or from its nine numbers by rows, as ROS's CameraInfo has them."""
    array = numeric_array(value, "intrinsics")
    square = array.reshape(3, 3) if array.shape == (9,) else array
    matrix = finite_array(square, "intrinsics", (3, 3)).copy()
    if not (matrix[0, 0] and matrix[1, 1]) or np.tril(matrix, -1).any() or matrix[2, 2] != 1:
        raise InvalidInput(
            "intrinsics must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]], with focal lengths "
            f"other than 0, got {matrix.tolist()}"
        )
    return matrix


def _pixel_type(values: Array) -> type:
    if values.dtype.kind == "f":
        return float_type(values)
    if values.dtype.kind == "b":
        raise InvalidInput("depth must hold integers or floats, got booleans")
    if np.can_cast(values.dtype, np.uint16):
        return np.uint16
    return np.uint16 if values.min() >= 0 and values.max() < 2**16 else np.float64
