"""The file that `eigenframe blocks` writes: an image as quantised block components."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eigenframe.contract import Array
from eigenframe.formats.archives import reading_archive, write_archive
from eigenframe.formats.files import written_whole
from eigenframe.formats.images import MAX_PIXELS

SUFFIX = ".efb"
VERSION = 1
_KIND = "block image"
_LEVELS = 127


@dataclass(eq=False)
class BlockImage:
    """Block b of colour channel c is levels[c, b] + pattern[c] + scores[c, b] @ basis[c]."""

    height: int
    width: int
    peak: int
    """255 or 65535."""
    levels: Array
    """(channels, blocks) each block's own mean."""
    pattern: Array
    """(channels, side * side) the mean of the blocks less their levels."""
    scores: Array
    """(channels, blocks, k)"""
    basis: Array
    """(channels, k, side * side)"""
    alpha: Array
    """(height, width, 0 or 1), kept exactly."""

    @property
    def side(self) -> int:
        return round(float(np.sqrt(self.pattern.shape[1])))


def write_block_image(path: Path, image: BlockImage) -> None:
    vectors = np.concatenate([image.pattern[:, None], image.basis], axis=1)
    vector_steps = (np.abs(vectors).max(axis=2, keepdims=True) / _LEVELS).astype(np.float32)
    # The basis is orthonormal, so one step serves all scores: it adds half a grey level of error,
    # in 8-bit terms, at most.
    score_step = image.peak / 255 * image.side / np.sqrt(max(image.basis.shape[1], 1))
    arrays = {
        "shape": [image.height, image.width, image.peak],
        "levels": np.rint(image.levels).astype(image.alpha.dtype),
        "vectors": np.rint(vectors / np.where(vector_steps > 0, vector_steps, 1)).astype(np.int8),
        "vector_steps": vector_steps,
        "scores": np.rint(image.scores / score_step).astype(np.int16).transpose(0, 2, 1).copy(),
        "score_step": score_step,
        "alpha": image.alpha,
    }
    with written_whole(path) as file:
        write_archive(file, _KIND, VERSION, arrays, compress=True)


def read_block_image(path: Path) -> BlockImage:
    with reading_archive(path, _KIND, VERSION) as arrays:
        height, width, peak = map(int, arrays["shape"])
        vectors = arrays["vectors"] * arrays["vector_steps"].astype(float)
        scores = arrays["scores"].transpose(0, 2, 1) * float(arrays["score_step"])
        image = BlockImage(
            height,
            width,
            peak,
            arrays["levels"],
            vectors[:, 0],
            scores,
            vectors[:, 1:],
            arrays["alpha"],
        )
        channels, count, side = len(vectors), image.basis.shape[1], max(image.side, 1)
        blocks = -(-height // side) * -(-width // side)
        found = scores.shape, image.levels.shape, image.alpha.shape[:2], vectors.shape[2]
        if found != ((channels, blocks, count), (channels, blocks), (height, width), side * side):
            raise ValueError("its parts do not fit together")
        if (
            not 0 < height * width <= MAX_PIXELS
            or channels not in (1, 3)
            or peak not in (255, 65535)
        ):
            raise ValueError(f"it claims {width} x {height} x {channels} samples up to {peak}")
        return image
