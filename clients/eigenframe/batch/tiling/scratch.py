"""Results kept on disk, under names that say all that they depend on."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from eigenframe.contract import Array
from eigenframe.formats.files import blaming, written_whole


def digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:24]


def identity(path: Path) -> str:
    """Changes with the file. Unlike the time of modification, that of change cannot be set back."""
    with blaming(path):
        status = path.stat()
    return digest(str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def save(path: Path, array: Array) -> None:
    with written_whole(path) as file:
        # np.save would lose the reason for a failure, such as a full disk.
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.reshape(-1).view(np.uint8).data)


def remembered(path: Path, compute: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
    """A task's summary. It is saved last, so it also says that the task's other files are whole."""
    if not path.exists():
        found = compute()
        with written_whole(path) as file:
            np.savez(file, **found)  # type: ignore[arg-type]
    with blaming(path), np.load(path) as stored:
        return dict(stored)
