"""Depth images as 16-bit PNG or TIFF, and the intrinsics that they do not hold."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Cloud, FileError
from eigenframe.formats.reading import Reading


def read_depth(file: BinaryIO, reading: Reading) -> Cloud:
    if reading.intrinsics is None:
        raise FileError(
            "an image can be read only as a depth image, which needs the camera's intrinsics; "
            "give the intrinsics option (--intrinsics FX,FY,CX,CY)"
        )
    from eigenframe.formats.images import read_image

    pixels = read_image(Path(file.name))
    if pixels.dtype != np.uint16 or pixels.shape[2] != 1:
        raise FileError(
            f"a depth image has one channel of 16 bits, but this has {pixels.shape[2]} of "
            f"{8 * pixels.itemsize}"
        )
    return Cloud.from_depth(pixels, reading.intrinsics, reading.depth_scale)
