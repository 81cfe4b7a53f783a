"""Reading and writing clouds and models. A cloud's format is picked by its name's ending."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from eigenframe.contract import Cloud, FileError, as_cloud
from eigenframe.formats.files import blaming, check_output, written_whole
from eigenframe.formats.headerless import read_bin
from eigenframe.formats.models import load_model, save_model
from eigenframe.formats.npy import read_npy
from eigenframe.formats.pcd import read_pcd, write_pcd
from eigenframe.formats.ply import read_ply, write_ply

__all__ = ["load_model", "read_cloud", "save_model", "write_cloud"]

_READERS: dict[str, Callable[[BinaryIO], Cloud]] = {
    ".pcd": read_pcd,
    ".ply": read_ply,
    ".bin": read_bin,
    ".npy": read_npy,
}
_WRITERS = {".pcd": write_pcd, ".ply": write_ply}


def read_cloud(path: str | PathLike[str], *, columns: int | None = None) -> Cloud:
    """Every record of a PCD, PLY, `.npy` or headerless `.bin` file.

    `columns` is the number of float32 values a point in a `.bin`; by default the values tell.
    """
    path = Path(path)
    with blaming(path):
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            raise FileError(f"cannot read this kind of file; use one of {', '.join(_READERS)}")
        if columns is not None and reader is not read_bin:
            raise FileError("the columns option is for headerless .bin files only")
        with path.open("rb") as file:
            if not file.peek(1):
                raise FileError("the file is empty")
            return read_bin(file, columns) if columns is not None else reader(file)


def write_cloud(path: str | PathLike[str], cloud: Any) -> None:
    """Write binary PCD or PLY, with every field. The file appears whole or not at all."""
    path = Path(path)
    check_cloud_output(path)
    with written_whole(path) as file:
        _WRITERS[path.suffix.lower()](file, as_cloud(cloud))


def check_cloud_output(path: Path, *inputs: Path | None) -> None:
    check_output(path, *inputs, suffixes=_WRITERS)
