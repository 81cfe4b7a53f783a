"""eigenframe's own files: a NumPy .npz archive that names its kind and version. No pickles."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, FileError, InvalidInput
from eigenframe.formats.files import blaming

MAX_ARCHIVE_BYTES = 4 << 30
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, IndexError,
    RuntimeError, MemoryError, SyntaxError, TokenError, OverflowError, OSError,
)  # fmt: skip


def write_archive(
    file: BinaryIO, kind: str, version: int, arrays: Mapping[str, Any], *, compress: bool
) -> None:
    save = np.savez_compressed if compress else np.savez
    save(file, format=f"eigenframe {kind}", version=version, **arrays)


@contextmanager
def reading_archive(path: Path, kind: str, version: int) -> Iterator[dict[str, Array]]:
    """The archive's arrays. Whatever is wrong with them in the block is reported as damage."""
    with blaming(path), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
                    raise FileError(
                        f"it unpacks to over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB"
                    )
                arrays = {
                    name.removesuffix(".npy"): _array(archive, name) for name in archive.namelist()
                }
            if str(arrays.get("format")) != f"eigenframe {kind}":
                raise FileError(f"this is not an eigenframe {kind} file")
            if int(arrays["version"]) > version:
                raise FileError(
                    f"this {kind} file has version {arrays['version']}, and this eigenframe reads "
                    f"up to {version}; upgrade eigenframe"
                )
            yield arrays
        except FileError:
            raise
        except KeyError as error:
            raise InvalidInput(f"this {kind} file is damaged: it lacks {error}") from None
        except _DAMAGE as error:
            raise InvalidInput(f"this is damaged, or no eigenframe {kind} file: {error}") from None


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # Reaching the end is also what checks the CRC.
            raise ValueError(f"{name} is longer than its header says")
    return array
