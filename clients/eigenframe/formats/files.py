"""File handling that every format shares: errors that name the file, and whole outputs."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from eigenframe.contract import FileError, InvalidInput

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise FileError(f"{path}: {error}") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    with blaming(path):
        try:
            with partial.open("xb") as file:
                if target.is_file():
                    partial.chmod(target.stat().st_mode)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def check_output(output: Path, *inputs: Path | None, suffixes: Collection[str] = ()) -> None:
    """Refuse, before any work is done, an output that would replace an input or cannot be made."""
    with blaming(output):
        if output.exists() and any(
            path and path.exists() and output.samefile(path) for path in inputs
        ):
            raise FileError("this is an input; choose another name for the output")
        if suffixes and output.suffix.lower() not in suffixes:
            raise FileError(
                f"cannot write this kind of file; end the name in {' or '.join(suffixes)}"
            )
        if not output.parent.is_dir():
            raise FileError(f"there is no folder {output.parent}")
        if output.exists() and not output.is_file():
            raise FileError("this is not a regular file")


def check_distinct(*outputs: Path) -> None:
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise FileError("two outputs have the same name")


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()
