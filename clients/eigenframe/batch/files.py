"""Several files that are one cloud."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from eigenframe.contract import Cloud, FileError, InvalidInput
from eigenframe.core.pool import checkpoint
from eigenframe.formats.clouds import read_parts
from eigenframe.formats.crs import same_system
from eigenframe.formats.files import blaming
from eigenframe.formats.frames import scan_files

Files: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]


def listed(files: Files) -> list[Path]:
    """As absolute paths, which a worker needs. A folder stands for the clouds in it."""
    found = []
    for path in map(Path, [files] if isinstance(files, str | PathLike) else files):
        with blaming(path):
            path.stat()
            found += scan_files(path.absolute()) if path.is_dir() else [path.absolute()]
    if not found:
        raise InvalidInput("there are no files to read")
    return found


def parts_of(path: Path, most: int, columns: str | None = None) -> Iterator[Cloud]:
    for part in read_parts(path, most, columns):
        checkpoint()
        if len(part):
            with blaming(path):
                part.require_lengths()
        yield part


def check_one_system(systems: Iterable[tuple[Path, str]]) -> None:
    """A file that states no coordinate system is taken to share the others'."""
    stated = list({system: path for path, system in systems if system}.items())
    for system, path in stated[1:]:
        if not same_system(system, stated[0][0]):
            raise FileError(f"{path}: its coordinate system is not that of {stated[0][1]}")
