"""Images as (height, width, channels) arrays of uint8 or uint16: upright, alpha last."""

import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from eigenframe.contract import Array, FileError, needs_extra
from eigenframe.formats.files import blaming, natural_order
from eigenframe.formats.outputs import IMAGE_FORMATS, written_whole

with needs_extra("samples", "Reading or writing an image"):
    from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = Image.MAX_IMAGE_PIXELS or 0
LUMA = np.array([0.299, 0.587, 0.114])
"""The shares of red, green and blue in grey."""
_FORMATS = sorted(set(IMAGE_FORMATS.values()))
_WITH_ALPHA = (".png", ".tif", ".tiff", ".webp", ".gif")
_WITH_16_BITS = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm")
_INEXACT = (".jpg", ".jpeg", ".gif", ".pbm")
_SAVING: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": "4:4:4"},
    "WEBP": {"lossless": True, "exact": True},
}
_ORIENTATION = 0x0112


def read_image(path: Path) -> Array:
    with blaming(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            with Image.open(file, formats=_FORMATS) as image:
                return _deep_colour(path, image) if _is_deep_colour(image) else _pixels(image)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise FileError(f"the image is over the limit of {MAX_PIXELS:,} pixels") from None
        except UnidentifiedImageError:
            raise FileError(f"this is damaged, or not one of {', '.join(_FORMATS)}") from None
        except (SyntaxError, ValueError, EOFError) as error:
            raise FileError(f"the image cannot be read: {error}") from None


def write_image(path: Path, pixels: Array) -> list[str]:
    """In the format that the name's ending gives. Returns what that format could not hold."""
    suffix = path.suffix.lower()
    pixels, losses = _fitted_to(suffix, pixels)
    channels = pixels.shape[2]
    with written_whole(path) as file:
        if pixels.dtype == np.uint16 and channels > 1:  # Pillow has no such mode.
            order = [0, 0, 0, 1] if channels == 2 else [2, 1, 0, 3][:channels]
            file.write(_opencv().imencode(suffix, pixels[..., order])[1].tobytes())
            return losses
        kind = IMAGE_FORMATS[suffix]
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        image = image.convert("1") if suffix == ".pbm" else image
        image = image.convert("RGBA") if suffix == ".gif" and channels == 2 else image
        try:
            image.save(file, kind, **_SAVING.get(kind, {}))
        except (ValueError, struct.error) as error:  # Some formats limit a side's length.
            raise FileError(f"this image cannot be written as {kind}: {error}") from None
    return losses


def _fitted_to(suffix: str, pixels: Array) -> tuple[Array, list[str]]:
    """The pixels as such a file can hold them, and what is lost."""
    peak = np.iinfo(pixels.dtype).max
    depth = pixels.dtype
    losses = []
    if pixels.shape[2] % 2 == 0 and suffix not in _WITH_ALPHA:
        opacity = pixels[..., -1:] / peak
        pixels = opacity * pixels[..., :-1] + (1 - opacity) * peak
        if (opacity < 1).any():
            losses.append("transparency, so it is laid on white")
    if pixels.shape[2] == 3 and suffix in (".pgm", ".pbm"):
        pixels = (pixels @ LUMA)[..., None]
        losses.append("colour")
    if pixels.shape[2] == 1 and suffix == ".ppm":
        pixels = pixels.repeat(3, axis=2)
    if depth == np.uint16 and suffix not in _WITH_16_BITS:
        pixels = pixels * (255 / peak)
        depth = np.dtype(np.uint8)
        losses.append("16 bits, so it has 8")
    if suffix in _INEXACT and not (suffix == ".gif" and pixels.shape[2] == 1):
        losses.append("every pixel's exact value")
    return (pixels if pixels.dtype == depth else np.rint(pixels).astype(depth)), losses


def images_under(folder: Path) -> list[Path]:
    """At any depth, hidden ones aside, in natural order: s2 before s10."""
    with blaming(folder):
        if not folder.is_dir():
            raise FileError("there is no such folder")
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [
        p
        for p in paths
        if p.suffix.lower() in IMAGE_FORMATS and not any(n[0] == "." for n in p.parts)
    ]
    return [folder / path for path in sorted(shown, key=natural_order)]


def _pixels(image: Image.Image) -> Array:
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":  # Converting these would saturate them at 255.
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ValueError("its samples are neither 8-bit nor 16-bit unsigned integers")
        return values.astype(np.uint16)[..., None]
    pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    is_grey = image.mode[0] in "1LP" and (pixels[..., :3] == pixels[..., :1]).all()
    return pixels[..., 2:] if is_grey else pixels


def _is_deep_colour(image: Any) -> bool:
    """Pillow narrows 16-bit colour to 8 bits as it decodes, so ask before that."""
    layout = image.tile[0][3] if image.tile else ""
    deep = ";16" in str(layout) or (image.format == "PPM" and "65535" in str(layout))
    return deep and image.mode[0] in "RL" and image.format in ("PNG", "TIFF", "PPM")


def _deep_colour(path: Path, image: Image.Image) -> Array:
    cv2 = _opencv()
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("it is damaged")
    pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    if image.format == "TIFF":  # The decoder has already turned it.
        return np.asarray(pixels)
    channels = [
        Image.fromarray(np.ascontiguousarray(pixels[..., i])) for i in range(pixels.shape[2])
    ]
    for channel in channels:
        channel.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    return np.concatenate([_pixels(channel) for channel in channels], axis=2)


def _opencv() -> Any:
    with needs_extra("samples", "A 16-bit colour image"):
        import cv2
    return cv2
