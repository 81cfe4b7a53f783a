"""Several files that are one cloud."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.contract.options import Same
from eigenframe.core.pool import checkpoint
from eigenframe.formats.clouds import read_parts
from eigenframe.formats.files import blaming
from eigenframe.formats.frames import scan_files
from eigenframe.formats.reading import Reading

Files: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]


def listed(files: Files, reading: Reading | None = None) -> list[Path]:
    """As absolute paths, which a worker needs. A folder stands for the clouds in it."""
    paths = []
    for path in map(Path, [files] if isinstance(files, str | PathLike) else files):
        with blaming(path):
            path.stat()
            paths += scan_files(path.absolute(), reading) if path.is_dir() else [path.absolute()]
    if not paths:
        raise InvalidInput("there are no files to read")
    return paths


def with_reading(analysis: type[Same], given: Mapping[str, Any]) -> tuple[Same, Reading]:
    """An analysis's options, and those for reading its files. Some are both."""
    for_reading = {field.name for field in fields(Reading)}
    only_reading = for_reading - analysis.declared().keys()
    options = analysis.of({name: given[name] for name in given.keys() - only_reading})
    reading = Reading(**{n: given[n] for n in given.keys() & for_reading if given[n] is not None})
    return options, reading


def parts_of(path: Path, most: int, reading: Reading) -> Iterator[Cloud]:
    for part in read_parts(path, most, reading):
        checkpoint()
        yield part


def for_analysis(part: Cloud, path: Path) -> Cloud:
    """An empty file has no coordinates whose unit could matter."""
    with blaming(path):
        return part.for_analysis(is_part=True) if len(part) else part
