"""Outputs: never over an input, and whole or not at all."""

import os
import secrets
import stat
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from eigenframe.contract import FileError
from eigenframe.formats.files import blaming

IMAGE_FORMATS = {
    ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".gif": "GIF", ".tif": "TIFF",
    ".tiff": "TIFF", ".webp": "WEBP", ".pbm": "PPM", ".pgm": "PPM", ".ppm": "PPM", ".pnm": "PPM",
}  # fmt: skip
"""By a file's ending, the name that Pillow has for its format."""
PLOT_SUFFIXES = (".svg", ".pdf", *IMAGE_FORMATS)
_LONGEST_ENDING = 16

_unfinished: set[Path] = set()
_abandoned = threading.Event()


class Inputs:
    """The files that a job reads, known by identity, so that no spelling of a path hides one."""

    def __init__(self, paths: Iterable[Path | None]) -> None:
        self._identities = set()
        for path in filter(None, paths):
            with suppress(FileError):  # Reading it will say what is wrong.
                self._identities.add(_identity(path))

    def protect_from(self, *outputs: Path) -> None:
        """Refuse outputs that would replace an input, or one another."""
        seen = set()
        for output in outputs:
            identity = _identity(output)
            if identity in self._identities:
                raise FileError(f"{output}: this is an input; choose another place for the output")
            if identity in seen:
                raise FileError(f"two outputs have the same name, {output}")
            seen.add(identity)


def check_output(output: Path, suffixes: Collection[str] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be made."""
    status = _status(output)
    with blaming(output):
        if suffixes and output.suffix.lower() not in suffixes:
            raise FileError(
                f"cannot write this kind of file; end the name in {' or '.join(suffixes)}"
            )
        if not output.parent.is_dir():
            raise FileError(f"there is no folder {output.parent}")
        if status and not stat.S_ISREG(status.st_mode):
            raise FileError("this is not a regular file")


def output_folder(path: Path) -> None:
    with blaming(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def written_whole(path: Path, owner: str = "") -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete.

    Until then it is hidden beside its target, under a name that starts with its `owner`'s.
    """
    status = _status(path)
    target = _followed(path)
    ending = "".join(path.suffixes[-2:])[-_LONGEST_ENDING:]  # Writers choose the format by it.
    partial = target.parent / f".{owner}{secrets.token_hex(6)}.partial{ending}"
    _unfinished.add(partial)
    try:
        with blaming(path):
            if _abandoned.is_set():
                raise FileError("the process is ending")
            with partial.open("xb") as file:
                if status:
                    partial.chmod(status.st_mode)
                yield file
            partial.replace(target)
    finally:
        _discard(partial)


def abandon_unfinished() -> None:
    """Remove what every thread is in the middle of writing, for a process that is about to end."""
    _abandoned.set()
    for partial in list(_unfinished):
        _discard(partial)


def _discard(partial: Path) -> None:
    with suppress(OSError):
        partial.unlink()
    _unfinished.discard(partial)


def _followed(path: Path) -> Path:
    """Where the path leads, or will lead once its missing folders are made."""
    return Path(os.path.realpath(path))


def _status(path: Path) -> os.stat_result | None:
    with blaming(path), suppress(FileNotFoundError):
        return _followed(path).stat()
    return None


def _identity(path: Path) -> object:
    status = _status(path)
    return (status.st_dev, status.st_ino) if status else _followed(path)
