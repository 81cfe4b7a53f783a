"""The model file."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenframe.contract import Model
from eigenframe.formats.archives import reading_archive, write_archive
from eigenframe.formats.outputs import written_whole
from eigenframe.formats.unpacking import unpacked_limit

VERSION = 2
_ARRAYS = ("mean", "scale", "components", "explained_variance", "constant_columns")
_SCALARS = {"total_variance": float, "count": int, "dropped": int, "whiten": bool, "samples": str}
_IF_KNOWN: dict[str, Callable[[Any], Any]] = {
    "discarded_norms": np.asarray,
    "total_weight": float,
    "ddof": int,
    "imputed": int,
    "imputation_rank": int,
    "converged": bool,
    "chosen_by": str,
}
"""Version 1 has none of these."""


def save_model(path: str | PathLike[str], model: Model) -> None:
    """Write a model as a NumPy archive with no pickles, whole or not at all.

    Args:
        path: Usually ending in .npz.
        model: From `fit`.
    """
    arrays = {name: getattr(model, name) for name in (*_ARRAYS, *_SCALARS)}
    arrays |= {name: value for name in _IF_KNOWN if (value := getattr(model, name)) is not None}
    arrays["columns"] = np.array(model.columns, str)
    with written_whole(Path(path)) as file:
        write_archive(file, "model", VERSION, arrays, compress=False)


def load_model(path: str | PathLike[str]) -> Model:
    """The `Model` that `save_model` wrote, in this version or an earlier one.

    Args:
        path: A damaged file, or one from a newer version, is a `FileError`.
    """
    with reading_archive(Path(path), "model", VERSION) as arrays:
        most = unpacked_limit(Path(path).stat().st_size)
        fields = {name: kind(arrays.read(name).item()) for name, kind in _SCALARS.items()}
        fields |= {name: arrays.read(name, most) for name in _ARRAYS}
        fields |= {n: kind(arrays.read(n)) for n, kind in _IF_KNOWN.items() if n in arrays}
        return Model(**fields, columns=tuple(map(str, arrays.read("columns", most))))
