"""File handling that every format shares: errors that name the file, and whole outputs."""

import os
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, EigenframeError, FileError, InvalidInput, TooLarge

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except TooLarge as error:
        raise TooLarge(f"{path}: {error}") from None
    except InvalidInput as error:
        raise FileError(f"{path}: {error}") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error


@contextmanager
def written_whole(path: Path, staging: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete.

    Until then it is beside its target, or in `staging`, a folder on the same disk as `path`.
    """
    target = path.resolve()
    folder = staging if staging and not path.is_symlink() else target.parent
    partial = folder / f".{secrets.token_hex(6)}.partial{path.suffix}"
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


def check_distinct(*outputs: Path, inputs: Collection[Path] = ()) -> None:
    """From each other, and from every one of many `inputs`."""
    taken = {_identity(path) for path in inputs}
    seen = set()
    for output in outputs:
        if (identity := _identity(output)) in taken:
            raise FileError(f"{output}: this is an input; choose another place for the output")
        if identity in seen:
            raise FileError(f"two outputs have the same name, {output}")
        seen.add(identity)


def _identity(path: Path) -> object:
    return path.stat()[1:3] if path.exists() else path.resolve()


def output_folder(path: Path) -> None:
    with blaming(path):
        path.mkdir(parents=True, exist_ok=True)


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def require_bytes(file: BinaryIO, needed: int, claim: str) -> None:
    if needed > (left := bytes_left(file)):
        raise FileError(f"the file is truncated: {claim} need {needed} bytes, but {left} remain")


def read_exactly(file: BinaryIO, size: int) -> Array:
    """Writable bytes, which the caller has checked that the file holds."""
    data = np.empty(size, np.uint8)
    if file.readinto(data) != size:  # type: ignore[attr-defined]
        raise FileError("the file was truncated while it was read")
    return data


def part_sizes(count: int, most: int | None) -> Iterator[int]:
    """At least one part, so that an empty file still has its fields."""
    step = most or max(count, 1)
    return (min(step, count - start) for start in range(0, max(count, 1), step))


@contextmanager
def library_errors(kind: str) -> Iterator[None]:
    """Libraries raise anything at a damaged file, and a Rust panic is no Exception."""
    try:
        yield
    except (EigenframeError, KeyboardInterrupt, SystemExit, GeneratorExit, PermissionError):
        raise
    except BaseException as error:
        detail = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise FileError(f"this is truncated, damaged, or no {kind} ({detail})") from None


def natural_order(path: Path) -> list[Any]:
    """A sort key that puts s2 before s10."""
    pieces = [re.split(r"(\d+)", part.casefold()) for part in path.parts]
    return [[[int(p) if p.isdecimal() else p for p in piece] for piece in pieces], path.parts]
