"""NumPy's .npy format."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, as_cloud
from eigenframe.formats import fields
from eigenframe.formats.reading import Reading

_MAX_COLUMNS = 64


def map_array(path: Path) -> Array:
    """Mapped, so that a header's claim is checked against the file before anything is allocated."""
    try:
        with np.errstate(over="raise"):
            return np.asarray(np.lib.format.open_memmap(path, "r"))  # type: ignore[no-untyped-call, unused-ignore]
    except (ValueError, ArithmeticError, SyntaxError, TokenError, TypeError) as error:
        raise FileError(f"this is truncated, or no .npy file of numbers: {error}") from None


def read_npy(file: BinaryIO, _: Reading) -> Cloud:
    """(N, 3), (N, more) with x, y and z first, (N, 2), an organised (H, W, 3), or named records."""
    array = map_array(Path(file.name)).copy()
    if array.dtype.names:
        return replace(as_cloud(array), height=max(len(array), 1) if array.ndim == 2 else 1)
    if array.ndim == 2 and array.shape[1] == 2:
        return Cloud(array)
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= _MAX_COLUMNS:
        raise FileError(
            f"the array has shape {array.shape}; a cloud has a row for each point, "
            f"with x, y and z as the first of at most {_MAX_COLUMNS} columns"
        )
    table = array.reshape(-1, array.shape[-1])
    others = {f"column_{index}": table[:, index] for index in range(3, table.shape[1])}
    return Cloud(table[:, :3], others, height=max(len(array), 1) if array.ndim == 3 else 1)


def write_npy(file: BinaryIO, parts: Iterable[Cloud], _: int) -> None:
    """Named records, or a plain array of points if there are no other fields."""
    (cloud,) = parts
    columns = fields.with_coordinates(cloud, fields.storable(cloud.fields))
    array = fields.interleaved(columns) if len(columns) > 3 else cloud.points
    rows = (cloud.height, -1) if cloud.height > 1 else (len(cloud),)
    np.save(file, array.reshape(*rows, *array.shape[1:]), allow_pickle=False)
