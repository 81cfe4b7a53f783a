"""NumPy's .npy format."""

from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, as_cloud

_MAX_COLUMNS = 64


def map_array(path: Path) -> Array:
    """Mapped, so that a header's claim is checked against the file before anything is allocated."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))  # type: ignore[no-untyped-call, unused-ignore]
    except (ValueError, OverflowError, SyntaxError, TokenError, TypeError) as error:
        raise FileError(f"this is truncated, or no .npy file of numbers: {error}") from None


def read_npy(file: BinaryIO) -> Cloud:
    """(N, 3), (N, more) with x, y and z first, an organised (H, W, 3), or named records."""
    array = map_array(Path(file.name)).copy()
    if array.dtype.names:
        return as_cloud(array)
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= _MAX_COLUMNS:
        raise FileError(
            f"the array has shape {array.shape}; a cloud has a row for each point, "
            f"with x, y and z as the first of at most {_MAX_COLUMNS} columns"
        )
    table = array.reshape(-1, array.shape[-1])
    fields = {f"column_{index}": table[:, index] for index in range(3, table.shape[1])}
    return Cloud(table[:, :3], fields, height=max(len(array), 1) if array.ndim == 3 else 1)
