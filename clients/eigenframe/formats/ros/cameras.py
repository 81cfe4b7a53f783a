"""A depth Image and its CameraInfo, as a cloud."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.cloud import header_of

DEPTH_ENCODINGS = {"16UC1": "u2", "32FC1": "f4", "64FC1": "f8"}
_ENCODINGS = DEPTH_ENCODINGS | {"mono16": "u2"}
"""mono16 is usually a picture, but some drivers send depths in it."""
_LENS_MODELS = ("plumb_bob", "rational_polynomial")
_COEFFICIENTS = 8
_STEPS = 50
_MOST_MISS = 0.01
"""In pixels. A pixel that no ray comes nearer to is outside what the lens's model describes."""


class Camera(NamedTuple):
    """A calibration, in the pixels of the images as they are sent."""

    intrinsics: tuple[float, ...]
    """The 3x3 matrix by rows."""
    size: tuple[int, int] | None = None
    """Width and height, if they are stated."""
    lens_model: str = ""
    distortion: tuple[float, ...] = ()
    """Empty if the images have none."""


def info_topic_of(image_topic: str) -> str:
    """Where ROS's convention puts an image's CameraInfo."""
    namespace, slash, _ = image_topic.rpartition("/")
    return f"{namespace}{slash}camera_info"


def camera_of(info: Any, image_topic: str) -> Camera:
    """A CameraInfo describes raw and rectified images alike. Only a topic's name says which."""
    raw, projection, distortion = (_numbers(info, name) for name in "KPD")
    name = image_topic.rpartition("/")[2]
    is_named_raw = "raw" in name and "rect" not in name
    # Some drivers fill in only one of the two matrices.
    is_raw = raw.any() and (is_named_raw or not projection.any())
    matrix = raw.reshape(3, 3) if is_raw else projection.reshape(3, 4)[:, :3]
    binning = max(info.binning_x, 1), max(info.binning_y, 1)
    matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset
    matrix[:2] /= np.reshape(binning, (2, 1))
    width = (info.roi.width or info.width) // binning[0]
    height = (info.roi.height or info.height) // binning[1]
    # A fisheye lens bends rays even when all its coefficients are 0.
    is_bent = is_raw and (distortion.any() or info.distortion_model == "equidistant")
    return Camera(
        tuple(matrix.ravel().tolist()),
        (width, height) if width and height else None,
        info.distortion_model if is_bent else "",
        tuple(distortion.tolist()) if is_bent else (),
    )


def depth_cloud(image: Any, camera: Camera, scale: float | None) -> Cloud:
    """Organised, in the image's optical frame. `scale` is that of `Cloud.from_depth`."""
    pixels = _pixels(image)
    if not any(camera.intrinsics[:6]):
        raise InvalidInput("the camera is not calibrated: K and P of its CameraInfo are 0")
    if camera.size not in (None, (image.width, image.height)):
        raise InvalidInput(
            f"the image is {image.width} by {image.height}, but its CameraInfo is for "
            f"{camera.size}; name the right one with the camera_info option (--camera-info)"
        )
    cloud = Cloud.from_depth(pixels, camera.intrinsics, scale, **header_of(image)._asdict())
    if not (camera.lens_model or camera.distortion):
        return cloud
    rays = _undistorted_rays(camera, image.width, image.height)
    return replace(cloud, points=np.multiply(rays, cloud.points[:, 2:], dtype=cloud.points.dtype))


def _numbers(info: Any, name: str) -> Array:
    """ROS 1 spells these fields in capitals, and ROS 2 does not."""
    return np.array(getattr(info, name if hasattr(info, name) else name.lower()), float)


def _pixels(image: Any) -> Array:
    if image.encoding not in _ENCODINGS:
        raise InvalidInput(
            f"the image's encoding is {image.encoding!r}; a depth image has {', '.join(_ENCODINGS)}"
        )
    pixel = np.dtype((">" if image.is_bigendian else "<") + _ENCODINGS[image.encoding])
    data = np.frombuffer(image.data, np.uint8)
    row_bytes = image.width * pixel.itemsize
    # Some drivers write a wrong step, which data with no padding does not need.
    step = row_bytes if len(data) == image.height * row_bytes else image.step
    if step < row_bytes or len(data) != image.height * step:
        raise InvalidInput(
            f"the image holds {len(data)} bytes, which do not fit its width {image.width}, "
            f"height {image.height} and step {image.step}"
        )
    return data.reshape(image.height, step)[:, :row_bytes].view(pixel)


@lru_cache(maxsize=1)
def _undistorted_rays(camera: Camera, width: int, height: int) -> Array:
    """(height * width, 3) with z = 1: the Brown-Conrady model, inverted by iteration."""
    if camera.lens_model not in (*_LENS_MODELS, "") or any(camera.distortion[_COEFFICIENTS:]):
        raise InvalidInput(
            f"the image is raw, and its lens model {camera.lens_model!r} is not "
            f"{' or '.join(_LENS_MODELS)}; use the rectified image"
        )
    k1, k2, p1, p2, k3, k4, k5, k6 = (*camera.distortion, *[0.0] * _COEFFICIENTS)[:_COEFFICIENTS]
    seen_x, seen_y, ones = Cloud.from_depth(np.ones((height, width)), camera.intrinsics).points.T
    focal_length = abs(camera.intrinsics[0])
    x = seen_x.copy()
    y = seen_y.copy()
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            r2 = x * x + y * y
            radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
            miss_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) - seen_x
            miss_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) - seen_y
            x -= miss_x / radial
            y -= miss_y / radial
        is_found = (focal_length * np.hypot(miss_x, miss_y) <= _MOST_MISS) & (radial > 0)
    return np.where(is_found[:, None], np.stack([x, y, ones], axis=1), np.nan)
