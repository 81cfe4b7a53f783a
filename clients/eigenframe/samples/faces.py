"""Eigenfaces: PCA of a set of images, with an image as a sample or as a variable."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eigenframe.client import Client, InvalidInput
from eigenframe.contract import Array
from eigenframe.formats.images import LUMA, read_image
from eigenframe.viz import plots

PICTURES = ("mean.png", "eigenfaces.png", "reconstructions.png", "variance.png")
_EIGENFACES_SHOWN = 20
_PEOPLE_SHOWN = 5


def picture_names(suffix: str) -> list[str]:
    return [name.replace(".png", suffix) for name in PICTURES]


def load(paths: Sequence[Path]) -> Array:
    """(images, height, width, 1), grey from 0 to 1."""
    images: list[Array] = []
    for path in paths:
        pixels = read_image(path)
        if images and pixels.shape[:2] != images[0].shape:
            (height, width, _) = pixels.shape
            (first_height, first_width) = images[0].shape
            raise InvalidInput(
                f"{path} is {width} x {height} pixels, but {paths[0]} is {first_width} x "
                f"{first_height}; all images must have one size"
            )
        grey = pixels[..., :3] @ LUMA if pixels.shape[2] >= 3 else pixels[..., 0]
        images.append(grey / np.iinfo(pixels.dtype).max)
    return np.stack(images)[..., None]


class Eigenfaces:
    def __init__(self, ef: Client, images: Array, *, image_is_variable: bool) -> None:
        self._ef = ef
        self.images = images
        self._transposed = image_is_variable
        flat = images.reshape(len(images), -1)
        samples = flat.T if image_is_variable else flat
        self.model = ef.fit(samples)
        self._scores = ef.project(self.model, samples).scores

    def eigenfaces(self) -> Array:
        """Whichever of components and scores has a value for each pixel."""
        patterns = self._scores.T if self._transposed else self.model.components
        return patterns[: self.model.rank].reshape(-1, *self.images.shape[1:])

    def reconstructed(self, k: int) -> Array:
        samples = self._ef.reconstruct(self.model, self._scores[:, :k])
        return (samples.T if self._transposed else samples).reshape(self.images.shape)

    def draw(self, folder: Path, counts: Sequence[int], suffix: str = ".png") -> None:
        mean, eigenfaces, reconstructions, variance = (
            folder / name for name in picture_names(suffix)
        )
        plots.sheet(mean, [("mean face", self.images.mean(axis=0))], 1, 3.0)

        shares = self.model.explained_variance_ratio
        faces = self.eigenfaces()[:_EIGENFACES_SHOWN]
        titled = [
            (f"{i + 1}: {shares[i]:.1%}", 0.5 + f / np.abs(f).max() / 2)
            for i, f in enumerate(faces)
        ]
        plots.sheet(eigenfaces, titled, min(len(titled), 5), 1.7)

        shown = np.unique(np.linspace(0, len(self.images) - 1, _PEOPLE_SHOWN).astype(int))
        rows = {"original": self.images[shown]} | {
            f"k = {k}": self.reconstructed(k)[shown] for k in counts
        }
        titled = [(title, face) for title, row in rows.items() for face in row]
        plots.sheet(reconstructions, titled, len(shown), 1.7)
        plots.scree(variance, self.model, counts)
